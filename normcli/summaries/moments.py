"""Count, extremes, mean and central moments, for many columns or groups at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Floats, strip_slices
from normcli.summaries.blocks import Block

_ROUNDING_UNITS = 4
_DOT_RUN = 8192  # too short for BLAS to share among threads, which would change bits


def _is_ordinary(low: Floats, high: Floats) -> bool:
    """Whether all these ranges have the unit 1."""
    size = np.maximum(-low, high)
    return not (np.count_nonzero(size >= 2.0**100) or np.count_nonzero(size[size < 2.0**-101]))


def unit_of(low: Floats, high: Floats) -> Floats:
    """1, or a power of two that keeps fourth powers of huge or tiny values finite."""
    if _is_ordinary(low, high):
        return np.ones_like(low)
    size = np.fmax(-low, high)
    exponent = np.frexp(size)[1]
    return np.ldexp(1.0, np.where(abs(exponent) > 100, np.clip(exponent, -1021, 1023), 0))


def same_but_for_rounding(low: Floats, high: Floats) -> NDArray[np.bool_]:
    """Whether two values are at most a few units in the last place apart.

    Small values that are both exactly Float32 were stored so, and its last place counts.
    """
    with np.errstate(all="ignore"):
        size = np.maximum(abs(low), abs(high))
        single = (np.float32(low) == low) & (np.float32(high) == high) & (size < 1024)
        last_place = np.where(single, np.spacing(np.float32(size)), np.spacing(size))
        return np.asarray(high - low <= _ROUNDING_UNITS * last_place)


@dataclass(frozen=True)
class Moments:
    """Of the finite values. `data` has nine rows, and any shape below them.

    Rows 5 to 8 sum the first four powers of (x - mean) / unit. The first of these is not
    quite 0: it is what the mean lost to rounding, and keeps merges accurate at large offsets.
    """

    data: Floats

    count = property(lambda self: self.data[0])
    infinite = property(lambda self: self.data[1])
    low = property(lambda self: self.data[2])
    high = property(lambda self: self.data[3])
    mean = property(lambda self: self.data[4])
    sums = property(lambda self: self.data[5:])

    @classmethod
    def empty(cls, *shape: int) -> "Moments":
        data = np.zeros((9, *shape))
        data[2:4] = np.nan
        return cls(data)

    @classmethod
    def of(cls, values: Floats | Block) -> "Moments":
        """The moments of each column of a block, or of each row of a matrix."""
        block = values if isinstance(values, Block) else Block([values])
        result = cls.empty(block.width, 1)
        for which in _fill_ordinary(result.data[..., 0], block) if block.height else []:
            _fill(result.data[:, which], block.strip(which), block.height, _fold_rows, _as_is)
        return result[:, 0].settled()

    @classmethod
    def of_runs(
        cls, values: Floats, sizes: NDArray[np.intp], order: Any = slice(None)
    ) -> "Moments":
        """Rows by runs: each row, taken in `order`, is cut into runs of these sizes."""
        result, filled = cls.empty(len(values), len(sizes)), np.flatnonzero(sizes)
        if len(filled) < len(sizes):
            result.data[..., filled] = cls.of_runs(values, sizes[filled], order).data
            return result
        starts = np.cumsum(sizes) - sizes

        def fold(x: Any, how: np.ufunc) -> Any:
            return how.reduceat(x, starts, axis=1, dtype=np.float64)

        for row in range(len(values) if values.size else 0):
            x = values[row][order][None]
            _fill(result.data[:, row : row + 1], x, sizes, fold, lambda each: each.repeat(sizes, 1))
        return result

    @classmethod
    def of_stacks(cls, values: Floats) -> "Moments":
        """Along the first axis, where values add up one by one. `values` is overwritten."""
        data = np.empty((9, *values.shape[1:]))
        data[0], data[1] = len(values), 0
        low, high = data[2:4] = values.min(axis=0) + 0.0, values.max(axis=0) + 0.0
        if np.isnan(low).any() or not _is_ordinary(low, high):
            _fill(data, values, len(values), _fold_stacks, _as_is)
            return cls(data)
        data[4] = np.minimum(np.maximum(values.sum(axis=0) / len(values), low), high)
        d = np.subtract(values, data[4], values)
        squares = np.square(d)
        data[5:7] = d.sum(axis=0), squares.sum(axis=0)
        data[7:] = [np.einsum("i...,i...->...", squares, other) for other in (d, squares)]
        return cls(data)

    def __getitem__(self, index: Any) -> "Moments":
        return Moments(self.data[slice(None), *(index if isinstance(index, tuple) else [index])])

    @property
    def unit(self) -> Floats:
        return unit_of(self.low, self.high)

    @property
    def constant(self) -> NDArray[np.bool_]:
        """Whether there are values, and they differ by rounding at most."""
        return same_but_for_rounding(self.low, self.high)

    def merge(self, other: "Moments") -> "Moments":
        data = np.empty_like(self.data)
        data[:2] = self.data[:2] + other.data[:2]
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        ordinary = _is_ordinary(self.low, self.high) and _is_ordinary(other.low, other.high)
        unit = None if ordinary else unit_of(low, high)
        with np.errstate(all="ignore"):
            share = other.count / np.maximum(data[0], 1)
            mean = np.clip(self.mean * (1 - share) + other.mean * share, low, high)
            mean = np.where(data[0] > 0, mean, 0.0)
            data[2], data[3], data[4] = low, high, mean
            both = zip(self._sums_about(mean, unit), other._sums_about(mean, unit))
            for row, (mine, theirs) in enumerate(both, 5):
                np.add(mine, theirs, out=data[row, ...])
        return Moments(data)

    def pooled(self, parts: int) -> "Moments":
        """These series cut into so many equal runs, with the runs merged entry by entry."""
        runs = map(Moments, np.split(self.data, parts, axis=1))
        return self if parts == 1 else reduce(Moments.merge, runs).settled()

    def settled(self) -> "Moments":
        """With the mean rounded to the nearest float, after any number of merges."""
        data, unit = self.data.copy(), self.unit
        data[4] = self.mean + self.sums[0] / np.maximum(self.count, 1) * unit
        data[5:] = self._sums_about(data[4], unit)
        return Moments(data)

    def _sums_about(self, centre: Floats, unit: Floats | None) -> list[Floats]:
        """Without a `unit`, both it and this one's own are 1."""
        n, (s1, s2, s3, s4) = self.count, self.sums
        d = self.mean - centre if unit is None else self.mean / unit - centre / unit
        if unit is not None and np.any((ratio := self.unit / unit) != 1):
            ratio = np.where(self.sums[1] > 0, ratio, 0.0)
            s1, s2, s3, s4 = s1 * ratio, s2 * ratio**2, s3 * ratio**3, s4 * ratio**4
        nd = n * d
        return [
            s1 + nd,
            s2 + d * (2 * s1 + nd),
            s3 + d * (3 * s2 + d * (3 * s1 + nd)),
            s4 + d * (4 * s3 + d * (6 * s2 + d * (4 * s1 + nd))),
        ]

    def _central(self) -> Floats:
        """The second to fourth moments about the unrounded mean, in units."""
        n = np.maximum(self.count, 1)
        m1, m2, m3, m4 = self.sums / n
        return np.array(
            [
                np.maximum(m2 - m1**2, 0),
                m3 - m1 * (3 * m2 - 2 * m1**2),
                m4 - m1 * (4 * m3 - m1 * (6 * m2 - 3 * m1**2)),
            ]
        )

    def std(self, ddof: int = 0) -> Floats:
        """0 where there are too few values."""
        correction = self.count / np.maximum(self.count - ddof, 1)
        with np.errstate(over="ignore"):
            return np.asarray(np.sqrt(self._central()[0] * correction) * self.unit)

    def length(self) -> Floats:
        with np.errstate(over="ignore"):
            squares = self._sums_about(np.zeros_like(self.mean), self.unit)[1]
            return np.asarray(np.sqrt(squares) * self.unit)

    def shape(self) -> tuple[Floats, Floats]:
        """Skew and excess kurtosis as SciPy gives them by default; NaN without a spread."""
        m2, m3, m4 = self._central()
        with np.errstate(all="ignore"):
            return m3 / m2**1.5, m4 / m2**2 - 3


