"""Values with weights. A whole weight counts a value so many times."""

from typing import Any, NamedTuple

import numpy as np

from normcli.arrays import Floats

LARGEST_WEIGHT = 1e100  # so that no weighted sum of fourth powers overflows
_SLACK = 1e-12  # of the total weight: what rounding may do to a running sum


def paired(values: Floats, weights: Floats | None) -> Any:
    """One array in which each value carries its weight, if it has one, as its imaginary part.

    Whatever selects, joins or reorders values then does the same to their weights.
    """
    if weights is None:
        return values
    pairs = values.astype(np.complex128)
    pairs.imag = weights
    return pairs


class Sorted(NamedTuple):
    """Ascending values along the last axis, padded with NaN, and their weights if they have any."""

    values: Floats
    weights: Floats | None = None  # 0 in the padding

    @classmethod
    def of(cls, pairs: Any) -> "Sorted":
        """From values as `paired` gives them. The array may be overwritten."""
        if not np.iscomplexobj(pairs):
            pairs.sort(axis=-1)
            return cls(pairs)
        order = np.ascontiguousarray(pairs.real).argsort(axis=-1)
        values, weights = (np.take_along_axis(part, order, -1) for part in (pairs.real, pairs.imag))
        weights[np.isnan(values)] = 0
        return cls(values, weights)

    def lines(self, which: Any) -> "Sorted":
        return Sorted(self.values[which], None if self.weights is None else self.weights[which])

    def at_ranks(self, ranks: Any) -> Floats:
        """For each line, the values that have so much weight below them, or so many values."""
        if self.weights is None:
            return np.take_along_axis(self.values, ranks.astype(np.intp), axis=-1)
        through = self.weights.cumsum(axis=-1)
        if through.ndim == 1:
            places = through.searchsorted(ranks, "right")
        else:
            places = np.column_stack([(through <= rank[:, None]).sum(axis=1) for rank in ranks.T])
        last = np.count_nonzero(self.weights, axis=-1, keepdims=True) - 1
        return np.take_along_axis(self.values, np.minimum(places, last), axis=-1)

    def evened(self, size: int | None = None) -> Floats:
        """For each line, `size` equally likely values or as many as it has, with the same ends."""
        if self.weights is None:
            return self.values
        if self.values.ndim > 1:
            result = np.full_like(self.values, np.nan)
            for at, line in enumerate(result):
                evened = self.lines(at).evened()
                line[: len(evened)] = evened
            return result
        if not (count := np.count_nonzero(self.weights)):
            return self.values[:0]
        through = self.weights[:count].cumsum()
        ends = np.rint(through / through[-1] * (size or count)).astype(np.intp)
        result = self.values[:count].repeat(np.diff(ends, prepend=0))
        result[0], result[-1] = self.values[0], self.values[count - 1]
        return result


def quantile_ranks(levels: Floats, total: Floats, whole: Any) -> tuple[Floats, Floats]:
    """The two ranks beside each level, and the share of the way from the first to the second.

    Where the weights are `whole`, or there are none, that is NumPy's default on repeated values.
    Other weights have no unit. They give the first value at which the running weight reaches the
    level, or the middle of two where it does so exactly, as in scikit-learn.
    """
    last = np.maximum(total - 1, 0)
    position = last * levels
    below = np.floor(position)
    counted = np.stack([below, np.minimum(below + 1, last)], axis=-1)
    shares = np.clip(levels[..., None] + [-_SLACK, _SLACK], 0, 1 - _SLACK)
    ranks = np.where(whole[..., None], counted, total[..., None] * shares)
    return ranks, np.where(whole, position - below, 0.5)
