"""`normcli.norm`, and where the warnings of the Python API point."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from sklearn import preprocessing as sk

import normcli
from normcli.sklearn import NormScaler
from tests.helpers import close, run, zscore

X = np.random.default_rng(0).normal(3, 2, (96, 3))
FRAME = pl.DataFrame(X, ["*", "b", "c"]).with_columns(k=pl.Series([*"xy"] * 48))
KINDS = {
    "polars": (lambda frame: frame, lambda frame: frame),
    "lazy": (pl.DataFrame.lazy, pl.LazyFrame.collect),
    "pandas": (pl.DataFrame.to_pandas, pl.from_pandas),
    "arrow": (pl.DataFrame.to_arrow, pl.from_arrow),
}


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("batch -m robust --gamma b=2", {"method": "robust", "gamma": {"b": 2}}),
        ("batch --batch-size 48 --precision 3", {"batch_size": 48, "precision": 3}),
        ("instance --by k --beta 1", {"by": "k", "beta": 1}),
        ("layer --eps 0.5 --dtype float32", {"eps": 0.5, "dtype": "float32"}),
        ("unit --order l1 -x c", {"order": "l1", "exclude": "c"}),
        ("softmax -c b,c", {"columns": ["b", "c"]}),
        ("adain --style t.parquet --by k", {"style": "t.parquet", "by": ["k"]}),
    ],
)
def test_every_table_gets_the_numbers_of_the_command(flags, options):
    FRAME.write_parquet("t.parquet")
    kind, options = flags.split()[0], {**options, "ignore": "eps"}
    expected = pl.read_parquet(run("norm", *flags.split(), "t.parquet").stdout)
    assert normcli.norm(kind, "t.parquet", "o.parquet", **options) == "o.parquet"
    assert pl.read_parquet("o.parquet").equals(expected)
    assert normcli.norm(kind, ["t.parquet"], **options).equals(expected)
    for convert, back in KINDS.values():
        result = normcli.norm(kind, convert(FRAME), **options)
        assert type(result) is type(convert(FRAME))
        assert_frame_equal(back(result), expected, check_exact=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [pl.List(pl.Float32), pl.Array(pl.Float32, 3)])
def test_list_columns_of_frames(kind, dtype):
    convert, back = KINDS[kind]
    frame = pl.DataFrame({"id": range(97), "v": pl.Series([None, *X.tolist()], dtype=dtype)})
    result = back(normcli.norm("unit", convert(frame)))
    assert result.schema == back(convert(frame)).schema
    assert result["id"].to_list() == list(range(97)) and result["v"][0] is None
    close(result["v"][1:].to_list(), sk.normalize(X), 1e-6)


def test_arrow_keeps_its_kind_of_list_and_pandas_takes_python_lists():
    given = pa.table({"v": pa.array([[3, 4]], pa.list_(pa.int8()))})
    assert normcli.norm("unit", given)["v"].type == pa.list_(pa.float64())
    close(normcli.norm("unit", pd.DataFrame({"v": [[3, 4], [2]]}))["v"][0], [0.6, 0.8])


def test_long_and_ragged_lists():
    random = np.random.default_rng(0)
    lists = [random.normal(size=size) for size in (70_000, 3, 140_000, 1, 65_536, 2)]
    result = normcli.norm("unit", pl.DataFrame({"v": lists}))["v"]
    close(result.explode(), np.concatenate([x / np.linalg.norm(x) for x in lists]))


def test_a_lazy_norm_waits_and_sees_every_row():
    calls = []
    spied = FRAME.lazy().map_batches(lambda frame: calls.append(1) or frame)
    query = normcli.norm("batch", spied, eps=0)
    assert not calls
    close(query.head(3).select("b").collect()["b"], zscore(X)[:3, 1])
    assert query.filter(pl.col("b") > 0).collect().height == (zscore(X)[:, 1] > 0).sum()


def test_the_style_may_be_a_frame_or_stats():
    style = pl.DataFrame(X * 5 + 1, ["*", "b", "c"])
    for given in (style, style.lazy(), style.to_pandas(), normcli.fit(style, method="robust")):
        close(normcli.norm("adain", FRAME, style=given).drop("k"), X * 5 + 1)
    with pytest.raises(normcli.DataError, match=r"the style has no statistics for c.*exclude='c'"):
        normcli.norm("adain", FRAME, style=style.drop("c"))


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("unit", {"gamma": 2}, "norm unit does not take gamma="),
        ("layer", {"by": "k"}, "norm layer does not take by="),
        ("instance", {}, "needs by="),
        ("instance", {"by": []}, "needs by="),
        ("adain", {}, "needs style="),
        ("batch", {"batch_size": 0}, "batch_size= must be 1 or more"),
        ("batch", {"method": "log"}, "'log' is not one of"),
        ("unit", {"order": "l3"}, "'l3' is not one of"),
        ("group", {}, "'group' is not one of"),
        ("unit", {"output": "o.csv"}, "goes with paths"),
    ],
)
def test_wrong_options(kind, options, message):
    with pytest.raises(normcli.UsageError, match=message):
        normcli.norm(kind, FRAME, **options)


def test_an_unknown_keyword():
    with pytest.raises(TypeError, match="oder"):
        normcli.norm("unit", FRAME, oder="l1")


def test_a_warning_points_at_the_line_that_called():
    train, odd = pl.DataFrame({"a": [1.0, 3], "b": [1.0, 3]}), pl.DataFrame({"a": np.inf, "b": 1.0})
    stats, scaler = normcli.fit(train), NormScaler().fit(train)
    odd.write_csv("odd.csv")
    with pytest.warns(normcli.NormWarning, match="infinite") as caught:
        first = inspect.currentframe().f_lineno + 1
        stats.apply(odd)
        stats.inverse("odd.csv")
        normcli.norm("unit", odd)
        scaler.transform(odd)
        applied = stats.apply(odd.lazy())
        normed = normcli.norm("unit", odd.lazy())
        applied.collect()
        normed.collect()
    assert [(w.filename, w.lineno) for w in caught] == [(__file__, first + n) for n in range(6)]


def test_a_lazy_query_scales_a_column_that_has_only_a_gamma():
    frame = pl.DataFrame({"x": [1.0, 3.0]})
    stats = normcli.fit(frame, method="none", gamma=2)
    assert stats.apply(frame.lazy()).collect()["x"].to_list() == [2, 6]


@pytest.mark.parametrize(
    ("kind", "options"),
    [("batch", {}), ("rank", {}), ("rolling", {"window": 3, "keep_scale": True})],
)
def test_a_lazy_norm_leaves_alone_what_an_eager_one_does(kind, options):
    frame = FRAME.with_columns(
        flag=np.arange(96) % 2, timestamp=1_700_000_000_000 + 999 * np.arange(96)
    )
    eager = normcli.norm(kind, frame, **options)
    assert eager["flag"].equals(frame["flag"], check_dtypes=True)
    query = normcli.norm(kind, frame.lazy(), **options)
    assert query.collect_schema() == eager.schema
    assert query.collect().equals(eager) and query.collect().equals(eager)
