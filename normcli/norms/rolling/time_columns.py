"""Finding the columns that evidently hold each row's time, where the user has named none."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import compress, takewhile

import numpy as np
import polars as pl

from normcli.arrays import Indices
from normcli.columns.evidence import Evidence
from normcli.columns.keys import KeyIndex
from normcli.columns.non_measurements import are_dates
from normcli.columns.numbers import stacked
from normcli.columns.times import CLOCK, DATE, NUMBER, PERIOD, ZONED_DATE, Times, read_times
from normcli.errors import Finding, quoted
from normcli.formats.batch import Batch, slot
from normcli.summaries.groups import order_by_group
from normcli.tables.table import Table

_PLAIN_NAME = re.compile(r"date|time|date ?time|time ?stamp|ts|ds|dt|day|week|month|period")
_TIME_NAME = re.compile(r"date|(date ?)?time|time ?stamp")
_EPOCH_NAME = re.compile(r"\b(date|(date ?)?time|time ?stamp|ts|epoch|unix\w*|at)\b")
# A date under such a name says when something else happened, or will.
_OTHER_EVENT = re.compile(r"birth|\b(born|dob|due|expir\w*|matur\w*|deadline|hired?|founded)\b")
# The names of columns that may divide a year, and a day, coarsest first, with their greatest value.
PARTS_OF_A_YEAR = {"quarter|qtr|month|mon|mo|week": 53, "day": 31}
PARTS_OF_A_DAY = {"hour|hr": 24, "minute|min": 59, "second|sec": 60}
_CLOCK_NAME = r".*(time|clock|hour).*"
_SURE_PARTS = ("quarter", "month", "week", "hour", "time")  # where `hr` may be a heart rate
# Digits that begin with a year, or parts with marks between them, but no version such as 1.4.0.
_LIKE_A_DATE = (
    r"(?i)^\s*(19|20)\d{4,12}(\.0)?\s*$"
    r"|\d\d[-/: a-z]+\d|[\da-df-z][-/ ,]+\d\d|[a-z]{3}[-/ ]\d\d|\d\.\d+\.\d\d|^\d{4}\.\d+\."
)
_FIRST_LOOK = 32  # rows, which rule out most columns of text
_MOSTLY = 0.8


def words_of(name: str) -> str:
    """A column's name in lower case, with spaces between its words."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()


def evident_time_columns(table: Table, keys: Sequence[int], scaled: Collection[int]) -> list[int]:
    """The columns that hold the time by the first rows, coarsest first, or none.

    Among several columns of dates it takes one with a plain name such as `date`, and else the one
    whose rows are most nearly in order, either way. `keys` and `scaled` columns are no time.
    """
    names = [words_of(name) for name in table.first.names]
    free = [c for c, name in enumerate(names) if c not in {*keys, *scaled}]
    free = [c for c in free if table.kinds[c] != "vector" and not _OTHER_EVENT.search(names[c])]
    if not free:
        return []
    own_keys = [column for column in keys if column < len(names)]
    head = table.first.head(sorted([*free, *own_keys]))
    if not head.frame.height:
        return []
    groups = KeyIndex().find_or_add(head.keys(own_keys), head.frame.height).to_numpy()
    found = {}
    for column in _like_times(head, free, names):
        readings = read_times(head.frame[slot(column)]).values()
        found[column] = max(((*_orderliness(t, groups), t) for t in readings), key=_fitness)
    found = {c: own for c, own in found.items() if _is_time(names[c], own[2], own[0])} or {
        c: own for c, own in found.items() if _runs_back(names[c], own[2], groups)
    }
    if not found:
        return []
    best = max(found, key=lambda c: (bool(_PLAIN_NAME.fullmatch(names[c])), *found[c][:2]))
    return [best, *_finer_columns(head, best, found[best][2], groups, {c: names[c] for c in free})]


def unread_times(names: Sequence[str], texts: Mapping[int, Evidence]) -> Iterator[Finding]:
    """A warning for each column under a name such as `date` whose text has digits, but no time."""
    for column, evidence in texts.items():
        is_named = _TIME_NAME.fullmatch(words_of(names[column]))
        if is_named and evidence.labels and evidence.first_text:
            _, cell = evidence.first_text
            if read_times(pl.Series([cell]))[True].kind[0] < 0:
                message = (
                    f"unread-time ({quoted(cell)} was not read as a time, so the order of the "
                    "rows is unchecked); write it as in 2024-01-31 09:30"
                )
                yield Finding("unread-time", message, names[column])


