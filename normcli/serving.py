"""`apply` on a few rows of numbers, in microseconds: a `Scaler` that is prepared once.

It runs the same steps on the same arithmetic as a table does. It has no checks of its own: it
declines any rows that a check could object to, and the caller gives those to the table path.
"""

import math
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from normcli.applying import Application, Scaler, alike_columns, open_table
from normcli.arrays import Floats, Indices
from normcli.columns.cell_text import as_text
from normcli.columns.numbers import placeholders
from normcli.errors import Finding
from normcli.formats.frames.cells import INTEGERS, cell_column
from normcli.options import Dtype, ReadOptions
from normcli.stats.model import StatsFile
from normcli.steps.on_numpy import OnNumpy, OnRows
from normcli.steps.primitives import Step, join, run

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_PLAIN_KEYS = INTEGERS | {str, np.str_, date}  # whose text is the same in Python and in a frame


class _Chain(NamedTuple):
    """The steps of columns that are scaled alike, with an entry for each, or for each group."""

    places: Indices  # of those columns in a row
    steps: list[Step]


class RowScaler(Scaler):
    """Scales rows with these column names. No call changes it, so threads can share it.

    A row is an array of the `inputs`, which are positions among the names and begin with the
    `columns`. Its `results` are those `columns`, and then the `added` indicators.
    """

    def __init__(self, stats: StatsFile, names: Sequence[str], how: Application) -> None:
        empty = pl.DataFrame(schema=dict.fromkeys(names, pl.Float64))
        with open_table(stats, empty, ReadOptions(), scaled=how.inverse) as table:
            super().__init__(stats, table, how)
        self.output_names()  # refuses an indicator whose name is taken
        self.inputs = [*self.columns, *self.dropped, *self.consulted]
        self.results = [*(table.names[at] for at in self.columns), *(a.name for a in self.added)]
        self.markers = placeholders(table.options.na, table.first.style).drop_nans().to_list()
        place = {at: number for number, at in enumerate(self.columns)}
        self._flagged = np.array([place[at] for at in self._indicators.places], np.intp)
        chains = {at: self._fitted[at].chain for at in self.columns}
        self._row_chains = [
            _Chain(np.array([place[at] for at in some]), join([chains[at] for at in some]))
            for some in alike_columns(self._fitted, self.columns)
        ]
        keys = stats.groups.keys if stats.groups else []
        self._groups = {key: number for number, key in enumerate(keys)}
        self._on = OnRows()
        self._limits = None if how.inverse else self._beyond_range.limits(self.columns)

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
        x = rows.astype(float, copy=False)
        for marker in self.markers:  # rounded to the rows' own type
            x = np.where(rows == marker, np.nan, x)
        if len(self.inputs) > len(self.columns) and (x := self._own_columns(x)) is None:
            return None
        if len(self._row_chains) == 1:
            y = self._run(self._row_chains[0].steps, x, group)
        else:
            y = np.empty_like(x)
            for places, steps in self._row_chains:
                if (some := self._run(steps, x.take(places, -1), group)) is None:
                    return None
                y[..., places] = some
        if y is None or not (math.isfinite(np.add.reduce(x * y, None)) or _only_gaps(x, y)):
            return None
        if dtype == "float32":
            if np.count_nonzero(abs(y) > _FLOAT32_MAX):
                return None
            y = y.astype(np.float32)
        if self.added:
            y = np.concatenate([y, np.isnan(x.take(self._flagged, -1))], -1)
        return y, [*self._earlier, *self._beyond(x, group)]

    def _own_columns(self, x: Floats) -> Floats | None:
        """The columns to scale, with the gaps that their indicators mark.

        It declines an odd indicator, and a value in a column that had none in training.
        """
        first, last = len(self.columns), len(self.columns) + len(self.dropped)
        own, flags, unfitted = x[..., :first].copy(), x[..., first:last], x[..., last:]
        if not (np.isnan(unfitted).all() and ((flags == 0) | (flags == 1)).all()):
            return None
        if self.dropped:
            own[..., self._flagged] = np.where(flags == 1, np.nan, own[..., self._flagged])
        return own

    def _run(self, steps: list[Step], x: Floats, group: int) -> Any:
        """The results of a chain, or None if an inverse has lost what lay beyond a limit."""
        on: OnNumpy = self._on
        if self._groups:
            entries = np.arange(len(x)) * (len(self._groups) + 1) + group
            on, steps = OnNumpy(), [step.take(entries, checked=False) for step in steps]
        if not self._how.inverse:
            return run(steps, x, on)
        for step in reversed(steps):
            if np.count_nonzero(step.flat(x, on)):
                return None
            x = step.inverse(x, on)
        return x

    def _beyond(self, x: Floats, group: int) -> list[Finding]:
        """The warnings on values beyond the training range."""
        if self._limits is None:
            return []
        low, high = self._limits[group]
        beyond = (x < low) | (x > high)
        if not np.count_nonzero(beyond):
            return []
        counter, places = self._beyond_range.fresh(), np.unique(beyond.nonzero()[-1])
        values = np.atleast_2d(x).T[places]
        counter.add([self.columns[place] for place in places], values, np.array([group]))
        return counter.findings(self.table.names)


def _only_gaps(x: Floats, y: Floats) -> bool:
    """Whether nothing is infinite, and every result that is NaN had a missing value."""
    return not np.count_nonzero(np.isinf(x) | np.isinf(y) | (np.isnan(y) > np.isnan(x)))
