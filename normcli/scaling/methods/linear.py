"""Methods that shift and divide by what the moments tell."""

import numpy as np

from normcli.arrays import Floats
from normcli.options import MethodSettings
from normcli.scaling.methods.method import Fitting, Method, centred
from normcli.scaling.steps.primitives import Range, Step
from normcli.scaling.summaries.moments import Moments


def standardised(moments: Moments, raw: Moments, settings: MethodSettings) -> Step:
    """The step to mean 0 and deviation 1. `raw` are the moments before any reshaping."""
    deviation = np.where(raw.constant, 0, moments.std(settings.ddof))
    return centred(moments.mean, np.hypot(deviation, np.sqrt(settings.eps)))


def onto_range(start: Floats, spread: Floats, settings: MethodSettings) -> list[Step]:
    """The steps that put `start`, and what lies `spread` above it, on the ends of the range."""
    steps = [centred(start, spread)]
    if settings.range != (0, 1):
        low, high = (np.full_like(start, end) for end in settings.range)
        steps.append(Range(low=low, high=high))
    return steps


class Standard(Method):
    """(x - mean) / deviation."""

    warns_of = ("skewed", "non-normal", "outliers")
    settings = ("eps",)

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        return [standardised(moments, moments, settings)]


class Center(Method):
    """x - mean."""

    warns_of = ()
    can_keep_zero = False

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        return [centred(moments.mean, np.ones_like(moments.mean))]


class MinMax(Method):
    """The training range lands on 0..1, or on the range that was asked for."""

    warns_of = ("skewed", "outliers")
    settings = ("range",)
    can_keep_zero = False

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        spread = np.where(moments.constant, 0, moments.high - moments.low)
        return onto_range(moments.low, spread, settings)


class MaxAbs(Method):
    """x over the largest magnitude."""

    warns_of = ("skewed", "outliers")

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        return [centred(np.zeros_like(moments.low), np.maximum(-moments.low, moments.high))]


class L2(Method):
    """x over the column's Euclidean length."""

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        return [centred(np.zeros_like(moments.low), moments.length())]


class Unscaled(Method):
    """No step: the column is only summarised, so that `check` can watch it."""

    warns_of = ()

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        return []
