"""`norm rolling` as a command and a verb: its options, and its guard on the order of time."""

import subprocess

import polars as pl
import pytest

import normcli
from normcli.limits import SIZES
from tests.helpers import NORMCLI, close, run, table, write
from tests.jobs.norms.rolling.reference import by_pandas, series


def rolling(*flags, **options):
    return run("norm", "rolling", *flags, **options)


def timed(*times, code=0):
    rows = "".join(f"{time};{at**2 + 2}\n" for at, time in enumerate(times))
    return rolling(
        "--expanding", "--min-rows=1", "--time=t", stdin=f"t;x\n{rows}", code=code
    ).stderr


def test_a_file_a_pipe_parquet_and_frames_agree():
    frame = series(1)
    frame.write_csv("in.csv")
    frame.write_parquet("in.parquet")
    flags = "--window", 20, "--by", "key", "--time", "t", "--keep-scale"
    done = rolling("in.csv", *flags)
    expected = table(done)
    assert done.stderr == "" and rolling(*flags, stdin=frame.write_csv()).stdout == done.stdout
    close(expected["b"], by_pandas(frame, "b", 10, window=20)[0], 1e-9)
    for source in ("in.csv", "in.parquet"):
        rolling(source, *flags, "-o", "out.parquet")
        assert pl.read_parquet("out.parquet").equals(expected)
    options = {"window": 20, "by": "key", "time": "t", "keep_scale": True}
    assert normcli.norm("rolling", frame.lazy(), **options).collect().equals(expected)
    assert pl.from_pandas(normcli.norm("rolling", frame.to_pandas(), **options)).equals(expected)
    close(
        expected["a"] * expected["a_scale"] + expected["a_center"], frame["a"] + 0 * expected["a"]
    )


def test_rows_come_out_while_the_pipe_is_open():
    command = [NORMCLI, "norm", "rolling", "--window", "2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"x\n1\n3\n4\n" + b"1\n2\n" * SIZES.head_rows)
        process.stdin.flush()
        assert [process.stdout.readline() for _ in range(4)][-1] == b"2.0\n"
        process.kill()


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("", "exactly one of --window, --expanding and --halflife"),
        ("--window 5 --expanding", "exactly one of"),
        ("--window 0", "--window takes 1 or more"),
        ("--halflife nan", "--halflife takes a number of rows"),
        ("--expanding -m robust", "-m robust needs --window: the exact quartiles"),
        ("--halflife 3 -m minmax", "--halflife needs -m standard: extremes"),
        ("--halflife 3 -m robust", "--halflife needs -m standard"),
        ("--window 5 --min-rows 6", "--min-rows cannot exceed --window"),
        ("--window 5 --min-rows 0", "--min-rows takes 1 or more"),
        ("--window 5 --time when", "--time: no column matches 'when'"),
        ("--window 5 --time t --by t", "cannot be a --by key"),
        ("--window 5 --state s.json", "--state needs --time"),
        ("--window 5 --sort", "--sort needs --time"),
        ("--window 5 --skip-done", "--skip-done needs --state"),
        ("--window 5 --time t --state s3://bucket/s.json", "--state takes a local file"),
        ("--window 5 --time t --state s.json -o ./s.json", "the output is also the state"),
        ("--window 5 --time t --state s.json -o in.csv", "the output is also an input"),
    ],
)
def test_options_that_cannot_work(flags, reason):
    assert reason in rolling(write("in.csv", "t,x\n1,2\n"), *flags.split(), code=2).stderr


def test_a_taken_name_is_refused():
    done = rolling("--window", 2, "--keep-scale", stdin="x,x_scale\n1,2\n", code=1)
    assert "already has x_scale" in done.stderr


def test_keys_that_differ_by_type_are_one_group_and_padded_ones_are_not():
    rows = "k,x\n1,1\n1.0,3\n01,9\n1,4\n"
    assert table(rolling("--window", 2, "--by", "k", stdin=rows))["x"].to_list() == [None] * 3 + [2]


def test_time_that_goes_backwards_in_a_group_names_its_line():
    rows = "t,k,x\n2024-01-02,a,1\n2024-01-01,b,1\n2024-01-02,a,2\n2023-12-31,b,2\n"
    write("out.csv", "earlier")
    done = rolling("--expanding", "--time", "t", "--by", "k", "-o", "out.csv", stdin=rows, code=1)
    assert "line 5: the time '2023-12-31' of 'b' goes backwards from '2024-01-01'" in done.stderr
    assert "line 3" in (lone := rolling("--expanding", "--time", "t", stdin=rows, code=1).stderr)
    assert "--by" in lone and pl.read_csv("out.csv").columns == ["earlier"]


def test_time_is_compared_across_batches(tiny_blocks):
    for late in range(30, 45):
        rows = "".join(f"{t - 2 * (t == late)},{t % 7}\n" for t in range(100))
        with pytest.raises(normcli.DataError, match=f"line {late + 2}: .* from '{late - 1}'"):
            normcli.norm("rolling", write("in.csv", f"t,x\n{rows}"), window=9, time="t")


@pytest.mark.parametrize("order", [1, -1])
def test_a_date_column_and_a_time_column(order):
    rows = "<DATE>\t<TIME>\tx\n2024.01.02\t9:00:00\t1\n2024.01.02\t23:00:00\t3\n2024.01.03\t"
    flags = ["--window=2", *["--time=<DATE>", "--time=<TIME>"][::order]]
    assert rolling(*flags, stdin=f"{rows}00:00:00\t4\n").stdout.endswith(b"00:00:00\t2.0\n")
    error = rolling(*flags, stdin=f"{rows}10:00:00\t4\n2024.01.03\t9:59:59\t4\n", code=1).stderr
    assert "line 5" in error and "backwards" in error


def test_dates_show_whether_the_day_or_the_month_comes_first():
    assert timed("01/02/2024", "02/02/2024", "03/02/2024") == ""
    assert timed("12/01/2024", "01/02/2024", "13/02/2024") == ""
    assert timed("01/12/2024", "02/01/2024", "02/13/2024") == ""
    assert "line 3" in timed("01/02/2024", "02/01/2024", "13/02/2024", code=1)
    assert "--date-order day-first or" in timed("12/01/2024", "01/02/2024", code=1)
    assert "has its month first" in timed("13/01/2024", "01/14/2024", code=1)


def test_a_cell_that_is_no_time():
    assert "line 3, column 't': the time is missing" in timed("2024-01-01", "", code=1)
    assert "line 2, column 't': 'soon' is no date or time" in timed("soon", code=1)
    assert "'7' is a number, but an earlier time is a date" in timed("2024-01-01", "7", code=1)
    assert timed("2024-10-27 02:30+02:00", "2024-10-27 02:00+01:00") == ""


def test_a_header_alone_and_a_column_that_starts_late(tiny_blocks):
    assert rolling("--window", 2, stdin="x,y\n").stdout == b"x,y\n"
    rows = "".join(f"{t % 5},{t % 3 if t > 99 else ''},{'a' * (t > 99)}\n" for t in range(120))
    result = normcli.norm("rolling", write("in.csv", f"x,y,note\n{rows}"), window=3, min_rows=3)
    assert result["y"].null_count() == 103 and result["note"][-1] == "a"
    close(result["y"][-1], 1.5**0.5)
