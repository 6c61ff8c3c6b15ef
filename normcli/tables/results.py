"""Computed values on their way to a writer: checked, rounded and given their output type."""

from collections import Counter
from collections.abc import Collection, Iterable
from threading import Lock

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normcli.arrays import Floats
from normcli.errors import Finding, counted, quoted
from normcli.formats.batch import Batch, Invalid, slot
from normcli.formats.list_cells import list_sizes, with_items
from normcli.options import Dtype
from normcli.tables.rewrite import Rewrite, Scaled

_FLOAT32_MAX, _FLOAT64_MAX = float(np.finfo(np.float32).max), float(np.finfo(np.float64).max)


class Results:
    """Turns the results of a rewrite into columns, and marks those that cannot be written."""

    def __init__(
        self, rewrite: Rewrite, float32: Collection[int], dtype: Dtype | None, decimals: int | None
    ) -> None:
        """The `float32` columns of the input stay so, unless `dtype` is given."""
        self._rewrite, self._decimals = rewrite, decimals
        self._added = dict(enumerate(rewrite.added, len(rewrite.table.names)))
        changed = {c: c for c in (*rewrite.columns, *rewrite.lists)}
        changed |= {c: new.source for c, new in self._added.items()}
        self._narrow = {
            c
            for c, source in changed.items()
            if dtype == "float32" or (not dtype and source in float32)
        }
        # Of each changed column, or of the items of a changed list.
        self.types: dict[str, pl.DataType] = {
            slot(c): pl.Float32() if c in self._narrow else pl.Float64() for c in changed
        }
        self.types |= {slot(c): pl.Int8() for c, new in self._added.items() if new.is_flag}
        self._infinite: Counter[int] = Counter()
        self._casts = {name: kind for name, kind in self.types.items() if kind != pl.Float64}
        self._lock = Lock()

    def columns(self, batch: Batch, results: Iterable[Scaled]) -> dict[str, pl.Series]:
        """The changed columns of a batch by slot, with null for what is missing or invalid."""
        changed = {}
        for columns, before, after in results:
            limit = _FLOAT64_MAX if self._narrow.isdisjoint(columns) else _FLOAT32_MAX
            fits = -limit <= after.min(initial=0) and after.max(initial=0) <= limit
            if not (fits and np.isfinite(before).all()):
                after = self._checked(batch, Scaled(columns, before, after))
                fits = False
            if self._decimals is not None:
                rounded = pl.Series(after.ravel()).round(self._decimals)
                after = rounded.to_numpy().reshape(after.shape)
            # Slicing one series costs a tenth of making one for each column.
            every, height = pl.Series(after.ravel(), nan_to_null=not fits), after.shape[1]
            for line, column in enumerate(columns):
                name = slot(column)
                cells = every.slice(line * height, height).alias(name)
                cells = cells.cast(self._casts[name]) if name in self._casts else cells
                is_list = column in self._rewrite.lists
                changed[name] = with_items(batch.frame[name], cells) if is_list else cells
        return changed

    def _checked(self, batch: Batch, scaled: Scaled) -> Floats:
        """The results, with NaN for those that are too large. Notes each unusable one."""
        columns, before, after = scaled
        limits = [[_FLOAT32_MAX if c in self._narrow else _FLOAT64_MAX] for c in columns]
        infinite, undefined = np.isinf(before), np.isnan(after) & ~np.isnan(before)
        huge = (abs(after) > np.array(limits)) & ~(infinite & np.isinf(after))
        for line in np.flatnonzero((infinite | undefined | huge).any(axis=1)).tolist():
            column, values = columns[line], before[line]
            column = self._added[column].source if column in self._added else column
            self._note(batch, column, values, undefined[line], *self._rewrite.why_undefined(column))
            too_large = "gives a result too large for the output type"
            self._note(batch, column, values, huge[line], too_large, None)
            with self._lock:
                self._infinite[column] += int((infinite[line] & ~undefined[line]).sum())
        return np.where(huge, np.nan, after) if huge.any() else after

    def _note(
        self,
        batch: Batch,
        column: int,
        values: Floats,
        bad: NDArray[np.bool_],
        problem: str,
        remedy: str | None,
    ) -> None:
        at = np.flatnonzero(bad)
        if len(at) and column in self._rewrite.lists:
            row = int(list_sizes(batch.frame[slot(column)]).cumsum().searchsorted(at[0], "right"))
            problem = f"{quoted(str(values[at[0]]))} {problem}"
            batch.invalid.append(Invalid(column, len(at), row, batch.place(row), problem, remedy))
        elif len(at):
            batch.note(column, at, problem, remedy)

    def findings(self) -> list[Finding]:
        """A warning for each column whose input held infinities."""
        names, note = self._rewrite.table.names, self._rewrite.infinite_note
        return [
            Finding("infinite", f"infinite ({counted(count, 'value')}{note}", names[column])
            for column, count in sorted(self._infinite.items())
            if count
        ]
