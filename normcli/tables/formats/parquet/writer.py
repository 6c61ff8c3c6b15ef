"""Writing Parquet with PyArrow, which keeps every type of an untouched column."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from normcli.batching import gather, peek
from normcli.errors import DataError, option, quoted
from normcli.limits import SIZES
from normcli.storage.output import Output
from normcli.tables.formats.arrow.types import (
    is_native,
    leaf_arrays,
    leaf_types,
    map_leaves,
    without_views,
)
from normcli.tables.formats.arrow.writer import ArrowWriter
from normcli.tables.formats.parquet.logical_types import KEPT_TYPES, require_types, utc_times
from normcli.tables.formats.parquet.reader import ARROW_SCHEMA, ParquetReader
from normcli.tables.formats.reader import Reader
from normcli.tables.formats.writer import Chunks, OutputTable

# A wide table gets larger row groups, since the footer grows with each column of each group.
_BYTES_PER_COLUMN = 8 << 10
_ARRAY_OVERHEAD = 512  # so that tiny batches count for the memory that they hold
_DICTIONARY_BYTES = 256 << 10
_BUFFER_BYTES = 64 << 10
_SAMPLE_ROWS, _MOST_TRIED = 1 << 14, 200
# At this level zstd passes over noise at the speed of a copy, and still shrinks later repeats.
_QUICK_LEVEL, _WORTH_COMPRESSING = -5, 0.953


class ParquetWriter(ArrowWriter):
    def __init__(self, table: OutputTable) -> None:
        super().__init__(table)
        # PyArrow writes all of a file's times of day in one way, and all its timestamps too.
        self._utc_times: dict[bool, str] = {}
        self._as_int96 = False
        if isinstance(first := table.first, ParquetReader):
            self._utc_times = utc_times(first.parquet_schema)
            if count := len(first.int96_leaves):
                leaves = leaf_types(pa.struct(self.declared))
                timestamps = list(filter(pa.types.is_timestamp, leaves))
                self._as_int96 = timestamps == [pa.timestamp("ns")] * count

    def admit(self, file: Reader) -> None:
        if not isinstance(file, ParquetReader):
            return
        require_types(file.parquet_schema, file.label, KEPT_TYPES)
        if len(times := self._utc_times | utc_times(file.parquet_schema)) > 1:
            raise DataError(
                f"{file.label}: column {quoted(times[True])} is TIMETZ and {quoted(times[False])} "
                "is TIME, which normcli cannot write to one file; give them one type, or cast one "
                "to text"
            )

    def write_tables(self, tables: Iterator[Any], output: Output) -> None:
        usual = SIZES.batch_bytes
        wanted = min(max(usual, len(self.table.names) * _BYTES_PER_COLUMN), 5 * usual // 2)
        groups = _row_groups(tables, wanted)
        group, encoded = next(groups), Chunks()
        self._require_storable(group)
        categories = _Categories(_plain_categories(self.declared or group.schema), group.schema)
        file = pa.output_stream(encoded, buffer_size=_BUFFER_BYTES)  # or each column is a write
        with file, self._start(file, group) as writer:
            while group is not None:
                writer.write_table(group)
                categories.add(group)
                del group  # or it would stay while the next one gathers
                output.writelines(encoded.take())
                group = next(groups, None)
            writer.add_key_value_metadata(categories.footer_entry())
        output.writelines(encoded.take())  # the footer, which a failed run never writes

    def _require_storable(self, first: Any) -> None:
        """Refuse a column of a type that Parquet lacks, such as a union or an interval."""
        for at, field in enumerate(first.schema):
            try:
                if not is_native(field.type):
                    pq.write_table(first.select([at])[:1], pa.MockOutputStream())
            except (pa.ArrowException, OSError):
                raise DataError(
                    f"{self.table.first.label}: Parquet cannot hold the type {field.type} of the "
                    f"column {quoted(field.name)}; pass {option('to', 'arrow')}"
                ) from None

    def _start(self, file: Any, first: Any) -> Any:
        """PyArrow's writer. It fixes each column's encoding at once, so the `first` rows decide."""
        columns = dict(zip(first.column_names, first))
        repeating = [name for name, cells in columns.items() if _repeats(cells)]
        varied = columns.keys() - repeating
        floats = [n for n, x in columns.items() if n in varied and pa.types.is_floating(x.type)]
        step = 1 + len(floats) // _MOST_TRIED  # in a wide table, a column stands for its neighbours
        noise = [_is_noise(columns[name]) for name in floats[::step]]
        return pq.ParquetWriter(
            file,
            _with_text_metadata(first.schema),
            compression="zstd",
            compression_level={n: _QUICK_LEVEL for at, n in enumerate(floats) if noise[at // step]},
            use_dictionary=repeating,
            # Where later rows stop repeating, PyArrow gives up the dictionary at this size.
            dictionary_pagesize_limit=_DICTIONARY_BYTES,
            write_batch_size=1 << 14,
            write_time_adjusted_to_utc=True in self._utc_times,
            use_deprecated_int96_timestamps=self._as_int96,
        )


class _Categories:
    """Counts categories, so that the footer can declare the input's narrow indices where they do.

    Parquet itself stores no index type. A reader fails if the declared one is too narrow.
    """

    def __init__(self, declared: Any, wide: Any) -> None:
        self._declared, self._wide = declared, wide
        self._narrow = {
            at
            for at, as_declared in enumerate(declared.types)
            if as_declared != wide.field(at).type
        }
        self._seen: dict[tuple[int, int], set[Any]] = defaultdict(set)

    def add(self, table: Any) -> None:
        self._narrow = {at for at in self._narrow if self._still_fits(at, table.column(at))}

    def _still_fits(self, column: int, cells: Any) -> bool:
        types = leaf_types(self._declared.field(column).type)
        for chunk in cells.chunks:
            for leaf, (dtype, array) in enumerate(zip(types, leaf_arrays(chunk))):
                if pa.types.is_dictionary(dtype):
                    seen = self._seen[column, leaf]
                    seen.update(array.dictionary.to_pylist())
                    if len(seen) > min(np.iinfo(str(dtype.index_type)).max, 1 << 16):
                        return False
        return True

    def footer_entry(self) -> dict[bytes, bytes]:
        """The Arrow schema that a reader is to restore."""
        pairs = enumerate(zip(self._declared, self._wide))
        fields = [as_declared if at in self._narrow else wide for at, (as_declared, wide) in pairs]
        return {ARROW_SCHEMA: b64encode(pa.schema(fields, self._wide.metadata).serialize())}


def _plain_categories(schema: Any) -> Any:
    """PyArrow cannot write categories whose text is a view, as that of Polars' is."""

    def plain(leaf: Any) -> Any:
        return without_views(leaf) if pa.types.is_dictionary(leaf) else leaf

    types = schema.types
    for at in (at for at, dtype in enumerate(types) if not is_native(dtype)):
        schema = schema.set(at, schema.field(at).with_type(map_leaves(types[at], plain)))
    return schema


