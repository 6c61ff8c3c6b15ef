"""`check` fails what `apply` refuses, and passes the same values in another type."""

import io
from contextlib import nullcontext

import numpy as np
import polars as pl
import pytest

import normcli
from tests.helpers import positive_frame, run, write

TRAIN = positive_frame(60).select(x=pl.col("skewed") / 100, shop=pl.int_range(60) % 2)


@pytest.mark.parametrize("by", [(), "shop"])
@pytest.mark.parametrize("method", ["standard", "log", "box-cox", "yeo-johnson", "quantile"])
def test_check_refuses_just_what_apply_does(method, by):
    stats = normcli.fit(TRAIN, method=method, columns="x", by=by)
    cases = [(value, pl.Float64) for value in (0.5, 0, -1, -5, 1e308, np.inf, -np.inf)]
    for value, dtype in [*cases, (3e38, pl.Float32), (3e38, pl.Float64)]:
        new = pl.DataFrame({"x": pl.Series([0.03, value, 0.02], dtype=dtype), "shop": [0, 1, 1]})
        try:
            stats.apply(new, warn=lambda _: None)
            refused = False
        except normcli.DataError:
            refused = True
        assert ("refused" in stats.check(new).columns["x"].drift) == refused, (value, dtype)
        floor = {"log": -1, "box-cox": 0}.get(method)
        if abs(value) < 10:
            assert refused == (floor is not None and value <= floor)


def test_the_line_and_the_flags():
    normcli.fit(TRAIN, method="log").save("s.json")
    check = ["check", write("new.csv", TRAIN.write_csv() + "-1,0\n"), "-s", "s.json"]
    assert run(*check, code=3).stderr == (
        "drift: x: apply would refuse it, since -1 is outside the domain of log (in new.csv)\n"
    )
    assert run(*check, "--on-invalid", "missing").stderr.startswith("warning: x: invalid")
    assert run(*check, "-x", "x").stderr == run(*check, "-c", "sh*").stderr == ""


def test_choosing_columns():
    stats = normcli.fit(TRAIN, columns="x,shop")
    new = TRAIN.drop("shop").with_columns(note=pl.lit("a"))
    assert list(stats.check(new, exclude="shop,note").columns) == ["x"]
    assert not stats.check(new, columns="x").drift and stats.check(new, columns="*").drift
    for options, message in [
        ({"columns": "note"}, "no fit of note"),
        ({"exclude": "*"}, "leave no column"),
        ({"exclude": "shops"}, "nearest: shop"),
        ({"ignore": "shops=values"}, "nearest: shop"),
        ({"unseen": "other"}, "is not one of"),
    ]:
        with pytest.raises(normcli.UsageError, match=message):
            stats.check(new, **options)


@pytest.mark.parametrize("by", [(), "shop"])
def test_float32_is_no_drift_either_way(by):
    random, rows = np.random.default_rng(0), 4000
    shop = np.arange(rows) % 4
    double = pl.DataFrame(
        {
            "bell": random.normal(size=rows),
            "tied": random.choice([0.1, 0.2, 0.3, 0.1 + 0.2, 19.99], rows),
            "latitude": random.choice([40.7128, 40.7129], rows),
            "constant": np.full(rows, 0.1),
            "large constant": np.full(rows, 123456789.1),
            "constant in shop": shop / 10 + 0.7,
        }
    )
    single = double.cast(pl.Float32)
    text = pl.read_csv(io.StringIO(single.write_csv()))
    for train, new in [(double, single), (single, double), (single, text), (double, text)]:
        stats = normcli.fit(train.with_columns(shop=shop), by=by)
        result = stats.check(new.with_columns(shop=shop))
        assert result.alarms == [] and max(c.psi for c in result.columns.values()) < 1e-3


def test_a_change_finer_than_float32_still_counts():
    times = pl.DataFrame({"t": 1.7e9 + np.random.default_rng(0).normal(0, 5, 2000)})
    assert normcli.fit(times).check(times + 5).columns["t"].drift == ["values"]


@pytest.mark.parametrize(("spread", "refused"), [(3, True), (1000, False)])
def test_one_code_for_missing(spread, refused):
    random = np.random.default_rng(0)
    stats = normcli.fit(pl.DataFrame({"x": random.normal(50, spread, 500)}))
    new = pl.DataFrame({"x": np.append(random.normal(50, spread, 500), -99)})
    assert stats.check(new, ignore="range").drift == refused
    assert not stats.check(new, ignore=["range", "sentinel"]).drift
    with pytest.raises(normcli.DataError, match="sentinel") if refused else nullcontext():
        stats.apply(new)
