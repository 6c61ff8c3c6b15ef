"""What `norm rolling` and `norm rank` hold in arrays does not grow with the rows."""

import tracemalloc

import numpy as np
import polars as pl
import pytest

import normcli


def peak_bytes(rows, kind, options):
    random = np.random.default_rng(0)
    frame = pl.from_numpy(random.normal(size=(rows, 4)))
    frame = frame.with_columns(t=-np.arange(rows)) if "time" in options else frame
    frame.with_columns(key=random.integers(0, 20, rows)).write_parquet("in.parquet")
    tracemalloc.start()
    try:
        normcli.norm(kind, "in.parquet", "out.parquet", by="key", **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("rolling", {"window": 100}),
        ("rolling", {"halflife": 50}),
        ("rank", {}),
        ("rolling", {"window": 9, "time": "t", "sort": True}),
    ],
    ids=str,
)
def test_far_less_than_the_values_is_held(kind, options, sizes):
    sizes(batch_bytes=1 << 18, rank_memory_bytes=1 << 18)
    sizes(rank_run_values=1 << 14, rank_column_values=1 << 16)
    peak_bytes(1000, kind, options)  # so that no import is counted
    rows = 600_000
    assert peak_bytes(rows, kind, options) < rows * 4 * 8 / 2


@pytest.mark.parametrize("method", ["standard", "robust"])
def test_a_window_holds_only_the_rows_that_its_group_has_had(method, monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "1")  # or the peak would depend on how threads overlap
    keys = np.concatenate([np.arange(20_000), np.zeros(30_000, int)])
    frame = pl.DataFrame({"key": keys, "x": np.random.default_rng(0).normal(size=len(keys))})
    normcli.norm("rolling", frame[-20:], by="key", window=5, method=method)  # so no import counts
    tracemalloc.start()
    try:
        result = normcli.norm("rolling", frame, by="key", window=10**9, method=method)
        assert tracemalloc.get_traced_memory()[1] < 30 << 20
    finally:
        tracemalloc.stop()
    past = frame["x"].filter(keys == 0).to_numpy()[:-1]
    center, scale = past.mean(), past.std()
    if method == "robust":
        center, scale = np.median(past), np.ptp(np.quantile(past, [0.25, 0.75]))
    assert result["x"][-1] == pytest.approx((frame["x"][-1] - center) / scale, 1e-9)
