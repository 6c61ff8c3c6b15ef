"""Two formats that the package does not know: one with Arrow types, and one that is only read."""

import json

import polars as pl
import pyarrow as pa

from normcli.tables.formats.arrow.reader import ArrowReader
from normcli.tables.formats.arrow.writer import ArrowWriter
from normcli.tables.formats.frames.reader import FrameReader

MAGIC = b"\x00TOY"


def content(opened):
    with opened:
        return b"".join(iter(lambda: opened.read(1 << 16), b""))


def loads(data):
    return pa.ipc.open_stream(data.removeprefix(MAGIC)).read_all()


class ToyReader(ArrowReader):
    def __init__(self, opened, *_):
        self._table = loads(content(opened))
        super().__init__(opened.source.label, self._table.schema)

    def record_batches(self, columns):
        return iter(self._table.select(columns).to_batches())


class ToyWriter(ArrowWriter):
    def write_tables(self, tables, output):
        table, sink = pa.concat_tables(tables), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table)
        output.write(MAGIC + sink.getvalue().to_pybytes())


class SheetReader(FrameReader):
    def __init__(self, opened, *_):
        super().__init__(pl.DataFrame(json.loads(content(opened))))
        self.label = opened.source.label
