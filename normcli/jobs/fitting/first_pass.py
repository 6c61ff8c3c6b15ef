"""The first pass over a table, which `fit` and `check` share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl

from normcli.scaling.summaries.blocks import Block, Run, into_blocks, map_blocks
from normcli.scaling.summaries.groups import GroupMoments
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.sample import Sample
from normcli.tables.formats.batch import Batch
from normcli.tables.list_columns import Numbers

_ROWS_PER_FILE = 1 << 40


def blocks_of(
    batches: Iterable[Numbers],
    length: int,
    group_numbers: Callable[[Batch], pl.Series] | None,
    start: tuple[int, int] = (0, 0),
) -> Iterator[Block]:
    """The values in blocks of `length` rows. `start` is the first file and row's own number."""

    def runs() -> Iterator[Run]:
        file, row = 0, start[1]
        for batch, values, rows, _, weights in batches:
            if batch.file_number != file:
                file, row = batch.file_number, 0
            first, height = (start[0] + file) * _ROWS_PER_FILE + row, len(values[0])
            numbers, row = np.arange(first, first + height), row + height
            if batch.file_offsets is not None:  # each joined file counts from 0
                offsets = batch.file_offsets[rows]
                numbers += offsets * _ROWS_PER_FILE - offsets.searchsorted(offsets)
            groups = group_numbers(batch).to_numpy()[rows] if group_numbers else None
            yield Run(values, numbers, groups, None if weights is None else weights[rows])

    return into_blocks(runs(), length)


class Counter(Protocol):
    """Something more that is counted on the way."""

    def measure(self, block: Block, has_infinities: bool, /) -> Any:
        """Look at one block, on any thread."""

    def add(self, measured: Any, /) -> None:
        """Take what `measure` gave, in the order of the blocks."""


@dataclass
class Summaries:
    """The moments and a sample of each column, and its moments within each group."""

    rows: int
    moments: Moments
    sample: Sample
    groups: GroupMoments


def summarise(
    blocks: Iterable[Block],
    sample: Sample,
    counter: Counter | None = None,
    keep: Callable[[Block], None] | None = None,
) -> Summaries:
    """Read the blocks once, filling an empty `sample`. `keep` is given each of them in order."""

    def measure(block: Block) -> tuple[Block, Moments | GroupMoments, Any]:
        found = Moments.of(block) if block.groups is None else GroupMoments.of(block)
        moments = found if isinstance(found, Moments) else found.moments
        return block, found, counter and counter.measure(block, bool(moments.infinite.any()))

    total = Summaries(0, Moments.empty(sample.width), sample, GroupMoments.empty(sample.width))
    with closing(map_blocks(measure, blocks)) as measured:
        for block, found, counted in measured:
            total.rows += block.height
            if isinstance(found, Moments):
                total.moments = total.moments.merge(found) if total.rows > block.height else found
            else:
                total.groups.merge(found)
            sample.add(block)
            if counter:
                counter.add(counted)
            if keep:
                keep(block)
    if len(total.groups.rows):
        total.moments = total.groups.overall()
    return total
