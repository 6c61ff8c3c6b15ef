"""Writing Parquet with PyArrow, which keeps every type of an untouched column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from normcli.formats.arrow_types import is_native, metadata_to_keep
from normcli.formats.batch import Batch, slot
from normcli.formats.parquet.inferred_types import with_inferred_types
from normcli.formats.parquet.kept_types import retyped
from normcli.formats.parquet.logical_types import utc_times
from normcli.formats.parquet.reader import ParquetReader
from normcli.formats.reader import Reader
from normcli.formats.writer import Chunks, Writer
from normcli.storage.output import Output
from normcli.threads import behind

# A wide table gets larger row groups, since the footer grows with each column of each group.
_ROW_GROUP_BYTES, _BYTES_PER_COLUMN, _MOST_ROW_GROUP_BYTES = 16 << 20, 4 << 10, 32 << 20
_ARROW_TYPES = {"Float64": pa.float64(), "Float32": pa.float32(), "Int8": pa.int8()}
_ARRAY_OVERHEAD = 512  # so that tiny batches count for the memory that they hold
_DICTIONARY_BYTES = 256 << 10
_BUFFER_BYTES = 64 << 10
_SAMPLE_ROWS = 1 << 14
# At this level zstd passes over noise at the speed of a copy, and still shrinks later repeats.
_QUICK_LEVEL, _WORTH_COMPRESSING = -5, 0.953


def parquet_writer(
    source: Reader, names: Mapping[int, str], floats: Mapping[str, pl.DataType], keys: Sequence[int]
) -> Writer:
    """The writer of a table whose first file is `source`. `floats` types the changed slots."""
    if isinstance(source, ParquetReader):
        return _FromParquet(source, names, floats)
    return _FromText(names, floats, {slot(column) for column in keys})


@dataclass(frozen=True)
class _FromParquet:
    """Untouched columns go from PyArrow's reader to its writer, in the input's types."""

    source: ParquetReader
    names: Mapping[int, str]
    floats: Mapping[str, pl.DataType]

    def encode(self, batch: Batch, changed: dict[str, pl.Series]) -> list[Any]:
        converted = pl.DataFrame([*changed.values()]).rechunk().to_arrow()
        arrays = batch.arrow | dict(zip(changed, converted.columns))
        slots = map(slot, self.names)
        return [arrays[name] if name in arrays else batch.frame[name].to_arrow() for name in slots]

    def write(self, pieces: Iterator[list[Any]], output: Output) -> None:
        pieces = chain([next(pieces)], pieces)  # reading settles the unit of int96 times
        schema = self._schema()
        tables = (pa.Table.from_arrays(arrays, schema=schema) for arrays in pieces)
        _write_tables(tables, output, any(utc_times(self.source.parquet_schema).values()))

    def _schema(self) -> Any:
        """The input's schema and the columns of its folders, with floats for what is changed."""
        given, fields, changed = self.source.schema, [], []
        for column, name in self.names.items():
            field = given.field(column) if column < len(given) else pa.field(name, pa.string())
            if slot(column) in self.floats:
                field = retyped(field, _ARROW_TYPES[str(self.floats[slot(column)])])
                changed.append(name)
            fields.append(field.with_nullable(True))
        return pa.schema(fields, metadata_to_keep(pa.schema(fields, given.metadata), changed))


@dataclass(frozen=True)
class _FromText:
    """Untouched columns get the narrowest type that gives their text back."""

    names: Mapping[int, str]
    floats: Mapping[str, pl.DataType]
    keys: set[str]

    def encode(self, batch: Batch, changed: dict[str, pl.Series]) -> pl.DataFrame:
        columns = batch.frame.to_dict() | changed
        return pl.DataFrame([columns[slot(column)] for column in self.names])

    def write(self, pieces: Iterator[pl.DataFrame], output: Output) -> None:
        frames = with_inferred_types(pieces, self.floats, self.keys)
        names = list(self.names.values())
        _write_tables((frame.to_arrow().rename_columns(names) for frame in frames), output)


def _write_tables(tables: Iterator[Any], output: Output, in_utc: bool = False) -> None:
    """Write a file. PyArrow fixes each column's encoding at the start, so the first rows decide."""
    groups = _row_groups(tables)
    first = next(groups)
    columns, encoded = dict(zip(first.column_names, first)), Chunks()
    # PyArrow encodes on one thread only, so another does the writing.
    with behind(output.writelines) as write:
        with (
            # A wide table is many small writes.
            pa.output_stream(encoded, buffer_size=_BUFFER_BYTES) as file,
            pq.ParquetWriter(
                file,
                first.schema,
                compression="zstd",
                compression_level={
                    name: _QUICK_LEVEL for name, cells in columns.items() if _is_noise(cells)
                },
                use_dictionary=[name for name, cells in columns.items() if _repeats(cells)],
                # Where later rows stop repeating, PyArrow gives up the dictionary at this size.
                dictionary_pagesize_limit=_DICTIONARY_BYTES,
                write_batch_size=1 << 14,
                write_time_adjusted_to_utc=in_utc,
            ) as writer,
        ):
            writer.write_table(first)
            del first, columns
            write(encoded.take())
            for group in groups:
                writer.write_table(group)
                del group  # or it would stay while the next one gathers
                write(encoded.take())
        write(encoded.take())  # the footer, which a failed run never writes


def _repeats(cells: Any) -> bool:
    """Whether a dictionary suits a column. Hashing distinct values is slow and enlarges a file."""
    if pa.types.is_nested(cells.type):
        return False
    if not is_native(cells.type):
        return True
    return 4 * pl.Series(cells).n_unique() <= len(cells)


def _is_noise(cells: Any) -> bool:
    """Whether a column holds floats that compression would shrink by only a few percent."""
    if not pa.types.is_floating(cells.type):
        return False
    sample = pl.Series(cells[:_SAMPLE_ROWS]).drop_nulls().to_numpy()
    return bool(len(pa.compress(sample, "zstd")) > _WORTH_COMPRESSING * sample.nbytes > 0)


def _row_groups(tables: Iterator[Any]) -> Iterator[Any]:
    """The tables, with small ones joined."""
    waiting, size = [], 0
    for table in tables:
        waiting.append(table)
        size += table.nbytes + sum(cells.num_chunks for cells in table) * _ARRAY_OVERHEAD
        wanted = max(_ROW_GROUP_BYTES, table.num_columns * _BYTES_PER_COLUMN)
        if size >= min(wanted, _MOST_ROW_GROUP_BYTES):
            yield pa.concat_tables(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_tables(waiting)
