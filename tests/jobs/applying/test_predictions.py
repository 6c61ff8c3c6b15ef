"""Targets, and predictions that come back to the original units."""

import polars as pl
import pytest

import normcli
from normcli.sklearn import NormScaler
from tests.helpers import close, positive_frame, run, table, write, zscore
from tests.jobs.exports.engines import run_header, run_model

TRAIN = (
    positive_frame()
    .rename({"bell": "price"})
    .with_columns(shop=pl.format("s{}", pl.int_range(pl.len()) % 2))
)


def test_general_options_pass_a_target_by():
    general = {"fill": "mean", "indicator": True, "winsorize": (5, 95), "squash": "hard-clip"}
    stats = normcli.fit(TRAIN, target="price", clip=True, gamma=4, **general)
    scaled = stats.apply(TRAIN)
    assert scaled.columns == TRAIN.columns
    close(scaled["price"], 4 * zscore(TRAIN["price"]))
    named = normcli.fit(TRAIN, target="price", fill={"price": "mean"})
    assert not named.apply(TRAIN)["price"].has_nulls()


def test_only_a_target_may_be_absent():
    stats = normcli.fit(TRAIN, target="price")
    stats.save("s.json")
    for command, failure in [("apply", 1), ("check", 3)]:
        for test in (TRAIN.drop("price"), TRAIN.with_columns(price=None)):
            assert not run(command, "-s", "s.json", "--strict", stdin=test.write_csv()).stderr
        done = run(command, "-s", "s.json", stdin=TRAIN.drop("counts").write_csv(), code=failure)
        assert "counts" in done.stderr
    assert stats.check(TRAIN.with_columns(pl.col("price") * 2)).columns["price"].drift
    features = TRAIN.select("skewed", "counts")
    close(NormScaler(stats=stats).transform(features.to_numpy()), stats.apply(features))


@pytest.mark.parametrize("by", [(), "shop"])
def test_predictions_come_back(by):
    stats = normcli.fit(TRAIN, target="price", method="yeo-johnson", by=by)
    stats.save("s.json")
    scaled = stats.apply(TRAIN).select("shop", "counts", pred_a="price", pred_b="price")
    expected = TRAIN.select(scaled["counts"], pred_a="price", pred_b="price")
    inverse = ["apply", "-s", "s.json", "--inverse", "--as", "pred_*=price"]
    as_ = {"as_": {"pred_*": "price"}}
    for back in [
        table(run(*inverse, stdin=scaled.write_csv())),
        stats.inverse(scaled.lazy(), **as_).collect(),
        pl.from_pandas(stats.inverse(scaled.to_pandas(), **as_)),
    ]:
        close(back.drop("shop"), expected, 1e-9)


@pytest.mark.slow
def test_exports_bring_predictions_back(database):
    stats = normcli.fit(TRAIN, target="price", method="log")
    scaled, way = stats.apply(TRAIN).select(guess="price"), {"as_": {"guess": "price"}}
    expected = TRAIN.select("price")
    close(database.scale(stats, scaled, inverse=True, **way), expected, 1e-9)
    close(run_model(stats.to_onnx(inverse=True, **way), scaled), expected, 1e-9)
    close(run_header(stats.to_c(inverse=True, **way), scaled), expected, 1e-9)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--as guess=price", "needs --inverse"),
        ("--inverse --as guess", "COLUMNS=FITTED"),
        ("--inverse --as guess=prize", "no fit of 'prize'; nearest: price"),
        ("--inverse --as pred=price", "no column matches 'pred'"),
        ("--inverse --as *=price", "picks 'shop', a --by key"),
    ],
)
def test_bad_usage(flags, words):
    normcli.fit(TRAIN, by="shop").save("s.json")
    test = write("p.csv", "shop,guess\ns0,1\n")
    assert words in run("apply", test, "-s", "s.json", *flags.split(), code=2).stderr


def test_predictions_without_their_fitted_name_are_pointed_to_the_flag():
    run("fit", "--target", "price", "-o", "s.json", stdin="size,price\n1,10\n3,30\n")
    refused = run("apply", "-s", "s.json", "--inverse", stdin="guess\n0.5\n", code=1)
    assert "--as prediction=price" in refused.stderr
