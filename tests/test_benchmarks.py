"""The benchmarks notice a result that differs from its peer's."""

import subprocess
import sys

import polars as pl
import pytest

from tests.helpers import ROOT

FRAME = pl.DataFrame({"shop": [*"abc"], "x": [-1.0, 0.0, 1.0]})


@pytest.mark.parametrize(
    ("other", "agrees"),
    [
        (FRAME.with_columns(pl.col("x") + 1e-13), True),
        (FRAME.with_columns(pl.col("x") * 1.000001), False),
        (FRAME.with_columns(pl.col("x").reverse()), False),
        (FRAME.with_columns(shop=pl.lit("a")), False),
        (FRAME.drop("shop"), False),
    ],
)
def test_outputs_must_agree(other, agrees):
    FRAME.write_parquet("ours.parquet")
    other.write_parquet("theirs.parquet")
    script = [sys.executable, ROOT / "benchmarks/results.py"]
    done = subprocess.run(
        [*script, "agree", "1e-9", "ours.parquet", "theirs.parquet"], capture_output=True
    )
    assert (done.returncode == 0, b"AssertionError" in done.stderr) == (agrees, not agrees)
