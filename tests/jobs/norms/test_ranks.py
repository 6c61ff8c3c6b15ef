"""`norm rank`, against pandas."""

import numpy as np
import polars as pl
import pytest

import normcli
from tests.helpers import run, table, write


def by_pandas(frame, column, by):
    values = frame.to_pandas()
    values = values.groupby(by or np.zeros(len(values)))[column]
    return ((values.rank(method="average") - 0.5) / values.transform("count")).to_numpy()


@pytest.mark.parametrize("by", [[], ["day"], ["day", "venue"]])
@pytest.mark.parametrize(
    "room",
    [
        {},
        {"rank_run_values": 90, "rank_memory_bytes": 5000},
        {"rank_run_values": 90, "rank_column_values": 100},
    ],
    ids=["memory", "a column at a time", "disk"],
)
@pytest.mark.parametrize("seed", range(3))
def test_against_pandas(by, room, seed, sizes):
    sizes(**room)
    random, rows = np.random.default_rng(seed), 700
    days = random.geometric(0.2, rows)
    frame = pl.DataFrame(
        {
            "day": (np.sort(days) if seed else days).astype(str),
            "venue": random.choice(["a", "b"], rows),
            "smooth": random.normal(size=rows),
            "ties": random.choice([-np.inf, -0.0, 0.0, 5e-324, 1e308, np.inf, np.nan], rows),
            "late": np.where(np.arange(rows) < 600, np.nan, 1.0),
        }
    )
    result = normcli.norm("rank", frame, by=by, warn=lambda _: None)
    assert result["day", "venue"].equals(frame["day", "venue"])
    for column in ("smooth", "ties", "late"):
        np.testing.assert_array_equal(result[column].to_numpy(), by_pandas(frame, column, by))


def test_a_pipe_a_file_and_a_query():
    rows = "day,x,name\n1,30,a\n2,5,b\n1.0,10,c\n1,,d\n1,10,e\n1,-4,f\n"
    done = run("norm", "rank", "--by", "day", stdin=rows)
    expected = [0.875, 0.5, 0.5, None, 0.5, 0.125]
    assert (table(done)["x"].to_list(), done.stderr) == (expected, "")
    assert run("norm", "rank", "--by", "day", write("in.csv", rows)).stdout == done.stdout
    query = normcli.norm("rank", pl.scan_csv("in.csv"), by="day")
    assert query.collect()["x"].to_list() == expected
    assert run("norm", "rank", stdin="x\n").stdout == b"x\n"


def test_columns_that_start_late_and_invalid_cells(tiny_blocks):
    rows = "".join(f"{t},{t if t > 97 else ''},{'a' * (t > 97)}\n" for t in range(100))
    result = normcli.norm("rank", write("in.csv", f"x,y,note\n{rows}"))
    assert result["y"][-3:].to_list() == [None, 0.25, 0.75] and result["note"][-1] == "a"
    write("in.csv", "x\n1\noops\n2\n")
    assert "line 3" in run("norm", "rank", "in.csv", "-c", "x", code=1).stderr
    done = run("norm", "rank", "in.csv", "-c", "x", "--on-invalid", "missing")
    assert done.stdout == b'x\n0.25\n""\n0.75\n' and done.stderr.count("invalid") == 1


def test_a_column_of_nothing_but_markers_stays_as_it_is():
    done = run("norm", "rank", stdin="x,note\n3,NA\n1,None\n,?\n")
    assert done.stdout == b"x,note\n0.75,NA\n0.25,None\n,?\n"
    assert run("norm", "rank", stdin="note\nNA\n?\n").stdout == b"note\nNA\n?\n"


@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
@pytest.mark.parametrize(
    ("base", "dtype"),
    [(2**53, pl.Int64), (-(2**62), pl.Int64), (2**64 - 99, pl.UInt64), (10**21, pl.Decimal(38, 0))],
)
def test_whole_numbers_that_share_a_float_stay_apart(form, base, dtype, sizes):
    sizes(rank_run_values=64)
    random = np.random.default_rng(0)
    steps, keys = random.integers(-40, 40, 200).tolist(), random.choice(["a", "b"], 200)
    small = pl.DataFrame({"k": keys, "x": steps, "y": random.normal(size=200)})
    source = small.with_columns(x=pl.Series([base + step for step in steps], dtype=dtype))
    if form != "frame":
        getattr(source, f"write_{form}")(source := f"in.{form}")
    result = normcli.norm("rank", source, by="k")
    for column in "xy":
        np.testing.assert_array_equal(result[column], by_pandas(small, column, "k"))


def test_huge_whole_numbers_among_others():
    cells = ["-inf", "-1e300", -(2**60) - 1, -(2**60), "0.5", 2**60, f"{2**60 + 1}.0", "1e30"]
    rows = "".join(f"{cell}\n" for cell in [*cells[::-1], "NA"])
    result = normcli.norm("rank", write("in.csv", f"x\n{rows}"), warn=lambda _: None)
    assert result["x"].to_list() == [(7.5 - at) / 8 for at in range(8)] + [None]
