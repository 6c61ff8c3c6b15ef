"""Answering the methods' needs: from the sample where it is the whole, else by further passes."""

from collections.abc import Callable, Generator, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from normcli.arrays import Floats, Indices
from normcli.methods.fits import Fits, run_method
from normcli.methods.method import Method, MomentsAfter, Need, SortedSample, Transform
from normcli.options import MethodSettings
from normcli.steps.on_numpy import evaluate
from normcli.summaries.blocks import Block
from normcli.summaries.moments import Moments
from normcli.summaries.sample import pooled_samples
from normcli.summaries.selection import Guess, exact_quantiles
from normcli.summaries.weights import Sorted, paired

# One pass: runs a job on every block of some series, and merges what it returns.
Fold = Callable[[Callable[[Block], Any], Indices], Any]


class _Job(NamedTuple):
    """What one method wants of a pass."""

    measure: Callable[[Block], Any]
    series: Indices  # a line for each of the columns that are pooled
    transform: Transform | None = None

    def run(self, block: Block, held: Indices) -> Any:
        parts = (block.columns(line) for line in held.searchsorted(self.series))
        weights = None if block.weights is None else np.tile(block.weights, len(self.series))
        own = Block([piece for part in parts for piece in part.pieces], weights=weights)
        return self.measure(own.mapped(self.transform) if self.transform else own)


class _Results(NamedTuple):
    each: list[Any]

    @classmethod
    def of(cls, jobs: list[_Job], held: Indices, block: Block) -> "_Results":
        return cls([job.run(block, held) for job in jobs])

    def merge(self, other: "_Results") -> "_Results":
        return _Results([mine.merge(theirs) for mine, theirs in zip(self.each, other.each)])


class SummaryBatch(NamedTuple):
    """The moments and samples of some columns, groups or batches, from which methods fit them."""

    moments: Moments
    sample: Floats  # an ascending line for each, padded with NaN
    fold: Fold | None = None  # needed unless every sample holds all of its series
    guess: Guess | None = None
    weights: Floats | None = None  # of the sample's values

    def fit(
        self, methods: Mapping[Method, Indices], settings: MethodSettings
    ) -> dict[Method, Fits]:
        """Run each method on its series. All that they ask in one round shares one pass."""
        running = {method: self._run(method, own, settings) for method, own in methods.items()}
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
            held = np.unique(np.concatenate([job.series.ravel() for job in jobs.values()]))
            done = self.fold(partial(_Results.of, list(jobs.values()), held), held)
            results = dict(zip(jobs, done.each))

    def _run(
        self, method: Method, own: Indices, settings: MethodSettings
    ) -> Generator[_Job, Any, Fits]:
        lines, moments = own.reshape(method.pooled, -1), self.moments[own].pooled(method.pooled)
        answer = partial(self._answer, lines, moments)
        fits = yield from run_method(method, lines[0], moments, settings, answer)
        if method.pooled == 1:
            return fits
        return fits.take(np.arange(len(own)) % lines.shape[1], own, checked=False)

    def _answer(self, own: Indices, moments: Moments, need: Need) -> Generator[_Job, Any, Any]:
        sample = Sorted(self.sample, self.weights)
        sample = sample if own.size == len(self.sample) else sample.lines(own.ravel())
        values, weights = sample = pooled_samples(sample, self.moments.count[own.ravel()], len(own))
        if isinstance(need, SortedSample):
            # Adding 0 times the sample keeps its padding.
            level = moments.mean[:, None] + 0 * values
            return Sorted(np.where(moments.constant[:, None], level, values), weights)
        if isinstance(need, MomentsAfter):
            transform = partial(evaluate, need.steps)
            if np.count_nonzero(~np.isnan(values)) == moments.count.sum():
                [bent] = Block([values]).mapped(transform).pieces
                return Moments.of_lines(np.asarray(bent), weights).settled()
            return (yield _Job(Moments.of, own, transform)).settled()
        if need.of:
            [mapped] = Block([values]).mapped(need.of).pieces
            sample = Sorted.of(paired(np.asarray(mapped), weights))

        def known(series: int, level: float, rank: float) -> float | None:
            guess = None if need.of or len(own) > 1 else self.guess
            return guess.value_at(own[0, series], level, rank) if guess else None

        search = exact_quantiles(need.levels, sample, moments, known, own.size / len(self.sample))
        try:
            brackets = next(search)
            while True:
                brackets = search.send((yield _Job(brackets, own, need.of)))
        except StopIteration as end:
            return end.value


def by_method(methods: Iterable[tuple[int, Method]]) -> dict[Method, Indices]:
    """The numbers of the series that each method is to fit."""
    numbers: dict[Method, list[int]] = {}
    for number, method in methods:
        numbers.setdefault(method, []).append(number)
    return {method: np.array(own) for method, own in numbers.items()}
