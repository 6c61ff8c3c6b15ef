"""Fitting each run of rows on its own, for batch normalization."""

import numpy as np
from pydantic import ValidationError

from normcli.errors import DataError, quoted
from normcli.fitting.plan import ColumnPlan
from normcli.methods.linear import Basis, robust_levels
from normcli.methods.registry import METHODS, compile_steps
from normcli.options import Settings
from normcli.steps.on_numpy import evaluate
from normcli.summaries.moments import Floats, Moments
from normcli.summaries.selection import exact_quantiles, no_pass


def scale_runs(x: Floats, size: int, column: ColumnPlan, settings: Settings) -> Floats:
    """One column's values, each scaled by the statistics of its own run of `size` rows."""
    method = METHODS[column.method]
    size = min(size, len(x))
    numbers = np.arange(len(x)) // size
    moments = Moments.of_runs(x[None], np.bincount(numbers))[0].settled()
    quantiles = np.empty(0)
    if method.quantiles:
        runs = np.pad(np.where(np.isinf(x), np.nan, x), (0, -len(x) % size), constant_values=np.nan)
        ordered = np.sort(runs.reshape(-1, size), axis=1)
        quantiles = exact_quantiles(
            range(len(ordered)), robust_levels(settings), ordered, moments, no_pass
        )
    try:
        steps = compile_steps(
            method, [], moments, Basis(moments, quantiles), settings, column.after
        )
    except ValidationError:
        name = quoted(column.name)
        raise DataError(f"the spread of {name} overflows Float64") from None
    return np.asarray(evaluate(steps, x, numbers))
