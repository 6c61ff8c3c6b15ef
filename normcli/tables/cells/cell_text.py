"""Typed cells as text, including the dates and timestamps on which Polars panics."""

import numpy as np
import polars as pl

# About 27,000 years either side of 1970: the calendars of Polars and Arrow both reach that far.
_CALENDAR_DAYS = 10_000_000
_TICKS_PER_DAY = {"D": 1, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def beyond_calendar(times: pl.Series) -> pl.Series:
    """Which dates or timestamps are infinite, or too distant for Polars and Arrow to format."""
    days = times.to_physical() // _TICKS_PER_DAY[getattr(times.dtype, "time_unit", "D")]
    return ~days.is_between(-_CALENDAR_DAYS, _CALENDAR_DAYS).fill_null(True)


def as_text(cells: pl.Series) -> pl.Series:
    """The cells as text. The greatest date or timestamp is `infinity`, as DuckDB stores it."""
    if cells.dtype == pl.Duration:
        return cells.dt.to_string("iso")
    if cells.dtype not in (pl.Date, pl.Datetime) or not (distant := beyond_calendar(cells)).any():
        return cells.cast(pl.String)
    ticks = cells.to_physical().filter(distant).to_numpy()
    times = ticks.astype(f"datetime64[{getattr(cells.dtype, 'time_unit', 'D')}]")
    texts = np.datetime_as_string(times) + ("Z" if getattr(cells.dtype, "time_zone", "") else "")
    end = np.iinfo(ticks.dtype).max
    texts = np.select([ticks >= end, ticks <= -end], ["infinity", "-infinity"], texts)
    return cells.set(distant, None).cast(pl.String).scatter(distant.arg_true(), pl.Series(texts))
