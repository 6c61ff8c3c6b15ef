"""With no flags, `norm rolling` scales no row by its future or by another series."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

import normcli
from tests.helpers import close, run, table, write
from tests.jobs.norms.rolling.reference import by_pandas, series

ROWS = 60
WALK = np.random.default_rng(0).normal(size=ROWS).cumsum() + 100
DAYS = [datetime(2023, 12, 20) + timedelta(day) for day in range(ROWS)]
BIRTHS = [date(1950, 1, 1) + timedelta(int(x * 1e6 % 9000)) for x in WALK]


def rolling(source, **options):
    return normcli.norm("rolling", source, window=5, **options)


def stop(source, **options):
    with pytest.raises(normcli.DataError) as caught:
        rolling(source, **options)
    return caught.value


def as_csv(frame, name="in.csv"):
    frame.write_csv(name)
    return name


def expected(values):
    return by_pandas(pl.DataFrame({"key": 0, "x": values}), "x", 3, window=5)[0]


def spelled(pattern):
    return [day.strftime(pattern) for day in DAYS]


TIMES = {
    "iso": {"Date": spelled("%Y-%m-%d")},
    "any name": {"Handelstag": spelled("%d.%m.%Y")},
    "month first": {"when": spelled("%m/%d/%Y")},
    "month by name": {"Date": spelled("%b %d, %Y")},
    "digits": {"d": [int(text) for text in spelled("%Y%m%d")]},
    "epoch": {"timestamp": [1_700_000_000 + 60 * t for t in range(ROWS)]},
    "epoch ms": {"openTime": [1_700_000_000_000 + t for t in range(ROWS)]},
    "typed": {"at": DAYS},
    "zoned": {"at": spelled("%Y-%m-%dT09:30:00+01:00")},
    "quarters": {"q": [f"{2000 + t // 4}Q{t % 4 + 1}" for t in range(ROWS)]},
    "firsts of months": {"m": [f"{t % 12 + 1:02}/01/{2000 + t // 12}" for t in range(ROWS)]},
    "years": {"Year": list(range(1960, 1960 + ROWS))},
    "year and month": {"year": 2000 + np.arange(ROWS) // 12, "month": np.arange(ROWS) % 12 + 1},
    "date and hour": {"dteday": np.repeat(spelled("%F")[:3], 20), "hr": np.arange(ROWS) % 20},
    "date and clock": {
        "<DATE>": np.repeat(spelled("%Y.%m.%d")[:3], 20),
        "<TIME>": [f"{t % 20}:00" for t in range(ROWS)],
    },
    "beside other dates": {
        "born": BIRTHS,
        "paid": BIRTHS,
        "visit": DAYS,
        "as_of": [DAYS[0]] * ROWS,
    },
}


@pytest.mark.parametrize("times", TIMES.values(), ids=list(TIMES))
@pytest.mark.parametrize("given", [as_csv, pl.DataFrame], ids=["csv", "frame"])
def test_an_evident_time_guards_the_order_and_sorts(times, given):
    frame = pl.DataFrame({**times, "x": WALK})
    result = rolling(given(frame))
    close(result["x"], expected(WALK), 1e-9)
    assert pl.Float64 not in result.drop("x").dtypes
    error = stop(given(frame.reverse()))
    assert (error.code, error.mend) == ("time-order", {"sort": True})
    assert rolling(given(frame.reverse()), sort=True).equals(result)
    close(rolling(given(frame.reverse()), ignore="time-order")["x"], expected(WALK[::-1]), 1e-9)


@pytest.mark.parametrize(
    "columns",
    [
        {"birth_date": BIRTHS},
        {"date": DAYS, "signed": BIRTHS},
        {"date": [None if t % 7 == 3 else day for t, day in enumerate(DAYS)]},
        {"year": [birth.year for birth in BIRTHS]},
        {"time": WALK[::-1]},
        {"lap_time": [f"1:{59 - t % 50:02}" for t in range(ROWS)]},
        {"version": [f"1.{t % 9}.{t % 4}" for t in range(ROWS)]},
        {"volume": [1_700_000_000 - t + 9 * (t % 2) for t in range(ROWS)]},
        {"date": sorted(DAYS[:50] + DAYS[:50:5]), "trade_id": range(ROWS), "venue": [*"ab"] * 30},
        {"date": sorted(DAYS[:20] * 3), "size": (WALK * 1e6 % 40).astype(int)},
    ],
    ids=lambda columns: "+".join(columns),
)
def test_no_false_stop(columns):
    frame = pl.DataFrame({**columns, "x": WALK})
    for source in (frame, as_csv(frame)):
        close(rolling(source)["x"], expected(WALK), 1e-9)


def test_a_measurement_named_like_an_hour_is_scaled():
    frame = pl.DataFrame({"date": sorted(DAYS[:20] * 3), "hr": (WALK * 1e6 % 9).astype(int)})
    close(rolling(frame, ignore="constant")["hr"], expected(frame["hr"]), 1e-9)


def test_a_state_that_begins_with_one_row_knows_the_time_of_day():
    options = {"state": "s.json", "skip_done": True, "ignore": "all-missing"}
    for clock in ("9:00", "10:00"):
        assert len(rolling(write("in.csv", f"date,time,x\n2024-01-02,{clock},5\n"), **options)) == 1


def test_a_day_without_rows_needs_no_time():
    assert run("norm", "rolling", "--window=5", "--sort", stdin="date,x\n").stdout == b"date,x\n"


def test_the_command_stops_even_if_quiet_and_its_advice_works():
    as_csv(pl.DataFrame({"Date": spelled("%F"), "Close": WALK}).reverse())
    flags = "norm", "rolling", "in.csv", "--window=5", "-q"
    done = run(*flags, "-x", "Date", code=1)
    assert done.stdout == b"" and "in.csv, line 3: the time '2024-02-16'" in done.stderr
    assert "pass --sort" in done.stderr and "--ignore time-order" in done.stderr
    close(table(run(*flags, "--sort"))["Close"], expected(WALK), 1e-9)
    close(table(run(*flags, "--ignore=time-order"))["Close"], expected(WALK[::-1]), 1e-9)


def test_files_that_each_start_anew():
    frame = pl.DataFrame({"date": DAYS, "x": WALK})
    years = [as_csv(frame[30:], "a.csv"), as_csv(frame[:30], "b.csv")]
    error = stop(years)
    assert str(error.place) == "b.csv, line 2" and "one by one" in str(error)
    close(rolling(years, sort=True)["x"], expected(WALK), 1e-9)
    tickers = [as_csv(frame, "a.csv"), as_csv(frame, "b.csv")]
    for sort in (False, True):
        assert "once for each file" in str(stop(tickers, sort=sort))


def panel(tickers=("A", "B", "C")):
    parts = (
        pl.DataFrame({"date": DAYS, "note": "n", "ticker": ticker, "x": WALK * (at + 1)})[5 * at :]
        for at, ticker in enumerate(tickers)
    )
    return pl.concat(parts)


@pytest.mark.parametrize("tickers", [("A", "B", "C"), (11, 12)])
@pytest.mark.parametrize("layout", ["stacked", "interleaved", "newest first", "daily files"])
def test_several_series_name_the_column_that_parts_them(tickers, layout):
    frame = panel(tickers)
    if layout != "stacked":
        frame = frame.sort("date", descending=layout == "newest first", maintain_order=True)
    parts = frame.partition_by("date") if layout == "daily files" else [frame]
    source = [as_csv(part, f"{at}.csv") for at, part in enumerate(parts)]
    error = stop(source)
    assert (error.code, error.mend["by"]) == ("several-series", ["ticker"])
    assert ("sort" in error.mend) == (layout == "newest first")
    close(rolling(source, **error.mend).filter(ticker=tickers[0])["x"], expected(WALK), 1e-9)
    assert stop(source, sort=True).mend == {"by": ["ticker"]}
    assert len(rolling(source, sort=True, ignore=["several-series", "constant"])) == len(frame)


def test_series_with_two_keys_and_series_that_share_no_time():
    frame = pl.concat(panel().with_columns(shop=pl.lit(shop)) for shop in "pq").sort("date")
    assert stop(frame).mend == {"by": ["ticker", "shop"]}
    assert stop(frame, by="shop").mend == {"by": ["shop", "ticker"]}
    apart = panel().with_columns(pl.col("date") + pl.duration(hours=pl.col("ticker").rle_id()))
    assert stop(apart).mend == {"by": ["ticker"]}


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney"])
def test_the_hour_that_comes_twice(zone):
    times = pd.date_range("2024-03-01", "2024-11-30", freq="20min", tz=zone)
    frame = pl.DataFrame({"time": times.tz_localize(None), "x": np.resize(WALK, len(times))})
    for source, sort in [
        (frame, False),
        (frame, True),
        (frame.reverse(), True),
        (frame[::3], True),
    ]:
        error = stop(source, sort=sort)
        assert error.code == "repeated-hour" and "offsets" in str(error) and not error.mend
    right = rolling(frame.with_columns(time=pl.Series(times.strftime("%F %T%z"))))["x"]
    assert rolling(frame, ignore="repeated-hour")["x"].equals(right)
    assert stop(pl.concat([frame, frame[:1]]), ignore="repeated-hour").code == "time-order"


def test_times_without_a_change_of_clocks_are_sorted_on_such_a_night():
    times = pd.date_range("2024-10-26", "2024-10-27 02:40", freq="10min")
    frame = pl.DataFrame({"time": times, "x": np.resize(WALK, len(times))})
    assert stop(frame.reverse()).code == "time-order"
    for source in (frame.reverse(), frame[np.arange(len(frame) - 1) ^ 1].vstack(frame[-1:])):
        assert rolling(source, sort=True).equals(rolling(frame))


@pytest.mark.parametrize("form", ["csv", "parquet", "lazy"])
def test_sorting_many_batches_is_stable(form, sizes):
    frame = series(1, 900).with_columns(pl.col("t") // 2, note=pl.format("n{}", "t"))
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1)
    options = {"by": "key", "time": "t", "keep_scale": True}
    right = rolling(shuffled.sort("t", maintain_order=True), **options)
    sizes(batch_bytes=6000)
    if form == "lazy":
        result = rolling(shuffled.lazy(), sort=True, **options).collect()
    else:
        getattr(shuffled, f"write_{form}")(f"in.{form}")
        result = rolling(f"in.{form}", sort=True, **options)
    assert_frame_equal(result, right, check_exact=True)


def test_sorting_keeps_the_types_of_other_columns():
    parts = []
    for at, rows in enumerate([slice(None, None, -2), slice(None, None, 2)]):
        texts = pa.array([f"{at}-{row}" for row in range(30)])
        columns = {"date": DAYS[rows], "x": WALK[rows], "view": texts.cast(pa.string_view())}
        columns["kind"] = texts.cast(pa.dictionary(pa.int8(), pa.string()))
        parts.append(pa.table(columns | {"list": [[{"a": at}]] * 30}))
        pq.write_table(parts[-1], f"{at}.parquet")
    normcli.norm("rolling", ["0.parquet", "1.parquet"], "out.parquet", window=5, sort=True)
    result, rows = pq.read_table("out.parquet"), pa.concat_tables(parts).drop("x").to_pylist()
    assert result.drop("x").to_pylist() == sorted(rows, key=lambda row: row["date"])
    assert result.schema.field("view").type == pa.string_view()
    close(result["x"].to_numpy(), expected(WALK), 1e-9)


def test_sorting_names_the_line_of_a_fault_and_scales_a_late_column(tiny_blocks):
    rows = [f"{day:%F},{x},{'NA' if t > 9 else x}\n" for t, (day, x) in enumerate(zip(DAYS, WALK))]
    older = [f"{DAYS[0] + timedelta(t):%F},{t}.5,NA\n" for t in range(ROWS, ROWS + 30)]
    text = "date,x,late\n" + "".join([*rows, *older][::-1])
    close(rolling(write("in.csv", text), sort=True)["late"][:10], expected(WALK[:10]), 1e-9)
    assert "line 2," in str(stop(write("in.csv", text.replace("89.5", "1e200")), sort=True))
    assert (
        run("norm", "rolling", "--window=5", "--sort", "--time=t", stdin="t,x\n").stdout == b"t,x\n"
    )


def test_dates_that_sort_two_ways_are_not_guessed():
    source = write("in.csv", "date,x\n01/02/2024,2\n02/01/2024,3\n03/01/2024,5\n01/01/2024,7\n")
    assert "year-month-day" in str(stop(source, sort=True))


@pytest.mark.parametrize(
    "index", [pd.DatetimeIndex(DAYS), pd.PeriodIndex(DAYS, freq="D", name="d")]
)
def test_a_pandas_index_is_a_time_and_moves_with_its_rows(index):
    frame = pd.DataFrame({"x": WALK, "note": "n"}, index)
    assert stop(frame[::-1]).code == "time-order"
    result = rolling(frame[::-1], sort=True)
    assert result.index.equals(index) and list(result) == ["x", "note"]
    close(result["x"], expected(WALK), 1e-9)
    assert stop(panel().to_pandas().set_index(["date", "ticker"])).mend == {"by": ["ticker"]}


def test_a_stop_in_a_query_is_a_data_error():
    with pytest.raises(normcli.DataError, match="sort=True"):
        rolling(pl.LazyFrame({"date": DAYS[::-1], "x": WALK})).collect()


def test_an_output_that_is_all_missing_warns():
    with pytest.warns(normcli.NormWarning, match="all-missing .* longest group has 3 rows"):
        rolling(panel().drop("date").with_row_index("k").with_columns(pl.col("k") // 3), by="k")


@pytest.mark.parametrize("time", ["09:{:02}:00", "45321.{:02}", "{}"])
def test_a_time_of_day_or_in_any_unit_that_only_falls(time):
    frame = pl.DataFrame({"Time": [time.format(n) for n in range(ROWS)], "x": WALK})
    assert stop(as_csv(frame.reverse())).mend == {"sort": True}
    close(rolling("in.csv", sort=True)["x"], expected(WALK))


def test_a_date_that_cannot_be_read_is_not_trusted_in_silence():
    frame = pl.DataFrame({"date": [f"{n % 28 + 1} févr. 2024" for n in range(ROWS)], "x": WALK})
    with pytest.warns(normcli.NormWarning, match="date: unread-time"):
        rolling(as_csv(frame))


def test_a_pandas_range_index_does_not_label_rows_that_have_moved():
    frame = pd.DataFrame({"day": DAYS[::-1], "x": WALK}, pd.RangeIndex(100, 100 + ROWS))
    frame.to_parquet("t.parquet")
    rolling("t.parquet", sort=True, output="out.parquet")
    assert pd.read_parquet("out.parquet").index.tolist() == list(range(ROWS))