def _like_times(head: Batch, columns: Sequence[int], names: Sequence[str]) -> list[int]:
    """The columns that deserve a closer look. It takes a few calls, however many there are."""
    dtypes = dict(zip(head.frame.columns, head.frame.dtypes))
    dated = [c for c in columns if dtypes[slot(c)] in (pl.Date, pl.Datetime)]
    spelled = [c for c in columns if _holds_text_or_numbers(dtypes[slot(c)])]
    named = [c for c in spelled if _EPOCH_NAME.search(names[c]) or names[c] == "year"]
    if not spelled:
        return dated
    cells = stacked(c.cast(pl.String) for c in head.frame[:_FIRST_LOOK][list(map(slot, spelled))])
    hits = cells.str.contains(_LIKE_A_DATE).fill_null(False).to_numpy().reshape(len(spelled), -1)
    return sorted({*dated, *named, *compress(spelled, np.asarray(hits.any(axis=1)))})


def _holds_text_or_numbers(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.String, pl.Categorical, pl.Enum)


def _steps(times: Times, groups: Indices) -> Indices:
    """The sign of each step from one time to the next in its group."""
    known = np.flatnonzero(times.kind >= 0)
    rows = known[order_by_group(groups[known])]
    whole, fraction = np.sign(np.diff([times.whole[rows], times.fraction[rows]]))
    signs = np.where(whole, whole, fraction)
    return np.asarray(signs[np.diff(groups[rows]) == 0])


def _orderliness(times: Times, groups: Indices) -> tuple[float, int]:
    """The share of the changes of time that go the usual way, and how many changes there are."""
    steps = _steps(times, groups)
    changes = np.count_nonzero(steps)
    return (changes + abs(steps.sum())) / max(1, 2 * changes), int(changes)


def _fitness(reading: tuple[float, int, Times]) -> tuple[int, float]:
    return int((reading[2].kind >= 0).sum()), reading[0]


def _is_time(name: str, times: Times, orderly: float) -> bool:
    """Whether most cells are dates, or numbers that can only be dates, epoch times or years."""
    if np.isin(times.kind, (DATE, ZONED_DATE, PERIOD)).mean() > 0.5:
        return True
    is_number = times.kind == NUMBER
    if is_number.mean() <= 0.5:
        return False
    values = times.whole[is_number] + (times.fraction[is_number] > 0) / 2
    seconds = values / 1000 ** np.floor(np.log10(max(values[0], 1e8) / 1e8) / 3)
    is_epoch = _EPOCH_NAME.search(name) and seconds.min() > 3e8 and seconds.max() < 4e9
    # The year in which a house was built is no time of its row, and is in no order.
    is_year = name == "year" and values.min() > 1000 and values.max() < 2200 and orderly > _MOSTLY
    return bool(is_epoch or is_year or are_dates(name, values))


def _runs_back(name: str, times: Times, groups: Indices) -> bool:
    """Whether a `time` of day, or in any unit, only falls. One that rises may begin anew."""
    if not _TIME_NAME.fullmatch(name):
        return False
    steps = _steps(times, groups)
    return bool(np.count_nonzero(steps) >= 4 and steps.max() <= 0)


def _finer_columns(
    head: Batch, column: int, times: Times, groups: Indices, names: dict[int, str]
) -> list[int]:
    """The columns that tell rows of one year or one day apart, such as `month` or `hour`."""
    is_year = names[column] == "year"
    if times.kind.max() == NUMBER:
        is_day = bool((times.whole < 1e8).all())
    else:
        is_day = not (times.whole % 86_400).any()
    if not is_day:
        return []
    moments = np.unique([groups, times.whole], axis=1, return_inverse=True)[1].ravel()

    def part(pattern: str, greatest: int | None, is_first: bool) -> list[int]:
        """A column of numbers up to the `greatest`, or (None) of times of day, if there is one."""
        for c in (c for c in names if c != column and re.fullmatch(pattern, names[c])):
            if (cells := head.frame[slot(c)]).dtype.is_nested() or cells.dtype == pl.Object:
                continue
            own = read_times(cells)[True]
            fits = own.kind == CLOCK
            if greatest:
                fits = (own.kind == NUMBER) & (own.whole <= greatest) & (own.fraction == 0)
            is_sure = names[c] in _SURE_PARTS or not is_first
            if fits.mean() > _MOSTLY and (is_sure or _orderliness(own, moments)[0] > _MOSTLY):
                return [c]
        return []

    def parts(patterns: dict[str, int]) -> list[int]:
        found = (part(*each, not at) for at, each in enumerate(patterns.items()))
        return [c for [c] in takewhile(bool, found)]

    days = parts(PARTS_OF_A_YEAR) if is_year else []
    if is_year and len(days) < len(PARTS_OF_A_YEAR):
        return days
    return days + (part(_CLOCK_NAME, None, True) or parts(PARTS_OF_A_DAY))
