"""Each column gets one role, and later rows that contradict it revise it or stop the run."""

import json
import os
import subprocess
import sys
import threading
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import normcli
from tests.helpers import close, codes, run, table, write, zscore

ROWS = 120
N = np.arange(ROWS)
random = np.random.default_rng(0)
X = random.normal(50, 10, ROWS).round(3)
COUNTS = random.integers(20, 90, ROWS)


def roles(source, **options):
    normcli.fit(source, **options).save("s.json")
    return json.loads(Path("s.json").read_text())["roles"]


ROLES = {
    "class": {"target": N % 3, "class_label": N % 40, "Label": N % 2 + 1, "outcome": N % 4 * 10},
    "category": {"zipcode": COUNTS, "Postcode": COUNTS, "ZIP5": COUNTS, "town": ["a", "b"] * 60},
    "id": {
        **dict.fromkeys(["childid", "schoolid", "subject#", "n_node_id", "bikeid"], COUNTS),
        "episode_index": N // 50 + 700,
        "frame_index": N % 30,
        "InvoiceNo": N // 3,
    },
    "time": {
        "timestamp": 1_260_759_144 + N * 999,
        "created_at": (1_260_759_144 + N * 999) * 1000,
        "day": [f"{date(2024, 1, 1) + timedelta(int(n)):%d/%m/%Y}" for n in N],
    },
    "flag": {"sold": N % 2, "open": [True, False] * 60},
    "measurement": {
        **dict.fromkeys(["paid", "uric_acid", "thyroid", "max_bid", "heat_index"], COUNTS),
        **dict.fromkeys(["lines_of_code", "n_id", "visits_per_user_id", "copy_number"], COUNTS),
        "target_price": N % 3 + 10,
        "class_size": N % 3 + 10,
        "sales_target": COUNTS,
        "elapsed_time": 1_260_759_144 + N * 999,
        "label_score": X,
    },
}


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_roles_by_names_and_values(form):
    frame = pl.DataFrame({name: cells for some in ROLES.values() for name, cells in some.items()})
    getattr(frame, f"write_{form}")(path := f"t.{form}")
    assert roles(path) == {name: role for role, some in ROLES.items() for name in some}
    measured = list(ROLES["measurement"])
    for result in (
        normcli.load("s.json").apply(path),
        normcli.norm("batch", path, batch_size=ROWS, eps=0),
    ):
        assert result.drop(measured).rows() == frame.drop(measured).rows()
        close(result[measured], zscore(frame[measured]))
    shown = run("show", "s.json").stdout.decode().partition("left alone")[2]
    assert all(name in shown for name in frame.drop(measured).columns)


def test_a_target_of_classes_can_be_checked_merged_and_predicted():
    frame = pl.DataFrame({"cultivar": N % 3, "x": X})
    halves = [normcli.fit(half, target="cultivar", method="box-cox") for half in (frame, frame)]
    assert halves[0].columns == {"cultivar": "none", "x": "box-cox"}
    stats = normcli.merge(
        *(normcli.fit(half, target="cultivar") for half in (frame[:50], frame[50:]))
    )
    assert stats.columns["cultivar"] == "none"
    assert stats.inverse(pl.DataFrame({"guess": [2]}), as_={"guess": "cultivar"}).item() == 2
    assert "values" in stats.check(frame.with_columns(cultivar=0)).columns["cultivar"].drift


@pytest.mark.parametrize("method", ["standard", "robust"])
def test_a_merge_may_show_that_classes_were_counts(method):
    parts = [pl.DataFrame({"target": values}) for values in (N % 4, N % 60)]
    merged = normcli.merge(*(normcli.fit(part, method=method) for part in parts))
    whole = pl.concat(parts)
    close(merged.apply(whole), normcli.fit(whole, method=method).apply(whole), 0.1)


def test_what_a_file_declares_counts_in_the_shell_and_in_python():
    months = pd.period_range("2014-01", periods=ROWS, freq="M")
    frame = pd.DataFrame({"kind": pd.Categorical(COUNTS % 9), "at": months, "x": X}, COUNTS)
    frame.to_parquet("pandas.parquet")
    features = {"info": {"features": {"tree": {"names": [*"abc"], "_type": "ClassLabel"}}}}
    hub = pa.table({"tree": N % 3, "x": X}, metadata={"huggingface": json.dumps(features)})
    pq.write_table(hub, "hub.parquet")
    for path, held, expected in [
        ("pandas.parquet", frame, {"kind": "category", "at": "time", "x": "measurement"}),
        ("hub.parquet", hub, {"tree": "class", "x": "measurement"}),
    ]:
        command = [sys.executable, "-m", "normcli", "fit", path]  # which imports no pandas
        done = subprocess.run(command, capture_output=True, check=True)
        assert done.stderr == b"" and normcli.fit(held).warnings == []
        assert json.loads(done.stdout)["roles"] == roles(path)
        assert roles(path).items() >= expected.items() and roles(held) == expected
    assert "left alone as a row index" in repr(normcli.fit("pandas.parquet"))
    for source in ("pandas.parquet", frame):
        assert normcli.fit(source, target="kind").columns["kind"] == "none"
        assert normcli.fit(source, columns="kind").columns == {"kind": "standard"}


