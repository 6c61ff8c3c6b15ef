"""The values that `apply` would refuse. Steps are monotonic, so the extremes decide."""

import numpy as np

from normcli.arrays import Floats
from normcli.columns.missing_codes import far_codes, is_known_code
from normcli.scaling.stats.model import Column
from normcli.scaling.steps.kernel import TOO_LARGE, find_faults, result_type
from normcli.scaling.steps.on_numpy import evaluate
from normcli.scaling.summaries.blocks import Block
from normcli.scaling.summaries.moments import Moments


def infinities(block: Block) -> Floats:
    """For each column, -inf and inf where it holds them, and NaN where it does not."""
    ends = np.array([-np.inf, np.inf])
    held = [(values == ends[:, None, None]).any(2).T for _, values in block.strips()]
    return np.where(np.concatenate(held), ends, np.nan)


def missing_code(train: Moments, new: Moments, sample: Floats) -> str | None:
    """A code for "missing" at which `apply` would stop. The sample stands for the other values."""
    ends = np.array([new.low, new.high])
    if not (codes := ends[is_known_code(ends)].tolist()):
        return None
    rest = np.concatenate([sample, ends])
    rest = rest[np.isfinite(rest) & ~is_known_code(rest)]
    low, high = rest.min(initial=float(train.low)), rest.max(initial=float(train.high))
    far = far_codes(codes, low, high, float(train.count) + len(rest))
    return f"{far[0]:.9g} looks like a code for missing" if far else None


def refusal(column: Column, new: Moments, infinite: Floats, float32: bool) -> str | None:
    """A value that the column's steps cannot scale, and why, or None if there is none.

    `new` has an entry for each group, and then one for the rows that get the global statistics.
    `float32` says whether the output has that type.
    """
    groups = np.arange(len(new.count))
    x = np.concatenate([new.low, new.high, infinite])
    y = evaluate(column.chain, x, np.concatenate([groups, groups, groups[[-1, -1]]]))
    faults = find_faults(x, y, result_type(None, float32))
    if faults and faults.undefined.any():
        return f"{x[faults.undefined][0]:.15g} is outside the domain of {column.method}"
    if faults and faults.too_large.any():
        return f"{x[faults.too_large][0]:.15g} {TOO_LARGE}"
    return None
