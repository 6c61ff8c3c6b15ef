"""Columns whose values have another size altogether, as after a change of unit or a dead feed.

A low season is no such change: training holds it too, so the smallest values there are as small.
"""

import numpy as np

from normcli.arrays import Floats
from normcli.jobs.checking.judge import Flags, Judge
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.percentiles import Percentiles

FACTOR = 30  # below 60 and 100, with room for sampling noise
_LEVELS = np.array([0.1, 0.5, 0.9])
# A share of zeros below which they make no season. An hour or a weekday is 0 now and then.
_RARE_ZEROS, _RARE_WHOLE_ZEROS = 0.1, 0.03
_MOST_POINTS = 8192
_LONGEST_SEASON = 1 / 3  # of the training rows


def share_of_zeros(table: Percentiles) -> float:
    return float(table.equal[table.values == 0].sum() / max(table.size, 1))


def size_ratio(train: Percentiles, sample: Floats, judge: Judge) -> float:
    """How many times larger than in training the small, middle and large values all are.

    Zeros and signs are left aside. It is 1 where those three disagree, or chance explains it.
    """
    evenly = train.quantiles(np.linspace(0, 1, int(min(train.size, _MOST_POINTS))))
    old, new = (abs(values[abs(values) > 0]) for values in (evenly, sample))
    if not (len(old) and len(new)):
        return 1.0
    old_zeros, new_zeros = share_of_zeros(train), np.mean(sample[~np.isnan(sample)] == 0)
    if old_zeros >= _RARE_ZEROS and new_zeros - old_zeros > min(0.1, (1 - old_zeros) / 2):
        return 1.0  # the edge of a dry spell, where what is not 0 is nearly so
    before, now = (np.quantile(side, _LEVELS, method="inverted_cdf") for side in (old, new))
    cut = np.sqrt(before[1]) * np.sqrt(now[1])
    sides = np.array([np.bincount(side > cut, minlength=2) for side in (old, new)], float)
    if not judge.differ(sides[:1], sides[1:])[0]:
        return 1.0
    with np.errstate(over="ignore"):
        return float(np.median([(now / before).min(), 1, (now / before).max()]))


def zeros_are_no_season(train: Percentiles, train_count: float, new_count: float) -> bool:
    """Whether so many zeros in a row are more than a dry spell of the training data."""
    share = share_of_zeros(train)
    whole = (train.values == np.rint(train.values)).all()
    too_long = new_count > min(share, _LONGEST_SEASON) * train_count
    return bool(too_long or share < (_RARE_WHOLE_ZEROS if whole else _RARE_ZEROS))


@np.errstate(all="ignore")
def decades_moved(train: Moments, new: Moments) -> Floats:
    """The power of ten by which each root mean square has changed, or 0 where that is unknown."""
    before, now = (np.hypot(side.mean, side.std()) for side in (train, new))
    known = (before > 0) & (train.count > 0) & (new.count > 0)
    return np.where(known, np.log10(now / before).clip(-9, 9), 0)


def shrunk_below_training(train: Moments, new: Moments) -> Flags:
    """Where the values are far smaller than usual, and than the smallest that training had."""
    smallest, largest = np.maximum(train.low, -train.high), np.maximum(-new.low, new.high)
    return np.asarray((decades_moved(train, new) < -np.log10(FACTOR)) & (largest < smallest / 2))
