"""Counting new values beyond the training range, which a clip or a quantile map flattens."""

import math
from typing import Any

import numpy as np

from normcli.arrays import Floats, Indices
from normcli.errors import Finding
from normcli.scaling.blocks.tally import Tally
from normcli.scaling.stats.transform import Transform

_MATERIAL = 0.05
_FALSE_ALARMS = 0.005  # for a whole run


class BeyondRangeCounter:
    """For the columns that are held to their training range, how many values lay beyond it."""

    def __init__(self, transform: Transform, numbers: Indices) -> None:
        """`numbers` has, for each column of the new table, its number in the transform or -1."""
        is_held = transform.having(lambda step: step.holds_to_range) & (
            transform.training.count > 0
        )
        self._is_held = np.append(is_held, False)[numbers]
        self._numbers = numbers
        if self._is_held.any():
            self._ranges = _ranges(transform)

    def limits(self, columns: Indices) -> tuple[Floats, Floats]:
        """The range within which no value of these columns is counted, whatever its group."""
        low, high = np.full((2, len(columns)), np.nan)
        if (held := self._is_held[columns]).any():
            least, most, _ = self._ranges[:, self._numbers[columns[held]]]
            low[held], high[held] = least.max(axis=1), most.min(axis=1)
        return low, high

    def add(self, tally: Tally, columns: Indices, values: Floats, groups: Any) -> None:
        """Count the values of a block, on any thread."""
        if not (held := self._is_held[columns]).any():
            return
        columns, x = columns[held], values if held.all() else values[held]
        low, high, count = self._ranges[
            :, self._numbers[columns, None], 0 if groups is None else groups
        ]
        present = x == x
        tally.count("values", columns, present.sum(axis=1))
        tally.count("beyond", columns, ((x < low) | (x > high)).sum(axis=1))
        # A fresh value of the same kind is the least or the greatest this often.
        tally.count("expected", columns, (present * (2 / (count + 1))).sum(axis=1))

    def findings(self, tally: Tally) -> list[Finding]:
        found = []
        for at, beyond in tally.by_column("beyond").items():
            values, expected = tally.counted("values", at), tally.counted("expected", at)
            material = beyond > max(_MATERIAL * values, expected)
            if material and self._is_sure(values, beyond, expected):
                message = (
                    f"beyond-range ({beyond / values:.1%} of the values lie outside the training "
                    "range); they all get the result of its nearer end, so fit again on newer "
                    "data, or without the clip, winsorizing or quantile map"
                )
                found.append(Finding("beyond-range", message, tally.names[at]))
        return found

    def _is_sure(self, values: float, beyond: int, expected: float) -> bool:
        """Whether so many lie beyond the range in few runs on data like the training data."""
        trained = 2 * values / expected - 1  # the size of one training sample that expects as many
        if trained <= 1:
            return False
        total, rest = values + trained, values - beyond
        # In the merged order, the outermost `beyond` + 1 places hold one training value at most.
        ways = math.lgamma(values + 1) - math.lgamma(rest + 1)
        none = math.exp(ways - math.lgamma(total + 1) + math.lgamma(total - beyond + 1))
        chance = none * (1 + beyond * trained / (total - beyond))
        return chance < _FALSE_ALARMS / int(self._is_held.sum())


def _ranges(transform: Transform) -> Floats:
    """The least value, the greatest and the count of each fitted column, pooled where it is.

    Along the last axis there is an entry for each group, and then one for all rows.
    """
    ranges = np.full((3, len(transform.names), transform.entries_per_column), np.nan)
    ranges[..., -1] = transform.training.data[[2, 3, 0]]
    for number, name in enumerate(transform.names if transform.groups else ()):
        if groups := transform.file.columns[name].groups:
            ranges[:, number, :-1] = groups.summary.moments.data[[2, 3, 0]]
    for names in transform.together:
        low, high, count = ranges[:, members := [transform.numbers[name] for name in names]]
        pooled = np.array([np.fmin.reduce(low), np.fmax.reduce(high), np.nansum(count, axis=0)])
        ranges[:, members] = pooled[:, None]
    return np.where(ranges[2] > 0, ranges, ranges[..., -1:])
