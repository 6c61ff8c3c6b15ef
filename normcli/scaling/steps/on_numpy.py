"""Steps on NumPy arrays, where NaN is both missing and undefined."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from normcli.scaling.steps.arithmetic import MIDDLE_REACH, Arithmetic, Value
from normcli.scaling.steps.primitives import Step, run

_FEW_ROWS = 256
_TILE = 1 << 14  # long formulas run several times faster on what fits the cache


class OnNumpy(Arithmetic):
    undefined = np.nan

    def __init__(self, groups: Any = slice(None)) -> None:
        """`groups` holds each value's group. By default there is one value for each group.

        A matrix takes `groups` of shape (k, 1): one entry of a joined chain for each of its lines.
        """
        self._groups = groups

    def parameter(self, value: Any) -> Value:
        return value[self._groups] if np.ndim(value) else value

    def divide(self, a: Value, b: Value) -> Value:
        return np.divide(a, b)

    def where(self, condition: Value, then: Value, otherwise: Value) -> Value:
        return np.where(condition, then, otherwise)

    def call(self, name: str, x: Value) -> Value:
        return getattr(np, name)(x)

    def log1p(self, x: Value) -> Value:
        return np.log1p(x)

    def expm1(self, x: Value) -> Value:
        return np.expm1(x)

    def asinh(self, x: Value) -> Value:
        return np.arcsinh(x)

    def sinh(self, x: Value) -> Value:
        return np.sinh(x)

    def tanh(self, x: Value) -> Value:
        return np.tanh(x)

    def probit(self, p: Value) -> Value:
        def tile(p: Value) -> Value:
            z = self._middle(q := p - 0.5)
            far = np.flatnonzero(abs(q) > MIDDLE_REACH)
            z[far] = self._tails(p[far], q[far])
            return z

        return self._tiled(tile, p)

    def normal_cdf(self, z: Value) -> Value:
        return self._tiled(super().normal_cdf, z)

    @staticmethod
    def _tiled(formula: Any, x: Value) -> Value:
        flat = np.ravel(x)
        tiles = [formula(flat[top : top + _TILE]) for top in range(0, len(flat) or 1, _TILE)]
        return np.concatenate(tiles).reshape(np.shape(x))

    def interpolate(self, x: Value, xs: Any, ys: Any) -> Value:
        if not isinstance(xs, list):
            return self._tiled(lambda tile: _interpolate(tile, xs, ys), x)
        if np.ndim(self._groups) == 2:
            entries = zip(x, self._groups[:, 0])
            return np.array([self.interpolate(line, xs[at], ys[at]) for line, at in entries])
        groups = np.arange(len(xs))[self._groups]
        order, flat, result = np.argsort(groups), np.ravel(x), np.empty(len(groups))
        for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if x.size else []:
            result[rows] = np.interp(flat[rows], xs[groups[rows[0]]], ys[groups[rows[0]]])
        return np.where(np.isnan(x), np.nan, result.reshape(x.shape))


def _interpolate(x: Value, xs: Any, ys: Any) -> Value:
    """A binary search without branches, which takes a third of the time of `np.interp`."""
    x = np.clip(x, xs[0], xs[-1])
    knots, at = np.append(xs, np.inf), np.zeros(np.shape(x), np.intp)
    for power in reversed(range((len(xs) - 1).bit_length())):
        at += (knots[2**power :].take(at, mode="clip") <= x) * 2**power
    return _on_segment(x, at, _segments(xs, ys))


def _segments(xs: Any, ys: Any) -> tuple[Any, ...]:
    """The start, width, rise and base of the line from each knot. The last line is level."""
    return xs, np.append(np.diff(xs), 1.0), np.append(np.diff(ys), 0.0), ys


def _on_segment(x: Value, at: Any, segments: Sequence[Any]) -> Value:
    start, width, rise, base = segments
    return (x - start.take(at)) / width.take(at) * rise.take(at) + base.take(at)


class OnLines(OnNumpy):
    """For a matrix with a line for each column, and steps with an entry for each line.

    It remembers the knots that it has met, so their steps must outlive it.
    """

    def __init__(self, maps: dict[int, Any] | None = None, out: Any = None) -> None:
        self._maps, self._out = {} if maps is None else maps, out

    def into(self, out: Any) -> "OnLines":
        """The same, but it may use this matrix for results, which saves a copy."""
        return OnLines(self._maps, out)

    def parameter(self, value: Any) -> Value:
        return value[:, None]

    def affine(self, x: Value, center: Value, scale: Value) -> Value:
        shifted = np.subtract(x, center, self._out)
        return np.divide(shifted, scale, shifted)

    def interpolate(self, x: Value, xs: Any, ys: Any) -> Value:
        if x.shape[1] > _FEW_ROWS:
            return np.array(list(map(super().interpolate, x, xs, ys)))
        if id(xs) not in self._maps:
            # Complex numbers sort by their real part first, so one search serves all columns.
            knots = np.concatenate([column + 1j * line for column, line in enumerate(xs)])
            ends = ([[line[end]] for line in xs] for end in (0, -1))
            segments = np.hstack([_segments(*pair) for pair in zip(xs, ys)])
            self._maps[id(xs)] = knots, *map(np.array, ends), tuple(segments)
        knots, low, high, lines = self._maps[id(xs)]
        x = np.minimum(np.maximum(x, low), high)
        keys = np.arange(len(xs))[:, None] + 1j * x
        return _on_segment(x, knots.searchsorted(keys, "right") - 1, lines)


def evaluate(
    steps: Sequence[Step], x: Any, groups: Any = slice(None), inverse: bool = False
) -> Any:
    with np.errstate(all="ignore"):
        return run(steps, np.asarray(x, float), OnNumpy(groups), inverse)
