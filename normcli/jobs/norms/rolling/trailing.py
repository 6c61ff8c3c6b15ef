"""The three ways to look back: over a window, over everything, and with fading weights.

Segments are cut by a row's position in its group, never by the batch. So a row gets the same bits
however the input arrives.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from normcli.arrays import Floats, Indices, grown
from normcli.jobs.norms.rolling.buffers import GroupBuffers, WindowBuffers
from normcli.jobs.norms.rolling.running import RunningSummary, Scaling, Variance
from normcli.jobs.norms.rolling.segments import GroupedRows, Segments, enumerate_runs

_HALF_LIVES_IN_A_BLOCK = 128
_STEP = 16  # the lengths of segments are rounded to this, so that many share a tile


class Tile(NamedTuple):
    """Some rows of a batch, with their values and what scales them."""

    rows: Indices  # as `GroupedRows.rows` gives them
    values: Floats
    scaling: Scaling


Job = Callable[[], Tile]


class TrailingStatistics:
    """The statistics of each row's past. `together` has the sets of columns that share theirs."""

    def __init__(self, together: Sequence[Sequence[int]], include_current: bool) -> None:
        self.together, self.include_current = together, include_current

    def rounds(self, batch: GroupedRows, x: Floats) -> Iterator[list[Job]]:
        """The work for a batch, whose values `x` are sorted by group.

        The jobs of a round may run at once, and must all end before the next round.
        """
        raise NotImplementedError

    def _aligned(self, summaries: RunningSummary) -> RunningSummary:
        """Of the summaries around the rows of a tile, the one for each row."""
        return summaries[1:] if self.include_current else summaries[:-1]

    def _scaling(self, summary: RunningSummary) -> Scaling:
        if not self.together:
            return summary.scaling()
        fields = [np.array(field) for field in np.broadcast_arrays(*summary.fields)]
        for members in self.together:
            pooled = reduce(type(summary).merge, (summary.columns([at]) for at in members))
            fullest = fields[0][members].max(axis=0)  # rows are counted, and not their values
            for field, shared in zip(fields, [fullest, *pooled.fields[1:]]):
                field[members] = shared
        return type(summary)(fields).scaling()


