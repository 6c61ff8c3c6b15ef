"""The values in each group's window, in memory that grows only as they arrive."""

import numpy as np

from normcli.arrays import Floats, Indices
from normcli.norms.rolling.lanes import Arrivals, counting

PAGE = 16


class History:
    """The last `window` rows of each group, in a ring of pages that is found through a table."""

    def __init__(self, window: int, columns: int) -> None:
        self.window, self.page_rows, self.page_count = window, min(window, PAGE), 0
        self._table = np.zeros((0, 0), np.int32)  # groups by pages of the ring
        self._rows = np.zeros((0, columns))

    def make_room(self, arrivals: Arrivals) -> None:
        """Give the groups the pages that their new rows will need."""
        had, needed = (
            -(-np.minimum(rows, self.window) // self.page_rows)
            for rows in (arrivals.before, arrivals.after)
        )
        more = np.array([arrivals.groups[-1] + 1, needed.max()]) - self._table.shape
        if more.max() > 0:
            self._table = np.pad(self._table, [(0, max(0, count)) for count in more])
        members, new = counting(needed - had)
        numbers = self.page_count + np.arange(len(new))
        self._table[arrivals.groups[members], had[members] + new] = numbers
        self.page_count += len(new)
        # In place, since a copy would need the memory twice.
        self._rows.resize(self.page_count * self.page_rows, self._rows.shape[1], refcheck=False)

    def pages(self, groups: Indices, slots: Indices) -> Indices:
        """The numbers of the pages that hold these places of the groups' rings."""
        return self._table[groups, slots // self.page_rows].astype(np.intp)

    def _places(self, groups: Indices, positions: Indices) -> Indices:
        slots = positions % self.window
        return self.pages(groups, slots) * self.page_rows + slots % self.page_rows

    def held(self, groups: Indices, positions: Indices) -> Floats:
        """Rows by columns. The positions must lie within the groups' windows."""
        return self._rows.take(self._places(groups, positions), axis=0)

    def values(
        self, arrivals: Arrivals, x: Floats, members: Indices, positions: Indices
    ) -> tuple[Indices, Floats]:
        """The `Arrivals.rows` at these positions, and the values there, of `x` or held.

        Positions beyond the batch, or before the window, get values that mean nothing.
        """
        rows = arrivals.rows(members, positions)
        values = x.take(rows, axis=1, mode="clip")
        if len(earlier := np.flatnonzero(positions < arrivals.before[members])):
            groups = arrivals.groups[members][earlier % len(members)]
            values.reshape(len(x), -1).T[earlier] = self.held(groups, positions.ravel()[earlier])
        return rows, values

    def add(self, arrivals: Arrivals, x: Floats) -> None:
        """Keep a batch's values, once it has been scaled."""
        members, back = counting(np.minimum(arrivals.sizes, self.window))
        positions = arrivals.after[members] - 1 - back
        places = self._places(arrivals.groups[members], positions)
        self._rows[places] = x.take(arrivals.rows(members, positions), axis=1).T
