"""Maps through the training data's own quantiles."""

from typing import ClassVar

import numpy as np

from normcli.arrays import Floats
from normcli.options import MethodSettings
from normcli.scaling.methods.linear import Standard
from normcli.scaling.methods.method import Fitting, Method, SortedSample
from normcli.scaling.steps.primitives import Interpolate, Probit, Step
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.weights import Sorted

_MOST_REPEATS = 10**12


def _knots(line: Sorted, most: int) -> tuple[Floats, Floats]:
    """Evenly spaced quantiles, and their shares. Tied ones become one, at the middle share."""
    values, weights = line = line.lines(~np.isnan(line.values))
    count = len(values) if weights is None else weights.sum()
    if weights is not None and (count > _MOST_REPEATS or (weights != np.rint(weights)).any()):
        # Such weights have no unit, and so count as very many repeats.
        line, count = Sorted(values, weights / count * _MOST_REPEATS), _MOST_REPEATS
    spans = max(1, min(most, int(count)) - 1)
    # Whole-number arithmetic: a rank of 2.9999999 would put a second knot beside a tie.
    rank, rest = np.divmod(np.arange(spans + 1) * (int(count) - 1), spans)
    left, right = line.at_ranks(rank), line.at_ranks(np.minimum(rank + 1, count - 1))
    knots = np.clip(left + (right / 2 - left / 2) * (2 * rest / spans), left, right)
    x, first, ties = np.unique(knots, return_index=True, return_counts=True)
    return x, (first + (ties - 1) / 2) / spans


class Quantile(Method):
    """The share of the training values below x."""

    settings = ("knots",)
    can_keep_zero = False
    _then: ClassVar[list[Step]] = []

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        sample = yield SortedSample()
        lines = map(sample.lines, range(len(sample.values)))
        x, y = zip(*(_knots(line, settings.knots) for line in lines))
        return [Interpolate.model_construct(x=list(x), y=list(y)), *self._then]

    def for_constant(self) -> Method:
        return Standard()

    def table_points(self, settings: MethodSettings) -> int:
        return settings.knots


class QuantileNormal(Quantile):
    """The normal score of that share."""

    warns_of = ("skewed", "non-normal")
    _then: ClassVar[list[Step]] = [Probit.model_construct()]
