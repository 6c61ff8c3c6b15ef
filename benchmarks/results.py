"""Reading what a job wrote, in a process of its own so that the measuring one stays small.

`results.py agree TOLERANCE OURS THEIRS...` fails unless the results agree.
`results.py convert STATS PAIRS` rewrites a stats file in the form that the peers read.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl


def pairs(path):
    """A fit as the peers write theirs: {column: [centre, scale]}, with any groups in key order."""
    fitted = json.loads(Path(path).read_text())
    if fitted.get("format") != "normcli-stats":
        return fitted
    found = {}
    for name, column in fitted["columns"].items():
        step = column.get("groups", column)["steps"][0]
        found[name] = [step["lambda"]] * 2 if "lambda" in step else [step["center"], step["scale"]]
    if "groups" in fitted:
        order = np.argsort([key for (key,) in fitted["groups"]["keys"]])
        return {name: np.array(both)[:, order] for name, both in found.items()}
    return found


def fingerprint(path):
    """Two means of each column, weighted by row so that a changed order shows too."""
    scanners = {"csv": pl.scan_csv, "jsonl": pl.scan_ndjson, "parquet": pl.scan_parquet}
    table = scanners[path.rpartition(".")[2]](path)
    table = (
        table.with_columns(pl.selectors.string().hash() % 1000, pl.selectors.array().arr.sum())
        .cast(pl.Float64)
        .fill_null(-9)
    )
    rows, sums = 0, 0
    for batch in table.collect_batches():
        values, weights = batch.to_numpy(), np.arange(rows, rows + batch.height) % 101 + 1
        sums += np.array([weights @ values, weights @ abs(values)]) / 101
        rows += batch.height
    return dict(zip(table.collect_schema(), (sums / rows).T)) | {"rows": rows}


def agree(tolerance, ours, *others):
    read = pairs if ours.endswith(".json") else fingerprint
    expected, tolerance = read(ours), float(tolerance)
    for other in others:
        found = read(other)
        assert list(found) == list(expected), f"{other} has other columns"
        actual, desired = (np.hstack(list(one.values())) for one in (found, expected))
        np.testing.assert_allclose(actual, desired, tolerance, tolerance, False, other)


def convert(stats, output):
    Path(output).write_text(json.dumps(pairs(stats)))


if __name__ == "__main__":
    {"agree": agree, "convert": convert}[sys.argv[1]](*sys.argv[2:])
