"""Turning the numeric columns of a batch into floats, whatever type they were read in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from normcli.arrays import Floats, strip_slices
from normcli.columns import amounts, numbers
from normcli.columns.cell_text import as_text
from normcli.columns.remedies import remedy, remedy_for_amount
from normcli.errors import PLACE, DataError, option, quoted
from normcli.formats.batch import Batch, slot
from normcli.tables.schema import Contradiction, Schema

_NOT_IN_TRAINING = (
    "the fit read no amounts in this column, so write plain numbers, or fit on a file that has "
    "such cells"
)


class NumberParser(NamedTuple):
    """How the numeric columns of one table are read."""

    names: Sequence[str]
    na: Sequence[str]
    schema: Schema

    def parse(self, batch: Batch, numeric: Sequence[int], label: str) -> None:
        """Make the `numeric` columns Float64, with `na` missing, and note their invalid cells."""
        batch.text = batch.frame
        texts: dict[int, pl.Series] = {}
        parsed: list[pl.Series] = []
        dtypes = dict(zip(batch.frame.columns, batch.frame.dtypes))
        for column in numeric:
            if isinstance(dtype := dtypes[slot(column)], pl.Float64) and not self.na:
                continue
            cells = batch.frame.get_column(slot(column))
            if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
                parsed.append(cells)
            elif dtype in (pl.String, pl.Categorical, pl.Enum):
                texts[column] = cells.cast(pl.String)
            else:
                kind = "a type" if dtype == pl.List(pl.Null) else f"a type, {dtype},"
                raise DataError(
                    f"{label}: column {quoted(self.names[column])} has {kind} that cannot be scaled"
                )
        columns = list(texts)
        for some in strip_slices(len(columns), batch.frame.height):
            parsed += self._from_text(batch, {column: texts[column] for column in columns[some]})
        if parsed:
            batch.put(numbers.without_markers(values, self.na, batch.style) for values in parsed)

    def _from_text(self, batch: Batch, texts: dict[int, pl.Series]) -> list[pl.Series]:
        """Short columns are parsed as one, since a call to Polars costs more than their cells."""
        cells, height, columns = numbers.stacked(texts.values()), batch.frame.height, list(texts)
        values, bad = numbers.parse(cells, batch.style, self.na)
        each = {c: values.slice(at * height, height).alias(slot(c)) for at, c in enumerate(columns)}
        owners, starts = np.unique(bad.to_numpy() // max(1, height), return_index=True)
        for at, found in zip(owners, np.split(bad.to_numpy(), starts[1:])):
            column, rows = columns[at], pl.Series(found % height)
            if column in self.schema.units:
                read = self._amounts(batch, column, texts[column].gather(rows), rows)
                each[column] = each[column].scatter(rows, read)
            else:
                self._note(batch, column, texts[column][rows[0]], rows)
        return list(each.values())

    def _note(self, batch: Batch, column: int, cell: str, rows: pl.Series) -> None:
        way_out = _NOT_IN_TRAINING if self.schema.is_trained else name_it(self.names[column])
        batch.note(column, rows, *remedy(cell, batch.style, way_out))

    def _amounts(self, batch: Batch, column: int, cells: pl.Series, rows: pl.Series) -> pl.Series:
        """The values of the `cells` in these `rows`, which are no plain numbers."""
        found = amounts.split(cells)
        values, unit = amounts.values(found, batch.style), self.schema.units[column]
        if self.schema[column].is_guess and (found.units != "").any():
            first = (found.units != "").arg_true()[0]
            raise Contradiction(
                f"{PLACE}, column {quoted(self.names[column])}: {quoted(cells[first])} has a unit, "
                "and the first rows had none; give them one, or pass the input as a file",
                place=batch.place(rows[first]),
            )
        if found.figures.count():
            batch.units[column] = unit
        values = values.set(~found.units.is_in(["", unit]).fill_null(False), None)
        for first in (bad := values.is_null().arg_true())[:1]:
            if (figure := found.figures[first]) is None:
                self._note(batch, column, cells[first], rows.gather(bad))
            else:
                why = remedy_for_amount(figure, found.units[first], unit, batch.style)
                batch.note(column, rows.gather(bad), *why)
        return values


def name_it(*columns: str) -> str:
    """The way to have amounts read. The names alone would drop the other columns."""
    which = "the columns to have them" if len(columns) > 1 else "the column to have it"
    return f"name {which} read, as with {option('columns', ['*', *columns])}"


def numbers_of(cells: pl.Series, style: numbers.NumberStyle, na: Sequence[str]) -> Floats:
    """A column of any type as floats, with NaN for each cell that is no number."""
    if not (cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null)):
        cells = numbers.parse(as_text(cells), style, na)[0]
    return numbers.without_markers(cells, na, style).to_numpy()
