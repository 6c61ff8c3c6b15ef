"""Noticing the totals row that a spreadsheet leaves at the end of an export."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from normcli.errors import Finding, option
from normcli.formats.batch import Batch

_LABEL = re.compile(r"\W*((grand |sub)?totals?|sum|summe|gesamt|totale?s?)\W*", re.IGNORECASE)
_COLUMNS = 4  # enough to tell, and cheap on a wide table
_LEAST_ROWS = 5  # in fewer, as in 1, 2, 3, the last is the sum by chance


class Totals:
    """Sums a few columns over the batches of one file, to compare them with its last row."""

    def __init__(self) -> None:
        self._sums: dict[int, float] = {}
        self._last: dict[int, float] = {}
        self._rows = 0

    def add(self, batch: Batch, numeric: Sequence[int]) -> None:
        if not (height := batch.frame.height):
            return
        with np.errstate(all="ignore"):
            for column in {*numeric[:_COLUMNS], *numeric[-_COLUMNS:]}:
                total = float((values := batch.values(column)).sum())
                total = float(np.nansum(values)) if math.isnan(total) else total
                self._sums[column] = self._sums.get(column, 0) + total
                self._last[column] = float(values[-1])
        self._labelled = any(
            isinstance(cell, str) and _LABEL.fullmatch(cell) for cell in batch.frame.row(height - 1)
        )
        self._rows, self._place = self._rows + height, partial(batch.place, height - 1)

    def findings(self, footer_length: Callable[[], int]) -> list[Finding]:
        """`footer_length` counts the lines from the last row to the end of the file."""
        if not self._sums or self._rows < 2:
            return []
        usable = {column: x for column, x in self._last.items() if x and math.isfinite(x)}
        # Small whole numbers, such as a label that is 1 twice, add up by chance.
        telling = sum(
            abs(self._sums[column] - x - x) <= 1e-4 * abs(x)
            and (abs(x) >= _LEAST_ROWS or x % 1 > 0)
            for column, x in usable.items()
        )
        summed = self._rows >= _LEAST_ROWS and 2 * telling >= max(1, len(usable))
        if not summed and not self._labelled:
            return []
        message = (
            f"totals ({self._place()} looks like a totals row and was read as data); "
            f"leave it out with {option('skip_footer', footer_length())}"
        )
        return [Finding("totals", message)]
