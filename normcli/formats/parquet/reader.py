"""One Parquet file, read by PyArrow: it streams inside a row group and knows every type."""

from collections.abc import Iterator, Sequence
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
from normcli.formats.reader import HEAD_ROWS, Loader, Reader
from normcli.storage.s3 import is_s3, redacted
from normcli.storage.sources import spool
from normcli.storage.streams import OpenSource

_BATCH_CELLS = 1 << 20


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

    def _open(self, int96_unit: str) -> Any:
        return pq.ParquetFile(
            self._handle,
            buffer_size=1 << 16,
            pre_buffer=False,
            coerce_int96_timestamp_unit=int96_unit,
            page_checksum_verification=True,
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

    def _read(self, columns: Sequence[int], rows: int) -> Iterator[Any]:
        names = [self.names[column] for column in columns]
        with self._reporting():
            # One row group at a time: given several, PyArrow keeps buffers for all of them.
            for group in self._groups:
                yield from self._file.iter_batches(rows, [group], names, use_threads=True)

    def _batch(self, arrow: Any, slots: dict[int, str], numeric: set[int], first: int) -> Batch:
        by_name = dict(zip(arrow.schema.names, arrow.columns))
        arrays = {name: by_name[self.names[column]] for column, name in slots.items()}
        with self._reporting():
            for column, name in slots.items():
                if self.kinds[column] != "number":  # Polars trusts that text is UTF-8
                    arrays[name].validate(full=True)
        frame = pl.DataFrame([to_polars(slots[c], arrays[slots[c]], c in numeric) for c in slots])
        size = self._bytes * arrow.num_rows // max(1, sum(self.row_groups))
        return Batch(frame, lambda row: f"{self.label}, row {first + row + 1}", size, arrays)

    def head(self, columns: Sequence[int]) -> Batch:
        slots = {column: slot(column) for column in columns}
        arrow = next(self._read(columns, HEAD_ROWS), None) or self._no_rows()
        return self._batch(arrow, slots, set(), 0)

    def _no_rows(self) -> Any:
        return pa.RecordBatch.from_arrays([pa.nulls(0, f.type) for f in self.schema], self.names)

    def loaders(self, slots: dict[int, str], numeric: set[int]) -> Iterator[Loader]:
        # A list column holds many values to a row.
        leaves = self._file.metadata.row_group(0) if self.row_groups else None
        cells = sum(leaves.column(i).num_values for i in range(leaves.num_columns)) if leaves else 0
        width = max(1, cells // max(1, leaves.num_rows if leaves else 1))
        rows = min(max(_BATCH_CELLS // width, 1024), 1 << 16)
        first = start = sum(self.row_groups[: self._groups.start])
        for arrow in self._read(list(slots), rows):
            yield partial(self._batch, arrow, slots, numeric, first)
            first += arrow.num_rows
        if first - start != sum(self.row_groups[self._groups.start : self._groups.stop]):
            raise DataError(f"{self.label}: damaged; it holds other rows than its footer says")
        if first == start:
            yield partial(self._batch, self._no_rows(), slots, numeric, first)

    def close(self) -> None:
        self._handle.close()
        self._opened.close()
