"""Reading a Parquet row group in batches of a bounded size, whatever its shape."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from normcli.formats.reader import batch_bytes
from normcli.storage.sources import temporary_files

# PyArrow holds a page of each column that it reads, both packed and unpacked, and its dictionary.
_PAGE_BYTES = 1 << 20
_READER_BYTES = 16 << 10
_OPEN_PAGES_BYTES = 160 << 20
_SLAB_BYTES = 32 << 20
_CAUTIOUS_ROWS = 1024
_THREADED_BYTES = 1 << 20


@dataclass
class Column:
    """One column of a row group, which the file stores as a chunk for each of its leaves."""

    name: str
    chunks: dict[int, Any]  # their metadata, by the leaf's number

    @property
    def open_bytes(self) -> int:
        """The memory that PyArrow needs to read from it."""
        return sum(
            _READER_BYTES
            + min(chunk.total_uncompressed_size, _PAGE_BYTES) * (2 + chunk.has_dictionary_page)
            for chunk in self.chunks.values()
        )


def read_row_group(
    file: Any, group: int, columns: Sequence[Column], longest_entry: Callable[[int, int], int]
) -> Iterator[Any]:
    """Arrow batches of the columns. `longest_entry` measures the dictionary of a group's leaf."""
    limit, height = batch_bytes(len(columns)), file.metadata.row_group(group).num_rows
    total, step = 0, height
    for column in columns:
        for leaf, chunk in column.chunks.items():
            stored, values = chunk.total_uncompressed_size, chunk.num_values
            size, is_text = max(stored, 8 * values), chunk.physical_type == "BYTE_ARRAY"
            if is_text and stored * values > limit:
                if chunk.has_dictionary_page:  # each value may stand for the longest text
                    size = max(size, values * longest_entry(group, leaf))
                if "DELTA_BYTE_ARRAY" in chunk.encodings:  # or repeat the text before it
                    step = min(step, _CAUTIOUS_ROWS)
            if size > 4 * limit and (is_text or values > height):  # long cells may lie together
                step = min(step, _CAUTIOUS_ROWS)
            total += size
    step = max(1, min(step, -(-height // max(1, round(total / limit)))))

    def read(some: Sequence[Column]) -> Iterator[Any]:
        names = [column.name for column in some]
        for batch in file.iter_batches(step, [group], names, use_threads=total > _THREADED_BYTES):
            # PyArrow takes the name a.b for a part of the column a as well.
            yield batch if batch.num_columns == len(names) else batch.select(names)

    if total <= _THREADED_BYTES or sum(c.open_bytes for c in columns) <= _OPEN_PAGES_BYTES:
        batches = read(columns)
    else:
        batches = _side_by_side(map(read, _slabs(columns)))
    return _joined(batches, limit)


def _slabs(columns: Sequence[Column]) -> Iterator[Sequence[Column]]:
    start = size = 0
    for stop, column in enumerate(columns, 1):
        size += column.open_bytes
        if size >= _SLAB_BYTES or stop == len(columns):
            yield columns[start:stop]
            start, size = stop, 0


def _side_by_side(slabs: Iterable[Iterator[Any]]) -> Iterator[Any]:
    """Join the batches of slabs that are read one after the other, by way of a scratch file."""
    with temporary_files():
        scratch = tempfile.TemporaryFile()  # noqa: SIM115
    with scratch:
        spans = [[_store(batch, scratch) for batch in slab] for slab in slabs]
        for row_of_spans in zip(*spans, strict=True):
            pieces = [_load(scratch, *span) for span in row_of_spans]
            arrays = [array for piece in pieces for array in piece.columns]
            names = [name for piece in pieces for name in piece.schema.names]
            yield pa.RecordBatch.from_arrays(arrays, names)


def _store(batch: Any, scratch: Any) -> tuple[int, int]:
    start, batch = scratch.tell(), batch.replace_schema_metadata(None)
    with temporary_files(), pa.ipc.new_stream(scratch, batch.schema) as stream:
        stream.write_batch(batch)
    return start, scratch.tell() - start


def _load(scratch: Any, start: int, size: int) -> Any:
    with temporary_files():
        scratch.seek(start)
        scratch.readinto(buffer := pa.allocate_buffer(size))
    return pa.ipc.open_stream(buffer).read_next_batch()


def _joined(batches: Iterator[Any], limit: int) -> Iterator[Any]:
    """The batches, joined where they have proved much smaller than was feared."""
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        size += decoded_bytes(batch)
        if size >= limit // 4:
            yield pa.concat_batches(waiting) if len(waiting) > 1 else batch
            waiting, size = [], 0
    if waiting:
        yield pa.concat_batches(waiting) if len(waiting) > 1 else waiting[0]


def decoded_bytes(batch: Any) -> int:
    """The size of a batch once its numbers are floats and its categories are spelled out."""
    size: int = max(batch.get_total_buffer_size(), 8 * batch.num_rows * batch.num_columns)
    for at, dtype in enumerate(batch.schema.types):
        if isinstance(dtype, pa.DictionaryType):
            size += batch.num_rows * longest(batch.column(at).dictionary)
    return size


def longest(entries: Any) -> int:
    """The bytes in the longest entry of a dictionary of text."""
    if entries.type not in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
        return 0
    wide = entries.type in (pa.large_string(), pa.large_binary())
    offsets = np.frombuffer(entries.buffers()[1] or b"", np.int64 if wide else np.int32)
    return int(np.diff(offsets[: len(entries) + 1]).max(initial=0))
