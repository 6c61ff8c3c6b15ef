"""The cells of the time columns as rows of integers, which compare as the times do."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normcli.arrays import Indices
from normcli.columns.cell_text import as_text
from normcli.columns.times import CLOCK, DATE, KINDS, Integers, Times, read_times
from normcli.errors import PLACE, DataError, Finding, Place, option, quoted
from normcli.formats.batch import Batch, slot

FIRST = {True: "day", False: "month"}  # of a date like 01/02/2024, by each reading
_SPELLINGS = "2024-01-31 09:30:00, 31/01/2024, 9:30 or 1706693400"
_HOUR, _DAY = 3600, 86_400
_MONTHS_OF_A_CHANGE = (3, 4, 9, 10, 11)  # in either hemisphere


class TimeCells:
    """Reads times by both `readings` of a date like 01/02/2024, until a cell rules one out."""

    def __init__(self, columns: dict[int, str], strict: bool) -> None:
        """`columns` has names by position. Unless `strict`, a row may be without a time."""
        self.columns, self.strict = columns, strict
        self.readings = [True, False]  # whether the day comes first
        self._kinds: dict[int, int] = {}

    def of(self, batch: Batch) -> list[pl.Series]:
        """The time columns of a batch."""
        found = []
        for column, name in self.columns.items():
            cells = batch.frame.get_column(slot(column))
            if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
                raise DataError(
                    f"{option('time')}: {quoted(name)} has the type {cells.dtype}, which is no time"
                )
            found.append(cells.dt.total_nanoseconds() if cells.dtype == pl.Duration else cells)
        return found

    def read(
        self, cells: list[pl.Series], place: Callable[[int], Place]
    ) -> tuple[dict[bool, Integers], NDArray[np.bool_]]:
        """The times by each reading that is still possible, and which rows have a time."""
        read, known = {}, np.ones(len(cells[0]), bool)
        for (column, name), own in zip(self.columns.items(), cells):
            read[column] = readings = read_times(own)
            kinds = np.array([readings[first].kind for first in self.readings])
            if self._kinds.get(column, -1) < 0:
                best = kinds.max(axis=0)
                usual = best[0] if self.strict else np.bincount(best + 1, best >= 0).argmax() - 1
                self._kinds[column] = int(usual)
            fits = (kinds == self._kinds[column]) & (kinds >= 0)
            known &= self.strict | fits.any(axis=0)
            odd = {first: ~rows & known for first, rows in zip(self.readings, fits)}
            if all(rows.any() for rows in odd.values()):
                row, first = max((int(rows.argmax()), first) for first, rows in odd.items())
                text = texts_of([own], [row])[0, 0]
                problem = _unreadable(text, readings, row, first, self._kinds[column])
                raise DataError(f"{PLACE}, column {quoted(name)}: {problem}", place=place(row))
            self.readings = [first for first, rows in odd.items() if not rows.any()]
        columns = sorted(read, key=lambda column: self._kinds[column] == CLOCK)
        parts = {first: [p for c in columns for p in read[c][first][1:]] for first in self.readings}
        return {first: np.column_stack(own) for first, own in parts.items()}, known

    def local_seconds(self, times: Integers) -> Integers | None:
        """The seconds since 1970 of times that have a date and no zone."""
        is_local = sorted(self._kinds.values()) in ([DATE], [DATE, CLOCK])
        return times[:, ::2].sum(axis=1) if is_local else None

    @property
    def name(self) -> str:
        """The column that a finding on the time is about."""
        return next(iter(self.columns.values()))

    def repeated_hour(self, time: Sequence[str], place: Place) -> Finding:
        """The stop for a local time that may have come twice, since the clocks went back."""
        message = (
            f"repeated-hour ({PLACE}: the time {quoted(' '.join(time))} lies in an hour that comes "
            "twice as the clocks go back); no sort can tell the two apart, so write the times in "
            "UTC or with their offsets, as in 02:30+01:00"
        )
        return Finding("repeated-hour", message, self.name, level="stop", place=place)


def signs(times: Integers, others: Integers) -> NDArray[np.int8]:
    """-1 where a time is earlier than the other, 0 where it is the same, and else 1."""
    result = np.zeros(len(times), np.int8)
    for part, other in zip(times.T, others.T):
        result += (result == 0) * ((part > other).view(np.int8) - (part < other).view(np.int8))
    return result


def sortable(times: Integers) -> NDArray[np.bytes_]:
    """Each row of integers as one string of bytes. These sort as the rows do."""
    unsigned = np.ascontiguousarray(times.view(np.uint64) ^ np.uint64(1 << 63), ">u8")
    return unsigned.view(f"S{8 * times.shape[1]}").ravel()


def within_a_clock_change(seconds: Integers, others: Integers) -> NDArray[np.bool_]:
    """Which pairs of local times lie within an hour, on a night when clocks may be put back."""
    days, clock = np.divmod(np.minimum(seconds, others) + _HOUR, _DAY)  # some change at midnight
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12 + 1
    that_night: NDArray[np.bool_] = (days % 7 == 3) & (clock < 5 * _HOUR)  # a Sunday
    return that_night & np.isin(months, _MONTHS_OF_A_CHANGE) & within_an_hour(seconds, others)


def within_an_hour(seconds: Integers, others: Integers) -> NDArray[np.bool_]:
    return abs(seconds - others) <= _HOUR


def texts_of(cells: list[pl.Series], rows: Sequence[int] | Indices) -> NDArray[np.object_]:
    """The times in some rows as they were written, in a matrix of rows by columns."""
    texts = [as_text(column.gather(np.asarray(rows))).fill_null("").to_list() for column in cells]
    return np.array(texts, object).T


def _unreadable(text: str, readings: dict[bool, Times], row: int, first: bool, usual: int) -> str:
    """Why a cell is no time of the column's `usual` kind, by one reading."""
    if not text.strip():
        return "the time is missing; fill it in, or drop the row"
    if (kind := readings[first].kind[row]) >= 0:
        return f"{quoted(text)} is {KINDS[kind]}, but an earlier time is {KINDS[usual]}"
    if readings[not first].kind[row] >= 0:
        return f"{quoted(text)} has its {FIRST[not first]} first, unlike an earlier date"
    return f"{quoted(text)} is no date or time that normcli reads, as are {_SPELLINGS}"
