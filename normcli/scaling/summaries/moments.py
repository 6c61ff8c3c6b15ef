"""Count, extremes, mean and central moments, for many columns or groups at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import TILE_CELLS, Floats, line_extremes, reduced, strip_slices
from normcli.scaling.summaries.blocks import Block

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

    With weights, the mean and those sums are weighted, and three more rows hold the sum of the
    weights, the sum of their squares, and how many are not whole. `count` is still that of values.
    """

    data: Floats

    count = property(lambda self: self.data[0])
    infinite = property(lambda self: self.data[1])
    low = property(lambda self: self.data[2])
    high = property(lambda self: self.data[3])
    mean = property(lambda self: self.data[4])
    sums = property(lambda self: self.data[5:9])
    weighted = property(lambda self: len(self.data) > 9)
    weight = property(lambda self: self.data[9 if self.weighted else 0])

    @classmethod
    def empty(cls, *shape: int, weighted: bool = False) -> "Moments":
        data = np.zeros((12 if weighted else 9, *shape))
        data[2:4] = np.nan
        return cls(data)

    @classmethod
    def of(cls, values: Floats | Block) -> "Moments":
        """The moments of each column of a block, or of each row of a matrix."""
        block = values if isinstance(values, Block) else Block([values])
        result = cls.empty(block.width, 1, weighted=block.weights is not None)
        quick = _fill_by_rows if block.lies_by_rows and block.weights is None else _fill_ordinary
        for which in quick(result.data[..., 0], block) if block.height else []:
            x = block.strip(which)
            _fill(result.data[:, which], x, block.height, _fold_rows, _as_is, block.weights)
        return result[:, 0].settled()

    @classmethod
    def of_lines(cls, values: Floats, weights: Floats | None) -> "Moments":
        """The moments of each row of a matrix, in which each value has a weight of its own."""
        if weights is None:
            return cls.of(values)
        result = cls.empty(len(values), 1, weighted=True)
        for some in strip_slices(*values.shape):
            data, size = result.data[:, some], values.shape[1]
            _fill(data, values[some], size, _fold_rows, _as_is, weights[some])
        return result[:, 0].settled()

    @classmethod
    def of_runs(
        cls,
        values: Floats,
        sizes: NDArray[np.intp],
        order: Any = slice(None),
        weights: Floats | None = None,
    ) -> "Moments":
        """Rows by runs: each row, taken in `order`, is cut into runs of these sizes."""
        result = cls.empty(len(values), len(sizes), weighted=weights is not None)
        filled = np.flatnonzero(sizes)
        if len(filled) < len(sizes):
            result.data[..., filled] = cls.of_runs(values, sizes[filled], order, weights).data
            return result
        starts = np.cumsum(sizes) - sizes

        def fold(x: Any, how: np.ufunc) -> Any:
            return how.reduceat(x, starts, axis=1, dtype=np.float64)

        sorted_weights = None if weights is None else weights[order]
        for row in range(len(values) if values.size else 0):
            data, x = result.data[:, row : row + 1], values[row][order][None]
            _fill(data, x, sizes, fold, lambda each: each.repeat(sizes, 1), sorted_weights)
        return result

    @classmethod
    def of_stacks(cls, values: Floats, weights: Floats | None = None) -> "Moments":
        """Along the first axis, where values add up one by one. `values` is overwritten."""
        data = np.empty((9 if weights is None else 12, *values.shape[1:]))
        data[0], data[1] = len(values), 0
        low, high = data[2:4] = values.min(axis=0) + 0.0, values.max(axis=0) + 0.0
        if np.isnan(low).any() or not _is_ordinary(low, high):
            _fill(data, values, len(values), _fold_stacks, _as_is, weights)
            return cls(data)

        def total(x: Floats) -> Any:
            return x.sum(axis=0) if weights is None else np.einsum("i...,i...->...", x, weights)

        if weights is not None:
            data[9:] = [terms.sum(axis=0) for terms in _weight_terms(weights)]
        data[4] = np.minimum(np.maximum(total(values) / cls(data).weight, low), high)
        d = np.subtract(values, data[4], values)
        squares = np.square(d)
        data[5:7] = total(d), total(squares)
        weighed = squares if weights is None else squares * weights
        data[7:9] = [np.einsum("i...,i...->...", weighed, other) for other in (d, squares)]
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

    @property
    def whole_weights(self) -> NDArray[np.bool_]:
        """Whether the weights stand for repeated values, as they do where there are none."""
        if not self.weighted:
            return np.ones_like(self.count, bool)
        return np.asarray((self.data[11] == 0) & (self.weight < 2**53))

    @property
    def effective_count(self) -> Floats:
        """Kish's effective sample size: so many values of equal weight would tell as much."""
        if not self.weighted:
            return np.asarray(self.count)
        with np.errstate(all="ignore"):
            size = np.fmin(self.weight / self.data[10] * self.weight, self.count)
        return np.asarray(np.maximum(size, self.count > 0))

    def with_weights(self) -> "Moments":
        """The same moments, with a weight of 1 for each value if they have none."""
        ones = [self.count, self.count, self.count * 0]
        return self if self.weighted else Moments(np.concatenate([self.data, ones]))

    def without_weights(self) -> "Moments":
        """The moments of `effective_count` equal values that have the same mean and shape."""
        if not self.weighted:
            return self
        count, data = self.effective_count, self.data[:9].copy()
        data[0], data[5:] = count, self.sums / _divisor(self.weight) * count
        return Moments(data)

    def merge(self, other: "Moments") -> "Moments":
        if self.weighted != other.weighted:
            return self.with_weights().merge(other.with_weights())
        data = np.empty_like(self.data)
        data[9:] = self.data[9:] + other.data[9:]
        data[:2] = self.data[:2] + other.data[:2]
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        ordinary = _is_ordinary(self.low, self.high) and _is_ordinary(other.low, other.high)
        unit = None if ordinary else unit_of(low, high)
        with np.errstate(all="ignore"):
            share = other.weight / _divisor(Moments(data).weight)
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
        data[4] = self.mean + self.sums[0] / _divisor(self.weight) * unit
        data[5:9] = self._sums_about(data[4], unit)
        return Moments(data)

    def _sums_about(self, centre: Floats, unit: Floats | None) -> list[Floats]:
        """Without a `unit`, both it and this one's own are 1."""
        n, (s1, s2, s3, s4) = self.weight, self.sums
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
        m1, m2, m3, m4 = self.sums / _divisor(self.weight)
        return np.array(
            [
                np.maximum(m2 - m1**2, 0),
                m3 - m1 * (3 * m2 - 2 * m1**2),
                m4 - m1 * (4 * m3 - m1 * (6 * m2 - 3 * m1**2)),
            ]
        )

    def std(self, ddof: int = 0) -> Floats:
        """0 where there are too few values."""
        n = self.count
        if self.weighted:
            n = np.where(self.whole_weights, self.weight, self.effective_count)
        correction = n / np.where(n > ddof, n - ddof, 1)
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


