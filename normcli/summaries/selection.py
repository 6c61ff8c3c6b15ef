"""Exact quantiles in flat memory.

The sample puts a narrow bracket around each wanted rank. A pass over the data counts what
lies below the bracket and keeps what lies inside, and the answer is selected from that. Ties
with an edge are counted, never kept. A bracket that misses or overfills goes round again, so
the sample decides how long this takes and never what it returns.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from normcli.summaries.moments import Floats, Moments

CAPACITY = 12_000_000  # values kept in one pass, over all brackets
_SIGMAS = 3.6  # a bracket misses about once in 3,000
_TILE_CELLS = 1 << 16
Ints = NDArray[np.int64]


class Mergeable(Protocol):
    def merge(self, other: Self, /) -> Self: ...


M = TypeVar("M", bound=Mergeable)


class Fold(Protocol):
    """One pass: runs a job on each block of the given columns, and merges what it returns."""

    def __call__(self, job: Callable[[Floats], M], columns: Sequence[int], /) -> M: ...


def no_pass(job: Callable[[Floats], M], columns: Sequence[int], /) -> M:
    raise AssertionError("a sample that is the whole column needs no pass")


class Tally:
    """For each bracket, the counts < low, <= low, < high and <= high, and the values inside."""

    def __init__(self, counts: Ints, owners: Ints, values: Floats, capacity: int) -> None:
        self.counts = counts
        self.halvings = 0  # above 0, only a random 1 in 2**halvings of the values is kept
        self._capacity = capacity
        self._loose = [(owners, values)]
        self._kept: dict[int, list[Floats]] = defaultdict(list)
        self._size = self._loose_size = len(values)

    def merge(self, other: "Tally") -> "Tally":
        self.counts = self.counts + other.counts
        while other.halvings != self.halvings:
            min(self, other, key=lambda tally: tally.halvings).halve()
        self._loose += other._loose
        for bracket, pieces in other._kept.items():
            self._kept[bracket] += pieces
        self._size += other._size
        self._loose_size += other._loose_size
        if self._loose_size > 256 * max(1024, self.counts.shape[1]):
            self._sort_out()
        while self._size > self._capacity:
            self.halve()
        return self

    def _sort_out(self) -> None:
        if self._loose:
            owners, values = map(np.concatenate, zip(*self._loose))
            values = values[np.argsort(owners, kind="stable")]
            ends = np.cumsum(np.bincount(owners))
            for bracket, piece in enumerate(np.split(values, ends[:-1])):
                self._kept[bracket].append(piece)
        self._loose, self._loose_size = [], 0

    def halve(self) -> None:
        random = np.random.default_rng([self._size, self.halvings])

        def coins(size: int) -> NDArray[np.bool_]:
            return random.integers(0, 2, size, dtype=np.bool_)

        tosses = [coins(len(values)) for _, values in self._loose]
        self._loose = [(o[heads], v[heads]) for (o, v), heads in zip(self._loose, tosses)]
        for pieces in self._kept.values():
            pieces[:] = [piece[coins(len(piece))] for piece in pieces]
        self._loose_size = sum(len(values) for _, values in self._loose)
        self._size = self._loose_size + sum(len(p) for ps in self._kept.values() for p in ps)
        self.halvings += 1

    def inside(self, bracket: int) -> Floats:
        self._sort_out()
        return np.sort(np.concatenate([np.empty(0), *self._kept.pop(bracket, [])]))


@dataclass(frozen=True)
class Brackets:
    """The job of one pass."""

    rows: Ints  # of the block, one for each bracket
    low: Floats
    high: Floats
    has_infinities: bool
    capacity: int
    halvings: int  # as foreseen, so that a worker does not send what would be dropped

    def __call__(self, block: Floats) -> Tally:
        if self.has_infinities:
            block = np.where(np.isinf(block), np.nan, block)
        length = max(1, block.shape[1])
        step = max(1, _TILE_CELLS // length)
        counts = np.zeros((4, len(self.rows)), np.int64)
        owners, values = [np.empty(0, np.int64)], [np.empty(0)]
        for top in range(0, len(self.rows), step):
            tile = slice(top, top + step)
            x = block[self.rows[top]][None] if step == 1 else block[self.rows[tile]]
            low, high = self.low[tile, None], self.high[tile, None]
            under_low, to_low = x < low, x <= low
            counts[:2, tile] = _count(under_low), _count(to_low)
            if (low == high).all():
                counts[2:, tile] = counts[:2, tile]
                continue
            under_high = x < high
            counts[2:, tile] = _count(under_high), _count(x <= high)
            inside = np.flatnonzero(under_high > to_low)
            owners.append(top + inside // length)
            values.append(x.ravel()[inside])
        tally = Tally(counts, np.concatenate(owners), np.concatenate(values), self.capacity)
        for _ in range(self.halvings):
            tally.halve()
        return tally


def _count(mask: NDArray[np.bool_]) -> Any:
    if len(mask) == 1:
        return [np.count_nonzero(mask)]
    return np.bitwise_count(np.packbits(mask, axis=1)).sum(axis=1)


def _bracket(
    sample: Floats, rank: int, count: int, low: float, high: float
) -> tuple[float, float, float]:
    """Edges around a rank among `count` values, and about how many lie strictly between them."""
    share = rank / count
    size = len(sample)
    reach = _SIGMAS * math.sqrt(size * share * (1 - share)) + 3
    first, last = math.floor(share * size - reach), math.ceil(share * size + reach)
    low, high = sample[first] if first >= 0 else low, sample[last] if last < size else high
    inside = sample.searchsorted(high, "left") - sample.searchsorted(low, "right")
    return low, high, float(max(inside, 0) * count / max(size, 1))


def _select(ranks: Ints, sample: Floats, moments: Moments, fold: Fold) -> Floats:
    """The values at `ranks`, which has a pair for each column and level."""
    sizes = np.count_nonzero(~np.isnan(sample), axis=1)
    whole = sizes == moments.count
    flat = np.where(whole[:, None], ranks.reshape(len(ranks), -1), 0)
    found = np.take_along_axis(sample, flat, axis=1).reshape(ranks.shape)
    wanted: dict[tuple[int, float, float], list[tuple[int, int]]] = defaultdict(list)
    foreseen = 0.0
    for column in np.flatnonzero(~whole).tolist():
        one = moments[column]
        for level, pair in enumerate(ranks[column]):
            low, high, load = _bracket(
                sample[column, : sizes[column]], pair[0], one.count, one.low, one.high
            )
            wanted[column, low, high] += [(level, 0), (level, 1)]
            foreseen += load
    while wanted:
        owners, lows, highs = map(np.array, zip(*wanted))
        columns, rows = np.unique(owners, return_inverse=True)
        capacity = max(CAPACITY, 200 * len(wanted))
        halvings = math.ceil(math.log2(max(1, foreseen / capacity)))
        job = Brackets(rows, lows, highs, bool(moments.infinite.any()), capacity, halvings)
        tally = fold(job, columns.tolist())
        asked, wanted, foreseen = wanted, defaultdict(list), 0.0
        for bracket, ((column, low, high), places) in enumerate(asked.items()):
            under_low, to_low, under_high, to_high = tally.counts[:, bracket]
            inside, narrower = tally.inside(bracket), {}
            for level, side in places:
                rank = ranks[column, level, side]
                if rank < under_low:
                    wanted[column, moments.low[column], low].append((level, side))
                elif rank >= to_high:
                    wanted[column, high, moments.high[column]].append((level, side))
                elif rank < to_low or rank >= under_high:
                    found[column, level, side] = low if rank < to_low else high
                elif not tally.halvings:
                    found[column, level, side] = inside[rank - to_low]
                else:
                    if level not in narrower:  # both neighbours of a quantile share a bracket
                        narrower[level] = _bracket(
                            inside, rank - to_low, under_high - to_low, low, high
                        )
                        foreseen += narrower[level][2]
                    wanted[column, *narrower[level][:2]].append((level, side))
    return found


def exact_quantiles(
    levels: Sequence[float], sample: Floats, moments: Moments, fold: Fold
) -> Floats:
    """Columns by levels, with NumPy's linear interpolation. `sample` is sorted and NaN-padded."""
    last = np.maximum(moments.count - 1, 0)[:, None]
    position = last * np.asarray(levels)
    below = np.floor(position)
    ranks = np.stack([below, np.minimum(below + 1, last)], axis=-1).astype(np.int64)
    pairs = _select(ranks, sample, moments, fold)
    a, b, t = pairs[..., 0], pairs[..., 1], position - below
    with np.errstate(all="ignore"):
        return np.asarray(np.where(t < 0.5, a + (b - a) * t, b - (b - a) * (1 - t)) + 0.0)
