"""Maps through the training data's own quantiles."""

from typing import ClassVar

import numpy as np

from normcli.arrays import Floats
from normcli.methods.linear import Standard
from normcli.methods.method import Fitting, Method, SortedSample
from normcli.options import Settings
from normcli.steps.primitives import Interpolate, Probit, Step
from normcli.summaries.moments import Moments


def _knots(ascending: Floats, most: int) -> tuple[Floats, Floats]:
    """Evenly spaced quantiles, and their shares. Tied ones become one, at the middle share."""
    spans = max(1, min(most, len(ascending)) - 1)
    # Whole-number arithmetic: a rank of 2.9999999 would put a second knot beside a tie.
    rank, rest = np.divmod(np.arange(spans + 1) * (len(ascending) - 1), spans)
    left, right = ascending[rank], ascending[np.minimum(rank + 1, len(ascending) - 1)]
    knots = np.clip(left + (right / 2 - left / 2) * (2 * rest / spans), left, right)
    x, first, ties = np.unique(knots, return_index=True, return_counts=True)
    return x, (first + (ties - 1) / 2) / spans


class Quantile(Method):
    """The share of the training values below x."""

    settings = ("knots",)
    can_keep_zero = False
    _then: ClassVar[list[Step]] = []

    def fit(self, moments: Moments, settings: Settings) -> Fitting:
        sample = yield SortedSample()
        x, y = zip(*(_knots(line[~np.isnan(line)], settings.knots) for line in sample))
        return [Interpolate.model_construct(x=list(x), y=list(y)), *self._then]

    def for_constant(self) -> Method:
        return Standard()

    def table_points(self, settings: Settings) -> int:
        return settings.knots


class QuantileNormal(Quantile):
    """The normal score of that share."""

    warns_of = ("skewed", "non-normal")
    _then: ClassVar[list[Step]] = [Probit.model_construct()]
