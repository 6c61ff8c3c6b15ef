"""The types that the output takes over from Parquet input, and files that disagree on them."""

from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from normcli.errors import DataError, quoted
from normcli.formats.arrow_types import kind_of, list_like
from normcli.formats.parquet.logical_types import refuse_lost_types
from normcli.formats.parquet.reader import ParquetReader
from normcli.formats.reader import Reader

_FIELD_ID = b"PARQUET:field_id"


def float32_columns(file: Reader) -> set[int]:
    """The columns that hold Float32, or lists of it."""
    assert isinstance(file, ParquetReader)
    items = (getattr(dtype, "value_type", dtype) for dtype in file.schema.types)
    return {column for column, dtype in enumerate(items) if dtype == pa.float32()}


def same_types(
    first: Reader, kept: Sequence[int], form: str
) -> Callable[[Reader, list[int]], None]:
    """A check that a file can be written as `form`, and has the first one's `kept` types."""

    def check(file: Reader, positions: list[int]) -> None:
        assert isinstance(file, ParquetReader) and isinstance(first, ParquetReader)
        refuse_lost_types(file.parquet_schema, first.parquet_schema, file.label, form)
        file.keep_times()
        for column in kept:
            if max(column, positions[column]) >= len(file.names):
                continue  # it comes from the name of a folder
            want, have = first.schema.field(column).type, file.schema.field(positions[column]).type
            if have != want and not kind_of(have) == kind_of(want) == "text":
                raise DataError(
                    f"column {quoted(first.names[column])} is {want} in {first.label} but "
                    f"{have} in {file.label}; give it one type, or scale the files one by one"
                )

    return check


def retyped(field: Any, dtype: Any) -> Any:
    """A field of numbers, or of lists of them, as floats of `dtype`. It keeps its field ids."""
    if pa.types.is_nested(field.type):
        dtype = list_like(field.type, retyped(field.type.value_field, dtype))
    field_id = (field.metadata or {}).get(_FIELD_ID)
    return pa.field(field.name, dtype, metadata=field_id and {_FIELD_ID: field_id})
