"""Joining the batches of small files, since each batch has a cost of its own to scale and write."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import Any

import polars as pl

from normcli.batching import gather
from normcli.errors import Place
from normcli.formats.batch import Batch

_SMALL_BYTES = 128 << 10
_MOST_JOINED = 64


def is_small(batch: Batch) -> bool:
    """Whether a batch is worth holding back to be joined with the next."""
    return batch.frame.estimated_size() < _SMALL_BYTES


def joined(batches: Iterator[Batch]) -> Iterator[Batch]:
    """The same rows. Neighbours that have no `output` yet become one batch, if they are alike."""
    for likeness, neighbours in groupby(batches, _likeness):
        if likeness is None:
            yield from neighbours
        else:
            yield from map(join, gather(neighbours, lambda _: 1, _MOST_JOINED))


def _likeness(batch: Batch) -> Any:
    if batch.output is not None:
        return None
    return batch.style, batch.text.dtypes, {name: a.type for name, a in batch.arrow.items()}


def join(batches: list[Batch]) -> Batch:
    """One batch of the rows of several that are alike."""
    starts = [0, *accumulate(batch.frame.height for batch in batches[:-1])]

    def place(row: int) -> Place:
        at = bisect_right(starts, row) - 1
        return batches[at].place(row - starts[at])

    frame = pl.concat([batch.frame for batch in batches], rechunk=True)
    text = pl.concat([batch.text for batch in batches])
    result = Batch(frame, place, style=batches[0].style, text=text)
    if batches[0].arrow:
        import pyarrow as pa

        result.arrow = {n: pa.chunked_array(b.arrow[n] for b in batches) for n in batches[0].arrow}
    return result
