"""Decimal and thousands marks are part of the transform, and are never guessed in silence."""

import select
import subprocess

import polars as pl
import pytest

import normcli
from normcli import DataError, ReadOptions
from tests.helpers import NORMCLI, close, run, write, zscore

DOTTED = "day,points\nmon,2.000\ntue,4.000\n"


def reloaded(stats):
    stats.save("s.json")
    return normcli.load("s.json")


@pytest.mark.parametrize("flags", [{"decimal_comma": True}, {"thousands": "."}])
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_flags_given_to_fit_serve_apply(flags, form):
    path = write("t.csv", DOTTED)
    if form == "parquet":
        pl.read_csv(path, infer_schema=False).write_parquet(path := "t.parquet")
    stats = reloaded(normcli.fit(path, columns="points", read=ReadOptions(**flags)))
    assert stats.apply(path)["points"].to_list() == [-1, 1]
    assert stats.apply(write("plain.csv", "points\n2000.0\n3500.5\n"))["points"][0] == -1


def test_a_stored_space_between_thousands_serves_a_file_that_shows_it_late(tiny_blocks):
    stats = normcli.fit(write("t.csv", "x\n1 000\n3 000\n"), read=ReadOptions(thousands=" "))
    assert stats.apply(write("new.csv", "x\n" + "1.5\n" * 70 + "4 000\n"))["x"][-1] == 2


@pytest.mark.parametrize(
    "change",
    ['"0,5%"', '"1,5 kg"', '"€3,50"', '"EUR 0,5"', '"1,5kg"', '"3,5 km/h"', '"R$ 3,50"', '"<0,1"'],
)
@pytest.mark.parametrize("whole_rows_first", [0, 70])
def test_a_decimal_comma_anywhere_puts_the_dots_in_doubt(change, whole_rows_first, tiny_blocks):
    points = [5] * whole_rows_first + [900, 1000, 1100]
    rows = "5,\n" * whole_rows_first + f"900,\n1.000,\n1.100,{change}\n"
    path = write("t.csv", "points,change\n" + rows)
    words = f"line {whole_rows_first + 4} .*line {whole_rows_first + 3} .*thousands='\\.'"
    plain = normcli.fit(write("plain.csv", "points\n0.5\n9\n"))
    for attempt in (lambda: normcli.fit(path, columns="points"), lambda: plain.apply(path)):
        with pytest.raises(DataError, match=words):
            attempt()
    stats = normcli.fit(path, columns="points", read=ReadOptions(thousands="."))
    close(stats.apply(path)["points"], zscore(points))
    stats = normcli.fit(path, columns="points", read=ReadOptions(thousands=","))
    close(stats.apply(path)["points"], zscore([*points[:-2], 1, 1.1]))


@pytest.mark.parametrize("rest", ["2.500.000;a", "0,5%;1.6l"])
def test_millions_raise_the_doubt_and_a_label_does_not_end_it(rest):
    path = write("t.csv", f"x;y;z\n900;{rest}\n1.000;{rest}\n")
    with pytest.raises(DataError, match="dots between thousands"):
        normcli.fit(path, columns="x")
    stats = normcli.fit(path, columns="x", read=ReadOptions(thousands="."))
    assert stats.summary()["center"][0] == 950


def test_a_sure_point_anywhere_settles_the_doubt(tiny_blocks):
    path = write("t.csv", 'x,note\n1.000,"0,5%"\n' + "3.000,\n" * 99 + "2.5,\n")
    close(normcli.fit(path).apply(path)["x"], zscore([1, *[3] * 99, 2.5]))


def test_a_later_file_that_proves_the_other_reading_is_an_error():
    old, new = write("a.csv", "x;y\n2.000;1\n4.000;3\n"), write("b.csv", "x;y\n1;1\n3.000;1,5\n")
    stats = reloaded(normcli.fit(old))
    with pytest.raises(DataError, match=r"b.csv, line 3 .*training data.*fit again with .*thou"):
        stats.apply(new)
    with pytest.raises(DataError, match=r"b.csv, line 3 .*a.csv, line 2"):
        normcli.fit([old, new])
    run("fit", new, "-o", "new.json")
    assert "--thousands ." in run("merge", "s.json", "new.json", code=1).stderr
    assert normcli.fit(old, read=ReadOptions(thousands=".")).apply(new)["x"][1] == 0
    assert stats.apply(write("c.csv", "x;y\n3.5;2\n")).row(0) == (0.5, 0)


def test_doubtful_dots_in_another_dialect_ask_for_the_flag():
    stats = reloaded(normcli.fit(write("t.csv", "k;x\na;1,5\nb;3,5\n")))
    path = write("new.csv", "k,x\na,4.500\n")
    with pytest.raises(DataError, match="thousands=','"):
        stats.apply(path)
    assert stats.apply(path, read=ReadOptions(thousands=","))["x"][0] == 2
    assert run("apply", "-s", "s.json", stdin="k,x\na,3\n").stdout == b"k,x\na,0.5\n"


def test_a_pipe_that_pauses_gives_the_result_of_its_file():
    run("fit", "-o", "s.json", stdin="k;x\na;1\nb;3\n")
    start, rest = b"k;x\n" + b"a;1\n" * 100, b"b;1,5\n"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([NORMCLI, "apply", "-s", "s.json"], bufsize=0, **pipes) as process:
        process.stdin.write(start)
        assert not select.select([process.stdout], [], [], 3)[0]
        piped, _ = process.communicate(rest)
    assert piped == b"k;x\n" + b"a;-1,0\n" * 100 + b"b;-0,5\n"
    assert piped == run("apply", write("t.csv", start + rest), "-s", "s.json").stdout
