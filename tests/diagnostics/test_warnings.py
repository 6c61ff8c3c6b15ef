import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats as scipy_stats

import normcli
from normcli.diagnostics.shape import Shape
from normcli.summaries.moments import Moments
from normcli.summaries.percentiles import Percentiles
from tests.helpers import close, codes

ROWS = 3000
random = np.random.default_rng(5)
SHAPES = pl.DataFrame(
    {
        "normal": random.normal(size=ROWS),
        "exponential": random.exponential(size=ROWS),
        "lognormal": random.lognormal(10, 1, ROWS),
        "left_skewed": -random.lognormal(0, 0.8, ROWS),
        "two_humps": random.normal(size=ROWS) + 6 * (random.random(ROWS) < 0.5),
        "heavy": random.standard_t(3, ROWS),
        "spiked": np.append(random.normal(size=ROWS - 3), [300, 400, 500]),
        "mostly_zero": random.exponential(size=ROWS) * (random.random(ROWS) < 0.05),
        "ratings": random.choice(5, ROWS, p=[0.4, 0.1, 0.1, 0.1, 0.3]) + 1,
        "row": random.permutation(ROWS),
        "label": random.integers(0, 2, ROWS),
    }
)


@pytest.mark.parametrize("rows", [20, 30, 500, 100_000])
@pytest.mark.parametrize("kind", ["normal", "exponential", "uniform"])
def test_figures_agree_with_scipy(rows, kind):
    x = getattr(np.random.default_rng(rows), kind)(size=rows)
    shape = Shape.of(Moments.of(x[None])[0], Percentiles.of(np.sort(x)))
    close([shape.skew, shape.kurtosis], [scipy_stats.skew(x), scipy_stats.kurtosis(x)])
    close([shape.k2, shape.p], scipy_stats.normaltest(x), 1e-8)
    distance = scipy_stats.kstest(x, scipy_stats.norm(x.mean(), x.std()).cdf).statistic
    assert shape.distance == pytest.approx(distance, abs=0.01)


@pytest.mark.parametrize(("rows", "columns"), [(30, 4000), (300, 1000), (1_000_000, 10)])
def test_normal_columns_are_rarely_warned_of(rows, columns):
    stats = normcli.fit(pl.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))))
    assert len({finding.column for finding in stats.warnings}) <= 0.02 * columns


def test_the_most_useful_warning_comes_first():
    stats = normcli.fit(SHAPES)
    assert {name: codes(stats, name)[:1] for name in SHAPES.columns if name != "heavy"} == {
        "normal": [],
        "exponential": ["skewed"],
        "lognormal": ["skewed"],
        "left_skewed": ["skewed"],
        "two_humps": ["non-normal"],
        "spiked": ["outliers"],
        "mostly_zero": ["skewed"],
        "ratings": ["non-normal"],
        "row": ["identifier"],
        "label": ["binary"],
    }
    assert "non-normal" in codes(stats, "heavy")


@pytest.mark.parametrize(
    "method", ["standard", "minmax", "robust", "asinh", "yeo-johnson", "quantile-normal"]
)
def test_a_suggested_method_removes_its_warning(method):
    suggestions = [
        (f, re.search(r"-m \w+=([\w-]+)", f.message))
        for f in normcli.fit(SHAPES, method=method).warnings
    ]
    assert any(found for _, found in suggestions)
    for finding, found in suggestions:
        if found:
            mended = normcli.fit(SHAPES.select(finding.column), method=found[1])
            assert finding.code not in codes(mended, finding.column), finding


def test_warnings_describe_what_the_method_leaves():
    assert codes(normcli.fit(SHAPES, method="yeo-johnson"), "lognormal") == []
    assert codes(normcli.fit(SHAPES, method="minmax"), "two_humps") == []
    assert (
        normcli.fit(
            SHAPES.head(300).select(pl.col("two_humps").round()), method="quantile"
        ).warnings
        == []
    )
    assert normcli.fit(SHAPES.head(60).select("two_humps"), method="quantile-normal").warnings == []
    assert "outliers" not in codes(normcli.fit(SHAPES, method="robust"), "spiked")
    shops = pl.DataFrame(
        {
            "shop": ["a"] * 2700 + ["b"] * 300,
            "x": SHAPES["normal"] + np.repeat([0, 99], [2700, 300]),
        }
    )
    assert "skewed" in codes(normcli.fit(shops), "x")
    assert normcli.fit(shops, by="shop").warnings == []


def test_warnings_about_the_values_themselves():
    stats = normcli.fit(
        pl.DataFrame({"gaps": [1.5, None, None, None, 3.5], "big": np.arange(5) * 1000 + 2**60})
    )
    assert codes(stats, "gaps") == ["mostly-missing"]
    assert codes(stats, "big")[0] == "imprecise"


def test_auto_takes_the_simplest_method_and_says_why():
    stats = normcli.fit(SHAPES, method="auto")
    expected = {
        "normal": "standard",
        "lognormal": "log",
        "two_humps": "quantile-normal",
        "row": "none",
        "label": "none",
    }
    assert {name: stats.columns[name] for name in expected} == expected
    assert (stats.columns["exponential"], stats.columns["left_skewed"]) == (
        "box-cox",
        "yeo-johnson",
    )
    assert "quantile" not in stats.columns["ratings"] + stats.columns["mostly_zero"]
    stats.save("s.json")
    choice = json.loads(Path("s.json").read_text())["columns"]["lognormal"]["auto"]
    skews = [scipy_stats.skew(frame["lognormal"]) for frame in (SHAPES, stats.apply(SHAPES))]
    close([choice["skew_before"], choice["skew_after"]], skews, 1e-9)
    assert "bell" in choice["reason"]
    assert (
        normcli.fit(SHAPES, method="auto", squash="tanh")
        .apply(SHAPES)["label"]
        .equals(SHAPES["label"])
    )
