"""What every norm gets from the one runner."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import preprocessing as sk

import normcli
from tests.helpers import close, run, table, write, zscore

ONE_PASS = [["unit"], ["batch", "--batch-size", "4000", "--eps", "0"]]


@pytest.mark.parametrize("kind", [["layer"], ["batch"], ["batch", "--batch-size", "2"]])
def test_a_result_too_large_for_the_output_type_is_an_invalid_cell(kind):
    command = ["norm", *kind, "--gamma", "b=1e300", "--dtype", "float32"]
    done = run(*command, stdin="a,b\n1,2\n4,3\n", code=1)
    assert "line 2, column 'b'" in done.stderr and "too large" in done.stderr
    assert done.stdout == b""
    done = run(*command, "--on-invalid", "missing", stdin="a,b\n1,2\n4,3\n")
    assert table(done)["b"].to_list() == [None, None] and "2 cells blanked" in done.stderr
    close(table(done)["a"], [-1, 1], 1e-4)


def test_an_unusable_item_of_a_list_names_its_row():
    frame = pl.DataFrame({"v": [[1.0, 2.0], None, [], [0.0, np.inf, 0.0]]})
    with pytest.raises(normcli.DataError, match=r"row 4, column 'v': 'inf'.*undefined"):
        normcli.norm("softmax", frame)
    with pytest.raises(normcli.DataError, match=r"row 1, column 'v'.*too large"):
        normcli.norm("layer", frame, gamma=1e300, dtype="float32")
    with pytest.warns(normcli.NormWarning, match="1 cell blanked"):
        blanked = normcli.norm("softmax", frame, read=normcli.ReadOptions(on_invalid="missing"))
    assert blanked["v"].to_list()[1:] == [None, [], [0.5, None, 0.5]]


@pytest.mark.parametrize("kind", ONE_PASS)
@pytest.mark.parametrize("piped", [False, True])
def test_columns_that_are_empty_at_first(kind, piped):
    x = np.random.default_rng(0).normal(size=(12_000, 3))
    x[:10_001, 2] = np.nan
    notes = ["NA", None] * 5_500 + ["late", "7", "007", "1.50"] * 250
    frame = pl.DataFrame(x, ["a", "b", "late"], nan_to_null=True).with_columns(
        note=pl.Series(notes)
    )
    text = frame.write_csv()
    done = run("norm", *kind, *([] if piped else [write("t.csv", text)]), stdin=text)
    result = pl.read_csv(done.stdout, schema=frame.schema)
    assert result["note"].to_list() == notes
    if kind == ["unit"]:
        close(result.drop("note"), sk.normalize(np.nan_to_num(x)) + 0 * x)
    else:
        close(result["a"], zscore(x[:, 0].reshape(3, -1), 1).ravel())
        close(result["late"], np.append(x[:8000, 2], zscore(x[8000:, 2])))


LATE = "a,b,late,note,never\n" + "3,4,NA,NA,\n" * 100 + "0,3,4,x,\n3,4,NA,5,\n"


@pytest.mark.parametrize("small_batches", [False, True])
def test_a_run_that_can_start_over_judges_late_columns_by_all_rows(small_batches, request):
    if small_batches:
        request.getfixturevalue("tiny_blocks")
    path = write(
        "t.csv", LATE.replace("3,4,NA,NA,\n", "3,4,NA,NA,\n" * (1 if small_batches else 101))
    )
    normcli.norm("unit", path, "o.csv", warn=list)
    lines = Path("o.csv").read_text().splitlines()
    assert set(lines[1:-2]) == {"0.6,0.8,,NA,"}
    assert lines[-2:] == ["0.0,0.6,0.8,x,", "0.6,0.8,,5,"]
    typed = normcli.norm("unit", path, dtype="float32", warn=list)
    assert typed.dtypes == [*[pl.Float32] * 3, pl.String, pl.Float32]
    assert typed["late"].is_null().sum() == typed.height - 1
    assert typed["note"].to_list()[-3:] == ["NA", "x", "5"]


@pytest.mark.parametrize("kind", ONE_PASS)
def test_a_run_that_has_written_rows_stops_at_a_late_column_and_names_the_flag(kind):
    words = "a,b,c\n" + "1,2,\n" * 10_001 + "1,2,x\n"
    error = run("norm", *kind, stdin=words, code=1).stderr
    assert "line 10003 holds 'x'" in error and "-x c" in error
    assert run("norm", *kind, "-x", "c", stdin=words).stdout.endswith(b",x\n")
    numbers = "a,b,c\n" + "1,2,NA\n" * 10_001 + "1,2,3.5\n"
    assert "-c '*' -c c" in run("norm", *kind, stdin=numbers, code=1).stderr
    assert not run("norm", *kind, "-c*", "-cc", stdin=numbers).stdout.endswith(b",3.5\n")


@pytest.mark.parametrize(
    "command",
    [["fit"], ["norm", "layer"], ["norm", "batch"], ["norm", "batch", "--batch-size", "2"]],
)
def test_an_excluded_column_takes_no_gamma(command):
    done = run(*command, "-x", "c", "--gamma", "c=2", stdin="a,b,c\n1,2,3\n", code=2)
    assert "'c' is both excluded by -x" in done.stderr


def test_infinities_are_counted_and_take_no_part():
    done = run("norm", "unit", stdin="a,b,c\n3,4,inf\n")
    assert done.stdout == b"a,b,c\n0.6,0.8,inf\n" and "c: infinite (1 value)" in done.stderr


def test_a_failed_run_leaves_no_readable_parquet_in_a_pipe():
    values = np.random.default_rng(0).random(3_000_000)  # more than one row group
    normcli.fit(pl.DataFrame({"x": values[:100]})).save("s.json")
    values[-1] = 1e300
    pl.DataFrame({"x": values, "y": values}).write_parquet("t.parquet")
    done = run("apply", "t.parquet", "-s", "s.json", "--dtype", "float32", code=1)
    assert len(done.stdout) > 1 << 20
    with pytest.raises(pl.exceptions.ComputeError, match="must end with PAR1"):
        pl.read_parquet(done.stdout)
