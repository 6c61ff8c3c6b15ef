"""The values that `apply` would refuse. Steps are monotonic, so the extremes decide."""

import numpy as np

from normcli.arrays import Floats
from normcli.stats.model import Column
from normcli.steps.on_numpy import evaluate
from normcli.summaries.blocks import Block
from normcli.summaries.moments import Moments


def infinities(block: Block) -> Floats:
    """For each column, -inf and inf where it holds them, and NaN where it does not."""
    ends = np.array([-np.inf, np.inf])
    held = [(values == ends[:, None, None]).any(2).T for _, values in block.strips()]
    return np.where(np.concatenate(held), ends, np.nan)


def refusal(column: Column, new: Moments, infinite: Floats, float32: bool) -> str | None:
    """A value that the column's steps cannot scale, and why, or None if there is none.

    `new` has an entry for each group, and then one for the rows that get the global statistics.
    `float32` says whether the output has that type.
    """
    groups = np.arange(len(new.count))
    x = np.concatenate([new.low, new.high, infinite])
    y = evaluate(column.chain, x, np.concatenate([groups, groups, groups[[-1, -1]]]))
    if (undefined := np.isnan(y) & ~np.isnan(x)).any():
        return f"{x[undefined][0]:.15g} is outside the domain of {column.method}"
    largest = float(np.finfo(np.float32 if float32 else np.float64).max)
    if (huge := (abs(y) > largest) & ~(np.isinf(x) & np.isinf(y))).any():
        return f"{x[huge][0]:.15g} gives a result too large for the output type"
    return None
