"""Which columns hold the time by which rows are ordered, and how their dates are read."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

import numpy as np
import polars as pl

from normcli.arrays import Indices
from normcli.columns import roles
from normcli.errors import Contradiction, option, quoted
from normcli.scaling.summaries.groups import order_by_group
from normcli.tables.cells.cell_text import as_text
from normcli.tables.cells.keys import KeyIndex
from normcli.tables.cells.times import CLOCK, NUMBER, Times, has_two_readings, is_date, read_times
from normcli.tables.chosen_rows import pass_over
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.inference import can_reread
from normcli.tables.schema import Field, Schema
from normcli.tables.table import Table

_PLAIN_NAME = re.compile(r"date|time|date ?time|time ?stamp|ts|ds|dt|day|week|month|period")
TIME_NAME = re.compile(r"date|(date ?)?time|time ?stamp")
# A date under such a name says when something else happened, or will.
_OTHER_EVENT = re.compile(r"birth|\b(born|dob|due|expir\w*|matur\w*|deadline|hired?|founded)\b")
# The names of columns that may divide a year, and a day, coarsest first, with their greatest value.
PARTS_OF_A_YEAR = {"quarter|qtr|month|mon|mo|week": 53, "day": 31}
PARTS_OF_A_DAY = {"hour|hr": 24, "minute|min": 59, "second|sec": 60}
_CLOCK_NAME = r".*(time|clock|hour).*"
_SURE_PARTS = ("quarter", "month", "week", "hour", "time")  # where `hr` may be a heart rate
DATE_ORDERS = f"{option('date_order', 'day-first')} or {option('date_order', 'month-first')}"
_MOSTLY = 0.8
_STEPS_THAT_TELL = 6  # so many steps are hardly all one way by chance


def plain_name(name: str) -> str:
    """A column's name in lower case, with spaces between its words."""
    return " ".join(roles.words_of(name))


class _FirstRows:
    """The first rows of the columns that could be the time, with the group of each row."""

    def __init__(self, head: Batch, names: dict[int, str], keys: Sequence[int]) -> None:
        self.names, self._frame = names, head.frame
        self.groups = KeyIndex().find_or_add(head.keys(keys), head.frame.height).to_numpy()

    def times(self, column: int) -> Times:
        cells = self._frame[slot(column)]
        return read_times(cells, date_order(cells)[0])

    def steps(self, column: int, groups: Indices | None = None) -> Indices:
        """The sign of each change of time from one row to the next in its group."""
        times, groups = self.times(column), self.groups if groups is None else groups
        known = np.flatnonzero(times.kind >= 0)
        rows = known[order_by_group(groups[known])]
        whole, fraction = np.sign(np.diff([times.whole[rows], times.fraction[rows]]))
        signs = np.where(whole, whole, fraction)
        return np.asarray(signs[(np.diff(groups[rows]) == 0) & (signs != 0)])

    def orderliness(self, column: int, groups: Indices | None = None) -> tuple[float, int]:
        """The share of the changes of time that go the usual way, and how many there are."""
        steps = self.steps(column, groups)
        return (len(steps) + abs(steps.sum())) / max(1, 2 * len(steps)), len(steps)

    def holds_dates(self, column: int) -> bool:
        return is_date(next(iter(as_text(self._frame[slot(column)].drop_nulls()[:1])), ""))

    def is_year(self, column: int) -> bool:
        """The year in which a house was built is no time of its row, and is in no order."""
        if self.names[column] != "year":
            return False
        years = self.times(column).whole
        return ((years > 1000) & (years < 2200)).mean() > 0.5 and self.orderliness(column)[
            0
        ] > _MOSTLY

    def only_falls(self, column: int) -> bool:
        """Whether whole numbers, or anything under a name such as `time`, only ever go down."""
        is_named = TIME_NAME.fullmatch(self.names[column])
        if not is_named:
            numbers = self._frame[slot(column)].cast(pl.Float64, strict=False).drop_nulls()
            if not len(numbers) or (numbers != numbers.round()).any():
                return False
        steps = self.steps(column)
        return len(steps) >= (4 if is_named else _STEPS_THAT_TELL) and steps.max() < 0

    def finer_columns(self, column: int) -> list[int]:
        """The columns that tell rows of one year or one day apart, such as `month` or `hour`."""
        times = self.times(column)
        is_day = (times.whole < 1e8) if times.kind.max() == NUMBER else times.whole % 86_400 == 0
        if not is_day.all():
            return []
        moments = np.unique([self.groups, times.whole], axis=1, return_inverse=True)[1].ravel()

        def part(pattern: str, greatest: int | None, is_first: bool) -> list[int]:
            """A column of numbers up to the `greatest`, or (None) of times of day, if any."""
            for other, name in self.names.items():
                if other == column or not re.fullmatch(pattern, name):
                    continue
                parts = self.times(other)
                fits = parts.kind == CLOCK
                if greatest:
                    fits = (
                        (parts.kind == NUMBER) & (parts.whole <= greatest) & (parts.fraction == 0)
                    )
                is_sure = name in _SURE_PARTS or not is_first
                if fits.mean() > _MOSTLY and (
                    is_sure or self.orderliness(other, moments)[0] > _MOSTLY
                ):
                    return [other]
            return []

        def parts(patterns: dict[str, int]) -> list[int]:
            found = (part(*each, not at) for at, each in enumerate(patterns.items()))
            return [other for [other] in takewhile(bool, found)]

        days = parts(PARTS_OF_A_YEAR) if self.names[column] == "year" else []
        if self.names[column] == "year" and len(days) < len(PARTS_OF_A_YEAR):
            return days
        return days + (part(_CLOCK_NAME, None, True) or parts(PARTS_OF_A_DAY))


