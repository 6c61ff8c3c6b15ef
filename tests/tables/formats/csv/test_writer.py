"""A CSV output has one decimal mark."""

from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

import normcli
from tests.helpers import run, write

COMMAS = "k;x\n1,5;0,5\n2,5;4,5\n"


@pytest.mark.parametrize(
    ("read", "row"),
    [
        ({}, "1.75,1.750,v1.2,0.25"),
        ({"decimal_comma": True}, '"1,75","1,750",v1.2,"0,25"'),
        ({"thousands": "."}, '"1,75","1,750",v1.2,"0,25"'),
    ],
)
def test_typed_numbers_get_points_unless_commas_are_asked_for(read, row):
    stats = normcli.fit(write("train.csv", COMMAS), columns="x")
    frame = pl.DataFrame({"k": [1.75], "d": [Decimal("1.750")], "t": ["v1.2"], "x": [3.0]})
    frame.write_parquet("t.parquet")
    read = normcli.ReadOptions(**read)
    stats.apply("t.parquet", "out.csv", read=read)
    assert Path("out.csv").read_text().splitlines()[1] == row
    assert stats.inverse("out.csv", read=read)["x"].to_list() == [3]


def test_files_with_two_marks_are_joined_unless_an_untouched_number_would_keep_its_own():
    normcli.fit(write("a.csv", COMMAS), columns="x").save("s.json")
    both = ["apply", "a.csv", write("b.csv", "k;x\n7;3.5\n"), "-s", "s.json"]
    assert run(*both).stdout == b"k;x\n1,5;-1,0\n2,5;1,0\n7;0,5\n"
    write("b.csv", "k;x\n1.750;3.5\n")
    assert "b.csv, line 2 holds '1.750'" in run(*both, "-o", "out.csv", code=1).stderr
    assert not Path("out.csv").exists()
    assert run(*both, "--ignore", "mixed-marks").stdout.endswith(b"1.750;0,5\n")


def test_a_dotted_number_beside_decimal_commas_does_not_become_a_fraction():
    stats = normcli.fit(pl.DataFrame({"x": [1, 3]}))
    assert stats.apply(write("t.csv", "k;x\n1.234;1,5\n"))["k"].to_list() == ["1.234"]
