"""Moments for each group of rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import STRIP_CELLS, Indices
from normcli.scaling.summaries.blocks import Block
from normcli.scaling.summaries.moments import Moments

_SMALL_GROUP = 4096  # so many values still add up in turn to 1e-13
_MERGED_AT_ONCE = 1 << 14


def order_by_group(groups: NDArray[np.integer]) -> Indices:
    """The stable order that brings each group's rows together."""
    narrow = groups.astype(np.min_scalar_type(groups.max(initial=0)))  # 16 bits sort by radix
    return np.argsort(narrow, kind="stable")


def runs_of(groups: NDArray[np.integer]) -> tuple[Indices, Indices]:
    """The `order_by_group`, and how many rows each of the groups 0, 1, 2, ... has."""
    return order_by_group(groups), np.bincount(groups)


@dataclass
class GroupMoments:
    """The row count of each group, and the moments of each column within it."""

    groups: NDArray[np.intp]  # the numbers of the groups that it covers
    rows: NDArray[np.intp]
    moments: Moments  # columns by groups, though a group's lie together in memory

    @classmethod
    def empty(cls, columns: int, groups: int = 0, weighted: bool = False) -> "GroupMoments":
        moments = Moments(Moments.empty(groups, columns, weighted=weighted).data.swapaxes(1, 2))
        return cls(np.arange(groups), np.zeros(groups, np.intp), moments)

    @classmethod
    def of(cls, block: Block) -> "GroupMoments":
        order, rows = runs_of(block.groups)
        if rows.max() <= _SMALL_GROUP:
            return cls(np.arange(len(rows)), rows, _of_small_groups(block, order, rows))
        strips = [
            Moments.of_runs(values, rows, order, block.weights).data for _, values in block.strips()
        ]
        return cls(np.arange(len(rows)), rows, Moments(np.concatenate(strips, axis=1)))

    def overall(self) -> Moments:
        """Those of each column over all the groups, which are merged in pairs."""
        moments = self.moments
        while (count := moments.count.shape[1]) > 1:
            half = count // 2
            pairs = moments[:, :half].merge(moments[:, half : 2 * half])
            moments = Moments(np.concatenate([pairs.data, moments.data[..., 2 * half :]], axis=2))
        return Moments(moments.data[..., 0].copy())

    def regrouped(self, numbers: NDArray[np.intp]) -> "GroupMoments":
        """With group i as group numbers[i]. Groups that get the same number are merged."""
        total, left = GroupMoments.empty(len(self.moments.count)), np.arange(len(numbers))
        while len(left):
            targets, first = np.unique(numbers[left], return_index=True)
            total.merge(GroupMoments(targets, self.rows[left[first]], self.moments[:, left[first]]))
            left = np.delete(left, first)
        return total

    def merge(self, other: "GroupMoments") -> "GroupMoments":
        """Into this one, which must cover the groups 0, 1, 2, ... and grows as needed."""
        known, columns = len(self.groups), len(self.moments.count)
        if weighted := self.moments.weighted or other.moments.weighted:
            self.moments = self.moments.with_weights()
        if (needed := int(other.groups.max(initial=-1)) + 1) > known:
            grown = GroupMoments.empty(columns, needed, weighted)
            grown.rows[:known], grown.moments.data[..., :known] = self.rows, self.moments.data
            self.groups, self.rows, self.moments = grown.groups, grown.rows, grown.moments
        self.rows[other.groups] += other.rows
        mine, theirs = (Moments(each.moments.data.swapaxes(1, 2)) for each in (self, other))
        in_line = np.array_equal(other.groups, self.groups[: len(other.groups)])
        step = max(1, _MERGED_AT_ONCE // (columns or 1))
        for top in range(0, len(other.groups), step):
            some = slice(top, min(top + step, len(other.groups)))
            at = some if in_line else other.groups[some]
            mine.data[:, at] = mine[at].merge(theirs[some]).data
        return self


def _of_small_groups(block: Block, order: Indices, sizes: Indices) -> Moments:
    """The moments of a block, as columns by groups.

    Groups of one size are stacked side by side, so that each call works on many. `np.bincount` and
    `np.minimum.at` would need no sort, but they keep other threads waiting.
    """
    values, width, starts = block.by_rows(), block.width, np.cumsum(sizes) - sizes
    empty = Moments.empty(1, 1, weighted=block.weights is not None).data
    data = np.empty((len(empty), len(sizes), width))
    data[:, sizes == 0] = empty
    by_size, counts = runs_of(sizes)
    ends = np.cumsum(counts)
    for size in np.flatnonzero(counts[1:]) + 1:
        step = max(1, 2 * STRIP_CELLS // int(size * width))
        for first in range(ends[size - 1], ends[size], step):
            some = by_size[first : min(first + step, ends[size])]
            rows = order[starts[some] + np.arange(size)[:, None]]
            weights = None if block.weights is None else block.weights[rows, None]
            data[:, some] = Moments.of_stacks(values.take(rows, axis=0), weights).data
    return Moments(data.swapaxes(1, 2))
