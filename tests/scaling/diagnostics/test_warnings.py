import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats as scipy_stats

import normcli
from normcli.scaling.diagnostics.shape import Shape, normal_distance
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.percentiles import Percentiles
from tests.helpers import close, codes, run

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
        "ratings": random.choice(5, ROWS, p=[0.4, 0.1, 0.1, 0.1, 0.3]) * 10 + 10,
        "row": random.permutation(ROWS),
        "label": random.integers(0, 2, ROWS),
    }
)


@pytest.mark.parametrize("rows", [20, 30, 500, 100_000])
@pytest.mark.parametrize("kind", ["normal", "exponential", "uniform"])
def test_figures_agree_with_scipy(rows, kind):
    x = getattr(np.random.default_rng(rows), kind)(size=rows)
    moments = Moments.of(x[None])[0]
    distance = normal_distance(Percentiles.of(np.sort((x - moments.mean) / moments.std())))
    shape = Shape(rows, *map(float, [*moments.shape(), distance]))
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
        "label": [],
    }
    assert "non-normal" in codes(stats, "heavy")


@pytest.mark.parametrize("method", ["standard", "minmax", "robust", "maxabs", "l2", "asinh"])
def test_a_suggested_method_lessens_the_skew_and_leaves_no_warning(method):
    suggested = {
        finding.column: found[1]
        for finding in normcli.fit(SHAPES, method=method).warnings
        if (found := re.search(r"-m \w+=([\w-]+)", finding.message))
    }
    assert set(suggested.values()) == {"root"}
    mended = normcli.fit(SHAPES, columns=list(suggested), method=suggested)
    assert mended.warnings == []
    before, after = (
        abs(scipy_stats.skew(f.select(*suggested))) for f in (SHAPES, mended.apply(SHAPES))
    )
    assert (after < 0.8 * before).all()


def test_auto_and_the_suggestions_are_one_rule():
    chosen = normcli.fit(SHAPES, method="auto").columns
    suggested = {f.column for f in normcli.fit(SHAPES).warnings if "-m " in f.message}
    assert suggested == {
        name for name, method in chosen.items() if method not in ("standard", "none")
    }


def test_where_the_rule_has_no_method_none_is_suggested():
    capped = SHAPES.select(100 - pl.col("exponential"))
    for frame in (capped, SHAPES.select("two_humps"), SHAPES.select("ratings")):
        first, *rest = normcli.fit(frame).warnings
        assert "normcli compare" in first.message
        assert not any(finding.mend for finding in (first, *rest))


def test_a_clip_is_named_for_outliers_on_both_sides_of_zero_and_ends_the_warning():
    spiked = SHAPES.select("spiked")
    assert "try --squash soft-clip" in normcli.fit(spiked).warnings[0].message
    assert not normcli.fit(spiked, squash="soft-clip").warnings
    assert normcli.fit(SHAPES.select("two_humps"), squash="soft-clip").warnings
    for frame, options in [(spiked, {"target": "spiked"}), (SHAPES.select("two_humps"), {})]:
        assert "--squash" not in normcli.fit(frame, **options).warnings[0].message


MEASURED = np.random.default_rng(1).normal(40, 12, 2000).round(1).clip(0)


