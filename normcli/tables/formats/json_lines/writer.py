"""Writing JSON lines. A record that was read as one keeps every field that has not changed."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO, cast

import polars as pl
import pyarrow as pa
from pydantic_core import from_json, to_json

from normcli.errors import DataError, option, quoted
from normcli.storage.extensions import codec_of
from normcli.storage.output import Output
from normcli.tables.formats.arrow.types import leaf_arrays, leaf_types, to_polars
from normcli.tables.formats.arrow.writer import ArrowWriter
from normcli.tables.formats.batch import Batch
from normcli.tables.formats.json_lines.reader import LINES, JsonLinesReader
from normcli.tables.formats.reader import Reader
from normcli.tables.formats.writer import Chunks, OutputTable, compressed


class JsonLinesWriter(ArrowWriter):
    """The columns of any other format get the types that they would have in Parquet."""

    has_schema = False

    def __init__(self, table: OutputTable) -> None:
        super().__init__(table)
        self.keeps_records = isinstance(table.first, JsonLinesReader)

    def admit(self, file: Reader) -> None:
        if isinstance(file, JsonLinesReader):
            file.carries_lines = "always" if self.table.moves_rows else "unless typed"

    def encode(self, batch: Batch, changed: dict[str, pl.Series]) -> Any:
        if not self.keeps_records:
            return super().encode(batch, changed)
        for name, cells in changed.items():
            self._require_finite(self.table.names[name], cells.to_arrow())
        if LINES in batch.arrow:
            return self._with_changes(batch, changed)
        columns = batch.frame.to_dict() | changed
        return _as_lines(
            pl.DataFrame({key: columns[name] for name, key in self.table.names.items()})
        )

    def _with_changes(self, batch: Batch, changed: dict[str, pl.Series]) -> list[bytes]:
        """The lines of rows that their columns do not describe in full."""
        names, inputs = self.table.names, set(self.table.first.names)
        records = list(map(from_json, batch.arrow[LINES].to_pylist()))
        for name, key in names.items():
            if name in changed or key not in inputs:
                cells = changed[name] if name in changed else batch.frame[name]
                for record, value in zip(records, _values(cells)):
                    if value is not None or key in record:
                        record[key] = value
        if self.table.is_selection:
            records = [{key: record.get(key) for key in names.values()} for record in records]
        for key in inputs.difference(names.values()):
            for record in records:
                record.pop(key, None)
        return [b"\n".join([*map(to_json, records), b""])]

    def write(self, pieces: Iterator[Any], output: Output) -> None:
        if self.keeps_records:
            self._write_texts(pieces, output)
        else:
            super().write(pieces, output)

    def write_tables(self, tables: Iterator[Any], output: Output) -> None:
        frames = (pl.DataFrame(map(self._cells, one.column_names, one.columns)) for one in tables)
        self._write_texts(map(_as_lines, frames), output)

    def _write_texts(self, texts: Iterator[list[bytes]], output: Output) -> None:
        with compressed(output, codec_of(self.table.path)) as file:
            for text in chain.from_iterable(texts):
                file.write(text)

    def _cells(self, name: str, column: Any) -> pl.Series:
        """A column in a type that Polars writes as JSON."""
        array = column.combine_chunks()
        cells = pl.Series(name, array) if _is_plain(array.type) else to_polars(name, array, False)
        if not _is_plain(array.type) and cells.dtype.base_type() in (pl.Binary, pl.List):
            raise self._refusal(f"the type {array.type} of the column {quoted(name)}")
        self._require_finite(name, array)
        return cells

    def _require_finite(self, name: str, array: Any) -> None:
        for leaf in leaf_arrays(array):
            if pa.types.is_floating(leaf.type) and pl.Series(leaf).is_infinite().any():
                raise self._refusal(f"the infinite values of the column {quoted(name)}")

    def _refusal(self, what: str) -> DataError:
        label = self.table.first.label
        return DataError(f"{label}: JSON cannot hold {what}; pass {option('to', 'parquet')}")


def _as_lines(frame: pl.DataFrame) -> list[bytes]:
    frame.write_ndjson(cast(BinaryIO, chunks := Chunks()))
    return chunks.take()


def _is_plain(dtype: Any) -> bool:
    """Whether a type is made of structs and lists of what JSON has a value for."""
    is_ = pa.types
    tests = (
        is_.is_integer, is_.is_floating, is_.is_boolean, is_.is_null, is_.is_string,
        is_.is_large_string, is_.is_string_view,
    )  # fmt: skip
    is_held = not re.search(r"(union|list_view|run_end_encoded)<|map<(?!\w*string)", str(dtype))
    return is_held and all(any(test(leaf) for test in tests) for leaf in leaf_types(dtype))


def _values(cells: pl.Series) -> list[Any]:
    """A Float32 has its shortest digits, and not those of the nearest Float64."""
    return (
        cells.cast(pl.String).cast(pl.Float64) if cells.dtype == pl.Float32 else cells
    ).to_list()
