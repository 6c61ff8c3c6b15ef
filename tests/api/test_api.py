import os
import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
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
        "DataError",
        "Finding",
        "NormError",
        "NormWarning",
        "ReadOptions",
        "Stats",
        "UsageError",
        "fit",
        "load",
    ]
    assert all(getattr(normcli, name) for name in normcli.__all__)
    assert [name for name in dir(normcli.Stats) if name[0] != "_"] == [
        "apply",
        "columns",
        "inverse",
        "rows",
        "save",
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
