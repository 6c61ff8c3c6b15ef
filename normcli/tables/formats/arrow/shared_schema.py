"""Giving the files of a table, or of an output folder, the same Arrow types."""

from contextlib import suppress
from typing import Any

import pyarrow as pa

from normcli.errors import DataError, option, quoted
from normcli.tables.formats.arrow.types import family, with_wide_indices, without_views
from normcli.tables.formats.writer import OutputTable

_TRAINED_TYPES = {
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
}


def cast_exactly(array: Any, dtype: Any) -> Any:
    """The same values in another type, or None if that would change any."""
    if array.type == dtype:
        return array
    if array.null_count == len(array):  # pandas writes an empty column of text as floats
        return pa.nulls(len(array), dtype)
    if family(array.type) == family(dtype) or (array.type, dtype) == (pa.float32(), pa.float64()):
        with suppress(pa.ArrowException):
            return array.cast(without_views(array.type)).cast(dtype)
    return None


def with_wide_fields(schema: Any) -> Any:
    """A schema in which categories have indices of 32 bits or more."""
    fields = [field.with_type(with_wide_indices(field.type)) for field in schema]
    return pa.schema(fields, schema.metadata)


def folder_schema(schema: Any, table: OutputTable) -> Any:
    """A file's schema with the types of its folder. The first file goes by training, if it can."""
    like, fields = table.staged and table.staged.like, []
    for at, (name, field) in enumerate(zip(table.names, schema)):
        trained, dtype = table.trained_types.get(name), field.type
        if like and like.types:
            dtype = like.types[at]
        elif pa.types.is_null(dtype) or (pa.types.is_integer(dtype) and trained == "float"):
            dtype = _TRAINED_TYPES.get(trained or "", pa.large_string())
        fields.append(field.with_type(dtype).with_nullable(True))
    return pa.schema(fields, schema.metadata)


def in_folder_schema(rows: Any, schema: Any, table: OutputTable) -> Any:
    """Some rows in the types of their folder, which must hold every value."""
    columns = []
    for name, field, column in zip(table.names, schema, rows.columns):
        columns.append(cast_exactly(column, field.type))
        if columns[-1] is None:
            like = table.staged and table.staged.like
            remedy = f"pass {option('dtype')}" if name in table.changed else "give it one type"
            raise DataError(
                f"{table.first.label}: column {quoted(field.name)} is {column.type}, but "
                f"{field.type} in {like.label if like else 'training'}; {remedy}"
            )
    return pa.Table.from_arrays(columns, schema=schema)