def evident_time_columns(
    head: Batch,
    names: Sequence[str],
    schema: Schema,
    free: Collection[int],
    keys: Sequence[int],
    dates_only: bool = False,
) -> list[int]:
    """Those of the `free` columns that hold the time, coarsest first, or none.

    Among several that have the role of a time, it takes one with a plain name such as `date`, and
    else the one whose rows are most nearly in order, either way. Failing that, and unless it is
    for `dates_only`, it takes whole numbers that only fall.
    """
    usable = {
        column: plain_name(names[column])
        for column in free
        if not (
            head.frame[slot(column)].dtype.is_nested()
            or _OTHER_EVENT.search(plain_name(names[column]))
        )
        and head.frame[slot(column)].dtype not in (pl.Binary, pl.Object)
    }
    if not (usable and head.frame.height):
        return []
    rows = _FirstRows(head, usable, keys)
    found = [
        column
        for column in usable
        if (schema[column].role == "time" and rows.times(column).kind.max() != CLOCK)
        or (schema[column].reason == roles.CATEGORY and rows.holds_dates(column))
        or rows.is_year(column)
    ]
    numeric = (c for c in usable if schema[c].role != "category" or TIME_NAME.fullmatch(usable[c]))
    if not (found or dates_only):
        found = [column for column in numeric if rows.only_falls(column)]
    if not found:
        return []
    best = max(found, key=lambda c: (bool(_PLAIN_NAME.fullmatch(usable[c])), rows.orderliness(c)))
    return [best, *rows.finer_columns(best)]


def date_order(cells: pl.Series, steps_that_tell: int = 0) -> tuple[bool, str]:
    """Whether dates such as 01/02/2024 have their day first, and how well that is known.

    It is "proved" by a date such as 31/01, or if the question does not arise. It is "likely" if the
    other reading puts the dates in the same order but further apart, or in no order at all,
    over enough steps. Otherwise it is "open".
    """
    if not has_two_readings(cells):
        return True, "proved"
    dates = cells.cast(pl.String).drop_nulls().unique(maintain_order=True)
    day_first, month_first = read_times(dates, True), read_times(dates, False)
    if lead := int((day_first.kind >= 0).sum() - (month_first.kind >= 0).sum()):
        return lead > 0, "proved"
    readings = [times.whole[times.kind >= 0] for times in (day_first, month_first)]
    if np.array_equal(readings[0].argsort(kind="stable"), readings[1].argsort(kind="stable")):
        return bool(np.ptp(readings[0]) <= np.ptp(readings[1])), "likely"
    in_order = [len(np.unique(np.sign(np.diff(seconds)))) == 1 for seconds in readings]
    is_telling = any(in_order) and not all(in_order) and len(dates) > steps_that_tell
    return in_order[0], "likely" if is_telling else "open"


def time_fields(
    table: Table,
    columns: Sequence[int],
    day_first: bool | None,
    earlier: Sequence[Sequence[str]],
    is_strict: bool,
    needs_all_rows: bool,
) -> dict[int, Field]:
    """The field of each time column. Unless `day_first` is given, its dates decide how it is read.

    `earlier` has rows of times from a state. A run that `is_strict` takes no order on a few steps.
    """
    fields = {}
    for place, column in enumerate(columns):
        order, certainty = bool(day_first), "proved"
        if day_first is None:
            stored = pl.Series([row[place] for row in earlier if place < len(row)], dtype=pl.String)
            for cells in _ever_more_dates(table, column, needs_all_rows):
                dates = (
                    pl.concat([stored, cells.cast(pl.String)])
                    if has_two_readings(cells)
                    else stored
                )
                order, certainty = date_order(dates, _STEPS_THAT_TELL * is_strict)
                if certainty == "proved":
                    break
            if certainty == "proved" and not has_two_readings(dates):
                fields[column] = Field(roles.DATE)
                continue
        if certainty == "open":
            raise Contradiction(
                f"{table.label}: dates such as {quoted(dates[-1])} may have their day or their "
                f"month first, and the order of the rows depends on that; pass {DATE_ORDERS}, "
                "or write them as year-month-day"
            )
        fields[column] = Field(roles.DATE, day_first=order, is_guess=certainty != "proved")
    return fields


def _ever_more_dates(table: Table, column: int, needs_all_rows: bool) -> Iterator[pl.Series]:
    """A column's first cells, then its full head, and at need the distinct cells of all rows."""
    schema = table.plain_schema()
    if table.stored([column]):
        yield table.head([column], schema.style).frame[slot(column)]
        yield table.head([column], schema.style, full=True).frame[slot(column)]
    else:
        yield pl.Series([source.partitions.get(table.names[column]) for source in table.sources])
    if (needs_all_rows or table.is_second_attempt) and can_reread(table.data):
        dates = pl.Series(dtype=pl.String)
        with table.reopened() as again:
            for batch in pass_over(again, schema, [], [column]):
                days = batch.frame[slot(column)].cast(pl.String).str.replace(r"[ T,]+\d+:.*", "")
                dates = pl.concat([dates, days]).unique(maintain_order=True)
        yield dates
