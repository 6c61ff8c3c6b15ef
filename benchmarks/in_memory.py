"""The time to fit and to scale data in memory, over that of scikit-learn or Polars. Prints tables.

`in_memory.py ROWSxCOLUMNS ...` takes other shapes.
"""

import statistics
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn.preprocessing import RobustScaler, StandardScaler

import normcli
from normcli.sklearn import NormScaler

SHAPES = [(500, 30), (20_000, 100), (1_000_000, 50), (2000, 5000)]
SECONDS = 1.5  # that a pair is timed for, in at least three turns


def ratio(ours, theirs):
    """The median time of one function over that of another. They take turns."""
    times, end = ([], []), time.perf_counter() + SECONDS
    while len(times[0]) < 3 or time.perf_counter() < end:
        for taken, function in zip(times, (ours, theirs)):
            start = time.perf_counter()
            function()
            taken.append(time.perf_counter() - start)
    return statistics.median(times[0]) / statistics.median(times[1])


def against_sklearn(data, method, peer):
    """The ratios of a fit and of a transform, once their results have been seen to agree."""
    ours, theirs = NormScaler(method).fit(data), peer().fit(data)
    np.testing.assert_allclose(ours.transform(data), theirs.transform(data), atol=1e-9)
    yield ratio(lambda: NormScaler(method).fit(data), lambda: peer().fit(data))
    yield ratio(partial(ours.transform, data), partial(theirs.transform, data))


def against_polars(values):
    """The ratios of `apply` to a frame, eagerly and lazily."""
    frame = pl.DataFrame(np.asfortranarray(values), orient="row")
    stats = normcli.fit(frame)
    scaled = [(pl.col(n) - one["center"]) / one["scale"] for n, one in stats.to_dict().items()]
    np.testing.assert_allclose(stats.apply(frame), frame.with_columns(scaled), atol=1e-9)
    yield ratio(partial(stats.apply, frame), partial(frame.with_columns, scaled))
    lazy = frame.lazy()
    yield ratio(lambda: stats.apply(lazy).collect(), lambda: lazy.with_columns(scaled).collect())


def main():
    shapes = [tuple(map(int, shape.split("x"))) for shape in sys.argv[1:]] or SHAPES
    print("\n## In memory\n")
    print(
        "| Shape | Array: fit | transform | pandas: fit | transform | `robust` fit "
        "| Polars: `apply` | lazily |"
    )
    print("| --- " * 8 + "|")
    for shape in shapes:
        values = np.random.default_rng(0).lognormal(size=shape)
        ratios = [
            *against_sklearn(values, "standard", StandardScaler),
            *against_sklearn(pd.DataFrame(values).add_prefix("x"), "standard", StandardScaler),
            next(against_sklearn(values, "robust", RobustScaler)),
            *against_polars(values),
        ]
        cells = " | ".join(f"{one:.2f}" for one in ratios)
        print(f"| {shape[0]:,} x {shape[1]:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
