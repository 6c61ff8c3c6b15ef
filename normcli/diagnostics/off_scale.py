"""New columns that lie, as a whole, far from anything that training saw."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, reduce

import numpy as np

from normcli.arrays import Floats
from normcli.errors import Finding, Level
from normcli.stats.model import Column, StatsFile
from normcli.steps.on_numpy import evaluate
from normcli.tables.extremes import ValueRange

FEWEST_VALUES = 3  # fewer say nothing about a column as a whole
_FAR = 10  # as a multiple of the training range's width, or as a ratio of sizes
_CHANCE = 1e-3


class TrainingRanges:
    """What training saw of each column. An imported scaler has no record of that."""

    def __init__(self, stats: StatsFile, positions: Mapping[str, int]) -> None:
        """`positions` says where the fitted columns stand in the new table."""
        self._columns = {at: stats.columns[name] for name, at in positions.items()}
        ranges = {name: _range_of(column) for name, column in stats.columns.items()}
        for names in stats.together:
            ranges |= dict.fromkeys(names, reduce(ValueRange.merge, map(ranges.__getitem__, names)))
        self.ranges = {at: ranges[name] for name, at in positions.items()}

    def off_scale(
        self, new: Mapping[int, ValueRange], names: Sequence[str], level: Level = "warning"
    ) -> list[Finding]:
        """A finding for each column whose `new` values look scaled already, or lie far away."""
        findings = []
        judged = {
            at: own
            for at, own in new.items()
            if own.size >= FEWEST_VALUES and self.ranges[at].low < self.ranges[at].high
        }
        results = cache(lambda at: _training_results(self._columns[at]))
        # Results may lie inside the training range. That is no proof in one column, but where all
        # columns could be results, it is enough to spare the only copy.
        may_be_output = level == "stop" and all(
            _could_be_results(own, results(at)) for at, own in judged.items()
        )
        for at, own in judged.items():
            trained, column = self.ranges[at], self._columns[at]
            outside = own.low < trained.low or own.high > trained.high
            misses_mean = not own.low <= (column.summary.mean or 0) <= own.high
            if not (outside or may_be_output):
                continue
            if (misses_mean or may_be_output) and _looks_scaled(own, trained, column, results(at)):
                advice = "it looks scaled already; if it is not, fit again on newer data"
            elif _is_far(own, trained):
                advice = "see whether its unit has changed or it is scaled already, or fit again"
            else:
                continue
            message = (
                f"off-scale (values from {own.low:.6g} to {own.high:.6g}, where training had "
                f"{trained.low:.6g} to {trained.high:.6g}); {advice}"
                + ("; the output would replace the input" if level == "stop" else "")
            )
            findings.append(Finding("off-scale", message, names[at], level=level))
        return findings


def _range_of(column: Column) -> ValueRange:
    summary = column.summary
    if summary.min is None or summary.max is None:
        return ValueRange()
    return ValueRange(summary.min, summary.max, summary.count)


def _distance(new: ValueRange, trained: ValueRange) -> float:
    """The gap between two ranges, which is negative where they overlap."""
    return max(trained.low - new.high, new.low - trained.high)


def _is_far(new: ValueRange, trained: ValueRange) -> bool:
    """Whether the new values are all far outside the training range, or all far nearer to 0."""
    far = _FAR * (1 + 10 / trained.size)  # a few values say little on how far their kind reaches
    nearest_to_zero = max(trained.low, -trained.high)
    shrunk = new.low < new.high and max(-new.low, new.high) * far < nearest_to_zero
    return shrunk or _distance(new, trained) > far * (trained.high - trained.low)


def _training_results(column: Column) -> Floats:
    """The results of the training data's percentiles, if it had any values."""
    summary = column.summary
    return evaluate(column.steps, summary.table.values) if summary.count else np.empty(0)


def _could_be_results(new: ValueRange, results: Floats) -> bool:
    """Whether the new values lie in or near the range of the training data's `results`."""
    if not len(results):
        return False
    low, high = float(results.min()), float(results.max())
    return low - (high - low) / 2 <= new.low <= new.high <= high + (high - low) / 2


def _looks_scaled(new: ValueRange, trained: ValueRange, column: Column, results: Floats) -> bool:
    """Whether the new values lie where the training data's results do, and not where it does."""
    if new.low == new.high or not _could_be_results(new, results):
        return False
    table = column.summary.table
    if _distance(new, trained) > new.high - new.low:
        return True
    # The shares of the training values, and of their results, that the new range spans.
    weights = (table.equal + np.append(table.gaps, 0)) / table.size
    before, after = (
        float(weights[(new.low <= x) & (x <= new.high)].sum()) for x in (table.values, results)
    )
    before = (before * trained.size + 1) / (trained.size + 2)
    # So many values of the training data's kind span so small a share about this often.
    chance = new.size * math.pow(before, new.size - 1)
    is_inside = trained.low <= new.low and new.high <= trained.high
    return after > 0.5 and chance < _CHANCE and not (is_inside and before > 0.5)
