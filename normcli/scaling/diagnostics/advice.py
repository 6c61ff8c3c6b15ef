"""The one rule behind `auto` and behind every method that a warning suggests.

A column whose long tail leads away from zero, as that of prices or counts does, gets `root`. Any
other gets `standard`. Both take any new value.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from normcli.options.methods import UNSCALED
from normcli.scaling.diagnostics.missing_codes import likely_codes
from normcli.scaling.diagnostics.shape import Shape, for_each, standardised
from normcli.scaling.methods.root import root_for
from normcli.scaling.stats.model import Summary
from normcli.scaling.steps.on_numpy import evaluate
from normcli.scaling.steps.primitives import Taper
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.percentiles import Percentiles
from normcli.scaling.summaries.weights import Sorted

K = TypeVar("K")
PLAIN, ROOT = "standard", "root"
_BELL_REACH = 5  # deviations


class Advice(NamedTuple):
    method: str
    reason: str


def advise(
    columns: Mapping[K, tuple[Summary, Moments | None]], together: Iterable[Sequence[K]]
) -> dict[K, Advice]:
    """The method for each column, given its summary and its groups' moments if any.

    Columns that are scaled `together` get one method.
    """
    advice = {key: _for_column(*column) for key, column in columns.items()}
    rooted = [key for key, one in advice.items() if one.method == ROOT]
    for key, is_thrown in zip(rooted, for_each(_throws_out, [columns[k][0].table for k in rooted])):
        if is_thrown:
            advice[key] = Advice(PLAIN, "skewed, but a root would throw a value near zero far out")
    for members in together:
        advised = [key for key in members if key in advice]
        if len({advice[key].method for key in advised}) > 1:
            advice |= dict.fromkeys(advised, Advice(PLAIN, "shared with columns of another shape"))
    return advice


def _for_column(summary: Summary, groups: Moments | None) -> Advice:
    if summary.min is None or summary.max is None:
        return Advice(UNSCALED, "no values")
    if summary.constant:
        return Advice(PLAIN, "constant")
    if likely_codes(summary):
        return Advice(PLAIN, "a code for a missing value hides its shape")
    if len(summary.table.values) == 2:
        return Advice(PLAIN, "only two values, whose shape no method changes")
    shape = (
        Shape.within(groups) if groups else Shape(summary.effective_count, summary.skew or 0, 0, 0)
    )
    where = " within its groups" * bool(groups)
    if not shape.skewed:
        if abs(shape.skew) > 1 or not shape.count:
            return Advice(PLAIN, f"too few values{where} to be sure of a skew")
        return Advice(PLAIN, f"little skew{where}")
    if summary.min >= 0 if shape.skew > 0 else summary.max <= 0:
        return Advice(ROOT, f"skewed{where}, and a root lessens that")
    return Advice(PLAIN, f"skewed{where}, but a root suits only a tail that leads away from zero")


def _throws_out(tables: Percentiles) -> np.ndarray:
    """Whether a root stretches the end nearest zero beyond what the column or a bell has."""
    sizes, weights = abs(tables.values), tables.weights()
    is_count = (sizes == np.rint(sizes)).all(axis=1)  # and so may yet be one less
    x = np.column_stack([np.maximum(sizes.min(axis=1) - is_count, 0), sizes])
    rooted = evaluate([root_for(Sorted(sizes, weights))], x, np.arange(len(x))[:, None])
    before, after = (abs(standardised(y, np.pad(weights, [(0, 0), (1, 0)]))) for y in (x, rooted))
    reach = np.maximum(before[:, 0], np.minimum(_BELL_REACH, before.max(axis=1)))
    return np.asarray(evaluate([Taper()], after[:, 0]) > reach)
