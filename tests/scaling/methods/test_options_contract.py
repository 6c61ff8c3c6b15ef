"""Each option of `fit` works with each command, or the pair is refused with its reason."""

import sqlite3
from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

import normcli
from normcli.options.fitting import FIT_OPTIONS
from normcli.sklearn import NormScaler
from tests.helpers import close, positive_frame, run, write
from tests.jobs.exports.engines import Database, run_header, run_model

# An option as keywords, and as flags.
OPTIONS = {
    "fill-mean": ({"fill": "mean"}, "--fill mean"),
    "fill-median": ({"fill": "median"}, "--fill median"),
    "fill-number": ({"fill": {"bell": 40}, "method": "log"}, "--fill bell=40 -m log"),
    "indicator": ({"indicator": True}, "--indicator"),
    "fill-indicator": ({"fill": 1.5, "indicator": True}, "--fill 1.5 --indicator"),
    "winsorize": ({"winsorize": (5, 90)}, "--winsorize 5,90"),
    "mad": ({"method": "mad"}, "-m mad"),
    "hard-clip": ({"squash": "hard-clip"}, "--squash hard-clip"),
    "soft-clip": ({"squash": "soft-clip"}, "--squash soft-clip"),
    "together": ({"together": ["bell", "counts"]}, "--together bell,counts"),
    "together-log": (
        {"together": "bell,skewed", "method": "log", "clip": True},
        "--together bell,skewed -m log --clip",
    ),
    "none-indicator": ({"method": "none", "indicator": True}, "-m none --indicator"),
    "none-fill": ({"method": "none", "fill": 0}, "-m none --fill 0"),
    "columns": ({"columns": "bell,skewed"}, "-c bell,skewed"),
    "exclude": ({"exclude": "counts"}, "-x counts"),
    "ddof": ({"ddof": np.int64(1)}, "--ddof 1"),
    "eps": ({"eps": 0.5}, "--eps 0.5"),
    "range": ({"method": "minmax", "range": (-1, 1)}, "-m minmax --range=-1,1"),
    "quantile-range": (
        {"method": "robust", "quantile_range": (10, 90)},
        "-m robust --quantile-range 10,90",
    ),
    "no-center": ({"center": False, "method": {"skewed": "log"}}, "--no-center -m skewed=log"),
    "robust-minmax": ({"method": "robust-minmax", "clip": True}, "-m robust-minmax --clip"),
    "knots": ({"method": "quantile", "knots": np.int64(10)}, "-m quantile --knots 10"),
    "gamma-beta": ({"gamma": 2, "beta": {"bell": 1}}, "--gamma 2 --beta bell=1"),
    "for-activation": ({"for_activation": "sigmoid"}, "--for-activation sigmoid"),
    "where": ({"where": "counts<11"}, "--where counts<11"),
    "weights": ({"weights": "counts"}, "--weights counts"),
    "target": ({"target": "skewed", "clip": True}, "--target skewed --clip"),
}
# The pairs that are refused, each with words of its reason. All others work.
REFUSED = {
    ("winsorize", "merge"): "each fit chose its own limits",
    ("winsorize", "merge by"): "each fit chose its own limits",
    ("mad", "merge"): "mad needs statistics that a stats file does not keep",
    ("mad", "merge by"): "needs each group's distribution",
    ("fill-median", "merge by"): "fill='median' with by= needs each group's distribution",
    ("quantile-range", "merge by"): "needs each group's distribution",
    ("robust-minmax", "merge by"): "needs each group's distribution",
    ("knots", "merge by"): "needs each group's distribution",
    ("target", "NormScaler"): "keeps the target apart",
}
pytestmark = pytest.mark.parametrize("name", OPTIONS)
TRAIN, TEST = positive_frame(900), positive_frame(60, seed=1)
QUIET = {"warn": len}


def outcome(name, command):
    words = REFUSED.get((name, command))
    return pytest.raises(normcli.NormError, match=words) if words else nullcontext()


def fit(name, frame=TRAIN, **more):
    return normcli.fit(frame, **OPTIONS[name][0], **more)


def in_shops(frame):
    shop = pl.int_range(pl.len()) % 3
    return frame.with_columns(pl.all() * (shop + 1), shop=pl.format("s{}", shop))


def test_the_commands_and_every_kind_of_table(name):
    stats, test = fit(name), write("test.csv", TEST.write_csv())
    expected = stats.apply(TEST, **QUIET)
    run("fit", *OPTIONS[name][1].split(), "-o", "s.json", stdin=TRAIN.write_csv())
    run("apply", test, "-s", "s.json", "-o", "scaled.csv")
    TEST.write_parquet("test.parquet")
    stats.apply("test.parquet", "scaled.parquet", **QUIET)
    for scaled in [
        pl.read_csv("scaled.csv"),
        pl.read_parquet("scaled.parquet"),
        stats.apply(test, **QUIET),
        stats.apply(TEST.lazy(), **QUIET).collect(),
        pl.from_pandas(stats.apply(TEST.to_pandas(), **QUIET)),
        pl.DataFrame(stats.apply(TEST.to_arrow(), **QUIET)),
    ]:
        assert_frame_equal(scaled, expected, check_exact=True, check_dtypes=False)
    back = stats.inverse(expected, **QUIET)
    for restored in [
        stats.inverse("scaled.csv", **QUIET),
        pl.DataFrame(pq.read_table(stats.inverse("scaled.parquet", "back.parquet", **QUIET))),
        stats.inverse(expected.lazy(), **QUIET).collect(),
        pl.from_pandas(stats.inverse(expected.to_pandas(), **QUIET)),
        pl.DataFrame(stats.inverse(expected.to_arrow(), **QUIET)),
    ]:
        assert_frame_equal(restored, back, check_exact=True)


