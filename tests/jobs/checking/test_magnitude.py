"""The drift kind `magnitude`, and where `--ignore values` is suggested."""

import numpy as np
import polars as pl
import pytest

import normcli
from tests.helpers import run

X = pl.col("x")
KINDS = {
    "fares": lambda r, n: r.lognormal(2.9, 1, n).round(2) * (r.random(n) > 0.02),
    "exponential": lambda r, n: r.exponential(30, n),
    "signed": lambda r, n: r.normal(0, 10, n),
    "counts": lambda r, n: r.poisson(3, n),
    "heavy": lambda r, n: r.lognormal(0, 2, n),
}


def draw(kind, rows, seed):
    x = KINDS[kind](np.random.default_rng(seed), rows)
    return pl.DataFrame({"x": x * 1.0, "shop": np.arange(rows) % 3})


@pytest.mark.parametrize("by", [(), "shop"])
@pytest.mark.parametrize("factor", [0.01, 0.001, 0, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_another_unit_and_a_dead_feed_fail_with_values_ignored(kind, factor, by):
    stats, new = normcli.fit(draw(kind, 900, 0), columns="x", by=by), draw(kind, 400, 1)
    assert not stats.check(new).drift
    found = stats.check(new.with_columns(X * factor), ignore="values").columns["x"]
    assert "magnitude" in found.drift and found.size_ratio == pytest.approx(factor, rel=0.5)


def test_the_amounts_of_a_sparse_column_in_another_unit():
    sparse = X * (pl.int_range(pl.len()) % 20 == 0)
    train, new = (draw("exponential", 3000, seed).select(sparse) for seed in (0, 1))
    stats = normcli.fit(train)
    assert not stats.check(new).drift
    assert stats.check(new / 100).columns["x"].drift == ["magnitude"]


def test_the_lines_name_the_change_and_not_the_flag():
    normcli.fit(draw("fares", 900, 0), columns="x").save("s.json")
    for change, words in [(X / 100, "times smaller"), (X * 0, "every value is 0")]:
        text = draw("fares", 400, 1).with_columns(change).write_csv()
        for flags in ([], ["--ignore", "values"]):
            line = run("check", "-s", "s.json", *flags, stdin=text, code=3).stderr
            assert words in line and "--ignore" not in line
        run("check", "-s", "s.json", "--ignore=values", "--ignore=x=magnitude", stdin=text)


@pytest.mark.parametrize("change", [X + 10, X * 2, X / 10, X / 10 + 45])
def test_the_flag_is_not_named_for_a_shift_or_a_rescaling(change):
    stats = normcli.fit(draw("signed", 900, 0), columns="x")
    [alarm] = stats.check(draw("signed", 400, 1).with_columns(change)).alarms
    assert "ignore" not in alarm.message


def test_every_day_of_a_year_passes_with_values_ignored():
    random, hours = np.random.default_rng(0), np.arange(365 * 24)
    season = -np.cos(hours / len(hours) * 2 * np.pi)
    wet = (random.random(365) < 0.3).repeat(24)
    year = pl.DataFrame(
        {
            "celsius": 8 + 14 * season + random.normal(size=len(hours)),
            "river": np.exp(4 * season + random.normal(0, 0.2, len(hours))),
            "rain": random.exponential(size=len(hours)).round(1) * wet,
            "heating": np.maximum(0, 0.7 - season + random.normal(0, 0.05, len(hours))),
            "weekday": hours // 24 % 7,
        }
    )
    stats = normcli.fit(year)
    for day in list(year.iter_slices(24))[::3]:
        assert stats.check(day, ignore="values").alarms == []


def test_shops_of_very_different_sizes():
    def sales(shops, seed):
        x = np.random.default_rng(seed).lognormal(0, 0.3, len(shops))
        return pl.DataFrame({"shop": shops, "x": x * np.where(shops == 0, 10, 10_000)})

    shops = np.arange(4000) % 20
    stats, small = normcli.fit(sales(shops, 0), by="shop"), sales(shops[:200] * 0, 1)
    assert stats.check(small.with_columns(X * 1.3), ignore="values").alarms == []
    one_in_cents = sales(shops, 1).with_columns(
        x=X / pl.col("shop").replace_strict(7, 100, default=1)
    )
    for new, key in [(small.with_columns(X / 100), "0"), (one_in_cents, "7")]:
        found = stats.check(new, ignore="values").columns["x"]
        assert found.drift == ["magnitude"] and found.worst_groups["magnitude"].key == (key,)