def _divisor(weight: Floats) -> Floats:
    """A total weight, or 1 where there are no values."""
    return np.asarray(weight + (weight == 0))


def _weight_terms(weights: Floats) -> list[Floats]:
    """What the last three rows of weighted moments add up."""
    return [weights, weights * weights, (weights != np.rint(weights)) + 0.0]


@np.errstate(all="ignore")
def _fill_ordinary(data: Floats, block: Block) -> list[slice]:
    """The quick way. It gives back the strips that have gaps, or huge or tiny values."""
    height, strips = block.height, list(strip_slices(block.width, block.height))
    runs = -(-height // _DOT_RUN)
    # Ones, deviations and their squares, padded to whole runs. Their dot products are the sums.
    powers = np.empty((3, strips[0].stop, runs * -(-height // runs)))
    powers[0], powers[1:, :, height:] = 1, 0
    sums = np.zeros((4, block.width, runs))
    some_rows: Any = slice(None, None, max(1, height // 64))
    if (weights := block.weights) is not None:  # they take the place of the ones
        powers[0, :, :height] = weights
        data[9:] = [[terms.sum()] for terms in _weight_terms(weights)]
        through = weights.cumsum()
        some_rows = through.searchsorted(np.linspace(0, through[-1], 66)[1:-1])
    for which in strips:
        tile_powers = powers[:, : which.stop - which.start]
        d, squares = tile_powers[1:, :, :height]
        x = block.strip(which, spare=d)
        if np.isnan(low := np.minimum.reduce(x, 1)).any():
            continue
        high, few = np.maximum.reduce(x, 1), x[:, some_rows]
        # The mean of a few values is near enough: the sum of the deviations makes up the rest.
        centre = np.minimum(np.maximum(np.add.reduce(few, 1) / few.shape[1], low), high)
        data[2:5, which] = low, high, centre
        np.square(np.subtract(x, centre[:, None], d), squares)
        tile_powers = tile_powers.reshape(3, len(x), runs, -1)
        if weights is None:
            np.vecdot(tile_powers[1:], tile_powers[:2], out=sums[0::2, which])
            np.vecdot(tile_powers[1:], tile_powers[1:], out=sums[1::2, which])
        else:
            np.vecdot(tile_powers[1:], tile_powers[0], out=sums[:2, which])
            np.vecdot(tile_powers[1:], tile_powers[2] * tile_powers[0], out=sums[2:, which])
    data[0], data[5:9] = height, sums.sum(axis=2)
    return _not_ordinary(data, strips)


@np.errstate(all="ignore")
def _fill_by_rows(data: Floats, block: Block) -> list[slice]:
    """`_fill_ordinary` for values that lie row by row, where turning them would double the time."""
    pieces = [np.asarray(piece).T for piece in block.pieces]
    x = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
    few = x[:: max(1, len(x) // 16)].astype(float)
    centre = np.nansum(few, axis=0) / np.count_nonzero(few == few, axis=0)
    centre = np.minimum(np.maximum(centre, np.fmin.reduce(few)), np.fmax.reduce(few))
    data[2:5] = np.full(block.width, np.inf), np.full(block.width, -np.inf), centre
    step = max(8, TILE_CELLS // 4 // block.width)
    spare = np.empty((2, min(step, len(x)), block.width))
    for top in range(0, len(x), step):
        rows = x[top : top + step]
        (d, squares), (low, high, count) = spare[:, : len(rows)], line_extremes(rows.T)
        np.subtract(rows, centre, d)
        if np.ndim(count):
            np.copyto(d, 0, where=rows != rows)
        np.square(d, squares)
        data[0] += count
        data[2:4] = np.minimum(data[2], low), np.maximum(data[3], high)
        data[5:7] += reduced(np.add, d.T), reduced(np.add, squares.T)
        data[7:9] += np.einsum("ij,ij->j", squares, d), np.einsum("ij,ij->j", squares, squares)
    data[2, np.isnan(centre)] = np.nan
    return _not_ordinary(data, list(strip_slices(block.width, block.height)))


def _not_ordinary(data: Floats, strips: list[slice]) -> list[slice]:
    """The strips that the quick way has failed on."""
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
    weights: Floats | None = None,
) -> None:
    """`fold` reduces values to one for each group; `spread` gives each value its group's."""

    def total(values: Any) -> Any:
        return fold(values, np.add)

    def weighted_total(values: Any) -> Any:
        return total(values if weights is None else values * weights)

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
    if weights is not None:
        weights = np.broadcast_to(weights, x.shape) if absent is None else weights * ~absent
        data[9:] = list(map(total, _weight_terms(weights)))
    if absent is not None or (unit != 1).any() or weights is not None:
        sums = weighted_total(x)
    # Clipping makes a constant column's deviations exactly 0.
    data[4] = np.where(data[0] > 0, np.clip(sums / Moments(data).weight * unit, low, high), 0.0)
    d = x - spread(data[4] / unit)
    if absent is not None:
        np.copyto(d, 0.0, where=absent)
    squares = d * d
    data[5:7] = weighted_total(d), weighted_total(squares)
    data[7] = weighted_total(np.multiply(d, squares, d))
    data[8] = weighted_total(np.square(squares, squares))
