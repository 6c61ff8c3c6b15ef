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
        print(f"| {name} | {caught(results)} |", flush=True)


def far_values():
    tails = {
        "Cauchy": lambda n: random.standard_cauchy(n),
        "Pareto, index 0.5": lambda n: random.pareto(0.5, n),
        "log-normal, sigma 3": lambda n: random.lognormal(0, 3, n),
        "rarely not zero": lambda n: random.lognormal(5, 2, n) * (random.random(n) < 0.005),
    }

    def heavy(rows):
        return pl.DataFrame({name: tail(rows) for name, tail in tails.items()})

    print("| Training rows | Fresh rows with very heavy tails | Runs with an alarm |")
    for train, new, runs in [(40, 40, 100), (5000, 40, 100), (40, 20_000, 100), (5000, 5000, 100)]:
        alarms = sum(normcli.fit(heavy(train)).check(heavy(new)).drift for _ in range(runs))
        print(f"| {train:,} | {new:,} | {alarms} of {runs} |", flush=True)
    print("| Change, in 1,000 rows against 5,000 | Columns with an alarm |")
    for name, every in {"1% of the values are 999999": 100, "0.2% are": 500}.items():
        change = pl.when(pl.int_range(pl.len()) % every > 0).then(pl.all()).otherwise(999999)
        results = [normcli.fit(draw(5000)).check(draw(1000).select(change)) for _ in range(100)]
        print(f"| {name} | {caught(results, 'range')} |", flush=True)


def seasons():
    """Checks with `--ignore values`: single days of a year, and then broken feeds."""
    hours = np.arange(365 * 24)
    season = -np.cos(hours / len(hours) * 2 * np.pi)

    def year():
        noise, wet = random.normal(size=(3, len(hours))), (random.random(365) < 0.3).repeat(24)
        return pl.DataFrame(
            {
                "temperature": 8 + 14 * season + noise[0],
                "river": np.exp(4 * season + 0.2 * noise[1]),
                "rain": random.exponential(size=len(hours)).round(1) * wet,
                "heating": np.maximum(0, 0.7 - season + 0.05 * noise[2]),
                "weekday": hours // 24 % 7,
            }
        )

    alarms = 0
    for _ in range(3):
        stats = normcli.fit(year())
        alarms += sum(stats.check(day, ignore="values").drift for day in year().iter_slices(24))
    print(f"Days with an alarm: {alarms} of {3 * 365:,}")
    print("| Change, in 1,000 rows against 5,000 | Columns with an alarm |")
    for name, factor in {"divided by 100": 0.01, "times 100": 100, "gone to zeros": 0}.items():
        results = [
            normcli.fit(draw(5000)).check(draw(1000) * factor, ignore="values") for _ in range(100)
        ]
        print(f"| {name} | {caught(results)} |", flush=True)


def caught(results, kind=None):
    """How many of the checked columns show this kind of drift, or any."""
    kinds = [column.drift for result in results for column in result.columns.values()]
    return f"{sum(kind in found if kind else bool(found) for found in kinds)} of {len(kinds)}"


def shops(numbers, levels=None):
    """A row for each shop number. Each shop's values lie 2 above those of the one before."""
    levels = numbers if levels is None else levels
    return draw(len(numbers)).select(pl.all() + pl.Series(2.0 * levels), shop=numbers)


def groups():
    five, many = np.arange(5000) % 5, np.arange(10_000) % 2000
    print("| Training | Fresh rows of the same kind | Runs with an alarm |")
    for name, train, new, runs in [
        ("5 shops of 1,000 rows | 200 of each", five, five[:1000], 100),
        ("5 shops of 1,000 rows | 1,000 of one shop", five, five[:1000] * 0, 100),
        (
            "5 shops of 1,000 rows | 900 of one and 100 of another",
            five,
            five[:1000] * 0 + (np.arange(1000) < 100),
            100,
        ),
        ("5 shops of 8 rows | 1,000 of each", five[:40], five, 100),
        ("2,000 shops of 5 rows | 5 of each", many, many, 50),
        ("2,000 shops of 5 rows | 1 of each of 500", many, many[:500], 50),
    ]:
        results = (normcli.fit(shops(train), by="shop").check(shops(new)) for _ in range(runs))
        print(f"| {name} | {sum(result.drift for result in results)} of {runs} |", flush=True)
    new, values, first = five[:1000], pl.exclude("shop"), pl.col("shop") == 0
    shifted = values + values.fill_nan(None).std().over("shop")
    print("| Change | Columns with an alarm |")
    for name, train, changed in [
        ("two of 5 shops swapped", five, lambda: shops(new, np.array([1, 0, 2, 3, 4])[new])),
        ("all 5 shifted by their deviation", five, lambda: shops(new).with_columns(shifted)),
        (
            "one of 5 shifted by its deviation",
            five,
            lambda: shops(new).with_columns(pl.when(first).then(shifted).otherwise(values)),
        ),
        (
            "one of 5 gone empty",
            five,
            lambda: shops(new).with_columns(pl.when(~first).then(values)),
        ),
        (
            "500 of 2,000 shops, a row each, all shifted by 2",
            many,
            lambda: shops(many[:500], many[:500] + 1),
        ),
    ]:
        results = [normcli.fit(shops(train), by="shop").check(changed()) for _ in range(30)]
        print(f"| {name} | {caught(results)} |", flush=True)


def merges():
    print("| Method | Days | Largest rank error after 365 merges |")
    for trend in (0, 3):
        days = [draw(1000) for _ in range(366)]
        days = [
            day.with_columns(pl.col(pl.Float64) + trend * n / 365) for n, day in enumerate(days)
        ]
        whole = pl.concat(days)
        for method in ("robust", "quantile"):
            total = normcli.fit(days[0], columns=list(KINDS), method=method)
            for day in days[1:]:
                total = normcli.merge(total, normcli.fit(day, columns=list(KINDS), method=method))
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
    parts = {part.__name__: part for part in (warnings, drift, far_values, seasons, groups, merges)}
    for part in sys.argv[1:] or parts:
        random = np.random.default_rng(0)
        parts[part]()
