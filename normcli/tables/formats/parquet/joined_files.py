"""Small Parquet files with one schema, read as one batch, since each reader has a cost of its own.

Any other files get their own readers, and so the checks and the messages that they would have had.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from normcli.errors import Place
from normcli.storage.sources import Source
from normcli.tables.formats.arrow.reader import ArrowReader
from normcli.tables.formats.arrow.types import decoded_bytes
from normcli.tables.formats.reader import Loaded, Loader
from normcli.threads import for_each

_MOST_GROWTH = 64  # of a file as it is decoded; one that may grow more is read a batch at a time


class JoinedParquet(ArrowReader):
    format_title = "Parquet"

    def __init__(self, first: ArrowReader, sources: Sequence[Source], tables: list[Any]) -> None:
        self.label, self._sources = sources[0].label, sources
        self.names, self.kinds, self.dtypes = first.names, first.kinds, first.dtypes
        self.schema, self._untyped = first.schema, []
        self._heights = [table.num_rows for table in tables]
        self._rows = pa.concat_tables(tables)

    @classmethod
    def of(cls, first: ArrowReader, stored: Any, sources: Sequence[Source]) -> Self | None:
        """None unless each file has the types of the `first`, which are `stored` as its schema."""
        tables: list[Any] = [None] * len(sources)
        leaves = [at for at, leaf in enumerate(stored) if _may_grow(leaf)]

        def read(number: int) -> None:
            content = pa.BufferReader(sources[number].read_whole())
            file = pq.ParquetFile(content, pre_buffer=False, page_checksum_verification=True)
            if file.schema.equals(stored) and _is_small(file.metadata, leaves, content.size()):
                table = file.read(use_threads=False)
                if table.schema.equals(first.schema) and table.num_rows == file.metadata.num_rows:
                    tables[number] = table

        try:
            for_each(read, range(len(sources)))
            return None if any(table is None for table in tables) else cls(first, sources, tables)
        except (OSError, pa.ArrowException):
            return None

    def loaders(self, slots: dict[int, str], numeric: set[int]) -> Iterator[Loader]:
        sources, starts = self._sources, np.cumsum([0, *self._heights])
        files = np.arange(len(sources)).repeat(self._heights)

        def place(row: int) -> Place:
            return Place(sources[files[row]].label, int(row - starts[files[row]]) + 1, "row")

        def load() -> Loaded:
            batch = self._batch(rows, slots, numeric, 0).batch
            size = sum(source.size or 0 for source in sources)
            return Loaded(replace(batch, place=place, file_offsets=files), size)

        [rows] = self._rows.select(list(slots)).combine_chunks().to_batches()
        yield Loader(load, decoded_bytes(rows))


def _may_grow(leaf: Any) -> bool:
    """Whether a leaf is text or in a list, and so may hold more than a number in each row."""
    return bool("BYTE_ARRAY" in leaf.physical_type or leaf.max_repetition_level)


def _is_small(footer: Any, growing_leaves: Sequence[int], file_bytes: int) -> bool:
    """Whether a file has rows, and they are sure to take little memory."""
    most = 8 * footer.num_rows * footer.num_columns
    for group in map(footer.row_group, range(footer.num_row_groups) if growing_leaves else ()):
        for chunk in map(group.column, growing_leaves):
            # Each value may stand for a text as long as all of the chunk.
            is_text = "BYTE_ARRAY" in chunk.physical_type
            most += chunk.num_values * (chunk.total_uncompressed_size if is_text else 8)
    return bool(footer.num_rows and most <= _MOST_GROWTH * file_bytes)
