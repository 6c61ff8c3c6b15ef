"""How far a column is from a bell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from normcli.steps.on_numpy import evaluate
from normcli.steps.primitives import Step
from normcli.summaries.moments import Moments
from normcli.summaries.percentiles import Percentiles

SIGNIFICANCE = 0.01
_SMALL = 150
_LEAST_FOR_SKEW = 8
_LEAST_FOR_KURTOSIS = 20  # below this, K² is not valid


@dataclass(frozen=True)
class Shape:
    count: float
    skew: float
    kurtosis: float
    distance: float  # Kolmogorov-Smirnov, to the normal of the same mean and deviation

    @classmethod
    def of(cls, moments: Moments, table: Percentiles) -> "Shape":
        scores = (table.values / moments.unit - moments.mean / moments.unit) / (
            moments.std() / moments.unit
        )
        normal = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in scores.tolist()])
        distance = max(
            (table.through / table.size - normal).max(), (normal - table.below / table.size).max()
        )
        skew, kurtosis = moments.shape()
        return cls(float(moments.count), float(skew), float(kurtosis), float(distance))

    @classmethod
    def foreseen(cls, count: float, table: Percentiles, steps: Sequence[Step]) -> "Shape":
        """The shape that some steps would give, judged by the percentile table alone."""
        table = table.mapped(evaluate(steps, table.values))
        return cls.of(weighted_moments(table, count), table)

    @classmethod
    def within(cls, groups: Moments) -> "Shape":
        """Of the values once each group is standardised. Small groups show no shape."""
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

    @property
    def k2(self) -> float:
        return self.skew_z**2 + self.kurtosis_z**2

    @property
    def p(self) -> float:
        return math.exp(-self.k2 / 2)

    def skewed(self, limit: float = 1.0) -> bool:
        if self.count < _LEAST_FOR_SKEW or not abs(self.skew) > limit:
            return False
        return math.erfc(abs(self.skew_z) / math.sqrt(2)) < SIGNIFICANCE

    def non_normal(self, margin: float = 1.0) -> bool:
        material = self.distance > 0.05 * margin or abs(self.kurtosis) > margin
        # In a small sample K² fires twice as often as its p says, so the distance must also be
        # more than chance usually gives. Within groups there is no distance, shown as 0.
        by_chance = self.count < _SMALL and 0 < self.distance < 0.7 / math.sqrt(self.count)
        return (
            material
            and not by_chance
            and self.count >= _LEAST_FOR_KURTOSIS
            and self.p < SIGNIFICANCE
        )

    def near_bell(self) -> bool:
        return not self.skewed(0.5) and not self.non_normal()


def weighted_moments(table: Percentiles, count: float) -> Moments:
    """Moments as a percentile table suggests them."""
    weights, data = table.weights(), Moments.of(table.values[None])[0].data
    unit = Moments(data).unit
    data[0], data[4] = count, (table.values * weights).sum()
    deviations = table.values / unit - data[4] / unit
    data[5:] = [count * (deviations**power * weights).sum() for power in (1, 2, 3, 4)]
    return Moments(data)
