"""How often each text occurs in a column: exactly, for as many as a category can have."""

from collections import Counter
from dataclasses import dataclass, field

MOST_LEVELS = 1000
MOST_TEXTS = 2 * MOST_LEVELS + 8  # a level may have several spellings, such as 1 and 1.0


@dataclass
class LevelCounts:
    """Once there are too many texts, the rarest are only counted as `uncounted` rows."""

    counts: Counter[str] = field(default_factory=Counter)
    uncounted: int = 0

    @property
    def rows(self) -> int:
        return self.counts.total() + self.uncounted

    def merge(self, other: "LevelCounts") -> "LevelCounts":
        self.counts.update(other.counts)
        self.uncounted += other.uncounted
        if len(self.counts) > MOST_TEXTS:
            rows, self.counts = self.rows, Counter(dict(self.counts.most_common(MOST_TEXTS)))
            self.uncounted = rows - self.counts.total()
        return self
