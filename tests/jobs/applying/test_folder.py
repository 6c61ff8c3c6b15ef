"""`apply -o FOLDER/` writes a file for each input, and can be run again and again."""

import os
import time
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import normcli
from tests.helpers import run, write

JOB = ["apply", "in", "-s", "s.json", "--to", "parquet", "-o", "lake/"]


@pytest.fixture(autouse=True)
def stats():
    return normcli.fit(write("t.csv", "x,n,note\n1,5,a\n3,6,b\n"), columns="x", output="s.json")


def day(number, rows="5,7,c\n"):
    return write(f"in/day={number}/a.csv", f"x,n,note\n{rows}")


def files(folder="lake"):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.stat().st_ino for path in found}


def rewritten(*arguments, **options):
    before = files()
    run(*JOB, "--skip-done", *arguments, **options)
    return sorted(name for name, inode in files().items() if before.get(name) != inode)


def test_partitions_stay_in_the_path_and_other_files_stay():
    day(1), day(2, "7,8,d\n9,9,e\n"), write("lake/_mine.txt", "")
    assert run(*JOB).stderr == ""
    assert sorted(files()) == ["_mine.txt", "day=1/a.parquet", "day=2/a.parquet"]
    assert pd.read_parquet("lake").to_dict("list") == {
        "x": [3, 5, 7], "n": [7, 8, 9], "note": list("cde"), "day": [1, 2, 2]
    }  # fmt: skip


@pytest.mark.parametrize("given", ["in", "in/day=1", "in/day=1/a.csv", "in/*/*.csv"])
@pytest.mark.parametrize("output", ["lake/", "lake/day=1/"])
def test_a_file_has_one_place_however_it_is_named(stats, given, output):
    day(1)
    stats.apply(given, output)
    twice = output != "lake/" and given in ("in", "in/*/*.csv")
    assert list(files()) == ["day=1/" * (1 + twice) + "a.csv"]


def test_only_what_is_new_or_has_changed_is_written():
    day(1), day(2)
    assert len(rewritten()) == 2 and rewritten() == []
    day(2, "1,1,z\n"), day(3)
    assert rewritten() == ["day=2/a.parquet", "day=3/a.parquet"]
    run("fit", "in", "-c", "x", "-q", "-o", "s.json")
    assert len(rewritten()) == 3


@pytest.mark.slow
def test_an_older_file_that_is_moved_into_place_is_new():
    day(1), day(2), write("old.csv", "x,n,note\n1,1,z\n")
    rewritten()
    time.sleep(2.1)
    os.replace("old.csv", "in/day=2/a.csv")
    assert rewritten() == ["day=2/a.parquet"]


@pytest.mark.parametrize("changed", ["s.json", "in/day=1/a.csv"])
def test_a_change_during_the_run_never_looks_done(changed):
    day(1, "inf,7,c\n")

    def change(_):
        write(changed, Path(changed).read_text() + "\n")

    with pytest.raises(normcli.DataError, match="the file changed"):
        normcli.load("s.json").apply("in", "lake/", skip_done=True, warn=change)
    assert not files()


def test_a_bad_input_is_named_and_keeps_its_earlier_output():
    day(1), day(2)
    rewritten()
    day(1, "oops,1,a\n"), day(3), write("in/day=4/a.csv", "")
    before = files()
    errors = run(*JOB, "--skip-done", code=1).stderr.splitlines()
    assert len(errors) == 2 and "day=1/a.csv, line 2" in errors[0] and "day=4" in errors[1]
    assert files().items() > before.items() and len(files()) == 3


def test_strict_holds_back_only_the_file_with_a_warning():
    day(1, "inf,7,c\n"), day(2)
    assert "(in in/day=1/a.csv)" in run(*JOB, "--strict", code=3).stderr
    assert list(files()) == ["day=2/a.parquet"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("in --to parquet -o lake/", "the same name"),
        ("in/a.csv other/a.csv -o lake/", "the same name"),
        ("in -o in/", "an input too"),
        ("other --to parquet -o other", "an input too"),
        ("in/a.csv -o in/", "an input too"),
        ("- -o lake/", "stdin has none"),
        ("other --keep n -o lake/", "--only-fitted"),
        ("other --skip-done", "compares the times of files"),
        ("other -o t.csv/", "is a file"),
    ],
)
def test_what_is_refused_writes_nothing(arguments, words):
    for name in ("in/a.csv", "in/a.tsv", "other/a.csv"):
        write(name, "x\n1\n")
    before = files(".")
    assert words in run("apply", "-s", "s.json", *arguments.split(), code=2).stderr
    assert files(".") == before


def test_its_own_output_is_no_input(stats):
    write("in/a.jsonl", '{"x": 1}\n')
    for _ in range(2):
        stats.apply("in", "in/lake/", to="parquet")
    assert sorted(files("in")) == ["a.jsonl", "lake/a.parquet"]


def test_the_numbered_parts_of_an_earlier_release_stop_the_run():
    day(1), write("lake/.part-00000-a.parquet.normcli", ""), write("lake/part-00000-a.parquet", "")
    assert "twice" in run(*JOB, code=2).stderr
    os.remove("lake/part-00000-a.parquet")
    assert rewritten() == ["day=1/a.parquet"]


def test_text_files_get_one_schema_also_on_a_later_day():
    write("in/a.csv", "x,n,note,new\n1,,,1\n")
    write("in/b.csv", "new,note,n,x\n2.5,7,3,5\n")
    rewritten()
    write("in/0.csv", "note,new,x,n\nz,,3,4.0\n")
    assert rewritten() == ["0.parquet"]
    assert pl.read_parquet("lake").rows() == [
        (1, 4, "z", None),
        (-1, None, None, "1"),
        (3, 3, "7", "2.5"),
    ]
    assert len({pq.read_schema(f"lake/{name}") for name in files()}) == 1


def test_typed_files_get_one_schema():
    os.mkdir("in")
    tables = [
        {"x": [1.0], "n": pa.array([1], pa.int32()), "note": [None]},
        {"note": ["a"], "x": pa.array([3], pa.float32()), "n": [2.0]},
        {"x": [5], "n": pa.nulls(1, pa.float64()), "note": pa.array(["b"]).dictionary_encode()},
    ]
    for number, columns in enumerate(tables):
        pq.write_table(pa.table(columns), f"in/{number}.parquet")
    rewritten()
    assert pl.read_parquet("lake").rows() == [(-1, 1, None), (1, 2, "a"), (3, None, "b")]


@pytest.mark.parametrize(
    ("text", "words"), [("x,n,note\n1,1.5,a\n", "type-changed"), ("x,n\n1,1\n", "lacks note")]
)
def test_a_file_that_cannot_have_that_schema_is_a_bad_input(text, words):
    day(1), write("in/day=2/a.csv", text)
    assert words in run(*JOB, code=1).stderr and list(files()) == ["day=1/a.parquet"]


def test_one_file_can_be_done_too(stats):
    day(1)
    time.sleep(0.02)
    inodes = [os.stat(stats.apply("in", "o.csv", skip_done=True)).st_ino for _ in range(2)]
    day(2)
    stats.apply("in", "o.csv", skip_done=True)
    assert inodes[0] == inodes[1] and pl.read_csv("o.csv").height == 2
