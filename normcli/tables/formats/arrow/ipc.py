"""Arrow IPC, in its two forms: the stream, and the file (Feather), which adds a footer."""

import io
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from normcli.batching import gather, peek
from normcli.errors import PLACE, Finding, Place
from normcli.options import ReadOptions
from normcli.storage.foreign import refuse_foreign
from normcli.storage.output import Output
from normcli.storage.scratch import ScratchFile
from normcli.storage.streams import OpenSource
from normcli.tables.formats.arrow.reader import ArrowReader, seekable
from normcli.tables.formats.arrow.reordering import movable
from normcli.tables.formats.arrow.types import decoded_bytes, map_leaves, without_views
from normcli.tables.formats.arrow.writer import ArrowWriter
from normcli.tables.formats.reader import Review, batch_bytes
from normcli.tables.formats.writer import Chunks


class IpcReader(ArrowReader):
    """Reads either form, whatever the file's name. It holds one stored batch at a time."""

    def __init__(self, opened: OpenSource, _: ReadOptions, live: bool) -> None:
        refuse_foreign(opened.source, opened.start)
        self.label, self._opened = opened.source.label, opened
        self._findings: list[Finding] = []
        self._file = seekable(opened) if opened.start.startswith(b"ARROW1") else None
        with self.reporting_damage():
            if self._file:
                super().__init__(self.label, pa.ipc.open_file(self._file).schema)
            else:
                schema, self._piped = self._open_stream(opened, live)
                super().__init__(self.label, schema)

    def record_batches(self, columns: Sequence[int]) -> Iterator[Any]:
        with self.reporting_damage():
            if self._file:
                options = pa.ipc.IpcReadOptions(included_fields=sorted(columns))
                file = pa.ipc.open_file(self._file, options=options)
                yield from _resized(self._stored(file), len(columns))
            else:
                for batch in self._streamed():
                    self.bytes_per_row = batch.nbytes / batch.num_rows
                    yield batch.select(columns)

    def _stored(self, file: Any) -> Iterator[Any]:
        share = (self._opened.source.size or 0) / max(1, file.num_record_batches)
        for batch in map(file.get_batch, range(file.num_record_batches)):
            self.bytes_per_row = share / max(1, batch.num_rows)
            yield batch

    def _streamed(self) -> Iterator[Any]:
        if self._opened.is_pipe:
            yield from chain(self._first_piped, self._piped)
        else:
            with OpenSource(self._opened.source) as again:
                yield from self._open_stream(again)[1]

    @cached_property
    def _first_piped(self) -> list[Any]:
        """The first batch of a pipe, if it has one, which `head` and the one pass both need."""
        first = next(self._piped, None)
        return [] if first is None else [first]

    def _open_stream(self, opened: OpenSource, live: bool = False) -> tuple[Any, Iterator[Any]]:
        """The schema of an IPC stream, and its rows in batches of the usual size."""
        stream = pa.ipc.open_stream(source := _WholeReads(opened))

        def stored() -> Iterator[Any]:
            yield from stream
            if source.has_ended:
                message = f"no-end-mark ({PLACE} lacks a stream's last bytes); it may be cut off"
                place = Place(self.label)
                self._findings[:] = [Finding("no-end-mark", message, level="stop", place=place)]
            elif opened.read(1):
                raise ValueError("more follows the end of the stream")

        return stream.schema, _resized(stored(), len(stream.schema), live)

    def review(self) -> Review:
        return Review(self._findings)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._opened.close()


class _WholeReads(io.RawIOBase):
    """A source that gives all the bytes asked for, or at its end none."""

    def __init__(self, opened: OpenSource) -> None:
        self._opened, self.has_ended = opened, False

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        pieces: list[bytes] = []
        while size > 0 and not self.has_ended:
            pieces.append(piece := self._opened.read(size))
            size, self.has_ended = size - len(piece), not piece
        if self.has_ended and any(pieces):
            raise EOFError("it ends inside a message")
        return b"".join(pieces)


