"""Noticing the totals row that a spreadsheet leaves at the end of an export."""

import re
from collections.abc import Sequence

import numpy as np

from normcli.errors import Finding
from normcli.formats.batch import Batch

_LABEL = re.compile(r"\W*((grand |sub)?totals?|sum|summe|gesamt|totale?s?)\W*", re.IGNORECASE)
_COLUMNS = 4  # enough to tell, and cheap on a wide table
_LEAST_ROWS = 5  # in fewer, as in 1, 2, 3, the last is the sum by chance


class Totals:
    """Watches the batches of one file."""

    def __init__(self, numeric: Sequence[int]) -> None:
        self._columns = [*numeric[:_COLUMNS], *numeric[_COLUMNS:][-_COLUMNS:]]
        self._sums = np.zeros(len(self._columns))
        self._rows = 0
        self._last: Batch | None = None

    def add(self, batch: Batch) -> None:
        if batch.frame.height and self._columns:
            with np.errstate(all="ignore"):
                for index, column in enumerate(self._columns):
                    total = (values := batch.values(column)).sum()
                    self._sums[index] += np.nansum(values) if np.isnan(total) else total
            self._rows += batch.frame.height
            self._last = batch

    def findings(self) -> list[Finding]:
        if self._last is None or self._rows < 2:
            return []
        batch, row = self._last, self._last.frame.height - 1
        last = np.array([batch.values(column)[row] for column in self._columns])
        usable = np.isfinite(last) & (last != 0)
        with np.errstate(all="ignore"):
            adds_up = np.isclose(self._sums - last, last, rtol=1e-4, atol=0) & usable
        # Small whole numbers, such as a label that is 1 twice, add up by chance.
        telling = adds_up & ((abs(last) >= _LEAST_ROWS) | (last != np.round(last)))
        summed = self._rows >= _LEAST_ROWS and 2 * telling.sum() >= max(1, usable.sum())
        cells = [cell for cell in batch.frame.row(row) if isinstance(cell, str)]
        if not summed and not any(map(_LABEL.fullmatch, cells)):
            return []
        message = (
            f"totals ({batch.place(row)} looks like a totals row and was read as data); "
            "remove it, as with sed '$d'"
        )
        return [Finding("totals", message)]
