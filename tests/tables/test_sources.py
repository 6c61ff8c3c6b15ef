import gzip
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest

import normcli
from tests.helpers import write


def test_several_files_are_one_table_whatever_their_dialects():
    paths = [write("d/_a.csv", "k,x\na,1\n"), write("d/b.csv.gz", gzip.compress(b"X;k\n3,0;b\n"))]
    write("d/_SUCCESS", "")
    write("d/_temporary/c.csv", "k,x\nc,9\n")
    write("d/.a.csv.crc", b"\xff")
    for source in (paths, "d", "d/*"):
        assert normcli.fit(source).apply(source).rows() == [("a", -1), ("b", 1)]


def test_columns_of_one_type_in_another_order_are_not_swapped():
    paths = [write("a.csv", "x,y,j,k\n1,10,a,b\n"), write("b.csv", "y,x,k,j\n30,1,b,a\n")]
    normcli.fit(paths, method="maxabs").apply(paths, "o.csv", precision=1)
    assert Path("o.csv").read_text() == "x,y,j,k\n1.0,0.3,a,b\n1.0,1.0,a,b\n"


def test_a_name_that_exists_is_not_a_pattern():
    write("d1.csv", "x\n5\n6\n7\n")
    assert normcli.fit(write("d[1].csv", "x\n1\n3\n")).rows == 2


@pytest.mark.parametrize("source", ["h", "h/*/*.parquet", "h/**/*.parquet", "h/*", "shell"])
def test_hive_keys_are_columns_and_stay_text(source):
    paths = ["h/k=01/p.parquet", "h/k=a%20b/p.parquet"]
    for path, values in zip(paths, ([1, 3], [10, 30])):
        pl.DataFrame({"x": values}).write_parquet(path, mkdir=True)
    source = paths if source == "shell" else source
    assert normcli.fit(source, by="k").apply(source).rows() == [
        (-1, "01"),
        (1, "01"),
        (-1, "a b"),
        (1, "a b"),
    ]


def test_files_that_disagree_are_named():
    with pytest.raises(
        normcli.DataError, match=r"b.csv has other columns than a.csv: it lacks y and adds z"
    ):
        normcli.fit([write("a.csv", "x,y\n1,2\n"), write("b.csv", "x,z\n1,2\n")])
    pl.DataFrame({"x": [1], "k": [1]}).write_parquet("a.parquet")
    pl.DataFrame({"x": [3.0], "k": ["one"]}).write_parquet("b.parquet")
    with pytest.raises(normcli.DataError, match=r"'k' is int64 in a.parquet but .* in b.parquet"):
        normcli.fit("*.parquet", columns="x").apply("*.parquet", "out")


@pytest.mark.parametrize("source", ["absent.csv", "absent/*.csv", "."])
def test_nothing_there(source):
    with pytest.raises(normcli.DataError, match=r"[Nn]o "):
        normcli.fit(source)


@pytest.mark.parametrize(
    ("name", "codec", "mark"), [("o.csv.gz", "gzip", ","), ("O.TSV.ZST", "zstd", "\t")]
)
def test_packed_output(name, codec, mark):
    normcli.fit(write("t.csv", "k,x\na,1\nb,3\n")).apply("t.csv", name)
    text = pa.input_stream(pa.py_buffer(Path(name).read_bytes()), codec).read().decode()
    assert text == "k,x\na,-1.0\nb,1.0\n".replace(",", mark)


def test_a_float32_file_does_not_narrow_the_next_one():
    pl.DataFrame({"x": [0.0]}, {"x": pl.Float32}).write_parquet("a.parquet")
    pl.DataFrame({"x": [1.0, 3.0]}).write_parquet("b.parquet")
    stats = normcli.fit("*.parquet", method="maxabs")
    with pytest.raises(normcli.DataError, match="'x' is float in"):
        stats.apply("*.parquet")
    assert stats.apply("*.parquet", dtype="float64")["x"].to_list() == [0, 1 / 3, 1]
