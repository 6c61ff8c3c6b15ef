"""Counting the levels of some columns, batch by batch."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from normcli.scaling.summaries.levels import MOST_TEXTS, LevelCounts
from normcli.tables.cells.cell_text import as_text
from normcli.tables.formats.batch import Batch, slot


class LevelCounter:
    """`measure` runs on any thread, and `add` takes its results in the order of the batches."""

    def __init__(self, columns: Sequence[int], is_exact_only: bool = False) -> None:
        """With `is_exact_only`, a column that has too many levels is looked at no further."""
        self.columns, self._is_exact_only = columns, is_exact_only
        self.counts = {column: LevelCounts() for column in columns}

    def measure(self, batch: Batch) -> dict[int, LevelCounts]:
        return {
            column: _counted(batch.text.get_column(slot(column)))
            for column in self.columns
            if not (self._is_exact_only and self.counts[column].uncounted)
        }

    def add(self, measured: dict[int, LevelCounts]) -> None:
        for column, counts in measured.items():
            self.counts[column].merge(counts)


def _counted(cells: pl.Series) -> LevelCounts:
    found = cells.value_counts(name="rows")
    if found.height > MOST_TEXTS:
        found = found.top_k(MOST_TEXTS, by=["rows", cells.name])
    counts = Counter[str]()
    for text, rows in zip(as_text(found.to_series()).to_list(), found["rows"].to_list()):
        counts[text or ""] += rows
    return LevelCounts(counts, len(cells) - counts.total())


def has_levels(dtype: pl.DataType) -> bool:
    """Whether the cells of a type have a text by which they can be told apart."""
    return not (dtype.is_nested() or dtype in (pl.Binary, pl.Object))
