"""A run of a table's rows, with where they came from and what was wrong with them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normcli.arrays import Columns, Indices
from normcli.columns.cell_text import as_text
from normcli.columns.marks import MarkEvidence
from normcli.columns.numbers import PLAIN, NumberStyle
from normcli.errors import PLACE, DataError, Place, quoted

Kind = Literal["integer", "float", "text", "vector", "time", "boolean", "other"]
_FEW_COLUMNS, _SHORT_ROWS = 64, 8192


@cache
def slot(column: int) -> str:
    """A column's name inside a frame. Polars would take a name like `*` or `^a$` for a pattern."""
    return f"c{column}"


@dataclass(frozen=True)
class Invalid:
    """A column's unusable cells: how many, and the first of them."""

    column: int
    count: int
    row: int
    place: Place
    problem: str
    remedy: str | None
    may_blank: bool = True  # whether to advise blanking such cells, or that would lose figures
    cell: str | None = None  # the text that was read


class EmptyRows(NamedTuple):
    """The rows of bare separators that were dropped from one batch."""

    place: Place  # of the first
    total: int
    trailing: int  # how many of them follow the batch's last row


@dataclass
class Batch:
    """Some rows of the columns that were asked for, each named by its `slot`."""

    frame: pl.DataFrame
    place: Callable[[int], Place]  # a row's file and line
    size: int = 0  # the share of the file that it stands for, in bytes
    arrow: dict[str, Any] = field(default_factory=dict)  # Parquet's own arrays, by slot
    file_number: int = 0  # in the table
    file_offsets: Indices | None = None  # where files were joined, what to add to it for each row
    style: NumberStyle = PLAIN
    text: pl.DataFrame = field(default_factory=pl.DataFrame)  # before numbers were parsed
    invalid: list[Invalid] = field(default_factory=list)
    marks: MarkEvidence = field(default_factory=MarkEvidence)
    units: dict[int, str] = field(default_factory=dict)  # of the columns that held amounts
    empty_rows: EmptyRows | None = None
    folded: "Batch | None" = None  # the rows as they were read, if lists have been unfolded
    output: Any = None  # free for whoever writes the batch

    def file_numbers(self) -> Indices:
        """The number of each row's file."""
        if self.file_offsets is None:
            return np.full(self.frame.height, self.file_number)
        return self.file_number + self.file_offsets

    def values(self, column: int) -> NDArray[np.float64]:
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

    def slice(self, start: int, stop: int) -> "Batch":
        place = self.place  # so that the new one does not keep the whole batch alive
        return replace(
            self,
            frame=self.frame[start:stop],
            place=lambda row: place(start + row),
            arrow={name: array[start:stop] for name, array in self.arrow.items()},
            text=self.text[start:stop],
            file_offsets=None if self.file_offsets is None else self.file_offsets[start:stop],
        )

    def filter(self, mask: pl.Series) -> "Batch":
        """The rows for which `mask` holds, to be summarised. They lack Parquet's own arrays."""
        if mask.all():
            return replace(self, arrow={}, invalid=[])
        frame, place, offsets = self.frame.filter(mask), self.place, self.file_offsets
        rows = cache(mask.arg_true)
        # Floats were never text, and need not be filtered twice.
        cells = (frame[c.name] if c.dtype == pl.Float64 else c.filter(mask) for c in self.text)
        return replace(
            self,
            frame=frame,
            place=lambda row: place(rows()[row]),
            arrow={},
            folded=None,
            text=pl.DataFrame(list(cells)),
            file_offsets=None if offsets is None else offsets[mask.to_numpy()],
            invalid=[],
        )

    def take_output(self) -> Any:
        """The `output`. The batch is emptied, since loops hold it while the next one is made."""
        output, self.output, self.folded, self.arrow = self.output, None, None, {}
        self.frame = self.text = pl.DataFrame()
        return output

    def put(self, columns: Iterable[pl.Series]) -> None:
        """Add or replace columns, without the cost of a query."""
        if new := {column.name: column for column in columns}:
            first, *rest = (self.frame.to_dict() | new).values()
            self.frame = first.to_frame().hstack(rest)

    def note(
        self,
        column: int,
        rows: Any,
        problem: str,
        remedy: str | None = None,
        may_blank: bool = True,
    ) -> None:
        """Record that a column's cells in these rows are invalid."""
        row = int(rows[0])
        cell = str(self.text.get_column(slot(column))[row])
        problem, place = f"{quoted(cell)} {problem}", self.place(row)
        self.invalid.append(
            Invalid(column, len(rows), row, place, problem, remedy, may_blank, cell)
        )

    def reject(
        self, column: int, bad: NDArray[np.bool_], problem: str, remedy: str | None = None
    ) -> None:
        """Mark numbers as invalid. The table then fails or counts them, as it was asked to."""
        if bad.any():
            self.note(column, np.flatnonzero(bad), problem, remedy)
            self.put([pl.Series(slot(column), np.where(bad, np.nan, self.values(column)))])
