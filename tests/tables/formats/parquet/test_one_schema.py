"""CSV to Parquet through one stats file has the same schema every day, and loses nothing."""

import datetime as dt
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import normcli
from tests.helpers import run, write

HEADER = "x,id,price,zip,sold,day,time,note\n"
TRAIN = HEADER + "2,1,1.5,007,true,2020-01-02,2020-01-02 03:04:05,\n6,2,2,120,false,NA,NA,\n"
SCHEMA = {
    "x": pl.Float64,
    "id": pl.Int64,
    "price": pl.Float64,
    "zip": pl.String,
    "sold": pl.Boolean,
    "day": pl.Date,
    "time": pl.Datetime("us"),
    "note": pl.String,
}


def fit(text, **options):
    return normcli.fit(write("train.csv", text), columns="x", **options)


def apply(stats, text):
    found = []
    return stats.apply(write("day.csv", text), warn=found.extend), found


@pytest.mark.parametrize(
    ("day", "rows"),
    [
        ("", []),
        ("4,,,,,,,\n", [(0, *[None] * 7)]),
        ("4,NA,NaN,NA,?,NA,NA,NA\n", [(0, None, None, "NA", None, None, None, "NA")]),
        ("4,3.0,4,120,TRUE,,,5\n", [(0, 3, 4, "120", True, None, None, "5")]),
        ("4,,,,,,2021-01-02T00:00:00,\n", [(0, *[None] * 5, dt.datetime(2021, 1, 2), None)]),
    ],
)
def test_every_day_has_the_schema_of_training(day, rows):
    fit(TRAIN).save("s.json")
    frame, found = apply(normcli.load("s.json"), HEADER + day)
    assert (frame.schema, frame.rows(), found) == (SCHEMA, rows, [])


@pytest.mark.parametrize(
    ("trained", "cell", "written"),
    [
        ("1", "1.5", [1.0, 1.5]),
        ("1", "007", ["1", "007"]),
        ("1", "9" * 20, ["1", "9" * 20]),
        ("1.5", "1.10", ["1.5", "1.10"]),
        ("1.5", str(2**53 + 1), ["1.5", str(2**53 + 1)]),
        ("true", "1", ["true", "1"]),
        ("2020-01-02", "2020-02-30", ["2020-01-02", "2020-02-30"]),
    ],
)
def test_a_cell_that_does_not_fit_widens_its_column_with_a_warning(trained, cell, written, sizes):
    stats = fit(f"x,c\n2,{trained}\n6,{trained}\n")
    sizes(batch_bytes=1 << 15)
    frame, [finding] = apply(stats, "x,c\n" + f"4,{trained}\n" * 12_000 + f"4,{cell}\n")
    assert frame["c"][-2:].to_list() == written
    assert (finding.code, finding.column) == ("type-changed", "c")
    assert f"day.csv, line 12002 holds '{cell}'" in finding.message


def test_columns_are_matched_by_name_and_a_new_one_is_typed_by_its_cells():
    frame, _ = apply(fit(TRAIN), "new,Price,x\n1,2,4\n")
    assert frame.schema == {"new": pl.Int64, "Price": pl.Float64, "x": pl.Float64}


def test_a_marker_among_group_keys_is_a_value():
    stats = fit("x,k\n2,1\n6,1\n3,NaN\n5,NaN\n", by="k")
    assert apply(stats, "x,k\n4,1\n")[0]["k"].to_list() == ["1"]
    assert apply(stats, "x,k\n4,NaN\n")[0]["k"].to_list() == ["NaN"]


def test_a_column_from_folders_has_one_type():
    for hour in ("09", "10"):
        write(f"train/hour={hour}/t.csv", "x\n2\n6\n")
    write("day/hour=10/t.csv", "x\n4\n")
    assert normcli.fit("train").apply("day")["hour"].to_list() == ["10"]


def test_a_typed_training_table_gives_its_own_types():
    stats = normcli.fit(
        pl.DataFrame({"x": [2, 6], "p": [1.0, 2.0], "zip": ["1", "2"]}), columns="x"
    )
    assert apply(stats, "x,p,zip\n4,1,1\n")[0].dtypes == [pl.Float64, pl.Float64, pl.String]


def test_merged_types_hold_those_of_every_shard():
    shards = [fit(f"x,a,b,c,d\n2,{cells}\n6,{cells}\n") for cells in ("1,1,,1", "1,1.5,true,true")]
    frame, _ = apply(normcli.merge(*shards, ignore="already-merged"), "x,a,b,c,d\n4,,,,\n")
    assert frame.dtypes[1:] == [pl.Int64, pl.Float64, pl.Boolean, pl.String]


def test_a_pipe_stores_the_same_types_and_pyarrow_is_not_needed():
    text = "x,id\n" + "2,1\n6,2\n" * 6000 + "4,late\n"
    script = "import sys, normcli; normcli.fit('t.csv').save('s.json')\n"
    write("t.csv", text)
    script += "assert 'pyarrow' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert run("fit", stdin=text).stdout == Path("s.json").read_bytes()
    assert '"id": "integer"' in Path("s.json").read_text()
