"""Reading a Parquet row group in batches of a bounded size, whatever its shape."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from normcli.batching import gather
from normcli.limits import SIZES
from normcli.storage.scratch import ScratchFile
from normcli.tables.formats.arrow.types import decoded_bytes
from normcli.tables.formats.reader import batch_bytes

# PyArrow holds a page of each column that it reads, both packed and unpacked, and its dictionary.
_PAGE_BYTES = 1 << 20
_READER_BYTES = 16 << 10
_CAUTIOUS_ROWS = 1024
_SMALL_BYTES = 1 << 20
_THREADED_BYTES = 64 << 10  # of one column in a batch; less is not worth handing to a thread


@dataclass
class ColumnChunks:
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
    file: Any, group: int, columns: Sequence[ColumnChunks], longest_entry: Callable[[int, int], int]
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
    is_threaded = total * step > _THREADED_BYTES * height * len(columns)

    def read(some: Sequence[ColumnChunks]) -> Iterator[Any]:
        names = [column.name for column in some]
        for batch in file.iter_batches(step, [group], names, use_threads=is_threaded):
            # PyArrow takes the name a.b for a part of the column a as well.
            yield batch if batch.num_columns == len(names) else batch.select(names)

    if total <= _SMALL_BYTES or sum(c.open_bytes for c in columns) <= SIZES.open_pages_bytes:
        batches = read(columns)
    else:
        slabs = gather(columns, lambda column: column.open_bytes, SIZES.open_pages_bytes // 5)
        batches = _side_by_side(map(read, slabs))
    # Batches are joined where they have proved much smaller than was feared.
    for some in gather(batches, decoded_bytes, limit // 4):
        yield pa.concat_batches(some) if len(some) > 1 else some[0]


def _side_by_side(slabs: Iterable[Iterator[Any]]) -> Iterator[Any]:
    """Join the batches of slabs that are read one after the other, by way of a scratch file."""
    with ScratchFile() as scratch:
        parked = [[scratch.append(_serialized(batch)) for batch in slab] for slab in slabs]
        for same_rows in zip(*parked, strict=True):
            buffers = (pa.py_buffer(scratch.read(one)) for one in same_rows)
            pieces = [pa.ipc.open_stream(buffer).read_next_batch() for buffer in buffers]
            arrays = [array for piece in pieces for array in piece.columns]
            names = [name for piece in pieces for name in piece.schema.names]
            yield pa.RecordBatch.from_arrays(arrays, names)


def _serialized(batch: Any) -> Any:
    """A batch as an Arrow stream, with its dictionaries and without the file's metadata."""
    sink, batch = pa.BufferOutputStream(), batch.replace_schema_metadata(None)
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    return sink.getvalue()
