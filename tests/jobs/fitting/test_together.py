"""Columns that share one set of statistics."""

import os

import numpy as np
import polars as pl
import pytest

import normcli
from normcli.options.methods import METHODS
from tests.helpers import close, positive_frame

TRAIN = positive_frame(1500).with_columns(
    skewed=pl.when(pl.int_range(pl.len()) % 4 == 0).then("skewed"),
    k=pl.Series([*"aaaaaaabbc"] * 150),
)
SAMPLED = ("root", "yeo-johnson", "box-cox", "quantile", "quantile-normal")
QUIET = {"warn": len}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("by", [(), "k"])
@pytest.mark.parametrize("large", [False, True])
def test_they_are_scaled_as_one_long_column(method, by, large, request):
    long = TRAIN.unpivot(["bell", "skewed"], index="k")
    options = {"method": method, "by": by, "winsorize": (1, 99) if method == "minmax" else None}
    expected = normcli.fit(long, **options).apply(long, **QUIET)["value"]
    if large:
        request.getfixturevalue("tiny_memory")
    scaled = normcli.fit(TRAIN, together="bell,skewed", **options).apply(TRAIN, **QUIET)
    together = pl.concat([scaled["bell"], scaled["skewed"]])
    if large and method in SAMPLED:  # each column must weigh as much as its number of values
        assert (together - expected).abs().mean() < 0.1
    else:
        close(together, expected, 1e-7)
    alone = normcli.fit(TRAIN, **options).apply(TRAIN, **QUIET)
    close(scaled["counts"], alone["counts"])


def test_a_gap_in_one_column_of_a_group_takes_the_others_statistics():
    train = pl.DataFrame({"k": [*"aabb"], "low": [0, 4, 10, 30], "high": [6, 8, None, None]})
    stats = normcli.fit(train, by="k", method="minmax", together=[["low", "high"]], fill="mean")
    test = pl.DataFrame({"k": [*"abb"], "low": [None, 10, 20], "high": [None, 40, None]})
    assert stats.apply(test).rows() == [("a", 0.25, 0.875), ("b", 0, 1.5), ("b", 0.5, -0.15)]


def test_a_clip_holds_to_their_shared_range():
    train = pl.DataFrame({"low": np.arange(100.0), "high": np.arange(100.0) + 100})
    stats = normcli.fit(train, method="none", together="*", clip=True)
    assert stats.apply(train + 50, **QUIET).max().row(0) == (149, 199)
    warned = []
    stats.apply(train + 50, warn=warned.extend)
    assert [(finding.column, finding.code) for finding in warned] == [("high", "beyond-range")]


def test_auto_and_the_warnings_keep_them_together():
    train = TRAIN.with_columns(twice=2 * pl.col("skewed"))
    for other, method in {"bell": "standard", "twice": "root"}.items():
        stats = normcli.fit(train, method="auto", together=["skewed", other])
        assert stats.columns["skewed"] == stats.columns[other] == method
        warnings = normcli.fit(train, together=["skewed", other]).warnings
        advised = {selector for one in warnings for selector in one.mend.get("method", {})}
        assert {s for s in advised if "skewed" in s} == (
            {"skewed,twice"} if method == "root" else set()
        )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"together": "bell"}, "two or more numeric columns"),
        ({"together": [["bell", "skewed"], ["skewed", "counts"]]}, "'skewed' is in two sets"),
        ({"together": "bell,skewed", "method": {"bell": "log"}}, "need the same method"),
        ({"together": "bell,skewed", "exclude": "bell"}, "both excluded"),
    ],
)
def test_bad_usage(options, words):
    with pytest.raises(normcli.UsageError, match=words):
        normcli.fit(TRAIN, **options)


def test_only_the_same_sets_merge():
    with pytest.raises(normcli.DataError, match="different together"):
        normcli.merge(normcli.fit(TRAIN, together="bell,skewed"), normcli.fit(TRAIN))


@pytest.mark.parametrize("prefix", ["", "other"])
def test_the_stats_file_grows_as_the_set_does(prefix):
    def fitted(width):
        values = np.random.default_rng(0).lognormal(3, 1, (100, width))
        frame = pl.DataFrame(values, [f"{at} day" for at in range(width)])
        frame = frame.with_columns(pl.nth(0).alias(prefix or "0 day"))
        stats = normcli.fit(frame, together="* day")
        stats.save("s.json")
        return frame, stats, os.path.getsize("s.json") / width

    (frame, stats, narrow), (_, _, wide) = fitted(100), fitted(1000)
    assert wide < 1.1 * narrow
    mend = next(finding.mend for finding in stats.warnings if "method" in finding.mend)
    assert "standard" not in normcli.fit(frame, together="* day", **mend).columns["99 day"]
