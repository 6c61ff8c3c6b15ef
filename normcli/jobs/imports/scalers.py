"""The steps that compute what each of scikit-learn's scalers does to each of its columns.

Parameters are copied, never derived again, so a constant column or a Float32 fit keeps its numbers.
"""

import copy
import warnings
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from sklearn import impute, preprocessing

from normcli.arrays import Floats
from normcli.options.methods import UNSCALED
from normcli.scaling.steps.primitives import (
    Affine,
    BoxCox,
    Clip,
    Fill,
    Interpolate,
    Linear,
    Probit,
    Step,
    YeoJohnson,
)

# For each column the name of the nearest method and the steps, or None if it is dropped.
Translations = Iterator[tuple[str, list[Step]] | None]

_NORMAL_MARGIN = 1e-7  # with a normal output, a value this near an end counts as that end
_HAIR = 1e-12


def transformed(estimator: Any, rows: Floats) -> Any:
    """What an estimator's own `transform` gives for a matrix, as an array."""
    names = getattr(estimator, "feature_names_in_", None)
    given = rows.copy() if names is None else pl.DataFrame(rows, list(names), orient="row")
    with warnings.catch_warnings(action="ignore"):  # they would be about rows that no user gave
        return np.asarray(estimator.transform(given))


def _standard(scaler: Any) -> Translations:
    for at in range(scaler.n_features_in_):
        center = scaler.mean_[at] if scaler.with_mean else 0.0
        scale = scaler.scale_[at] if scaler.with_std else 1.0
        yield "standard", [Affine(center=center, scale=scale)]


def _minmax(scaler: Any) -> Translations:
    low, high = scaler.feature_range
    clip: list[Step] = [Clip(low=low, high=high)] if scaler.clip else []
    for gamma, beta in zip(scaler.scale_, scaler.min_):
        yield "minmax", [Linear(gamma=gamma, beta=beta), *clip]


def _maxabs(scaler: Any) -> Translations:
    clip: list[Step] = [Clip(low=-1.0, high=1.0)] if scaler.clip else []
    for scale in scaler.scale_:
        yield "maxabs", [Affine(center=0.0, scale=scale), *clip]


def _robust(scaler: Any) -> Translations:
    for at in range(scaler.n_features_in_):
        center = scaler.center_[at] if scaler.with_centering else 0.0
        scale = scaler.scale_[at] if scaler.with_scaling else 1.0
        yield "robust", [Affine(center=center, scale=scale)]


def _power(scaler: Any) -> Translations:
    kind = BoxCox if scaler.method == "box-cox" else YeoJohnson
    centers, scales = _standardization(scaler) if scaler.standardize else ((), ())
    for at, power in enumerate(scaler.lambdas_):
        steps: list[Step] = [kind(power=power, origin=0.0)]
        if scaler.standardize:
            steps.append(Affine(center=centers[at], scale=scales[at]))
        yield scaler.method, steps


@np.errstate(all="ignore")
def _standardization(scaler: Any) -> tuple[Any, Any]:
    """The centres and scales that follow a PowerTransformer's powers, which it keeps private.

    They are read off its results with and without them. A quantile map that follows jumps at tied
    values, so every bit counts.
    """
    columns = np.arange(scaler.n_features_in_)
    origin = np.full(len(columns), float(scaler.method == "box-cox"))  # each power maps it to 0
    aims = np.outer(np.linspace(0, 1, 64), np.ones(len(columns)))
    with warnings.catch_warnings(action="ignore"):
        rows = np.asarray(scaler.inverse_transform(aims))
    rows = np.vstack([np.where(np.isfinite(rows), rows, origin), origin + 1, origin])
    scaled = transformed(scaler, rows)
    bent = transformed(copy.copy(scaler).set_params(standardize=False), rows)
    farthest = abs(bent).argmax(axis=0), columns
    estimates = bent[farthest] / (scaled[farthest] - scaled[-1])
    centers = bent[0] - scaled[0] * estimates
    scales = estimates + np.outer([0, 1, -1, 2, -2, 3, -3], np.spacing(estimates))
    hits = [np.count_nonzero((bent - centers) / scale == scaled, axis=0) for scale in scales]
    return centers, scales[np.argmax(hits, axis=0), columns]


def _quantile(scaler: Any) -> Translations:
    normal = scaler.output_distribution == "normal"
    for quantiles in np.maximum.accumulate(scaler.quantiles_, dtype=float).T:
        x, y = _knots(quantiles, scaler.references_, _NORMAL_MARGIN * normal)
        step = Interpolate(x=x, y=y)
        yield ("quantile-normal", [step, Probit()]) if normal else ("quantile", [step])


@np.errstate(all="ignore")
def _knots(quantiles: Floats, shares: Floats, margin: float) -> tuple[Floats, Floats]:
    """Rising knots for scikit-learn's quantile map, which jumps at tied quantiles and its ends.

    A jump becomes a slope between neighbouring floats.
    """
    low, high = quantiles[0], quantiles[-1]
    jumps = np.append(quantiles[1:][np.diff(quantiles) == 0], [low + margin, high - margin])
    gaps = np.spacing(abs(jumps) + 2 * margin).clip(1e-200)  # some engines mishandle denormals
    x = np.unique(np.concatenate([quantiles, jumps - gaps, jumps, jumps + gaps]))
    y = (np.interp(x, quantiles, shares) + np.interp(-x, -quantiles[::-1], shares[::-1])) / 2
    top, bottom = (x + margin > high, x - margin < low) if margin else (x == high, x == low)
    # Shares must rise across the margins, and may: a normal score is level that near 0 and 1.
    y[top] = np.where(x[top] < high, 1 - _HAIR, 1)
    y[bottom] = np.where(x[bottom] > low, _HAIR, 0)
    # Of the knots that share a result, the one nearest to the middle is where the map bends.
    y = np.maximum.accumulate(y)
    first, last = np.diff(y, prepend=-1) > 0, np.diff(y, append=2) > 0
    kept = np.where(y <= _HAIR, last, first)
    return x[kept], y[kept]


def _impute(imputer: Any) -> Translations:
    # What it fills in is its `statistics_`, rounded to the type that it was fitted on.
    plain = copy.copy(imputer).set_params(missing_values=np.nan)
    gaps = np.full((1, imputer.n_features_in_), np.nan)
    fills = iter(transformed(plain, gaps)[0])
    for statistic in imputer.statistics_:
        if statistic != statistic and not imputer.keep_empty_features:
            yield None
        else:
            value = next(fills)
            yield UNSCALED, [Fill(value=float(value) if isinstance(value, Real) else value)]


TRANSLATORS: dict[type, Callable[[Any], Translations]] = {
    preprocessing.StandardScaler: _standard,
    preprocessing.MinMaxScaler: _minmax,
    preprocessing.MaxAbsScaler: _maxabs,
    preprocessing.RobustScaler: _robust,
    preprocessing.PowerTransformer: _power,
    preprocessing.QuantileTransformer: _quantile,
    impute.SimpleImputer: _impute,
}
