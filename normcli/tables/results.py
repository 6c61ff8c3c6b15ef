"""Computed values on their way to a writer: checked, rounded and given their output type."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from normcli.arrays import Floats
from normcli.errors import PLACE, DataError, quoted
from normcli.formats.batch import Batch, Invalid, slot
from normcli.formats.list_cells import item_type, list_sizes, with_items
from normcli.formats.reader import Reader
from normcli.options import Dtype
from normcli.steps.kernel import TOO_LARGE, Mask, find_faults, result_type
from normcli.tables.list_columns import without_repeats
from normcli.tables.rewrite import Rewrite, Scaled

_POLARS_TYPES: dict[Dtype, pl.DataType] = {"float32": pl.Float32(), "float64": pl.Float64()}


def float32_columns(reader: Reader) -> set[int]:
    """The columns that hold Float32, or lists of it."""
    return {at for at, dtype in enumerate(reader.dtypes) if item_type(dtype) == pl.Float32}


class Results:
    """Turns the results of a rewrite into columns, and marks those that cannot be written."""

    def __init__(self, rewrite: Rewrite, dtype: Dtype | None, decimals: int | None) -> None:
        """Float32 columns stay so, unless `dtype` is given."""
        table, self._rewrite, self._decimals = rewrite.table, rewrite, decimals
        self._added = dict(enumerate(rewrite.added, len(table.names)))
        changed = {c: c for c in (*rewrite.columns, *rewrite.lists) if c not in rewrite.beside}
        changed |= {c: new.source for c, new in self._added.items()}
        float32 = float32_columns(table.first)
        self._dtypes = {
            c: result_type(dtype, table.lists.source(source) in float32)
            for c, source in changed.items()
        }
        types = {c: _POLARS_TYPES[own] for c, own in self._dtypes.items()}
        self._dtypes |= {c: self._dtypes[new] for c, new in rewrite.beside.items()}
        types |= {c: pl.Int8() for c, new in self._added.items() if new.is_flag}
        self._casts = {slot(c): kind for c, kind in types.items() if kind != pl.Float64}
        outputs = {c: rewrite.folded_into.get(c, [c])[0] for c in types}
        # Of each changed column, or of the items of a changed list.
        self.types = {slot(outputs[c]): kind for c, kind in types.items()}
        lists = table.lists.by_position
        self._lists = {
            slot(outputs[c]): lists[changed[c]] for c in types if c in rewrite.folded_into
        }
        self._tally = rewrite.tally

    @property
    def positions(self) -> list[int]:
        """All those of the changed lists, which have to be read to make the lists anew."""
        return [at for one in self._lists.values() for at in one.positions]

    def folded(self, batch: Batch, changed: dict[str, pl.Series]) -> dict[str, pl.Series]:
        """The `changed` columns of an unfolded batch, for its rows and lists as they were read."""
        rewrite, lists = self._rewrite, {}
        for name, one in self._lists.items():
            results = (changed.pop(slot(rewrite.beside.get(at, at)), None) for at in one.positions)
            cells = [
                self._unscaled(batch, at, self.types[name]) if result is None else result
                for at, result in zip(one.positions, results)
            ]
            lists[name] = rewrite.table.lists.fold(one, batch, cells).alias(name)
        return {name: without_repeats(batch.frame, own) for name, own in changed.items()} | lists

    def _unscaled(self, batch: Batch, position: int, dtype: pl.DataType) -> pl.Series:
        """A position that is left alone, in the float type that its list takes."""
        cells = batch.text[slot(position)]
        floats = cells.cast(dtype)
        if cells.dtype.is_integer():
            changed = floats.cast(cells.dtype, strict=False).ne_missing(cells)
            for row in changed.arg_true()[:1]:
                raise DataError(
                    f"{PLACE}, column {quoted(self._rewrite.table.names[position])}: {cells[row]} "
                    f"would be rounded in a list of {dtype}; move it to a column of its own",
                    place=batch.place(row),
                )
        return floats

    def columns(self, batch: Batch, results: Iterable[Scaled]) -> dict[str, pl.Series]:
        """The changed columns of a batch by slot, with null for what is missing or invalid."""
        changed = {}
        for columns, before, after in results:
            if columns[0] not in self._added and columns[0] not in self._rewrite.lists:
                self._tally.extremes.add(batch, columns, before)
            # A fault in the narrowest of the types leads to a closer look at each column.
            if find_faults(before, after, min(self._dtypes[column] for column in columns)):
                after = np.array(
                    [self._checked(batch, *own) for own in zip(columns, before, after)]
                )
            if self._decimals is not None:
                rounded = pl.Series(after.ravel()).round(self._decimals)
                after = rounded.to_numpy().reshape(after.shape)
            # Slicing one series costs a tenth of making one for each column.
            every, height = pl.Series(after.ravel(), nan_to_null=True), after.shape[1]
            for line, column in enumerate(columns):
                name = slot(self._rewrite.beside.get(column, column))
                cells = every.slice(line * height, height).alias(name)
                cells = cells.cast(self._casts[name]) if name in self._casts else cells
                is_list = column in self._rewrite.lists
                changed[name] = with_items(batch.frame[name], cells) if is_list else cells
        return changed

    def _checked(self, batch: Batch, column: int, before: Floats, after: Floats) -> Floats:
        """A column's results, with NaN for those that are too large. Notes each unusable one."""
        if not (faults := find_faults(before, after, self._dtypes[column])):
            return after
        column = self._added[column].source if column in self._added else column
        self._note(batch, column, before, faults.undefined, *self._rewrite.why_undefined(column))
        self._note(batch, column, before, faults.too_large, TOO_LARGE, None)
        self._tally.count((column, "infinite"), faults.infinite.sum())
        return np.where(faults.too_large, np.nan, after)

    def _note(
        self,
        batch: Batch,
        column: int,
        values: Floats,
        bad: Mask,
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
