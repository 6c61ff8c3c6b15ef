"""A squash that has rounded to its bound comes back as the nearest finite value, in any engine."""

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

import normcli
from tests.helpers import close
from tests.jobs.exports.engines import run_header, run_model

NEARLY_1, NEARLY_3 = np.nextafter([1, 3], 0)
SOFT_CLIP_END = 3 * NEARLY_3 / np.sqrt((3 - NEARLY_3) * (3 + NEARLY_3))
ENDS = {
    "tanh": np.arctanh([-NEARLY_1, NEARLY_1]),
    "sigmoid": [-700, logit(NEARLY_1)],
    "softsign": [-NEARLY_1 / (1 - NEARLY_1), NEARLY_1 / (1 - NEARLY_1)],
    "soft-clip": [-SOFT_CLIP_END, SOFT_CLIP_END],
}


def saturated(kind):
    stats = normcli.fit(pl.DataFrame({"x": [-1.0, 1.0]}), columns="x", squash=kind)
    scaled = stats.apply(pl.DataFrame({"x": [-1e25, 1e25]}), dtype="float32", warn=len)
    return stats, scaled.cast(pl.Float64)


@pytest.mark.parametrize("kind", ENDS)
def test_in_a_frame_and_an_array(kind):
    stats, scaled = saturated(kind)
    for given in (scaled, scaled.to_numpy()):
        with pytest.warns(normcli.NormWarning, match=r"lossy \(2 values"):
            close(np.ravel(stats.inverse(given)), ENDS[kind])


@pytest.mark.parametrize("kind", ENDS)
@pytest.mark.slow
def test_in_onnx_and_c(kind):
    stats, scaled = saturated(kind)
    close(run_model(stats.to_onnx(inverse=True), scaled)[:, 0], ENDS[kind])
    close(run_header(stats.to_c(inverse=True), scaled)[:, 0], ENDS[kind])


@pytest.mark.parametrize("kind", ENDS)
def test_in_sql(kind, database):
    stats, scaled = saturated(kind)
    close(database.scale(stats, scaled, inverse=True)["x"], ENDS[kind])


@pytest.mark.parametrize("method", ["box-cox", "yeo-johnson", "quantile-normal"])
@pytest.mark.parametrize("kind", ["tanh", "sigmoid"])
def test_after_a_curve_that_ends_before_the_bound(method, kind):
    train = pl.DataFrame({"x": np.random.default_rng(0).normal(1, 0.15, 500) ** -3})
    stats = normcli.fit(train, method=method, squash=kind, gamma=2)
    scaled = stats.apply(pl.DataFrame({"x": [1e12]}), precision=2, warn=len)
    assert scaled.item() == 1
    with pytest.warns(normcli.NormWarning, match="lossy"):
        assert train["x"].max() <= stats.inverse(scaled).item() < np.inf
