"""The time to scale one row of 30 columns, against scikit-learn's `transform`. Prints a table."""

import statistics
import time

import numpy as np
import pandas as pd
import polars as pl
from sklearn import preprocessing

import normcli

COLUMNS, TRAINING_ROWS, REQUESTS, ROUNDS = 30, 10_000, 200, 9
PEERS = {
    "standard": preprocessing.StandardScaler(),
    "minmax": preprocessing.MinMaxScaler(),
    "robust": preprocessing.RobustScaler(),
    "yeo-johnson": preprocessing.PowerTransformer(),
    "quantile": preprocessing.QuantileTransformer(subsample=None),
    "quantile-normal": preprocessing.QuantileTransformer(
        subsample=None, output_distribution="normal"
    ),
}


def microseconds(contenders):
    """The median over the rounds of each one's mean time for a row. They take turns."""
    rounds = [[] for _ in contenders]
    for _ in range(ROUNDS):
        for times, (function, rows) in zip(rounds, contenders):
            start = time.perf_counter()
            for row in rows:
                function(row)
            times.append((time.perf_counter() - start) / len(rows) * 1e6)
    return [statistics.median(times) for times in rounds]


def compare(method, peer, train, new):
    stats = normcli.fit(pd.DataFrame(train).add_prefix("x"), method=method)
    peer.fit(train)  # on an array, with which its transform is quickest
    arrays = [row[None] for row in new]
    records = [dict(zip(stats.columns, row.tolist())) for row in new]
    expected = peer.transform(new)
    tolerance = 1e-4 if method == "yeo-johnson" else 1e-7  # each searches for its own power
    for scaled in (
        [stats.apply(array)[0] for array in arrays],
        [list(stats.apply(record).values()) for record in records],
    ):
        np.testing.assert_allclose(scaled, expected, tolerance, tolerance)
    return microseconds([(peer.transform, arrays), (stats.apply, arrays), (stats.apply, records)])


def compare_vector(length):
    """The times of the NumPy formula and of normcli, for a dict with one Float32 vector."""
    train = np.random.default_rng(0).normal(5, 2, (1000, length)).astype(np.float32)
    stats = normcli.fit(pl.DataFrame({"v": train}), columns="v")
    center, scale = (np.float32(stats.to_dict()["v"][key]) for key in ("center", "scale"))

    def formula(record):
        return {"v": (record["v"] - center) / scale}

    records = [{"v": vector} for vector in train[:REQUESTS]]
    np.testing.assert_allclose(stats.apply(records[0])["v"], formula(records[0])["v"], atol=1e-5)
    return microseconds([(formula, records), (stats.apply, records)])


def main():
    values = np.random.default_rng(0).lognormal(0, 0.8, (TRAINING_ROWS + REQUESTS, COLUMNS))
    print("\n## One row\n")
    print("| Method | scikit-learn | normcli, array | Ratio | normcli, dict | Ratio |")
    print("| --- " * 6 + "|")
    for method, peer in PEERS.items():
        theirs, *ours = compare(method, peer, values[REQUESTS:], values[:REQUESTS])
        cells = " | ".join(f"{one:.0f} µs | {one / theirs:.2f}" for one in ours)
        print(f"| `{method}` | {theirs:.0f} µs | {cells} |", flush=True)
    print("\n| Values in one vector | NumPy formula | normcli, dict |")
    print("| --- " * 3 + "|")
    for length in (7, 768):
        formula, ours = compare_vector(length)
        print(f"| {length} | {formula:.1f} µs | {ours:.0f} µs |", flush=True)


if __name__ == "__main__":
    main()
