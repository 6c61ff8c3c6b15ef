"""Counting new values beyond the training range, which a clip or a quantile map flattens."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from normcli.arrays import Floats, Indices
from normcli.errors import Finding
from normcli.stats.model import Column, StatsFile
from normcli.summaries.moments import Moments
from normcli.tables.tally import Tally

_MATERIAL = 0.05
_FALSE_ALARMS = 0.005  # for a whole run


class BeyondRangeCounter:
    """For the columns that are held to their training range, how many values lay beyond it."""

    def __init__(self, stats: StatsFile, positions: Mapping[str, int]) -> None:
        """`positions` says where the fitted columns stand in the new table."""
        ranges = {
            name: _ranges([column])
            for name, column in stats.columns.items()
            if column.summary.count and any(step.holds_to_range for step in column.steps)
        }
        for names in stats.together:
            if held := [name for name in names if name in ranges]:
                ranges |= dict.fromkeys(held, _ranges([stats.columns[name] for name in names]))
        self._trained = {positions[name]: ranges[name] for name in ranges if name in positions}

    def limits(self, columns: Sequence[int]) -> Floats | None:
        """For each group, the columns' least and greatest values. None if no column is held."""
        if not self._trained:
            return None
        ranges = (self._trained.get(at, np.full((2, 1), np.nan))[:2].T for at in columns)
        return np.stack(np.broadcast_arrays(*ranges), axis=-1)

    def add(self, tally: Tally, columns: list[int], values: Floats, groups: Indices | None) -> None:
        """Count a strip of a batch, on any thread."""
        for at, x in zip(columns, values) if self._trained else []:
            if at in self._trained:
                low, high, count = self._trained[at][:, 0 if groups is None else groups]
                present = ~np.isnan(x)
                tally.count((at, "values"), np.count_nonzero(present))
                tally.count((at, "beyond"), np.count_nonzero((x < low) | (x > high)))
                # A fresh value of the same kind is the least or the greatest this often.
                tally.count((at, "expected"), (present * (2 / (count + 1))).sum())

    def findings(self, tally: Tally, names: list[str]) -> list[Finding]:
        found = []
        for at in sorted(self._trained):
            values, beyond = tally.counts[at, "values"], tally.counts[at, "beyond"]
            expected = tally.counts[at, "expected"]
            material = beyond > max(_MATERIAL * values, expected)
            if material and self._is_sure(values, beyond, expected):
                message = (
                    f"beyond-range ({beyond / values:.1%} of the values lie outside the training "
                    "range); they all get the result of its nearer end, so fit again on newer "
                    "data, or without the clip, winsorizing or quantile map"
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


def _ranges(columns: Sequence[Column]) -> Floats:
    """The least value, the greatest and the count of columns that share their statistics.

    There is an entry for each group, and a last one for all rows.
    """

    def pooled(each: list[Moments]) -> Floats:
        total = reduce(Moments.merge, each)
        return np.array([total.low, total.high, total.count])

    whole = pooled([column.summary.moments for column in columns])[:, None]
    if not (grouped := [column.groups.summary.moments for column in columns if column.groups]):
        return whole
    groups = pooled(grouped)
    return np.hstack([np.where(groups[2] > 0, groups, whole), whole])
