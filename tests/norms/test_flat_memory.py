"""What `norm rolling` and `norm rank` hold in arrays does not grow with the rows."""

import tracemalloc

import numpy as np
import polars as pl
import pytest

import normcli


def peak_bytes(rows, kind, options):
    random = np.random.default_rng(0)
    frame = pl.from_numpy(random.normal(size=(rows, 4)))
    frame.with_columns(key=random.integers(0, 20, rows)).write_parquet("in.parquet")
    tracemalloc.start()
    try:
        normcli.norm(kind, "in.parquet", "out.parquet", by="key", **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("kind", "options"),
    [("rolling", {"window": 100}), ("rolling", {"halflife": 50}), ("rank", {})],
    ids=str,
)
def test_far_less_than_the_values_is_held(kind, options, sizes):
    sizes(batch_bytes=1 << 18, rank_memory_bytes=1 << 18)
    sizes(rank_run_values=1 << 14, rank_column_values=1 << 16)
    peak_bytes(100, kind, options)  # so that no import is counted
    rows = 600_000
    assert peak_bytes(rows, kind, options) < rows * 4 * 8 / 2
