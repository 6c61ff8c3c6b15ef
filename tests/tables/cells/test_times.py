"""Times in their usual spellings, against Python's own calendar."""

import random
from datetime import UTC, date, datetime, time, timedelta

import polars as pl
import pytest

from normcli.tables.cells.times import CLOCK, DATE, NUMBER, PERIOD, ZONED_DATE, read_times

EPOCH = datetime(1970, 1, 1)
DATES = [
    "%Y-%m-%d", "%Y.%m.%d", "%Y/%-m/%-d", "%d/%m/%Y", "%-d.%-m.%Y", "%d-%m-%y", "%m/%d/%Y",
    "%-m/%-d/%y", "%d %b %Y", "%d-%b-%y", "%B %-d, %Y", "%a, %d %b %Y", "%d%b%Y", "%Y-%b-%d",
    "%Y-%m", "%b %Y", "%b-%y", "%m/%Y",
]  # fmt: skip
CLOCKS = ["", " %H:%M", "T%H:%M:%S", " %-H:%M:%S.%f", " %I:%M:%S %p", ", %-I%p", "  %H:%M:%S,%f"]
WHOLE = [date + clock for date in DATES for clock in (CLOCKS if "d" in date else [""])]


OTHERS = [
    "%Y%m%d %H%M%S", "%Y%m%dT%H%M%S", "%Y%m%d %H:%M", "%Y年%-m月%-d日 %H:%M",
    "%a %b %d %H:%M:%S %Y",
]  # fmt: skip


@pytest.mark.parametrize("form", [*WHOLE, *OTHERS])
def test_a_spelling_of_dates(form):
    draw = random.Random(form)
    texts = [(EPOCH + timedelta(days=draw.uniform(0, 30_000))).strftime(form) for _ in range(200)]
    times = read_times(pl.Series(texts), day_first=not form.lstrip("%-").startswith("m"))
    expected = [datetime.strptime(text, form.replace("%-", "%")) - EPOCH for text in texts]
    assert set(times.kind) == {DATE}
    assert times.whole.tolist() == [span // timedelta(seconds=1) for span in expected]
    assert times.fraction.tolist() == [span.microseconds * 10**12 for span in expected]


def one(cell, dtype=None):
    return tuple(int(part[0]) for part in read_times(pl.Series([cell], dtype=dtype)))


def test_zones_and_types_give_the_same_instant():
    noon = datetime(2024, 3, 1, 12, 0, 0, 250_000, UTC)
    instant = ZONED_DATE, int(noon.timestamp()), 25 * 10**16
    for ending in ["12:00:00.25Z", "13:00:00.25+01:00", "06:30:00.25 -0530", "12:00:00.25 UTC"]:
        assert one(f"2024-03-01 {ending}") == instant
    assert one("2024-03-01 7:00:00.25 AM EST") == instant
    assert one("Fri Mar  1 13:00:00 CET 2024")[:2] == instant[:2]
    for unit in ("ms", "us", "ns"):
        assert one(noon, pl.Datetime(unit, "Asia/Tokyo")) == instant
    assert one(date(1969, 12, 31)) == one(" 1969-12-31 ") == one("30.12.1969 24:00")
    assert one(time(21, 30)) == one("9:30 PM") == (CLOCK, 77_400, 0)
    assert one("2024-03-01 00:00:00.000000001")[2] == 10**9


def test_numbers_and_periods():
    assert one(2**62 + 1) == one(str(2**62 + 1)) == (NUMBER, 2**62 + 1, 0)
    assert one(-1.75) == one("-1,75") == (NUMBER, -2, 25 * 10**16)
    assert one("2024Q2") == one("Q2 2024") == one("2024-M02") == (PERIOD, 202402, 0)


@pytest.mark.parametrize(
    "text",
    ["", None, "soon", "nan", "2023-02-29", "2024-13-01", "25:00", "13:00 pm", "12/05", "24-jan",
     "2024-01-02 10:61", "2023-02-29 10:00:00",
     "2024-01-02 10:00 IST", "1e30", "mon"],
)  # fmt: skip
def test_what_is_no_time(text):
    for day_first in (True, False):
        assert read_times(pl.Series([text], dtype=pl.String), day_first).kind.tolist() == [-1]
