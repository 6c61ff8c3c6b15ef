"""Telling whether a file's last row is the sum of those above it, as a spreadsheet leaves it."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Floats, Indices
from normcli.tables.formats.batch import Batch

_TOTAL = r"(sub)?total\w*|sum|summe|\w*gesamt\w*|totaal|all|overall|合計|合计|итого|всего"
_TOTAL_LABEL = re.compile(rf"(.*\W)?({_TOTAL})(\W.*)?", re.IGNORECASE)
_SUMMARY = f"{_TOTAL}|mean|average|median|min|max|count"
SUMMARY_LABEL = re.compile(rf"(.*\W)?({_SUMMARY})(\W.*)?", re.IGNORECASE)
_SUMMARY_LINE = re.compile(rf"[\r\n]\W*(\w+\W+)?({_SUMMARY})\b", re.IGNORECASE)
_COLUMNS = 12  # from each end: enough to tell, and cheap on a wide table
_MANY_PARTS = 20  # a value is hardly ever the sum of so many others by chance
LAST_ROWS = 12  # among which a row of totals is looked for, since means and notes may follow it


class _Claim(NamedTuple):
    """That a `value` is the sum of the rows of data, of which there are about `rows`."""

    value: float
    total: float
    parts: list[float]  # the first few that are not zero
    rows: int

    @property
    def digits(self) -> int:
        """How many significant digits the value has."""
        return len(Decimal(f"{self.value:.12g}").normalize().as_tuple().digits)

    @property
    def is_testable(self) -> bool:
        return bool(self.value and math.isfinite(self.value) and self.parts)

    @property
    def has_many_parts(self) -> bool:
        return len(self.parts) >= _MANY_PARTS

    @property
    def is_trivial(self) -> bool:
        """One value equals another, or small whole numbers such as 1, 2, 3 add up, by chance."""
        return len(self.parts) < 2 or (abs(self.value) < 10 and self.value % 1 == 0)

    def holds(self, may_be_rounded: bool) -> bool:
        error, run = abs(self.total - self.value), [*self.parts, self.value][:_MANY_PARTS]
        # In 1, 2, 4, 8, ... each value is nearly the sum of those above.
        doubles = all(b == 2 * a for a, b in pairwise(run))
        if not may_be_rounded or (doubles and len(run) > 3):
            return error <= 1e-12 * abs(self.value) and not (doubles and self.rows > _MANY_PARTS)
        return error <= _rounding(self.value, self.rows)

    @property
    def is_telling(self) -> bool:
        """Gains and losses cancel, so their sum is an ordinary value, which chance may hit."""
        low, high = min(self.parts), max(self.parts)
        stands_out = low * high > 0 or abs(self.value) > 3 * max(-low, high)
        return stands_out or (self.digits >= 5 and self.holds(may_be_rounded=False))


class _Sum:
    """A column's running sum, its last few values, and its first few other than zero."""

    def __init__(self) -> None:
        self.total = 0.0
        self._first: list[float] = []
        self._last: list[float] = []

    def add(self, values: Floats) -> None:
        total = float(values.sum())
        self.total += float(np.nansum(values)) if math.isnan(total) else total
        self._last = [*self._last, *values[-LAST_ROWS:].tolist()][-LAST_ROWS:]
        if len(self._first) < (enough := _MANY_PARTS + LAST_ROWS):
            self._first += values[np.abs(values) > 0][:enough].tolist()

    def claim(self, row: int, first_other: int, rows: int) -> _Claim:
        """That a `row` sums those above `first_other`. Both count from the end, at -1."""
        others = [value for value in self._last[first_other:] if abs(value) > 0]
        parts = self._first[: len(self._first) - len(others)]
        return _Claim(self._last[row], self.total - sum(others), parts, rows)


def _rounding(total: float, rows: int) -> float:
    """How far a sum may be from its total, where either that or the parts were rounded."""
    last_place = 10.0 ** -len(f"{total:.12g}".partition(".")[2])
    return max(min(last_place * math.sqrt(rows), abs(total) / 50), abs(total) * 1e-4)


def summed_columns(numeric: Sequence[int]) -> set[int]:
    return {*numeric[:_COLUMNS], *numeric[-_COLUMNS:]}


def ends_in_summary(lines: bytes, eol: bytes) -> bool:
    """Whether one of the last lines begins with a label such as Total or Average."""
    starts = (line[:30] for line in lines.rsplit(eol, LAST_ROWS + 1)[1:])
    return bool(_SUMMARY_LINE.search(eol.join([b"", *starts]).decode(errors="replace")))


def has_total_label(cells: Sequence[str]) -> bool:
    return any(_TOTAL_LABEL.fullmatch(cell) for cell in cells if len(cell) < 40)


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

    def is_total(self, row: int, first_other: int, cells: Sequence[str], lacks_label: bool) -> bool:
        """Whether a row, which has these cells, is a sum by more than chance.

        The data ends above `first_other`. Both rows count from the end, at -1.
        """
        if -first_other >= self._rows:
            return False
        claims = [column.claim(row, first_other, self._rows) for column in self._sums.values()]
        claims = [claim for claim in claims if claim.is_testable]
        if not any(claim.holds(may_be_rounded=True) for claim in claims):
            return False
        if has_total_label(cells):
            return True
        if lacks_label:
            return _is_total_with_blank_label(claims)
        return _is_total_by_numbers_alone(claims)


def _is_total_with_blank_label(claims: list[_Claim]) -> bool:
    """The row has no label where the others have one, so one sum that is no accident will do."""
    sums = [claim for claim in claims if claim.holds(may_be_rounded=len(claim.parts) >= 3)]
    return any(claim.has_many_parts or not claim.is_trivial for claim in sums)


def _is_total_by_numbers_alone(claims: list[_Claim]) -> bool:
    """The row looks like any other, so it takes a long sum, or sums in half of the columns."""
    sums = [claim for claim in claims if claim.holds(may_be_rounded=len(claim.parts) >= 6)]
    is_every_column = len(sums) == len(claims) > 2
    if not is_every_column:
        sums = [claim for claim in sums if claim.is_telling]
    if any(claim.has_many_parts for claim in sums):
        return True
    sums = [claim for claim in sums if not claim.is_trivial]
    if 2 * len(sums) < len(claims):
        return False
    if any(len(claim.parts) >= 4 for claim in sums):
        return True
    # With two or three parts, each further part, digit and column makes chance less likely.
    return max(len(claim.parts) + min(claim.digits, 3) for claim in sums) + len(sums) >= 7
