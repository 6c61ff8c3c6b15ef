"""New columns that lie, as a whole, far from anything that training saw."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from normcli.arrays import Floats, Indices
from normcli.errors import Finding, Level
from normcli.scaling.blocks.extremes import Extremes, ValueRange
from normcli.scaling.stats.model import Column
from normcli.scaling.stats.transform import Transform
from normcli.scaling.steps.on_numpy import evaluate

FEWEST_VALUES = 3  # fewer say nothing about a column as a whole
_FAR = 10  # as a multiple of the training range's width, or as a ratio of sizes
_CHANCE = 1e-3


class TrainingRanges:
    """What training saw of each column. An imported scaler has no record of that."""

    def __init__(self, transform: Transform, numbers: Indices) -> None:
        """`numbers` has, for each column of the new table, its number in the transform or -1."""
        self._transform, self._numbers = transform, numbers
        moments = transform.training
        figures = np.array([moments.low, moments.high, moments.mean, moments.count])
        for names in transform.together:
            low, high, _, count = figures[:, members := [transform.numbers[name] for name in names]]
            pooled = np.fmin.reduce(low), np.fmax.reduce(high), count.sum()
            figures[np.ix_([0, 1, 3], members)] = np.array(pooled)[:, None]
        figures = np.column_stack([figures, np.zeros(4)])[:, numbers]
        figures[:3, figures[3] == 0] = [[np.inf], [-np.inf], [np.nan]]
        # For each column of the table, the least value, the greatest and the mean.
        self.figures, self._counts = figures[:3], figures[3]

    def range_of(self, column: int) -> ValueRange:
        low, high, _ = self.figures[:, column].tolist()
        return ValueRange(low, high, float(self._counts[column]))

    def _entry(self, column: int) -> Column:
        return self._transform.file.columns[self._transform.names[self._numbers[column]]]

    def off_scale(
        self, new: Extremes, names: Sequence[str], level: Level = "warning"
    ) -> list[Finding]:
        """A finding for each column whose `new` values look scaled already, or lie far away."""
        findings, (least, most, mean) = [], self.figures
        is_judged = (new.size >= FEWEST_VALUES) & (least < most)
        is_outside = (new.low < least) | (new.high > most)
        misses_mean = (new.high < mean) | (new.low > mean)
        results = cache(lambda at: _training_results(self._entry(at)))
        # Results may lie inside the training range. That is no proof in one column, but where all
        # columns could be results, it is enough to spare the only copy.
        may_be_output = level == "stop" and all(
            _could_be_results(new.range_of(at), results(at))
            for at in np.flatnonzero(is_judged).tolist()
        )
        for at in np.flatnonzero(is_judged & ((is_outside & misses_mean) | may_be_output)).tolist():
            seen, trained = new.range_of(at), self.range_of(at)
            if _looks_scaled(seen, trained, self._entry(at), results(at)):
                advice = "it looks scaled already; if it is not, fit again on newer data"
            elif _is_far(seen, trained):
                advice = "see whether its unit has changed or it is scaled already, or fit again"
            else:
                continue
            message = (
                f"off-scale (values from {seen.low:.6g} to {seen.high:.6g}, where training had "
                f"{trained.low:.6g} to {trained.high:.6g}); {advice}"
                + ("; the output would replace the input" if level == "stop" else "")
            )
            findings.append(Finding("off-scale", message, names[at], level=level))
        return findings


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