def test_no_keyword_is_ignored(name):
    options, wider = OPTIONS[name][0], pl.concat([TEST, TEST * 9])
    scaled = fit(name).apply(wider, **QUIET)
    for keyword in options:
        others = {key: value for key, value in options.items() if key != keyword}
        assert not normcli.fit(TRAIN, **others).apply(wider, **QUIET).equals(scaled), keyword
    tried = {keyword for options, _ in OPTIONS.values() for keyword in options}
    assert FIT_OPTIONS.keys() - tried == {"by", "categories", "first", "ignore"}  # tested apart


def test_inverse(name):
    stats = fit(name)
    scaled = stats.apply(TRAIN, **QUIET)
    back = stats.inverse(scaled, **QUIET)
    assert back.columns == TRAIN.columns
    close(stats.apply(back, **QUIET), scaled, 1e-9)
    if name not in ("winsorize", "hard-clip", "robust-minmax"):
        restores_gaps = "fill" not in name or "indicator" in name
        rows = pl.lit(True) if restores_gaps else TRAIN["bell"].is_not_null()
        close(back.filter(rows), TRAIN.filter(rows), 1e-9)


@pytest.mark.parametrize("large", [False, True])
def test_by(name, large, request):
    if large:
        request.getfixturevalue("tiny_memory")
    train = in_shops(positive_frame(4500 if large else 300))
    scaled = fit(name, train, by="shop").apply(train, **QUIET)
    for (shop,), part in train.partition_by("shop", as_dict=True).items():
        alone = fit(name, part).apply(part, **QUIET)
        close(scaled.filter(shop=shop).drop("shop"), alone.drop("shop"), 1e-9)


def test_check(name):
    stats = fit(name)
    assert not stats.check(positive_frame(500, seed=2)).drift
    assert stats.check(TRAIN.with_columns(pl.col("skewed") * 9)).columns["skewed"].drift


@pytest.mark.parametrize("by", [(), "shop"])
def test_merge(name, by):
    days = [in_shops(positive_frame(1500, seed)) for seed in range(2)]
    with outcome(name, "merge by" if by else "merge"):
        merged = normcli.merge(*(fit(name, day, by=by) for day in days))
        direct = fit(name, pl.concat(days), by=by)
        scaled = [one.apply(days[0], **QUIET).drop("shop") for one in (merged, direct)]
        approximate = name in ("fill-median", "quantile-range", "knots", "robust-minmax")
        assert merged.summary()["approximate"].any() == approximate
        close(*scaled, 0.02 if approximate else 1e-9)
        assert merged.to_recipe() == direct.to_recipe()


@pytest.mark.slow
def test_exports(name, database):
    stats, targets = fit(name), ["skewed"] * (name == "target")
    left_out = {*targets, *TEST.columns} - (stats.columns.keys() - {*targets})
    raw, scaled = TEST.drop(left_out), stats.apply(TEST, **QUIET).drop(left_out)
    back = stats.inverse(scaled, **QUIET)
    for inverse, given, expected in [(False, raw, scaled), (True, scaled, back)]:
        result = database.scale(stats, given, inverse)
        assert result.columns == expected.columns
        close(result, expected, 1e-9)
        if database.dialect == "sqlite":  # the others need run only once
            close(run_model(stats.to_onnx(inverse=inverse), given), expected, 1e-9)
            close(run_header(stats.to_c(inverse=inverse), given, expected.width), expected, 1e-9)


def test_sql_by(name):
    stats, test = fit(name, in_shops(TRAIN), by="shop"), in_shops(TEST)
    unfitted = [column for column in test.columns if column not in stats.columns]
    expected = stats.apply(test, **QUIET).drop(*unfitted, *["skewed"] * (name == "target"))
    with closing(sqlite3.connect(":memory:")) as connection:
        close(Database("sqlite", connection).scale(stats, test), expected, 1e-9)


def test_recipe(name):
    stats = fit(name, in_shops(TRAIN), by="shop")
    again = normcli.fit(in_shops(TRAIN), recipe=write("r.toml", stats.to_recipe()))
    stats.save("first.json")
    again.save("again.json")
    assert Path("first.json").read_text() == Path("again.json").read_text()


@pytest.mark.filterwarnings("ignore::normcli.NormWarning")
def test_norm_scaler(name):
    expected = fit(name).apply(TEST, **QUIET)
    with outcome(name, "NormScaler"):
        scaler = NormScaler(**OPTIONS[name][0]).fit(TRAIN)
        scaled = scaler.transform(TEST)
        close(scaled, expected)
        assert list(scaler.get_feature_names_out()) == expected.columns
        assert np.shape(scaler.inverse_transform(scaled[2:3])) == (1, TEST.width)
