"""A column's distribution in about 120 values, each with its exact place in the sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from normcli.arrays import Floats

_TAIL = np.array([1e-5, 3e-5, 1e-4, 3e-4, 0.001, 0.002, 0.0035, 0.005, 0.0075, 0.015, 0.025])
_MIXED_AT_ONCE = 64
_FINE = 4001  # the points of a mixture that is to be mixed again


def _levels(points: int) -> Floats:
    return np.concatenate([np.linspace(0, 1, max(points, 101)), _TAIL, 1 - _TAIL])


@dataclass(frozen=True)
class Percentiles:
    """Of `size` values, `below[i]` are under `values[i]` and `equal[i]` equal it.

    Counting ties keeps discrete columns exact. The rest lie evenly between their neighbours.
    """

    values: Floats
    below: Floats
    equal: Floats

    @classmethod
    def of(cls, ascending: Floats, points: int = 0) -> "Percentiles":
        """Of a sorted sample. The three outermost values at each end are always kept."""
        return cls.of_each(ascending[None], points)[0]

    @classmethod
    def of_each(cls, samples: Floats, points: int = 0) -> list["Percentiles"]:
        """Of each line of a matrix, which is sorted, padded with NaN and holds a value."""
        length, is_new = samples.shape[1], np.ones(samples.shape, bool)
        is_new[:, 1:] = samples[:, 1:] != samples[:, :-1]
        # The lines lie end to end, as runs of equal values.
        starts = np.append(np.flatnonzero(is_new), samples.size)
        tops = np.arange(len(samples))[:, None] * length
        last = np.count_nonzero(~np.isnan(samples), axis=1)[:, None] - 1
        ranks = np.rint(np.sort(_levels(points)) * last).astype(np.intp)
        runs = starts.searchsorted(tops + ranks, "right") - 1
        low, high, kept = runs[:, :1], runs[:, -1:], np.zeros(len(starts), bool)
        outer = np.hstack([low + np.arange(3), high - np.arange(3)])
        kept[runs] = kept[np.clip(outer, low, high)] = True
        first, after = (starts[np.flatnonzero(kept) + step] for step in (0, 1))
        values, below, equal = samples.ravel()[first], first % length + 0.0, after - first + 0.0
        ends = pairwise([*first.searchsorted(tops[:, 0]).tolist(), None])
        return [cls(values[a:b], below[a:b], equal[a:b]) for a, b in ends]

    @classmethod
    def stacked(cls, tables: Sequence["Percentiles"]) -> "Percentiles":
        """Many tables as the rows of one. Short ones are padded with entries that count nothing."""
        lengths = np.array([len(table.values) for table in tables])[:, None]
        places = np.arange(lengths.max())
        at = np.cumsum(lengths)[:, None] - lengths + np.minimum(places, lengths - 1)
        values, below, equal = (
            np.concatenate([getattr(table, name) for table in tables])[at]
            for name in ("values", "below", "equal")
        )
        padding = places >= lengths
        return cls(values, below + equal * padding, equal * ~padding)

    @classmethod
    def mixture(
        cls, tables: Sequence["Percentiles"], counts: Sequence[float], points: int = 0
    ) -> "Percentiles":
        """The table of several populations together, each of its own number of values."""
        if len(tables) > _MIXED_AT_ONCE:  # the work grows as the square of their number
            halves = slice(0, None, 2), slice(1, None, 2)
            tables = [cls.mixture(tables[h], counts[h], max(points, _FINE)) for h in halves]
            counts = [sum(counts[half]) for half in halves]
        values = np.unique(np.concatenate([table.values for table in tables]))
        places = sum(np.array(t.places(values)) * (n / t.size) for t, n in zip(tables, counts))
        below, through = np.rint(places)
        wanted = np.rint(_levels(points) * (through[-1] - 1))
        keep = np.unique(np.append(np.searchsorted(through, wanted, "right"), len(values) - 1))
        return cls(values[keep], below[keep], (through - below)[keep])

    @property
    def size(self) -> Any:
        return self.below[..., -1] + self.equal[..., -1]

    @property
    def through(self) -> Floats:
        return self.below + self.equal

    @property
    def gaps(self) -> Floats:
        """How many values lie strictly between each entry and the next."""
        return self.below[..., 1:] - self.through[..., :-1]

    def places(self, x: Floats) -> tuple[Floats, Floats]:
        """How many values lie below each x, and how many up to and including it."""
        left = np.searchsorted(self.values, x, "right") - 1
        at, after = np.maximum(left, 0), np.minimum(left + 1, len(self.values) - 1)
        with np.errstate(all="ignore"):
            way = (x / 2 - self.values[at] / 2) / (self.values[after] / 2 - self.values[at] / 2)
        gap = np.append(self.gaps, 0)[at]
        through = np.where(left < 0, 0, self.through[at] + gap * np.nan_to_num(way).clip(0, 1))
        return np.where(x == self.values[at], self.below[at], through), through

    def quantiles(self, levels: Sequence[float] | Floats) -> Floats:
        ranks = np.column_stack([self.below, np.maximum(self.through - 1, self.below)]).ravel()
        wanted: Floats = np.asarray(levels) * (self.size - 1)
        return np.interp(wanted, ranks, self.values.repeat(2))

    def weights(self) -> Floats:
        """Each value's share, with half of the gap on either side."""
        counts, halves = self.equal.copy(), self.gaps / 2
        counts[..., 1:] += halves
        counts[..., :-1] += halves
        return np.asarray(counts / self.size[..., None])

    def mapped(self, values: Floats) -> "Percentiles":
        """The table after a transform that never descends, and that gave these values."""
        distinct, first = np.unique(np.maximum.accumulate(values), return_index=True)
        through = self.through[np.append(first[1:], len(values)) - 1]
        return Percentiles(distinct, self.below[first], through - self.below[first])
