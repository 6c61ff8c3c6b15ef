"""The same jobs in other tools: `peers.py FUNCTION ARGUMENT...`.

A fit writes {column: [centre, scale]} and an apply reads that. Each job imports only what it uses.
Parquet is written with zstd, which is Polars' default. The id and the text pass through.
"""

import json
import sys
import time
from pathlib import Path

OTHERS = ["id", "shop", "text"]


def save(path, names, centres, scales):
    pairs = {name: [c, s] for name, c, s in zip(names, centres, scales)}
    Path(path).write_text(json.dumps(pairs))


def scan(path):
    import polars as pl

    scanners = {"csv": pl.scan_csv, "arrow": pl.scan_ipc, "jsonl": pl.scan_ndjson}
    if path.endswith(".xlsx"):
        table = pl.read_excel(path).lazy()
    elif "commas" in path:
        table = pl.scan_csv(path, separator=";", decimal_comma=True)
    else:
        table = scanners.get(path.rpartition(".")[2], pl.scan_parquet)(path)
    return pl, table, [name for name in table.collect_schema() if name not in OTHERS]


def six_statistics(x):
    figures = x.mean(), x.std(0), x.min(), x.max(), x.skew(), x.kurtosis()
    return [figure.name.suffix(f".{i}") for i, figure in enumerate(figures)]


def polars_standard(source, stats):
    pl, table, names = scan(source)
    row = table.select(six_statistics(pl.col(names))).collect(engine="streaming").row(0)
    save(stats, names, row, row[len(names) :])


def polars_groups(source, stats):
    pl, table, names = scan(source)
    query = table.group_by("shop").agg(six_statistics(pl.col(names))).sort("shop")
    found = query.collect(engine="streaming")
    means, deviations = ([found[f"{name}.{i}"].to_list() for name in names] for i in (0, 1))
    save(stats, names, means, deviations)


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
    sinks = {"csv": table.sink_csv, "jsonl": table.sink_ndjson}
    sink = sinks.get(output.rpartition(".")[2], table.sink_parquet)
    sink(sys.stdout.buffer if output == "-" else output)


def polars_unit(source, output):
    pl, table, _ = scan(source)
    vector = pl.col("vector")
    table.with_columns(vector / (vector * vector).arr.sum().sqrt()).sink_parquet(output)


def polars_rolling(source, window, output):
    pl, table, names = scan(source)
    x, past = pl.col(names), {"window_size": int(window), "min_samples": 10}
    scaled = (x - x.shift().rolling_mean(**past)) / x.shift().rolling_std(**past, ddof=0)
    table.with_columns(scaled.over("shop")).sink_parquet(output)


def polars_rank(source, output):
    pl, table, names = scan(source)
    x = pl.col(names)
    table.with_columns(((x.rank() - 0.5) / x.count()).over("shop")).sink_parquet(output)


def duckdb_table(source):
    import duckdb

    table = duckdb.read_parquet(source)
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
    table.select(", ".join(["id", "shop", *scaled])).write_parquet(output, compression="zstd")


def pandas_read(source, wide=False):
    import pandas as pd

    # PyArrow's reader is the fastest for a long table, and several times slower for a wide one.
    how = {"low_memory": False} if wide else {"engine": "pyarrow"}
    frame = pd.read_csv(source, **how) if source.endswith(".csv") else pd.read_parquet(source)
    return frame, [name for name in frame.columns if name not in OTHERS]


def pandas_write(frame, names, values, output):
    import pandas as pd

    # Assigning to `frame[names]` would set the columns one at a time.
    scaled = pd.DataFrame(values, columns=names, copy=False)
    frame = pd.concat([frame.drop(columns=names), scaled], axis=1)[frame.columns]
    if output.endswith(".csv"):
        frame.to_csv(output, index=False)
    else:
        frame.to_parquet(output, compression="zstd", use_dictionary=["shop"], index=False)


def sklearn_fit(source, stats):
    from sklearn.preprocessing import StandardScaler

    frame, names = pandas_read(source, wide=True)
    scaler = StandardScaler().fit(frame[names].to_numpy(float))
    save(stats, names, scaler.mean_, scaler.scale_)


def sklearn_apply(source, stats, output):
    import numpy as np
    from sklearn.preprocessing import StandardScaler

    frame, names = pandas_read(source, wide=True)
    scaler = StandardScaler(copy=False)
    scaler.mean_, scaler.scale_ = np.array(list(json.loads(Path(stats).read_text()).values())).T
    pandas_write(frame, names, scaler.transform(frame[names].to_numpy(float)), output)


def sklearn_fit_apply(source, output):
    from sklearn.preprocessing import StandardScaler

    frame, names = pandas_read(source)
    values = StandardScaler(copy=False).fit_transform(frame[names].to_numpy(float))
    pandas_write(frame, names, values, output)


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
    pandas_write(frame, names, scaler.transform(frame[names].to_numpy(float)), output)


def slow_reader(output):
    """Copy stdin to a file at 50 MB a second at most."""
    with open(output, "wb") as file:
        while data := sys.stdin.buffer.read(1_000_000):
            file.write(data)
            time.sleep(len(data) / 50e6)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
