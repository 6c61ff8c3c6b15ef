"""Answering the methods' needs: from the sample where it is the whole, else by further passes."""

from collections.abc import Callable, Generator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from normcli.arrays import STRIP_CELLS, Floats, Indices
from normcli.options import MethodSettings
from normcli.scaling.methods.fits import Fits, finished, run_method
from normcli.scaling.methods.method import (
    Method,
    MomentsAfter,
    Need,
    Quantiles,
    SortedSample,
    Transform,
)
from normcli.scaling.steps.on_numpy import evaluate
from normcli.scaling.summaries.blocks import Block
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.sample import pooled_samples
from normcli.scaling.summaries.selection import Guess, exact_quantiles
from normcli.scaling.summaries.weights import Sorted, paired
from normcli.threads import for_each

# One pass: runs a job on every block of some series, and merges what it returns.
Fold = Callable[[Callable[[Block], Any], Indices], Any]


class _Demand(NamedTuple):
    """What one method wants of a pass."""

    measure: Callable[[Block], Any]
    series: Indices  # a line for each of the columns that are pooled
    transform: Transform | None = None

    def run(self, block: Block, held: Indices) -> Any:
        parts = (block.columns(line) for line in held.searchsorted(self.series))
        weights = None if block.weights is None else np.tile(block.weights, len(self.series))
        joined = Block([piece for part in parts for piece in part.pieces], weights=weights)
        return self.measure(joined.mapped(self.transform) if self.transform else joined)


class _Answers(NamedTuple):
    each: list[Any]

    @classmethod
    def of(cls, jobs: list[_Demand], held: Indices, block: Block) -> "_Answers":
        return cls([job.run(block, held) for job in jobs])

    def merge(self, other: "_Answers") -> "_Answers":
        return _Answers([mine.merge(theirs) for mine, theirs in zip(self.each, other.each)])


class SummaryBatch(NamedTuple):
    """The moments and samples of some columns, groups or batches, from which methods fit them."""

    moments: Moments
    sample: Callable[[], Sorted]  # gives a line for each; most methods never ask
    fold: Fold | None = None  # needed unless every sample holds all of its series
    guess: Guess | None = None
    in_memory: Block | None = None  # all the values, where they are at hand

    @classmethod
    def of(cls, moments: Moments, sample: Sorted, fold: Fold | None = None) -> "SummaryBatch":
        return cls(moments, lambda: sample, fold)

    def fit(
        self, methods: Mapping[Method, Indices], settings: MethodSettings
    ) -> dict[Method, Fits]:
        """Run each method on its series. All that they ask in one round shares one pass."""
        running = {
            method: self._run(method, chosen, settings) for method, chosen in methods.items()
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
            held = np.unique(np.concatenate([job.series.ravel() for job in jobs.values()]))
            done = self.fold(partial(_Answers.of, list(jobs.values()), held), held)
            results = dict(zip(jobs, done.each))

    def _run(
        self, method: Method, chosen: Indices, settings: MethodSettings
    ) -> Generator[_Demand, Any, Fits]:
        lines, moments = (
            chosen.reshape(method.pooled, -1),
            self.moments[chosen].pooled(method.pooled),
        )
        answer = partial(self._answer, lines, moments)
        fits = yield from run_method(method, lines[0], moments, settings, answer)
        if method.pooled == 1:
            return fits
        return fits.take(np.arange(len(chosen)) % lines.shape[1], chosen, checked=False)

    def _answer(
        self, chosen: Indices, moments: Moments, need: Need
    ) -> Generator[_Demand, Any, Any]:
        if self.in_memory and isinstance(need, Quantiles) and len(chosen) == 1:
            return _sorted_quantiles(self.in_memory, chosen[0], moments, need)
        sample, width = self.sample(), len(self.moments.count)
        sample = sample if chosen.size == width else sample.lines(chosen.ravel())
        values, weights = sample = pooled_samples(
            sample, self.moments.count[chosen.ravel()], len(chosen)
        )
        if isinstance(need, SortedSample):
            # Adding 0 times the sample keeps its padding.
            level = moments.mean[:, None] + 0 * values
            return Sorted(np.where(moments.constant[:, None], level, values), weights)
        if isinstance(need, MomentsAfter):
            transform = partial(evaluate, need.steps)
            if np.count_nonzero(~np.isnan(values)) == moments.count.sum():
                [bent] = Block([values]).mapped(transform).pieces
                return Moments.of_lines(np.asarray(bent), weights).settled()
            return (yield _Demand(Moments.of, chosen, transform)).settled()
        if need.of:
            [mapped] = Block([values]).mapped(need.of).pieces
            sample = Sorted.of(paired(np.asarray(mapped), weights))

        def known(series: int, level: float, rank: float) -> float | None:
            guess = None if need.of or len(chosen) > 1 else self.guess
            return guess.value_at(chosen[0, series], level, rank) if guess else None

        search = exact_quantiles(need.levels, sample, moments, known, chosen.size / width)
        try:
            brackets = next(search)
            while True:
                brackets = search.send((yield _Demand(brackets, chosen, need.of)))
        except StopIteration as end:
            return end.value


def _sorted_quantiles(block: Block, columns: Indices, moments: Moments, need: Quantiles) -> Floats:
    """The quantiles of columns that are in memory, each of which is its own sample."""
    # Of values that lie by rows, the processor fetches eight columns at a time.
    step = max(8 if block.lies_by_rows else 1, STRIP_CELLS // block.height)
    found = np.empty((len(need.levels), len(columns)))

    def select(first: int) -> None:
        some = slice(first, first + step)
        values = block.by_columns(columns[some])
        if moments.infinite[some].any():
            values[np.isinf(values)] = np.nan
        if need.of:
            values = need.of(values, np.arange(len(columns))[some, None])
        search = exact_quantiles(need.levels, Sorted.of(values), moments[some], lambda *_: None, 1)
        found[:, some] = finished(search)

    for_each(select, range(0, len(columns), step))
    return found
