"""Arrays and frames in memory reach the same kernel as files, with no table library between."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.preprocessing import RobustScaler, StandardScaler

import normcli
from normcli.sklearn import NormScaler
from tests.helpers import close, zscore

VALUES = np.random.default_rng(0).lognormal(size=(700, 6))
FRAME = pl.DataFrame(VALUES, schema=list("abcdef"), orient="row")


def python(script):
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_scaling_an_array_or_a_dict_loads_no_table_library():
    normcli.fit(FRAME).save("s.json")
    python("""
import sys, numpy, normcli
stats = normcli.load("s.json")
stats.inverse(stats.apply(numpy.ones((3, 6))))
stats.apply(dict.fromkeys("abcdef", 1.5))
assert not {"polars", "pyarrow"} & set(sys.modules)
""")


def test_a_forked_child_scales_arrays_and_dicts():
    python("""
import os, signal, numpy, polars, normcli
values = numpy.random.default_rng(0).normal(size=(400_000, 6))
stats = normcli.fit(polars.DataFrame(values, schema=list("abcdef"), orient="row"))
expected = stats.apply(values)  # which starts the threads
if (child := os.fork()) == 0:
    signal.alarm(30)
    record = stats.apply(dict(zip("abcdef", values[0].tolist())))
    same = (stats.apply(values) == expected).all() and [*record.values()] == [*expected[0]]
    os._exit(0 if same else 1)
assert os.waitpid(child, 0)[1] == 0
""")


@pytest.mark.parametrize("method, peer", [("standard", StandardScaler), ("robust", RobustScaler)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(3, 40), (70_001, 3), (900, 700)])
def test_an_array_agrees_with_scikit_learn_however_it_lies(method, peer, order, shape):
    values = np.asarray(np.random.default_rng(1).lognormal(size=shape), order=order)
    values[1, 2] = np.nan
    close(NormScaler(method).fit_transform(values), peer().fit_transform(values), 1e-10)


@pytest.mark.parametrize("method", ["standard", "yeo-johnson", "quantile-normal"])
def test_a_value_scales_to_the_same_bits_by_every_way_in(method):
    stats = normcli.fit(FRAME, method=method)
    expected = stats.apply(VALUES)
    FRAME.write_parquet("t.parquet")
    stats.apply("t.parquet", output="out.parquet")
    assert_array_equal(pl.read_parquet("out.parquet"), expected)
    assert_array_equal(stats.apply(np.asfortranarray(VALUES)), expected)
    assert_array_equal(stats.apply(FRAME), expected)
    assert_array_equal(stats.apply(FRAME.lazy()).collect(), expected)
    assert_array_equal(stats.apply(FRAME.to_pandas()), expected)
    assert [*stats.apply(FRAME.row(5, named=True)).values()] == [*expected[5]]


@pytest.mark.parametrize("order", "CF")
def test_what_the_caller_does_to_the_array_after_a_fit_changes_nothing(order):
    values = VALUES.copy(order)
    stats = NormScaler().fit(values).stats_
    values[:] = 0
    stats.save("late.json")
    NormScaler().fit(VALUES.copy(order)).stats_.save("prompt.json")
    with open("late.json") as late, open("prompt.json") as prompt:
        assert late.read() == prompt.read()
    assert stats.warnings


def test_a_stop_is_raised_by_the_fit_itself():
    frame = pd.DataFrame({"x": np.where(np.arange(700) % 9, VALUES[:, 0], -9999.0)})
    with pytest.raises(normcli.DataError, match="-9999"):
        normcli.fit(frame)


def test_norm_takes_an_array():
    result = normcli.norm("layer", VALUES, eps=0)
    assert isinstance(result, np.ndarray)
    close(result, zscore(VALUES, axis=1))


def test_the_scaler_takes_an_arrow_table():
    table = pa.table(FRAME.to_dict(as_series=False))
    close(np.asarray(NormScaler().fit(table).transform(table)), zscore(VALUES))
