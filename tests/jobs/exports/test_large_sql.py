"""Exported SQL on tables that are long or wide."""

import cProfile
import pstats

import numpy as np
import polars as pl
import pytest

import normcli
from tests.helpers import close


@pytest.mark.slow
@pytest.mark.parametrize("database", ["postgres"], indirect=True)
@pytest.mark.parametrize("by", [(), "k"])
def test_a_quantile_map_on_200_000_rows_in_postgres(database, by):
    connection = database.connection
    connection.execute("SET statement_timeout = '60s'")
    connection.execute(
        "CREATE TEMPORARY TABLE data AS SELECT id, id % 20 AS k, exp(3 * sin(id)) AS x "
        "FROM generate_series(1, 200000) AS id"
    )
    connection.execute("ANALYZE data")

    def fetch(query):
        rows = connection.execute(query).fetchall()
        return pl.DataFrame(rows, ["id", "k", "x"], orient="row").sort("id")

    frame = fetch("SELECT * FROM data")
    stats = normcli.fit(frame, columns="x", method="quantile", by=by)
    query = stats.to_sql(dialect="postgres", keep=["id", "k"])
    # Asked first, because a statement cannot be cancelled while it is being compiled.
    [[[plan]]] = connection.execute(f"EXPLAIN (FORMAT JSON) {query}")
    assert plan["Plan"]["Total Cost"] < 100_000  # the default of jit_above_cost
    close(fetch(query), stats.apply(frame), 1e-9)


@pytest.mark.parametrize("to", ["sql", "c", "onnx"])
def test_the_work_grows_as_the_columns_do(to):
    def calls(columns):
        frame = pl.DataFrame(np.random.default_rng(0).normal(size=(4, columns)))
        stats, profile = normcli.fit(frame), cProfile.Profile()
        export = getattr(stats, f"to_{to}")
        export()  # imports
        profile.runcall(export)
        return pstats.Stats(profile).total_calls

    assert calls(400) < 4.4 * calls(100)
