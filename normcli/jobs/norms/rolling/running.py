"""Summaries of the values so far, at every row of a tile.

Nothing is ever subtracted from a summary, so a value that it does not cover leaves no trace in it.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from normcli.arrays import Floats
from normcli.scaling.summaries.moments import same_but_for_rounding

LARGEST = 1e100  # of a value, so that no weighted sum of squares overflows
_FAINTEST = 1e-100  # the past keeps this weight through any run of missing cells
_WIDE = 400  # from so many values in a row of a tile, a call for each row beats `accumulate`


class Scaling(NamedTuple):
    """What scales some rows. The centre is `anchor - offset`, a sum that a float cannot hold."""

    size: Floats  # how many values are behind it
    anchor: Floats
    offset: Floats
    spread: Floats  # 0 where the values differ by rounding at most


class RunningSummary:
    """Equally shaped arrays, or ones that broadcast, with the columns along their first axis."""

    FIELDS: ClassVar[tuple[str, ...]]  # all 0 in a summary of no values

    def __init__(self, fields: Sequence[Floats] | Floats) -> None:
        self.fields = fields

    def __getitem__(self, index: Any) -> Self:
        """Some rows, or (with two indices) one row of each segment."""
        index = index if isinstance(index, tuple) else (index,)
        return type(self)([field[:, *index] for field in self.fields])

    def columns(self, which: Any) -> Self:
        return type(self)([field if len(field) == 1 else field[which] for field in self.fields])

    def packed(self) -> Floats:
        """One row of a tile, as segments by fields by columns."""
        return np.stack(np.broadcast_arrays(*self.fields)).transpose(2, 0, 1)

    @classmethod
    def along(cls, start: Floats, x: Floats, weights: Floats | None = None) -> Self:
        """The summary before each row of a tile, and after its last. `start` is `packed`."""
        raise NotImplementedError

    def merge(self, other: Self) -> Self:
        raise NotImplementedError

    def scaling(self) -> Scaling:
        raise NotImplementedError


class Variance(RunningSummary):
    """The weighted mean and variance, from differences between values.

    `lead` sums how far the `last` value lies above each, and `squares` the squared deviations from
    the mean. Neither holds the values' level, so cents keep their digits beside a billion.
    """

    FIELDS = ("count", "weight", "last", "lead", "squares")

    @classmethod
    def along(cls, start: Floats, x: Floats, weights: Floats | None = None) -> Self:
        first_count, first_weight, first_last, first_lead, first_squares = start.transpose(1, 2, 0)
        present, count = _counted(first_count, x, first_weight)
        added, weight = present, count
        if weights is not None:
            added = present * weights
            weight = _accumulated(np.add, _below(first_weight[: len(count)], added))
        last = _below(first_last, x)
        if not present.all():
            rows = _below(0.0, present * np.arange(1, x.shape[1] + 1)[:, None])
            last = np.take_along_axis(last, _accumulated(np.maximum, rows).astype(np.intp), 1)
        lead, squares = np.empty((2, *last.shape))
        lead[:, 0], squares[:, 0] = first_lead, first_squares
        np.subtract(last[:, 1:], last[:, :-1], lead[:, 1:])
        lead[:, 1:] *= weight[:, :-1]
        _accumulated(np.add, lead)
        # Welford's update, written with the distance from the mean that includes the new value.
        np.divide(lead[:, 1:], _or_one(weight[:, 1:]), squares[:, 1:])
        np.square(squares[:, 1:], squares[:, 1:])
        squares[:, 1:] *= added * weight[:, 1:] / _or_one(weight[:, :-1])
        return cls([count, weight, last, lead, _accumulated(np.add, squares)])

    def merge(self, other: Self) -> Self:
        count, weight, last, lead, squares = self.fields
        count_2, weight_2, last_2, lead_2, squares_2 = other.fields
        last, total = np.where(count > 0, last, last_2), weight + weight_2
        above_other = last - last_2
        above_other += lead_2 / _or_one(weight_2)
        between = np.square(above_other - lead / _or_one(weight))
        between *= weight * weight_2 / _or_one(total)
        lead = lead + above_other * weight_2
        return type(self)([count + count_2, total, last, lead, between + squares + squares_2])

    def scaling(self) -> Scaling:
        count, weight, last, lead, squares = self.fields
        weight = _or_one(weight)
        offset, deviation = lead / weight, np.sqrt(squares / weight)
        if (slight := deviation < abs(last) * 1e-15).any():
            size = abs(last[slight])
            deviation[slight] *= deviation[slight] > 2 * np.spacing(size)
        return Scaling(count, last, offset, deviation)

    @staticmethod
    def faded(packed: Floats, factor: float) -> Floats:
        """Packed summaries, with every weight multiplied by a factor below 1."""
        count, weight, last, lead, squares = packed.swapaxes(0, 1)
        by = np.clip(_FAINTEST / _or_one(weight), factor, 1)
        return np.stack([count, weight * by, last, lead * by, squares * by], axis=1)


class RunningRange(RunningSummary):
    """The least and the greatest value."""

    FIELDS = ("count", "low", "high")

    @classmethod
    def along(cls, start: Floats, x: Floats, weights: Floats | None = None) -> Self:
        first = cls(start.transpose(1, 2, 0))
        low, high = (_below(end, x) for end in first._ends())
        count = _counted(first.fields[0], x)[1]
        return cls([count, _accumulated(np.fmin, low), _accumulated(np.fmax, high)])

    def _ends(self) -> list[Floats]:
        count, *ends = self.fields
        return [np.where(count > 0, end, np.nan) for end in ends]

    def merge(self, other: Self) -> Self:
        (count, low, high), (count_2, low_2, high_2) = self.fields, other.fields
        return type(self)([count + count_2, np.fmin(low, low_2), np.fmax(high, high_2)])

    def scaling(self) -> Scaling:
        count, low, high = self.fields
        return Scaling(count, low, np.zeros(1), distance(low, high))


KINDS: dict[str, type[RunningSummary]] = {"standard": Variance, "minmax": RunningRange}


def distance(low: Floats, high: Floats) -> Floats:
    """`high - low`, or 0 where they differ by rounding at most."""
    spread = high - low
    if (slight := spread < abs(low) * 1e-6).any():
        spread[slight] *= ~same_but_for_rounding(low[slight], high[slight])
    return spread


def _counted(first: Floats, x: Floats, *others: Floats) -> tuple[Floats, Floats]:
    """1 for each value that is present, and their running count, which starts from `first`.

    Where the columns agree in these and in the `others`, the first one stands for all.
    """
    absent = np.isnan(x)
    if not absent.any() and all((start == start[:1]).all() for start in (first, *others)):
        return np.ones((1, *x.shape[1:])), first[:1, None] + np.arange(x.shape[1] + 1)[:, None]
    present = 1.0 - absent
    return present, _accumulated(np.add, _below(first, present))


def _below(first: Floats | float, rows: Floats) -> Floats:
    """A tile with one more row at its top."""
    result = np.empty((len(rows), rows.shape[1] + 1, rows.shape[2]))
    result[:, 0], result[:, 1:] = first, rows
    return result


def _accumulated(how: np.ufunc, tile: Floats) -> Floats:
    """The tile, with each row combined in place with all those above it."""
    if tile[:, 0].size < _WIDE:
        return how.accumulate(tile, axis=1, out=tile)
    rows = list(tile.swapaxes(0, 1))
    for above, row in zip(rows, rows[1:]):  # noqa: RUF007
        how(above, row, out=row)
    return tile


def _or_one(weights: Floats) -> Floats:
    """A divisor for sums that are 0 wherever these weights are."""
    return np.where(weights == 0, 1.0, weights)
