"""Writing Parquet, with untouched columns in the types that they came in."""

import base64
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from normcli.errors import DataError, quoted
from normcli.formats.arrow_types import is_native, kind_of, list_like, metadata_to_keep
from normcli.formats.batch import Batch, slot
from normcli.formats.parquet.inferred_types import InferredTypes
from normcli.formats.parquet.logical_types import refuse_lost_types, utc_times
from normcli.formats.parquet.reader import ParquetReader
from normcli.formats.reader import Reader
from normcli.storage.output import Output
from normcli.storage.sources import temporary_files
from normcli.tables.pipeline import Finisher, as_lazy
from normcli.tables.table import Table

_GROUP_CELLS = 2 << 20
_FIELD_ID = "PARQUET:field_id"


def same_types(
    table: Table, carried: Sequence[int], form: str, narrowed: Sequence[int]
) -> Callable[[Reader, list[int]], None]:
    """A check that each file can give up its untouched columns, in the first file's types.

    The `narrowed` columns are scaled, and written as Float32 if the first file has them so.
    """

    scaled = set(narrowed)

    def check(part: Reader, positions: list[int]) -> None:
        assert isinstance(part, ParquetReader) and isinstance(table.first, ParquetReader)
        refuse_lost_types(part.parquet_schema, table.first.parquet_schema, part.label, form)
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
        untouched = [name for name in slots if name not in finisher.types]
        frames = _with_inferred_types(frames, untouched, finisher.keys)
    metadata = None
    if isinstance(table.first, ParquetReader):
        finished = finisher(first.frame.clear().lazy()).select(slots).collect().to_arrow().schema
        schema = _schema(table.first.schema, table.names, finished, finisher)
        # Polars also makes the items of every list nullable, and drops field ids.
        native = all(is_native(dtype) and "not null" not in str(dtype) for dtype in schema.types)
        if not native or _FIELD_ID in schema.to_string(show_schema_metadata=False):
            in_utc = any(utc_times(table.first.parquet_schema).values())
            _write_with_arrow(batches, finisher, schema, output, in_utc)
            return
        metadata = {k.decode(): v.decode() for k, v in (schema.metadata or {}).items()}
        # Readers restore types such as string, against Polars' large_string, from this key.
        metadata["ARROW:schema"] = base64.b64encode(schema.serialize()).decode()
    query = finisher(as_lazy(frames)).select(named)
    query.sink_parquet(output, metadata=metadata, row_group_size=rows)  # type: ignore[call-overload]


def _with_inferred_types(
    frames: Iterator[pl.DataFrame], slots: list[str], keys: set[str]
) -> Iterator[pl.DataFrame]:
    """A column's last cell may decide its type, so the rows wait on disk."""
    if not slots:
        yield from frames
        return
    types, sizes = InferredTypes(slots, keys), []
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
            field = _retyped(field, finished.field(column).type)
            changed.append(name)
        fields.append(field)
    return pa.schema(fields, metadata_to_keep(pa.schema(fields, source.metadata), changed))


def _retyped(field: Any, dtype: Any) -> Any:
    """A field of a new type, which keeps its id and that of a list's items."""
    if pa.types.is_nested(dtype):
        dtype = list_like(field.type, _retyped(field.type.value_field, dtype.value_type))
    field_id = (field.metadata or {}).get(_FIELD_ID.encode())
    return pa.field(field.name, dtype, metadata=field_id and {_FIELD_ID: field_id})


def _write_with_arrow(
    batches: Iterator[Batch], finisher: Finisher, schema: Any, output: Output, in_utc: bool
) -> None:
    """The slower way, for types that Polars would change: those columns go around it."""
    plain = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(
        output, schema, compression="zstd", use_dictionary=plain, write_time_adjusted_to_utc=in_utc
    ) as writer:
        for batch in batches:
            frame = finisher(batch.frame.lazy()).collect()
            arrays = [
                batch.arrow[name]
                if name in batch.arrow and name not in finisher.types
                else frame.get_column(name).to_arrow()
                for name in map(slot, range(len(schema)))
            ]
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
