"""Whether a change is material, and whether it is beyond chance.

A histogram's bins lie along the last axis, so that many columns or groups are judged at once.
A surprise is about -log of the chance of so large a change between two samples of the same data.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Floats

Flags = NDArray[np.bool_]

FALSE_ALARMS = 0.005  # for a whole run, before the test of size takes its share
_TESTS_PER_HISTOGRAM = 50  # two tails each, of about 25 bins and cuts


@np.errstate(all="ignore")
def psi(train: Floats, new: Floats) -> Floats:
    """The population stability index of two histograms. An empty bin counts as half a value."""
    n, m = train.sum(-1, keepdims=True), new.sum(-1, keepdims=True)
    p, q = train / n, new / m
    p, q = np.where(p > 0, p, np.minimum(0.5 / n, q)), np.where(q > 0, q, np.minimum(0.5 / m, p))
    return np.asarray(np.where((p > 0) & (q > 0), (q - p) * np.log(q / p), 0).sum(-1))


@np.errstate(all="ignore")
def divergence(p: Floats, q: Floats) -> Floats:
    """The Kullback-Leibler divergence of a share `p` from an expected share `q`."""
    terms = (np.where((a > 0) & (b > 0), a * np.log(a / b), 0) for a, b in [(p, q), (1 - p, 1 - q)])
    return np.asarray(sum(terms))


@np.errstate(all="ignore")
def histogram_surprise(train: Floats, new: Floats) -> Floats:
    """Half the largest G statistic of any bin or cut.

    Both sides are samples: a small training set makes a large new one no surer.
    """
    a, b = (np.concatenate([counts, counts.cumsum(-1)], -1) for counts in (train, new))
    n, m = a[..., -1:], b[..., -1:]
    share = (a + b) / (n + m)
    return np.asarray((n * divergence(a / n, share) + m * divergence(b / m, share)).max(-1))


@dataclass(frozen=True)
class Judge:
    """The thresholds of one run, whose allowance of false alarms is shared by its columns."""

    max_psi: float
    columns: int

    def beyond_chance(self, surprise: Floats, tests: int = _TESTS_PER_HISTOGRAM) -> Flags:
        """Whether a surprise is too large for one of so many tests of each column."""
        return surprise > math.log(tests * self.columns / FALSE_ALARMS)

    def differ(self, train: Floats, new: Floats, histograms: int = 1) -> Flags:
        """Whether histograms differ materially and beyond chance. Each column has `histograms`."""
        found = np.array(psi(train, new) > self.max_psi)
        surprise = histogram_surprise(train[found], new[found])
        found[found] = self.beyond_chance(surprise, _TESTS_PER_HISTOGRAM * histograms)
        return found

    def missing_differs(
        self, train_count: Floats, train_rows: Floats, count: Floats, rows: Floats, groups: int = 1
    ) -> Flags:
        """Whether the share of rows with a value has drifted. To have none left is material."""
        train = np.stack(np.broadcast_arrays(train_count, train_rows - train_count), -1)
        new = np.stack(np.broadcast_arrays(count, rows - count), -1)
        emptied = (count == 0) & (train_count > 0) & (rows > 0)
        surprise = histogram_surprise(train[emptied], new[emptied])
        emptied[emptied] = self.beyond_chance(surprise, _TESTS_PER_HISTOGRAM * groups)
        return np.asarray(self.differ(train, new, groups) | emptied)
