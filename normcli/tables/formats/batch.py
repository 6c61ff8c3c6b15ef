"""A run of a table's rows, with where they came from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

import numpy as np
import polars as pl

from normcli.arrays import Columns, Floats, Indices
from normcli.columns.styles import PLAIN, NumberStyle
from normcli.errors import PLACE, DataError, Place
from normcli.scaling.blocks.invalid import Origin
from normcli.tables.cells.cell_text import as_text

Kind = Literal["integer", "float", "text", "vector", "struct", "time", "boolean", "other"]
_FEW_COLUMNS, _SHORT_ROWS = 64, 8192


@cache
def slot(column: int) -> str:
    """A column's name inside a frame. Polars would take a name like `*` or `^a$` for a pattern."""
    return f"c{column}"


@dataclass(frozen=True)
class Batch:
    """Some rows of the columns that were asked for, each named by its `slot`."""

    frame: pl.DataFrame
    place: Callable[[int], Place]  # a row's file and line
    arrow: Mapping[str, Any] = field(default_factory=dict)  # the file's own arrays, by slot
    file_number: int = 0  # in the table
    file_offsets: Indices | None = None  # where files were joined, what to add to it for each row
    style: NumberStyle = PLAIN
    unparsed: pl.DataFrame | None = None  # the frame before its numbers were parsed
    # Where a key of JSON lines first has a value that the first rows gave it no type for.
    late: Mapping[str, Place] = field(default_factory=dict)

    @property
    def text(self) -> pl.DataFrame:
        """The cells as they were read."""
        return self.frame if self.unparsed is None else self.unparsed

    @property
    def origin(self) -> Origin:
        text = self.text
        return Origin(self.place, lambda column, row: text[slot(column)][row], self.file_number)

    def file_numbers(self) -> Indices:
        """The number of each row's file."""
        if self.file_offsets is None:
            return np.full(self.frame.height, self.file_number)
        return self.file_number + self.file_offsets

    def values(self, column: int) -> Floats:
        """A numeric column, with NaN for what is missing."""
        return self.frame.get_column(slot(column)).to_numpy()

    def floats(self, columns: Sequence[int]) -> Columns:
        """Several numeric columns: long ones as they lie, and many short ones as one matrix."""
        if len(columns) <= _FEW_COLUMNS or self.frame.height > _SHORT_ROWS:
            return [self.values(column) for column in columns]
        return self.frame[list(map(slot, columns))].to_numpy(order="fortran").T

    def keys(self, columns: Sequence[int]) -> pl.DataFrame:
        """The text of some group key columns, in which an absent key is empty."""
        try:
            return pl.DataFrame([as_text(self.frame[slot(c)]).fill_null("") for c in columns])
        except pl.exceptions.PolarsError:
            message = f"{PLACE}: a group key has a type with no text form"
            raise DataError(message, place=self.place(0)) from None

    def with_columns(self, columns: Iterable[pl.Series]) -> "Batch":
        """The batch with some columns added or replaced, without the cost of a query."""
        if not (new := {column.name: column for column in columns}):
            return self
        first, *rest = (self.frame.to_dict() | new).values()
        return replace(self, frame=first.to_frame().hstack(rest))

    def slice(self, start: int, stop: int) -> "Batch":
        place = self.place  # so that the new one does not keep the whole batch alive
        return replace(
            self,
            frame=self.frame[start:stop],
            place=lambda row: place(start + row),
            arrow={name: array[start:stop] for name, array in self.arrow.items()},
            unparsed=None if self.unparsed is None else self.unparsed[start:stop],
            file_offsets=None if self.file_offsets is None else self.file_offsets[start:stop],
        )

    def filter(self, mask: pl.Series) -> "Batch":
        """The rows for which `mask` holds, to be summarised. They lack the file's own arrays."""
        if mask.all():
            return replace(self, arrow={})
        frame, place, offsets = self.frame.filter(mask), self.place, self.file_offsets
        rows, unparsed = cache(mask.arg_true), None
        if self.unparsed is not None:  # floats were never text, and need not be filtered twice
            cells = (
                frame[c.name] if c.dtype == pl.Float64 else c.filter(mask) for c in self.unparsed
            )
            unparsed = pl.DataFrame(list(cells))
        return replace(
            self,
            frame=frame,
            place=lambda row: place(rows()[row]),
            arrow={},
            unparsed=unparsed,
            file_offsets=None if offsets is None else offsets[mask.to_numpy()],
        )
