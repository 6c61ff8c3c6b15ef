"""What a table finds out about its values, for a few rows and in a few microseconds.

Nearly every value lies within bounds that are found once, and needs no closer look.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from normcli.applying.layout import Layout
from normcli.arrays import Floats, Indices
from normcli.columns.missing_codes import HIGHEST_PLAIN, LOWEST_PLAIN, is_known_code
from normcli.diagnostics.beyond_range import BeyondRangeCounter
from normcli.diagnostics.off_scale import FEWEST_VALUES, TrainingRanges
from normcli.errors import Finding
from normcli.options import Dtype
from normcli.steps.kernel import find_faults
from normcli.steps.on_numpy import evaluate
from normcli.steps.primitives import Step
from normcli.tables.extremes import ValueRange
from normcli.tables.tally import Tally


class Chain(NamedTuple):
    """The steps of columns that are scaled alike, with an entry for each, or for each group."""

    places: Indices  # of those columns in a row
    steps: list[Step]


class RowScreen:
    """Judges rows whose last axis has a layout's `inputs`, which begin with its `columns`."""

    def __init__(self, layout: Layout, inputs: Sequence[int], chains: Sequence[Chain]) -> None:
        self._columns, self._names, self._chains = layout.columns, layout.table.names, chains
        self._beyond_range = BeyondRangeCounter(layout.stats, layout.found)
        self._training = TrainingRanges(layout.stats, layout.found)
        self._least, self._most = self._training_bounds(self._columns)
        self._mean = np.array([layout.fitted[at].summary.mean for at in self._columns], float)
        groups = layout.stats.groups
        self._usual = self._usual_bounds(len(groups.keys) + 1 if groups else 1)
        watched = {*layout.empty, *layout.labels}
        self.watched = np.flatnonzero([at in watched for at in inputs])
        self._watched_bounds = self._training_bounds([at for at in inputs if at in watched])

    def _training_bounds(self, columns: Sequence[int]) -> tuple[Floats, Floats]:
        ranges = [self._training.ranges[at] for at in columns]
        return np.array([own.low for own in ranges]), np.array([own.high for own in ranges])

    def _usual_bounds(self, entries: int) -> list[tuple[Floats, Floats]]:
        """For each group, bounds on the columns within which no value is a code or has a fault."""
        least, most = self._least, self._most
        low = self._without_faults([np.fmin(least, LOWEST_PLAIN), least], entries, np.inf)
        high = self._without_faults([np.fmax(most, HIGHEST_PLAIN), most], entries, -np.inf)
        if (limits := self._beyond_range.limits(self._columns)) is not None:
            low, high = np.fmax(low, limits[:, 0]), np.fmin(high, limits[:, 1])
        return list(zip(low, high))

    def _without_faults(self, choices: list[Floats], entries: int, otherwise: float) -> Floats:
        """For each group and column, the first choice whose result fits any type.

        Steps are monotonic, so all that lies between two such values has a result too.
        """
        chosen = np.full((entries, len(self._columns)), otherwise)
        for places, steps in self._chains:
            for choice in reversed(choices):
                x = choice[places].repeat(entries)
                faults = find_faults(x, evaluate(steps, x), "float32")
                faulty = np.any(faults, axis=0) if faults else False
                kept = np.where(faulty, chosen[:, places].T.ravel(), x)
                chosen[:, places] = kept.reshape(-1, entries).T
        return chosen

    def has_news(self, rows: Any) -> bool:
        """Whether a flag, or a column that had no values, holds what training did not see."""
        values, (low, high) = rows.take(self.watched, -1), self._watched_bounds
        return bool(np.count_nonzero((values < low) | (values > high) | (values % 1 > 0)))

    def findings(self, x: Floats, y: Floats, dtype: Dtype, group: int) -> list[Finding] | None:
        """The warnings on `x`, or None if it may hold a code, or its results `y` a fault."""
        findings = self._off_scale(x) if x.ndim > 1 and len(x) >= FEWEST_VALUES else []
        low, high = self._usual[group]
        if not np.count_nonzero(unusual := (x < low) | (x > high)):
            return findings
        if find_faults(x, y, dtype) or _holds_code(x[unusual]):
            return None
        tally, places = Tally(len(self._names)), np.unique(unusual.nonzero()[-1])
        values = np.atleast_2d(x).T[places]
        self._beyond_range.add(
            tally, [self._columns[place] for place in places], values, np.array([group])
        )
        return findings + self._beyond_range.findings(tally, self._names)

    def _off_scale(self, x: Floats) -> list[Finding]:
        """Only a column that leaves the training range, and misses its mean, can be off scale."""
        low, high, mean = np.fmin.reduce(x), np.fmax.reduce(x), self._mean
        suspects = ((low < self._least) & (high < mean)) | ((high > self._most) & (low > mean))
        ranges = {
            self._columns[at]: ValueRange(low[at], high[at], (x[:, at] == x[:, at]).sum())
            for at in suspects.nonzero()[0]
        }
        return self._training.off_scale(ranges, self._names)


def _holds_code(values: Floats) -> bool:
    suspects = values[(values < LOWEST_PLAIN) | (values > HIGHEST_PLAIN)]
    return bool(len(suspects) and is_known_code(suspects).any())
