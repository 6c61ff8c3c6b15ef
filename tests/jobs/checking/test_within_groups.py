"""A fit with groups is checked within them."""

import json

import numpy as np
import polars as pl
import pytest

import normcli
from tests.helpers import close, run

X, SHOP = pl.col("x"), pl.col("shop")


def shops(numbers, seed):
    """Each shop has a level of its own, and the first has many gaps."""
    random, numbers = np.random.default_rng(seed), np.asarray(numbers)
    x = 100 + 20 * numbers + random.normal(0, 10, len(numbers))
    gaps = (numbers == 0) & (random.random(len(x)) < 0.5)
    tail = random.standard_t(2, len(x))
    return pl.DataFrame({"shop": numbers, "x": np.where(gaps, np.nan, x), "tail": tail})


FOUR, MANY = np.arange(4000) % 4, np.arange(15_000) % 3000


@pytest.mark.parametrize(
    ("train", "new"),
    [
        (FOUR, FOUR[:800]),
        (FOUR, [0] * 500),
        (FOUR, [3] * 5000),
        (FOUR, [0] * 900 + [2] * 100),
        (MANY, MANY),
        (MANY, MANY[:700]),
        (MANY, [7] * 3000),
    ],
)
def test_any_mix_of_good_groups_passes(train, new):
    for seed in range(3):
        assert normcli.fit(shops(train, seed), by="shop").check(shops(new, 9 + seed)).alarms == []


def test_two_shops_swapped():
    train = shops(FOUR, 0)
    normcli.fit(train, by="shop").save("s.json")
    new = shops(FOUR[:800], 1).with_columns(SHOP.replace({1: 2, 2: 1}))
    new.write_csv("new.csv")
    done = run("check", "new.csv", "-s", "s.json", "--json", "--html", "p.html", code=3)
    columns = json.loads(done.stdout)["columns"]
    assert (columns["x"]["drift"], columns["tail"]["drift"]) == (["values"], [])
    worst = columns["x"]["worst_groups"]["values"]
    [key] = worst["key"]
    assert key in "12" and worst["groups"] == 2 and f"group '{key}'" in done.stderr
    means = [frame.filter(int(key) == SHOP)["x"].mean() for frame in (new, train)]
    close([worst["mean"], worst["training_mean"]], means)
    with open("p.html") as page:
        assert "<h1>Drift report on new.csv" in (text := page.read()) and "the worst of 2" in text


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (X + 10, "values"),
        ((X - 140) * 2 + 140, "values"),
        ((X - 140) / 3 + 140, "values"),
        (pl.when(pl.int_range(pl.len()) % 100 > 2).then(X).otherwise(-999), "range"),
        (pl.lit(None), "missing"),
        (pl.when(pl.int_range(pl.len()) % 8 > 3).then(X), "missing"),
    ],
)
def test_a_change_in_one_shop_names_it(change, kind):
    new = shops(FOUR[:1600], 1).with_columns(x=pl.when(SHOP == 2).then(change).otherwise(X))
    found = normcli.fit(shops(FOUR, 0), by="shop").check(new).columns["x"]
    assert found.drift == [kind] and found.worst_groups[kind].key == ("2",)


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (X + 10, "values"),
        (SHOP ^ 1, "values"),
        (pl.when(SHOP % 100 > 0).then(X).otherwise(1e9).alias("x"), "range"),
        (pl.when(SHOP % 2 > 0).then(X), "missing"),
    ],
    ids=["shift", "neighbours swapped", "far", "gaps"],
)
def test_small_groups_add_their_evidence_up(change, kind):
    result = normcli.fit(shops(MANY, 0), by="shop").check(
        shops(MANY[:1000], 1).with_columns(change)
    )
    assert kind in result.columns["x"].drift and not result.columns["tail"].drift
