"""Counting what lies below a bracket of values, and keeping what lies inside it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Floats
from normcli.scaling.summaries.blocks import Block
from normcli.scaling.summaries.groups import runs_of
from normcli.scaling.summaries.weights import Sorted, paired

Ints = NDArray[np.int64]
_AT_ONCE = 4  # brackets of one long column, in each call to NumPy


class BracketCounts:
    """For each bracket, the counts < low, <= low, < high and <= high, and the values inside.

    With weights, the counts are sums of those, and the values are `paired` with theirs.
    """

    def __init__(self, counts: Any, owners: Ints, values: Floats, capacity: int) -> None:
        self.counts = counts
        self.halvings = 0  # above 0, only a random 1 in 2**halvings of the values is kept
        self._capacity = capacity
        self._loose = [(owners, values)]
        self._kept: dict[int, list[Floats]] = defaultdict(list)
        self._size = self._loose_size = len(values)

    def merge(self, other: "BracketCounts") -> "BracketCounts":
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
            values = values[runs_of(owners)[0]]
            ends = np.cumsum(np.bincount(owners))
            for bracket, piece in enumerate(np.split(values, ends[:-1])):
                self._kept[bracket].append(piece)
        self._loose, self._loose_size = [], 0

    def halve(self) -> None:
        random = np.random.default_rng([self._size, self.halvings])

        def coins(values: Any) -> NDArray[np.bool_]:
            if not np.iscomplexobj(values) or not len(values):
                return random.integers(0, 2, len(values), dtype=np.bool_)
            # Heavy values stay, and the light ones that do take on the weight of the rest.
            heavy = 2 * values.imag.mean()
            heads = random.random(len(values)) * heavy < values.imag
            values.imag = np.maximum(values.imag, heavy)
            return np.asarray(heads)

        tosses = [coins(values) for _, values in self._loose]
        self._loose = [(o[heads], v[heads]) for (o, v), heads in zip(self._loose, tosses)]
        for pieces in self._kept.values():
            pieces[:] = [piece[coins(piece)] for piece in pieces]
        self._loose_size = sum(len(values) for _, values in self._loose)
        self._size = self._loose_size + sum(len(p) for ps in self._kept.values() for p in ps)
        self.halvings += 1

    def value_at(self, bracket: int, rank: float, low: float, high: float) -> float | None:
        """The value of this rank, if the bracket has caught it."""
        under_low, to_low, under_high, to_high = self.counts[:, bracket]
        if not under_low <= rank < to_high:
            return None
        if rank < to_low or rank >= under_high:
            return low if rank < to_low else high
        if self.halvings:
            return None
        inside, rank = self.inside(bracket), rank - to_low
        if np.iscomplexobj(inside):
            return float(Sorted.of(inside).at_ranks(np.array([rank]))[0])
        return float(np.partition(inside, int(rank))[int(rank)])

    def inside(self, bracket: int) -> Floats:
        self._sort_out()
        return np.concatenate([np.empty(0), *self._kept[bracket]])


@dataclass(frozen=True)
class Brackets:
    """The job of one pass: it tallies a block. Ties with an edge are counted, never kept."""

    columns: Ints  # of the block, one for each bracket, in rising order
    low: Floats
    high: Floats
    capacity: int
    has_infinities: bool = False
    halvings: int = 0  # as foreseen, so that a worker does not send what would be dropped

    def __call__(self, block: Block) -> BracketCounts:
        weights = block.weights
        counts = np.zeros((4, len(self.columns)), np.int64 if weights is None else float)
        caught = [(np.empty(0, np.int64), np.empty(0))]
        for which, values in block.strips():
            if self.has_infinities:
                values = np.where(np.isinf(values), np.nan, values)
            first, last = self.columns.searchsorted([which.start, which.stop])
            for top in range(first, last, step := max(len(values), _AT_ONCE)):
                some = slice(top, min(top + step, last))
                x = values if len(values) == 1 else values[self.columns[some] - which.start]
                low, high = self.low[some, None], self.high[some, None]
                under_low, within = x < low, x <= high
                np.greater(within, under_low, within)
                counts[:, some] += _count(under_low, weights)
                if (tied := np.flatnonzero(low == high)).size:
                    counts[1::2, top + tied] += _count(within[tied], weights)
                    within[tied] = False
                at = np.flatnonzero(within)
                their_weights = None if weights is None else weights.take(at, mode="wrap")
                caught.append(
                    (top + at // x.shape[1], paired(x.take(at, mode="wrap"), their_weights))
                )
        owners, values = map(np.concatenate, zip(*caught))
        past_low, short_of_high = values.real > self.low[owners], values.real < self.high[owners]
        for row, among in enumerate([~past_low, short_of_high, slice(None)], 1):
            their_weights = None if weights is None else values.imag[among]
            counts[row] += np.bincount(owners[among], their_weights, len(self.columns))
        inside = past_low & short_of_high
        tally = BracketCounts(counts, owners[inside], values[inside], self.capacity)
        for _ in range(self.halvings):
            tally.halve()
        return tally


def _count(mask: NDArray[np.bool_], weights: Floats | None) -> Any:
    if weights is not None:
        return np.einsum("ij,j->i", mask, weights)
    if len(mask) <= _AT_ONCE:
        return [np.count_nonzero(line) for line in mask]
    return np.bitwise_count(np.packbits(mask, axis=1)).sum(axis=1, dtype=np.int64)
