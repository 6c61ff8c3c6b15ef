"""Files and row groups that disagree on categories, on times, or on a column's type."""

import datetime as dt
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import normcli
from tests.helpers import close, run, zscore

STATS = normcli.fit(pl.DataFrame({"x": [1, 3]}))
NEAR, FAR = dt.datetime(1969, 1, 2, 3, 4, 5, 6), dt.datetime(9999, 12, 31)
INT96 = {"use_deprecated_int96_timestamps": True, "store_schema": False}
NESTINGS = {
    "plain": lambda cells: cells,
    "struct": lambda cells: pa.StructArray.from_arrays([pa.nulls(len(cells)), cells], ["a", "b"]),
    "list": lambda cells: pa.ListArray.from_arrays(range(len(cells) + 1), cells),
    "map": lambda cells: pa.MapArray.from_arrays(range(len(cells) + 1), ["k"] * len(cells), cells),
}
nestings = pytest.mark.parametrize("nested", NESTINGS.values(), ids=NESTINGS)


def folder(*columns, **options):
    """A part for each array, in which it is the column c."""
    Path("parts").mkdir()
    for number, cells in enumerate(columns):
        table = pa.table({"c": cells, "x": [1] * len(cells)})
        pq.write_table(table, f"parts/{number}.parquet", **options)
    return "parts"


def cells_of(*columns):
    return [cell for cells in columns for cell in cells.to_pylist()]


def categories(prefix, count, index=pa.int8()):  # noqa: B008
    names = [f"{prefix}{number}" for number in range(count)]
    return pa.DictionaryArray.from_arrays(pa.array(range(count), index), names)


def written(source):
    return pq.read_table(STATS.apply(source, "out.parquet"))["c"]


@nestings
@pytest.mark.parametrize(
    "parts",
    [
        [categories("a", 100), categories("b", 100)],
        [categories("a", 127), categories("b", 1)],
        [categories("a", 2), categories("b", 300, pa.int16())],
        [categories("a", 20_000, pa.int16()), categories("b", 20_000, pa.int16())],
        [categories("a", 2), pa.array(map(str, range(300)), pa.large_string())],
    ],
)
def test_categories_that_overflow_their_indices(parts, nested):
    parts = list(map(nested, parts))
    assert written(folder(*parts)).to_pylist() == cells_of(*parts)


def test_row_groups_with_other_categories_are_scaled_in_place():
    parts = [pa.table({"c": categories(prefix, 100), "x": [1] * 100}) for prefix in "ab"]
    with pq.ParquetWriter("t.parquet", parts[0].schema) as writer:
        for part in parts:
            writer.write_table(part)
    back = pd.read_parquet(STATS.apply("t.parquet", "t.parquet"))["c"]
    assert back.dtype == "category"
    assert back.tolist() == cells_of(*(part["c"] for part in parts))


def test_categories_that_fit_keep_their_indices():
    parts = categories("a", 100), categories("a", 120)
    assert written(folder(*parts)).type == parts[0].type


@nestings
def test_near_and_far_int96_times_share_a_folder(nested):
    parts = [nested(pa.array(times)) for times in ([NEAR, None], [FAR, dt.datetime(1, 1, 1)])]
    assert written(folder(*parts, **INT96)).to_pylist() == cells_of(*parts)
    assert "nanoseconds" not in str(pq.ParquetFile("out.parquet").schema)


@nestings
def test_int96_stays_int96(nested):
    parts = [nested(pa.array([ticks, None], pa.timestamp("ns"))) for ticks in (-1000, 10**18 + 1)]
    assert written(folder(*parts, **INT96)).equals(pa.chunked_array(parts))
    assert "int96" in str(pq.ParquetFile("out.parquet").schema)


def test_int96_before_1970_reads_back_in_other_engines():
    written(folder(pa.array([NEAR]), **INT96))
    assert duckdb.sql("select c from 'out.parquet'").fetchall() == [(NEAR,)]
    assert pq.read_table("out.parquet", coerce_int96_timestamp_unit="us")["c"][0].as_py() == NEAR


