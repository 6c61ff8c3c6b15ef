"""A batch's rows sorted into their groups, and laid side by side for NumPy.

A lane is some consecutive rows of one group. A tile is lanes of one length, as an array of columns
by rows by lanes, so that one call works on many groups.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import STRIP_CELLS, Indices
from normcli.summaries.groups import runs_of


def counting(sizes: Indices) -> tuple[Indices, Indices]:
    """For runs of these sizes, laid end to end: each item's run, and its place in that run."""
    runs = np.repeat(np.arange(len(sizes)), sizes)
    return runs, np.arange(len(runs)) - (np.cumsum(sizes) - sizes)[runs]


class Arrivals:
    """The groups that have rows in a batch. A row's position counts from its group's first ever."""

    def __init__(self, groups: NDArray[np.integer], earlier_rows: Indices) -> None:
        """`groups` has each row's group, and `earlier_rows` each group's count before the batch."""
        self.order, sizes = runs_of(groups)  # the batch's rows, group by group
        self.groups = np.flatnonzero(sizes)
        self.sizes = sizes[self.groups]
        self.starts = np.cumsum(self.sizes) - self.sizes  # in `order`
        self.before = earlier_rows[self.groups]
        self.after = self.before + self.sizes

    def rows(self, members: Indices, positions: Indices) -> Indices:
        """The places in `order` of these positions in these groups; -1 outside the batch."""
        steps = positions - self.before[members]
        inside = (steps >= 0) & (steps < self.sizes[members])
        return np.where(inside, steps + self.starts[members], -1)


class Lanes(NamedTuple):
    """A batch's rows, cut wherever the position within a group is a multiple of a block length."""

    members: Indices  # which of the batch's groups
    turn: Indices  # 0 for a group's first lane in the batch, 1 for its second, ...
    origin: Indices  # the position at which the lane's block begins
    start: Indices  # within the block
    stop: Indices

    @classmethod
    def of(cls, arrivals: Arrivals, block: int) -> "Lanes":
        first = arrivals.before // block
        members, turn = counting((arrivals.after - 1) // block - first + 1)
        origin = (first[members] + turn) * block
        start = np.maximum(arrivals.before[members] - origin, 0)
        return cls(
            members, turn, origin, start, np.minimum(arrivals.after[members] - origin, block)
        )

    def tiles(self, columns: int, *lengths: Indices) -> Iterator[tuple["Lanes", list[int]]]:
        """Lanes that agree in all the `lengths`, a few thousand rows at a time."""
        order = np.lexsort(lengths)
        ends = np.flatnonzero(np.diff(np.array(lengths)[:, order]).any(axis=0)) + 1
        for alike in np.split(order, ends):
            own = [int(length[alike[0]]) for length in lengths]
            parts = min(len(alike), -(-len(alike) * columns * max(own) // (2 * STRIP_CELLS)))
            for some in np.array_split(alike, parts):
                yield Lanes(*(field[some] for field in self)), own
