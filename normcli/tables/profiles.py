"""What some rows show of each column: the kinds of its cells, its numbers and its dates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from normcli.arrays import Floats, strip_slices
from normcli.tables.cells import amounts
from normcli.tables.cells.evidence import Evidence, examine
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.parsing import numbers_of

_MOST_NUMBERS = 10_000


class Profile(NamedTuple):
    """Of one column. Profiles merge, so those of batches give that of the whole input."""

    numbers: Floats  # in their order, or after a merge only distinct ones
    rows: int
    filled: int  # the cells that are not null, which includes markers such as NA
    evidence: Evidence | None = None  # where the cells are text
    unit: str = ""  # that of the first amount which has one

    @property
    def count_of_numbers(self) -> int:
        return self.evidence.numbers if self.evidence else self.filled

    def merge(self, later: "Profile") -> "Profile":
        numbers = np.union1d(self.numbers, later.numbers)
        kept = np.linspace(0, len(numbers) - 1, min(len(numbers), _MOST_NUMBERS)).astype(int)
        evidence = self.evidence and later.evidence and self.evidence.merge(later.evidence)
        return Profile(
            numbers[kept],
            self.rows + later.rows,
            self.filled + later.filled,
            evidence,
            self.unit or later.unit,
        )


def profiles_of(batch: Batch, columns: Sequence[int], na: Sequence[str]) -> dict[int, Profile]:
    """The profile of some columns of a batch whose cells are as they were read."""
    cells = {column: batch.frame.get_column(slot(column)) for column in columns}
    texts = [column for column in columns if cells[column].dtype in (pl.String, pl.Categorical)]
    profiles = {}
    for column in cells.keys() - texts:
        values = numbers_of(cells[column], batch.style, na)
        found = values[~np.isnan(values)]
        profiles[column] = Profile(found, len(values), len(found))
    # Short columns of text are examined as one, since a call to Polars costs more than their cells.
    for some in strip_slices(len(texts), batch.frame.height // 16):
        as_text = {column: cells[column].cast(pl.String) for column in texts[some]}
        evidence, numbers = examine(as_text, batch.style, na, batch.place)
        for column, values in zip(as_text, numbers):
            unit = amounts.first_unit(as_text[column]) if evidence[column].dressed else ""
            found = values[~np.isnan(values)]
            profiles[column] = Profile(
                found, len(values), as_text[column].count(), evidence[column], unit
            )
    return profiles
