"""A batch's rows sorted into their groups, and laid side by side for NumPy.

A row's position is its number within its group, counted over all batches. A segment is some
consecutive rows of one group. A tile is segments of one length, as an array of columns by rows by
segments, so that one call works on many groups.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import STRIP_CELLS, Indices
from normcli.scaling.summaries.groups import order_by_group


def enumerate_runs(sizes: Indices) -> tuple[Indices, Indices]:
    """For runs of these sizes, laid end to end: each item's run, and its place in that run."""
    runs = np.repeat(np.arange(len(sizes)), sizes)
    return runs, np.arange(len(runs)) - (np.cumsum(sizes) - sizes)[runs]


class GroupedRows:
    """The rows of a batch, group by group. A member is a group that has rows in the batch."""

    def __init__(self, groups: NDArray[np.integer], earlier_rows: Indices) -> None:
        """`groups` has each row's group, and `earlier_rows` each group's count before the batch."""
        self.order = order_by_group(groups)
        rising = groups.take(self.order)
        self.starts = np.flatnonzero(np.diff(rising, prepend=-1))  # of each member, in `order`
        self.groups = rising[self.starts].astype(np.intp)
        self.sizes = np.diff(self.starts, append=len(groups))
        self.before = earlier_rows[self.groups]  # the position of each member's first row
        self.after = self.before + self.sizes

    def rows(self, members: Indices, positions: Indices) -> Indices:
        """The places in `order` of these positions in these members; -1 outside the batch."""
        steps = positions - self.before[members]
        inside = (steps >= 0) & (steps < self.sizes[members])
        return np.where(inside, steps + self.starts[members], -1)


class Segments(NamedTuple):
    """A batch's rows, cut wherever the position is a multiple of a block length."""

    members: Indices
    turn: Indices  # 0 for a member's first segment in the batch, 1 for its second, ...
    origin: Indices  # the position at which the segment's block begins
    start: Indices  # within the block
    stop: Indices

    @classmethod
    def of(cls, batch: GroupedRows, block: int) -> "Segments":
        first = batch.before // block
        members, turn = enumerate_runs((batch.after - 1) // block - first + 1)
        origin = (first[members] + turn) * block
        start = np.maximum(batch.before[members] - origin, 0)
        return cls(members, turn, origin, start, np.minimum(batch.after[members] - origin, block))

    def take(self, which: Indices) -> "Segments":
        return Segments(*(field[which] for field in self))

    def tiles(self, columns: int, *lengths: Indices) -> Iterator[tuple["Segments", list[int]]]:
        """Segments that agree in all the `lengths`, a few thousand rows at a time."""
        order = np.lexsort(lengths)
        ends = np.flatnonzero(np.diff(np.array(lengths)[:, order]).any(axis=0)) + 1
        for alike in np.split(order, ends):
            tile_lengths = [int(length[alike[0]]) for length in lengths]
            parts = min(
                len(alike), -(-len(alike) * columns * max(tile_lengths) // (2 * STRIP_CELLS))
            )
            for some in np.array_split(alike, parts):
                yield self.take(some), tile_lengths
