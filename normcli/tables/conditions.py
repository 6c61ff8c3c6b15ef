"""Which rows of a batch meet a condition such as `day < 2024-02-01`."""

import operator
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normcli.columns.styles import PLAIN, NumberStyle
from normcli.errors import PLACE, DataError, UsageError, option, quoted
from normcli.options.rows import Condition
from normcli.tables.cells.cell_text import as_text
from normcli.tables.cells.numbers import is_missing, parse, without_markers
from normcli.tables.cells.times import (
    DATE,
    KINDS,
    NUMBER,
    ZONED_DATE,
    Times,
    has_two_readings,
    is_date,
    read_times,
)
from normcli.tables.formats.batch import Batch, slot

Mask = NDArray[np.bool_]
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.eq,  # and then negated, so that a missing cell differs from every value
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_DATE_IN_DIGITS = re.compile(r"((?:1[89]|2[01])[0-9]{2})([01][0-9])?([0-3][0-9])?")
_PART = re.compile(r"[0-9]+|[a-zA-Z]+")
_FIRST_CELLS = 5


@lru_cache(64)
def _as_number(text: str, style: NumberStyle) -> pl.Series:
    """A value as a plain number, or else as one in a file's own style, or null."""
    cell = pl.Series([text])
    return parse(cell, PLAIN, ())[0].fill_null(parse(cell, style, ())[0])


class _Span(NamedTuple):
    """The time in a condition. A year, a month or a day stands for all of its `seconds`."""

    start: Times
    seconds: int  # 0 for an instant

    def order_of(self, times: Times) -> Any:
        """Below 0 for each of the times that is earlier, 0 if it lies within, and else above 0."""
        after = times.whole - self.start.whole
        if self.seconds:
            return after // self.seconds
        return 2 * np.sign(after) + np.sign(times.fraction - self.start.fraction)


def _time_span(value: str) -> _Span | None:
    """What a condition's value means as a time, if anything."""
    text = value
    if digits := _DATE_IN_DIGITS.fullmatch(value):
        text = "-".join([digits[1], digits[2] or "01", *filter(None, [digits[3]])])
    readings = (read_times(pl.Series([text]), day_first) for day_first in (True, False))
    times = [time for time in readings if time.kind[0] > NUMBER]
    if not times:
        return None
    if times[0].whole != times[-1].whole:
        raise UsageError(
            f"{option('where')}: {quoted(value)} may have its day or its month first; write it as "
            "in 2024-01-31"
        )
    if times[0].kind[0] != DATE or ":" in text:
        return _Span(times[0], 0)
    unit = "Y" if digits and not digits[2] else "M" if len(_PART.findall(text)) < 3 else "D"
    end = times[0].whole.astype("datetime64[s]").astype(f"datetime64[{unit}]") + 1
    return _Span(times[0], int(end.astype("datetime64[s]").astype(np.int64)[0] - times[0].whole[0]))


def _holds_dates(cells: pl.Series) -> bool:
    """Whether a column's type, or else its first cell, is that of a date, and no mere number."""
    if cells.dtype.is_numeric():
        return False
    first = as_text(cells.drop_nulls()[:_FIRST_CELLS])
    return cells.dtype in (pl.Date, pl.Datetime) or any(map(is_date, first))


