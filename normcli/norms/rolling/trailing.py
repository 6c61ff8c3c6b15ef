"""The three ways to look back: over a window, over everything, and with fading weights.

Lanes are cut by a row's position in its group, never by the batch. So a row gets the same bits
however the input arrives.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from normcli.arrays import Floats, Indices, grown
from normcli.norms.rolling.history import PAGE, History
from normcli.norms.rolling.lanes import Arrivals, Lanes
from normcli.norms.rolling.running import Running, Scaling, Variance

_HALF_LIVES_IN_A_BLOCK = 128


class Tile(NamedTuple):
    """Some rows of a batch, with their values and what scales them."""

    rows: Indices  # as `Arrivals.rows` gives them
    values: Floats
    scaling: Scaling


Job = Callable[[], Tile]


class Trailing:
    """The statistics of each row's past. `together` has the sets of columns that share theirs."""

    def __init__(self, together: Sequence[Sequence[int]], include_current: bool) -> None:
        self.together, self.include_current = together, include_current

    def rounds(self, arrivals: Arrivals, x: Floats) -> Iterator[list[Job]]:
        """The work for a batch, whose values `x` are sorted by group.

        The jobs of a round may run at once, and must all end before the next round.
        """
        raise NotImplementedError

    def _aligned(self, summaries: Running) -> Running:
        """Of the summaries around the rows of a tile, the one for each row."""
        return summaries[1:] if self.include_current else summaries[:-1]

    def _scaling(self, summary: Running) -> Scaling:
        if not self.together:
            return summary.scaling()
        fields = [np.array(field) for field in np.broadcast_arrays(*summary.fields)]
        for members in self.together:
            pooled = reduce(type(summary).merge, (summary.columns([at]) for at in members))
            fullest = fields[0][members].max(axis=0)  # rows are counted, and not their values
            for field, shared in zip(fields, [fullest, *pooled.fields[1:]]):
                field[members] = shared
        return type(summary)(fields).scaling()


