"""The steps that compute what each of scikit-learn's scalers does to one of its columns.

Parameters are copied, never derived again, so a constant column or a Float32 fit keeps its numbers.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from sklearn import impute, preprocessing

from normcli.arrays import Floats
from normcli.methods.registry import UNSCALED
from normcli.steps.primitives import (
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

# The name of the nearest method, and the steps. None stands for a column that is dropped.
Translation = tuple[str, list[Step]] | None

_NORMAL_MARGIN = 1e-7  # with a normal output, a value this near an end counts as that end
_HAIR = 1e-12


def _standard(scaler: Any, at: int) -> Translation:
    center = scaler.mean_[at] if scaler.with_mean else 0.0
    return "standard", [Affine(center=center, scale=scaler.scale_[at] if scaler.with_std else 1.0)]


def _minmax(scaler: Any, at: int) -> Translation:
    low, high = scaler.feature_range
    clip: list[Step] = [Clip(low=low, high=high)] if scaler.clip else []
    return "minmax", [Linear(gamma=scaler.scale_[at], beta=scaler.min_[at]), *clip]


def _maxabs(scaler: Any, at: int) -> Translation:
    clip: list[Step] = [Clip(low=-1.0, high=1.0)] if scaler.clip else []
    return "maxabs", [Affine(center=0.0, scale=scaler.scale_[at]), *clip]


def _robust(scaler: Any, at: int) -> Translation:
    center = scaler.center_[at] if scaler.with_centering else 0.0
    scale = scaler.scale_[at] if scaler.with_scaling else 1.0
    return "robust", [Affine(center=center, scale=scale)]


def _power(scaler: Any, at: int) -> Translation:
    kind = BoxCox if scaler.method == "box-cox" else YeoJohnson
    steps: list[Step] = [kind(power=scaler.lambdas_[at], origin=0.0)]
    if scaler.standardize:
        steps.append(Affine(center=scaler._scaler.mean_[at], scale=scaler._scaler.scale_[at]))
    return scaler.method, steps


def _quantile(scaler: Any, at: int) -> Translation:
    normal = scaler.output_distribution == "normal"
    quantiles = np.maximum.accumulate(scaler.quantiles_[:, at], dtype=float)
    x, y = _knots(quantiles, scaler.references_, _NORMAL_MARGIN * normal)
    step = Interpolate(x=x, y=y)
    return ("quantile-normal", [step, Probit()]) if normal else ("quantile", [step])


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


def _impute(imputer: Any, at: int) -> Translation:
    value = imputer.statistics_[at : at + 1]
    if value[0] != value[0] and not imputer.keep_empty_features:
        return None
    [value] = value.astype(imputer._fill_dtype)
    return UNSCALED, [Fill(value=float(value) if isinstance(value, Real) else value)]


TRANSLATORS: dict[type, Callable[[Any, int], Translation]] = {
    preprocessing.StandardScaler: _standard,
    preprocessing.MinMaxScaler: _minmax,
    preprocessing.MaxAbsScaler: _maxabs,
    preprocessing.RobustScaler: _robust,
    preprocessing.PowerTransformer: _power,
    preprocessing.QuantileTransformer: _quantile,
    impute.SimpleImputer: _impute,
}
