"""What a rewrite has noticed in its input, as numbers that merge. Findings are made from it."""

from collections import Counter
from collections.abc import Iterable
from threading import Lock
from typing import Any

from normcli.tables.extremes import Extremes

EXAMPLES = 3
_LOCK = Lock()  # outside the tallies, which travel between processes
# A column, or None for the whole table, and a word for what was seen in it.
Subject = tuple[int | None, str]


class Tally:
    """Counts, examples and extremes. Any thread may add to it, and the order changes nothing."""

    def __init__(self, columns: int) -> None:
        self.counts: Counter[Subject] = Counter()
        self.examples: dict[Subject, list[Any]] = {}  # the least few
        self.extremes = Extremes(columns)

    def count(self, subject: Subject, count: Any) -> None:
        with _LOCK:
            self.counts[subject] += count

    def note(self, subject: Subject, examples: Iterable[Any]) -> None:
        with _LOCK:
            self.examples[subject] = sorted({*self.examples.get(subject, ()), *examples})[:EXAMPLES]

    def by_column(self, word: str) -> dict[int, int]:
        """The counts under this word that are above 0, in the order of the columns."""
        own = ((at, n) for (at, kind), n in self.counts.items() if kind == word and at is not None)
        return {at: int(count) for at, count in sorted(own) if count}

    def merge(self, other: "Tally") -> None:
        """Add what was noticed in other rows of the same columns."""
        self.counts.update(other.counts)
        for subject, examples in other.examples.items():
            self.note(subject, examples)
        self.extremes.merge(other.extremes)
