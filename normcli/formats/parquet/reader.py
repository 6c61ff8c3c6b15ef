"""One Parquet file, read by PyArrow: it streams inside a row group and knows every type."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from normcli.errors import DataError, option, quoted
from normcli.formats.arrow_types import kind_of, to_polars
from normcli.formats.batch import Batch, slot
from normcli.formats.parquet.row_groups import Column, decoded_bytes, longest, read_row_group
from normcli.formats.reader import HEAD_BYTES, HEAD_ROWS, Loader, Reader
from normcli.storage.s3 import is_s3, redacted
from normcli.storage.sources import spool
from normcli.storage.streams import OpenSource

# Polars takes any number of these in one call.
_PLAIN_ARRAYS = {
    pa.DoubleArray, pa.FloatArray, pa.Int64Array, pa.Int32Array, pa.Int16Array, pa.Int8Array,
    pa.UInt64Array, pa.UInt32Array, pa.UInt16Array, pa.UInt8Array, pa.BooleanArray, pa.Date32Array,
    pa.StringArray, pa.LargeStringArray, pa.StringViewArray,
}  # fmt: skip


class ParquetReader(Reader):
    def __init__(self, opened: OpenSource) -> None:
        source = opened.source
        self.label = source.label
        self._opened = opened
        self._bytes = source.size or 0
        if opened.is_pipe:  # the footer comes last
            with spool(opened.file, opened.start) as copy:
                self._handle = pa.OSFile(f"/dev/fd/{copy.fileno()}")
        elif source.copy or is_s3(source.path):
            self._handle = opened.file
        else:
            self._handle = pa.OSFile(source.path)
        with self._reporting():
            self._file = self._open("ns")
            self.schema = self._file.schema_arrow
            self.parquet_schema = self._file.schema
            self.names: list[str] = self.schema.names
            index = (self.schema.pandas_metadata or {}).get("index_columns", [])
        self.kinds = ["other" if f.name in index else kind_of(f.type) for f in self.schema]
        metadata = self._file.metadata
        self.row_groups = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
        self._groups = source.row_groups or range(len(self.row_groups))

    def _open(self, int96_unit: str, **more: Any) -> Any:
        return pq.ParquetFile(
            self._handle,
            buffer_size=1 << 14,
            pre_buffer=False,
            coerce_int96_timestamp_unit=int96_unit,
            page_checksum_verification=True,
            **more,
        )

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except DataError:
            raise
        except (OSError, ValueError, pa.ArrowException) as error:
            reason = redacted(str(error)).partition("\n")[0]
            raise DataError(
                f"{self.label}: damaged, cut off or not Parquet ({reason}); "
                f"if it is text, pass {option('format', 'csv')}"
            ) from None

    def keep_times(self) -> None:
        """Choose a unit that holds every int96 time: nanoseconds wrap silently past 2262."""
        old = [leaf for leaf in self.parquet_schema if "96" in leaf.physical_type]
        names = [leaf.path for leaf in old if leaf.path in self.names]
        if not names:
            return
        exact = {"ns": True, "us": True}
        with self._reporting():
            reads = [self._open(unit).iter_batches(columns=names) for unit in ("ns", "us", "ms")]
            for batches in zip(*reads):
                for name in names:
                    ns, us, ms = (
                        np.from_dlpack(b[name].drop_null().view("int64")) for b in batches
                    )
                    exact["ns"] &= bool((ns // 1_000_000 == ms).all())
                    exact["us"] &= bool(((us // 1000 == ms) & (us * 1000 == ns)).all())
                    if not any(exact.values()):
                        raise DataError(
                            f"{self.label}: column {quoted(name)} holds int96 times that no "
                            "timestamp type can keep; write it as TIMESTAMP_MICROS or drop it"
                        )
            self._file = self._open("ns" if exact["ns"] else "us")
            self.schema = self._file.schema_arrow

    def _longest_entry(self, group: int, leaf: int) -> int:
        """The bytes in the longest text of a chunk's dictionary, which comes with its first row."""
        file = self._open("ns", metadata=self._file.metadata, read_dictionary=[leaf])
        array = next(file.reader.iter_batches(1, [group], [leaf], use_threads=False)).column(0)
        while array.type.num_fields or isinstance(array.type, pa.BaseExtensionType):
            if isinstance(array.type, pa.BaseExtensionType):
                array = array.storage
            else:
                array = array.field(0) if pa.types.is_struct(array.type) else array.values
        return longest(array.dictionary) if pa.types.is_dictionary(array.type) else 0

    def _read(self, columns: Iterable[int]) -> Iterator[Any]:
        leaves: dict[str, list[int]] = {self.names[column]: [] for column in columns}
        for leaf, path in enumerate(self._file.reader.column_paths):
            leaves.get(path[0], []).append(leaf)
        with self._reporting():
            # One row group at a time: given several, PyArrow keeps buffers for all of them.
            for group in (group for group in self._groups if self.row_groups[group]):
                chunk = self._file.metadata.row_group(group).column
                wanted = [
                    Column(name, {at: chunk(at) for at in own}) for name, own in leaves.items()
                ]
                yield from read_row_group(self._file, group, wanted, self._longest_entry)

    def _batch(self, arrow: Any, slots: dict[int, str], numeric: set[int], first: int) -> Batch:
        names = [self.names[column] for column in slots]
        arrow = arrow if arrow.schema.names == names else arrow.select(names)
        arrays = dict(zip(slots.values(), arrow.columns))
        converted = {}
        for column, name in slots.items():
            array = arrays[name]
            if self.kinds[column] != "number":  # Polars trusts that text is UTF-8
                with self._reporting():
                    array.validate(full=True)
            if type(array) not in _PLAIN_ARRAYS:
                converted[name] = to_polars(name, array, column in numeric)
        plain = {name: array for name, array in arrays.items() if name not in converted}
        frame = pl.DataFrame(height=arrow.num_rows)
        if plain:
            frame = pl.DataFrame(pa.RecordBatch.from_arrays([*plain.values()], [*plain]))
        frame = frame.hstack([*converted.values()])
        size = self._bytes * arrow.num_rows // max(1, sum(self.row_groups))
        return Batch(frame, lambda row: f"{self.label}, row {first + row + 1}", size, arrays)

    def head(self, columns: Sequence[int]) -> Batch:
        arrow = next(self._read(columns), None) or self._no_rows()
        rows = min(HEAD_ROWS, 1 + HEAD_BYTES * arrow.num_rows // max(1, decoded_bytes(arrow)))
        return self._batch(arrow[:rows], {column: slot(column) for column in columns}, set(), 0)

    def _no_rows(self) -> Any:
        return pa.RecordBatch.from_arrays([pa.nulls(0, f.type) for f in self.schema], self.names)

    def loaders(self, slots: dict[int, str], numeric: set[int]) -> Iterator[Loader]:
        first = start = sum(self.row_groups[: self._groups.start])
        for arrow in self._read(slots):
            yield Loader(partial(self._batch, arrow, slots, numeric, first), decoded_bytes(arrow))
            first += arrow.num_rows
        if first - start != sum(self.row_groups[self._groups.start : self._groups.stop]):
            raise DataError(f"{self.label}: damaged; it holds other rows than its footer says")
        if first == start:
            yield Loader(partial(self._batch, self._no_rows(), slots, numeric, first), 0)

    def close(self) -> None:
        self._handle.close()
        self._opened.close()
