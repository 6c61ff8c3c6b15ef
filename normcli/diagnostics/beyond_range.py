"""Counting new values beyond the training range, which a clip or a quantile map flattens."""

import math
from collections import Counter
from threading import Lock
from typing import Any

import numpy as np

from normcli.arrays import Floats, Indices
from normcli.errors import Finding
from normcli.stats.model import Column

_MATERIAL = 0.05
_FALSE_ALARMS = 0.005  # for a whole run


class BeyondRangeCounter:
    """For the columns that are held to their training range, how many values lay beyond it."""

    def __init__(self, columns: dict[int, Column]) -> None:
        self._trained = {
            at: _ranges(column)
            for at, column in columns.items()
            if column.summary.count and any(step.holds_to_range for step in column.steps)
        }
        self._counts: Counter[tuple[int, str]] = Counter()
        self._lock = Lock()

    def add(self, columns: list[int], values: Floats, groups: Indices | None) -> None:
        """Count a strip of a batch, on any thread."""
        for at, x in zip(columns, values) if self._trained else []:
            if at in self._trained:
                low, high, count = self._trained[at][:, 0 if groups is None else groups]
                present = ~np.isnan(x)
                found: dict[Any, Any] = {
                    (at, "values"): np.count_nonzero(present),
                    (at, "beyond"): np.count_nonzero((x < low) | (x > high)),
                    # A fresh value of the same kind is the least or the greatest this often.
                    (at, "expected"): (present * (2 / (count + 1))).sum(),
                }
                with self._lock:
                    self._counts.update(found)

    def findings(self, names: list[str]) -> list[Finding]:
        found = []
        for at in sorted(self._trained):
            values, beyond = self._counts[at, "values"], self._counts[at, "beyond"]
            expected = self._counts[at, "expected"]
            material = beyond > max(_MATERIAL * values, expected)
            if material and self._is_sure(values, beyond, expected):
                message = (
                    f"beyond-range ({beyond / values:.1%} of the values lie outside the training "
                    "range); they all get the result of its nearer end, so fit again on newer "
                    "data, or without the clip or the quantile map"
                )
                found.append(Finding("beyond-range", message, names[at]))
        return found

    def _is_sure(self, values: int, beyond: int, expected: float) -> bool:
        """Whether so many lie beyond the range in few runs on data like the training data."""
        trained = 2 * values / expected - 1  # the size of one training sample that expects as many
        if trained <= 1:
            return False
        total, rest = values + trained, values - beyond
        # In the merged order, the outermost `beyond` + 1 places hold one training value at most.
        ways = math.lgamma(values + 1) - math.lgamma(rest + 1)
        none = math.exp(ways - math.lgamma(total + 1) + math.lgamma(total - beyond + 1))
        chance = none * (1 + beyond * trained / (total - beyond))
        return chance < _FALSE_ALARMS / len(self._trained)


def _ranges(column: Column) -> Floats:
    """The least value, the greatest and the count: of each group, and last of the whole column."""
    whole = np.array([[column.summary.min], [column.summary.max], [column.summary.count]], float)
    if not column.groups:
        return whole
    sums = column.groups.summary
    return np.hstack([np.where(sums.count > 0, [sums.min, sums.max, sums.count], whole), whole])
