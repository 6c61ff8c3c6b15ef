"""Rolling statistics by pandas, and synthetic series to try them on."""

import numpy as np
import polars as pl

LOOKS = [
    {"window": 1},
    {"window": 5},
    {"window": 16},
    {"window": 37},
    {"window": 37, "method": "minmax"},
    {"window": 5, "method": "robust"},
    {"window": 37, "method": "robust"},
    {"expanding": True},
    {"expanding": True, "method": "minmax"},
    {"halflife": 0.5},
    {"halflife": 12.5},
]


def name_of(look):
    return "-".join(f"{key}-{value}" for key, value in look.items())


def series(seed, rows=600, groups=5, gaps=0.1):
    """Interleaved groups of very different lengths. Only `b` has gaps."""
    random = np.random.default_rng(seed)
    keys = np.minimum(random.geometric(0.5, rows), groups)
    b = np.where(random.random(rows) < gaps, np.nan, random.lognormal(0, 1, rows))
    a = random.normal(10 * keys, keys)
    frame = pl.DataFrame({"t": np.arange(rows), "key": [f"k{k}" for k in keys], "a": a, "b": b})
    return frame.fill_nan(None)


def by_pandas(
    frame, column, min_rows, method="standard", include_current=False, by="key", **look
):  # fmt: skip
    """The scaled values, the centres and the scales."""
    table = frame.to_pandas()
    center, scale = np.full((2, len(table)), np.nan)
    for _, x in table.groupby(by)[column]:
        if "halflife" in look:
            past = x.ewm(halflife=look["halflife"], adjust=True, min_periods=min_rows)
            found = past.mean(), past.std(bias=True)
        else:
            past = (
                x.rolling(look["window"], min_rows) if "window" in look else x.expanding(min_rows)
            )
            found = {
                "standard": (past.mean(), past.std(ddof=0)),
                "minmax": (past.min(), past.max() - past.min()),
                "robust": (past.median(), past.quantile(0.75) - past.quantile(0.25)),
            }[method]
        center[x.index], scale[x.index] = (
            part.shift(0 if include_current else 1) for part in found
        )
    scale[scale == 0] = 1
    return (table[column].to_numpy() - center) / scale, center, scale