class RowTest:
    """A condition on one column. Its value decides whether numbers, times or text are compared."""

    def __init__(self, condition: Condition, column: int, na: Sequence[str]) -> None:
        self.condition, self.column, self._na = condition, column, na
        self._compare, self._value = _OPERATORS[condition.operator], pl.Series([condition.value])
        self._is_ordering = condition.operator not in ("=", "!=")
        self._time = _time_span(condition.value)

    def __call__(self, batch: Batch) -> Mask:
        cells = batch.text.get_column(slot(self.column))
        if cells.dtype.is_nested() or cells.dtype == pl.Binary:
            name = quoted(self.condition.column)
            raise UsageError(f"{option('where')} cannot compare {name}, which is nested or binary")
        number = _as_number(self.condition.value, batch.style)
        is_number = number.is_not_nan().any() and cells.dtype != pl.Boolean
        if self._time and (not is_number or _holds_dates(cells)):
            met = self._on_times(cells, self._time, batch)
        elif is_number:
            met = self._on_numbers(cells, number, batch)
        else:
            met = self._on_text(cells, batch)
        return ~met if self.condition.operator == "!=" else met

    def _on_text(self, cells: pl.Series, batch: Batch) -> Mask:
        value = self.condition.value
        texts = as_text(cells).fill_null("")
        if self._is_ordering:
            # Among numbers or times, a value that is neither has been mistyped.
            row = (texts.str.strip_chars() != "").arg_true()[:1]
            if len(row) and read_times(texts.gather(row).str.strip_chars()).kind[0] >= 0:
                self._refuse(batch, row, "text")
        distinct = texts.unique()  # usually few, and trimming each cell would be slow
        trimmed = distinct.str.strip_chars()
        if cells.dtype == pl.Boolean:
            value = {"1": "true", "0": "false"}.get(value, value)
        if value.lower() in ("true", "false"):
            trimmed, value = trimmed.str.to_lowercase(), value.lower()
        trimmed = trimmed.replace("", None) if self._is_ordering else trimmed
        wanted = distinct.filter(self._compare(trimmed, value))
        met: Mask = (
            texts == wanted[0] if len(wanted) == 1 else texts.is_in(wanted.implode())
        ).to_numpy()
        return met

    def _on_numbers(self, cells: pl.Series, number: pl.Series, batch: Batch) -> Mask:
        values = cells
        if not cells.dtype.is_numeric():
            values, others = parse(cells := as_text(cells), batch.style, self._na)
            if self._is_ordering:
                self._refuse(batch, others, "a number")
        # A Float32 column holds 0.1 as the nearest Float32.
        limit = (number.cast(values.dtype) if values.dtype.is_float() else number)[0]
        floats = without_markers(values, self._na, batch.style).to_numpy()
        met: Mask = self._compare(floats, limit)
        whole = self._value.cast(pl.Int128, strict=False)
        if abs(limit) >= 2**53 and whole.count() and not cells.dtype.is_float():
            exact = self._compare(cells.cast(pl.Int128, strict=False), whole)
            met = exact.fill_null(pl.Series(met)).to_numpy()
        return met

    def _on_times(self, cells: pl.Series, span: _Span, batch: Batch) -> Mask:
        time = span.start
        if cells.dtype.is_integer() or (cells.dtype.is_float() and span.seconds):
            cells = cells.cast(pl.Int64, strict=False).cast(pl.String)
        if cells.dtype == pl.String:
            gaps = cells.to_frame().select(is_missing(pl.first(), self._na)).to_series()
            digits = r"^([0-9]{4})([0-9]{2})([0-9]{2})$"
            cells = cells.set(gaps.fill_null(True), None).str.replace(digits, "$1-$2-$3")
        elif getattr(cells.dtype, "time_zone", None) and time.kind[0] != ZONED_DATE:
            cells = cells.dt.replace_time_zone(None)  # as the clocks of its own zone show it
        filled, results, faults = cells.is_not_null().to_numpy(), [], []
        for day_first in (True, False) if has_two_readings(cells) else (True,):
            times = read_times(cells, day_first)
            faults.append(np.flatnonzero(filled & (times.kind != time.kind[0])))
            if len(faults[-1]):
                continue
            results.append(filled & self._compare(span.order_of(times), 0))
        if not results:
            self._refuse(batch, max(faults, key=lambda rows: rows[0]), KINDS[time.kind[0]])
        for row in np.flatnonzero(results[0] != results[-1])[:1].tolist():
            raise DataError(
                f"{PLACE}: {quoted(cells[row])} may have its day or its month first, and "
                f"{option('where', self.condition.text)} depends on that; write the dates as in "
                "2024-01-31",
                place=batch.place(row),
            )
        met: Mask = results[0]
        return met

    def _refuse(self, batch: Batch, rows: Any, kind: str) -> None:
        """Fail on the first of some rows, whose cells are of another kind than the value."""
        for row in map(int, rows[:1]):
            cell = as_text(batch.text.get_column(slot(self.column))[row : row + 1])[0]
            raise DataError(
                f"{PLACE}: {quoted(cell)} cannot be compared with {kind}, as "
                f"{option('where', self.condition.text)} asks",
                place=batch.place(row),
            )
