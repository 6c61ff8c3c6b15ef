"""Turning the numeric columns of a batch into floats, whatever type they were read in."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from normcli.arrays import Floats, strip_slices
from normcli.columns.styles import NumberStyle
from normcli.errors import PLACE, Contradiction, DataError, option, quoted
from normcli.scaling.blocks.invalid import Invalid
from normcli.tables.cells import amounts, numbers
from normcli.tables.cells.cell_text import as_text
from normcli.tables.cells.remedies import Remedy, remedy, remedy_for_amount
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.schema import Schema

_NOT_IN_TRAINING = (
    "the fit read no amounts in this column, so write plain numbers, or fit on a file that has "
    "such cells"
)


class Parsed(NamedTuple):
    """A batch whose numeric columns are Float64, and what parsing them has met."""

    batch: Batch
    invalid: list[Invalid]
    units: dict[int, str]  # of the columns that held amounts


class NumberParser(NamedTuple):
    """How the `numeric` columns of one table are read."""

    names: Sequence[str]
    na: Sequence[str]
    schema: Schema
    numeric: Sequence[int]

    def parse(self, batch: Batch, label: str) -> Parsed:
        """A batch of cells with its numbers parsed. Markers and invalid cells become missing."""
        parsed = Parsed(batch, [], {})
        texts: dict[int, pl.Series] = {}
        columns: list[pl.Series] = []
        dtypes = dict(zip(batch.frame.columns, batch.frame.dtypes))
        for column in self.numeric:
            if isinstance(dtype := dtypes[slot(column)], pl.Float64) and not self.na:
                continue
            cells = batch.frame.get_column(slot(column))
            if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
                columns.append(cells)
            elif dtype in (pl.String, pl.Categorical, pl.Enum):
                texts[column] = cells.cast(pl.String)
            else:
                kind = "a type" if dtype == pl.List(pl.Null) else f"a type, {dtype},"
                raise DataError(
                    f"{label}: column {quoted(self.names[column])} has {kind} that cannot be scaled"
                )
        of_text = list(texts)
        for some in strip_slices(len(of_text), batch.frame.height):
            columns += self._from_text(parsed, {column: texts[column] for column in of_text[some]})
        floats = (numbers.without_markers(values, self.na, batch.style) for values in columns)
        return parsed._replace(batch=replace(batch, unparsed=batch.frame).with_columns(floats))

    def _from_text(self, parsed: Parsed, texts: dict[int, pl.Series]) -> list[pl.Series]:
        """Short columns are parsed as one, since a call to Polars costs more than their cells."""
        batch = parsed.batch
        cells, height, columns = numbers.stacked(texts.values()), batch.frame.height, list(texts)
        values, bad = numbers.parse(cells, batch.style, self.na)
        each = {c: values.slice(at * height, height).alias(slot(c)) for at, c in enumerate(columns)}
        owners, starts = np.unique(bad.to_numpy() // max(1, height), return_index=True)
        for at, found in zip(owners, np.split(bad.to_numpy(), starts[1:])):
            column, rows = columns[at], pl.Series(found % height)
            if column in self.schema.units:
                read = self._amounts(parsed, column, texts[column].gather(rows), rows)
                each[column] = each[column].scatter(rows, read)
            else:
                why = self._remedy(column, texts[column][rows[0]], batch.style)
                parsed.invalid.append(batch.origin.invalid(column, rows, *why))
        return list(each.values())

    def _remedy(self, column: int, cell: str, style: NumberStyle) -> Remedy:
        return remedy(
            cell, style, _NOT_IN_TRAINING if self.schema.is_trained else name_it(self.names[column])
        )

    def _amounts(self, parsed: Parsed, column: int, cells: pl.Series, rows: pl.Series) -> pl.Series:
        """The values of the `cells` in these `rows`, which are no plain numbers."""
        batch, found, unit = parsed.batch, amounts.split(cells), self.schema.units[column]
        if self.schema[column].is_guess and (found.units != "").any():
            first = (found.units != "").arg_true()[0]
            raise Contradiction(
                f"{PLACE}, column {quoted(self.names[column])}: {quoted(cells[first])} has a unit, "
                "and the first rows had none; give them one, or pass the input as a file",
                place=batch.place(rows[first]),
            )
        if found.figures.count():
            parsed.units[column] = unit
        values = amounts.values(found, batch.style)
        values = values.set(~found.units.is_in(["", unit]).fill_null(False), None)
        if len(bad := values.is_null().arg_true()):
            if (figure := found.figures[bad[0]]) is None:
                why = self._remedy(column, cells[bad[0]], batch.style)
            else:
                why = remedy_for_amount(figure, found.units[bad[0]], unit, batch.style)
            parsed.invalid.append(batch.origin.invalid(column, rows.gather(bad), *why))
        return values


def name_it(*columns: str) -> str:
    """The way to have amounts read. The names alone would drop the other columns."""
    which = "the columns to have them" if len(columns) > 1 else "the column to have it"
    return f"name {which} read, as with {option('columns', ['*', *columns])}"


def numbers_of(cells: pl.Series, style: NumberStyle, na: Sequence[str]) -> Floats:
    """A column of any type as floats, with NaN for each cell that is no number."""
    if not (cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null)):
        cells = numbers.parse(as_text(cells), style, na)[0]
    return numbers.without_markers(cells, na, style).to_numpy()
