"""The range of each column that a rewrite reads, and the codes for "missing" that it holds."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from normcli.arrays import Floats, line_extremes
from normcli.columns.missing_codes import (
    HIGHEST_PLAIN,
    LOWEST_PLAIN,
    code_finding,
    far_codes,
    is_known_code,
)
from normcli.errors import Finding, Place
from normcli.scaling.blocks.invalid import Origin

_LOCK = Lock()  # outside the extremes, which travel between processes


class ValueRange(NamedTuple):
    """The least and the greatest of so many values."""

    low: float = np.inf
    high: float = -np.inf
    size: float = 0

    def merge(self, other: "ValueRange") -> "ValueRange":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return ValueRange(low, high, self.size + other.size)


class Extremes:
    """Gathers the batches of a table on any thread. Their order changes nothing."""

    def __init__(self, columns: int) -> None:
        # Of the finite values that are no well-known codes.
        self.low, self.high = np.full(columns, np.inf), np.full(columns, -np.inf)
        self.size = np.zeros(columns, np.int64)
        # For each column and code, the number of the file and the place where it first stands.
        self._codes: dict[int, dict[float, tuple[int, Place]]] = defaultdict(dict)

    def add(self, origin: Origin, columns: Any, values: Floats) -> Floats:
        """Take in some columns of a block, each a line of `values`. Gives each one's two ends."""
        low, high, size = line_extremes(values)
        at, ends = np.asarray(columns), np.array([low, high])
        if low.min(initial=0) < LOWEST_PLAIN or high.max(initial=0) > HIGHEST_PLAIN:
            size = np.broadcast_to(size, len(low)).copy()
            for line in np.flatnonzero((np.isinf(ends) | is_known_code(ends)).any(axis=0)).tolist():
                rest = self._without_codes(origin, int(columns[line]), values[line])
                [low[line]], [high[line]], size[line] = line_extremes(rest[None])
        with _LOCK:
            self.low[at] = np.minimum(self.low[at], low)
            self.high[at] = np.maximum(self.high[at], high)
            self.size[at] += size
        return ends.T

    def merge(self, other: "Extremes") -> None:
        """Take in the extremes of later rows."""
        self.low = np.minimum(self.low, other.low)
        self.high = np.maximum(self.high, other.high)
        self.size += other.size
        for column, places in other._codes.items():
            self._codes[column] = places | self._codes[column]

    def _without_codes(self, origin: Origin, column: int, x: Floats) -> Floats:
        """The finite values that are no codes. The codes are noted."""
        is_code = is_known_code(x)
        rows = np.flatnonzero(is_code)
        for code, first in zip(*np.unique(x[rows], return_index=True)):
            seen = origin.file_number, origin.place(int(rows[first]))
            with _LOCK:
                self._codes[column][float(code)] = min(seen, self._codes[column].get(code, seen))
        return x[np.isfinite(x) & ~is_code]

    def range_of(self, column: int) -> ValueRange:
        """The range of a column, without its infinities and codes."""
        return ValueRange(float(self.low[column]), float(self.high[column]), int(self.size[column]))

    def missing_codes(
        self, names: Sequence[str], earlier: Callable[[int], ValueRange] = lambda _: ValueRange()
    ) -> list[Finding]:
        """A stop for each column with a code that is far from its other and `earlier` values."""
        findings = []
        for at, places in sorted(self._codes.items()):
            rest = self.range_of(at).merge(earlier(at))
            if codes := far_codes(sorted(places, key=places.__getitem__), *rest):
                findings.append(code_finding(names[at], codes, place=places[codes[0]][1]))
        return findings
