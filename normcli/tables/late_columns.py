"""Text columns that had no value in the first rows, and may yet prove numeric."""

from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from normcli.columns.evidence import examine
from normcli.columns.numbers import parse
from normcli.formats.batch import Batch, slot
from normcli.tables.numeric_columns import NumericColumns
from normcli.tables.table import Table
from normcli.tables.table_pass import ReadLog


class LateColumns:
    """Lets each column's first value decide: it is scaled from there on, or is text throughout.

    Rows are written as they are read, so no later cell can have a say.
    """

    def __init__(self, table: Table, choice: NumericColumns) -> None:
        self._table, self._choice = table, choice
        self.columns = list(choice.undecided)
        self.text: set[int] = set()
        self._scaled_from: dict[int, int] = {}  # a row of the table
        self._marked: set[int] = set()  # those that have had a marker, such as NA

    def decided(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """The batches, without the numbers of text columns, and cut where scaling starts."""
        top = 0
        for batch in batches:
            height = batch.frame.height
            waiting = set(self.columns) - self.text - self._scaled_from.keys()
            cuts = {self._decide(batch, column, top) for column in waiting}
            blank = pl.repeat(None, height, dtype=pl.Float64, eager=True)
            batch.put(blank.alias(slot(column)) for column in self.text)
            for start, stop in pairwise([*sorted({0, *cuts}), height]):
                yield batch.slice(start, stop)
            top += height

    def _decide(self, batch: Batch, column: int, top: int) -> int:
        """Returns the row of the batch at which the column starts to be scaled, or 0."""
        cells, na = batch.text[slot(column)], self._table.options.na
        values, words = parse(cells, batch.style, na)
        filled = [*values.is_not_nan().arg_true()[:1], *words[:1]]
        if not filled:
            self._marked |= {column} if cells.count() else set()
            return 0
        row: int = min(filled)
        if examine({column: cells[row : row + 1]}, batch.style, na)[column].verdict != "numeric":
            self.text.add(column)
            self._choice.candidates.remove(column)
            return 0
        # Only a marker such as NA is written differently as text and as a missing number.
        row = row if cells[:row].count() else 0
        self._scaled_from[column] = top + row
        return row

    def passing(self, row: int) -> list[int]:
        """The columns that are written as they came, in the batch that starts at this row."""
        return [c for c in self.columns if self._scaled_from.get(c, row + 1) > row]

    def only_markers(self) -> set[int]:
        """The columns that have had text such as NA, and never a number. They stay text."""
        return self._marked - self._scaled_from.keys()

    def check_invalid_cells(self, log: ReadLog) -> None:
        """Fail on an invalid cell of a column that has proved numeric."""
        if self._table.options.on_invalid == "error":
            for column in log.invalid.keys() & self._scaled_from:
                raise self._table.refusal(log.invalid[column])
