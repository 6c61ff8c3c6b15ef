"""The warning that eps has changed a norm's results."""

import numpy as np
import polars as pl
import pytest

import normcli
from tests.helpers import close, run, table, write, zscore

X = zscore(np.random.default_rng(0).normal(size=(16, 16)))
STYLE = pl.DataFrame(X)
NORMS = {
    "layer": {},
    "batch": {},
    "batch of 16": {"batch_size": 16},
    "instance": {"by": "k"},
    "adain": {"style": STYLE, "eps": 1e-5},
}


def found(name, deviation, **more):
    x = deviation * (X.T if name == "layer" else X)
    findings, frame = [], pl.DataFrame(x).with_columns(k=pl.lit("a"))
    normcli.norm(name.split()[0], frame, warn=findings.extend, **NORMS[name] | more)
    return [finding for finding in findings if finding.code == "eps"]


@pytest.mark.parametrize("name", NORMS)
def test_it_warns_from_a_change_of_one_percent(name):
    def deviation(change):
        return np.sqrt(1e-5 / ((1 - change) ** -2 - 1))

    assert not found(name, deviation(0.009)) and found(name, deviation(0.011))
    assert "30%" in found(name, deviation(0.3))[0].message
    assert not found(name, 1e-9, eps=0) and not found(name, 0)


@pytest.mark.parametrize("size", [None, 16])
def test_a_method_without_eps_is_not_blamed(size):
    assert not found("batch", 1e-3, method="minmax", batch_size=size)


def test_the_flag_that_it_names_gives_deviation_one():
    write("t.csv", "a,b,c,d\n0.001,0.002,0.003,0.004\n1,2,3,4\n")
    said = run("norm", "layer", "t.csv").stderr
    assert "of 1 row by up to 67%" in said and said.endswith("pass --eps 0\n")
    mended = run("norm", "layer", "t.csv", "--eps", "0")
    assert not mended.stderr
    close(table(mended).to_numpy().std(axis=1), [1, 1])