class Window(TrailingStatistics):
    """The last `size` rows, at a cost that does not depend on the size (van Herk's method).

    A group's rows are cut into blocks of that size. A window is then the end of one block and the
    beginning of the next: one summary that runs backwards, merged with one that runs forwards.
    """

    def __init__(
        self,
        kind: type[RunningSummary],
        buffers: WindowBuffers,
        together: Sequence[Sequence[int]],
        include_current: bool,
    ) -> None:
        super().__init__(together, include_current)
        self._kind, self._buffers, self._size = kind, buffers, buffers.window
        self._step = min(self._size, _STEP)
        # Segments begin and end at a multiple of the step, where these summaries let them resume.
        # A group's head covers its current block, up to the last whole step. Its tails cover the
        # block before, from each step but the first to the end.
        self._heads = np.zeros((0, len(kind.FIELDS), buffers.width))
        self._tails = GroupBuffers(len(kind.FIELDS) * buffers.width)

    def rounds(self, batch: GroupedRows, x: Floats) -> Iterator[list[Job]]:
        size, step, shape = self._size, self._step, (-1, len(self._kind.FIELDS), len(x))
        self._heads = grown(self._heads, batch.groups[-1] + 1)
        self._tails.reserve(batch.groups[batch.after > size], np.array((size - 1) // step))
        segments = Segments.of(batch, size)
        segments = segments._replace(start=segments.start // step * step)
        ahead = np.minimum(-(-segments.stop // step) * step, size) - segments.start
        # A block's first segment runs back through all of the block before, to fill the tails.
        back = np.where(segments.start == 0, size, ahead) * (segments.origin > 0)
        # Copied first, since a job on a group's next block overwrites them.
        resumed = np.zeros((2, len(batch.groups), *shape[1:]))
        resumed[0] = self._heads[batch.groups]
        resuming = np.flatnonzero((back > 0) & (segments.start + back < size))
        members, steps = segments.members[resuming], (segments.start + back)[resuming] // step
        resumed[1, members] = self._tails.get(batch.groups[members], steps - 1).reshape(shape)
        tiles = segments.tiles(len(x), ahead, back)
        yield [partial(self._tile, batch, x, resumed, some, *sizes) for some, sizes in tiles]
        self._buffers.add(batch, x)

    def _tile(
        self, batch: GroupedRows, x: Floats, resumed: Floats, some: Segments, ahead: int, back: int
    ) -> Tile:
        heads, tails = resumed[:, some.members]
        positions = some.origin + some.start + np.arange(ahead)[:, None]
        rows, values = self._buffers.values(batch, x, some.members, positions)
        heads[some.start == 0] = 0
        summaries = self._kind.along(heads, values)
        unfinished = np.flatnonzero(some.stop < self._size)
        edges = (some.stop // self._step * self._step - some.start)[unfinished]
        self._heads[batch.groups[some.members[unfinished]]] = summaries[edges, unfinished].packed()
        summaries = self._aligned(summaries)
        if back:
            earlier = self._backwards(batch, x, tails, some, back)[: ahead + 1]
            summaries = summaries.merge(self._aligned(earlier))
        return Tile(rows, values, self._scaling(summaries))

    def _backwards(
        self, batch: GroupedRows, x: Floats, tails: Floats, some: Segments, length: int
    ) -> RunningSummary:
        """The summaries of the block before each segment's, from each of its rows to its end."""
        size, stop = self._size, some.start + length
        positions = some.origin - size + stop - 1 - np.arange(length)[:, None]
        tails[stop == size] = 0
        values = self._buffers.values(batch, x, some.members, positions)[1]
        summaries = self._kind.along(tails, values)[::-1]
        if length == size:
            unfinished = np.flatnonzero(some.stop < size)
            owners, steps = enumerate_runs(np.full(len(unfinished), (size - 1) // self._step))
            packed = summaries[(steps + 1) * self._step, unfinished[owners]].packed()
            groups = batch.groups[some.members[unfinished[owners]]]
            self._tails.put(groups, steps, packed.reshape(len(steps), tails[0].size))
        return summaries


class Expanding(TrailingStatistics):
    """All the earlier rows. With a `halflife`, a row's weight halves over so many later rows."""

    def __init__(
        self,
        kind: type[RunningSummary],
        halflife: float | None,
        together: Sequence[Sequence[int]],
        include_current: bool,
    ) -> None:
        super().__init__(together, include_current)
        self._kind, self._halflife = kind, halflife
        # Instead of old weights falling, new ones rise. After each block all are scaled back.
        self._block = int(min(_HALF_LIVES_IN_A_BLOCK * (halflife or np.inf), 2**60))
        self.summaries: Floats = np.zeros(0)  # of each group, packed

    def rounds(self, batch: GroupedRows, x: Floats) -> Iterator[list[Job]]:
        shape = (-1, len(self._kind.FIELDS), len(x))
        self.summaries = grown(self.summaries.reshape(shape), batch.groups[-1] + 1)
        segments = Segments.of(batch, self._block)
        order = np.argsort(segments.turn, kind="stable")
        for of_turn in np.split(order, np.bincount(segments.turn).cumsum()[:-1]):
            turn = segments.take(of_turn)
            lengths = turn.stop - turn.start
            tiles = turn.tiles(len(x), np.where(lengths < 4, lengths, -(-lengths // _STEP) * _STEP))
            yield [partial(self._tile, batch, x, some, *size) for some, size in tiles]

    def _tile(self, batch: GroupedRows, x: Floats, some: Segments, length: int) -> Tile:
        groups, slots = batch.groups[some.members], some.start + np.arange(length)[:, None]
        rows = np.where(slots < some.stop, batch.rows(some.members, some.origin + slots), -1)
        values = x.take(rows, axis=1, mode="clip")
        weights = np.exp2((slots + 1) / self._halflife) if self._halflife else None
        summaries = self._kind.along(self.summaries[groups], values, weights)
        ends = summaries[some.stop - some.start, np.arange(len(groups))].packed()
        if self._halflife and (full := some.stop == self._block).any():
            ends[full] = Variance.faded(ends[full], 2 ** (-self._block / self._halflife))
        self.summaries[groups] = ends
        return Tile(rows, values, self._scaling(self._aligned(summaries)))
