"""`apply` on a few rows of numbers, in microseconds, with all else prepared once.

It runs the kernel that a table runs, and reports no errors: it declines any rows with a fault, and
the caller gives those to a table.
"""

from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from normcli.applying.layout import Layout
from normcli.applying.options import ApplyOptions
from normcli.applying.reading import open_table
from normcli.arrays import Floats, Indices
from normcli.columns.cell_text import as_text
from normcli.columns.keys import TrainedKeys
from normcli.columns.missing_codes import HIGHEST_PLAIN, LOWEST_PLAIN, is_known_code
from normcli.columns.numbers import placeholders
from normcli.diagnostics.beyond_range import BeyondRangeCounter
from normcli.diagnostics.off_scale import FEWEST_VALUES, TrainingRanges
from normcli.errors import Finding
from normcli.formats.frames.cells import INTEGERS, cell_column
from normcli.options import Dtype, ReadOptions
from normcli.stats.model import StatsFile
from normcli.steps.kernel import find_faults, mark_gaps, restore_gaps, transform
from normcli.steps.on_numpy import OnNumpy, OnRows
from normcli.steps.primitives import Step, join
from normcli.tables.extremes import ValueRange, line_ranges

_PLAIN_KEYS = INTEGERS | {str, np.str_, date}  # whose text is the same in Python and in a frame


class _Chain(NamedTuple):
    """The steps of columns that are scaled alike, with an entry for each, or for each group."""

    places: Indices  # of those columns in a row
    steps: list[Step]


