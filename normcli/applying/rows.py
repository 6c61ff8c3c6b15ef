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
from normcli.steps.on_numpy import OnNumpy, OnRows, evaluate
from normcli.steps.primitives import Step, join
from normcli.tables.extremes import ValueRange
from normcli.tables.tally import Tally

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
        self.input_places = np.array(self.inputs, np.intp)
        self.results = [*(table.names[at] for at in self.columns), *(a.name for a in self.added)]
        self.markers = placeholders(table.options.na, table.first_style).drop_nans().to_list()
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
        seen = ((self._training.ranges[at], self.fitted[at].summary.mean) for at in self.columns)
        self._seen = np.array([(r.low, mean, r.high) for r, mean in seen], float).reshape(-1, 3).T
        self._usual = self._usual_bounds(len(keys) + 1)

    def _output_order(self) -> Indices:
        """Where each column of the output stands in a row of the `results` and then the input."""
        width = len(self.table.names)
        changed = [*self.columns, *range(width, width + len(self.added))]
        places = {at: len(changed) + at for at in range(width)}
        places |= {at: number for number, at in enumerate(changed)}
        return np.array([places[at] for at in self.output_names()], np.intp)

    def _usual_bounds(self, entries: int) -> list[tuple[Floats, Floats]]:
        """For each group, bounds on the columns within which no value is a code or has a fault."""
        least, _, most = self._seen
        low = self._without_faults([np.fmin(least, LOWEST_PLAIN), least], entries, np.inf)
        high = self._without_faults([np.fmax(most, HIGHEST_PLAIN), most], entries, -np.inf)
        if (limits := self._beyond_range.limits(self.columns)) is not None:
            low, high = np.fmax(low, limits[:, 0]), np.fmin(high, limits[:, 1])
        return list(zip(low, high))

    def _without_faults(self, choices: list[Floats], entries: int, otherwise: float) -> Floats:
        """For each group and column, the first choice whose result fits any type.

        Steps are monotonic, so all that lies between two such values has a result too.
        """
        chosen = np.full((entries, len(self.columns)), otherwise)
        for places, steps in self._chains:
            for choice in reversed(choices):
                x = choice[places].repeat(entries)
                faults = find_faults(x, evaluate(steps, x), "float32")
                faulty = np.any(faults, axis=0) if faults else False
                kept = np.where(faulty, chosen[:, places].T.ravel(), x)
                chosen[:, places] = kept.reshape(-1, entries).T
        return chosen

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
        if (y := self._results(x, group)) is None:
            return None
        if self.how.inverse:
            findings = None if find_faults(x, y, dtype) else self._earlier
        else:
            findings = self._judge(x, y, dtype, group)
        if findings is None:
            return None
        if dtype == "float32":
            y = y.astype(np.float32)
        if self.added:
            y = np.concatenate([y, mark_gaps(given.take(self._marked, -1))], -1, dtype=y.dtype)
        return y, findings

    def _has_odd_flag(self, flags: Any) -> bool:
        odd = abs(flags) > -LOWEST_PLAIN
        for marker in self.markers:
            odd |= flags == marker
        return bool(np.count_nonzero(odd))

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

    def _judge(self, x: Floats, y: Floats, dtype: Dtype, group: int) -> list[Finding] | None:
        """The warnings on the values, or None if one has a fault or may be a code."""
        findings = self._off_scale(x) if x.ndim > 1 and len(x) >= FEWEST_VALUES else []
        low, high = self._usual[group]
        if not np.count_nonzero(unusual := (x < low) | (x > high)):
            return findings
        if find_faults(x, y, dtype) or _holds_code(x[unusual]):
            return None
        tally, places = Tally(len(self.table.names)), np.unique(unusual.nonzero()[-1])
        values = np.atleast_2d(x).T[places]
        self._beyond_range.add(
            tally, [self.columns[place] for place in places], values, np.array([group])
        )
        return findings + self._beyond_range.findings(tally, self.table.names)

    def _off_scale(self, x: Floats) -> list[Finding]:
        """Only a column that leaves the training range, and misses its mean, can be off scale."""
        (least, mean, most), low, high = self._seen, np.fmin.reduce(x), np.fmax.reduce(x)
        suspects = ((low < least) & (high < mean)) | ((high > most) & (low > mean))
        ranges = {
            self.columns[at]: ValueRange(low[at], high[at], (x[:, at] == x[:, at]).sum())
            for at in suspects.nonzero()[0]
        }
        return self._training.off_scale(ranges, self.table.names)


def _holds_code(values: Floats) -> bool:
    suspects = values[(values < LOWEST_PLAIN) | (values > HIGHEST_PLAIN)]
    return bool(len(suspects) and is_known_code(suspects).any())
