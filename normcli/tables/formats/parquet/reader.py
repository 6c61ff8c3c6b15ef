"""One Parquet file, read by PyArrow: it streams inside a row group and knows every type."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from normcli.errors import DataError, quoted
from normcli.storage.sources import Source
from normcli.storage.streams import OpenSource
from normcli.tables.formats.arrow.reader import ArrowReader, seekable
from normcli.tables.formats.arrow.types import leaf_arrays, leaf_types, longest
from normcli.tables.formats.parquet.joined_files import JoinedParquet
from normcli.tables.formats.parquet.logical_types import KEPT_TYPES, require_types
from normcli.tables.formats.parquet.row_groups import ColumnChunks, read_row_group
from normcli.tables.formats.reader import Reader

ARROW_SCHEMA = b"ARROW:schema"  # the key under which a footer holds the Arrow types
_INT96_ROWS = 1 << 16


def _leaf_count(dtype: Any) -> int:
    """How many of Parquet's own columns, its leaves, store a column of this type."""
    if isinstance(dtype, pa.BaseExtensionType):
        return _leaf_count(dtype.storage_type)
    return sum(_leaf_count(dtype.field(at).type) for at in range(dtype.num_fields)) or 1


class ParquetReader(ArrowReader):
    format_title = "Parquet"

    def __init__(self, opened: OpenSource, *_: object) -> None:
        source = opened.source
        self.label, self._opened = source.label, opened
        self._handle = seekable(opened)
        with self.reporting_damage():
            self._file = self._open("ns", None)
            footer, schema = self._file.metadata, self._file.schema_arrow
            # The Arrow schema lacks the keys that were added as the file was closed.
            notes = (schema.metadata or {}) | (footer.metadata or {})
            notes.pop(ARROW_SCHEMA, None)
            super().__init__(source.label, schema.with_metadata(notes))
        self.parquet_schema = self._file.schema
        self.row_groups = [footer.row_group(i).num_rows for i in range(footer.num_row_groups)]
        share = source.row_groups or range(len(self.row_groups))
        self._groups = [group for group in share if self.row_groups[group]]
        self.first_row = sum(self.row_groups[: share.start])
        self.bytes_per_row = (source.size or 0) / max(1, sum(self.row_groups))

    def _open(self, int96_unit: str, footer: Any, **more: Any) -> Any:
        return pq.ParquetFile(
            self._handle,
            metadata=footer,
            buffer_size=1 << 14,
            pre_buffer=False,
            coerce_int96_timestamp_unit=int96_unit,
            page_checksum_verification=True,
            **more,
        )

    def require_writable(self) -> None:
        require_types(self.parquet_schema, self.label, {*KEPT_TYPES, "ENUM"})

    @cached_property
    def _owners(self) -> list[str]:
        """The name of the column that each leaf is in. Its path is ambiguous if names have dots."""
        fields = self._file.schema_arrow  # as stored: `schema` may take the types of other files
        return [field.name for field in fields for _ in range(_leaf_count(field.type))]

    def _leaf_batches(self, file: Any, rows: int, group: int, leaf: int) -> Iterator[Any]:
        """The values of one leaf in a row group, so many rows at a time."""
        path = self.parquet_schema.column(leaf).path
        for batch in file.iter_batches(rows, [group], [path], use_threads=False):
            yield next(leaf_arrays(batch.column(self._owners[leaf])))

    @cached_property
    def int96_leaves(self) -> dict[int, str]:
        """The numbers of the leaves that hold INT96 times, each with the column that it is in."""
        leaves = enumerate(self.parquet_schema)
        return {at: self._owners[at] for at, leaf in leaves if leaf.physical_type == "INT96"}

    @cached_property
    def int96_units(self) -> set[str]:
        """Those of ns and us that hold every INT96 time. Nanoseconds wrap silently past 2262."""
        exact = {"ns", "us"}
        if not self.int96_leaves:  # its own times may lie beyond nanoseconds
            units = {getattr(leaf, "unit", "ns") for leaf in leaf_types(pa.struct(self.schema))}
            return exact if units == {"ns"} else {"us"}
        files = [self._open(unit, self._file.metadata) for unit in ("ns", "us", "ms")]
        for leaf, name in self.int96_leaves.items():
            for ns, us, ms in zip(*(self._ticks(file, leaf) for file in files)):
                if (ns // 1_000_000 != ms).any():
                    exact.discard("ns")
                if (us // 1000 != ms).any() or (us * 1000 != ns).any():
                    exact.discard("us")
                if not exact:
                    raise DataError(
                        f"{self.label}: column {quoted(name)} holds int96 times that no "
                        "timestamp type can keep; write it as TIMESTAMP_MICROS or drop it"
                    )
        return exact

    def _ticks(self, file: Any, leaf: int) -> Iterator[Any]:
        """The times of one leaf, as NumPy arrays of whole numbers."""
        with self.reporting_damage():
            for group in self._groups:
                for times in self._leaf_batches(file, _INT96_ROWS, group, leaf):
                    yield np.from_dlpack(times.drop_null().view("int64"))

    def schema_to_write(self, later: Iterable[Reader]) -> Any:
        """INT96 times are nanoseconds if they can be written as INT96 again, or need to be.

        PyArrow writes either all the timestamps of a file as INT96, or none. It also reads INT96
        times beyond nanoseconds wrongly, unless it is told, so those become microseconds.
        """
        if not self.int96_leaves:
            return self.schema
        others = (file.int96_units for file in later if isinstance(file, ParquetReader))
        units = self.int96_units.intersection(*others) or self.int96_units
        only_int96 = all(leaf.logical_type.type != "TIMESTAMP" for leaf in self.parquet_schema)
        if units == {"ns"} or ("ns" in units and only_int96):
            return self.schema
        micros, names = self._open("us", self._file.metadata), {*self.int96_leaves.values()}
        fields = [
            new if new.name in names else old for old, new in zip(self.schema, micros.schema_arrow)
        ]
        return pa.schema(fields, self.schema.metadata)

    def _longest_entry(self, group: int, leaf: int) -> int:
        """The bytes in the longest text of a chunk's dictionary, which comes with its first row."""
        file = self._open("ns", self._file.metadata, read_dictionary=[leaf])
        array = next(self._leaf_batches(file, 1, group, leaf))
        return longest(array.dictionary) if pa.types.is_dictionary(array.type) else 0

    def record_batches(self, columns: Sequence[int]) -> Iterator[Any]:
        leaves: dict[str, list[int]] = {self.names[column]: [] for column in columns}
        for leaf, owner in enumerate(self._owners):
            leaves.get(owner, []).append(leaf)
        file = self._file
        if leaves.keys() & self.int96_leaves.values() and "ns" not in self.int96_units:
            file = self._open("us", file.metadata)
        # One row group at a time: given several, PyArrow keeps buffers for all of them.
        for group in self._groups:
            rows = 0
            with self.reporting_damage():
                chunk = file.metadata.row_group(group).column
                wanted = [
                    ColumnChunks(name, {at: chunk(at) for at in of_column})
                    for name, of_column in leaves.items()
                ]
                for batch in read_row_group(file, group, wanted, self._longest_entry):
                    rows += batch.num_rows
                    yield batch
            if rows != self.row_groups[group]:
                raise DataError(f"{self.label}: damaged; it holds other rows than its footer says")

    def joined(self, sources: Sequence[Source]) -> Reader | None:
        # The files' own categories could overflow their indices if they were joined.
        has_categories = any(map(pa.types.is_dictionary, leaf_types(pa.struct(self.schema))))
        if self.int96_leaves or self._untyped or has_categories:
            return None
        return JoinedParquet.of(self, self.parquet_schema, sources)

    def close(self) -> None:
        self._handle.close()
        self._opened.close()
