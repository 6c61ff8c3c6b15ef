"""Scaling by percentiles, which outliers do not move."""

import numpy as np

from normcli.options import MethodSettings
from normcli.options.fitting import QUARTILES
from normcli.scaling.methods.linear import onto_range
from normcli.scaling.methods.method import Fitting, Method, Quantiles, centred
from normcli.scaling.summaries.moments import Moments, same_but_for_rounding

_NORMAL_MAD = 0.6744897501960817  # of the standard normal: its third quartile


class Robust(Method):
    """(x - median) / IQR, or over another range of quantiles."""

    settings = ("quantile_range",)

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        first, last = settings.quantile_range or QUARTILES
        low, median, high = yield Quantiles([first / 100, 0.5, last / 100])
        return [centred(median, np.where(same_but_for_rounding(low, high), 0, high - low))]


class RobustMinMax(Method):
    """Two percentiles land on 0..1, or on the range that was asked for."""

    settings = ("range", "quantile_range")
    can_keep_zero = False
    clips_to_range = True

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        low, high = yield Quantiles([end / 100 for end in settings.quantile_range or (1, 99)])
        return onto_range(low, np.where(same_but_for_rounding(low, high), 0, high - low), settings)


class MedianAbsoluteDeviation(Method):
    """(x - median) / MAD, with the MAD scaled to equal the deviation of a normal column."""

    reads_twice = True

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        [median] = yield Quantiles([0.5])
        [mad] = yield Quantiles([0.5], of=lambda x, series: abs(x - median[series]))
        flat = same_but_for_rounding(median - mad, median + mad)
        return [centred(median, np.where(flat, 0, mad / _NORMAL_MAD))]
