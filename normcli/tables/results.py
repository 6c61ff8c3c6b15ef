"""Computed values on their way to a writer: checked, rounded and given their output type."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import polars as pl

from normcli.arrays import Floats
from normcli.errors import PLACE, DataError, quoted
from normcli.options import Dtype
from normcli.scaling.blocks.invalid import Origin
from normcli.scaling.steps.kernel import result_type, rounded
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.formats.list_cells import item_type, list_sizes, with_items
from normcli.tables.formats.reader import Reader
from normcli.tables.list_columns import Vectors
from normcli.tables.rewrite import Rewrite, Scaled

_POLARS_TYPES: dict[Dtype, pl.DataType] = {"float32": pl.Float32(), "float64": pl.Float64()}


def float32_columns(reader: Reader) -> set[int]:
    """The columns that hold Float32, or lists of it."""
    return {at for at, dtype in enumerate(reader.dtypes) if item_type(dtype) == pl.Float32}


class Results:
    """Turns the results of a rewrite into columns, and notes those that cannot be written."""

    def __init__(self, rewrite: Rewrite, dtype: Dtype | None, decimals: int | None) -> None:
        """Float32 columns stay so, unless `dtype` is given."""
        table, output = rewrite.table, rewrite.output
        self._rewrite, self._output, self._decimals = rewrite, output, decimals
        added = dict(enumerate(output.added, len(table.names)))
        # For each column of results, the column of the table that it comes from.
        self._sources = {at: at for at in (*output.scaled, *output.whole_lists)}
        self._sources |= {at: new.source for at, new in added.items()}
        float32 = float32_columns(table.first)
        self._dtypes = {
            at: result_type(dtype, table.lists.source(source) in float32)
            for at, source in self._sources.items()
        }
        # Of each changed column by its slot, or of the items of a changed list.
        self.types = {self._slot(at): _POLARS_TYPES[one] for at, one in self._dtypes.items()}
        self.types |= {slot(at): pl.Int8() for at, new in added.items() if new.is_indicator}
        self.types |= {slot(at): getattr(pl, new.type)() for at, new in added.items() if new.type}

    def _slot(self, column: int) -> str:
        """That of the output column which takes a column's results."""
        column = self._output.beside.get(column, column)
        return slot(self._output.folded_into.get(column, [column])[0])

    def columns(self, batch: Batch, results: Iterable[Scaled]) -> dict[str, pl.Series]:
        """The changed columns of a batch by slot, with null for what is missing or invalid."""
        changed = {slot(at): cells.alias(slot(at)) for at, cells in self._rewrite.recode(batch)}
        for scaled in results:
            first = scaled.columns[0]
            if scaled.vectors:
                name, after = self._slot(first), self._checked(scaled, scaled.vectors.origin)
                changed[name] = self._as_lists(scaled.vectors, scaled.columns, after).alias(name)
            elif first in self._output.whole_lists:
                name = slot(first)
                after = self._checked(scaled, _origin_of_items(batch, scaled))
                changed[name] = with_items(batch.frame[name], _series(after).cast(self.types[name]))
            else:
                after = self._checked(scaled, batch.origin)
                changed |= self._as_columns(scaled.columns, after)
        return changed

    def _checked(self, scaled: Scaled, origin: Origin) -> Floats:
        """The results, rounded and with NaN for those that are too large."""
        columns, before, after, _, scale = scaled
        tally, why_undefined = self._rewrite.tally, self._rewrite.why_undefined
        is_input = columns[0] < len(tally.names) and columns[0] not in self._output.whole_lists
        sources, dtypes = (
            [self._sources[at] for at in columns],
            [self._dtypes[at] for at in columns],
        )
        check = partial(tally.checked, origin, why_undefined=why_undefined, is_input=is_input)
        if len(set(dtypes)) == 1:
            after = check(sources, before, after, dtypes[0], scale=scale)
        else:
            lines = zip(sources, before[:, None], after[:, None], dtypes)
            after = np.vstack([check([at], x, y, dtype) for at, x, y, dtype in lines])
        return rounded(after, self._decimals)

    def _as_columns(self, columns: Iterable[int], after: Floats) -> Iterator[tuple[str, pl.Series]]:
        # Slicing one series costs a tenth of making one for each column.
        every, height = _series(after), after.shape[1]
        for line, name in enumerate(map(self._slot, columns)):
            cells, dtype = every.slice(line * height, height).alias(name), self.types[name]
            yield name, cells if isinstance(dtype, pl.Float64) else cells.cast(dtype)

    def _as_lists(self, vectors: Vectors, positions: Iterable[int], after: Floats) -> pl.Series:
        """A list column with results at these positions, and its other items as they were."""
        lines = np.array(list(positions)) - vectors.column.positions.start
        name = self._slot(vectors.column.positions[lines[0]])
        if vectors.items.is_empty() and vectors.lists.dtype.base_type() not in (pl.List, pl.Array):
            return vectors.lists  # it is all null
        values = after.T
        if len(lines) < len(vectors.column.positions):
            self._require_exact(vectors, lines, self.types[name])
            values = vectors.values.astype(float)
            values[:, lines] = after.T
        items = _series(values if vectors.is_present.all() else values[vectors.is_present])
        return with_items(vectors.lists, items.cast(self.types[name]))

    def _require_exact(self, vectors: Vectors, scaled: Iterable[int], dtype: pl.DataType) -> None:
        """Refuse a whole number that is left alone, but that the list's new type would round."""
        items, positions = vectors.items, vectors.column.positions
        if not items.dtype.is_integer():
            return
        is_rounded = items.cast(dtype).cast(items.dtype, strict=False).ne_missing(items)
        places = is_rounded.arg_true().to_numpy()
        places = places[~np.isin(places % len(positions), list(scaled))]
        if len(places):
            vector, line = divmod(int(places[0]), len(positions))
            raise DataError(
                f"{PLACE}, column {quoted(self._rewrite.table.names[positions[line]])}: "
                f"{items[int(places[0])]} would be rounded in a list of {dtype}; move it to a "
                "column of its own",
                place=vectors.origin.place(int(np.flatnonzero(vectors.is_present)[vector])),
            )


def _series(values: Floats) -> pl.Series:
    """A matrix's lines end to end, with null for NaN. Without gaps it is not copied."""
    flat = values.ravel()
    return pl.Series(flat, nan_to_null=bool(np.isnan(flat.min(initial=0))))


def _origin_of_items(batch: Batch, scaled: Scaled) -> Origin:
    """That of a list's items, which lie end to end."""

    def row_of(item: int) -> int:
        ends = list_sizes(batch.frame[slot(scaled.columns[0])]).cumsum()
        return int(ends.searchsorted(item, "right"))

    return Origin(
        lambda item: batch.place(row_of(item)),
        lambda _, item: scaled.before[0, item],
        batch.file_number,
    )
