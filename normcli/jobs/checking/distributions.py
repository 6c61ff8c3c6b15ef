"""Comparing new values with the training percentiles of each column, pooled over its groups."""

from collections.abc import Sequence

import numpy as np

from normcli.arrays import Floats
from normcli.jobs.checking.judge import Flags, Judge, psi
from normcli.scaling.stats.model import Summary
from normcli.scaling.summaries.blocks import Block
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.percentiles import Percentiles
from normcli.scaling.summaries.weights import Sorted, paired

FLOAT32_STEP = 2.0**-23  # the most that neighbouring values differ by, as a share of their size
_HEAVY_TIE = 0.02
_NEAR = 0.05  # of the way to the next level: up to here, a value is that level rounded otherwise
_NO_VALUES = Percentiles(np.zeros(1), np.zeros(1), np.zeros(1))


def rounding_of_a_constant(values: Floats) -> Floats:
    """How far a constant may move by being stored as Float32, or written to two decimals."""
    return np.asarray(np.maximum(abs(values) * FLOAT32_STEP, (abs(values) * _NEAR).clip(0, 0.005)))


@np.errstate(all="ignore")
def _with_spellings_joined(table: Percentiles) -> Percentiles:
    """The table with one entry for a level that training holds at several precisions."""
    x, tied = table.values, table.equal > 1
    if not tied.any():
        return table
    low, high = table.quantiles([0.1, 0.9])
    close = np.diff(x) < np.minimum(abs(x[1:]) / 1000, ((high - low) or np.ptp(x)) / 100)
    joins = np.append(False, close & (table.gaps == 0) & (tied[1:] | tied[:-1]))
    return table.mapped(np.where(joins, -np.inf, x)) if joins.any() else table


@np.errstate(all="ignore")
def _tolerances(values: Floats, equal: Floats, moments: Moments) -> Floats:
    """How far a new value may lie from each of the training percentiles, and count as equal."""
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    padding = gaps[:, :-1] == 0
    gaps[gaps == 0] = np.inf
    room = np.minimum(gaps[:, :-1], gaps[:, 1:])
    last = np.count_nonzero(~padding, axis=1, keepdims=True) - 1
    room = np.where(padding, np.take_along_axis(room, last, 1), room)
    spread, storage = moments.std()[:, None], abs(values) * FLOAT32_STEP
    of_a_level = np.maximum(storage, _NEAR * np.minimum(room, 2 * spread))
    tolerances = np.where(equal > 1, of_a_level, np.minimum(storage, spread / 100))
    tolerances = np.where(moments.constant[:, None], rounding_of_a_constant(values), tolerances)
    return np.asarray(np.minimum(np.nan_to_num(tolerances), room / 3))


def _padded(arrays: Sequence[Floats]) -> Floats:
    """A matrix of arrays, of which the shorter ones repeat their last entry."""
    lengths = np.array([len(array) for array in arrays])[:, None]
    starts = lengths.cumsum(0) - lengths
    places = starts + np.minimum(np.arange(lengths.max()), lengths - 1)
    return np.asarray(np.concatenate(arrays)[places])


def _interleaved(first: Floats, second: Floats) -> Floats:
    return np.stack([first, second], -1).reshape(len(first), -1)


class RankCounter:
    """Counts the new values below, and up to, each value of the training percentiles.

    In `train` and `new`, entry 2i of a column counts what is below its value i, and entry 2i + 1
    what is up to it. Ties stay ties, however either side was stored or rounded.
    """

    def __init__(self, summaries: Sequence[Summary], moments: Moments) -> None:
        self.tables = [
            _with_spellings_joined(s.table) if s.count else _NO_VALUES for s in summaries
        ]
        parts = zip(*((table.values, table.below, table.equal) for table in self.tables))
        values, below, equal = map(_padded, parts)
        near = _tolerances(values, equal, moments)
        with np.errstate(over="ignore"):
            self._edges = _interleaved(values - near, np.nextafter(values + near, np.inf))
        self.train = _interleaved(below, below + equal)
        self.new = np.zeros_like(self.train)
        self._trust = np.fmin(moments.effective_count[:, None] / self.train[:, -1:].clip(1), 1)

    def measure(self, block: Block) -> Floats:
        counts = np.empty_like(self.new)
        for which, values in block.strips():
            ordered = np.where(np.isinf(values), np.nan, values)
            ordered, weights = Sorted.of(paired(ordered, block.weights))
            places = np.array(list(map(np.ndarray.searchsorted, ordered, self._edges[which])))
            if weights is not None:
                below = np.pad(weights.cumsum(axis=1), [(0, 0), (1, 0)])
                places = np.take_along_axis(below, places, axis=1)
            counts[which] = places
        return counts

    def add(self, counts: Floats) -> None:
        self.new += counts

    @np.errstate(all="ignore")
    def ks(self, count: Floats) -> Floats:
        """The Kolmogorov-Smirnov distance of each column, whose new values weigh `count`."""
        return np.asarray(abs(self.new / count[:, None] - self.train / self.train[:, -1:]).max(1))

    @np.errstate(all="ignore")
    def outside_range(self, count: Floats) -> Floats:
        """The share of each column's new values that lie outside the training range."""
        return np.asarray((self.new[:, 0] + count - self.new[:, -1]) / count)

    def compare(self, moments: Moments, judge: Judge) -> tuple[Floats, Flags]:
        """The PSI of each column, and whether it is drift. `moments` are of the new values."""
        train, new = self._histograms(moments.weight)
        # Chance depends on the effective sample sizes.
        worth = moments.effective_count / np.where(moments.count > 0, moments.weight, 1)
        train, new = train * self._trust, new.clip(0) * worth[:, None]
        whole, drifted = psi(train, new), judge.differ(train, new)
        # In a column of mostly zeros, the rest can change unit and barely move the whole.
        rest = train <= train.sum(1, keepdims=True) / 2
        train, new = train * rest, new * rest
        only_rest = judge.differ(train, new) & ~drifted
        return np.where(only_rest, psi(train, new), whole), drifted | only_rest

    def _histograms(self, count: Floats) -> tuple[Floats, Floats]:
        """Both sides in bins between the training deciles. A heavy tie has a bin of its own."""
        through, size = self.train[:, 1::2], self.train[:, -1:]
        deciles = np.column_stack([(through < tenth / 10 * size).sum(1) for tenth in range(1, 10)])
        tied = np.take_along_axis(through - self.train[:, ::2], deciles, 1)
        heavy = tied > np.maximum(_HEAVY_TIE * size, 3)
        ends = np.tile([0, self.train.shape[1] - 1], (len(size), 1))
        cuts = np.sort(np.hstack([ends, 2 * deciles + 1, 2 * deciles + 1 - heavy]))
        return (
            np.diff(np.take_along_axis(self.train, cuts, 1), prepend=0, append=size),
            np.diff(np.take_along_axis(self.new, cuts, 1), prepend=0, append=count[:, None]),
        )