@np.errstate(all="ignore")
def _fill_ordinary(data: Floats, block: Block) -> list[slice]:
    """The quick way. It gives back the strips that have gaps, or huge or tiny values."""
    height, strips = block.height, list(strip_slices(block.width, block.height))
    runs = -(-height // _DOT_RUN)
    # Ones, deviations and their squares, padded to whole runs. Their dot products are the sums.
    powers = np.empty((3, strips[0].stop, runs * -(-height // runs)))
    powers[0], powers[1:, :, height:] = 1, 0
    sums = np.zeros((4, block.width, runs))
    for which in strips:
        own = powers[:, : which.stop - which.start]
        d, squares = own[1:, :, :height]
        x = block.strip(which, spare=d)
        if np.isnan(low := np.minimum.reduce(x, 1)).any():
            continue
        high, few = np.maximum.reduce(x, 1), x[:, :: max(1, height // 64)]
        # The mean of a few values is near enough: the sum of the deviations makes up the rest.
        centre = np.minimum(np.maximum(np.add.reduce(few, 1) / few.shape[1], low), high)
        data[2:5, which] = low, high, centre
        np.square(np.subtract(x, centre[:, None], d), squares)
        own = own.reshape(3, len(x), runs, -1)
        np.vecdot(own[1:], own[:2], out=sums[0::2, which])
        np.vecdot(own[1:], own[1:], out=sums[1::2, which])
    data[0], data[5:] = height, sums.sum(axis=2)
    data[2:4] += 0.0
    size = np.maximum(-data[2], data[3])
    ordinary = (size == 0) | ((size > 1e-30) & (size < 1e30))
    return [] if ordinary.all() else [which for which in strips if not ordinary[which].all()]


def _as_is(each: Floats) -> Floats:
    return each


def _fold_stacks(x: Any, how: np.ufunc) -> Any:
    return how.reduce(x, axis=0, dtype=np.float64)


def _fold_rows(x: Any, how: np.ufunc) -> Any:
    # Sums are NumPy's own: those of Polars depend on the number of threads.
    return how.reduce(x, axis=1, dtype=np.float64, keepdims=True)


@np.errstate(all="ignore")
def _fill(
    data: Floats,
    x: Floats,
    sizes: Any,
    fold: Callable[[Any, np.ufunc], Any],
    spread: Callable[[Floats], Floats],
) -> None:
    """`fold` reduces values to one for each group; `spread` gives each value its group's."""

    def total(values: Any) -> Any:
        return fold(values, np.add)

    data[0], sums, absent = sizes, total(x), None
    if not np.isfinite(sums).all():
        absent = ~np.isfinite(x)
        data[0] -= total(absent)
        if (infinite := np.isinf(x)).any():
            data[1], x = total(infinite), np.where(infinite, np.nan, x)
    # Adding 0 turns -0 into 0; which of the two a minimum gives is up to the processor.
    low, high = data[2:4] = fold(x, np.fmin) + 0.0, fold(x, np.fmax) + 0.0
    unit = unit_of(low, high)
    if (unit != 1).any():
        x = x / spread(unit)
    if absent is not None:
        x = np.where(absent, 0.0, x)
    if absent is not None or (unit != 1).any():
        sums = total(x)
    # Clipping makes a constant column's deviations exactly 0.
    data[4] = np.where(data[0] > 0, np.clip(sums / data[0] * unit, low, high), 0.0)
    d = x - spread(data[4] / unit)
    if absent is not None:
        np.copyto(d, 0.0, where=absent)
    squares = d * d
    data[5:7] = total(d), total(squares)
    data[7:] = total(np.multiply(d, squares, d)), total(np.square(squares, squares))
