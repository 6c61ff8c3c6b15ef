"""Which Arrow types Polars holds faithfully, and what stands in for the others."""

import json
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import polars as pl
import pyarrow as pa

from normcli.columns.cell_text import as_text, beyond_calendar
from normcli.formats.batch import Kind

_is = pa.types
_OFFSET = re.compile(r"[+-][0-9]{2}:?[0-9]{2}")


def _is_list(dtype: Any) -> bool:
    return bool(_is.is_list(dtype) or _is.is_large_list(dtype) or _is.is_fixed_size_list(dtype))


def _is_text(dtype: Any) -> bool:
    return bool(_is.is_string(dtype) or _is.is_large_string(dtype) or _is.is_string_view(dtype))


def kind_of(dtype: Any) -> Kind:
    if _is.is_dictionary(dtype):
        return "text" if _is_text(dtype.value_type) else "other"
    if _is.is_integer(dtype) or _is.is_floating(dtype) or _is.is_decimal(dtype):
        return "number"
    if _is_list(dtype) and is_native(dtype) and kind_of(dtype.value_type) == "number":
        return "vector"
    return "text" if _is_text(dtype) else "other"


def with_known_zones(dtype: Any) -> Any:
    """The type with UTC in place of each time zone that Polars does not know, such as Z."""

    def known(field: Any) -> Any:
        return field.with_type(with_known_zones(field.type))

    if _is.is_struct(dtype):
        return pa.struct(map(known, dtype))
    if _is.is_map(dtype):
        return pa.map_(known(dtype.key_field), known(dtype.item_field), dtype.keys_sorted)
    if _is_list(dtype):
        return list_like(dtype, known(dtype.value_field))
    if _is.is_timestamp(dtype):
        try:
            pl.Series(pa.nulls(0, dtype))
        except pl.exceptions.ComputeError:
            return pa.timestamp(dtype.unit, "UTC")
    return dtype


def list_like(dtype: Any, item: Any) -> Any:
    """The same kind of list type, with another field for its items."""
    if _is.is_large_list(dtype):
        return pa.large_list(item)
    return pa.list_(item, getattr(dtype, "list_size", -1))


@cache
def is_native(dtype: Any) -> bool:
    """Whether Polars reads this type and writes it to Parquet as the same thing."""
    if _is_list(dtype):
        return is_native(dtype.value_type)
    if _is.is_timestamp(dtype):
        # Polars renames +01:00.
        return with_known_zones(dtype) == dtype and not _OFFSET.match(dtype.tz or "")
    simple = (_is.is_integer, _is.is_floating, _is.is_boolean, _is.is_date32, _is.is_decimal128)
    return _is_text(dtype) or any(test(dtype) for test in (*simple, _is.is_binary, _is.is_null))


def to_polars(name: str, array: Any, numeric: bool) -> pl.Series:
    """The array, or its text where Polars cannot hold it, or an unusable type where it has none."""
    dtype = array.type
    if numeric and _is.is_decimal(dtype):
        # Through text, a decimal becomes the nearest float, as it would from a CSV.
        return pl.Series(name, array.cast(pa.large_string())).cast(pl.Float64)
    if is_native(dtype):
        return pl.Series(name, array)
    if _is.is_timestamp(dtype):
        times = pl.Series(name, array.cast(with_known_zones(dtype)))
        if not _OFFSET.fullmatch(dtype.tz):
            return times
        local = pl.Series(array.cast(pa.large_string()))
        return as_text(times).zip_with(beyond_calendar(times), local)
    if isinstance(dtype, pa.UuidType):
        return pl.Series(name, [value and str(value) for value in array.to_pylist()], pl.String)
    if not _is.is_duration(dtype):
        try:
            return pl.Series(name, array.cast(pa.large_string()))
        except pa.ArrowException:
            return pl.repeat(None, len(array), dtype=pl.List(pl.Null), eager=True).alias(name)
    return pl.Series(name, array)


def metadata_to_keep(schema: Any, changed: Sequence[str]) -> dict[bytes, bytes]:
    """What still holds of a schema's key-value metadata, now that some columns are floats."""
    # Spark, Avro and others keep a schema of their own there, and a stale one misleads.
    mentions = {
        json.dumps(n, ensure_ascii=plain).encode() for n in changed for plain in (True, False)
    }
    notes = {
        key: value
        for key, value in (schema.metadata or {}).items()
        if (key + value).decode(errors="ignore").encode() == key + value
        and not any(mention in value for mention in mentions)
    }
    if described := schema.pandas_metadata:
        types = {name: schema.field(name).type for name in changed}
        for entry in described.get("columns", []):
            dtype = types.get(entry.get("field_name"))
            if dtype is not None and _is.is_floating(dtype):
                name = f"float{dtype.bit_width}"
                entry.update(pandas_type=name, numpy_type=name, metadata=None)
        notes[b"pandas"] = json.dumps(described).encode()
    return notes