def _with_text_metadata(schema: Any) -> Any:
    """A footer's own entries must be UTF-8. The Arrow schema in it holds the others."""
    entries = (schema.metadata or {}).items()
    return schema.with_metadata(
        {k: v for k, v in entries if (k + v).decode(errors="ignore").encode() == k + v}
    )


def _row_groups(tables: Iterator[Any], wanted: int) -> Iterator[Any]:
    """Tables of one schema, joined until they hold the `wanted` bytes."""
    first, tables = peek(tables)
    schema = _plain_categories(first.schema)
    if schema != first.schema:
        tables = (table.cast(schema) for table in tables)
    # PyArrow takes long to measure a column, so it is asked only where the type does not tell.
    fixed = {at: t.bit_width for at, t in enumerate(schema.types) if pa.types.is_primitive(t)}
    varying = [at for at in range(len(schema)) if at not in fixed]
    row_bits = sum(fixed.values())

    def held_bytes(table: Any) -> int:
        cells = table.num_rows * row_bits // 8 + table.select(varying).nbytes
        return int(cells + len(schema) * _ARRAY_OVERHEAD)

    return map(pa.concat_tables, gather(tables, held_bytes, wanted))


def _repeats(cells: Any) -> bool:
    """Whether a dictionary suits a column. Hashing distinct values is slow and enlarges a file."""
    if pa.types.is_nested(cells.type):
        return False
    if not is_native(cells.type):
        return True
    return 4 * pl.Series(cells).n_unique() <= len(cells)


def _is_noise(cells: Any) -> bool:
    """Whether compression would shrink a column of floats by only a few percent."""
    sample = pl.Series(cells[:_SAMPLE_ROWS]).drop_nulls().to_numpy()
    return bool(len(pa.compress(sample, "zstd")) > _WORTH_COMPRESSING * sample.nbytes > 0)
