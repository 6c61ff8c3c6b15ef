"""Exact quantiles in flat memory.

The sample puts a narrow bracket around each wanted rank. A pass over the data counts what
lies below the bracket and keeps what lies inside, and the answer is selected from that. A
bracket that misses or overfills goes round again, so the sample decides how long this takes
and never what it returns.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol, Self, TypeVar

import numpy as np

from normcli.errors import DataError
from normcli.summaries.brackets import Brackets, Ints, Tally
from normcli.summaries.moments import Floats, Moments

CAPACITY = 12_000_000  # values kept in one pass, over all brackets
MOST_PASSES = 40  # each narrows a bracket many times over; terabytes need about 4
_HUGE = float(np.finfo(float).max)
_SIGMAS = 3.6  # a bracket misses about once in 3,000


class Mergeable(Protocol):
    def merge(self, other: Self, /) -> Self: ...


M = TypeVar("M", bound=Mergeable)


class Fold(Protocol):
    """One pass: runs a job on each block of the given columns, and merges what it returns."""

    def __call__(self, job: Callable[[Floats], M], columns: Sequence[int], /) -> M: ...


def no_pass(job: Callable[[Floats], M], columns: Sequence[int], /) -> M:
    raise AssertionError("a sample that is the whole column needs no pass")


def _bracket(
    sample: Floats, rank: float, count: int, low: float, high: float
) -> tuple[float, float, float]:
    """Edges around a rank among `count` values, and about how many lie strictly between them."""
    share = rank / count
    size = len(sample)
    reach = _SIGMAS * math.sqrt(size * share * (1 - share)) + 3
    first, last = math.floor(share * size - reach), math.ceil(share * size + reach)
    low, high = sample[first] if first >= 0 else low, sample[last] if last < size else high
    inside = sample.searchsorted(high, "left") - sample.searchsorted(low, "right")
    return low, high, float(max(inside, 0) * count / max(size, 1))


class Guess:
    """Brackets drawn from the first rows, and filled during the first pass.

    Where the later rows resemble the first ones, no second pass is needed.
    """

    def __init__(self, head: Floats, columns: Sequence[int], levels: Sequence[float]) -> None:
        edges = []
        for column in columns:
            values = np.sort(head[column][np.isfinite(head[column])])
            edges += [_bracket(values, level, 1, -_HUGE, _HUGE)[:2] for level in levels]
        low, high = np.array(edges).T
        self.brackets = Brackets(np.repeat(columns, len(levels)), low, high, CAPACITY)
        self._first = {column: len(levels) * index for index, column in enumerate(columns)}
        self._tally: Tally | None = None
        self.open = True

    def count(self, block: Floats, has_infinities: bool) -> Tally | None:
        return replace(self.brackets, has_infinities=has_infinities)(block) if self.open else None

    def add(self, tally: Tally | None) -> None:
        if self.open and tally:
            self._tally = self._tally.merge(tally) if self._tally else tally
            if self._tally.halvings:
                self.close()

    def close(self) -> None:
        self.open, self._tally = False, None

    def value_at(self, column: int, level: int, rank: int) -> float | None:
        if not self._tally or column not in self._first:
            return None
        at = self._first[column] + level
        return self._tally.value_at(at, rank, self.brackets.low[at], self.brackets.high[at])


def _select(
    columns: Sequence[int],
    ranks: Ints,
    sample: Floats,
    moments: Moments,
    fold: Fold,
    guess: Guess | None,
) -> Floats:
    """The values at `ranks`, which has a pair for each column and level."""
    sizes = np.count_nonzero(~np.isnan(sample), axis=1)
    whole = sizes == moments.count
    flat = np.where(whole[:, None], ranks.reshape(len(ranks), -1), 0)
    found = np.take_along_axis(sample, flat, axis=1).reshape(ranks.shape)
    wanted: dict[tuple[int, float, float], list[tuple[int, int]]] = defaultdict(list)
    foreseen = 0.0
    for row in np.flatnonzero(~whole).tolist():
        one, values = moments[row], sample[row, : sizes[row]]
        for level, pair in enumerate(ranks[row]):
            known = [guess.value_at(columns[row], level, rank) if guess else None for rank in pair]
            if None not in known:
                found[row, level] = known
                continue
            low, high, load = _bracket(values, pair[0], one.count, one.low, one.high)
            wanted[row, low, high] += [(level, 0), (level, 1)]
            foreseen += load
    if guess:
        guess.close()
    passes = 0
    while wanted:
        if (passes := passes + 1) > MOST_PASSES:
            raise DataError(
                f"the quantiles did not settle in {MOST_PASSES} passes; is the input changing?"
            )
        owners, lows, highs = map(np.array, zip(*wanted))
        rows, positions = np.unique(owners, return_inverse=True)
        capacity = max(CAPACITY, 200 * len(wanted))
        halvings = math.ceil(math.log2(max(1, foreseen / capacity)))
        job = Brackets(positions, lows, highs, capacity, bool(moments.infinite.any()), halvings)
        tally = fold(job, [columns[row] for row in rows])
        asked, wanted, foreseen = wanted, defaultdict(list), 0.0
        for bracket, ((row, low, high), places) in enumerate(asked.items()):
            under_low, to_low, under_high, to_high = tally.counts[:, bracket]
            narrower = {}
            for level, side in places:
                rank = ranks[row, level, side]
                if (value := tally.value_at(bracket, rank, low, high)) is not None:
                    found[row, level, side] = value
                elif rank < under_low:
                    wanted[row, moments.low[row], low].append((level, side))
                elif rank >= to_high:
                    wanted[row, high, moments.high[row]].append((level, side))
                else:
                    if level not in narrower:  # both neighbours of a quantile share a bracket
                        inside, among = np.sort(tally.inside(bracket)), under_high - to_low
                        narrower[level] = _bracket(inside, rank - to_low, among, low, high)
                        foreseen += narrower[level][2]
                    wanted[row, *narrower[level][:2]].append((level, side))
    return found


def exact_quantiles(
    columns: Sequence[int],
    levels: Sequence[float],
    sample: Floats,
    moments: Moments,
    fold: Fold,
    guess: Guess | None = None,
) -> Floats:
    """Some columns by levels, interpolated as NumPy does. `sample` is sorted and NaN-padded."""
    sample, moments = sample[columns], moments[list(columns)]
    last = np.maximum(moments.count - 1, 0)[:, None]
    position = last * np.asarray(levels)
    below = np.floor(position)
    ranks = np.stack([below, np.minimum(below + 1, last)], axis=-1).astype(np.int64)
    pairs = _select(columns, ranks, sample, moments, fold, guess)
    a, b, t = pairs[..., 0], pairs[..., 1], position - below
    with np.errstate(all="ignore"):
        return np.asarray(np.where(t < 0.5, a + (b - a) * t, b - (b - a) * (1 - t)) + 0.0)
