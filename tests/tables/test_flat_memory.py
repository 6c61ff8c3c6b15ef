"""The bytes that have been read and not yet consumed are bounded, whatever the table's shape."""

import os
import threading

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from normcli import ReadOptions
from normcli.storage.sources import find_sources
from normcli.tables.table import Table
from normcli.tables.table_pass import TablePass
from normcli.threads import thread_count

BUDGET = 1 << 20
RANDOM = np.random.default_rng(0)


def numbers(rows, columns):
    return pl.from_numpy(RANDOM.normal(size=(rows, columns)))


def texts(distinct):
    return numbers(1000, 1).with_columns(
        text=pl.Series([f"{row % distinct:08}" * 2000 for row in range(1000)])
    )


SHAPES = {
    "long": lambda: numbers(500_000, 4),
    "single digits": lambda: numbers(500_000, 4).select(pl.all().abs().cast(pl.Int8)),
    "wide": lambda: numbers(4000, 500),
    "large cells": lambda: texts(1000),
    "repeated large cells": lambda: texts(3),
}
PARQUET_SHAPES = {
    "embeddings": lambda: numbers(4000, 1).with_columns(v=RANDOM.normal(size=(4000, 500))),
    "large categories": lambda: texts(3).cast({"text": pl.Categorical}),
    "lists of large cells": lambda: texts(3).with_columns(pl.concat_list("text")),
}


@pytest.fixture(autouse=True)
def _small_budget_and_many_threads(sizes, monkeypatch):
    sizes(
        bytes_per_thread=BUDGET // max(2, thread_count()),
        batch_bytes=BUDGET // 4,
        head_bytes=BUDGET // 16,
    )
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))


def read_slowly(path):
    """The most bytes that were in flight at once, and the bytes of the whole table."""
    sizes, arrived = [], threading.Condition()
    most = consumed = 0

    def count(batch):
        with arrived:
            sizes.append(batch.frame.estimated_size())
            arrived.notify()
        return batch

    with Table(find_sources([path]), ReadOptions()) as table:
        numeric = [at for at, name in enumerate(table.names) if name.startswith("column")]
        batches = TablePass(
            table, table.plain_schema(), numeric, range(len(numeric), len(table.names))
        ).map(count)
        for number, batch in enumerate(batches):
            with arrived:
                while number < 3 and arrived.wait(0.2):  # lets reading get as far ahead as it can
                    pass
                most = max(most, sum(sizes) - consumed)
            consumed += batch.frame.estimated_size()
    return most, consumed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "form"),
    [(shape, "csv") for shape in SHAPES] + [(s, "parquet") for s in SHAPES | PARQUET_SHAPES],
)
def test_bytes_in_flight(shape, form):
    frame = (SHAPES | PARQUET_SHAPES)[shape]()
    (frame.write_csv if form == "csv" else frame.write_parquet)(f"t.{form}")
    most, total = read_slowly(f"t.{form}")
    assert total > 15 * BUDGET
    assert most < 1.5 * BUDGET


def test_a_wide_row_group_is_never_open_at_once(sizes):
    sizes(open_pages_bytes=2 * BUDGET)
    others = {
        "kind": pa.array(["a", None, "b", "c"] * 1000).dictionary_encode(),
        "s": [{"x": row} for row in range(4000)],
        "s.x": [str(row) for row in range(4000)],
    }
    given = pa.table({**numbers(4000, 500).to_dict(), **others})
    pq.write_table(given, "t.parquet")
    before, most, row = pa.total_allocated_bytes(), 0, 0
    with Table(find_sources(["t.parquet"]), ReadOptions()) as table:
        for batch in TablePass(table, table.plain_schema(), range(500), range(500, 503)):
            most = max(most, pa.total_allocated_bytes() - before)
            read = pa.table(batch.arrow).rename_columns(given.column_names)
            assert read.equals(given.slice(row, len(read)))
            row += len(read)
    assert row == 4000
    assert most < 4 * BUDGET
