import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import normcli
from tests.helpers import close, codes, positive_frame, run


def merged(*parts):
    for number, part in enumerate(parts):
        part.save(f"s{number}.json")
    return normcli.merge(*(f"s{number}.json" for number in range(len(parts))))


@pytest.mark.parametrize("method", ["standard", "minmax", "maxabs", "l2", "log", "asinh", "none"])
@pytest.mark.parametrize("by", [(), "shop"])
def test_moments_merge_to_one_fit_of_everything(method, by):
    shards = [
        (positive_frame(rows, day) + 10 * day).with_columns(
            shop=(pl.int_range(rows) % 3 + day).cast(pl.String)
        )
        for day, rows in enumerate([200, 1, 90])
    ]
    whole, options = (
        pl.concat(shards),
        {"method": method, "by": by, "ddof": 1, "clip": True, "beta": 1.0},
    )
    result, direct = (
        merged(*(normcli.fit(shard, **options) for shard in shards)),
        normcli.fit(whole, **options),
    )
    close(result.apply(whole).drop("shop"), direct.apply(whole).drop("shop"), 1e-10)
    assert result.rows == 291
    assert [(f.column, f.code) for f in result.warnings] == [
        (f.column, f.code) for f in direct.warnings
    ]


def test_the_daily_pipe():
    run("fit", "-o", "s.json", stdin="x\n1000000001\n1000000001\n")
    assert codes(normcli.load("s.json"), "x") == ["constant"]
    today = run("fit", "-q", stdin="X\n1000000003\n1000000003\n").stdout
    assert run("merge", "s.json", "-", "-o", "s.json", stdin=today).stderr == ""
    column = json.loads(Path("s.json").read_text())["columns"]["x"]
    assert column["steps"] == [{"op": "affine", "center": 1000000002, "scale": 1}]
    assert "approximate" not in column


@pytest.mark.parametrize("method", ["robust", "quantile"])
def test_quantiles_are_marked_and_close_in_rank(method):
    random = np.random.default_rng(0)
    days = [
        pl.DataFrame({"x": random.lognormal(day / 30, 1, 400), "tied": random.poisson(3, 400)})
        for day in range(30)
    ]
    total, whole = normcli.fit(days[0], method=method), pl.concat(days)
    for day in days[1:]:
        total = merged(total, normcli.fit(day, method=method))
    total.save("s.json")
    assert json.loads(Path("s.json").read_text())["columns"]["x"]["approximate"] is True
    scaled = normcli.load("s.json").apply(whole)
    if method == "robust":
        assert abs((scaled["x"] < 0).mean() - 0.5) < 0.002
        close(scaled["tied"], normcli.fit(whole, method=method).apply(whole)["tied"])
    else:
        assert (scaled["x"] - whole["x"].rank() / whole.height).abs().max() < 0.002


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ({}, {"method": "robust"}, "s0.json with s1.json: different methods"),
        ({}, {"ddof": 1}, "ddof="),
        ({}, {"gamma": {"bell": 2}}, "gamma= for 'bell'"),
        ({}, {"exclude": "bell"}, "different columns, only one has bell"),
        ({}, {"by": "counts"}, "by="),
        ({}, {"read": normcli.ReadOptions(na=["-1"])}, r"ReadOptions\(na="),
        ({"method": "box-cox"}, {"method": "box-cox"}, "its own box-cox curve"),
        (
            {"method": "robust", "by": "counts"},
            {"method": "robust", "by": "counts"},
            "each group's",
        ),
    ],
)
def test_refusals_give_the_reason(first, second, words):
    with pytest.raises(normcli.DataError, match=words):
        merged(
            normcli.fit(positive_frame(), **first), normcli.fit(positive_frame(seed=1), **second)
        )


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"winsorize": (1, 99)}, "or leave out winsorize="),
        ({"fill": "median", "by": "k"}, "or use fill='mean'"),
        ({"method": "mad"}, "or use standard, log or asinh"),
    ],
)
def test_a_refusal_names_what_would_merge(options, remedy):
    days = [pl.DataFrame({"x": [day, 5.0, 9.0], "k": "a"}) for day in (1.0, 2.0)]
    with pytest.raises(normcli.DataError, match=remedy):
        normcli.merge(*(normcli.fit(day, **options) for day in days))
