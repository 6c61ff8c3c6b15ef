"""Writing Parquet, with untouched columns in the types that they came in."""

import base64
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from normcli.errors import DataError, quoted
from normcli.tables.arrow_types import is_native, kind_of, true_notes
from normcli.tables.batch import Batch, Part, slot
from normcli.tables.natural import NaturalTypes
from normcli.tables.output import Output
from normcli.tables.parquet_part import ParquetPart
from normcli.tables.pipeline import Finisher, as_lazy
from normcli.tables.sources import temporary_files
from normcli.tables.table import Table

_GROUP_CELLS = 2 << 20


def same_types(
    table: Table, carried: Sequence[int], form: str, narrowed: Sequence[int]
) -> Callable[[Part, list[int]], None]:
    """A check that each file can give up its untouched columns, in the first file's types.

    The `narrowed` columns are scaled, and written as Float32 if the first file has them so.
    """

    scaled = set(narrowed)

    def check(part: Part, positions: list[int]) -> None:
        assert isinstance(part, ParquetPart) and isinstance(table.first, ParquetPart)
        part.keep_times()
        for column in (*(carried if form == "parquet" else ()), *narrowed):
            if max(column, positions[column]) >= len(part.names):
                continue
            want, have = (
                table.first.schema.field(column).type,
                part.schema.field(positions[column]).type,
            )
            if column in scaled and want != pa.float32():
                continue
            if have != want and not kind_of(have) == kind_of(want) == "text":
                raise DataError(
                    f"column {quoted(table.names[column])} is {want} in {table.label} but "
                    f"{have} in {part.label}; give it one type, or scale the files one by one"
                )

    return check


def write_parquet(
    table: Table, first: Batch, batches: Iterator[Batch], finisher: Finisher, output: Output
) -> None:
    slots = [slot(column) for column in range(len(table.names))]
    named = [pl.col(name).alias(own) for name, own in zip(slots, table.names)]
    rows = min(max(_GROUP_CELLS // len(slots), 1024), 1 << 17)
    frames: Iterator[pl.DataFrame] = (batch.frame for batch in batches)
    if table.is_text:
        frames = _with_natural_types(frames, [name for name in slots if name not in finisher.types])
    metadata = None
    if isinstance(table.first, ParquetPart):
        finished = finisher(first.frame.clear().lazy()).select(slots).collect().to_arrow().schema
        schema = _schema(table.first.schema, table.names, finished, finisher)
        # Polars also makes the items of every list nullable.
        if not all(is_native(dtype) and "not null" not in str(dtype) for dtype in schema.types):
            _write_with_arrow(batches, finisher, schema, output)
            return
        metadata = {k.decode(): v.decode() for k, v in (schema.metadata or {}).items()}
        # Readers restore types such as string, against Polars' large_string, from this key.
        metadata["ARROW:schema"] = base64.b64encode(schema.serialize()).decode()
    query = finisher(as_lazy(frames)).select(named)
    query.sink_parquet(output, metadata=metadata, row_group_size=rows)  # type: ignore[call-overload]


def _with_natural_types(frames: Iterator[pl.DataFrame], slots: list[str]) -> Iterator[pl.DataFrame]:
    """A column's last cell may decide its type, so the rows wait on disk."""
    if not slots:
        yield from frames
        return
    types, sizes = NaturalTypes(slots), []
    with temporary_files(), tempfile.TemporaryFile() as file:
        for frame in frames:
            types.observe(frame)
            sizes.append(file.write(frame.write_ipc(None).getbuffer()))
        file.seek(0)
        conversions = types.conversions()
        for size in sizes:
            yield pl.read_ipc(file.read(size)).with_columns(conversions)


def _schema(source: Any, names: list[str], finished: Any, finisher: Finisher) -> Any:
    """The input's schema, with the new types of changed columns."""
    fields, changed = [], []
    for column, name in enumerate(names):
        if column >= len(source):
            fields.append(pa.field(name, pa.string()))
            continue
        field = source.field(column).with_nullable(True)
        if slot(column) in finisher.types:
            dtype = finished.field(column).type
            field = pa.field(
                name, pa.list_(dtype.value_type) if pa.types.is_list(field.type) else dtype
            )
            changed.append(name)
        fields.append(field)
    return pa.schema(fields, true_notes(pa.schema(fields, source.metadata), changed))


def _write_with_arrow(
    batches: Iterator[Batch], finisher: Finisher, schema: Any, output: Output
) -> None:
    """The slower way, for types that Polars would change: those columns go around it."""
    plain = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(output, schema, compression="zstd", use_dictionary=plain) as writer:
        for batch in batches:
            frame = finisher(batch.frame.lazy()).collect()
            arrays = [
                batch.arrow[name]
                if name in batch.arrow and name not in finisher.types
                else frame.get_column(name).to_arrow()
                for name in map(slot, range(len(schema)))
            ]
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
