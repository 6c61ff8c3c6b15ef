"""The guard that time never goes backwards within a group, in a run or from one to the next."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normcli.arrays import grown
from normcli.columns.cell_text import as_text
from normcli.columns.times import CLOCK, KINDS, Integers, Times, read_times
from normcli.errors import DataError, option, quoted
from normcli.formats.batch import Batch, slot
from normcli.norms.rolling.lanes import Arrivals

_SPELLINGS = "2024-01-31 09:30:00, 31/01/2024, 9:30 or 1706693400"
_FIRST = {True: "day", False: "month"}


class TimeOrder:
    """Follows both readings of a date like 01/02/2024, until a cell rules one of them out."""

    def __init__(self, columns: dict[int, str], of_group: Callable[[int], str]) -> None:
        """`columns` has names by position, and `of_group` words a group for a message."""
        self._columns, self._of_group = columns, of_group
        self._kinds: dict[int, int] = {}
        self._state = ""
        # For each reading that is still possible, with the day first or not: each group's last
        # time, as two integers for each column.
        self._last = {first: np.zeros((0, 2 * len(columns)), np.int64) for first in (True, False)}
        self._faults: dict[bool, str] = {}  # of those readings
        self._stored = np.zeros(0, bool)  # the groups whose last time is still the state's
        self.texts = np.zeros((0, len(columns)), object)  # each group's last time, as written

    @property
    def day_first(self) -> bool | None:
        return next(iter(self._last)) if len(self._last) == 1 else None

    def resume(self, state: str, texts: Sequence[Sequence[str]], day_first: bool | None) -> None:
        """Start from the times at which the groups stand in the file `state`."""
        self._state, self._stored = state, np.ones(len(texts), bool)
        self._last = {first: last for first, last in self._last.items() if day_first != (not first)}
        if texts:
            self.texts = np.array(texts, object)
            cells = [pl.Series(column, dtype=pl.String) for column in zip(*texts)]
            self._last = self._read(cells, lambda _: state)

    def check(self, batch: Batch, arrivals: Arrivals) -> None:
        """Fail on a batch's first row that is out of order, once every reading has such a row."""
        cells = [self._cells(batch, column) for column in self._columns]
        groups, ends = arrivals.groups, arrivals.starts + arrivals.sizes - 1
        self._stored = grown(self._stored, groups[-1] + 1)
        self.texts, found = grown(self.texts, groups[-1] + 1), []
        for first, times in self._read(cells, batch.place).items():
            last = self._last[first] = grown(self._last[first], groups[-1] + 1)
            times = times.take(arrivals.order, axis=0)
            before = np.roll(times, 1, axis=0)
            before[arrivals.starts] = last[groups]
            earlier, same = _compared(times, before)
            earlier[arrivals.starts] |= same[arrivals.starts] & self._stored[groups]
            earlier[arrivals.starts] &= arrivals.before > 0
            last[groups] = times[ends]
            if first not in self._faults and len(at := np.flatnonzero(earlier)):
                place = int(at[arrivals.order[at].argmin()])
                found.append((arrivals.order[place], first, place))
        for _, first, place in sorted(found):
            self._faults[first] = self._fault(batch, cells, arrivals, place)
        if len(self._faults) == len(self._last):
            raise DataError([*self._faults.values()][-1])
        self._stored[groups], self.texts[groups] = False, _texts(cells, arrivals.order[ends])

    def conclude(self) -> None:
        """Fail if the rows are in order only by a reading of their dates that nothing confirms."""
        for first, fault in self._faults.items():
            raise DataError(
                f"{fault}. That is so if the {_FIRST[first]} comes first, which no date rules out; "
                f"if the {_FIRST[not first]} does, write the dates as year-month-day"
            )

    def _cells(self, batch: Batch, column: int) -> pl.Series:
        cells = batch.frame.get_column(slot(column))
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
            name = quoted(self._columns[column])
            raise DataError(
                f"{option('time')}: {name} has the type {cells.dtype}, which is no time"
            )
        return cells.dt.total_nanoseconds() if cells.dtype == pl.Duration else cells

    def _read(self, cells: list[pl.Series], place: Callable[[int], object]) -> dict[bool, Integers]:
        """The times by each reading that these cells leave possible."""
        read: dict[int, dict[bool, Times]] = {}
        for (column, name), own in zip(self._columns.items(), cells):
            read[column] = readings = read_times(own)
            kinds = {first: readings[first].kind for first in self._last}
            kind = self._kinds.setdefault(column, max(int(k[0]) for k in kinds.values()))
            odd = {first: (k != kind) | (k < 0) for first, k in kinds.items()}
            if all(rows.any() for rows in odd.values()):
                row, first = max((int(rows.argmax()), first) for first, rows in odd.items())
                problem = _unreadable(_texts([own], [row])[0, 0], readings, row, first, kind)
                raise DataError(f"{place(row)}, column {quoted(name)}: {problem}")
            for first in (first for first, rows in odd.items() if rows.any()):
                del self._last[first]
                self._faults.pop(first, None)
        columns = sorted(read, key=lambda column: self._kinds[column] == CLOCK)
        return {
            first: np.column_stack([part for column in columns for part in read[column][first][1:]])
            for first in self._last
        }

    def _fault(self, batch: Batch, cells: list[pl.Series], arrivals: Arrivals, at: int) -> str:
        """What is wrong with the row that stands at this place among the sorted ones."""
        member = arrivals.starts.searchsorted(at, "right") - 1
        group, row = int(arrivals.groups[member]), int(arrivals.order[at])
        is_first = at == arrivals.starts[member]
        texts = _texts(cells, arrivals.order[[at, at - 1]])
        time, last = (
            quoted(" ".join(t)) for t in (texts[0], self.texts[group] if is_first else texts[1])
        )
        start = f"{batch.place(row)}: the time {time}{self._of_group(group)}"
        if is_first and self._stored[group]:
            return (
                f"{start} is no later than {last}, which {self._state} has reached; this input is "
                "already done, in whole or in part. Give only later rows, or start another state"
            )
        series = "" if self._of_group(group) else f", or name each row's series with {option('by')}"
        return f"{start} goes backwards from {last}; sort the rows with the oldest first{series}"


def _compared(times: Integers, others: Integers) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which times are earlier than the others, and which are the same."""
    earlier, same = np.zeros(len(times), bool), np.ones(len(times), bool)
    for part, other in zip(times.T, others.T):
        earlier |= same & (part < other)
        same &= part == other
    return earlier, same


def _texts(cells: list[pl.Series], rows: Sequence[int] | NDArray[np.intp]) -> NDArray[np.object_]:
    texts = [as_text(column.gather(np.asarray(rows))).fill_null("").to_list() for column in cells]
    return np.array(texts, object).T


def _unreadable(text: str, readings: dict[bool, Times], row: int, first: bool, usual: int) -> str:
    """Why a cell is no time of the column's `usual` kind, by one reading."""
    if not text.strip():
        return "the time is missing; fill it in, or drop the row"
    if (kind := readings[first].kind[row]) >= 0:
        return f"{quoted(text)} is {KINDS[kind]}, but an earlier time is {KINDS[usual]}"
    if readings[not first].kind[row] >= 0:
        return f"{quoted(text)} has its {_FIRST[not first]} first, unlike an earlier date"
    return f"{quoted(text)} is no date or time that normcli reads, as are {_SPELLINGS}"
