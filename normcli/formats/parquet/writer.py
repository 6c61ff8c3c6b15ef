"""Writing Parquet with PyArrow, which keeps every type of an untouched column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from normcli.formats.arrow_types import metadata_to_keep
from normcli.formats.batch import Batch, slot
from normcli.formats.parquet.inferred_types import with_inferred_types
from normcli.formats.parquet.kept_types import retyped
from normcli.formats.parquet.logical_types import utc_times
from normcli.formats.parquet.reader import ParquetReader
from normcli.formats.reader import Reader
from normcli.formats.writer import Writer
from normcli.storage.output import Output

_ROW_GROUP_BYTES = 16 << 20


def parquet_writer(
    source: Reader, names: Sequence[str], floats: Mapping[str, pl.DataType], keys: Sequence[int]
) -> Writer:
    """The writer of a table whose first file is `source`. `floats` types the changed slots."""
    if isinstance(source, ParquetReader):
        return _FromParquet(source, names, floats)
    return _FromText(names, floats, {slot(column) for column in keys})


@dataclass(frozen=True)
class _FromParquet:
    """Untouched columns go from PyArrow's reader to its writer, in the input's types."""

    source: ParquetReader
    names: Sequence[str]
    floats: Mapping[str, pl.DataType]

    def encode(self, batch: Batch, changed: dict[str, pl.Series]) -> list[Any]:
        arrays = batch.arrow | {name: cells.to_arrow() for name, cells in changed.items()}
        slots = map(slot, range(len(self.names)))
        return [arrays[name] if name in arrays else batch.frame[name].to_arrow() for name in slots]

    def write(self, pieces: Iterator[list[Any]], output: Output) -> None:
        pieces = chain([next(pieces)], pieces)  # reading settles the unit of int96 times
        schema = self._schema()
        tables = (pa.Table.from_arrays(arrays, schema=schema) for arrays in pieces)
        _write_tables(tables, output, any(utc_times(self.source.parquet_schema).values()))

    def _schema(self) -> Any:
        """The input's schema and the columns of its folders, with floats for what is changed."""
        given = self.source.schema
        fields = [field.with_nullable(True) for field in given]
        fields += [pa.field(name, pa.string()) for name in self.names[len(given) :]]
        changed = [column for column in range(len(fields)) if slot(column) in self.floats]
        for column in changed:
            narrow = self.floats[slot(column)] == pl.Float32
            fields[column] = retyped(fields[column], pa.float32() if narrow else pa.float64())
        names = [self.names[column] for column in changed]
        return pa.schema(fields, metadata_to_keep(pa.schema(fields, given.metadata), names))


@dataclass(frozen=True)
class _FromText:
    """Untouched columns get the narrowest type that gives their text back."""

    names: Sequence[str]
    floats: Mapping[str, pl.DataType]
    keys: set[str]

    def encode(self, batch: Batch, changed: dict[str, pl.Series]) -> pl.DataFrame:
        return pl.DataFrame(list((batch.frame.to_dict() | changed).values()))

    def write(self, pieces: Iterator[pl.DataFrame], output: Output) -> None:
        frames = with_inferred_types(pieces, self.floats, self.keys)
        _write_tables((frame.to_arrow().rename_columns(self.names) for frame in frames), output)


def _write_tables(tables: Iterator[Any], output: Output, in_utc: bool = False) -> None:
    groups = _row_groups(tables)
    first = next(groups)
    with pq.ParquetWriter(
        output,
        first.schema,
        compression="zstd",
        use_dictionary=[f.name for f in first.schema if not pa.types.is_floating(f.type)],
        write_time_adjusted_to_utc=in_utc,
    ) as writer:
        for group in chain([first], groups):
            writer.write_table(group)


def _row_groups(tables: Iterator[Any]) -> Iterator[Any]:
    """The tables, with small ones joined."""
    waiting, size = [], 0
    for table in tables:
        waiting.append(table)
        size += table.nbytes
        if size >= _ROW_GROUP_BYTES:
            yield pa.concat_tables(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_tables(waiting)
