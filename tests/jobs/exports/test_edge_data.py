"""Exports match `apply` on columns at the edges of what a double holds."""

import numpy as np
import polars as pl
import psycopg
import pytest

import normcli
from normcli.jobs.exports.sql_dialects import DIALECTS
from normcli.options.methods import METHODS
from tests.helpers import close
from tests.jobs.exports.engines import run_header, run_model

BLANKING = {"read": normcli.ReadOptions(on_invalid="missing"), "warn": len}
SKEWED = np.random.default_rng(0).lognormal(0, 0.8, 24)
UNIT = (SKEWED - SKEWED.mean()) / SKEWED.std()
EDGES = pl.DataFrame(
    {
        "offset": 1.7e9 + SKEWED * 1e5,
        "narrow": 1.7e9 + SKEWED,
        "narrower": 1.7e9 + SKEWED * 1e-3,
        "tiny": SKEWED * 1e-60,
        "tinier": SKEWED * 1e-200,
        "denormal": SKEWED * 1e-310,
        "huge": SKEWED * 1e150,
        "huger": SKEWED * 1e300,
        "mixed": [5e-324, 1e-320, 1e-200, 1e-100, *SKEWED[4:] * 100],
        "nearly_unit": UNIT * (1 + 2e-8) + 10,
    }
)
CASES = [{"method": method} for method in METHODS] + [
    {"method": "maxabs", "squash": kind} for kind in ["sigmoid", "hard-sigmoid", "tanh", "softsign"]
]
LOGARITHMIC = ("log", "asinh", "box-cox", "yeo-johnson")


def check(export, options, frame):
    """Compares `export(stats, frame, inverse)` with `apply`, forward and back."""
    stats = normcli.fit(frame, **options)
    scaled = stats.apply(frame, **BLANKING)
    for actual, expected in zip(export(stats, frame, False), scaled, strict=True):
        values, tolerance = frame[expected.name], 1e-9
        if options["method"] in LOGARITHMIC and expected.name.startswith("narrow"):
            tolerance = 1e-14 * values.mean() / values.std()  # the documented limit
        np.testing.assert_allclose(actual, expected, 1e-9, tolerance, err_msg=expected.name)
    restored = stats.inverse(scaled, **BLANKING)
    for actual, expected in zip(export(stats, scaled, True), restored, strict=True):
        tolerance = 1e-9 * expected.median()  # a fixed one would pass any tiny result
        np.testing.assert_allclose(actual, expected, 1e-9, tolerance, err_msg=expected.name)


def on_onnx(stats, frame, inverse):
    return pl.DataFrame(run_model(stats.to_onnx(inverse=inverse), frame), orient="row")


def on_c(stats, frame, inverse):
    return pl.DataFrame(run_header(stats.to_c(inverse=inverse), frame), orient="row")


def underflows(options):
    """The columns in which a product or a quotient rounds to 0."""
    columns = {"quantile-normal": ["denormal"]}
    columns |= {method: ["mixed"] for method in ("maxabs", "l2")}
    return columns.get(options["method"], [])


@pytest.mark.parametrize("options", CASES, ids=str)
def test_sql(database, options):
    refused = underflows(options) if database.dialect == "postgres" else []
    check(database.scale, options, EDGES.drop(refused))
    for name in refused:
        with pytest.raises(psycopg.Error, match="underflow"):
            check(database.scale, options, EDGES.select(name))


@pytest.mark.parametrize("options", CASES, ids=str)
def test_onnx(options):
    check(on_onnx, options, EDGES)


@pytest.mark.parametrize("options", CASES, ids=str)
@pytest.mark.slow
def test_c(options):
    check(on_c, options, EDGES)


def test_sql_reads_every_parameter_exactly(database):
    numbers = (10 ** np.random.default_rng(0).uniform(-323, 308, 1000)).tolist()
    literals = ", ".join(map(DIALECTS[database.dialect].literal, numbers))
    read = database.connection.execute(f"SELECT {literals}").fetchone()
    assert list(map(float, read)) == numbers


def fit_with_markers(*markers):
    return normcli.fit(pl.DataFrame({"x": [1.0, 3.0]}), read=normcli.ReadOptions(na=markers))


@pytest.mark.parametrize("marker", ["-999.9", "1e20", "-3.4028235e38"])
def test_a_marker_in_a_float32_column(database, marker):
    stats = fit_with_markers(marker)
    frame = pl.DataFrame({"x": [float(marker), 3.0]}).cast(pl.Float32)
    assert stats.apply(frame)["x"].to_list() == [None, 1]
    close(database.scale(stats, frame, types={"x": "REAL"}), [[np.nan], [1]])
    close(on_onnx(stats, frame, False), [[np.nan], [1]])
    close(on_c(stats, frame, False), [[np.nan], [1]])
    close(run_model(stats.to_onnx(dtype="float32"), frame, np.float32), [[np.nan], [1]])


def test_a_double_that_a_marker_rounds_to_is_data(database):
    stats = fit_with_markers("999999999", "1e-60", "1e300")
    frame = pl.DataFrame({"x": [999999999.0, 1e9, 0.0, np.inf]})
    expected = [[np.nan], [1e9 - 2], [-2], [np.inf]]
    close(database.scale(stats, frame), expected)
    close(on_onnx(stats, frame, False), expected)
