import os
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal

import normcli
from tests.helpers import SAMPLES, close, run

FRAME = pl.read_parquet(SAMPLES / "train.parquet")
KINDS = {
    "polars": (FRAME, lambda frame: frame),
    "lazy": (FRAME.lazy(), pl.LazyFrame.collect),
    "pandas": (FRAME.to_pandas(), pl.from_pandas),
    "arrow": (FRAME.to_arrow(), pl.from_arrow),
}


def test_the_public_surface():
    assert normcli.__all__ == [
        "CheckResult",
        "Comparison",
        "DataError",
        "Finding",
        "NormError",
        "NormWarning",
        "ReadOptions",
        "Stats",
        "UsageError",
        "compare",
        "fit",
        "from_sklearn",
        "load",
        "merge",
        "norm",
    ]
    assert all(getattr(normcli, name) for name in normcli.__all__)
    assert [name for name in dir(normcli.Stats) if name[0] != "_"] == [
        "apply",
        "check",
        "columns",
        "digest",
        "group_summary",
        "ignored",
        "inverse",
        "rows",
        "save",
        "summary",
        "to_c",
        "to_dict",
        "to_html",
        "to_onnx",
        "to_recipe",
        "to_sql",
        "warnings",
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_comes_back_as_itself_with_the_commands_numbers(kind, tmp_path):
    source, to_polars = KINDS[kind]
    stats = normcli.fit(source, exclude="id", by="region", method={"income": "log", None: "robust"})
    stats.save(tmp_path / "s.json")
    arguments = ["-x", "id", "--by", "region", "-m", "income=log", "-m", "robust"]
    assert (
        run("fit", SAMPLES / "train.csv", *arguments).stdout == (tmp_path / "s.json").read_bytes()
    )
    scaled = stats.apply(source)
    assert type(scaled) is type(source)
    expected = pl.read_parquet(run("apply", SAMPLES / "train.parquet", "-s", "s.json").stdout)
    assert_frame_equal(to_polars(scaled), expected, check_exact=True)
    close(to_polars(stats.inverse(scaled)).drop("region"), FRAME.drop("region"), 1e-9)
    assert_frame_equal(to_polars(source), FRAME, check_dtypes=False)


def test_a_lazy_frame_is_not_run_and_filters_see_scaled_values():
    stats, calls = normcli.fit(pl.DataFrame({"x": [1, 3]}), method="box-cox"), []
    source = pl.LazyFrame({"x": [1.0, 3.0, 0.0], "k": [*"abc"]})
    spied = source.head(2).map_batches(lambda frame: calls.append(1) or frame)
    query = stats.apply(spied).filter(pl.col("x") < 0).select("k")
    assert not calls
    assert query.collect().rows() == [("a",)]
    with pytest.raises(normcli.DataError, match="domain"):
        stats.apply(source).collect()


def test_pandas_keeps_its_index_labels_and_odd_columns():
    frame = pd.DataFrame(
        {0: [1, 3], "o": [object(), 5], "f": pd.array([1, None], "Float32")}, index=["a", "b"]
    )
    scaled = normcli.fit(frame).apply(frame)
    assert scaled[0].to_dict() == {"a": -1, "b": 1}
    assert scaled["o"].equals(frame["o"]) and scaled["f"].dtype == "float32"


def test_names_that_look_like_patterns_and_nothing_to_change():
    frame = pl.DataFrame({"*": [1, 3], "^a$": [2, 6], "": [0, 8]})
    assert normcli.fit(frame).apply(frame).rows() == [(-1, -1, -1), (1, 1, 1)]
    assert normcli.fit(frame, method="none").apply(frame).equals(frame)


def test_wrong_calls():
    stats = normcli.fit(FRAME)
    with pytest.raises(TypeError, match="not dict"):
        normcli.fit({"x": [1]})
    with pytest.raises(TypeError, match="alow_missing"):
        stats.apply(FRAME, alow_missing=True)
    with pytest.raises(normcli.DataError, match="duplicate"):
        normcli.fit(pa.table([[1], [2]], ["x", "x"]))


def test_nothing_waits_for_a_thread_when_polars_has_only_one():
    script = f"""
import normcli, polars as pl
path = {str(SAMPLES / "train.csv")!r}
stats = normcli.fit(pl.scan_csv(path), by="region", method="quantile-normal")
assert stats.apply(pl.scan_csv(path)).collect().equals(stats.apply(path))
"""
    environment = {**os.environ, "POLARS_MAX_THREADS": "1"}
    assert (
        subprocess.run([sys.executable, "-c", script], env=environment, timeout=60).returncode == 0
    )


@pytest.mark.parametrize(
    "query",
    [
        lambda frame: frame.select(pl.len()),
        lambda frame: frame.with_columns(one=1).select("one"),
        lambda frame: frame.with_row_index().select("index"),
        lambda frame: frame.head(5).with_row_index().select("index"),
        lambda frame: frame.filter(pl.col("income") > 0).select(pl.len()),
        lambda frame: frame.filter(pl.col("income") > 0).with_row_index().select("index"),
        lambda frame: frame.select("income", "id"),
        lambda frame: frame.select("region"),
    ],
)
def test_a_lazy_query_gives_what_the_eager_one_does(query):
    stats = normcli.fit(FRAME, exclude="id", by="region")
    assert_frame_equal(query(stats.apply(FRAME.lazy())).collect(), query(stats.apply(FRAME)))


def test_a_lazy_query_reads_only_the_columns_that_it_needs():
    frame = pl.DataFrame({"k": [*"aa"], "x": [1, 3], "y": [2, 6], "note": [*"pq"]})
    stats, read = normcli.fit(frame, by="k"), []

    def batches(columns, *_):
        read.append(set(columns or frame.columns))
        yield frame.select(columns or frame.columns)

    scaled = stats.apply(register_io_source(batches, schema=frame.schema))
    assert scaled.select("x").collect().rows() == [(-1,), (1,)]
    assert scaled.select("note").collect().rows() == [("p",), ("q",)]
    assert scaled.filter(pl.col("y") > 0).select("note").collect().rows() == [("q",)]
    assert read == [{"k", "x"}, {"note"}, {"k", "y", "note"}]
    with pytest.raises(normcli.DataError, match="lacks 1 fitted column: y"):
        stats.apply(frame.lazy().drop("y"))


def test_a_lazy_query_matches_names_against_the_whole_source():
    stats = normcli.fit(pl.DataFrame({"x": [1, 3], "y": [1, 3], "*": [1, 3]}))
    scaled = stats.apply(pl.LazyFrame({"x": [3], "X": [3], " Y": [3], "*": [3]}))
    assert scaled.select("X", " Y").collect().rows() == [(3, 1)]
    assert scaled.collect().rows() == [(1, 3, 1, 1)]


@pytest.mark.parametrize(
    "column",
    [
        pd.arrays.SparseArray([0.0, None, 2.0], fill_value=0.0),
        pd.arrays.SparseArray([1, np.nan, 3], dtype=pd.SparseDtype(int, np.nan)),
        np.array([1, np.nan, 3], ">f8"),
        np.array([1, np.nan, 3], ">f4"),
        np.array([1, np.nan, 3], np.longdouble),
        [1, pd.NA, 3],
        [Decimal(1), pd.NA, 3.0],
        [Fraction(1, 2), None, Fraction(3, 2)],
        [0, pd.NA, 2**70],
        [0, None, 2**200],
    ],
)
def test_numbers_are_scaled_however_pandas_holds_them(column):
    frame = pd.DataFrame({"x": column, "y": np.array([1, 2, 3], ">i4")})
    scaled = normcli.fit(frame, method="minmax").apply(frame)
    np.testing.assert_array_equal(scaled, [[0, 0], [np.nan, 0.5], [1, 1]])


@pytest.mark.parametrize("kind", [int, Decimal])
def test_huge_pandas_keys_stay_apart(kind):
    frame = pd.DataFrame({"k": [kind(2**70)] * 2 + [kind(2**70 + 1)] * 2, "x": [1, 3, 10, 30]})
    assert normcli.fit(frame, by="k").apply(frame)["x"].tolist() == [-1, 1, -1, 1]