class Window(Trailing):
    """The last `size` rows, at a cost that does not depend on the size (van Herk's method).

    A group's rows are cut into blocks of that size. A window is then the end of one block and the
    beginning of the next: one summary that runs backwards, merged with one that runs forwards.
    """

    def __init__(
        self,
        kind: type[Running],
        history: History,
        together: Sequence[Sequence[int]],
        include_current: bool,
    ) -> None:
        super().__init__(together, include_current)
        self._kind, self._history, self._size = kind, history, history.window
        # Lanes begin and end on the edge of a page, where these summaries let them resume.
        self._begun = np.zeros(0)  # of each group: its current block, up to its open page
        self._rest = np.zeros(0)  # of each page: the block before, from that page on

    def rounds(self, arrivals: Arrivals, x: Floats) -> Iterator[list[Job]]:
        history, size, page = self._history, self._size, self._history.page_rows
        history.make_room(arrivals)
        shape = (-1, len(self._kind.FIELDS), len(x))
        self._begun = grown(self._begun.reshape(shape), arrivals.groups[-1] + 1)
        if arrivals.after.max() > size > page:
            self._rest = grown(self._rest.reshape(shape), history.page_count)
        lanes = Lanes.of(arrivals, size)
        lanes = lanes._replace(start=lanes.start // page * page)
        ahead = np.minimum(-(-lanes.stop // page) * page, size) - lanes.start
        # A block's first lane runs back through all of the block before, to fill `_rest`.
        back = np.where(lanes.start == 0, size, ahead) * (lanes.origin > 0)
        begun = self._begun[arrivals.groups]
        tiles = lanes.tiles(len(x), ahead, back)
        yield [partial(self._tile, arrivals, x, begun, some, *sizes) for some, sizes in tiles]
        history.add(arrivals, x)

    def _tile(
        self, arrivals: Arrivals, x: Floats, begun: Floats, lanes: Lanes, ahead: int, back: int
    ) -> Tile:
        history, page, groups = self._history, self._history.page_rows, arrivals.groups
        positions = lanes.origin + lanes.start + np.arange(ahead)[:, None]
        rows, values = history.values(arrivals, x, lanes.members, positions)
        start = np.where((lanes.start > 0)[:, None, None], begun[lanes.members], 0.0)
        summaries = self._kind.along(start, values)
        unfinished = np.flatnonzero(lanes.stop < self._size)
        edges = lanes.stop[unfinished] // page * page - lanes.start[unfinished]
        self._begun[groups[lanes.members[unfinished]]] = summaries[edges, unfinished].packed()
        summaries = self._aligned(summaries)
        if back:
            earlier = self._backwards(arrivals, x, lanes, back)[: ahead + 1]
            summaries = summaries.merge(self._aligned(earlier))
        return Tile(rows, values, self._scaling(summaries))

    def _backwards(self, arrivals: Arrivals, x: Floats, lanes: Lanes, length: int) -> Running:
        """The summaries of the block before each lane's, from each of its rows to its end."""
        history, size, groups = self._history, self._size, arrivals.groups[lanes.members]
        stop = lanes.start + length
        positions = lanes.origin - size + stop - 1 - np.arange(length)[:, None]
        start, resumed = np.zeros((len(stop), *self._begun.shape[1:])), stop < size
        if resumed.any():
            start[resumed] = self._rest[history.pages(groups[resumed], stop[resumed])]
        values = history.values(arrivals, x, lanes.members, positions)[1]
        summaries = self._kind.along(start, values)[::-1]
        if length == size > history.page_rows:
            slots = np.arange(0, size, history.page_rows)
            unfinished = np.flatnonzero(lanes.stop < size)
            slots, unfinished = np.tile(slots, len(unfinished)), unfinished.repeat(len(slots))
            pages = history.pages(groups[unfinished], slots)
            self._rest[pages] = summaries[slots, unfinished].packed()
        return summaries


class Expanding(Trailing):
    """All the earlier rows. With a `halflife`, a row's weight halves over so many later rows."""

    def __init__(
        self,
        kind: type[Running],
        halflife: float | None,
        together: Sequence[Sequence[int]],
        include_current: bool,
    ) -> None:
        super().__init__(together, include_current)
        self._kind, self._halflife = kind, halflife
        # Instead of old weights falling, new ones rise. After each block all are scaled back.
        self._block = int(min(_HALF_LIVES_IN_A_BLOCK * (halflife or np.inf), 2**60))
        self.summaries: Floats = np.zeros(0)  # of each group, packed

    def rounds(self, arrivals: Arrivals, x: Floats) -> Iterator[list[Job]]:
        shape = (-1, len(self._kind.FIELDS), len(x))
        self.summaries = grown(self.summaries.reshape(shape), arrivals.groups[-1] + 1)
        lanes = Lanes.of(arrivals, self._block)
        order = np.argsort(lanes.turn, kind="stable")
        for own in np.split(order, np.bincount(lanes.turn).cumsum()[:-1]):
            turn = Lanes(*(field[own] for field in lanes))
            lengths = turn.stop - turn.start
            tiles = turn.tiles(len(x), np.where(lengths < 4, lengths, -(-lengths // PAGE) * PAGE))
            yield [partial(self._tile, arrivals, x, some, *size) for some, size in tiles]

    def _tile(self, arrivals: Arrivals, x: Floats, lanes: Lanes, length: int) -> Tile:
        groups, slots = arrivals.groups[lanes.members], lanes.start + np.arange(length)[:, None]
        rows = np.where(slots < lanes.stop, arrivals.rows(lanes.members, lanes.origin + slots), -1)
        values = x.take(rows, axis=1, mode="clip")
        weights = np.exp2((slots + 1) / self._halflife) if self._halflife else None
        summaries = self._kind.along(self.summaries[groups], values, weights)
        ends = summaries[lanes.stop - lanes.start, np.arange(len(groups))].packed()
        if self._halflife and (full := lanes.stop == self._block).any():
            ends[full] = Variance.faded(ends[full], 2 ** (-self._block / self._halflife))
        self.summaries[groups] = ends
        return Tile(rows, values, self._scaling(self._aligned(summaries)))
