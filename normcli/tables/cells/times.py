"""Dates, times and step numbers in their usual spellings, as integers that sort as they do."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Integers = NDArray[np.int64]

# Times of two kinds cannot be compared. A cell that is none of these has the kind -1.
KINDS = ("a number", "a date", "a date with a time zone", "a time of day", "a period")
NUMBER, DATE, ZONED_DATE, CLOCK, PERIOD = range(len(KINDS))

_DAY, _FRACTION_DIGITS = 86_400, 18
_TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# The hours by which zones are ahead of UTC. The American ones are those of RFC 822.
_ZONES = {
    "z": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6,
    "pst": -8, "pdt": -7, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "kst": 9,
    "aest": 10, "aedt": 11,
}  # fmt: skip
_PART = rf"[0-9]{{1,4}}|(?:{'|'.join(_MONTHS)})[a-z]*"
_DATE_AND_CLOCK = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    rf"(?:(?<a>{_PART})[-/. ]+(?<b>{_PART})(?:[-/., ]+(?<c>[0-9]{{1,4}}))?)?"
    r"(?:(?:^|[t _,:]+)(?<hour>[0-9]{1,2})"
    r"(?::(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9]|60)(?:[.,](?<fraction>[0-9]+))?)?)?"
    rf" *(?<half>[ap]m)? *(?<zone>{'|'.join(_ZONES)})?"
    r"(?:(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
# Other spellings become those: 20240102 093000, 02jan2024, q1 2024, 2024年1月2日 and C's ctime.
_RESPELLINGS = {
    r"^([0-9]{4}) ?[年년] ?([0-9]{1,2}) ?[月월] ?([0-9]{1,2}) ?[日일]": "$1-$2-$3",
    r"^(?:[a-z]{3} )?([a-z]{3} +[0-9]{1,2}) ([0-9:]{8}(?: [a-z]{3,4})?) ([0-9]{4})$": "$1 $3 $2",
    r"^([0-9]{4})([0-9]{2})([0-9]{2})([t _]+[0-9]{1,2}:)": "$1-$2-$3$4",
    r"^([0-9]{4})-?([0-9]{2})-?([0-9]{2})[t _]([0-9]{2})([0-9]{2})([0-9]{2})": "$1-$2-$3 $4:$5:$6",
    r"^([0-9]{1,2})([a-z]{3})([0-9])": "$1-$2-$3",
    r"^(q[1-4])[-/ ]?([0-9]{4})$": "$2$1",
}
_ISO = r"^(19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}[T ]([01][0-9]|2[0-3])(:[0-5][0-9]){2}(\.[0-9]{1,9})?$"
_ISO_DATE = re.compile(r"\s*(1[89]|2[01])\d\d-[01]\d-[0-3]\d($|[T ])")
# Parts with marks between them, but no version such as 1.4.0.
_LIKE_A_DATE = re.compile(
    r"\d\d[-/: a-z年년]+\d|[\da-df-z][-/ ,]+\d\d|[a-z]{3}[-/ ]\d\d|\d\.\d+\.\d\d|^\d{4}\.\d+\.",
    re.IGNORECASE,
)
_DAY_AND_MONTH = r"^\s*(?:\p{L}{3,},? +)?[0-9]{1,2}[-/. ]+[0-9]{1,2}[-/., ]+[0-9]{2}"
_PERIOD = r"^(?<year>[0-9]{4})[- ]?[qmwh](?<number>[0-9]{1,2})$"


class Times(NamedTuple):
    """Those of a column. Times sort by their `whole` part, and then by their `fraction`."""

    kind: Integers
    whole: Integers
    fraction: Integers


def is_date(cell: str) -> bool:
    """Whether a text is a date, perhaps with a time, or a period such as 2024Q1."""
    if _ISO_DATE.match(cell) or not _LIKE_A_DATE.search(cell):  # the full test takes long to start
        return bool(_ISO_DATE.match(cell))
    kinds = (read_times(pl.Series([cell]), day_first).kind[0] for day_first in (True, False))
    return any(kind in (DATE, ZONED_DATE, PERIOD) for kind in kinds)


def has_two_readings(cells: pl.Series) -> bool:
    """Whether any cell is written as 01/02/2024 is, with its day or else its month first."""
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    return bool(cells.cast(pl.String).str.contains(_DAY_AND_MONTH).any())


def read_times(cells: pl.Series, day_first: bool = True) -> Times:
    """The times in a column of any type. `day_first` says how to read a date such as 01/02/2024."""
    dtype = cells.dtype
    if dtype.is_integer() or dtype.is_float() or dtype == pl.Duration:
        times = _numbers(cells.dt.total_nanoseconds() if dtype == pl.Duration else cells)
    elif dtype.is_temporal():
        ticks = cells.to_physical().fill_null(0).to_numpy().astype(np.int64)
        rate = _TICKS_PER_SECOND[getattr(dtype, "time_unit", "ns")]
        whole, rest = (ticks * _DAY, ticks * 0) if dtype == pl.Date else np.divmod(ticks, rate)
        kind = CLOCK if dtype == pl.Time else ZONED_DATE if getattr(dtype, "time_zone", 0) else DATE
        kinds = np.where(cells.is_null().to_numpy(), -1, kind)
        times = Times(kinds, whole, rest * (10**_FRACTION_DIGITS // rate))
    else:
        times = _from_text(cells.cast(pl.String).fill_null(""), day_first)
    return times


def _numbers(cells: pl.Series) -> Times:
    """Whole numbers stay exact, since a float cannot tell two epoch nanoseconds apart."""
    if cells.dtype.is_float() and cells.dtype != pl.Float64:
        cells = cells.cast(pl.String)  # so that a Float32 0.3 is the 0.3 of a CSV or a state file
    floats = cells.cast(pl.Float64, strict=False).to_numpy()
    usable = abs(floats) < 2.0**63
    floats = np.where(usable, floats, 0.0)
    whole, exact = np.floor(floats), None if cells.dtype.is_float() else cells
    fraction = ((floats - whole) * 10**_FRACTION_DIGITS).astype(np.int64)
    integers = pl.Series(whole.astype(np.int64))
    if exact is not None:
        integers = exact.cast(pl.Int64, strict=False).fill_null(integers)
    return Times(np.where(usable, NUMBER, -1), integers.to_numpy(), fraction)


def _from_text(cells: pl.Series, day_first: bool) -> Times:
    """Each distinct text is parsed once."""
    if cells.str.contains(_ISO).all():  # Polars parses these several times faster
        spaced = cells.str.replace("T", " ", literal=True)
        typed = spaced.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="ns", strict=False)
        return read_times(typed)
    distinct = cells.unique()
    codes = cells.cast(pl.Enum(distinct)).to_physical().to_numpy()
    text = distinct.str.strip_chars().str.to_lowercase()
    times = _numbers(text.str.replace(",", ".", literal=True))
    if (times.kind < 0).any():
        for spelling, respelled in _RESPELLINGS.items():
            text = text.str.replace(spelling, respelled)
        times = _either(times, _either(_periods(text), _dates(text, day_first)))
    return Times(*(part[codes] for part in times))


def _either(first: Times, second: Times) -> Times:
    return Times(*np.where(first.kind >= 0, first, second))


def _integers(digits: pl.Series, absent: int = 0) -> Integers:
    return digits.cast(pl.Int64, strict=False).fill_null(absent).to_numpy()


def _periods(text: pl.Series) -> Times:
    """Half years, quarters, months and weeks, as in 2024Q1, 2024M01 and 2024-W05."""
    year, number = (
        _integers(part, -1) for part in text.str.extract_groups(_PERIOD).struct.unnest()
    )
    return Times(np.where(year < 0, -1, PERIOD), year * 100 + number, year * 0)


def _dates(text: pl.Series, day_first: bool) -> Times:
    parts = text.str.extract_groups(_DATE_AND_CLOCK).struct.unnest()
    has = {name: parts[name].is_not_null().to_numpy() for name in parts.columns}
    hour, minute, second, zone_hour, zone_minute = (
        _integers(parts[name]) for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    afternoon, west = (
        parts[name].eq_missing(word).to_numpy() for name, word in [("half", "pm"), ("sign", "-")]
    )
    seconds = (np.where(has["half"], hour % 12 + 12 * afternoon, hour) * 60 + minute) * 60 + second
    usable = (seconds <= _DAY) & ~(has["half"] & (hour > 12))
    seconds = seconds - np.where(west, -60, 60) * (zone_hour * 60 + zone_minute)
    seconds -= 3600 * _integers(parts["zone"].replace_strict(_ZONES, default=0))
    digits = parts["fraction"].str.pad_end(_FRACTION_DIGITS, "0").str.head(_FRACTION_DIGITS)
    zoned, fraction = has["zone"] | has["sign"], _integers(digits)
    only_clock = usable & ~has["a"] & (has["minute"] | has["half"]) & ~has["sign"]
    days, real = _days(parts, day_first)
    kind = np.select([only_clock, usable & real], [CLOCK, np.where(zoned, ZONED_DATE, DATE)], -1)
    return Times(kind, np.where(real, days * _DAY, 0) + seconds, fraction)


def _days(parts: pl.DataFrame, day_first: bool) -> tuple[Integers, NDArray[np.bool_]]:
    """The days since 1970 of dates in the parts `a`, `b` and `c`, and which of them exist."""
    numbers = {name: number for number, name in enumerate(_MONTHS, 1)}
    named_a, named_b = (
        _integers(parts[part].str.head(3).replace_strict(numbers, default=0)) for part in "ab"
    )
    a, b = named_a + _integers(parts["a"]), named_b + _integers(parts["b"])
    c, has_c = _integers(parts["c"], 1), parts["c"].is_not_null().to_numpy()
    year_first = a > 31
    year = np.select([year_first, has_c], [a, c], b)
    has_year = np.where(has_c, ~year_first | (a > 99), (year > 99) | (named_a > 0))
    year = np.where(year > 99, year, 1969 + (year - 69) % 100)  # as POSIX reads two digits
    month_first = ~year_first & (~has_c | (named_a > 0) | ((named_b == 0) & (not day_first)))
    month = np.where(month_first, a, b)
    day = np.select([year_first | ~has_c, month_first], [c, b], a)
    months = ((year - 1970) * 12 + month - 1 + [[0], [1]]).astype("datetime64[M]")
    start, end = months.astype("datetime64[D]").astype(np.int64)
    real = has_year & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return start + day - 1, real
