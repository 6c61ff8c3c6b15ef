"""Fitting each run of rows on its own, for batch normalization."""

import numpy as np
from pydantic import ValidationError

from normcli.arrays import Floats
from normcli.errors import DataError, quoted
from normcli.fitting.plan import ColumnPlan
from normcli.fitting.rounds import Series
from normcli.methods.fits import followed_by
from normcli.methods.registry import method_named
from normcli.options import Settings
from normcli.steps.on_numpy import evaluate
from normcli.summaries.moments import Moments


def scale_runs(x: Floats, size: int, column: ColumnPlan, settings: Settings) -> Floats:
    """One column's values, each scaled by the statistics of its own run of `size` rows."""
    method, size = method_named(column.method), min(size, len(x))
    runs = np.pad(x, (0, -len(x) % size), constant_values=np.nan).reshape(-1, size)
    finite = np.where(np.isinf(runs), np.nan, runs)
    finite[np.isnan(finite).all(axis=1), 0] = 0  # so that infinities alone pass through
    moments, every = Moments.of(finite).settled(), np.arange(len(runs))
    series = Series(moments, np.sort(finite, axis=1) if method.first_need(settings) else finite)
    try:
        steps = series.fit({method: every}, settings)[method].of(every).steps
    except ValidationError:
        raise DataError(f"the spread of {quoted(column.name)} overflows Float64") from None
    scaled: Floats = evaluate(followed_by(steps, column.after, moments), runs, every[:, None])
    return scaled.ravel()[: len(x)]
