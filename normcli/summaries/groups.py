"""Moments for each group of rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from normcli.summaries.blocks import Block
from normcli.summaries.moments import Moments

_SMALL_GROUP = 4096  # so many values still add up in turn to 1e-13


def runs_of(groups: NDArray[np.integer]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The stable order that brings each group's rows together, and how many each has."""
    sizes = np.bincount(groups)
    narrow = groups.astype(np.min_scalar_type(len(sizes)))  # 16 bits sort by radix
    return np.argsort(narrow, kind="stable"), sizes


@dataclass
class GroupMoments:
    """The row count of each group, and the moments of each column within it."""

    groups: NDArray[np.intp]  # the numbers of the groups that it covers
    rows: NDArray[np.intp]
    moments: Moments  # columns by groups

    @classmethod
    def empty(cls, columns: int, groups: int = 0) -> "GroupMoments":
        return cls(np.arange(groups), np.zeros(groups, np.intp), Moments.empty(columns, groups))

    @classmethod
    def of(cls, block: Block) -> "GroupMoments":
        rows = np.bincount(block.groups)
        if rows.max() <= _SMALL_GROUP:
            return cls(np.arange(len(rows)), rows, Moments.of_small_groups(block, rows))
        order = runs_of(block.groups)[0]
        strips = [Moments.of_runs(values, rows, order).data for _, values in block.strips()]
        return cls(np.arange(len(rows)), rows, Moments(np.concatenate(strips, axis=1)))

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
        if (needed := int(other.groups.max(initial=-1)) + 1) > known:
            grown = GroupMoments.empty(columns, needed)
            grown.rows[:known], grown.moments.data[..., :known] = self.rows, self.moments.data
            self.groups, self.rows, self.moments = grown.groups, grown.rows, grown.moments
        self.rows[other.groups] += other.rows
        at = slice(None) if np.array_equal(other.groups, self.groups) else other.groups
        step = max(1, 8192 // max(1, len(other.groups)))  # keeps the work in the cache
        for top in range(0, columns, step):
            tile = slice(top, top + step)
            merged = self.moments[tile, at].merge(other.moments[tile])
            self.moments.data[:, tile, at] = merged.data
        return self
