"""Box-Cox and Yeo-Johnson: the power of greatest likelihood, within bounds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from normcli.options import Settings
from normcli.steps.primitives import BoxCox, Step, YeoJohnson
from normcli.summaries.moments import Floats

# A power flattens one end of a column, by exp(-14) at most: values there stay distinct and
# come back to 1e-9. The other limits keep the steep end, and the value at 0, finite.
_MOST_FLATTENING = 14.0
_MOST_GROWTH = 150.0
_MOST_SHIFT = 600.0


def _brent(cost: Callable[[Any], Any], low: float, high: float) -> float:
    from scipy.optimize import minimize_scalar

    found = minimize_scalar(cost, bounds=(low, high), method="bounded", options={"xatol": 1e-9})
    return float(found.x)


def _grid(cost: Callable[[Any], Any], low: float, high: float) -> float:
    """Rough, and with no SciPy to load: enough to foresee a shape."""
    for _ in range(3):
        powers = np.linspace(low, high, 15)
        best = int(np.nanargmin(np.append(cost(powers[:, None]), np.inf))) % len(powers)
        low, high = powers[max(best - 1, 0)], powers[min(best + 1, len(powers) - 1)]
    return float(powers[best])


def _best_power(near: Floats, far: Floats, origin: float, weights: Floats | None) -> float:
    """`near` holds logarithms less the origin. `far` is Yeo-Johnson's side of power 2 - p.

    With `weights`, a few values stand for a whole column, and a rough answer will do.
    """
    tiny = 1e-9
    above, below = near.max(initial=tiny), -near.min(initial=-tiny)
    across, shift = far.max(initial=0.0), max(origin, tiny)
    low = -min(_MOST_FLATTENING / above, _MOST_GROWTH / below, _MOST_SHIFT / shift)
    high = min(max(1.0, _MOST_FLATTENING / below), _MOST_GROWTH / above, _MOST_SHIFT / shift)
    if across:
        low = max(low, min(1.0, 2 - _MOST_GROWTH / across))
        high = max(1.0, min(high, 2 + _MOST_FLATTENING / across))

    def mean(values: Floats) -> Any:
        return values.mean(axis=-1) if weights is None else (values * weights).sum(axis=-1)

    tilt = mean(np.concatenate([-far, near]))

    def cost(power: Any) -> Any:
        p, q = np.where(power == 0, 1e-30, power), np.where(power == 2, 1e-30, 2 - power)
        bent = np.expm1(p * near) / p
        if len(far):
            bent = np.concatenate([np.expm1(q * far) / -q, bent], axis=-1)
        deviations = bent - np.expand_dims(mean(bent), -1)
        return np.log(mean(deviations * deviations)) / 2 - np.squeeze(power) * tilt

    with np.errstate(all="ignore"):
        search = _brent if weights is None else _grid
        return search(cost, low, high) if low < high else 1.0


def box_cox(ascending: Floats, settings: Settings, weights: Floats | None = None) -> list[Step]:
    if ascending[0] == ascending[-1]:
        return [BoxCox(power=1.0, origin=0.0)]
    logs = np.log(ascending)
    origin = float(np.average(logs, weights=weights))
    power = _best_power(logs - origin, logs[:0], 0.0, weights)
    return [BoxCox(power=power, origin=origin)]


def yeo_johnson(ascending: Floats, settings: Settings, weights: Floats | None = None) -> list[Step]:
    if ascending[0] == ascending[-1]:
        return [YeoJohnson(power=1.0, origin=0.0)]
    logs = np.log1p(abs(ascending))
    mirrored = ascending[-1] <= 0
    negative = 0 if mirrored else int(np.searchsorted(ascending, 0))
    origin = 0.0 if negative else float(np.average(logs, weights=weights))
    power = _best_power(logs[negative:] - origin, logs[:negative], origin, weights)
    return [
        YeoJohnson(power=2 - power, origin=-origin)
        if mirrored
        else YeoJohnson(power=power, origin=origin)
    ]
