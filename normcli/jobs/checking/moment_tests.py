"""Whether the mean or the spread has changed within groups, of which only moments are stored.

All arrays are columns by groups. The tests ask how likely the change would be if a group's old
and new values were dealt out at random, and so assume no shape of distribution.
"""

from dataclasses import dataclass

import numpy as np

from normcli.arrays import Floats
from normcli.jobs.checking.distributions import rounding_of_a_constant
from normcli.jobs.checking.judge import Flags, Judge, divergence
from normcli.scaling.summaries.moments import Moments

_TESTS_PER_GROUP = 20  # up and down, of the mean and of the spread, with room to spare
# The squares of two even levels do not vary, which would make their last digit material.
_LEAST_VARIANCE = 0.1


@dataclass(frozen=True)
class Side:
    """A quantity's count, mean and variance in the training data or in the new data."""

    count: Floats
    mean: Floats
    variance: Floats


@dataclass(frozen=True)
class MomentChanges:
    """The drift in the means and spreads of some columns."""

    size: Floats  # of each group's change, comparable to a PSI, and 0 where it is no drift
    together: Flags  # the columns whose groups show drift when their evidence is added up


@np.errstate(all="ignore")
def compare_moments(train: Moments, new: Moments, judge: Judge) -> MomentChanges:
    """Judge the values, and their squares about the mean, in each group and over all groups."""
    both = train.merge(new)
    spread = both.std()
    rounding = train.constant & (both.high - both.low <= rounding_of_a_constant(both.mean))
    usable = (train.count > 0) & (new.count > 0) & ~both.constant & ~rounding
    usable &= np.isfinite(spread)
    low, high = (both.low - both.mean) / spread, (both.high - both.mean) / spread
    (old_values, old_squares), (values, squares) = (_standardised(m, both) for m in (train, new))
    tests = _TESTS_PER_GROUP * train.count.shape[1]
    largest = np.zeros_like(spread)
    for before, after, ends in [
        (old_values, values, (low, high)),
        (old_squares, squares, (0 * low, np.maximum(-low, high) ** 2)),
    ]:
        # The PSI of two bells of one width is the square of their distance in deviations.
        variance = np.maximum((before.variance + after.variance) / 2, _LEAST_VARIANCE)
        size = np.where(usable, (after.mean - before.mean) ** 2 / variance, 0)
        found = (size > judge.max_psi) & judge.beyond_chance(_surprise(before, after, *ends), tests)
        largest = np.where(found, np.maximum(largest, size), largest)
    together = _drift_together(old_values, values, np.maximum(-low, high), usable, judge)
    return MomentChanges(largest, together)


def _standardised(side: Moments, both: Moments) -> tuple[Side, Side]:
    """One side's z-scores, by the mean and deviation of both sides, and their squares."""
    spread = both.std()
    d, s = (side.mean - both.mean) / spread, side.std() / spread
    skew, kurtosis = np.nan_to_num(side.shape())
    variance = (kurtosis + 2) * s**4 + 4 * d * skew * s**3 + 4 * d**2 * s**2
    return Side(side.count, d, s**2), Side(side.count, d**2 + s**2, variance)


def _surprise(train: Side, new: Side, low: Floats, high: Floats) -> Floats:
    """Hoeffding's exponent for means so far apart, of values with this variance and these ends."""
    sides, count = (train, new), train.count + new.count
    mean = (train.count * train.mean + new.count * new.mean) / count
    variance = sum(s.count * (s.variance + (s.mean - mean) ** 2) for s in sides) / count
    total = np.zeros_like(mean)
    for side in sides:
        reach = np.where(side.mean > mean, high - mean, mean - low)
        scale = variance + reach**2
        share = np.minimum((variance + reach * abs(side.mean - mean)) / scale, 1)
        total += side.count * divergence(share, variance / scale)
    return total


def _drift_together(train: Side, new: Side, reach: Floats, usable: Flags, judge: Judge) -> Flags:
    """Whether groups too small to tell alone have moved, all one way or each its own way."""

    def total(terms: Floats) -> Floats:
        return np.asarray(np.where(usable, terms, 0).sum(1))

    def beyond_chance(excess: Floats, variance: Floats, bound: Floats) -> Flags:
        """By Bernstein's inequality, for a sum of terms with a mean of 0 and these bounds."""
        largest = np.where(usable, bound, 0).max(1)
        return judge.beyond_chance(excess**2 / (total(variance) + largest * excess / 3) / 2)

    count = train.count + new.count
    weight, moved = train.count * new.count / count, new.count * new.mean
    variance = train.count * new.count / (count - 1)
    one_way, own_ways = abs(total(moved)), total(moved**2 / variance - 1)
    return (
        ((one_way / total(weight)) ** 2 > judge.max_psi) & beyond_chance(one_way, variance, reach)
    ) | ((own_ways / total(weight) > judge.max_psi) & beyond_chance(own_ways, count, count))
