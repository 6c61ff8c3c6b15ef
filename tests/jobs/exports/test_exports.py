"""Exports run on the real engines, and match `apply`."""

import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import psycopg
import pytest

import normcli
from normcli.options.methods import METHODS
from tests.helpers import close, positive_frame, run
from tests.jobs.exports.engines import ERRORS, run_header, run_model

TRAIN = positive_frame(1200).with_columns(signed=pl.col("skewed") - 4, negative=-pl.col("skewed"))
TEST = positive_frame(80, seed=1).with_columns(
    signed=pl.col("skewed") * 3 - 9, negative=1 - pl.col("skewed")
)
CASES = [{"method": method} for method in METHODS] + [
    {"method": "minmax", "range": (-1, 2), "clip": True},
    {"read": normcli.ReadOptions(na=["3"])},
    *(
        {"squash": kind, "gamma": -0.5, "beta": 0.1}
        for kind in ["sigmoid", "hard-sigmoid", "tanh", "softsign", "hard-clip", "soft-clip"]
    ),
]
BLANKING = {"read": normcli.ReadOptions(on_invalid="missing"), "warn": len}


def fit(options, frame=TRAIN):
    bounded = options.get("method") in ("log", "box-cox")
    return normcli.fit(frame, exclude=["signed", "negative"] if bounded else [], **options)


def directions(stats, test):
    """Inputs and expected results, forward and back, some of them outside the domain."""
    test = pl.concat([test, test.head(2).with_columns(pl.col(pl.Float64) * -2)])
    scaled = stats.apply(test, **BLANKING)
    back = pl.concat([scaled, scaled.head(9).with_columns(pl.col(pl.Float64) * 1.7)])
    return [(False, test, scaled), (True, back, stats.inverse(back, **BLANKING))]


@pytest.mark.parametrize("options", CASES, ids=str)
def test_sql(database, options):
    stats = fit(options)
    for inverse, given, expected in directions(stats, TEST.vstack(TEST.head(1) * np.nan)):
        close(database.scale(stats, given, inverse), expected.select(list(stats.columns)), 1e-9)


@pytest.mark.parametrize("method", ["standard", "robust", "yeo-johnson", "quantile-normal"])
def test_sql_with_groups_and_awkward_names(database, method):
    keys = ["o'hara", "a\\'); DROP TABLE x; --", None, "v1 {} %s ?"]

    def awkward(frame, keys):
        shops = pl.Series('the "shop"', keys).gather(np.arange(frame.height) % len(keys))
        return frame.with_columns(shops).rename({"bell": 'v0"; --', "counts": "select"})

    stats = normcli.fit(awkward(TRAIN, keys), method=method, by='the "shop"', knots=50)
    for inverse, given, expected in directions(stats, awkward(TEST, keys)):
        close(database.scale(stats, given, inverse), expected.select(list(stats.columns)), 1e-9)
    strange = awkward(TEST, [*keys, "north"])
    close(
        database.scale(stats, strange, unseen="global"),
        stats.apply(strange, unseen="global", warn=len).drop('the "shop"'),
        1e-9,
    )
    with pytest.raises(ERRORS, match=r"unseen group.*north"):
        database.scale(stats, strange)


def test_sql_through_the_command():
    run("fit", "-o", "s.json", stdin="x\n1\n3\n")
    query = run(
        "export",
        "s.json",
        "--to",
        "sql",
        "--dialect",
        "sqlite",
        "--table",
        "main.t",
        "--keep",
        "id",
    ).stdout.decode()
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(
            "CREATE TABLE t (id, x TEXT); INSERT INTO t VALUES (1, '3'), (2, 'NA')"
        )
        assert connection.execute(query).fetchall() == [(1, 1.0), (2, None)]
        connection.execute("ALTER TABLE t RENAME x TO y")
        with pytest.raises(sqlite3.Error, match="no such column"):
            connection.execute(query)
    run("fit", "-o", "s.json", stdin="x,X\n1,1\n3,3\n")
    assert "cannot tell 'x' from 'X'" in run("export", "s.json", "--to", "sql", code=1).stderr


@pytest.mark.parametrize("options", CASES, ids=str)
def test_onnx(options):
    stats = fit(options)
    for inverse, given, expected in directions(stats, TEST.vstack(TEST.head(1) * np.inf)):
        names = list(stats.columns)
        close(
            run_model(stats.to_onnx(inverse=inverse), given.select(names)),
            expected.select(names),
            1e-9,
        )


@pytest.mark.parametrize("options", CASES, ids=str)
def test_onnx_in_float32(options):
    stats = fit(options)
    for inverse, given, _ in directions(stats, TEST.vstack(TEST.head(1) * np.inf)):
        given = given.select(list(stats.columns)).cast(pl.Float32)
        expected = (stats.inverse if inverse else stats.apply)(given, **BLANKING)
        actual = run_model(stats.to_onnx(inverse=inverse, dtype="float32"), given, np.float32)
        assert actual.dtype == np.float32
        close(actual, expected, 2e-7)


@pytest.mark.slow
@pytest.mark.parametrize("options", CASES, ids=str)
def test_c(options):
    stats = fit(options)
    for inverse, given, expected in directions(stats, TEST.vstack(TEST.head(1) * np.inf)):
        names = list(stats.columns)
        actual = run_header(stats.to_c(inverse=inverse), given.select(names))
        close(actual, expected.select(names), 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["log", "asinh"])
def test_an_overflow_gives_no_number(database, method):
    stats = fit({"method": method}, TRAIN.select("skewed", "signed", "negative"))
    given = pl.DataFrame({name: [0.5, 5000.0] for name in stats.columns})
    expected = stats.inverse(given, **BLANKING)
    assert expected["skewed"].is_null().to_list() == [False, True]
    close(run_model(stats.to_onnx(inverse=True), given), expected, 1e-9)
    close(run_header(stats.to_c(inverse=True), given), expected, 1e-9)
    if database.dialect == "postgres":
        with pytest.raises(psycopg.Error, match="overflow"):
            database.scale(stats, given, True)
    else:
        close(database.scale(stats, given, True), expected, 1e-9)


def test_onnx_through_the_command():
    run("fit", "-o", "s.json", stdin="x,y\n1,10\n3,30\n")
    close(
        run_model(
            run("export", "s.json", "--to", "onnx").stdout, pl.DataFrame({"x": [3], "y": [0]})
        ),
        [[1, -2]],
    )
    run("fit", "-o", "s.json", "--by", "y", stdin="x,y\n1,10\n3,30\n")
    assert (
        "--by y cannot be written as ONNX" in run("export", "s.json", "--to", "onnx", code=1).stderr
    )
