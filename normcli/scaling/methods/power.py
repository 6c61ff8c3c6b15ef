"""Box-Cox and Yeo-Johnson: the power of greatest likelihood, within bounds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from normcli.arrays import Floats, strip_slices
from normcli.options import MethodSettings
from normcli.scaling.methods.linear import Standard
from normcli.scaling.methods.method import Fitting, Method, SortedSample
from normcli.scaling.methods.reshaping import Reshaping, standardised_after
from normcli.scaling.steps.primitives import BoxCox, Step, YeoJohnson, join
from normcli.scaling.summaries.moments import Moments

# A power flattens one end of a column, by exp(-14) at most: values there stay distinct and
# come back to 1e-9. The other limits keep the steep end, and the value at 0, finite.
_MOST_FLATTENING = 14.0
_MOST_GROWTH = 150.0
_MOST_SHIFT = 600.0
_TINY = 1e-9
_GOLDEN = (3 - 5**0.5) / 2


class _Power(Method):
    """A power that is chosen from the sample, standardised."""

    warns_of = ("skewed", "non-normal")
    settings = ("eps",)
    reads_twice = True

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        sample = yield SortedSample()
        steps = []
        for some in strip_slices(*sample.values.shape):
            values, weights = sample.lines(some)
            present = ~np.isnan(values)
            weights = present if weights is None else weights
            weights = weights / weights.sum(axis=1, keepdims=True)
            steps.append([self.most_likely(np.where(present, values, values[:, :1]), weights)])
        return (yield from standardised_after(join(steps)[0], moments, settings))

    def most_likely(self, values: Floats, weights: Floats) -> Step:
        """The step with the best power for each line of values, whose weights sum to 1."""
        raise NotImplementedError

    def for_constant(self) -> Method:
        return Standard()

    def for_merging(self, reshapings: Sequence[list[Step]]) -> Method | None:
        first = reshapings[0]
        return Reshaping(first[0]) if first and all(one == first for one in reshapings) else None


class BoxCoxPower(_Power):
    """The Box-Cox transform, for values above 0."""

    floor = BoxCox.floor
    can_keep_zero = False

    def most_likely(self, values: Floats, weights: Floats) -> Step:
        logs = np.log(values)
        varies = np.ptp(values, axis=1) > 0
        origin = _mean(logs, weights) * varies
        power = _best_power(logs - origin[:, None], np.zeros_like(values, bool), 0.0, weights)
        return BoxCox(power=np.where(varies, power, 1.0), origin=origin)


class YeoJohnsonPower(_Power):
    """The Yeo-Johnson transform, for values of either sign."""

    def most_likely(self, values: Floats, weights: Floats) -> Step:
        logs = np.log1p(abs(values))
        varies, mirrored = values.min(axis=1) < values.max(axis=1), values.max(axis=1) <= 0
        far = (values < 0) & ~mirrored[:, None]
        origin = _mean(logs, weights) * (varies & ~far.any(axis=1))
        power = np.where(varies, _best_power(logs - origin[:, None], far, origin, weights), 1.0)
        return YeoJohnson(
            power=np.where(mirrored, 2 - power, power),
            origin=np.where(mirrored & varies, -origin, origin),
        )


def _mean(values: Floats, weights: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", values, weights))


@np.errstate(all="ignore")
def _best_power(logs: Floats, far: Any, origin: Any, weights: Floats) -> Floats:
    """For each line of logarithms less their origin. Values marked `far` take the power 2 - p."""
    near = np.where(far, 0, logs)
    above, below = near.max(axis=1, initial=_TINY), -near.min(axis=1, initial=-_TINY)
    across, shift = (logs - near).max(axis=1), np.maximum(origin, _TINY)
    low = -np.min(
        np.broadcast_arrays(_MOST_FLATTENING / above, _MOST_GROWTH / below, _MOST_SHIFT / shift), 0
    )
    high = np.minimum(np.maximum(1, _MOST_FLATTENING / below), _MOST_GROWTH / above)
    high = np.minimum(high, _MOST_SHIFT / shift)
    low = np.maximum(low, np.minimum(1, 2 - _MOST_GROWTH / across))
    high = np.where(
        across > 0, np.maximum(1, np.minimum(high, 2 + _MOST_FLATTENING / across)), high
    )
    # On the far side the curve is that of the power p - 2, at the negated logarithm.
    signed, less = (np.where(far, -logs, logs), 2.0 * far) if far.any() else (logs, 0.0)
    tilt = _mean(signed, weights)

    def cost(power: Floats) -> Floats:
        exponent = power[:, None] - less + 1e-30
        bent = np.expm1(exponent * signed) / exponent
        bent -= _mean(bent, weights)[:, None]
        return np.asarray(np.log(_mean(np.square(bent, bent), weights)) / 2 - power * tilt)

    return np.where(low < high, _minimum(cost, low, high), 1.0)


def _minimum(cost: Callable[[Floats], Floats], low: Floats, high: Floats) -> Floats:
    """Where each of many convex functions is least: golden sections, then Newton's method."""
    step, best = 1e-5 * (high - low), low + _GOLDEN * (high - low)
    least = cost(best)
    for _ in range(12):
        other = low + high - best
        better = (found := cost(other)) < least
        best, worse = np.where(better, other, best), np.where(better, best, other)
        low, high = np.where(worse < best, worse, low), np.where(worse < best, high, worse)
        least = np.where(better, found, least)
    for _ in range(3):
        before, here, after = cost(best - step), cost(best), cost(best + step)
        move = step * (before - after) / 2 / np.maximum(before - 2 * here + after, 1e-300)
        best = np.clip(best + np.nan_to_num(move), low, high)
    return best
