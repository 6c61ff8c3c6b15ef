"""Maps through the training data's own quantiles."""

import numpy as np

from normcli.options import Settings
from normcli.steps.primitives import Interpolate, Probit, Step
from normcli.summaries.moments import Floats


def uniform(ascending: Floats, settings: Settings) -> list[Step]:
    spans = max(1, min(settings.knots, len(ascending)) - 1)
    # Whole-number arithmetic: a rank of 2.9999999 would put a second knot beside a tie.
    rank, rest = np.divmod(np.arange(spans + 1) * (len(ascending) - 1), spans)
    left, right = ascending[rank], ascending[np.minimum(rank + 1, len(ascending) - 1)]
    knots = np.clip(left + (right / 2 - left / 2) * (2 * rest / spans), left, right)
    x, first, ties = np.unique(knots, return_index=True, return_counts=True)
    return [Interpolate(x=x, y=(first + (ties - 1) / 2) / spans)]


def normal(ascending: Floats, settings: Settings) -> list[Step]:
    return [*uniform(ascending, settings), Probit()]
