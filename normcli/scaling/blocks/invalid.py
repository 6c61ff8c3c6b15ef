"""Cells that cannot be used. They stop a run, or are blanked and counted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any, NamedTuple

from normcli.errors import PLACE, DataError, Finding, Mend, Place, counted, option, quoted

_LOCK = Lock()  # outside the counts, which travel between processes


@dataclass(frozen=True)
class Invalid:
    """A column's unusable cells: how many, and the first of them."""

    column: int
    count: int
    place: Place
    file_number: int
    cell: str  # as it was read
    problem: str  # follows the quoted cell in a sentence
    remedy: str | None = None
    may_blank: bool = True  # whether to advise blanking such cells, or that would lose figures

    @property
    def order(self) -> tuple[int, int]:
        return self.file_number, self.place.number or 0

    @property
    def complaint(self) -> str:
        return f"{quoted(self.cell)} {self.problem}"


class Origin(NamedTuple):
    """Where the values of a block come from."""

    place: Callable[[int], Place]  # of a row
    cell: Callable[[int, int], Any]  # of a column and a row, as it was read
    file_number: int = 0

    def invalid(
        self,
        column: int,
        rows: Any,
        problem: str,
        remedy: str | None = None,
        may_blank: bool = True,
    ) -> Invalid:
        """The record of a column's unusable cells in these rows."""
        row = int(rows[0])
        cell, place = str(self.cell(column, row)), self.place(row)
        return Invalid(column, len(rows), place, self.file_number, cell, problem, remedy, may_blank)


class InvalidCells:
    """Those of one run. Any thread may add to them, and the order changes nothing."""

    def __init__(self, names: Sequence[str], stops: bool, may_exclude: bool = False) -> None:
        """`may_exclude` says whether the command can leave a column out."""
        self._names, self.stops, self._may_exclude = names, stops, may_exclude
        self._by_column: dict[int, Invalid] = {}

    def add(self, found: Sequence[Invalid]) -> None:
        """Count some cells, or fail on the first of them."""
        if found and self.stops:
            raise self.refusal(min(found, key=lambda cells: cells.order))
        with _LOCK:
            for cells in found:
                if earlier := self._by_column.get(cells.column):
                    first = min(earlier, cells, key=lambda one: one.order)
                    cells = replace(first, count=earlier.count + cells.count)
                self._by_column[cells.column] = cells

    def merge(self, later: "InvalidCells") -> None:
        for column, cells in later._by_column.items():
            first = self._by_column.get(column)
            self._by_column[column] = (
                replace(first, count=first.count + cells.count) if first else cells
            )

    def refusal(
        self, cells: Invalid, way_out: str | None = None, mend: Mend | None = None
    ) -> DataError:
        """The error for a column's first invalid cell. A `way_out` replaces the usual ones."""
        name = self._names[cells.column]
        if way_out is None:
            way_out = cells.remedy or "mend it"
            if cells.may_blank:
                way_out += f", or pass {option('on_invalid', 'missing')} to blank such cells"
            if self._may_exclude and cells.cell.strip():
                way_out += f", or leave the column out with {option('exclude', [name])}"
        message = f"{PLACE}, column {quoted(name)}: {cells.complaint}; {way_out}"
        return DataError(message, place=cells.place, mend=mend)

    def findings(self) -> list[Finding]:
        return [
            Finding(
                "invalid",
                f"invalid ({counted(cells.count, 'cell')} blanked); the first is at "
                f"{PLACE}: {cells.complaint}",
                self._names[column],
                place=cells.place,
            )
            for column, cells in sorted(self._by_column.items())
        ]
