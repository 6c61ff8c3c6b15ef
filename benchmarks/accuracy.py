"""Seeded simulations: how often warnings and drift alarms fire, and how far merges stray."""

import sys

import numpy as np
import polars as pl

import normcli

random = np.random.default_rng(0)
KINDS = {
    "normal": lambda n: random.normal(size=n),
    "log-normal": lambda n: random.lognormal(size=n),
    "heavy-tailed": lambda n: random.standard_t(2, n),
    "counts": lambda n: random.poisson(2, n),
    "binary": lambda n: random.binomial(1, 0.1, n),
    "mostly zero": lambda n: random.exponential(size=n) * (random.random(n) < 0.05),
    "with gaps": lambda n: np.where(random.random(n) < 0.3, np.nan, random.uniform(size=n)),
}


def draw(rows):
    return pl.DataFrame({name: kind(rows) for name, kind in KINDS.items()})


def warnings():
    shapes = {
        "normal": KINDS["normal"],
        "exponential": lambda n: random.exponential(size=n),
        "two humps": lambda n: random.normal(size=n) + 6 * (random.random(n) < 0.5),
    }
    print("| Rows | " + " | ".join(shapes) + " |")
    for rows, columns in [(30, 20_000), (100, 5000), (1000, 1000), (1_000_000, 50)]:
        cells = []
        for name, shape in shapes.items():
            count = columns if name == "normal" else columns // 10
            stats = normcli.fit(pl.DataFrame({f"c{i}": shape(rows) for i in range(count)}))
            cells.append(f"{len({finding.column for finding in stats.warnings}):,} of {count:,}")
        print(f"| {rows:,} | " + " | ".join(cells) + " |", flush=True)


def drift():
    print("| Training rows | New rows | Runs with an alarm |")
    sizes = [(40, 40, 500), (200, 200, 500), (5000, 40, 500), (40, 100_000, 100)]
    for train, new, runs in [*sizes, (5000, 1000, 200), (200_000, 10_000_000, 3)]:
        alarms = sum(normcli.fit(draw(train)).check(draw(new)).drift for _ in range(runs))
        print(f"| {train:,} | {new:,} | {alarms} of {runs} |", flush=True)
    changes = {
        "a shift of one deviation": pl.all() + pl.all().fill_nan(None).std(),
        "a unit 100 times smaller": pl.all() * 100,
        "a column gone empty": pl.all() * np.nan,
    }
    print("| Change, in 1,000 rows against 5,000 | Columns with an alarm |")
    for name, change in changes.items():
        results = [normcli.fit(draw(5000)).check(draw(1000).select(change)) for _ in range(100)]
        caught = [bool(column.drift) for result in results for column in result.columns.values()]
        print(f"| {name} | {sum(caught)} of {len(caught)} |", flush=True)


def merges():
    print("| Method | Days | Largest rank error after 365 merges |")
    for trend in (0, 3):
        days = [draw(1000) for _ in range(366)]
        days = [
            day.with_columns(pl.col(pl.Float64) + trend * n / 365) for n, day in enumerate(days)
        ]
        whole = pl.concat(days)
        for method in ("robust", "quantile"):
            total = normcli.fit(days[0], method=method)
            for day in days[1:]:
                total = normcli.merge(total, normcli.fit(day, method=method))
            worst = 0.0
            for name, column in total._file.columns.items():
                x = np.sort(whole[name].cast(pl.Float64).drop_nans().to_numpy())
                levels = np.array([0.25, 0.5, 0.75])
                values = column.summary.table.quantiles(levels)
                if method == "quantile":
                    values, levels = column.steps[0].x, column.steps[0].y
                low, high = (x.searchsorted(values, side) / len(x) for side in ("left", "right"))
                worst = max(worst, (low - levels).max(), (levels - high).max())
            print(f"| {method} | {'drifting' if trend else 'alike'} | {worst:.3%} |", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["warnings", "drift", "merges"]:
        random = np.random.default_rng(0)
        {"warnings": warnings, "drift": drift, "merges": merges}[part]()
