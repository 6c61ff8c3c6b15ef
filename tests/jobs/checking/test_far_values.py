"""The drift kind `range`, and what `--ignore values` leaves."""

import json

import numpy as np
import polars as pl
import pytest

import normcli
from tests.helpers import run


@pytest.mark.parametrize("code", [999999, -9999])
@pytest.mark.parametrize(("train", "new"), [(800, 200), (5000, 1000), (200, 20_000)])
def test_one_value_in_a_hundred_far_out(train, new, code):
    random = np.random.default_rng(0)
    x = random.normal(50, 10, new)
    x[::100] = code
    stats = normcli.fit(pl.DataFrame({"x": random.normal(50, 10, train)}))
    found = stats.check(pl.DataFrame({"x": x})).columns["x"]
    assert (found.drift, found.far_count) == (["range"], new // 100)


@pytest.mark.parametrize(("train", "new"), [(30, 5000), (1000, 1000), (3000, 30)])
def test_two_samples_of_a_heavy_tail_agree(train, new):
    random = np.random.default_rng(1)

    def draw(rows):
        shape = rows, 40
        tails = [random.standard_cauchy(shape), random.pareto(0.5, shape)]
        return pl.DataFrame(np.hstack([*tails, random.lognormal(0, 3, shape)]))

    result = normcli.fit(draw(train)).check(draw(new))
    assert result.alarms == [] and any(column.far_count for column in result.columns.values())


def test_a_day_of_a_seasonal_series():
    hours = np.arange(365 * 24)
    noise = np.random.default_rng(0).normal(size=len(hours))
    year = pl.DataFrame({"temp": 12 - 14 * np.cos(hours / len(hours) * 2 * np.pi) + noise})
    stats = normcli.fit(year)
    stats.save("s.json")
    for day in list(year.iter_slices(24))[::40]:
        assert stats.check(day).drift and not stats.check(day, ignore="values").drift
        assert stats.check(day + 273.15, ignore="values").columns["temp"].drift == ["range"]
    year.head(24).write_csv("day.csv")
    line = run("check", "day.csv", "-s", "s.json", code=3).stderr
    assert "(in day.csv)" in line and "--ignore values" in line
    calm = run("check", "day.csv", "-s", "s.json", "--ignore", "temp=values", "--json")
    found = json.loads(calm.stdout)["columns"]["temp"]
    assert (calm.stderr, found["drift"], found["ignored"]) == ("", [], ["values"])
