"""Write one seeded synthetic input: `data.py PATH`, where the file's name says what it holds.

ROWS-COLUMNS-GROUPS.FORMAT is a table with an id, a text column `shop` and numeric columns of four
kinds. A name that starts with a word is made by the function of that name, from the numbers.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

CELLS_AT_A_TIME = 8_000_000
STYLES = {"commas": {"separator": ";", "decimal_comma": True}, "quoted": {"quote_style": "always"}}


def chunk(start, rows, columns, groups):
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


def table(rows, columns, groups):
    step = CELLS_AT_A_TIME // columns

    def chunks(*_):
        for start in range(0, rows, step):
            yield chunk(start, min(step, rows - start), columns, groups)

    return register_io_source(chunks, schema=chunk(0, 1, columns, groups).schema)


def skewed(rows, columns):
    """Like gene expression: every column is log-normal, each at a level of its own."""
    random = np.random.default_rng(0)
    values = random.lognormal(random.normal(3, 1, columns), 1, (rows, columns))
    genes = pl.DataFrame(values, [f"gene{i}" for i in range(columns)], orient="row")
    return chunk(0, rows, 0, 10).hstack(genes).lazy()


def embeddings(rows, length):
    vectors = np.random.default_rng(0).standard_normal((rows, length), np.float32)
    return chunk(0, rows, 0, 10).with_columns(vector=pl.Series(vectors)).lazy()


def positions(rows, length):
    """The values of `embeddings`, as plain columns."""
    names = [f"vector[{at}]" for at in range(length)]
    frame = embeddings(rows, length).collect()
    return frame.drop("vector").hstack(pl.DataFrame(frame["vector"].to_numpy(), names)).lazy()


def text(rows, cell_bytes):
    """Four numeric columns beside long cells of words, no two of which are alike."""
    words = np.random.default_rng(0).zipf(1.3, cell_bytes + rows * 50) % 50_000
    prose = " ".join(f"w{word}" for word in words)
    cells = pl.Series(prose[row * 100 : row * 100 + cell_bytes] for row in range(rows))
    return chunk(0, rows, 4, 10).with_columns(text=cells).lazy()


def save(frame, path, form, **style):
    if form == "xlsx":
        with path.open("wb") as file:
            frame.collect().write_excel(file)
    else:
        sinks = {"arrow": "ipc", "jsonl": "ndjson"}
        getattr(frame, f"sink_{sinks.get(form, form)}")(path, **style)


def write(path):
    first, *numbers = path.stem.split("-")
    unfinished, form = path.with_name(f"{path.name}.part"), path.suffix[1:]
    if first == "files":  # files-COUNT-ROWS.FORMAT is a folder
        count, rows = map(int, numbers)
        unfinished.mkdir(exist_ok=True)
        for number, part in enumerate(chunk(0, count * rows, 16, 10).iter_slices(rows)):
            save(part.lazy(), unfinished / f"{number:06d}.{form}", form)
    elif first in STYLES:
        save(table(*map(int, numbers)), unfinished, form, **STYLES[first])
    else:
        make, sizes = (table, [first, *numbers]) if first.isdigit() else (globals()[first], numbers)
        save(make(*map(int, sizes)), unfinished, form)
    unfinished.rename(path)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
