"""Fails unless results agree: `agree.py TOLERANCE OURS THEIRS...`."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
from measure import pairs_of


def fingerprint(path):
    """Sums over every row, weighted so that a changed order or a changed text shows too."""
    table = pl.scan_csv(path) if path.endswith(".csv") else pl.scan_parquet(path)
    weight = (pl.col("row") % 101 + 1) / 101
    numbers = pl.exclude("shop", "row").cast(pl.Float64)
    text = pl.col("shop").str.slice(4).cast(pl.Float64)
    query = table.with_row_index("row").select(
        (numbers * weight).mean(), (text * weight).mean(), pl.len()
    )
    return query.collect(engine="streaming").row(0, named=True)


def main(tolerance, ours, *others):
    is_fit = ours.endswith(".json")
    expected = pairs_of(ours) if is_fit else fingerprint(ours)
    for other in others:
        found = json.loads(Path(other).read_text()) if is_fit else fingerprint(other)
        assert found.keys() == expected.keys(), other
        for name, values in expected.items():
            np.testing.assert_allclose(
                found[name], values, float(tolerance), float(tolerance), err_msg=other
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
