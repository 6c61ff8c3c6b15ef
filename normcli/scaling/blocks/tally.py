"""What a run has noticed in its input, as numbers that merge. Findings are made from it."""

from collections.abc import Callable, Iterable, Sequence
from threading import Lock
from typing import Any

import numpy as np

from normcli.arrays import Floats
from normcli.errors import Finding, counted, option
from normcli.options import Dtype
from normcli.scaling.blocks.extremes import Extremes
from normcli.scaling.blocks.invalid import InvalidCells, Origin
from normcli.scaling.steps.kernel import TOO_LARGE, all_fit, find_faults

EXAMPLES = 3
BLANK_INFINITIES = option("na", ["inf", "-inf"])
TABLE = -1  # in place of a column, for what is counted of the whole table
_LOCK = Lock()  # outside the tallies, which travel between processes


class Tally:
    """Counts, examples and extremes. Any thread may add to it, and the order changes nothing."""

    def __init__(self, names: Sequence[str], invalid: InvalidCells) -> None:
        self.names, self.invalid, self.extremes = names, invalid, Extremes(len(names))
        self._counts: dict[str, Floats] = {}  # by a word for what was seen, for each column
        self.examples: dict[tuple[int, str], list[Any]] = {}  # the least few

    def count(self, word: str, columns: Any, counts: Any) -> None:
        """Add to the count of one column, or to those of several."""
        with _LOCK:
            if word not in self._counts:
                self._counts[word] = np.zeros(len(self.names) + 1)
            self._counts[word][columns] += counts

    def counted(self, word: str, column: int) -> float:
        return float(self._counts[word][column]) if word in self._counts else 0

    def by_column(self, word: str) -> dict[int, int]:
        """The counts under this word that are above 0, in the order of the columns."""
        if word not in self._counts:
            return {}
        counts = self._counts[word][:TABLE]
        return {column: int(counts[column]) for column in np.flatnonzero(counts).tolist()}

    def note(self, word: str, column: int, examples: Iterable[Any]) -> None:
        with _LOCK:
            earlier = self.examples.get((column, word), ())
            self.examples[column, word] = sorted({*earlier, *examples})[:EXAMPLES]

    def merge(self, other: "Tally") -> None:
        """Add what was noticed in later rows of the same columns, apart from invalid cells."""
        for word, counts in other._counts.items():
            self.count(word, slice(None), counts)
        for (column, word), examples in other.examples.items():
            self.note(word, column, examples)
        self.extremes.merge(other.extremes)

    def checked(
        self,
        origin: Origin,
        columns: Sequence[int],
        before: Floats,
        after: Floats,
        dtype: Dtype,
        why_undefined: Callable[[int], tuple[str, str]],
        is_input: bool = True,
        scale: Callable[[Floats], Floats] | None = None,
    ) -> Floats:
        """Some columns' results, with NaN for those that `dtype` cannot hold. Faults are noted.

        `why_undefined` says what is wrong with a number of a column that has none, and the remedy.
        `is_input` says that `before` holds the columns' own values, whose extremes are kept.
        If the results come from a monotonic `scale`, those of the extremes speak for all.
        """
        if is_input:
            ends = self.extremes.add(origin, columns, before)
            if scale and np.isfinite(ends).all() and all_fit(scale(ends), dtype):
                return after
        if not (faults := find_faults(before, after, dtype)):
            return after
        invalid = []
        for line in np.flatnonzero(np.any(faults, axis=(0, 2))).tolist():
            column = columns[line]
            self.count("infinite", column, np.count_nonzero(faults.infinite[line]))
            if len(rows := np.flatnonzero(faults.undefined[line])):
                invalid.append(origin.invalid(column, rows, *why_undefined(column)))
            if len(rows := np.flatnonzero(faults.too_large[line])):
                wider = f"pass {option('dtype', 'float64')}" if dtype == "float32" else None
                invalid.append(origin.invalid(column, rows, TOO_LARGE, wider))
        self.invalid.add(invalid)
        return np.where(faults.too_large, np.nan, after)

    def findings(self, fate_of_infinities: str) -> list[Finding]:
        """The warnings on cells that were blanked, and on infinities."""
        return self.invalid.findings() + [
            Finding(
                "infinite",
                f"infinite ({counted(count, 'value')}{fate_of_infinities}",
                self.names[at],
            )
            for at, count in self.by_column("infinite").items()
        ]
