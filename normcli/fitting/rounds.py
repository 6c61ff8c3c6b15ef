"""Answering the methods' needs: from the sample where it is the whole, else by further passes."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from normcli.arrays import Floats, Indices
from normcli.methods.fits import Fits, run_method
from normcli.methods.method import Method, MomentsAfter, Need, SortedSample, Transform
from normcli.options import Settings
from normcli.steps.on_numpy import evaluate
from normcli.summaries.blocks import Block
from normcli.summaries.moments import Moments
from normcli.summaries.selection import Guess, exact_quantiles

# One pass: runs a job on every block of some series, and merges what it returns.
Fold = Callable[[Callable[[Block], Any], Indices], Any]


class _Job(NamedTuple):
    """What one method wants of a pass."""

    measure: Callable[[Block], Any]
    series: Indices
    transform: Transform | None = None

    def run(self, block: Block, held: Indices) -> Any:
        own = block.columns(held.searchsorted(self.series))
        return self.measure(own.mapped(self.transform) if self.transform else own)


@dataclass(frozen=True)
class _Results:
    each: list[Any]

    @classmethod
    def of(cls, jobs: list[_Job], held: Indices, block: Block) -> "_Results":
        return cls([job.run(block, held) for job in jobs])

    def merge(self, other: "_Results") -> "_Results":
        return _Results([mine.merge(theirs) for mine, theirs in zip(self.each, other.each)])


@dataclass(frozen=True)
class Series:
    """The moments and samples of some columns, groups or batches, from which methods fit them."""

    moments: Moments
    sample: Floats  # an ascending line for each, padded with NaN
    fold: Fold | None = None  # needed unless every sample holds all of its series
    guess: Guess | None = None

    def fit(self, methods: Mapping[Method, Indices], settings: Settings) -> dict[Method, Fits]:
        """Run each method on its series. All that they ask in one round shares one pass."""
        running = {
            method: run_method(method, own, self.moments[own], settings, partial(self._answer, own))
            for method, own in methods.items()
        }
        fits, results = {}, dict.fromkeys(running)
        while True:
            jobs = {}
            for method, result in results.items():
                try:
                    jobs[method] = running[method].send(result)
                except StopIteration as end:
                    fits[method] = end.value
            if self.guess:
                self.guess.close()  # its memory is the next pass's
            if not jobs:
                return fits
            assert self.fold
            held = np.sort(np.concatenate([job.series for job in jobs.values()]))
            done = self.fold(partial(_Results.of, list(jobs.values()), held), held)
            results = dict(zip(jobs, done.each))

    def _answer(self, own: Indices, need: Need) -> Generator[_Job, Any, Any]:
        moments = self.moments[own]
        sample = self.sample if len(own) == len(self.sample) else self.sample[own]
        if isinstance(need, SortedSample):
            # Adding 0 times the sample keeps its padding.
            return np.where(moments.constant[:, None], moments.mean[:, None] + 0 * sample, sample)
        if isinstance(need, MomentsAfter):
            job = _Job(Moments.of, own, partial(evaluate, need.steps))
            if np.count_nonzero(~np.isnan(sample)) == moments.count.sum():
                return job.run(Block([sample]), own).settled()
            return (yield job).settled()
        if need.of:
            sample = np.sort(Block([sample]).mapped(need.of).pieces[0], axis=1)

        def known(series: int, level: float, rank: int) -> float | None:
            guess = None if need.of else self.guess
            return guess.value_at(own[series], level, rank) if guess else None

        search = exact_quantiles(need.levels, sample, moments, known, len(own) / len(self.sample))
        try:
            brackets = next(search)
            while True:
                brackets = search.send((yield _Job(brackets, own, need.of)))
        except StopIteration as end:
            return end.value


def by_method(methods: Mapping[int, Method]) -> dict[Method, Indices]:
    """The numbers of the series that each method is to fit."""
    numbers: dict[Method, list[int]] = {}
    for number, method in methods.items():
        numbers.setdefault(method, []).append(number)
    return {method: np.array(own) for method, own in numbers.items()}
