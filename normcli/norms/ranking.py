"""Exact ranks within many series, by a sort on disk.

Each run of values is sorted and stored. The runs are merged a range of values at a time, and the
ranks are stored beside them. Each run's ranks are then put back in the order of its values.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Floats, Indices, grown
from normcli.fitting.spill import ArrayFile
from normcli.threads import in_order

RANGE_VALUES = 1 << 19  # about so many are merged at a time
_FENCE_STEP = 256  # of a run's sorted values, one in so many helps to choose the ranges

# A value with its series, as `series + value j`: NumPy orders complex numbers by both in turn.
Keys = NDArray[np.complex128]


class _Run(NamedTuple):
    """Where a run lies in the file: its distinct keys, a float for each, and each value's key.

    The float is first the key's count, and then its rank.
    """

    start: int
    distinct: int
    size: int

    def keys(self, first: int = 0) -> int:
        return self.start + 16 * first

    def floats(self, first: int = 0) -> int:
        return self.keys(self.distinct) + 8 * first

    def places(self) -> int:
        return self.floats(self.distinct)


class Ranking:
    """(average rank - 0.5) / n of each value within its series. NaN takes no part, and stays."""

    def __init__(self) -> None:
        self._file, self._end = ArrayFile(), 0
        self._runs: list[_Run] = []
        self._sizes = np.zeros(0)  # of the series

    def rank(self, runs: Iterable[tuple[Indices, Floats]]) -> None:
        """Take all the values, in runs, each value with the number of its series."""
        fences = [np.zeros(0, complex)]
        with closing(in_order(_sorted_run, runs, lambda run: 6 * run[1].nbytes)) as done:
            for keys, counts, places in done:
                self._runs.append(_Run(self._end, len(keys), len(places)))
                for array in (keys, counts, places):
                    self._end = self._file.write(array, self._end)
                sizes = np.bincount(keys.real.astype(np.intp), counts, len(self._sizes))
                self._sizes = grown(self._sizes, len(sizes)) + sizes
                fences.append(keys[::_FENCE_STEP].copy())
        step = max(1, RANGE_VALUES // _FENCE_STEP)
        self._merge(np.unique(np.sort(np.concatenate(fences))[step::step]))

    def _merge(self, splits: Keys) -> None:
        file, runs = self._file, self._runs
        bounds = np.zeros((len(runs), len(splits) + 2), np.int32)
        for own, run in zip(bounds, runs):
            keys = file.read(run.keys(), (run.distinct,), complex)
            own[1:] = [*keys.searchsorted(splits), run.distinct]
        starts, below = np.cumsum(self._sizes) - self._sizes, 0.0
        for first, stop in zip(bounds.T, bounds.T[1:]):
            pieces = [
                (runs[at], int(first[at]), int(stop[at] - first[at]))
                for at in np.flatnonzero(stop > first)
            ]
            if not pieces:
                continue
            keys = np.concatenate([file.read(r.keys(at), (n,), complex) for r, at, n in pieces])
            counts = np.concatenate([file.read(r.floats(at), (n,)) for r, at, n in pieces])
            distinct, places = _distinct(keys, np.argsort(keys, kind="stable"))
            ties, series = np.bincount(places, counts), distinct.real.astype(np.intp)
            through = below + np.cumsum(ties)
            ranks, below = (through - starts[series] - ties / 2) / self._sizes[series], through[-1]
            ends = np.cumsum([size for _, _, size in pieces])
            for (run, at, _), own in zip(pieces, np.split(ranks[places], ends[:-1])):
                file.write(own, run.floats(at))

    def ranks(self) -> Iterator[Floats]:
        """Those of each run, in the order of its values."""
        for run in self._runs:
            ranks = np.append(self._file.read(run.floats(), (run.distinct,)), np.nan)
            yield ranks[self._file.read(run.places(), (run.size,), np.int32)]

    def close(self) -> None:
        self._file.close()


def _sorted_run(run: tuple[Indices, Floats]) -> tuple[Keys, Floats, NDArray[np.int32]]:
    """A run's distinct keys, how often each occurs, and which is each value's (-1 for NaN)."""
    series, values = run
    present = np.flatnonzero(~np.isnan(values))
    keys = np.empty(len(present), complex)
    keys.real, keys.imag = series[present], values[present]
    # Two sorts of plain numbers are several times faster than one of complex ones.
    order = np.argsort(values[present])
    by_series = np.sort(series[present[order]] << 32 | np.arange(len(order)))
    distinct, own = _distinct(keys, order[by_series & 0xFFFFFFFF])
    places = np.full(len(values), -1, np.int32)
    places[present] = own
    return distinct, np.bincount(own).astype(float), places


def _distinct(keys: Keys, order: Indices) -> tuple[Keys, NDArray[Any]]:
    """The distinct keys in rising order, and each key's place among them. `order` sorts them."""
    rising, is_new = keys[order], np.ones(len(keys), bool)
    is_new[1:] = rising[1:] != rising[:-1]
    places = np.empty(len(keys), np.intp)
    places[order] = np.cumsum(is_new) - 1
    return rising[is_new], places