def _resized(batches: Iterable[Any], width: int, live: bool = False) -> Iterator[Any]:
    """The rows in batches of about `batch_bytes`. If `live`, none waits for a later one."""
    limit = batch_bytes(width)
    pieces = (piece for batch in batches for piece in _cut(batch, limit))
    for some in gather(pieces, decoded_bytes, 0 if live else limit // 4):
        with suppress(pa.ArrowException):  # their categories may be too many for one index
            some = [pa.concat_batches(some)] if len(some) > 1 else some
        yield from some


def _cut(batch: Any, limit: int) -> Iterator[Any]:
    batch.validate()
    height = batch.num_rows
    step = max(1, height * limit // max(1, decoded_bytes(batch)))
    for start in range(0, height, step):
        # A copy, since a slice would count for, and hold on to, the whole.
        yield batch if step >= height else pa.concat_batches([batch[start : start + step]])


class IpcStreamWriter(ArrowWriter):
    def write_tables(self, tables: Iterator[Any], output: Output) -> None:
        _write(pa.ipc.new_stream, tables, output)


class IpcFileWriter(ArrowWriter):
    """Writes the file form, except into a pipe on standard output, where a stream can flow."""

    def write_tables(self, tables: Iterator[Any], output: Output) -> None:
        if self.table.path == "-" and not stat.S_ISREG(os.fstat(1).st_mode):
            _write(pa.ipc.new_stream, tables, output)
        else:
            _write(pa.ipc.new_file, _with_fixed_categories(tables, self.declared), output)


def _write(start: Any, tables: Iterator[Any], output: Output) -> None:
    table, encoded = next(tables), Chunks()
    with start(encoded, table.schema) as writer:
        while table is not None:
            writer.write_table(table)
            output.writelines(encoded.take())
            table = next(tables, None)
    output.writelines(encoded.take())  # the end, which a failed run never writes


def _with_fixed_categories(tables: Iterator[Any], declared: Any) -> Iterator[Any]:
    """The tables with one list of categories for each column, as the file form demands.

    The last row may bring a new one, so the rows wait on disk. Nested categories become values.
    """
    table, tables = peek(tables)
    schema = pa.schema(map(_without_nested_categories, table.schema), table.schema.metadata)
    tables = (_in_schema(one, schema) for one in tables)
    categories = {
        at: _entries(pa.nulls(0, dtype))
        for at, dtype in enumerate(schema.types)
        if pa.types.is_dictionary(dtype)
    }
    if not categories:
        yield from tables
        return
    with ScratchFile() as scratch:
        parked = []
        for table in tables:
            for at, known in categories.items():
                in_chunks = map(_entries, table.column(at).chunks)
                categories[at] = pa.concat_arrays([known, *in_chunks]).unique()
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), schema) as stream:
                stream.write_table(table)
            parked.append(scratch.append(sink.getvalue()))
        for rows in parked:
            table = pa.ipc.open_stream(pa.py_buffer(scratch.read(rows))).read_all()
            for at, known in categories.items():
                field = (declared or schema).field(at)
                if len(known) > np.iinfo(str(field.type.index_type)).max:
                    field = schema.field(at)
                chunks = [_recoded(chunk, known, field.type) for chunk in table.column(at).chunks]
                table = table.set_column(at, field, pa.chunked_array(chunks, field.type))
            yield table


def _in_schema(table: Any, schema: Any) -> Any:
    for at, (field, dtype) in enumerate(zip(schema, table.schema.types)):
        if field.type != dtype:
            table = table.set_column(at, field, movable(table.column(at)).cast(field.type))
    return table


def _without_nested_categories(field: Any) -> Any:
    def plain(leaf: Any) -> Any:
        return without_views(leaf).value_type if pa.types.is_dictionary(leaf) else leaf

    return field.with_type(map_leaves(field.type, plain)) if field.type.num_fields else field


def _entries(cells: Any) -> Any:
    """The categories of a dictionary array, in a type that PyArrow can search."""
    is_view = pa.types.is_string_view(cells.type.value_type)
    return cells.dictionary.cast(pa.large_string()) if is_view else cells.dictionary


def _recoded(cells: Any, categories: Any, dtype: Any) -> Any:
    """A dictionary array with indices into these categories, which include its own."""
    import pyarrow.compute as pc  # slow to import

    indices = pc.index_in(_entries(cells), categories).take(cells.indices).cast(dtype.index_type)
    categories = categories.cast(dtype.value_type)
    return pa.DictionaryArray.from_arrays(indices, categories, ordered=dtype.ordered)
