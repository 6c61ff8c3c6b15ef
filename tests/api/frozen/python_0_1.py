"""A program written against normcli 0.1.0, with every name, attribute and keyword that it had.

Never edit this file: if it fails, a user's program fails too. Run it in an empty folder.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import normcli
from normcli import (
    DataError,
    Finding,
    NormError,
    NormWarning,
    ReadOptions,
    Stats,
    UsageError,
    fit,
    load,
)
from normcli.sklearn import NormScaler

FRAME = pl.DataFrame({"k": [*"aaabbb"], "x": [1.0, 2, 3, 10, 20, 30], "y": [2.0, 4, 6, 1, 2, 3]})
X = FRAME["x"].to_numpy()
Z = (X - X.mean()) / X.std()
# Options of a fit, and what they make of the column x.
FITS = [
    ({}, Z),
    ({"method": "maxabs", "columns": "x"}, X / 30),
    ({"method": {"x": "l2"}, "columns": ["x", "y"]}, X / np.linalg.norm(X)),
    ({"exclude": "x"}, X),
    ({"exclude": ["y"], "by": "k", "ddof": 1}, [-1, 0, 1] * 2),
    ({"by": ["k"], "method": "minmax", "range": (-2, 2), "clip": True}, [-2, 0, 2] * 2),
    ({"eps": 4.0}, (X - X.mean()) / np.sqrt(X.var() + 4)),
    ({"method": "robust", "quantile_range": (20, 80)}, (X - 6.5) / 18),
    ({"method": "quantile", "knots": 6}, np.linspace(0, 1, 6)),
    ({"gamma": 2.0, "beta": {"x": 1.0}}, 2 * Z + 1),
    ({"gamma": {"x": 0.5}, "beta": 1.0, "squash": "tanh"}, np.tanh(Z / 2 + 1)),
    ({"for_activation": "relu"}, Z),
]


def close(actual, expected):
    np.testing.assert_allclose(np.asarray(actual, float), expected, rtol=1e-9, atol=1e-9)


def fitting():
    for options, expected in FITS:
        close(fit(FRAME, **options).apply(FRAME)["x"], expected)
    for method in ["none", "log", "asinh", "yeo-johnson", "box-cox", "quantile-normal", "auto"]:
        stats = fit(source=FRAME, method={"y": "standard", None: method})
        close(stats.inverse(stats.apply(FRAME), warn=len)["x"], X)
    stats = fit(FRAME)
    assert isinstance(stats, Stats) and repr(stats)
    assert (stats.rows, stats.columns) == (6, {"x": "standard", "y": "standard"})
    stats.save("s.json")
    load("s.json").save(path=Path("t.json"))
    close(load(path=Path("t.json")).apply(FRAME)["x"], Z)


def kinds_of_table():
    FRAME.write_csv("d.csv")
    for source in (FRAME, FRAME.lazy(), FRAME.to_pandas(), pa.table(FRAME.to_dict())):
        scaled = fit(source).apply(source)
        assert type(scaled) is type(source)
        close((scaled.collect() if isinstance(scaled, pl.LazyFrame) else scaled)["x"], Z)
    for source in ("d.csv", Path("d.csv"), ["d.csv"]):
        close(fit(source).apply(source)["x"], Z)


def reading_and_writing():
    Path("odd.txt").write_bytes("title\né;1.000,5\né;3.000,5\né;-9\né;?!\n".encode("latin-1"))
    read = ReadOptions(
        format="csv",
        separator=";",
        decimal_comma=True,
        thousands=".",
        skip_rows=1,
        header=False,
        encoding="latin-1",
        na=["-9"],
        on_invalid="missing",
    )
    assert (read.format, read.separator, read.decimal_comma) == ("csv", ";", True)
    assert (read.thousands, read.skip_rows, read.header) == (".", 1, False)
    assert (read.encoding, list(read.na), read.on_invalid) == ("latin-1", ["-9"], "missing")
    calls, findings = [], []
    stats = fit("odd.txt", columns="column_2", read=read, progress=lambda *both: calls.append(both))
    assert calls and all(len(call) == 2 for call in calls)
    calls.clear()
    options = {
        "allow_missing": True,
        "unseen": "global",
        "dtype": "float32",
        "precision": 2,
        "to": "parquet",
        "cluster": None,
        "warn": findings.extend,
        "progress": lambda done, total: calls.append(done),
    }
    assert stats.apply(source="odd.txt", output="out", read=read, **options) == "out"
    assert pl.read_parquet("out")["column_2"].dtype == pl.Float32
    assert pl.read_parquet("out")["column_2"].to_list() == [-1, 1, None, None]
    assert calls and [(f.code, f.column) for f in findings] == [("invalid", "column_2")]
    assert stats.inverse("out", Path("back"), read=ReadOptions(), **options) == Path("back")
    assert pl.read_parquet("back")["column_2"].to_list() == [1000.5, 3000.5, None, None]


def errors_and_warnings():
    assert issubclass(NormError, ValueError) and issubclass(NormWarning, UserWarning)
    assert issubclass(DataError, NormError) and issubclass(UsageError, NormError)
    stats, stranger = fit(FRAME, by="k"), FRAME.with_columns(k=pl.lit("c"))
    with pytest.raises(UsageError):
        fit(FRAME, ddof=2)
    with pytest.raises(DataError):
        stats.apply(FRAME.drop("y"))
    with pytest.raises(DataError):
        stats.apply(stranger)
    close(stats.apply(stranger.drop("y"), allow_missing=True, unseen="global", warn=len)["x"], Z)
    with pytest.warns(NormWarning):
        stats.apply(FRAME.with_columns(x=np.inf))
    (finding,) = fit(pl.DataFrame({"c": [1.0] * 5})).warnings
    assert finding == Finding("constant", finding.message, "c")
    assert str(Finding(code="a", message="b", column="c")) == "c: b"
    assert Finding("a", "b").column is None


def on_a_cluster():
    stats = fit("d.csv", cluster="local")
    assert stats.apply("d.csv", "parts", cluster="local") == "parts"
    close(pl.read_csv("parts/*.csv")["x"], Z)


def in_scikit_learn():
    frame = FRAME.to_pandas()
    for options, expected in FITS:
        close(NormScaler(**options).fit(frame).transform(frame)["x"], expected)
    numbers = frame[["x", "y"]]
    scaler = NormScaler("standard", unseen="global").fit(X=numbers, y=None)
    assert isinstance(scaler.stats_, Stats) and scaler.n_features_in_ == 2
    assert list(scaler.feature_names_in_) == list(scaler.get_feature_names_out()) == ["x", "y"]
    close(scaler.inverse_transform(scaler.transform(numbers)), numbers)
    close(scaler.set_params(method="maxabs").fit_transform(numbers.to_numpy())[:, 0], X / 30)
    assert scaler.get_params()["method"] == scaler.method == "maxabs"
    for stats in ("s.json", Path("s.json"), load("s.json")):
        scaled = NormScaler(stats=stats).set_output(transform="pandas").transform(numbers)
        assert isinstance(scaled, pd.DataFrame)
        close(scaled["x"], Z)


if __name__ == "__main__":
    warnings.simplefilter("error", NormWarning)
    assert normcli.__version__ and "fit" in normcli.__all__
    fitting()
    kinds_of_table()
    reading_and_writing()
    errors_and_warnings()
    on_a_cluster()
    in_scikit_learn()
    print("ok")
