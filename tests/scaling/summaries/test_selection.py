"""Exact quantiles, on columns far larger than the sample."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import normcli
from normcli.scaling.summaries.blocks import Block
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.sample import Sample, sample_size
from normcli.scaling.summaries.selection import exact_quantiles
from normcli.scaling.summaries.weights import Sorted
from tests.helpers import passes_over, run


def hard_columns(rows):
    random, ramp = np.random.default_rng(1), np.arange(rows)
    return pl.DataFrame(
        {
            "sorted": np.sort(random.normal(size=rows)),
            "descending": -ramp * 0.37,
            "periodic": np.sin(ramp * 2 * np.pi / 4096) + (ramp % 64),
            "tied": random.poisson(2, rows),
            "two_values": (ramp % 2) * 7.5,
            "zero_heavy": np.where(random.random(rows) < 0.7, 0, random.exponential(size=rows)),
            "heavy_tailed": random.standard_cauchy(rows),
            "sparse": np.where(random.random(rows) < 0.01, random.normal(size=rows), np.nan),
            "infinite": np.where(ramp % 5 == 0, -np.inf, random.normal(size=rows)),
        }
    )


def assert_exact(path, frame, levels=(25, 75)):
    columns = json.loads(Path(path).read_text())["columns"]
    for name in frame.columns:
        x = frame[name].to_numpy()
        low, median, high = np.percentile(x[np.isfinite(x)], [levels[0], 50, levels[1]])
        assert columns[name]["steps"] == [
            {"op": "affine", "center": median, "scale": high - low}
        ], name


@pytest.mark.parametrize("source", ["t.parquet", "-"])
def test_the_real_command_equals_numpy_to_the_bit(source):
    frame = hard_columns(10 * sample_size(9) + 1)
    frame.write_parquet("t.parquet")
    stdin = frame.write_csv() if source == "-" else ""
    run("fit", source, "-m", "robust", "-o", "s.json", stdin=stdin)
    assert_exact("s.json", frame)


@pytest.mark.parametrize("levels", [(25, 75), (0, 100), (0.01, 99.9)])
@pytest.mark.parametrize("sigmas", [3.6, 0.0])
def test_brackets_that_overfill_or_miss_go_round_again(tiny_memory, sizes, levels, sigmas):
    sizes(bracket_sigmas=sigmas)
    frame = hard_columns(150_000)
    normcli.fit(frame, method="robust", quantile_range=levels).save("s.json")
    assert_exact("s.json", frame, levels)


def test_rows_in_random_order_need_no_second_pass():
    frame = hard_columns(400_000).select("tied", "heavy_tailed", "infinite", "zero_heavy")
    assert passes_over(frame, method="robust") == 1
    normcli.fit(frame, method="robust").save("s.json")
    assert_exact("s.json", frame)


def test_a_wide_table_is_exact_too(tiny_memory):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(1500, 200)).round(1))
    normcli.fit(frame, method="robust").save("s.json")
    assert_exact("s.json", frame)


def test_a_sample_is_the_same_however_it_is_gathered():
    values = np.random.default_rng(0).normal(size=(2, 5000))
    values[1, np.arange(5000) % 10 > 0] = np.nan

    def block(first, last):
        return Block([values[:, first:last]], np.arange(first, last))

    whole, early, moments = Sample(2, 100), Sample(2, 100), Moments.of(values)
    whole.add(block(0, 5000))
    for first in range(0, 3000, 100):
        early.add(block(first, first + 100))
    late = Sample(2, 100, early.limits)
    late.add(block(3000, 5000))
    assert np.isfinite(whole.sorted(moments)).all()
    assert (early.merge(late).sorted(moments) == whole.sorted(moments)).all()


def test_the_passes_are_bounded():
    """Each later pass finds the values gone, as if the file had been cut short."""
    values, gone = np.arange(10_000.0)[None], Block([np.full((1, 1), np.nan)])
    search = exact_quantiles([0.5], Sorted(values[:, ::50]), Moments.of(values), lambda *_: None, 1)
    count_in_brackets = next(search)
    with pytest.raises(normcli.DataError, match="did not settle"):
        for _ in range(100):
            count_in_brackets = search.send(count_in_brackets(gone))
