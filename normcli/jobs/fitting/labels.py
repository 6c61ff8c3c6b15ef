"""Flags and class labels, which are left as they are unless they are named.

Only all of a column's values can tell, so `fit` and `merge` decide once those are summarised.
"""

from dataclasses import replace

import numpy as np

from normcli.columns.roles import are_classes
from normcli.options import AfterMethod, BeforeMethod
from normcli.options.methods import UNSCALED
from normcli.scaling.stats.model import Asked, Column, Sums
from normcli.scaling.steps.on_numpy import evaluate
from normcli.scaling.steps.primitives import Affine, Step


def _are_classes(name: str, column: Column) -> bool:
    summary = column.summary
    if not (summary.count and summary.whole) or summary.infinite:
        return False
    return are_classes(name, column.target, summary.most_levels, summary.count)


def leave_if_label(name: str, column: Column, treat_gaps: bool) -> None:
    """Give a label the method `none`, and note on whatever could be one what was asked for.

    `column` has its summary and no steps. With `treat_gaps`, it keeps its fill and indicator.
    """
    has_classes = _are_classes(name, column)
    if not (has_classes or column.summary.fits_a_flag):
        return
    column.asked = Asked(method=column.method, before=column.before, after=column.after)
    if has_classes or column.summary.min != column.summary.max:
        column.method, column.after = UNSCALED, AfterMethod()
        column.before = replace(column.before, winsorize=None) if treat_gaps else BeforeMethod()


def blank_markers(column: Column) -> None:
    """Have a label with gaps written anew, so that a marker such as -999 comes out as a gap."""
    if column.label and column.summary.missing and not column.steps:
        column.steps = [Affine(center=0.0, scale=1.0)]
        if groups := column.groups:
            groups.steps = [column.steps[0].take(np.arange(len(groups.summary.count)))]


def as_if_reshaped(flag: Column, steps: list[Step]) -> Column:
    """A flag's entry, with the moments that it would have had after these steps."""
    assert flag.summary.min is not None
    low, high = evaluate(steps, np.array([flag.summary.min, 1.0]))
    slope = (high - low) / (1 - flag.summary.min)

    def mapped(sums: Sums) -> Sums:
        # On two values, every curve is a straight line.
        ends = {k: high + slope * (getattr(sums, k) - 1) for k in ("min", "max", "mean")}
        powers = tuple(total * slope**power for power, total in enumerate(sums.sums, 1))
        return Sums(count=sums.count, sums=powers, weights=sums.weights, **ends)

    groups = flag.groups and flag.groups.model_copy(
        update={"reshaped": mapped(flag.groups.summary)}
    )
    reshaped = mapped(Sums.of(flag.summary.moments))
    return flag.model_copy(update={"steps": steps, "reshaped": reshaped, "groups": groups})
