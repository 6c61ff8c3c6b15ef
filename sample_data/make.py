"""Write the synthetic sample data: customers of a shop that does not exist."""

from pathlib import Path

import numpy as np
import polars as pl


def customers(rows: int = 1000, seed: int = 7) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    basket = random.normal(42, 9, rows).round(2)
    basket[random.choice(rows, 6, replace=False)] *= 25  # a few wholesale orders
    frame = pl.DataFrame(
        {
            "id": np.arange(1, rows + 1),
            "region": random.choice(["north", "south", "east", "west"], rows),
            "height_cm": random.normal(171, 9, rows).round(1),
            "income": random.lognormal(10.6, 0.7, rows).round(-1),
            "basket": basket.round(2),
            "age": random.normal(44, 11, rows).clip(18, 90).round().astype(int),
        }
    )
    gaps = pl.Series(random.random(rows) < 0.04)
    return frame.with_columns(age=pl.when(~gaps).then("age"))


def write(folder: Path) -> None:
    frame = customers()
    for name, part in {"train": frame.head(800), "test": frame.tail(200)}.items():
        part.write_csv(folder / f"{name}.csv")
        part.write_parquet(folder / f"{name}.parquet")


if __name__ == "__main__":
    write(Path(__file__).parent)
