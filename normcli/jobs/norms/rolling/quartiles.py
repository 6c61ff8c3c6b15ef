"""The median and the interquartile range of a trailing window."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from normcli.arrays import STRIP_CELLS, Floats, Indices
from normcli.jobs.norms.rolling.buffers import WindowBuffers
from normcli.jobs.norms.rolling.running import Scaling, distance
from normcli.jobs.norms.rolling.segments import GroupedRows, enumerate_runs
from normcli.jobs.norms.rolling.trailing import Job, Tile, TrailingStatistics


class WindowQuartiles(TrailingStatistics):
    """Polars slides a sorted window over each group's held rows, and then over its new ones."""

    def __init__(
        self, buffers: WindowBuffers, together: Sequence[Sequence[int]], include_current: bool
    ) -> None:
        super().__init__(together, include_current)
        self._buffers = buffers

    def rounds(self, batch: GroupedRows, x: Floats) -> Iterator[list[Job]]:
        held = np.minimum(batch.before, self._buffers.window)
        shares = np.cumsum(held + batch.sizes) * len(x) // (4 * STRIP_CELLS)
        parts = np.split(np.arange(len(held)), np.flatnonzero(np.diff(shares)) + 1)
        yield [partial(self._tile, batch, x, members, held[members]) for members in parts]
        self._buffers.add(batch, x)

    def _tile(self, batch: GroupedRows, x: Floats, members: Indices, held: Indices) -> Tile:
        """The groups follow one another, and each begins with one empty row."""
        segments, steps = enumerate_runs(1 + held + batch.sizes[members])
        positions = (batch.before[members] - held)[segments] + np.maximum(steps - 1, 0)
        rows, values = self._buffers.values(batch, x, members[segments], positions)
        values[:, steps == 0] = np.nan
        new = np.flatnonzero(steps > held[segments])
        # Polars makes room for a whole window, however few rows there are.
        ends, window = new - (not self.include_current), min(self._buffers.window, len(steps))
        present = np.cumsum(~np.isnan(values), axis=1, dtype=np.float64)
        count = present[:, ends] - present[:, ends - np.minimum(steps[ends], window)]
        quartiles = np.empty((3, *count.shape))
        alone = sorted(set(range(len(x))).difference(*self.together))
        if alone:
            quartiles[:, alone] = _quartiles(values[alone], segments, window, ends)
        for shared in self.together:
            width, pooled = len(shared), values[shared].T.reshape(1, -1)
            last_cells = (ends + 1) * width - 1
            quartiles[:, shared] = _quartiles(
                pooled, segments.repeat(width), window * width, last_cells
            )
            count[shared] = count[shared].max(axis=0)
        low, median, high = quartiles
        scaling = Scaling(count, median, np.zeros(1), distance(low, high))
        return Tile(rows[new], values[:, new], scaling)


def _quartiles(values: Floats, segments: Indices, window: int, ends: Indices) -> Floats:
    """The three quartiles of each line, over the windows that end at `ends` in a segment."""
    series = np.arange(len(values))[:, None] * len(segments) + segments
    frame = pl.DataFrame(
        [pl.Series("x", values.ravel(), nan_to_null=True), pl.Series("segment", series.ravel())]
    )
    sliding = partial(
        pl.col("x").rolling_quantile, interpolation="linear", window_size=window, min_samples=1
    )
    found = frame.select(sliding(q).over("segment").alias(str(q)) for q in (0.25, 0.5, 0.75))
    return np.array([column.to_numpy().reshape(values.shape)[:, ends] for column in found])
