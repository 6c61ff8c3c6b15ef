"""A buffer for each group, as long as the rows that the group has had."""

import numpy as np

from normcli.arrays import Floats, Indices, grown
from normcli.jobs.norms.rolling.segments import GroupedRows, enumerate_runs

_PAGE_ROWS = 8


class GroupBuffers:
    """Rows of `width` floats for each group. A buffer grows by pages, and its rows never move."""

    def __init__(self, width: int) -> None:
        self.width, self._rows = width, np.zeros((0, width))
        self._pages = np.zeros(0, np.intp)  # the page numbers of each group, one list after another
        self._end = 0  # of the last list
        self._lists = np.zeros((0, 3), np.intp)  # of each group: its list's start, length and room

    def reserve(self, groups: Indices, lengths: Indices) -> None:
        """Make the buffers of these distinct groups at least so many rows long."""
        self._lists = grown(self._lists, groups.max(initial=0) + 1)
        starts, had, room = self._lists[groups].T
        needed = np.maximum(had, -(-lengths // _PAGE_ROWS))
        # A list that is full moves to the end, where it gets twice the room.
        full = np.flatnonzero(needed > room)
        room[full] = np.maximum(needed, 2 * room)[full]
        moved = self._end + np.cumsum(room[full]) - room[full]
        self._end += room[full].sum()
        self._pages = grown(self._pages, self._end)
        owners, at = enumerate_runs(had[full])
        self._pages[moved[owners] + at] = self._pages[starts[full][owners] + at]
        starts[full] = moved
        owners, at = enumerate_runs(needed - had)
        new_pages = len(self._rows) // _PAGE_ROWS + np.arange(len(at))
        self._pages[(starts + had)[owners] + at] = new_pages
        self._lists[groups] = np.column_stack([starts, needed, room])
        # In place, since a copy would need the memory twice.
        self._rows.resize(len(self._rows) + len(at) * _PAGE_ROWS, self.width, refcheck=False)

    def _places(self, groups: Indices, rows: Indices) -> Indices:
        pages = self._pages.take(self._lists[groups, 0] + rows // _PAGE_ROWS)
        places: Indices = pages * _PAGE_ROWS + rows % _PAGE_ROWS
        return places

    def get(self, groups: Indices, rows: Indices) -> Floats:
        """A matrix with one row from the buffer of each of the `groups`."""
        return self._rows.take(self._places(groups, rows), axis=0)

    def put(self, groups: Indices, rows: Indices, values: Floats) -> None:
        self._rows[self._places(groups, rows)] = values


class WindowBuffers(GroupBuffers):
    """The values in each group's last `window` rows, as a ring."""

    def __init__(self, window: int, columns: int) -> None:
        super().__init__(columns)
        self.window = window

    def last(self, group: int, rows: int) -> Floats:
        """The window of a group that has had so many rows, oldest row first."""
        positions = np.arange(max(0, rows - self.window), rows)
        return self.get(np.full(len(positions), group), positions % self.window)

    def values(
        self, batch: GroupedRows, x: Floats, members: Indices, positions: Indices
    ) -> tuple[Indices, Floats]:
        """The `GroupedRows.rows` at these positions, and the values there, of `x` or held.

        Positions beyond the batch, or before the window, get values that mean nothing.
        """
        rows = batch.rows(members, positions)
        values = x.take(rows, axis=1, mode="clip")
        if len(earlier := np.flatnonzero(positions < batch.before[members])):
            groups = batch.groups[members][earlier % len(members)]
            held = self.get(groups, positions.ravel()[earlier] % self.window)
            values.reshape(len(x), -1).T[earlier] = held
        return rows, values

    def add(self, batch: GroupedRows, x: Floats) -> None:
        """Keep a batch's values, once it has been scaled."""
        self.reserve(batch.groups, np.minimum(batch.after, self.window))
        members, back = enumerate_runs(np.minimum(batch.sizes, self.window))
        positions = batch.after[members] - 1 - back
        values = x.take(batch.rows(members, positions), axis=1).T
        self.put(batch.groups[members], positions % self.window, values)