def test_one_warning_names_all_doubtful_codes():
    frame = pl.DataFrame({"thal": N % 4, "slope": N % 3 + 1, "n_rooms": N % 4 + 1, "x": X})
    done = run("fit", stdin=frame.write_csv())
    [line] = [line for line in done.stderr.splitlines() if "thal" in line or "slope" in line]
    assert "-x thal,slope" in line and "n_rooms" not in line
    stats = normcli.fit(frame)
    assert codes(stats, "thal") == ["maybe-codes"] and stats.columns["thal"] == "standard"


def late_table(rows=12_000):
    late = [None] * 10_500 + random.normal(size=rows - 10_500).tolist()
    words = [None] * 11_000 + ["7", "fine"] * ((rows - 11_000) // 2)
    return pl.DataFrame({"x": random.normal(size=rows), "late": late, "words": words})


@pytest.mark.parametrize("method", ["standard", "robust"])
def test_late_columns_from_a_file_and_from_a_pipe(method):
    frame = late_table().with_columns(pl.col("words").replace("7", "good"))
    frame.write_csv("t.csv")
    from_file = run("fit", "t.csv", "-m", method).stdout
    assert run("fit", "-m", method, stdin=frame.write_csv()).stdout == from_file
    assert normcli.fit(frame, method=method).columns == {"x": method, "late": method}
    stats = normcli.load(write("s.json", from_file))
    close(
        stats.apply(frame).drop("words"),
        normcli.fit(frame, method=method).apply(frame).drop("words"),
    )


@pytest.mark.parametrize("last", ["1,2,word", "1,$2,"])
def test_a_pipe_is_kept_whole_only_for_an_empty_column(last, sizes):

    sizes(pipe_copy_bytes=100_000, head_rows=60, batch_bytes=1 << 16)
    text = "x,cost,note\n" + f"1.5,3,{'' if 'word' in last else 'n'}\n" * 40_000 + last + "\n"
    os.mkfifo("pipe")
    threading.Thread(target=write, args=("pipe", text), daemon=True).start()
    if "word" in last:
        assert normcli.fit("pipe", columns=["*", "cost"]).rows == 40_001
    else:
        with pytest.raises(normcli.DataError, match="pass the input as a file"):
            normcli.fit("pipe", columns=["*", "cost"])


def test_a_rare_label_stays_and_a_late_count_is_scaled():
    x = random.normal(size=12_002)
    rare = pl.DataFrame({"fraud": [0] * 12_000 + [1, 0], "x": x})
    assert table(run("norm", "batch", "--batch-size=64", stdin=rare.write_csv()))["fraud"].equals(
        rare["fraud"]
    )
    count = rare.with_columns(pl.col("fraud") * 7)
    count.write_csv("t.csv")
    error = run("norm", "batch", "t.csv", "--batch-size=12002", code=1).stderr
    assert "line 12002 holds '7'" in error and "-c '*' -c fraud" in error
    run("norm", "batch", "t.csv", "--batch-size=12002", "--eps=0", "-o", "out.csv")
    close(pl.read_csv("out.csv"), zscore(count))
    close(normcli.norm("batch", count, batch_size=12_002, eps=0), zscore(count))


def test_decimals_after_words_stop(sizes):
    sizes(head_rows=60, batch_bytes=20_000)
    cells = ["low", "high", "mid"] * 40 + [f"{x}" for x in np.tile(X, 20)]
    pl.DataFrame({"level": cells, "x": np.resize(X, len(cells))}).write_csv("t.csv")
    with pytest.raises(normcli.DataError, match="level: mixed"):
        normcli.fit("t.csv")


@pytest.mark.parametrize("odd", ["2024-03-01", "1.5-2.5", "03.Mai"])
def test_decimals_among_dates_or_ranges_stop(odd):
    cells = [odd.replace("3", str(n % 9 + 1)) if n % 8 == 5 else str(x) for n, x in enumerate(X)]
    error = run("fit", stdin=pl.DataFrame({"temp": cells, "x": X}).write_csv(), code=1).stderr
    assert "temp: mixed" in error and "line 7" in error


def test_a_far_value_in_several_columns_stops_and_a_floor_does_not():
    values = random.normal([0, 18, 900], [10, 8, 200], (600, 3)).round(1)
    coded = pl.DataFrame(np.where(random.random((600, 3)) < 0.05, -200, values))
    assert "--na=-200" in run("fit", "-q", stdin=coded.write_csv(), code=1).stderr
    stats = normcli.fit(coded, read=normcli.ReadOptions(na=["-200"]))
    close(
        stats.summary()["center"], np.nanmean(np.where(coded.to_numpy() == -200, np.nan, coded), 0)
    )
    for limited in (
        random.normal(-80, 15, (600, 4)).clip(-100),
        random.lognormal(4, 1, (600, 4)).clip(0, 500),
    ):
        assert "sentinel" not in {w.code for w in normcli.fit(limited).warnings}


@pytest.mark.parametrize("value", [7, 0.5])
def test_a_flag_that_meets_another_value_is_warned_of(value):
    stats = normcli.fit(pl.DataFrame({"kids": N % 2, "x": X}))
    for new in (
        pl.DataFrame({"kids": [value], "x": [50.0]}),
        {"kids": value, "x": 50.0},
        np.array([[value, 50.0]]),
    ):
        with pytest.warns(normcli.NormWarning, match=f"kids: binary .* holds {value}"):
            stats.apply(new)


@pytest.mark.parametrize("method", ["standard", "minmax", "log", "yeo-johnson", "quantile"])
@pytest.mark.parametrize("by", [(), "k"])
def test_whole_numbers_come_back_whole_and_nothing_else_is_rounded(method, by):
    frame = pl.DataFrame({"area": random.integers(0, 20_000, 900), "k": [*"abc"] * 300})
    stats = normcli.fit(frame, method=method, by=by)
    scaled = stats.apply(frame)
    assert stats.inverse(scaled, warn=len)["area"].to_list() == frame["area"].to_list()
    assert stats.inverse(scaled.row(5, named=True), warn=len)["area"] == frame["area"][5]
    near = frame.filter(pl.col("area").is_between(5000, 15_000)).with_columns(pl.col("area") + 1e-8)
    close(stats.inverse(stats.apply(near))["area"] - near["area"].floor(), [1e-8] * len(near), 1e-9)


def test_a_suffix_gives_the_originals_one_type_every_day():
    stats = normcli.fit(write("a.csv", "x,y,cost\n0.5,1,$1\n2.50,4,$3\n"), columns=["*", "cost"])
    for day in ("1,,2\n2,NA,5\n", "1.10,2.5,$4\n"):
        result = stats.apply(write("b.csv", "x,y,cost\n" + day), suffix="_z")
        assert result["x", "y", "cost"].dtypes == [pl.Float64, pl.Float64, pl.String]
    assert result["x", "y", "cost"].rows() == [(1.1, 2.5, "$4")]


DAYS = pl.date_range(date(2023, 12, 1), date(2024, 6, 30), eager=True)


@pytest.mark.parametrize("spelling", [None, "%Y-%m-%d", "%d/%m/%Y", "%Y-%m-%d 12:30"])
@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("day <= 2024-03", 122),
        ("day > 2024-03", 91),
        ("day = Feb 2024", 29),
        ("day != 20240301", 212),
        ("day = 202402", 29),
        ("day < 2024", 31),
        ("day <= 2023", 31),
    ],
)
def test_a_year_a_month_or_a_day_in_a_condition_is_all_of_it(spelling, where, rows):
    days = DAYS.dt.to_string(spelling) if spelling else DAYS
    assert (
        normcli.fit(pl.DataFrame({"day": days, "x": np.resize(X, 213)}), where=where).rows == rows
    )


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_chosen_rows_of_many_small_files(form):
    frame = pl.DataFrame({"id": N, "year": 2000 + N // 5, "x": X})
    Path("days").mkdir()
    for number, part in enumerate(frame.iter_slices(4)):
        getattr(part, f"write_{form}")(f"days/{number:02}.{form}")
    for options, rows in [({"where": "year < 2013"}, 65), ({"first": "45%"}, 54)]:
        stats = normcli.fit("days", **options)
        assert stats.rows == rows
        close(stats.to_dict()["x"]["center"], X[:rows].mean())


@pytest.mark.parametrize("name", ["step", "t", "anything"])
def test_whole_numbers_that_fall_are_time_going_backwards(name):
    frame = pl.DataFrame({name: (ROWS - N) * 5 + N % 3, "x": X})
    error = run("norm", "rolling", "--window=5", stdin=frame.write_csv(), code=1).stderr
    assert f"{name}: time-order" in error and f"-c '*' -c {name}" in error
    assert normcli.norm("rolling", frame, window=5, columns=["*", name])[name][-1] < 0
    assert normcli.norm("rolling", frame, window=5, sort=True)[name].is_sorted()


def test_the_order_of_day_and_month_is_revised_named_or_stored(sizes):
    days = pl.date_range(date(2024, 1, 1), date(2024, 1, 20), eager=True).dt.to_string("%m/%d/%Y")
    frame = pl.DataFrame({"date": np.repeat(days, [10_001] + [1] * 19)})
    frame.with_columns(x=np.resize(X, len(frame))).write_csv("t.csv")
    command = "norm", "rolling", "t.csv", "--window=5"
    assert "--date-order month-first" in run(*command, code=1).stderr
    named = run(*command, "--date-order=month-first").stdout
    run(*command, "--state=s.json", "-o", "out.csv")
    assert Path("out.csv").read_bytes() == named == run(*command, "--sort").stdout
    assert json.loads(Path("s.json").read_text())["day_first"] is False