class RowScaler(Layout):
    """Scales rows with the columns of a frame. No call changes it, so threads can share it.

    A row is an array of the `inputs`, which are positions among the frame's columns and begin
    with the `columns`. Its `results` are those `columns`, and then the `added` indicators.
    """

    def __init__(self, stats: StatsFile, empty: pl.DataFrame, how: ApplyOptions) -> None:
        with open_table(stats, empty, ReadOptions(), scaled=how.inverse) as table:
            super().__init__(stats, table, how)
        self.order = self._output_order()
        self.inputs = [*self.columns, *self.dropped, *self.consulted]
        self.results = [*(table.names[at] for at in self.columns), *(a.name for a in self.added)]
        self.markers = placeholders(table.options.na, table.first.style).drop_nans().to_list()
        place = {at: number for number, at in enumerate(self.inputs)}
        self._marked, self._empty, self._flags = (
            np.array([place[at] for at in some], np.intp)
            for some in (self.indicators if self.added else (), self.empty, self.flags)
        )
        # On the way back: the scaled columns that have an indicator, and those indicators.
        filled = [
            pair for pair in self.indicators.items() if how.inverse and pair[0] in self.columns
        ]
        self._filled = np.array([[place[at] for at in pair] for pair in filled], np.intp).T
        chains = {at: self.fitted[at].chain for at in self.columns}
        self._chains = [
            _Chain(np.array([place[at] for at in some]), join([chains[at] for at in some]))
            for some in self.alike_columns()
        ]
        keys = stats.groups.keys if stats.groups else []
        self._trained = TrainedKeys(keys) if keys else None
        self._groups = {key: number for number, key in enumerate(keys)}
        self._on = OnRows()
        self._earlier = self.absent_indicators()
        self._beyond_range = BeyondRangeCounter(self.stats, self.found)
        self._training = TrainingRanges(self.stats, self.found)
        self._usual = self._usual_values(len(keys) + 1)

    def _output_order(self) -> Indices:
        """Where each column of the output stands in a row of the `results` and then the input."""
        width = len(self.table.names)
        changed = [*self.columns, *range(width, width + len(self.added))]
        places = {at: len(changed) + at for at in range(width)}
        places |= {at: number for number, at in enumerate(changed)}
        return np.array([places[at] for at in self.output_names()], np.intp)

    def _usual_values(self, entries: int) -> list[tuple[Floats, Floats]]:
        """For each group, the bounds between which no value is a code or beyond a limit."""
        trained = [self._training.ranges[at] for at in self.columns]
        low = np.array([min(own.low, LOWEST_PLAIN) for own in trained])
        high = np.array([max(own.high, HIGHEST_PLAIN) for own in trained])
        limits = self._beyond_range.limits(self.columns)
        if limits is None:
            return [(low, high)] * entries
        return [(np.fmax(low, least), np.fmin(high, most)) for least, most in limits]

    def group_of(self, cells: Sequence[Any]) -> int | None:
        """The number of the group with these key cells, or None if training lacked it."""
        key = tuple(str(cell) if type(cell) in _PLAIN_KEYS else None for cell in cells)
        if (number := self._groups.get(key)) is not None:  # type: ignore[arg-type]
            return number
        assert self._trained
        try:
            texts = {str(at): as_text(cell_column(cell)) for at, cell in enumerate(cells)}
        except pl.exceptions.PolarsError:
            return None
        found: int | None = self._trained.find(pl.DataFrame(texts).fill_null(""))[0]
        return found

    @np.errstate(all="ignore")
    def scale_rows(
        self, rows: Any, dtype: Dtype, group: int = 0
    ) -> tuple[Floats, list[Finding]] | None:
        """The results and the warnings for a row or a matrix of rows, or None if it declines.

        With groups it takes one row, and the number of its group.
        """
        x = given = rows.astype(float, copy=False)
        for marker in self.markers:  # rounded to the rows' own type
            x = given = np.where(rows == marker, np.nan, x)
        if self.empty and not np.isnan(x.take(self._empty, -1)).all():
            return None
        if self.flags and self._has_odd_flag(rows.take(self._flags, -1)):
            return None
        if self._filled.size:
            x, (filled, indicators) = x.copy(), self._filled
            x[..., filled], invalid = restore_gaps(x[..., filled], x[..., indicators])
            if np.count_nonzero(invalid):
                return None
        if len(self.inputs) > len(self.columns):
            x = x[..., : len(self.columns)]
        if (y := self._results(x, group)) is None or find_faults(x, y, dtype):
            return None
        if (findings := [] if self.how.inverse else self._judge_input(x, group)) is None:
            return None
        if dtype == "float32":
            y = y.astype(np.float32)
        if self.added:
            y = np.concatenate([y, mark_gaps(given.take(self._marked, -1))], -1, dtype=y.dtype)
        return y, self._earlier + findings

    def _has_odd_flag(self, flags: Any) -> bool:
        marked = any(np.count_nonzero(flags == marker) for marker in self.markers)
        return marked or bool(np.count_nonzero(abs(flags) > -LOWEST_PLAIN))

    def _results(self, x: Floats, group: int) -> Floats | None:
        """The results of all chains, or None if an inverse has lost what lay beyond a limit."""
        if len(self._chains) == 1:
            return self._run(self._chains[0].steps, x, group)
        y = np.empty_like(x)
        for places, steps in self._chains:
            if (some := self._run(steps, x.take(places, -1), group)) is None:
                return None
            y[..., places] = some
        return y

    def _run(self, steps: list[Step], x: Floats, group: int) -> Floats | None:
        on: OnNumpy = self._on
        if self._groups:
            entries = np.arange(len(x)) * (len(self._groups) + 1) + group
            on, steps = OnNumpy(), [step.take(entries, checked=False) for step in steps]
        y, lost = transform(steps, x, on, self.how.inverse)
        return y if lost is None else None

    def _judge_input(self, x: Floats, group: int) -> list[Finding] | None:
        """The warnings on values unlike the training data's, or None if one may be a code."""
        findings, (low, high) = [], self._usual[group]
        if np.count_nonzero(unusual := (x < low) | (x > high)):
            if is_known_code(x[unusual]).any():
                return None
            counter, places = self._beyond_range.fresh(), np.unique(unusual.nonzero()[-1])
            values = np.atleast_2d(x).T[places]
            counter.add([self.columns[place] for place in places], values, np.array([group]))
            findings = counter.findings(self.table.names)
        if x.ndim > 1 and len(x) >= FEWEST_VALUES:
            ranges = map(ValueRange, *(figures.tolist() for figures in line_ranges(x.T)))
            return (
                self._training.off_scale(dict(zip(self.columns, ranges)), self.table.names)
                + findings
            )
        return findings
