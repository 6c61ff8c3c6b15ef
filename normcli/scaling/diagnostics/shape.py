"""How far a column is from a bell."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from normcli.arrays import Floats, strip_slices
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.percentiles import Percentiles
from normcli.threads import mapped

SIGNIFICANCE = 0.01
_SMALL = 150
_LEAST_FOR_SKEW = 8
_LEAST_FOR_KURTOSIS = 20  # below this, K² is not valid
_FENCE = 5  # IQRs beyond a quartile
_SCORES = np.linspace(-6, 6, 601)
_NORMAL = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in _SCORES.tolist()])


@dataclass(frozen=True)
class Shape:
    """The figures that say how far a column is from a bell, and the tests on them."""

    count: float
    skew: float
    kurtosis: float
    distance: float  # Kolmogorov-Smirnov, to the normal of the same mean and deviation

    @classmethod
    def within(cls, groups: Moments) -> "Shape":
        """Of the values once each group is standardised. Small groups show no shape."""
        groups = groups.without_weights()
        groups = groups[(groups.count >= _LEAST_FOR_KURTOSIS) & ~groups.constant]
        if not (count := float(groups.count.sum())):
            return cls(0, 0, 0, 0)
        skew, kurtosis = groups.shape()
        unbiased = kurtosis + 6 / (groups.count + 1) - 6 / (count + 1)
        pooled = [float(np.average(each, weights=groups.count)) for each in (skew, unbiased)]
        return cls(count, pooled[0], pooled[1], 0.0)

    @property
    def skew_z(self) -> float:
        """D'Agostino's test."""
        n = self.count
        y = self.skew * math.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
        beta = (
            3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
        )
        w2 = math.sqrt(2 * (beta - 1)) - 1
        return math.asinh(y * math.sqrt((w2 - 1) / 2)) / math.sqrt(math.log(w2) / 2)

    @property
    def kurtosis_z(self) -> float:
        """The test of Anscombe and Glynn."""
        n = self.count
        variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
        x = (self.kurtosis + 6 / (n + 1)) / math.sqrt(variance)
        root = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
        root *= math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
        a = 6 + 8 / root * (2 / root + math.sqrt(1 + 4 / root**2))
        denominator = 1 + x * math.sqrt(2 / (a - 4)) or 1e-300
        return (1 - 2 / (9 * a) - math.cbrt((1 - 2 / a) / denominator)) / math.sqrt(2 / (9 * a))

    @cached_property
    def k2(self) -> float:
        return self.skew_z**2 + self.kurtosis_z**2

    @property
    def p(self) -> float:
        return math.exp(-self.k2 / 2)

    @cached_property
    def skewed(self) -> bool:
        """Whether the skew is above 1 in size, and beyond chance."""
        if self.count < _LEAST_FOR_SKEW or not abs(self.skew) > 1:
            return False
        return math.erfc(abs(self.skew_z) / math.sqrt(2)) < SIGNIFICANCE

    @cached_property
    def non_normal(self) -> bool:
        """Whether the departure from a bell is material, and beyond chance."""
        material = self.distance > 0.05 or abs(self.kurtosis) > 1
        # In a small sample K² fires twice as often as its p says, so the distance must also be
        # more than chance usually gives. Within groups there is no distance, shown as 0.
        by_chance = self.count < _SMALL and 0 < self.distance < 0.7 / math.sqrt(self.count)
        enough = self.count >= _LEAST_FOR_KURTOSIS
        return material and not by_chance and enough and self.p < SIGNIFICANCE


def for_each(measure: Callable[[Percentiles], Any], tables: Sequence[Percentiles]) -> list[Any]:
    """Measure many tables at once: `measure` gives an array with an entry for each table."""
    longest = max((len(table.values) for table in tables), default=1)
    strips = list(strip_slices(len(tables), longest))

    @np.errstate(all="ignore")
    def measured(some: slice) -> Any:
        return measure(Percentiles.stacked(tables[some])).tolist()

    return [figure for part in mapped(measured, strips) for figure in part]


def standardised(values: Floats, weights: Floats) -> Floats:
    """Standard scores along the last axis, by the mean and deviation under weights of sum 1."""
    x = values / abs(values).max(axis=-1, keepdims=True, initial=5e-324)
    x -= (x * weights).sum(axis=-1, keepdims=True)
    return np.asarray(x / np.sqrt((x * x * weights).sum(axis=-1, keepdims=True)))


def scores(table: Percentiles) -> Floats:
    """A table's values, standardised by the mean and deviation that it suggests."""
    return standardised(table.values, table.weights())


def skew_and_kurtosis(table: Percentiles) -> Floats:
    """Both figures as a table suggests them, along the last axis."""
    z, weights = scores(table), table.weights()
    cubes = z * z * z * weights
    return np.stack([cubes.sum(axis=-1), (cubes * z).sum(axis=-1) - 3], axis=-1)


def normal_distance(table: Percentiles) -> Floats:
    """The Kolmogorov-Smirnov distance from a table of standard scores to the normal."""
    normal, size = np.interp(table.values, _SCORES, _NORMAL), table.size[..., None]
    gaps = np.maximum(table.through / size - normal, normal - table.below / size)
    return np.asarray(gaps.max(axis=-1))


def outlier_figures(table: Percentiles) -> Floats:
    """For stacked tables: the IQR, the share of the range left by a few far outliers (or NaN),
    and whether the bulk is lopsided even without them."""
    x, size = table.values, table.size[:, None]

    def quantile(level: float) -> Floats:
        rank = level * (size - 1)
        after = (table.through - 1 < rank).sum(axis=1, keepdims=True)
        before = np.maximum(after - 1, 0)
        left, right = np.take_along_axis(x, before, 1), np.take_along_axis(x, after, 1)
        start = np.take_along_axis(table.through - 1, before, 1)
        stop = np.take_along_axis(table.below, after, 1)
        between = left + (right - left) * (rank - start) / (stop - start)
        return np.where(rank >= stop, right, between)

    low, first, median, third, high = map(quantile, (0.1, 0.25, 0.5, 0.75, 0.9))
    reach = _FENCE * (third - first)
    bulk = (x >= first - reach) & (x <= third + reach)

    def extent(starts: Floats, stops: Floats) -> Floats:
        last = stops.max(1, where=bulk, initial=-np.inf)
        return np.asarray(last - starts.min(1, where=bulk, initial=np.inf))

    share = extent(x, x) / np.ptp(x, axis=1)
    outside = table.size - extent(table.below, table.through)
    squeezed = (reach[:, 0] > 0) & (outside <= np.maximum(0.06 * table.size, 1)) & (share < 1 / 3)
    lopsided = abs(high + low - 2 * median) > 0.3 * (high - low)
    return np.column_stack([third - first, np.where(squeezed, share, np.nan), lopsided])
