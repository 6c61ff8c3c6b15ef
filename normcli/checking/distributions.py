"""Comparing new values with the training percentiles of each column, pooled over its groups."""

from collections.abc import Sequence

import numpy as np

from normcli.arrays import Floats
from normcli.checking.judge import Flags, Judge, psi
from normcli.stats.model import Summary
from normcli.summaries.blocks import Block
from normcli.summaries.moments import Moments
from normcli.summaries.percentiles import Percentiles

FLOAT32_STEP = 2.0**-23  # the most that neighbouring values differ by, as a share of their size
_HEAVY_TIE = 0.02
_NO_VALUES = Percentiles(np.zeros(1), np.zeros(1), np.zeros(1))


@np.errstate(over="ignore")
def _as_float32(values: Floats) -> Floats:
    return values.astype(np.float32).astype(np.float64)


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
    what is up to it. Both sides are rounded to Float32 unless that would blur the column, so that
    ties stay ties whichever type either side was stored in.
    """

    def __init__(self, summaries: Sequence[Summary], moments: Moments) -> None:
        tables = [summary.table if summary.count else _NO_VALUES for summary in summaries]
        values = _padded([table.values for table in tables])
        rounded = _as_float32(values)
        merges = ((rounded[:, 1:] == rounded[:, :-1]) & (values[:, 1:] > values[:, :-1])).any(1)
        fine = abs(values).max(1) * FLOAT32_STEP < moments.std() / 100
        self._rounds = np.isfinite(rounded).all(1) & (~merges | fine | moments.constant)
        for at in np.flatnonzero(self._rounds & merges):
            tables[at] = tables[at].mapped(_as_float32(tables[at].values))
        values, below, equal = map(_padded, zip(*((t.values, t.below, t.equal) for t in tables)))
        values = np.where(self._rounds[:, None], _as_float32(values), values)
        with np.errstate(over="ignore"):
            self._edges = _interleaved(values, np.nextafter(values, np.inf))
        self.train = _interleaved(below, below + equal)
        self.new = np.zeros_like(self.train)

    def measure(self, block: Block) -> Floats:
        counts = np.empty_like(self.new)
        for which, values in block.strips():
            ordered = np.where(self._rounds[which, None], _as_float32(values), values)
            ordered[np.isinf(values)] = np.nan
            ordered.sort(axis=1)
            counts[which] = list(map(np.ndarray.searchsorted, ordered, self._edges[which]))
        return counts

    def add(self, counts: Floats) -> None:
        self.new += counts

    @np.errstate(all="ignore")
    def ks(self, count: Floats) -> Floats:
        """The Kolmogorov-Smirnov distance of each column, which has `count` new values."""
        return np.asarray(abs(self.new / count[:, None] - self.train / self.train[:, -1:]).max(1))

    @np.errstate(all="ignore")
    def outside_range(self, count: Floats) -> Floats:
        """The share of each column's new values that lie outside the training range."""
        return np.asarray((self.new[:, 0] + count - self.new[:, -1]) / count)

    def compare(self, count: Floats, judge: Judge) -> tuple[Floats, Flags]:
        """The PSI of each column, and whether it is drift."""
        train, new = self._histograms(count)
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
