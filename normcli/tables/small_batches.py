"""Joining the batches of small files, since each batch has a cost of its own to scale and write."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import Any

import polars as pl

from normcli.batching import gather
from normcli.errors import Place
from normcli.tables.formats.batch import Batch

_SMALL_BYTES = 128 << 10
_MOST_JOINED = 64


def is_small(batch: Batch) -> bool:
    """Whether a batch is worth holding back to be joined with the next."""
    return batch.frame.estimated_size() < _SMALL_BYTES


def joined(pieces: Iterator[Any]) -> Iterator[Any]:
    """The same pieces, but neighbours that are batches and alike become one batch."""
    for likeness, neighbours in groupby(pieces, _likeness):
        if likeness is None:
            yield from neighbours
        else:
            yield from map(join, gather(neighbours, lambda _: 1, _MOST_JOINED))


def _likeness(piece: Any) -> Any:
    if not isinstance(piece, Batch):
        return None
    return piece.style, piece.text.dtypes, {name: array.type for name, array in piece.arrow.items()}


def join(batches: list[Batch]) -> Batch:
    """One batch of the rows of several that are alike."""
    first, starts = batches[0], [0, *accumulate(batch.frame.height for batch in batches[:-1])]

    def place(row: int) -> Place:
        at = bisect_right(starts, row) - 1
        return batches[at].place(row - starts[at])

    arrow = {}
    if first.arrow:
        import pyarrow as pa

        arrow = {name: pa.chunked_array(one.arrow[name] for one in batches) for name in first.arrow}
    frame = pl.concat([batch.frame for batch in batches], rechunk=True)
    unparsed = pl.concat([batch.text for batch in batches])
    return Batch(frame, place, arrow, first.file_number, style=first.style, unparsed=unparsed)
