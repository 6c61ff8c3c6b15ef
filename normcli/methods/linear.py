"""Methods that shift and divide. Each serves one column, or all of its groups at once."""

from typing import Any, NamedTuple

import numpy as np

from normcli.options import Settings
from normcli.steps.primitives import Affine, Range, Step
from normcli.summaries.moments import Floats, Moments, same_but_for_rounding


class Basis(NamedTuple):
    """What a scale is taken from: the column after any reshaping."""

    moments: Moments
    quantiles: Floats  # low, median and high along the last axis, where the method needs them
    constant: Any = False  # whether the values before reshaping have no spread


def _affine(center: Any, spread: Any) -> list[Step]:
    """The one policy for a spread of exactly 0: keep the centring, and divide by 1."""
    scale = np.where(spread > 0, spread, 1.0)
    return [Affine(center=np.nan_to_num(center) + np.zeros_like(scale), scale=scale)]


def standard(basis: Basis, settings: Settings) -> list[Step]:
    spread = np.hypot(
        np.where(basis.constant, 0, basis.moments.std(settings.ddof)), np.sqrt(settings.eps)
    )
    return _affine(basis.moments.mean, spread)


def minmax(basis: Basis, settings: Settings) -> list[Step]:
    moments = basis.moments
    steps = _affine(moments.low, np.where(basis.constant, 0, moments.high - moments.low))
    if settings.range != (0, 1):
        low, high = (np.full_like(moments.low, end) for end in settings.range)
        steps.append(Range(low=low, high=high))
    return steps


def robust(basis: Basis, settings: Settings) -> list[Step]:
    low, median, high = np.moveaxis(basis.quantiles, -1, 0)
    return _affine(median, np.where(same_but_for_rounding(low, high), 0, high - low))


def maxabs(basis: Basis, settings: Settings) -> list[Step]:
    return _affine(0.0, np.maximum(abs(basis.moments.low), abs(basis.moments.high)))


def l2(basis: Basis, settings: Settings) -> list[Step]:
    return _affine(0.0, basis.moments.length())


def robust_levels(settings: Settings) -> tuple[float, float, float]:
    return settings.quantile_range[0] / 100, 0.5, settings.quantile_range[1] / 100
