"""Whole weights equal repeating the rows, and others are scikit-learn's `sample_weight`."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.preprocessing import StandardScaler

import normcli
from normcli.options.methods import METHODS
from normcli.sklearn import NormScaler
from tests.helpers import close, positive_frame, run, write

W, QUIET = pl.col("w"), {"warn": len}
SAMPLED = ("root", "yeo-johnson", "box-cox", "quantile", "quantile-normal")
OPTIONS = [
    *({"method": method} for method in METHODS),
    {"ddof": 1, "fill": "mean"},
    {"method": "robust", "winsorize": (5, 90), "fill": "median"},
    {"method": "yeo-johnson", "winsorize": (2, 98)},
    {"method": "mad", "together": "bell,skewed"},
    {"method": "box-cox", "together": "counts,skewed"},
]


def survey(rows, seed=0, whole=True):
    """The weights grow with `skewed`, and some are 0."""
    frame, random = positive_frame(rows, seed), np.random.default_rng(seed + 100)
    weights = random.poisson(1 + frame["skewed"].to_numpy() / 2)
    weights = weights if whole else weights * random.lognormal(-9, 1, rows)
    return frame.with_columns(k=pl.Series(random.choice([*"aaaabbc"], rows)), w=weights)


def repeated(frame):
    return frame[np.arange(frame.height).repeat(frame["w"])].drop("w")


def scaled(stats, frame):
    return stats.apply(frame, **QUIET).select("bell", "skewed", "counts")


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("by", [(), "k"])
@pytest.mark.parametrize("large", [False, True])
def test_whole_weights_equal_repeating_the_rows(options, by, large, request):
    train = survey(4000 if large else 90)
    expected = scaled(normcli.fit(repeated(train), by=by, **options), train)
    if large:
        request.getfixturevalue("tiny_memory")
    actual = scaled(normcli.fit(train, weights="w", by=by, **options), train)
    if large and options.get("method") in SAMPLED:
        assert np.nanmean(abs((actual - expected).to_numpy())) < 0.1
    else:
        close(actual, expected, 1e-6 if options.get("method") in SAMPLED else 1e-11)


@pytest.mark.parametrize("rows", [50, 150_000])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_moments_against_scikit_learn(rows, offset):
    train = survey(rows, whole=False)
    x, weights = train.select("bell", "skewed", "counts").to_numpy() + offset, train["w"].to_numpy()
    expected = StandardScaler().fit_transform(x - offset, sample_weight=weights)
    close(NormScaler().fit_transform(x, sample_weight=weights), expected, 1e-6 if offset else 1e-11)
    deviation = normcli.fit(train, weights="w", ddof=1).summary().filter(column="skewed")["scale"]
    close(deviation, [np.cov(train["skewed"], aweights=weights) ** 0.5])


@pytest.mark.parametrize("rows", [40, 3000, 200_000])
@pytest.mark.parametrize("spread", [1, 6])
def test_quantiles_with_fractional_weights_against_numpy(rows, spread, tiny_memory):
    random = np.random.default_rng(rows)
    x, weights = random.normal(size=rows), random.lognormal(0, spread, rows)
    frame = pl.DataFrame({"x": x, "sorted": np.sort(x), "tied": x.round(), "w": weights})
    summary = normcli.fit(frame, weights="w", method="robust", quantile_range=(1, 90)).summary()
    for name, center, scale in summary.select("column", "center", "scale").rows():
        levels = [0.01, 0.5, 0.9]
        low, median, high = np.quantile(frame[name], levels, weights=weights, method="inverted_cdf")
        assert (center, scale) == (median, (high - low) or 1)


def test_equal_fractions_give_the_usual_median():
    frame = pl.DataFrame({"x": np.arange(10.0) ** 2, "w": 0.1})
    assert normcli.fit(frame, weights="w", method="robust").summary()["center"][0] == 20.5


def test_a_sample_does_not_miss_the_heavy_rows(tiny_memory):
    x = np.random.default_rng(0).uniform(size=20_000)
    frame = pl.DataFrame({"x": x, "w": np.where(x > 0.999, 20_000 / (x > 0.999).sum(), 1)})
    stats = normcli.fit(frame, weights="w", method="quantile")
    close(stats.apply(pl.DataFrame({"x": [0.5, 0.99]}))["x"], [0.25, 0.5], 0.06)


@pytest.mark.parametrize("method", ["minmax", "log", "robust", "quantile"])
def test_a_row_of_no_weight_reaches_nothing(method):
    train = survey(300)
    odd = train.with_columns(
        pl.when(W == 0).then(-1e6).otherwise(pl.col("bell", "skewed")).name.keep(),
        k=pl.when(W == 0).then(pl.lit("new")).otherwise("k"),
    )
    for name, frame in {"odd.json": odd, "without.json": train.filter(W > 0)}.items():
        normcli.fit(frame, weights="w", by="k", method=method).save(name)
    assert Path("odd.json").read_text() == Path("without.json").read_text()


def test_the_command_from_a_pipe():
    text = survey(300, whole=False).write_csv()
    run("fit", "--weights", "w", "-m", "mad", "-o", "piped.json", stdin=text)
    run("fit", write("t.csv", text), "--recipe", "piped.json", "-o", "s.json")
    assert Path("piped.json").read_text() == Path("s.json").read_text()
    assert "weighted by w" in run("show", "s.json").stdout.decode()
    lines = run("apply", "t.csv", "-s", "s.json").stdout.decode().splitlines()
    assert [line.split(",")[-1] for line in lines] == [r.split(",")[-1] for r in text.splitlines()]
    assert "w" in normcli.fit("t.csv", recipe="s.json", weights="none", columns="*").columns


@pytest.mark.parametrize("cell", ["-1", "", "NA", "inf", "heavy"])
@pytest.mark.parametrize("flags", [[], ["--on-invalid", "missing"]])
def test_a_bad_weight_stops_with_its_line(cell, flags):
    text = f"x,w\n1,2\n5,1\n3,{cell}\n4,1\n"
    error = run("fit", "--weights", "w", *flags, stdin=text, code=1).stderr
    assert "line 4" in error and "weight" in error


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"weights": "ws"}, "nearest: w"),
        ({"weights": "*"}, "takes one column"),
        ({"weights": "w", "columns": "w,bell"}, "holds the weights"),
        ({"weights": "w", "by": "w"}, "holds the weights"),
    ],
)
def test_bad_usage(options, words):
    with pytest.raises(normcli.UsageError, match=words):
        normcli.fit(survey(30), **options)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(("method", "by"), [("standard", "k"), ("log", "k"), ("robust", ())])
def test_a_merge_equals_one_fit(whole, method, by):
    days = [survey(3000, 0, whole), survey(3000, 1, whole).with_columns(W * 5, pl.col("bell") + 3)]
    options = {"weights": "w", "method": method, "by": by}
    for number, day in enumerate(days):
        normcli.fit(day, **options).save(f"{number}.json")
    merged, direct = normcli.merge("0.json", "1.json"), normcli.fit(pl.concat(days), **options)
    close(scaled(merged, days[0]), scaled(direct, days[0]), 0.05 if method == "robust" else 1e-10)
    with pytest.raises(normcli.DataError, match="different weights"):
        normcli.merge(merged, normcli.fit(days[0], exclude="w", method=method, by=by))


@pytest.mark.parametrize("by", [(), "k"])
def test_shape_and_drift_go_by_the_effective_sample_size(by):
    """Thirty rows hold nearly all of the weight, so they alone tell anything."""
    random = np.random.default_rng(0)

    def draw():
        weights = np.where(np.arange(3000) < 30, 1e6, 1)
        return pl.DataFrame(random.normal(size=(3000, 40))).with_columns(w=weights, k=pl.lit("a"))

    stats = normcli.fit(draw(), weights="w", by=by)
    assert len({finding.column for finding in stats.warnings}) <= 3
    assert stats.check(draw()).alarms == stats.check(draw().drop("w")).alarms == []
    assert "values" in stats.check(draw().with_columns(pl.nth(0) + 3)).columns["column_0"].drift


@pytest.mark.parametrize("by", [(), "k"])
def test_check_weighs_the_new_rows_alike(by):
    def draw(seed):
        return survey(5000, seed).with_columns(w=(pl.col("counts") > 5) * 0.9 + 0.01)

    stats = normcli.fit(draw(0), weights="w", by=by)
    assert stats.check(draw(1)).alarms == stats.check(draw(1).to_pandas()).alarms == []
    [alarm] = stats.check(draw(1).drop("w")).alarms
    assert alarm.column == "counts" and "lacks the fit's weights w" in alarm.message
