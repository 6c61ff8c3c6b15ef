"""A source of Arrow record batches as a `Reader`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa

from normcli.errors import DataError, Place, option
from normcli.limits import SIZES
from normcli.storage.os_errors import os_errors_as_data_errors
from normcli.storage.pipe_copy import PipeCopy
from normcli.storage.s3 import is_s3
from normcli.storage.streams import OpenSource
from normcli.tables.formats.arrow.declarations import declared_order, declared_reasons
from normcli.tables.formats.arrow.scaling_record import read_record
from normcli.tables.formats.arrow.types import (
    by_type,
    decoded_bytes,
    kind_of,
    leaf_types,
    polars_type,
    to_polars,
)
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.formats.reader import Loaded, Loader, Reader

# Polars takes any number of these in one call.
_PLAIN_ARRAYS = {
    pa.DoubleArray, pa.FloatArray, pa.Int64Array, pa.Int32Array, pa.Int16Array, pa.Int8Array,
    pa.UInt64Array, pa.UInt32Array, pa.UInt16Array, pa.UInt8Array, pa.BooleanArray, pa.Date32Array,
    pa.StringArray, pa.LargeStringArray, pa.StringViewArray,
}  # fmt: skip


def seekable(opened: OpenSource) -> Any:
    """A file for PyArrow, in a format whose footer comes last. A pipe is copied to disk."""
    source = opened.source
    with os_errors_as_data_errors(source.label):
        if source.copy:
            return pa.OSFile(source.copy.path())
        if source.is_pipe:
            with closing(PipeCopy(opened)) as copy:
                return pa.OSFile(copy.path())
    return opened.file if is_s3(source.path) else pa.OSFile(source.path)


class ArrowReader(Reader):
    """A format with Arrow types gives its schema, and defines `record_batches`."""

    format_title = "Arrow"
    first_row = 0  # its number in the file, of which a reader may have only a share
    bytes_per_row = 0.0  # in the file, to show progress

    def __init__(self, label: str, schema: Any) -> None:
        self.label, self.names = label, schema.names
        self.scalings = read_record(schema.metadata)
        self._take_types(schema)
        self._untyped = [at for at, dtype in enumerate(schema.types) if _has_null_type(dtype)]

    def record_batches(self, columns: Sequence[int]) -> Iterator[Any]:
        """These columns from the first row on, in batches of up to about `batch_bytes`."""
        raise NotImplementedError

    @contextmanager
    def reporting_damage(self) -> Iterator[None]:
        """A context that turns PyArrow's errors into one that names the file."""
        try:
            yield
        except DataError:
            raise
        except (OSError, ValueError, EOFError, pa.ArrowException) as error:
            reason = str(error).partition("\n")[0]
            if isinstance(error, pa.ArrowNotImplementedError):
                raise DataError(
                    f"{self.label}: a column has a type that PyArrow does not read, such as "
                    f"Polars' Int128 ({reason}); cast it to Int64, Float64 or text"
                ) from None
            raise DataError(
                f"{self.label}: damaged, cut off or not {self.format_title} ({reason}); "
                f"if it is text, pass {option('format', 'csv')}"
            ) from None

    def schema_to_write(self, later: Iterable[Reader]) -> Any:
        """A schema that holds the values of this file, and of the `later` ones of its table."""
        return self.schema

    def _take_types(self, schema: Any) -> None:
        self.schema, self.declared = schema, declared_reasons(schema)
        self.kinds = list(map(kind_of, schema.types))
        self.dtypes = list(map(polars_type, schema.types))

    def adopt_types(self, others: Iterable[Reader]) -> None:
        if not self._untyped:
            return
        fields = list(self.schema)
        for other in others:
            assert isinstance(other, ArrowReader)
            theirs = {field.name: field for field in other.schema}
            for at in self._untyped:
                with suppress(KeyError, pa.ArrowException):  # reading that file will say more
                    both = [pa.schema([fields[at]]), pa.schema([theirs[self.names[at]]])]
                    fields[at] = pa.unify_schemas(both).field(0)
            if not any(_has_null_type(fields[at].type) for at in self._untyped):
                break
        self._take_types(pa.schema(fields, self.schema.metadata))

    def head(self, columns: Sequence[int]) -> Batch:
        arrow = next(self.record_batches(columns), None) or self._no_rows()
        fitting = SIZES.head_bytes * arrow.num_rows // max(1, decoded_bytes(arrow))
        rows = min(SIZES.head_rows, 1 + fitting)
        return self._batch(
            arrow[:rows], {column: slot(column) for column in columns}, set(), 0
        ).batch

    def declared_order(self, column: int) -> Sequence[str]:
        field = self.schema.field(column)
        if not getattr(field.type, "ordered", False):
            return ()
        arrow = next(self.record_batches([column]), None) or self._no_rows()
        return declared_order(field, arrow.column(field.name))

    def loaders(self, slots: dict[int, str], numeric: set[int]) -> Iterator[Loader]:
        first = self.first_row
        for arrow in self.record_batches(list(slots)):
            size = int(self.bytes_per_row * arrow.num_rows)
            load = partial(self._batch, arrow, slots, numeric, first, size)
            yield Loader(load, decoded_bytes(arrow))
            first += arrow.num_rows
        if first == self.first_row:
            yield Loader(partial(self._batch, self._no_rows(), slots, numeric, first), 0)

    def _no_rows(self) -> Any:
        return pa.RecordBatch.from_arrays([pa.nulls(0, f.type) for f in self.schema], self.names)

    def _batch(
        self, arrow: Any, slots: dict[int, str], numeric: set[int], first: int, size: int = 0
    ) -> Loaded:
        names = [self.names[column] for column in slots]
        arrow = arrow if arrow.schema.names == names else arrow.select(names)
        arrays = dict(zip(slots.values(), arrow.columns))
        for column in slots.keys() & self._untyped:
            with suppress(pa.ArrowException):  # a writer refuses it by name
                arrays[slots[column]] = arrays[slots[column]].cast(self.schema.field(column).type)
        converted = {}
        for column, name in slots.items():
            array = arrays[name]
            if self.kinds[column] not in ("integer", "float"):  # Polars trusts that text is UTF-8
                with self.reporting_damage():
                    array.validate(full=True)
            if type(array) not in _PLAIN_ARRAYS:
                converted[name] = to_polars(name, array, column in numeric)
        plain = {name: array for name, array in arrays.items() if name not in converted}
        frame = pl.DataFrame(height=arrow.num_rows)
        if plain:
            frame = pl.DataFrame(pa.RecordBatch.from_arrays([*plain.values()], [*plain]))
        frame = frame.hstack([*converted.values()])
        return Loaded(
            Batch(frame, lambda row: Place(self.label, first + row + 1, "row"), arrays), size
        )


@by_type
def _has_null_type(dtype: Any) -> bool:
    return pa.null() in leaf_types(dtype)
