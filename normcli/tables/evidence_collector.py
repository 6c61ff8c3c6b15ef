"""Watching, through a whole pass, the columns that the first rows left in doubt."""

import numpy as np
import polars as pl

from normcli.columns.evidence import Evidence, add_evidence, examine
from normcli.errors import MEND, PLACE, Finding
from normcli.formats.batch import Batch
from normcli.tables.numeric_columns import NumericColumns, by_column, numbers_of

_WATCHED_ROWS = 512


class EvidenceCollector:
    """Gathers evidence on the columns that were empty or text in the first rows."""

    def __init__(self, choice: NumericColumns) -> None:
        self._choice = choice
        self._found: dict[int, Evidence] = {}
        self._kept: dict[int, list[str | None]] = {column: [] for column in choice.watched}
        self._stride, self._rows = 1, 0
        # The first cells with a digit, in columns that began with markers of gaps alone.
        marked = (
            column for column in choice.watched if _has_only_markers(choice.evidence.get(column))
        )
        self._rare: dict[int, list[str]] = {column: [] for column in marked}

    def add(self, batch: Batch) -> None:
        choice, rows = self._choice, batch.text.height
        undecided = by_column(batch.text, choice.undecided)
        filled = {c: cells for c, cells in undecided.items() if cells.null_count() < rows}
        add_evidence(self._found, examine(filled, batch.style, choice.na, batch.place))
        # Text columns are many and dull, so only an ever thinner share of their rows is kept.
        while (self._rows + rows) // self._stride > _WATCHED_ROWS:
            self._kept, self._stride = {c: k[::2] for c, k in self._kept.items()}, self._stride * 2
        picked = range(-self._rows % self._stride, rows, self._stride)
        for column, cells in by_column(batch.text, choice.watched).items():
            self._kept[column] += [cells[row] for row in picked]
        self._rows += rows
        for column, cells in by_column(batch.text, list(self._rare)).items():
            if room := _WATCHED_ROWS - len(self._rare[column]):
                self._rare[column] += cells.filter(cells.str.contains("[0-9]"))[:room].to_list()
        for column, cells in by_column(batch.text, list(choice.flags)).items():
            values = numbers_of(cells, batch.style, choice.na)
            others = np.flatnonzero(~np.isin(values, choice.flags[column]) & ~np.isnan(values))
            if len(others) and column not in choice.false_flags:
                row, name = int(others[0]), choice.names[column]
                message = (
                    f"binary (its first rows were a flag's, so it was left alone, but {PLACE} "
                    f"holds {values[row]:.15g}); scale it with {MEND}"
                )
                choice.false_flags[column] = Finding(
                    "binary",
                    message,
                    name,
                    level="stop",
                    place=batch.place(row),
                    mend={"columns": ["*", name]},
                )

    def evidence(self) -> dict[int, Evidence]:
        choice, found = self._choice, dict(self._found)
        if self._rows > choice.head_rows:
            kept = {c: pl.Series(cells, dtype=pl.String) for c, cells in self._kept.items()}
            add_evidence(found, examine(kept, choice.style, choice.na), self._stride)
            for column, cells in self._rare.items():
                if cells and _has_only_markers(found[column]):  # the thin share has missed them
                    add_evidence(
                        found, examine({column: pl.Series(cells)}, choice.style, choice.na)
                    )
        return found


def _has_only_markers(evidence: Evidence | None) -> bool:
    return bool(evidence and not evidence.numbers and evidence.markers == evidence.text)
