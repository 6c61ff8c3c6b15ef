import json

import numpy as np
import polars as pl
import pytest
from scipy import stats as scipy_stats

import normcli
from tests.helpers import close, run


def draw(rows, seed):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "normal": random.normal(size=rows),
            "skewed": random.lognormal(size=rows),
            "counts": random.poisson(2, rows),
            "flag": random.binomial(1, 0.1, rows),
            "sparse": random.exponential(size=rows) * (random.random(rows) < 0.05),
            "gappy": np.where(random.random(rows) < 0.3, np.nan, random.uniform(size=rows)),
        }
    )


@pytest.mark.parametrize(("train", "new"), [(40, 40), (40, 20_000), (5000, 40), (300, 300)])
def test_fresh_draws_raise_no_alarm(train, new):
    alarms = [normcli.fit(draw(train, 2 * n)).check(draw(new, 2 * n + 1)).alarms for n in range(25)]
    assert not any(alarms)


@pytest.mark.parametrize(
    "change",
    [pl.all() + pl.all().fill_nan(None).std(), pl.all() * 1000, pl.all() * np.nan],
    ids=["shift", "unit", "empty"],
)
def test_real_changes_always_do(change):
    for seed in range(5):
        result = normcli.fit(draw(2000, seed)).check(draw(1000, 100 + seed).select(change))
        assert [name for name, column in result.columns.items() if not column.drift] == []


def test_a_certain_but_slight_change_is_not_drift():
    result = normcli.fit(draw(200_000, 0)).check(
        draw(200_000, 1).with_columns(pl.col("normal") + 0.1)
    )
    assert result.alarms == []


def test_the_figures_and_exit_codes():
    train, new = draw(5000, 0), draw(3000, 1)
    normcli.fit(train).save("s.json")
    calm = run("check", "-s", "s.json", stdin=new.write_csv())
    assert (calm.stdout, calm.stderr) == (b"", "")
    new = new.with_columns(pl.col("normal") * 1.2 + 0.7)
    done = run("check", "-s", "s.json", "--json", stdin=new.write_csv(), code=3)
    assert done.stderr.startswith("drift: normal: PSI") and done.stderr.count("\n") == 1
    report, (a, b) = json.loads(done.stdout), (frame["normal"].to_numpy() for frame in (train, new))
    found = report["columns"]["normal"]
    assert report["drift"] is True and found["drift"] == ["values"]
    outside = np.mean((b < a.min()) | (b > a.max()))
    figures = [found[key] for key in ("mean_shift", "spread_ratio", "outside_range")]
    close(figures, [(b.mean() - a.mean()) / a.std(), b.std() / a.std(), outside])
    p, q = (
        np.bincount(np.quantile(a, np.arange(1, 10) / 10).searchsorted(x)) / len(x) for x in (a, b)
    )
    assert found["psi"] == pytest.approx(((q - p) * np.log(q / p)).sum(), abs=0.06)
    assert found["ks"] == pytest.approx(scipy_stats.ks_2samp(a, b).statistic, abs=0.01)
    close(
        report["columns"]["gappy"]["missing_change"],
        new["gappy"].is_nan().mean() - train["gappy"].is_nan().mean(),
    )
    run("check", "-s", "s.json", "--max-psi", "2", stdin=new.write_csv())


def test_absent_columns_and_unseen_groups():
    frame = draw(400, 0).select("normal", "skewed", shop=pl.lit("a"))
    normcli.fit(frame, by="shop").save("s.json")
    lacking = frame.drop("skewed").write_csv()
    assert "skewed: absent" in run("check", "-s", "s.json", stdin=lacking, code=3).stderr
    assert run("check", "-s", "s.json", "--allow-missing", stdin=lacking).stderr == ""
    one_new = frame.write_csv() + "0,1,new\n"
    refused = run("check", "-s", "s.json", "--ignore", "unseen", stdin=one_new, code=3)
    assert "apply would refuse" in refused.stderr and "--unseen global" in refused.stderr
    few = run("check", "-s", "s.json", "--json", "--unseen", "global", stdin=one_new)
    assert json.loads(few.stdout)["unseen_groups"] == {"drift": False, "rows": 1, "keys": [["new"]]}
    assert few.stderr.startswith("warning: unseen")
    all_new, lenient = frame.with_columns(shop=pl.lit("b")).write_csv(), ["--unseen", "global"]
    assert "'b'" in run("check", "-s", "s.json", *lenient, stdin=all_new, code=3).stderr
    assert run("check", "-s", "s.json", *lenient, "--ignore", "unseen", stdin=all_new).stderr == ""


@pytest.mark.parametrize("by", [(), "shop"])
@pytest.mark.parametrize("decimals", [2, 4, 9])
def test_levels_that_are_rounded_otherwise(decimals, by):
    random, shop = np.random.default_rng(0), np.arange(3000) % 3
    exact = pl.DataFrame(
        {
            "sevenths": random.integers(0, 8, 3000) / 7,
            "thirds": random.integers(1, 3, 3000) / 3,
            "filled": np.where(random.random(3000) < 0.3, 209 / 7, random.normal(30, 14, 3000)),
            "constant": np.full(3000, 1 / 7),
            "constant in shop": (shop + 1) / 7,
        }
    ).with_columns(shop=shop)
    rounded = exact.with_columns(pl.exclude("shop").round(decimals))
    both = pl.concat([exact, exact.with_columns(pl.col("sevenths", "thirds", "filled").round(5))])
    for train, new in [(exact, rounded), (rounded, exact), (both, rounded)]:
        assert normcli.fit(train, by=by).check(new).alarms == []
    moved = rounded.with_columns(pl.exclude("shop") + 0.2)
    assert len(normcli.fit(exact, by=by).check(moved).alarms) >= 4


@pytest.mark.parametrize("by", [(), "shop"])
def test_a_flag_is_watched_and_may_be_absent(by):
    train, new = (draw(2000, seed).select("normal", "flag", shop=pl.lit("a")) for seed in (0, 1))
    stats = normcli.fit(train, by=by)
    assert stats.columns["flag"] == "none"
    assert stats.check(new.with_columns(flag=1 - pl.col("flag"))).columns["flag"].drift
    lacking = stats.check(new.drop("flag"))
    assert lacking.alarms == [] and lacking.columns["flag"].absent
