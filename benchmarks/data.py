"""Seeded synthetic tables: an id, a text column and numeric columns of four kinds."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

CELLS_AT_A_TIME = 8_000_000


def chunk(start: int, rows: int, columns: int, groups: int) -> pl.DataFrame:
    random = np.random.default_rng(start)
    draws = {
        "normal": lambda: random.normal(50, 10, rows),
        "lognormal": lambda: random.lognormal(3, 1, rows),
        "uniform": lambda: random.uniform(-1, 1, rows),
        "counts": lambda: random.poisson(5, rows),
    }
    kinds = list(draws)
    shops = pl.Series([f"shop{number}" for number in range(groups)])
    return pl.DataFrame(
        {
            "id": np.arange(start, start + rows),
            "shop": shops.gather(random.integers(0, groups, rows)),
            **{f"{kinds[i % 4]}{i // 4}": draws[kinds[i % 4]]() for i in range(columns)},
        }
    )


def write(path: Path, rows: int, columns: int, groups: int) -> None:
    step = CELLS_AT_A_TIME // columns

    def chunks(*_):
        for start in range(0, rows, step):
            yield chunk(start, min(step, rows - start), columns, groups)

    table = register_io_source(chunks, schema=chunk(0, 1, columns, groups).schema)
    unfinished = path.with_suffix(".part")
    (table.sink_csv if path.suffix == ".csv" else table.sink_parquet)(unfinished)
    unfinished.rename(path)


if __name__ == "__main__":
    write(Path(sys.argv[1]), *map(int, sys.argv[2:]))
