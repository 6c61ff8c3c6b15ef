"""Comparing an import with the estimator's own `transform`, whatever version has made that."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from normcli.arrays import Floats
from normcli.errors import DataError, quoted
from normcli.jobs.imports.scalers import transformed
from normcli.scaling.stats.model import Column, StatsFile
from normcli.scaling.steps.on_numpy import evaluate

# Results to aim at: they cover scores, shares and what lies beyond a clip.
_AIMS = np.array([-2.5, -1.2, -0.4, 0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1.3, 2.5])
_TOLERANCE = 1e-5  # an estimator that was fitted on Float32 does some of its sums in that type


def require_same_results(fitted: Any, stats: StatsFile, gaps: Sequence[float | None]) -> None:
    """Refuse an import that does not give the estimator's results on some synthetic rows.

    `gaps` has, for each input column, the missing value that an imputer fills there.
    """
    given, results = [], {}
    for number, ((name, column), gap) in enumerate(zip(stats.columns.items(), gaps)):
        x = _trial_values(column, number)
        given.append(np.append(x, x[0] if gap is None else gap))
        x = np.append(x, x[0] if gap is None else np.nan)
        results[name] = evaluate(column.steps, x)
        if column.indicator:
            results[column.indicator] = np.isnan(x)
    refusal = f"cannot import {type(fitted).__name__}"
    try:
        expected = transformed(fitted, np.transpose(given)).astype(float)
    except (AttributeError, TypeError, ValueError) as error:
        raise DataError(f"{refusal}: its own transform fails ({error}); fit it again") from error
    names = stats.output_names
    if expected.shape[1] != len(names):
        raise DataError(f"{refusal}: it gives {expected.shape[1]} columns, not {len(names)}")
    for name, theirs in zip(names, expected.T):
        for row in np.flatnonzero(~np.isclose(results[name], theirs, _TOLERANCE, _TOLERANCE, True)):
            raise DataError(
                f"{refusal}: for column {quoted(name)} its transform gives {theirs[row]:.9g} where "
                f"the import gives {results[name][row]:.9g}. It may have lost its digits to "
                "rounding, or be of a version that computes otherwise; run normcli fit instead"
            )


@np.errstate(all="ignore")
def _trial_values(column: Column, number: int) -> Floats:
    """Values like those that a column was fitted on, and unlike those of its neighbours."""
    x = evaluate(column.steps, _AIMS + number % 97 / 1000, inverse=True)
    x = x[np.isfinite(x)]
    # A quantile map jumps at tied values, where the last bit of an earlier step would decide.
    x = x + (np.ptp(x) or 1.0) / 317 if len(x) else x
    below, above = (evaluate(column.steps, x + way * np.spacing(x)) for way in (-16, 16))
    x = x[abs(above - below) < _TOLERANCE]
    return np.resize(x if len(x) else 1.0, len(_AIMS))
