"""Telling whether a file's last row is the sum of those above it, as a spreadsheet leaves it."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Floats, Indices
from normcli.formats.batch import Batch

_TOTAL = r"(sub)?total\w*|sum|summe|\w*gesamt\w*|totaal|all|overall|合計|合计|итого|всего"
_TOTAL_LABEL = re.compile(rf"(.*\W)?({_TOTAL})(\W.*)?", re.IGNORECASE)
SUMMARY_LABEL = re.compile(rf"(.*\W)?({_TOTAL}|mean|average|median|min|max)(\W.*)?", re.IGNORECASE)
_COLUMNS = 4  # from each end: enough to tell, and cheap on a wide table
_MANY_PARTS = 20  # a value is hardly ever the sum of so many others by chance


class _Sum:
    """A column's running sum, its last value, and its first few values other than zero."""

    def __init__(self) -> None:
        self.total, self.last = 0.0, math.nan
        self.first: list[float] = []

    def add(self, values: Floats) -> None:
        total = float(values.sum())
        self.total += float(np.nansum(values)) if math.isnan(total) else total
        self.last = float(values[-1])
        if len(self.first) <= _MANY_PARTS:
            self.first += values[np.abs(values) > 0][: _MANY_PARTS + 1].tolist()

    @property
    def parts(self) -> list[float]:
        """Some of the values that add up to the last one, if it is their sum."""
        return self.first[:-1]

    @property
    def digits(self) -> int:
        """How many significant digits the last value has."""
        return len(Decimal(f"{self.last:.12g}").normalize().as_tuple().digits)

    def ends_in_sum(self, rows: int, may_be_rounded: bool) -> bool:
        error = abs(self.total - self.last - self.last)
        # In 1, 2, 4, 8, ... each value is nearly the sum of those above.
        doubles = all(b == 2 * a for a, b in zip(self.first, self.first[1:]))
        if not may_be_rounded or (doubles and len(self.first) > 3):
            return error <= 1e-12 * abs(self.last) and not (doubles and rows > _MANY_PARTS)
        return error <= _rounding(self.last, rows)


def _rounding(total: float, rows: int) -> float:
    """How far a sum may be from its total, where either that or the parts were rounded."""
    last_place = 10.0 ** -len(f"{total:.12g}".partition(".")[2])
    return max(min(last_place * math.sqrt(rows), abs(total) / 50), abs(total) * 1e-4)


def summed_columns(numeric: Sequence[int]) -> set[int]:
    return {*numeric[:_COLUMNS], *numeric[-_COLUMNS:]}


def may_end_in_sum(values: Floats, starts: Indices) -> NDArray[np.bool_]:
    """For runs of values that begin at `starts`, a quick test that no totals row fails."""
    with np.errstate(all="ignore"):
        last = values[np.append(starts[1:], len(values)) - 1]
        error = np.abs(np.add.reduceat(np.nan_to_num(values), starts) - last - last)
        lengths = np.diff(starts, append=len(values))
        last_place = np.where(np.round(last, 3) == last, 1.0, 1e-3)
        rounding = np.minimum(last_place * np.sqrt(lengths), np.abs(last) / 50)
        is_close = error <= 1.01 * np.maximum(rounding, np.abs(last) * 1e-4)
        return np.asarray(is_close & (last != 0))


class Totals:
    """Sums a few columns over the batches of one file."""

    def __init__(self) -> None:
        self._sums: dict[int, _Sum] = {}
        self._rows = 0

    def add(self, batch: Batch, numeric: Sequence[int]) -> None:
        self._rows += batch.frame.height
        with np.errstate(all="ignore"):
            for column in summed_columns(numeric):
                self._sums.setdefault(column, _Sum()).add(batch.values(column))

    def has_sum(self, value: float) -> bool:
        """Whether a value is the sum of all the rows in some column, whatever its sign."""
        errors = (abs(abs(column.total) - value) for column in self._sums.values())
        return any(error <= _rounding(value, self._rows) for error in errors)

    def ends_in_total(self, cells: Sequence[str], lacks_label: bool) -> bool:
        """Whether the last row, which has these cells, is a sum by more than chance."""
        usable = [s for s in self._sums.values() if s.last and math.isfinite(s.last) and s.parts]
        if not any(column.ends_in_sum(self._rows, True) for column in usable):
            return False
        if any(_TOTAL_LABEL.fullmatch(cell) for cell in cells if len(cell) < 40):
            return True
        least_rounded = 3 if lacks_label else 6
        sums = [s for s in usable if s.ends_in_sum(self._rows, len(s.parts) >= least_rounded)]
        if any(len(column.parts) >= _MANY_PARTS for column in sums):
            return True
        # Small and round numbers, such as 1, 2, 3, add up by chance.
        sums = [s for s in sums if len(s.parts) > 1 and (abs(s.last) >= 10 or s.last % 1)]
        if not sums or 2 * len(sums) < len(usable):
            return False
        evidence = max(len(column.parts) + min(column.digits, 3) for column in sums) + len(sums)
        return lacks_label or evidence >= 7 or any(len(column.parts) >= 4 for column in sums)
