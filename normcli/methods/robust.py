"""Scaling by the median and the interquartile range."""

import numpy as np

from normcli.methods.method import Fitting, Method, Quantiles, centred
from normcli.options import Settings
from normcli.summaries.moments import Moments, same_but_for_rounding


class Robust(Method):
    """(x - median) / IQR, or over another range of quantiles."""

    def fit(self, moments: Moments, settings: Settings) -> Fitting:
        first, last = settings.quantile_range
        low, median, high = yield Quantiles([first / 100, 0.5, last / 100])
        return [centred(median, np.where(same_but_for_rounding(low, high), 0, high - low))]
