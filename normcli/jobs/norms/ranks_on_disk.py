"""Exact ranks within many series, by a merge sort on disk.

Each run of values is sorted and stored. The runs are merged a range of values at a time, and the
ranks are stored beside them. Each run's ranks are then put back in the order of its values.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Floats, Indices, grown
from normcli.limits import SIZES
from normcli.storage.scratch import Parked, ScratchFile
from normcli.threads import in_order

LARGEST_EXACT = 2.0**72  # whole numbers up to this size are told apart
_FENCE_STEP = 256  # of a run's sorted values, one in so many helps to choose the ranges
_LOW_PART, _HIGH_PARTS = 2.0**52, 1 << 22

# NumPy orders complex numbers by their two parts in turn. The real part holds the series and a
# value's multiples of `_LOW_PART`, and the imaginary part holds the rest of the value.
Keys = NDArray[np.complex128]


class SeriesValues(NamedTuple):
    """Some values, each with the number of its series."""

    series: Indices
    values: Floats
    remainders: Floats | None  # of whole numbers: what each lost when it became a float


class _SortedRun(NamedTuple):
    keys: Parked  # the distinct ones, in rising order
    counts: Parked  # how often each occurs, until the merge puts its rank there
    places: Parked  # of each value's key, or -1 for NaN


def ranks_on_disk(runs: Iterable[SeriesValues]) -> Iterator[Floats]:
    """For each run, (average rank - 0.5) / n of its values within their series. NaN stays."""
    parked, sizes, fences = [], np.zeros(0), [np.zeros(0, complex)]
    with ScratchFile() as file:
        with closing(in_order(_sorted, runs, lambda run: 6 * run.values.nbytes)) as done:
            for keys, counts, places in done:
                parked.append(_SortedRun(*map(file.append, (keys, counts, places))))
                added = np.bincount(_series_of(keys), counts)
                sizes = grown(sizes, len(added))
                sizes[: len(added)] += added
                fences.append(keys[::_FENCE_STEP].copy())
        step = max(1, SIZES.rank_run_values // _FENCE_STEP)
        _merge(file, parked, np.unique(np.sort(np.concatenate(fences))[step::step]), sizes)
        for run in parked:
            yield np.append(file.read(run.counts), np.nan)[file.read(run.places)]


def _merge(file: ScratchFile, runs: list[_SortedRun], splits: Keys, sizes: Floats) -> None:
    """Replace the counts by ranks. `splits` part the ranges, and `sizes` count each series."""
    bounds = np.zeros((len(runs), len(splits) + 2), np.int32)
    for run_bounds, run in zip(bounds, runs):
        keys = file.read(run.keys)
        run_bounds[1:] = [*keys.searchsorted(splits), len(keys)]
    starts, below = np.cumsum(sizes) - sizes, 0.0
    for first, stop in zip(bounds.T, bounds.T[1:]):
        pieces = [(runs[at], int(first[at]), int(stop[at])) for at in np.flatnonzero(stop > first)]
        if not pieces:
            continue
        keys = np.concatenate([file.read(run.keys.rows(*span)) for run, *span in pieces])
        counts = np.concatenate([file.read(run.counts.rows(*span)) for run, *span in pieces])
        distinct, places = _distinct(keys, np.argsort(keys, kind="stable"))
        ties, series = np.bincount(places, counts), _series_of(distinct)
        through = below + np.cumsum(ties)
        ranks, below = (through - starts[series] - ties / 2) / sizes[series], through[-1]
        ends = np.cumsum((stop - first)[stop > first])
        for (run, *span), run_ranks in zip(pieces, np.split(ranks[places], ends[:-1])):
            file.write(run.counts.rows(*span), run_ranks)


def _series_of(keys: Keys) -> Indices:
    return np.rint(keys.real / _HIGH_PARTS).astype(np.intp)


def _sorted(run: SeriesValues) -> tuple[Keys, Floats, NDArray[np.int32]]:
    """The arrays that a `_SortedRun` stands for."""
    present = np.flatnonzero(~np.isnan(run.values))
    series, values, keys = run.series[present], run.values[present], np.empty(len(present), complex)
    keys.real, keys.imag = series * _HIGH_PARTS, values
    if run.remainders is None:
        # Two sorts of plain numbers are several times faster than one of complex ones.
        order = np.argsort(values)
        order = order[np.sort(series[order] << 32 | np.arange(len(order))) & 0xFFFFFFFF]
    else:
        high = np.trunc(values.clip(-LARGEST_EXACT, LARGEST_EXACT) / _LOW_PART)
        keys.real += high
        exact = abs(values) < LARGEST_EXACT
        keys.imag[exact] = (values - high * _LOW_PART + run.remainders[present])[exact]
        order = np.argsort(keys)
    distinct, numbers = _distinct(keys, order)
    places = np.full(len(run.values), -1, np.int32)
    places[present] = numbers
    return distinct, np.bincount(numbers).astype(float), places


def _distinct(keys: Keys, order: Indices) -> tuple[Keys, NDArray[Any]]:
    """The distinct keys in rising order, and each key's place among them. `order` sorts them."""
    rising, is_new = keys[order], np.ones(len(keys), bool)
    is_new[1:] = rising[1:] != rising[:-1]
    places = np.empty(len(keys), np.intp)
    places[order] = np.cumsum(is_new) - 1
    return rising[is_new], places
