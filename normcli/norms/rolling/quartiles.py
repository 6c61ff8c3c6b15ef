"""The median and the interquartile range of a trailing window."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from normcli.arrays import STRIP_CELLS, Floats, Indices
from normcli.norms.rolling.history import History
from normcli.norms.rolling.lanes import Arrivals, counting
from normcli.norms.rolling.running import Scaling, distance
from normcli.norms.rolling.trailing import Job, Tile, Trailing


class WindowQuartiles(Trailing):
    """Polars slides a sorted window over each group's held rows, and then over its new ones."""

    def __init__(
        self, history: History, together: Sequence[Sequence[int]], include_current: bool
    ) -> None:
        super().__init__(together, include_current)
        self._history = history

    def rounds(self, arrivals: Arrivals, x: Floats) -> Iterator[list[Job]]:
        self._history.make_room(arrivals)
        held = np.minimum(arrivals.before, self._history.window)
        shares = np.cumsum(held + arrivals.sizes) * len(x) // (4 * STRIP_CELLS)
        parts = np.split(np.arange(len(held)), np.flatnonzero(np.diff(shares)) + 1)
        yield [partial(self._tile, arrivals, x, members, held[members]) for members in parts]
        self._history.add(arrivals, x)

    def _tile(self, arrivals: Arrivals, x: Floats, members: Indices, held: Indices) -> Tile:
        """The groups follow one another, and each begins with one empty row."""
        lanes, steps = counting(1 + held + arrivals.sizes[members])
        positions = (arrivals.before[members] - held)[lanes] + np.maximum(steps - 1, 0)
        rows, values = self._history.values(arrivals, x, members[lanes], positions)
        values[:, steps == 0] = np.nan
        new = np.flatnonzero(steps > held[lanes])
        ends, window = new - (not self.include_current), self._history.window
        present = np.cumsum(~np.isnan(values), axis=1, dtype=np.float64)
        count = present[:, ends] - present[:, ends - np.minimum(steps[ends], window)]
        quartiles = np.empty((3, *count.shape))
        alone = sorted(set(range(len(x))).difference(*self.together))
        if alone:
            quartiles[:, alone] = _quartiles(values[alone], lanes, window, ends)
        for shared in self.together:
            width, pooled = len(shared), values[shared].T.reshape(1, -1)
            last_cells = (ends + 1) * width - 1
            quartiles[:, shared] = _quartiles(
                pooled, lanes.repeat(width), window * width, last_cells
            )
            count[shared] = count[shared].max(axis=0)
        low, median, high = quartiles
        scaling = Scaling(count, median, np.zeros(1), distance(low, high))
        return Tile(rows[new], values[:, new], scaling)


def _quartiles(values: Floats, lanes: Indices, window: int, ends: Indices) -> Floats:
    """The three quartiles of each line, over the windows that end at `ends` within their lanes."""
    series = np.arange(len(values))[:, None] * len(lanes) + lanes
    frame = pl.DataFrame(
        [pl.Series("x", values.ravel(), nan_to_null=True), pl.Series("lane", series.ravel())]
    )
    sliding = partial(
        pl.col("x").rolling_quantile, interpolation="linear", window_size=window, min_samples=1
    )
    found = frame.select(sliding(q).over("lane").alias(str(q)) for q in (0.25, 0.5, 0.75))
    return np.array([column.to_numpy().reshape(values.shape)[:, ends] for column in found])
