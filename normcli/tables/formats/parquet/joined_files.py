"""Small Parquet files with one schema, read as one batch, since each reader has a cost of its own.

Any other files get their own readers, and so the checks and the messages that they would have had.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from normcli.errors import Place
from normcli.storage.sources import Source
from normcli.tables.formats.arrow.reader import ArrowReader
from normcli.tables.formats.arrow.scaling_record import read_record
from normcli.tables.formats.arrow.types import decoded_bytes
from normcli.tables.formats.reader import Loaded, Loader
from normcli.threads import mapped

_PLAIN_TYPE = re.compile(
    r"(\w*list<\w+: )?(u?int\d+|float|double|bool|(large_)?string|date32\[day]"
    r"|timestamp\[[mun]s(, tz=UTC)?])(>(\[\d+])?)?"
)
# The header of a file's first page starts with three whole numbers, and a checksum is a fourth.
_CHECKSUM = re.compile(rb"PAR1(\x15[\x80-\xff]*[\x00-\x7f]){4}")
_MOST_GROWTH = 64  # of a file as it is decoded; one that may grow more is read a batch at a time


class JoinedParquet(ArrowReader):
    format_title = "Parquet"

    def __init__(
        self, first: ArrowReader, sources: Sequence[Source], heights: list[int], rows: Any
    ) -> None:
        self.label, self._sources = sources[0].label, sources
        self.names, self.kinds, self.dtypes = first.names, first.kinds, first.dtypes
        self.schema, self.scalings, self._untyped = first.schema, first.scalings, []
        self._heights, self._rows = heights, rows

    @classmethod
    def of(cls, first: ArrowReader, stored: Any, sources: Sequence[Source]) -> Self | None:
        """None unless each file has the types of the `first`, which are `stored` as its schema."""
        contents = [source.read_whole() for source in sources]
        leaves = [at for at, leaf in enumerate(stored) if _may_grow(leaf)]
        with suppress(OSError, pa.ArrowException, pl.exceptions.PolarsError):
            files = list(map(_open, contents))
            for file, content in zip(files, contents):
                schema = file.schema_arrow
                is_alike = file.schema.equals(stored) and schema.equals(first.schema)
                is_alike = is_alike and read_record(schema.metadata) == first.scalings
                if not (is_alike and _is_small(file.metadata, leaves, len(content))):
                    return None
            heights = [file.metadata.num_rows for file in files]
            if (rows := _decoded(files, contents, first.schema)).num_rows == sum(heights):
                return cls(first, sources, heights, rows)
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


def _open(content: bytes) -> Any:
    reader = pa.BufferReader(content)
    return pq.ParquetFile(reader, pre_buffer=False, page_checksum_verification=True)


def _decoded(files: list[Any], contents: list[bytes], schema: Any) -> Any:
    """The rows of all the files, as one Arrow table.

    Polars takes a third of PyArrow's time, but verifies no checksum and alters some types.
    """
    is_plain = all(map(_PLAIN_TYPE.fullmatch, map(str, schema.types)))
    if is_plain and not any(map(_CHECKSUM.match, contents)):
        return pl.read_parquet(contents).rechunk().to_arrow().cast(schema)
    return pa.concat_tables(mapped(lambda file: file.read(use_threads=False), files))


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
