"""Values far outside the training range, and how well chance explains them."""

from typing import Any

import numpy as np

from normcli.arrays import Floats, Indices
from normcli.jobs.checking.distributions import FLOAT32_STEP
from normcli.scaling.summaries.blocks import Block
from normcli.scaling.summaries.moments import Moments

# Distances from the training mean, as multiples of that of the training extreme on the same side.
FENCES = 2.0 ** np.array([1, 2, 3, 5, 7, 10, 13, 16])
# A tail is taken to thin out as fast as a Cauchy's once so many values share in the variance.
_LIGHT_TAIL = 10


class FarCounter:
    """Counts the new values beyond each of the `FENCES`, for training moments by column and group.

    A row's group is its number in the block. Moments with a single group serve all rows.
    """

    @np.errstate(all="ignore")
    def __init__(self, train: Moments) -> None:
        mean, spread = train.mean, train.std()
        sides = np.array([mean - train.low, train.high - mean])
        # A constant column is scaled by 1, so that is its unit of distance.
        least = np.maximum(np.where(train.constant, 1, 2 * spread), abs(mean) * FLOAT32_STEP)
        self._mean, self._reach = mean, np.maximum(sides, least)
        self.low, self.high = mean - FENCES[0] * self._reach[0], mean + FENCES[0] * self._reach[1]
        sharing = np.where(train.constant, 0, train.count * (spread / sides.max(0)) ** 2)
        self._tail_index = np.minimum(np.nan_to_num(sharing) / _LIGHT_TAIL, 1)
        self._counts = np.zeros((*mean.shape, len(FENCES)))  # between each fence and the next

    @np.errstate(all="ignore")
    def measure(self, block: Block) -> Indices:
        """Where each far value of a block is to be counted."""
        grouped, places = self._mean.shape[1] > 1, []
        for which, values in block.strips():
            at: Any = block.groups if grouped else slice(None)
            far = (values < self.low[which][:, at]) | (values > self.high[which][:, at])
            columns, rows = np.nonzero(far & np.isfinite(values) if far.any() else far[:0])
            cells = columns + which.start, block.groups[rows] if grouped else rows * 0
            distance = values[columns, rows] - self._mean[cells]
            reach = np.where(distance < 0, self._reach[0][cells], self._reach[1][cells])
            fences = FENCES[1:].searchsorted(abs(distance) / reach)
            places.append(np.ravel_multi_index((*cells, fences), self._counts.shape))
        return np.concatenate(places)

    def add(self, places: Indices) -> None:
        np.add.at(self._counts.reshape(-1), places, 1.0)

    @property
    def count(self) -> Floats:
        """How many values of each column and group are far."""
        return np.asarray(self._counts.sum(-1))

    def count_at(self, column: int, group: int) -> int:
        """One entry of `count`."""
        return int(self._counts[column, group].sum())

    def surprise(self, size_ratio: Floats) -> Floats:
        """About -log of the chance of the far values, given the new rows for each training row.

        Of two samples of any distribution, the k largest values are all new with a chance under
        (ratio / (1 + ratio))^k. A Pareto tail divides the ratio by fence^index at each fence.
        """
        result, some = np.zeros(self._mean.shape), self.count > 0
        beyond = self._counts[some][:, ::-1].cumsum(1)[:, ::-1]
        ratio = np.broadcast_to(size_ratio, some.shape)[some][:, None]
        odds = FENCES ** self._tail_index[some][:, None] / ratio
        result[some] = (beyond * np.log1p(odds)).max(1, initial=0)
        return result
