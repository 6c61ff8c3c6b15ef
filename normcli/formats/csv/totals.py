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
    """Sums a few columns over the batches of one file, to compare them with its last row."""

    def __init__(self) -> None:
        self._sums: dict[int, float] = {}
        self._rows = 0

    def add(self, batch: Batch, numeric: Sequence[int]) -> None:
        if batch.frame.height:
            for column in (*numeric[:_COLUMNS], *numeric[_COLUMNS:][-_COLUMNS:]):
                with np.errstate(all="ignore"):
                    total = (values := batch.values(column)).sum()
                    total = np.nansum(values) if np.isnan(total) else total
                    self._sums[column] = self._sums.get(column, 0) + total
            self._rows, self._last = self._rows + batch.frame.height, batch

    def findings(self) -> list[Finding]:
        if not self._sums or self._rows < 2:
            return []
        batch, row = self._last, self._last.frame.height - 1
        last = np.array([batch.values(column)[row] for column in self._sums])
        usable = np.isfinite(last) & (last != 0)
        with np.errstate(all="ignore"):
            adds_up = np.isclose([*self._sums.values()] - last, last, rtol=1e-4, atol=0) & usable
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
