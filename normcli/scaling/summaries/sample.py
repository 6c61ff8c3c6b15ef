"""A fixed-size sample of each column: the finite values whose row numbers hash lowest.

With weights it is a priority sample: each hash is divided by its row's weight, so that heavy rows
are sure to be taken, and each light one that is taken stands for those that were not.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Floats, Indices
from normcli.limits import SIZES
from normcli.scaling.summaries.blocks import Block
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.weights import Sorted, paired

Hashes = NDArray[np.uint64]
_OPENING_CELLS = 1 << 14
_OPEN = np.iinfo(np.uint64).max


def sample_size(columns: int) -> int:
    return min(max((1 << 22) // max(columns, 1), 1024), SIZES.sample_values)


def _hash(rows: NDArray[np.int64]) -> Hashes:
    """SplitMix64: no two rows collide, and no period in the data shows through."""
    h = (rows + 1).view(np.uint64)
    for factor, shift in [
        (0x9E3779B97F4A7C15, 30),
        (0xBF58476D1CE4E5B9, 27),
        (0x94D049BB133111EB, 31),
    ]:
        h *= np.uint64(factor)
        h ^= h >> np.uint64(shift)
    return h


@lru_cache(2)  # the folds of a cross-validation have two lengths at most
def _lowest_rows(rows: int, size: int) -> tuple[Indices, Hashes]:
    """Those of so many rows that a sample of this size keeps, and their hashes."""
    hashes = _hash(np.arange(rows))
    limit = np.partition(hashes, size)[size] if rows > size else _OPEN
    kept = np.flatnonzero(hashes < limit)
    return kept, hashes[kept]


class Sample:
    """The result does not depend on the order in which rows or other samples are added."""

    def __init__(self, columns: int, size: int, limits: Hashes | None = None) -> None:
        """`limits` are those of a sample that this one will be merged into."""
        self.width, self._size = columns, size
        self._hashes: list[Hashes] = [np.empty(0, np.uint64)] * columns
        self._values: list[Floats] = [np.empty(0)] * columns
        self.limits = np.full(columns, _OPEN, np.uint64) if limits is None else limits.copy()
        self._waiting: list[tuple[Hashes, Floats]] = []
        self.opening_rows = np.empty((columns, 0))  # a few of the first that were offered

    @classmethod
    def of_complete(cls, rows: Block, size: int) -> "Sample":
        """The sample of all of a table's rows, if they have no gaps or are no more than `size`."""
        sample = cls(rows.width, size)
        sample._offer(rows, *_lowest_rows(rows.height, size))
        return sample

    def add(self, block: Block) -> None:
        hashes = _hash(block.row_numbers)
        if block.weights is not None:  # positive floats are ordered as their bits are
            hashes = (hashes * 2.0**-64 / block.weights).view(np.uint64)
        wanted = np.flatnonzero(hashes < self.limits.max(initial=0))
        self._offer(block, wanted, hashes[wanted])

    def _offer(self, block: Block, wanted: Indices, hashes: Hashes) -> None:
        weights = None if block.weights is None else block.weights[wanted]
        self._waiting.append((hashes, paired(block.take(wanted), weights)))
        if not self.opening_rows.size:
            self.opening_rows = self._waiting[-1][1][
                :, : max(32, _OPENING_CELLS // self.width)
            ].real.copy("K")
        if sum(len(hashes) for hashes, _ in self._waiting) > self._size:
            self.settle()

    def settle(self) -> None:
        """Take in the rows that have been added, and drop those that no longer belong."""
        waiting, self._waiting = self._waiting, []

        def offers() -> Iterator[tuple[Hashes, Floats]]:
            for column in range(self.width):
                values = np.concatenate([values[column] for _, values in waiting])
                finite = np.isfinite(values)
                yield (hashes, values) if finite.all() else (hashes[finite], values[finite])

        if waiting:
            hashes = np.concatenate([hashes for hashes, _ in waiting])
            self._keep_lowest(offers(), hashes)

    def _keep_lowest(self, offers: Iterable[tuple[Hashes, Floats]], usual: Hashes) -> None:
        """Columns without gaps share one array of hashes, `usual`, and so one selection."""
        shared: tuple[Hashes | None, Any] = None, None
        for column, (hashes, values) in enumerate(offers):
            held = self._hashes[column]
            cut = shared[1] if hashes is usual and held is shared[0] else self._cut(held, hashes)
            shared = (held, cut) if hashes is usual else shared
            self._hashes[column], kept, limit = cut
            self._values[column] = np.concatenate([self._values[column], values])[kept]
            self.limits[column] = min(self.limits[column], limit)

    def _cut(self, held: Hashes, offered: Hashes) -> tuple[Hashes, Any, int]:
        """The lowest of all these hashes, where they stand, and the lowest that is left out."""
        hashes = np.concatenate([held, offered])
        if len(hashes) <= self._size:
            return hashes, slice(None), _OPEN
        limit = np.partition(hashes, self._size)[self._size]
        kept = np.flatnonzero(hashes < limit)
        return hashes[kept], kept, limit

    def merge(self, other: "Sample") -> "Sample":
        other.settle()
        if not self.opening_rows.size:
            self.opening_rows = other.opening_rows
        if self.width:
            self._keep_lowest(zip(other._hashes, other._values), other._hashes[0])
        return self

    def sorted(self, moments: Moments) -> Floats:
        """An ascending row for each column, padded with NaN, of equally likely values."""
        return self.with_weights(moments).evened()

    def sorter(self, moments: Moments) -> Callable[[], Sorted]:
        """A function that gives `with_weights` once, and then frees this sample's memory."""

        def sort() -> Sorted:
            result = self.with_weights(moments)
            self._waiting, self._values, self._hashes = [], [], []
            return result

        return sort

    def with_weights(self, moments: Moments) -> Sorted:
        """A line for each column, which has the true extremes as its ends."""
        if self._waiting and not any(map(len, self._values)):  # all that were taken fit the sample
            shape = self.width, sum(len(hashes) for hashes, _ in self._waiting)
            pairs = np.empty(shape, complex if moments.weighted else float)
            np.concatenate([values for _, values in self._waiting], axis=1, out=pairs)
            pairs[np.isinf(pairs)] = np.nan
        else:
            self.settle()
            shape = self.width, max([1, *map(len, self._values)])
            pairs = np.full(shape, np.nan, complex if moments.weighted else float)
            for row, values in zip(pairs, self._values):
                row[: len(values)] = values
        pairs += 0.0  # -0 becomes 0
        values, weights = result = Sorted.of(pairs)
        last = np.count_nonzero(~np.isnan(values), axis=1) - 1
        values[:, 0], values[np.arange(self.width), last] = moments.low, moments.high
        if weights is not None:
            for at in np.flatnonzero(last + 1 < moments.count):
                taken = weights[at, : last[at] + 1]
                np.maximum(taken, 1 / self._hashes[at].view(np.float64).max(), out=taken)
        return result


def pooled_samples(lines: Sorted, counts: Floats, parts: int) -> Sorted:
    """Sorted samples of series of `counts` values, pooled as in `Moments.pooled`.

    Where a sample lacks some values, the others are thinned to stand for as many each.
    """
    if parts == 1:
        return lines
    if lines.weights is not None:  # those of a sample already stand for what it lacks
        return Sorted.of(np.hstack(np.split(paired(*lines), parts)))
    samples = lines.values
    sizes = np.count_nonzero(~np.isnan(samples), axis=1)
    shares = np.where(counts > 0, sizes / np.maximum(counts, 1), 1)
    least = np.tile(shares.reshape(parts, -1).min(axis=0), parts)
    samples = samples.copy()
    for line in np.flatnonzero(shares > least):
        size = min(sizes[line], max(2, round(least[line] * counts[line])))
        samples[line, :size] = samples[line, np.linspace(0, sizes[line] - 1, size).astype(int)]
        samples[line, size:] = np.nan
    return Sorted.of(np.hstack(np.split(samples, parts)))
