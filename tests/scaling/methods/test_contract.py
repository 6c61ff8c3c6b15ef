"""What holds for every method."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import normcli
from normcli.options.methods import METHODS
from normcli.scaling.stats.file import from_bytes
from normcli.scaling.steps.on_numpy import evaluate
from tests.helpers import close, codes, positive_frame

pytestmark = pytest.mark.parametrize("method", [*METHODS, "auto"])
TRAIN = positive_frame()
QUIET = {"warn": lambda findings: None}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"gamma": -0.5, "beta": 0.2},
        {"squash": "softsign"},
        {"clip": True, "range": (-1, 3)},
        {"by": "shop"},
    ],
    ids=str,
)
def test_round_trip(method, options):
    train = TRAIN.with_columns(shop=(pl.int_range(pl.len()) % 3).cast(pl.String))
    if method == "robust-minmax":  # whose clip would hold training values too
        options = {**options, "quantile_range": (0, 100)}
    stats = normcli.fit(train, method=method, **options)
    close(stats.inverse(stats.apply(train), **QUIET).drop("shop"), TRAIN, 1e-9)


def test_a_value_scales_to_the_same_bits_anywhere(method):
    stats = normcli.fit(TRAIN, method=method)
    alone = pl.concat(stats.apply(row) for row in TRAIN.head(12).iter_slices(1))
    assert_frame_equal(alone, stats.apply(TRAIN).head(12), check_exact=True)
    many = stats.apply(pl.concat([TRAIN] * 300, rechunk=True))
    assert_frame_equal(many.tail(300).head(12), alone, check_exact=True)


def test_apply_computes_the_very_bits_that_fit_saw(method):
    stats = normcli.fit(TRAIN, method=method)
    stats.save("s.json")
    scaled = stats.apply(TRAIN)
    for name, column in from_bytes(Path("s.json").read_bytes(), "s.json").columns.items():
        np.testing.assert_array_equal(scaled[name], evaluate(column.chain, TRAIN[name]))


def test_missing_and_infinite_values_take_no_part(method):
    extra = pl.DataFrame({name: [None, np.nan, np.inf] for name in TRAIN.columns})
    stats = normcli.fit(pl.concat([TRAIN, extra]), method=method)
    close(stats.apply(TRAIN), normcli.fit(TRAIN, method=method).apply(TRAIN), 1e-7)
    assert "infinite" in codes(stats, "bell")
    assert np.isnan(stats.apply(extra.head(2)).to_numpy()).all()


@pytest.mark.parametrize("rows", [1, 7])
def test_a_constant_column_stays_finite_and_is_warned_of(method, rows):
    stats = normcli.fit(pl.DataFrame({"x": [0.1] * rows}), method=method, ddof=1)
    same, more = stats.apply(pl.DataFrame({"x": [0.1, 0.6]}))["x"]
    assert codes(stats, "x") == ([] if method == "none" else ["constant"])
    assert 0 < more - same < 6
    assert same == 0 or method in ("maxabs", "l2", "none")


def test_an_empty_column_is_left_alone(method):
    stats = normcli.fit(pl.DataFrame({"x": [np.nan, None]}), method=method, beta=1.0)
    assert codes(stats, "x") == ["empty"]
    assert stats.apply(pl.DataFrame({"x": [5.0]}), **QUIET)["x"].to_list() == [5]


def test_the_file_is_the_whole_transform(method):
    stats = normcli.fit(TRAIN, method=method, gamma=2.0, squash="tanh", clip=True)
    stats.save("s.json")
    test = positive_frame(seed=1)
    assert_frame_equal(normcli.load("s.json").apply(test), stats.apply(test), check_exact=True)


@pytest.mark.parametrize("large", [False, True])
def test_each_group_is_fitted_as_a_table_of_its_own(method, large, request):
    """Large groups outgrow the sample and a partition. Row n of a group is row n of its table."""
    if large:
        request.getfixturevalue("tiny_memory")
    sizes = {"a": 3000 if large else 40, "b": 25, "": 60, "NA": 2500 if large else 30}
    parts = {
        key: (positive_frame(size, seed) * (seed + 1)).with_row_index()
        for seed, (key, size) in enumerate(sizes.items())
    }
    mixed = pl.concat(part.with_columns(k=pl.lit(key)) for key, part in parts.items())
    mixed = mixed.sort("index", maintain_order=True)
    stats = normcli.fit(mixed, method=method, by="k", exclude="index")
    scaled = stats.apply(mixed)
    assert scaled.select("index", "k").equals(mixed.select("index", "k"))
    assert method == "auto" or set(stats.columns.values()) == {method}
    for key, part in parts.items():
        alone = normcli.fit(part, method=stats.columns, exclude="index").apply(part)
        close(scaled.filter(k=key).drop("k"), alone, 1e-9)


def test_a_merge_gives_nearly_one_fit_or_says_why_not(method):
    days = [positive_frame(2000, seed) for seed in range(2)]
    fits = [normcli.fit(day, method=method) for day in days]
    if method in ("mad", "root", "yeo-johnson", "box-cox", "auto"):
        with pytest.raises(normcli.DataError, match=r"cannot merge.*fit "):
            normcli.merge(*fits)
        return
    merged, direct = normcli.merge(*fits), normcli.fit(pl.concat(days), method=method)
    difference = (merged.apply(TRAIN, **QUIET) - direct.apply(TRAIN, **QUIET)).to_numpy()
    assert np.nanmedian(abs(difference)) < 0.01


@pytest.mark.parametrize("by", [(), "k"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_spread_in_the_last_place_is_no_spread(method, by, dtype):
    x = np.array([0.3, np.nextafter(dtype(0.3), 1)] * 5 + [5, 9] * bool(by), dtype)
    train = pl.DataFrame({"x": x, "k": ["a"] * 10 + ["b"] * (len(x) - 10)})
    stats = normcli.fit(train, method=method, by=by)
    scaled = stats.apply(pl.DataFrame({"x": [0.3, 0.31], "k": "a"}))["x"]
    assert ("constant" in codes(stats, "x")) == (method != "none")
    assert abs(scaled[1] - scaled[0]) < 0.04
