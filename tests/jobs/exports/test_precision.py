"""An export that would give other numbers than `apply` stops, and no other does."""

import numpy as np
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, QuantileTransformer

import normcli
from tests.helpers import close, run
from tests.jobs.exports.engines import run_model

SKEWED = np.random.default_rng(0).lognormal(size=1000)


def imported(frame, output):
    steps = PowerTransformer(), QuantileTransformer(output_distribution=output)
    return normcli.from_sklearn(make_pipeline(*steps).fit(frame))


@pytest.mark.parametrize("output", ["uniform", "normal"])
def test_ties_after_a_power(output):
    tied = imported(pl.DataFrame({"x": SKEWED.round()}), output)
    for export in (tied.to_sql, tied.to_c, tied.to_onnx):
        with pytest.raises(normcli.DataError, match=r"x: imprecise .*jumps at tied values"):
            export()
        assert export(ignore="imprecise") != export(inverse=True)
    stats = imported(frame := pl.DataFrame({"x": SKEWED}), output)
    close(run_model(stats.to_onnx(), frame), stats.apply(frame), 1e-9)


def test_a_spread_that_float32_cannot_hold():
    frame = pl.DataFrame({"seconds": 1.7e9 + SKEWED * 100, "latitude": 40.7 + SKEWED / 100})
    normcli.fit(frame).save("s.json")
    command = ["export", "s.json", "--to", "onnx", "--dtype"]
    message = run(*command, "float32", code=1).stderr
    assert "seconds: imprecise" in message and "latitude" not in message
    assert "--dtype float64" in message and "--ignore imprecise" in message
    expected = normcli.load("s.json").apply(frame)
    close(run_model(run(*command, "float64").stdout, frame), expected, 1e-9)
    model = run(*command, "float32", "--ignore", "seconds=imprecise").stdout
    close(run_model(model, frame, np.float32)[:, 1], expected["latitude"], 1e-3)