@pytest.mark.parametrize(
    ("rest", "added"),
    [
        (MEASURED, [-9999] * 3),
        (MEASURED, [999] * 400),
        (MEASURED, [-999.9] * 2),
        (MEASURED, [9998, 9999] * 5),
        (MEASURED * 30, [-200] * 150),
        ([0, 1] * 50, [99] * 4),
        (np.tile(MEASURED, 200), [-32768] * 500),
    ],
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_code_for_missing_is_named_and_its_flag_mends_it(rest, added, dtype):
    frame = pl.DataFrame({"x": np.concatenate([added, rest]).astype(dtype)})
    [finding] = normcli.fit(frame, ignore="sentinel").warnings
    assert (finding.level == "stop") == (added[0] in (-9999, -999.9))
    markers = re.findall(r"--na=(\S+)", finding.message)
    expected = [f"{code:g}" for code in sorted(set(added))]
    if dtype == np.float32 and -999.9 in added:
        expected.insert(1, "-999.9000244140625")
    assert finding.code == "sentinel" and markers == expected
    mended = normcli.fit(frame, read=normcli.ReadOptions(na=markers))
    assert "sentinel" not in codes(mended, "x")
    assert mended.apply(frame)["x"].null_count() == len(added)
    assert mended.apply(frame.cast(pl.Float64))["x"].null_count() == len(added)


@pytest.mark.parametrize(
    "values",
    [
        np.append(MEASURED + 1000, [0] * 300),
        np.random.default_rng(0).pareto(1, 5000).clip(max=999),
        np.repeat([-10, 0, 10, 20, 30, 40], 20),
        np.repeat([0, 400, 700, 1200, 2500, 15000], [190, 2, 2, 2, 2, 2]),
        np.append(MEASURED, [5000, 6000]),
    ],
    ids=["zeros", "capped", "steps", "fees", "outliers"],
)
def test_other_far_or_repeated_values_are_no_codes(values):
    assert "sentinel" not in codes(normcli.fit(pl.DataFrame({"x": values})), "x")


@pytest.mark.parametrize(
    ("cells", "mixed"),
    [
        (["1Fam"] * 9 + ["2fmCon"], False),
        (["1st", "2nd", "3rd"], False),
        (["113803", "373450", "330877", "A/5 21171", "PC 17599", "LINE", "17463"], False),
        (["12kg", "7kg", "9.5kg"], True),
        (["12", "7", "9", "unknown"], True),
    ],
)
def test_mixed_is_for_columns_that_really_are_numbers(cells, mixed):
    text = "x,y\n" + "".join(f"{n / 7},{cell}\n" for n, cell in enumerate(cells))
    is_stop = "unknown" in cells  # a marker among measurements
    assert ("y: mixed" in run("fit", stdin=text, code=int(is_stop)).stderr) == mixed


@pytest.mark.parametrize("options", [{"method": "quantile-normal"}, {"clip": True}], ids=str)
@pytest.mark.parametrize("by", [(), "k"])
def test_flattened_values_are_reported_beyond_chance(options, by):
    def draw(rows, seed):
        x = np.random.default_rng(seed).lognormal(size=rows)
        return pl.DataFrame({"x": x, "k": np.arange(rows) % 2})

    seen = []
    for seed in range(40):  # twelve rows leave about 15% of fresh values outside
        stats = normcli.fit(draw(12, seed), by=by, columns="x", **options)
        stats.apply(draw(500, 100 + seed), warn=seen.extend)
    assert seen == []
    train, new = draw(3000, 0), draw(1000, 1).with_columns(pl.col("x") * 15)
    stats = normcli.fit(train, by=by, columns="x", **options)
    stats.apply(new, warn=seen.extend)
    [finding] = seen
    assert finding.code == "beyond-range"
    if not by:
        assert f"({(new['x'] > train['x'].max()).mean():.1%} of" in finding.message
    assert normcli.fit(train, columns="x").apply(new).height == 1000  # and no warning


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
    frame = pl.DataFrame(
        {"gaps": [1.5, None, None, None, 3.5], "big": np.arange(5) * 10**6 + 2**60}
    )
    stats = normcli.fit(frame)
    assert codes(stats, "gaps") == ["mostly-missing"]
    assert codes(stats, "big")[0] == "imprecise"
    with pytest.raises(normcli.DataError, match="imprecise"):
        normcli.fit(frame.with_columns(big=np.arange(5) * 100 + 2**60))


def test_auto_says_why_and_takes_any_new_value():
    stats = normcli.fit(SHAPES, method="auto")
    skewed = {column.name for column in SHAPES if abs(scipy_stats.skew(column)) > 1}
    rooted = {name for name, method in stats.columns.items() if method == "root"}
    assert rooted == skewed - {"heavy", "spiked"}  # which have values of both signs
    assert {name for name, method in stats.columns.items() if method == "none"} == {"label"}
    assert set(stats.columns.values()) == {"standard", "root", "none"}
    new = stats.apply(
        pl.DataFrame({name: [-3.0, 0, 600, 700] for name in SHAPES.columns}), ignore="binary"
    )
    assert np.isfinite(new.to_numpy()).all()
    assert (np.diff(new.to_numpy(), axis=0) > 0).all()
    stats.save("s.json")
    choice = json.loads(Path("s.json").read_text())["columns"]["lognormal"]["auto"]
    skews = [scipy_stats.skew(frame["lognormal"]) for frame in (SHAPES, stats.apply(SHAPES))]
    close(choice["skew_before"], skews[0], 1e-9)
    close(choice["skew_after"], skews[1], 0.02)  # it comes from the percentiles
    assert choice["reason"].startswith("skewed")
    assert (
        normcli.fit(SHAPES, method="auto", squash="tanh")
        .apply(SHAPES)["label"]
        .equals(SHAPES["label"])
    )


def test_what_can_be_acted_on_comes_before_a_shape_without_advice():
    sparse = SHAPES.select(pl.when(pl.col("normal") > 0.5).then("two_humps"))
    assert codes(normcli.fit(sparse), "two_humps") == ["mostly-missing", "non-normal"]
