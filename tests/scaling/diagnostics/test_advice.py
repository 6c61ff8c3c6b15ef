"""What `auto` chooses, and a warning suggests, can be followed blindly."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import skew

import normcli
from tests.helpers import close, zscore

pytestmark = pytest.mark.filterwarnings("ignore::normcli.NormWarning")
FEES = [0.0] * 580 + [54, 400, 500, 700, 1200, 2500, 450, 600, 2000, 17_000] * 2


def by_auto(train, **options):
    return normcli.fit(train, method="auto", **options)


def by_the_warnings(train, **options):
    mends = [finding.mend.get("method") for finding in normcli.fit(train, **options).warnings]
    return normcli.fit(train, method=next(filter(None, mends), "standard"), **options)


each_way = pytest.mark.parametrize("fit", [by_auto, by_the_warnings])


def scaled(stats, values, **others):
    frame = pl.DataFrame({"x": np.asarray(values, float)}).with_columns(**others)
    return stats.apply(frame)["x"].to_numpy()


@each_way
@pytest.mark.parametrize("sign", [1, -1])
def test_rare_amounts_stay_apart(fit, sign):
    stats = fit(pl.DataFrame({"x": sign * np.array(FEES)}))
    assert stats.columns == {"x": "root"}
    steps = abs(np.diff(scaled(stats, sign * np.array([0, 54, 400, 2500, 17_000]))))
    assert steps[0] > 5 * 54 / np.std(FEES) and (steps[1:] > 1).all()


@each_way
def test_rare_amounts_stay_apart_in_one_shop_of_many(fit):
    x = np.append(FEES, np.random.default_rng(0).lognormal(6, 1, 5400))
    stats = fit(pl.DataFrame({"shop": np.arange(6000) // 600, "x": x}), by="shop")
    assert (np.diff(scaled(stats, [0, 54, 400, 2500, 17_000], shop=0)) > 0.1).all()


@each_way
@pytest.mark.parametrize("counts", [[2, 950, 47, 2], [0, 950, 47, 2], [0, 800, 150, 40, 8, 2]])
def test_a_zero_in_a_count_that_is_nearly_always_one(fit, counts):
    x = np.repeat(np.arange(len(counts)), counts)
    [zero] = scaled(fit(pl.DataFrame({"x": x})), [0])
    assert -max(5, x.mean() / x.std()) - 1e-9 <= zero < 0


@pytest.mark.parametrize("rows", [100, 1000, 20_000])
def test_no_column_is_harmed_and_plainly_skewed_ones_get_the_root(rows):
    random = np.random.default_rng(rows)
    columns = {"exponential": random.exponential(1000, rows), "pareto": random.pareto(1, rows)}
    for level in (-4, 0, 3, 10):
        for spread in (0.7, 1, 2, 3):
            amounts = random.lognormal(level, spread, rows)
            columns[f"{level} {spread}"] = amounts
            columns[f"{level} {spread} sparse"] = amounts * (random.random(rows) < 0.1)
    stats = by_auto(frame := pl.DataFrame(columns))
    assert {stats.columns[name] for name in ("exponential", "10 1", "10 2")} == {"root"}
    # Each column's largest value, and the one halfway down to its median.
    top = pl.concat([frame.max(), (frame.max() + frame.median()) / 2])
    steps = -np.diff(stats.apply(top).to_numpy(), axis=0)
    assert (steps > 0.07).all()
    furthest = abs(stats.apply(frame).to_numpy()).max(0)
    assert (furthest <= abs(zscore(frame.to_numpy())).max(0) + 1e-9).all()


@each_way
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("outlier", [250, 1000])
def test_a_lone_zero_below_a_tight_bulk_is_not_thrown_out(fit, sign, outlier):
    x = sign * np.append(np.random.default_rng(0).normal(100, 0.1, 1000), [0, outlier])
    [zero] = scaled(fit(pl.DataFrame({"x": x})), [0])
    assert abs(zero) <= max(5, abs(zscore(x)[-2])) + 1e-9


@each_way
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_prices_get_the_same_scores_in_any_unit(fit, unit):
    prices = np.random.default_rng(0).lognormal(12, 0.4, 3000)
    stats = fit(pl.DataFrame({"x": prices * unit}))
    assert stats.columns == {"x": "root"}
    result = scaled(stats, prices * unit)
    assert abs(skew(result)) < 0.5 < 1 < skew(prices)
    close(result, scaled(by_auto(pl.DataFrame({"x": prices})), prices), 1e-9)


@each_way
def test_a_tail_that_does_not_lead_away_from_zero_is_left(fit):
    tail = np.random.default_rng(0).lognormal(0, 1, 3000)
    for x in (100 - tail, tail - 1):
        assert fit(pl.DataFrame({"x": x})).columns == {"x": "standard"}
