"""Whether two sets of counts differ both materially and beyond chance."""

import math
from dataclasses import dataclass

import numpy as np

from normcli.summaries.moments import Floats
from normcli.summaries.percentiles import Percentiles

FALSE_ALARMS = 0.005  # for a whole run, before the test of size takes its share
_TESTS_PER_COLUMN = 50  # two tails each, of about 25 bins and cuts
_HEAVY_TIE = 0.02


def psi(train: Floats, new: Floats) -> float:
    """The population stability index of two histograms. An empty bin counts as half a value."""
    p, q = train / train.sum(), new / new.sum()
    p, q = (
        np.where(p > 0, p, np.minimum(0.5 / train.sum(), q)),
        np.where(q > 0, q, np.minimum(0.5 / new.sum(), p)),
    )
    used = p > 0
    return float(((q - p)[used] * np.log(q[used] / p[used])).sum())


def _surprise(a: Floats, n: float, b: Floats, m: float) -> float:
    """Half the largest G statistic of "a of n against b of m": about -log of its chance."""
    seen = np.array([a, n - a, b, m - b])
    share = (a + b) / (n + m)
    expected = np.array([n * share, n * (1 - share), m * share, m * (1 - share)])
    with np.errstate(all="ignore"):
        return float(np.where(seen > 0, seen * np.log(seen / expected), 0).sum(axis=0).max())


@dataclass(frozen=True)
class Judge:
    max_psi: float
    columns: int

    def beyond_chance(self, train: Floats, new: Floats) -> bool:
        """Both sides are samples: a small training set makes a large new one no surer."""
        a, b = (np.concatenate([counts, np.cumsum(counts)]) for counts in (train, new))
        bar = math.log(_TESTS_PER_COLUMN * self.columns / FALSE_ALARMS)
        return _surprise(a, train.sum(), b, new.sum()) > bar

    def compare(self, train: Floats, new: Floats) -> tuple[float, bool]:
        """The PSI, and whether it is drift."""
        if not train.sum() or not new.sum():
            return 0.0, False
        size = psi(train, new)
        return size, size > self.max_psi and self.beyond_chance(train, new)

    def values(
        self, table: Percentiles, below: Floats, through: Floats, count: float
    ) -> tuple[float, bool]:
        """`below` and `through` count the new values against the table's own."""
        deciles = np.searchsorted(table.through, np.arange(1, 10) / 10 * table.size)
        heavy = np.flatnonzero(table.equal > max(_HEAVY_TIE * table.size, 3))
        # Cuts lie below (even) or above (odd) a value. A heavy tie at a cut gets its own bin.
        tied = np.intersect1d(deciles, heavy)
        cuts = np.unique([0, *(2 * deciles + 1), *(2 * tied), 2 * len(table.values) - 1])

        def bins(under: Floats, up_to: Floats, total: float) -> Floats:
            counts: Floats = np.column_stack([under, up_to]).ravel()[cuts]
            return np.diff(counts, prepend=0, append=total)

        train, new = bins(table.below, table.through, table.size), bins(below, through, count)
        whole = self.compare(train, new)
        if train.max() <= train.sum() / 2:
            return whole
        # In a column of mostly zeros, the rest can change unit and barely move the whole.
        rest = self.compare(np.delete(train, train.argmax()), np.delete(new, train.argmax()))
        return rest if rest[1] and not whole[1] else whole
