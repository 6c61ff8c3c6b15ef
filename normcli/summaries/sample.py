"""A fixed-size sample of each column: the finite values whose row numbers hash lowest."""

import numpy as np
from numpy.typing import NDArray

from normcli.summaries.blocks import Block
from normcli.summaries.moments import Floats, Moments

Hashes = NDArray[np.uint64]
_OPEN = np.iinfo(np.uint64).max


def sample_size(columns: int) -> int:
    return min(max((1 << 22) // max(columns, 1), 1024), 1 << 17)


def _hash(rows: NDArray[np.int64]) -> Hashes:
    """SplitMix64: no two rows collide, and no period in the data shows through."""
    h = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    h = (h ^ (h >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    h = (h ^ (h >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(h ^ (h >> np.uint64(31)))


class Sample:
    """The result does not depend on the order in which rows or other samples are added."""

    def __init__(self, columns: int, size: int, limits: Hashes | None = None) -> None:
        """`limits` are those of a sample that this one will be merged into."""
        self.width, self._size = columns, size
        self._hashes: list[Hashes] = [np.empty(0, np.uint64)] * columns
        self._values: list[Floats] = [np.empty(0)] * columns
        self.limits = np.full(columns, _OPEN, np.uint64) if limits is None else limits.copy()
        self._waiting: list[tuple[Hashes, Floats]] = []
        self._last_cut: tuple[Hashes, np.uint64] = np.empty(0, np.uint64), np.uint64(0)

    def add(self, block: Block) -> None:
        numbers = [np.arange(rows.start, rows.stop) for rows in block.row_numbers or []]
        hashes = _hash(np.concatenate(numbers))
        wanted = np.flatnonzero(hashes < self.limits.max(initial=0))
        self._waiting.append((hashes[wanted], block.take(wanted)))
        if sum(len(hashes) for hashes, _ in self._waiting) >= self._size:
            self.settle()

    def settle(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting:
            hashes = np.concatenate([hashes for hashes, _ in waiting])
            for column in range(len(self._values)):
                values = np.concatenate([values[column] for _, values in waiting])
                wanted = np.isfinite(values) & (hashes < self.limits[column])
                self._keep(column, hashes[wanted], values[wanted])

    def _keep(self, column: int, hashes: Hashes, values: Floats) -> None:
        hashes = np.concatenate([self._hashes[column], hashes])
        values = np.concatenate([self._values[column], values])
        if len(hashes) > self._size:
            if not np.array_equal(hashes, self._last_cut[0]):  # columns without gaps share it
                self._last_cut = hashes, np.partition(hashes, self._size)[self._size]
            self.limits[column] = self._last_cut[1]
            lowest = np.flatnonzero(hashes < self.limits[column])
            hashes, values = hashes[lowest], values[lowest]
        self._hashes[column], self._values[column] = hashes, values

    def merge(self, other: "Sample") -> "Sample":
        other.settle()
        for column, (hashes, values) in enumerate(zip(other._hashes, other._values)):
            self._keep(column, hashes, values)
        return self

    def sorted(self, moments: Moments) -> Floats:
        """An ascending row for each column, padded with NaN, and with the true extremes as ends."""
        self.settle()
        result = np.full((len(self._values), max([1, *map(len, self._values)])), np.nan)
        for row, values in zip(result, self._values):
            row[: len(values)] = values + 0.0
        result.sort(axis=1)
        last = [len(values) - 1 for values in self._values]
        result[:, 0], result[np.arange(self.width), last] = moments.low, moments.high
        return result
