"""Write the synthetic sample data: customers of a shop, and prices of shares, that do not exist."""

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


def prices(days: int = 121, seed: int = 7) -> pl.DataFrame:
    random, tickers = np.random.default_rng(seed), ["AAA", "BBB", "CCC"]
    close = np.exp(random.normal(0, 0.02, (days, 3)).cumsum(axis=0)) * [20, 150, 900]
    dates = np.busday_offset("2025-01-02", np.arange(days)).astype(str)
    return pl.DataFrame(
        {
            "date": dates.repeat(3),
            "ticker": tickers * days,
            "open": (close * random.normal(1, 0.01, close.shape)).round(2).ravel(),
            "close": close.round(2).ravel(),
            "volume": random.lognormal(10, 0.3, close.size).astype(int),
        }
    )


def write(folder: Path) -> None:
    frame = customers()
    for name, part in {"train": frame.head(800), "test": frame.tail(200)}.items():
        part.write_csv(folder / f"{name}.csv")
        part.write_parquet(folder / f"{name}.parquet")
    prices().head(-3).write_csv(folder / "prices.csv")
    prices().tail(3).write_csv(folder / "prices_today.csv")


if __name__ == "__main__":
    write(Path(__file__).parent)
