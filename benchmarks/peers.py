"""The same jobs in other tools: `peers.py JOB INPUT STATS [OUTPUT]`.

A fit writes {column: [centre, scale]} and an apply reads that. Each job imports only what it uses.
Parquet is written with zstd everywhere, and the id and the text column pass through.
"""

import json
import sys
from pathlib import Path

OTHERS = ["id", "shop"]


def save(path, names, centres, scales):
    pairs = {name: [float(c), float(s)] for name, c, s in zip(names, centres, scales)}
    Path(path).write_text(json.dumps(pairs))


def scan(path):
    import polars as pl

    table = pl.scan_csv(path) if path.endswith(".csv") else pl.scan_parquet(path)
    return pl, table, [name for name in table.collect_schema() if name not in OTHERS]


def bare_read(source, stats):
    with open(source, "rb", buffering=0) as file:
        buffer = bytearray(1 << 20)
        while file.readinto(buffer):
            pass


def polars_read(source, stats):
    pl, table, names = scan(source)
    table.select(pl.col(names).sum()).collect(engine="streaming")


def polars_standard(source, stats):
    pl, table, names = scan(source)
    x = pl.col(names)
    figures = x.mean(), x.std(0), x.min(), x.max(), x.skew(), x.kurtosis()
    query = table.select(figure.name.suffix(f".{i}") for i, figure in enumerate(figures))
    row = query.collect(engine="streaming").row(0)
    save(stats, names, row, row[len(names) :])


def polars_robust(source, stats):
    pl, table, names = scan(source)
    # One call for all three levels selects in one go, and is the fastest exact way.
    query = table.select(pl.col(names).quantile([0.25, 0.5, 0.75], "linear"))
    row = query.collect().row(0)
    save(stats, names, [q[1] for q in row], [q[2] - q[0] for q in row])


def polars_apply(source, stats, output):
    pl, table, _ = scan(source)
    pairs = json.loads(Path(stats).read_text())
    table = table.with_columns((pl.col(name) - c) / s for name, (c, s) in pairs.items())
    (table.sink_csv if output.endswith(".csv") else table.sink_parquet)(output)


def duckdb_table(source):
    import duckdb

    table = duckdb.read_csv(source) if source.endswith(".csv") else duckdb.read_parquet(source)
    return table, [name for name in table.columns if name not in OTHERS]


def duckdb_robust(source, stats):
    table, names = duckdb_table(source)
    row = table.aggregate(
        ", ".join(f"quantile_cont({n}, [0.25, 0.5, 0.75])" for n in names)
    ).fetchall()[0]
    save(stats, names, [q[1] for q in row], [q[2] - q[0] for q in row])


def duckdb_apply(source, stats, output):
    table, _ = duckdb_table(source)
    pairs = json.loads(Path(stats).read_text())
    scaled = [f"({n} - {c:.17e}) / {s:.17e} AS {n}" for n, (c, s) in pairs.items()]
    table = table.select(", ".join([*OTHERS, *scaled]))
    if output.endswith(".csv"):
        table.write_csv(output)
    else:
        table.write_parquet(output, compression="zstd")


def pandas_read(source):
    import pandas as pd

    frame = (
        pd.read_csv(source, engine="pyarrow")
        if source.endswith(".csv")
        else pd.read_parquet(source)
    )
    return frame, [name for name in frame.columns if name not in OTHERS]


def pandas_write(frame, output):
    if output.endswith(".csv"):
        frame.to_csv(output, index=False)
    else:
        frame.to_parquet(output, compression="zstd", use_dictionary=["shop"], index=False)


def sklearn_fit_apply(source, stats, output):
    from sklearn.preprocessing import StandardScaler

    frame, names = pandas_read(source)
    frame[names] = StandardScaler(copy=False).fit_transform(frame[names].to_numpy(float))
    pandas_write(frame, output)


def sklearn_power(source, stats):
    from sklearn.preprocessing import PowerTransformer

    frame, names = pandas_read(source)
    powers = PowerTransformer(copy=False).fit(frame[names].to_numpy(float)).lambdas_
    save(stats, names, powers, powers)


def sklearn_quantile_apply(source, stats, output):
    """It is given normcli's knots, so that only the apply is timed and the results compare."""
    import numpy as np
    from sklearn.preprocessing import QuantileTransformer

    frame, _ = pandas_read(source)
    columns = json.loads(Path(stats).read_text())["columns"]
    names = list(columns)
    scaler = QuantileTransformer(output_distribution="normal", copy=False)
    scaler.references_, scaler.n_features_in_ = np.linspace(0, 1, 1000), len(names)
    maps = [columns[name]["steps"][0] for name in names]
    scaler.quantiles_ = np.array([np.interp(scaler.references_, m["y"], m["x"]) for m in maps]).T
    frame[names] = scaler.transform(frame[names].to_numpy(float))
    pandas_write(frame, output)


def pandas_groups(source, stats):
    frame, names = pandas_read(source)
    groups = frame.groupby("shop")[names]
    means, deviations = groups.mean(), groups.std(ddof=0)
    pairs = {name: [means[name].tolist(), deviations[name].tolist()] for name in names}
    Path(stats).write_text(json.dumps(pairs))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
