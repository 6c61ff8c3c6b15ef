"""The cells of the time columns as rows of integers, which compare as the times do."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normcli.arrays import Indices
from normcli.errors import MEND, PLACE, Contradiction, DataError, Finding, Place, option, quoted
from normcli.tables.cells.cell_text import as_text
from normcli.tables.cells.times import CLOCK, DATE, KINDS, NUMBER, Integers, read_times
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.schema import Schema

_SPELLINGS = "2024-01-31 09:30:00, 31/01/2024, 9:30 or 1706693400"
_HOUR, _DAY = 3600, 86_400
_MONTHS_OF_A_CHANGE = (3, 4, 9, 10, 11)  # in either hemisphere


class TimeCells:
    """Reads the time columns of a schema, and holds each to one kind of time."""

    def __init__(self, schema: Schema, names: Sequence[str], strict: bool) -> None:
        """Unless `strict`, a row may be without a time."""
        self.columns = {column: names[column] for column in schema.time}
        self._schema, self.strict = schema, strict
        self.has_guessed_order = any(schema[column].is_guess for column in schema.time)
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
    ) -> tuple[Integers, NDArray[np.bool_]]:
        """The time of each row, and which rows have one."""
        read, known = {}, np.ones(len(cells[0]), bool)
        for column, column_cells in zip(self.columns, cells):
            read[column] = times = read_times(
                column_cells, self._schema[column].day_first is not False
            )
            kinds = times.kind
            if self._kinds.get(column, -1) < 0:
                usual = kinds[0] if self.strict else np.bincount(kinds + 1, kinds >= 0).argmax() - 1
                self._kinds[column] = int(usual)
            fits = (kinds == self._kinds[column]) & (kinds >= 0)
            if not fits.all():
                self._refuse_misfits(column, column_cells, np.flatnonzero(~fits), kinds, place)
            known &= fits
        columns = sorted(read, key=lambda column: self._kinds[column] == CLOCK)
        return np.column_stack([part for column in columns for part in read[column][1:]]), known

    def _refuse_misfits(
        self,
        column: int,
        cells: pl.Series,
        rows: Indices,
        kinds: Integers,
        place: Callable[[int], Place],
    ) -> None:
        """Fail on a date that has day and month the other way round, or if strict on any misfit."""
        field, name = self._schema[column], quoted(self.columns[column])
        is_swapped = read_times(cells.gather(rows), field.day_first is False).kind > kinds[rows]
        if not (is_swapped.any() or self.strict):
            return
        row = int(rows[0 if self.strict else is_swapped.argmax()])
        text = texts_of([cells], [row])[0, 0]
        if is_swapped[rows.searchsorted(row)]:
            first = "day" if field.day_first is False else "month"
            problem = f"{quoted(text)} has its {first} first"
            if field.is_guess or field.day_first is None:
                mend = {"date_order": f"{first}-first"}
                message = (
                    f"{PLACE}, column {name}: {problem}, as no earlier date showed; pass {MEND}"
                )
                raise Contradiction(message, place=place(row), mend=mend)
            problem += ", unlike an earlier date"
        elif not text.strip():
            problem = "the time is missing; fill it in, or drop the row"
        elif kinds[row] >= 0:
            usual = KINDS[self._kinds[column]]
            problem = f"{quoted(text)} is {KINDS[kinds[row]]}, but an earlier time is {usual}"
        else:
            problem = f"{quoted(text)} is no date or time that normcli reads, as are {_SPELLINGS}"
        raise DataError(f"{PLACE}, column {name}: {problem}", place=place(row))

    def local_seconds(self, times: Integers) -> Integers | None:
        """The seconds since 1970 of times that have a date and no zone."""
        is_local = sorted(self._kinds.values()) in ([DATE], [DATE, CLOCK])
        return times[:, ::2].sum(axis=1) if is_local else None

    @property
    def is_bare_number(self) -> bool:
        """Whether the time is one column of numbers, which could as well be measurements."""
        return list(self._kinds.values()) == [NUMBER]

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
