"""`apply` on a few rows of numbers, in microseconds, with all else prepared once.

It runs the kernel that a table runs, and reports no errors: it declines any rows with a fault, and
the caller gives those to a table.
"""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from normcli.applying.layout import Layout
from normcli.applying.reading import open_table
from normcli.applying.screening import Chain, RowScreen
from normcli.arrays import Floats, Indices
from normcli.columns.cell_text import as_text
from normcli.columns.keys import TrainedKeys
from normcli.columns.numbers import placeholders
from normcli.errors import Finding
from normcli.formats.frames.cells import INTEGERS, cell_column
from normcli.options import Dtype, ReadOptions
from normcli.options.applying import ApplyOptions
from normcli.stats.model import StatsFile
from normcli.steps.kernel import find_faults, mark_gaps, restore_gaps, restore_whole, transform
from normcli.steps.on_numpy import OnNumpy, OnRows
from normcli.steps.primitives import join

_PLAIN_KEYS = INTEGERS | {str, np.str_, date}  # whose text is the same in Python and in a frame


class RowScaler(Layout):
    """Scales rows with the columns of a frame. No call changes it, so threads can share it.

    A row is an array of the `inputs`, which are positions among the frame's columns and begin
    with the `columns`. Its `results` are those `columns`, and then the added indicators.
    """

    def __init__(self, stats: StatsFile, empty: pl.DataFrame, how: ApplyOptions) -> None:
        with open_table(stats, empty, ReadOptions(), scaled=how.inverse) as table:
            super().__init__(stats, table, how)
        self.order = self._output_order()
        self.inputs = [*self.columns, *self.dropped, *self.consulted]
        self.input_places = np.array(self.inputs, np.intp)
        marks = [new for new in self.added if new.is_flag]
        self.results = [*(table.names[at] for at in self.columns), *(new.name for new in marks)]
        self.markers = placeholders(table.options.na, self.schema.style).drop_nans().to_list()
        place = {at: number for number, at in enumerate(self.inputs)}
        self._marked = np.array([place[new.source] for new in marks], np.intp)
        # On the way back: the scaled columns that have an indicator, and those indicators.
        filled = [at for at in self.columns if how.inverse and at in self.indicators]
        self._filled = np.array([[place[at], place[self.indicators[at]]] for at in filled]).T
        chains = {at: self.fitted[at].chain for at in self.columns}
        self._chains = [
            Chain(np.array([place[at] for at in some]), join([chains[at] for at in some]))
            for some in self.alike_columns()
        ]
        keys = stats.groups.keys if stats.groups else []
        self._trained = TrainedKeys(keys, stats.groups.spellings) if stats.groups else None
        self._groups = {key: number for number, key in enumerate(keys)}
        self._on = OnRows()
        self._whole = np.array([self.fitted[at].has_whole_numbers for at in self.columns])
        self._earlier = self.absent_indicators()
        self._screen = RowScreen(self, self.inputs, self._chains)

    def _output_order(self) -> Indices:
        """Where each column of the output stands in a row of the `results` and then the input."""
        width = len(self.table.names)
        changed = [*self.columns, *range(width, width + len(self.added))]
        places = {at: len(changed) + at for at in range(width)}
        places |= {at: number for number, at in enumerate(changed)}
        return np.array([places[at] for at in self.output_names()], np.intp)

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

        With groups, all rows are in the one with this number.
        """
        x = given = rows.astype(float, copy=False)
        for marker in self.markers:  # rounded to the rows' own type
            x = given = np.where(rows == marker, np.nan, x)
        if self._screen.watched.size and self._screen.has_news(rows):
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
            findings = self._screen.findings(x, y, dtype, group)
        if findings is None:
            return None
        if dtype == "float32":
            y = y.astype(np.float32)
        if self._marked.size:
            y = np.concatenate([y, mark_gaps(given.take(self._marked, -1))], -1, dtype=y.dtype)
        return y, findings

    def _results(self, x: Floats, group: int) -> Floats | None:
        """The results of all chains, or None if an inverse has lost what lay beyond a limit."""
        if len(self._chains) == 1:
            return self._run(self._chains[0], x, group)
        y = np.empty_like(x)
        for chain in self._chains:
            if (some := self._run(chain, x.take(chain.places, -1), group)) is None:
                return None
            y[..., chain.places] = some
        return y

    def _run(self, chain: Chain, x: Floats, group: int) -> Floats | None:
        steps = chain.steps
        on: OnNumpy = self._on
        if self._groups:
            entries = np.arange(x.shape[-1]) * (len(self._groups) + 1) + group
            steps = [step.take(entries, checked=False) for step in steps]
            on = OnNumpy() if x.ndim == 1 else OnRows()
        y, lost = transform(steps, x, on, self.how.inverse)
        if self.how.inverse:
            y = restore_whole(steps, y, x, on, self._whole[chain.places])
        return y if lost is None else None