def test_int96_nanoseconds_beside_far_times_are_refused():
    parts = folder(pa.array([1], pa.timestamp("ns")), pa.array([FAR]), **INT96)
    with pytest.raises(normcli.DataError, match=r"column 'c'.*0\.parquet"):
        STATS.apply(parts, "out.parquet")


def test_far_int96_times_are_group_keys():
    stats = normcli.fit(folder(pa.array([NEAR, FAR]), **INT96), by="c", columns="x")
    stats.save("s.json")
    assert "9999-12-31" in Path("s.json").read_text()
    assert stats.apply("parts").rows() == [(NEAR, 0), (FAR, 0)]


@pytest.mark.parametrize("dtype", [pa.float64(), pa.float32(), pa.int64()])
def test_a_column_of_the_null_type_is_scaled_by_the_other_parts(dtype):
    parts = folder(pa.nulls(1), pa.nulls(1), pa.array([2, 4, 9], dtype), pa.nulls(1))
    scaled = normcli.fit(parts).apply(parts)["c"]
    close(scaled, zscore([None, None, 2, 4, 9, None]), 1e-6)
    assert scaled.dtype == (pl.Float32 if dtype == pa.float32() else pl.Float64)


@nestings
@pytest.mark.parametrize("cells", [pa.array(["a"]), pa.array([FAR]), categories("a", 2)], ids=len)
def test_a_column_of_the_null_type_passes_through(cells, nested):
    parts = [pa.nulls(1), nested(pa.nulls(1)), nested(cells), pa.nulls(1)]
    assert written(folder(*parts)).to_pylist() == cells_of(*parts)
    assert list(normcli.fit("parts", columns="*").columns) == ["x"]


def test_lists_of_the_null_type_are_normalized():
    parts = folder(pa.nulls(1), pa.array([[3.0, 4.0]]), pa.nulls(1))
    run("norm", "unit", parts, "-c", "c", "-o", "out.parquet")
    assert pq.read_table("out.parquet")["c"].to_pylist() == [None, [0.6, 0.8], None]


@pytest.mark.parametrize(
    "parts",
    [
        [pa.array([0, 1]), pa.array([1.0, None])],
        [pa.array([0.5]), pa.array([7])],
        [categories("a", 2), pa.nulls(2, pa.float64())],
        [pa.array([1], pa.int32()), pa.array([2])],
        [pa.array([[1]]), pa.array([[2]], pa.large_list(pa.int64()))],
        [categories("a", 2), pa.array(["b"], pa.string_view())],
    ],
)
def test_a_later_file_takes_the_type_of_the_first_where_no_value_changes(parts):
    cells = written(folder(*parts))
    assert cells.type.id == parts[0].type.id
    assert cells.to_pylist() == cells_of(*parts)


@pytest.mark.parametrize(
    "parts",
    [
        [pa.array([1]), pa.array([1.5])],
        [pa.array([1]), pa.array(["1"])],
        [pa.array([0.5]), pa.array([2**53 + 1])],
        [pa.array([1], pa.int32()), pa.array([2**40])],
        [pa.array([0.1], pa.float32()), pa.array([0.1])],
        [pa.array([{"a": 1}]), pa.array([{"a": 1, "b": 2}])],
        [pa.array([1], pa.timestamp("ms")), pa.array([1], pa.timestamp("us"))],
        [pa.array([1], pa.timestamp("ms")), pa.array([1], pa.timestamp("ms", "UTC"))],
    ],
)
def test_a_later_file_is_refused_where_a_value_would_change(parts):
    with pytest.raises(normcli.DataError, match=r"column 'c' is .*0\.parquet but .*1\.parquet"):
        written(folder(*parts))
    assert not Path("out.parquet").exists()
