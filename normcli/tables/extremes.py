"""The range of each column that a rewrite reads, and the codes for "missing" that it holds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from normcli.arrays import Floats
from normcli.columns.missing_codes import (
    HIGHEST_PLAIN,
    LOWEST_PLAIN,
    code_finding,
    far_codes,
    is_known_code,
)
from normcli.errors import Finding, Place
from normcli.formats.batch import Batch

_LOCK = Lock()  # outside the extremes, which travel between processes


class ValueRange(NamedTuple):
    """The least and the greatest of so many values."""

    low: float = np.inf
    high: float = -np.inf
    size: float = 0

    def merge(self, other: "ValueRange") -> "ValueRange":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return ValueRange(low, high, self.size + other.size)


def _line_ranges(values: Floats) -> tuple[Floats, Floats, Any]:
    """The least value, the greatest and the number of values in each line of a matrix with gaps."""
    low = values.min(axis=1, initial=np.inf)
    if not np.isnan(low).any():
        return low, values.max(axis=1, initial=-np.inf), np.full(len(low), values.shape[1])
    low = np.fmin.reduce(values, axis=1, initial=np.inf)
    high = np.fmax.reduce(values, axis=1, initial=-np.inf)
    return low, high, np.array([np.count_nonzero(line) for line in values == values])


class Extremes:
    """Gathers the batches of a table on any thread. Their order changes nothing."""

    def __init__(self, columns: int) -> None:
        # Of the finite values that are no well-known codes.
        self._low, self._high = np.full(columns, np.inf), np.full(columns, -np.inf)
        self._size = np.zeros(columns, np.int64)
        # For each column and code, the number of the file and the place where it first stands.
        self._codes: dict[int, dict[float, tuple[int, Place]]] = defaultdict(dict)

    def add(self, batch: Batch, columns: Sequence[int], values: Floats) -> None:
        """Take in some columns of a batch, each a line of `values`."""
        low, high, size = _line_ranges(values)
        at = np.array(columns)
        # A code that has other values beyond it is not far from them.
        is_lowest = low < np.minimum(self._low[at], LOWEST_PLAIN)
        is_highest = high > np.maximum(self._high[at], HIGHEST_PLAIN)
        if is_lowest.any() or is_highest.any():
            ends = np.array([low, high])
            for line in np.flatnonzero((np.isinf(ends) | is_known_code(ends)).any(axis=0)).tolist():
                rest = self._without_codes(batch, columns[line], values[line])
                [low[line]], [high[line]], [size[line]] = _line_ranges(rest[None])
        with _LOCK:
            self._low[at] = np.minimum(self._low[at], low)
            self._high[at] = np.maximum(self._high[at], high)
            self._size[at] += size

    def merge(self, other: "Extremes") -> None:
        """Take in the extremes of later rows."""
        self._low, self._high = (
            np.minimum(self._low, other._low),
            np.maximum(self._high, other._high),
        )
        self._size += other._size
        for column, places in other._codes.items():
            self._codes[column] = places | self._codes[column]

    def _without_codes(self, batch: Batch, column: int, x: Floats) -> Floats:
        """The finite values that are no codes. The codes are noted."""
        is_code = is_known_code(x)
        rows = np.flatnonzero(is_code)
        for code, first in zip(*np.unique(x[rows], return_index=True)):
            seen = batch.file_number, batch.place(int(rows[first]))
            with _LOCK:
                self._codes[column][float(code)] = min(seen, self._codes[column].get(code, seen))
        return x[np.isfinite(x) & ~is_code]

    def ranges(self) -> dict[int, ValueRange]:
        """The range of each column that has values, without its infinities and codes."""
        each = zip(self._low.tolist(), self._high.tolist(), self._size.tolist())
        return {at: ValueRange(*own) for at, own in enumerate(each) if own[2]}

    def missing_codes(
        self, names: Sequence[str], earlier: Mapping[int, ValueRange] = {}
    ) -> list[Finding]:
        """A stop for each column with a code that is far from its other and `earlier` values."""
        findings, ranges = [], self.ranges() if self._codes else {}
        for at, places in sorted(self._codes.items()):
            rest = ranges.get(at, ValueRange()).merge(earlier.get(at, ValueRange()))
            if codes := far_codes(sorted(places, key=places.__getitem__), *rest):
                findings.append(code_finding(names[at], codes, place=places[codes[0]][1]))
        return findings
