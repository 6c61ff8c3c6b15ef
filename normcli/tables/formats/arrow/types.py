"""Arrow types: their leaves, which of them Polars holds, and what stands in for the others."""

import re
from collections.abc import Callable, Iterator
from functools import cache, wraps
from typing import Any, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

from normcli.tables.cells.cell_text import as_text, beyond_calendar
from normcli.tables.formats.arrow.tensors import as_lists, is_tensor
from normcli.tables.formats.batch import Kind

T = TypeVar("T")

_is = pa.types
_FIELD_ID = b"PARQUET:field_id"
_OFFSET = re.compile(r"[+-][0-9]{2}:?[0-9]{2}")


def by_type(function: Callable[[Any], T]) -> Callable[[Any], T]:
    """Cache a function of a type. An extension type that is written in Python may have no hash."""
    cached = cache(function)
    return wraps(function)(lambda dtype: (cached if dtype.__hash__ else function)(dtype))


def _is_list(dtype: Any) -> bool:
    return bool(_is.is_list(dtype) or _is.is_large_list(dtype) or _is.is_fixed_size_list(dtype))


def _is_text(dtype: Any) -> bool:
    return bool(_is.is_string(dtype) or _is.is_large_string(dtype) or _is.is_string_view(dtype))


def kind_of(dtype: Any) -> Kind:
    if is_tensor(dtype) and len(dtype.shape) == 1:
        return kind_of(dtype.storage_type)
    if _is.is_dictionary(dtype) or _is.is_run_end_encoded(dtype):
        return kind_of(dtype.value_type)
    if _is.is_integer(dtype) or _is.is_floating(dtype) or _is.is_decimal(dtype):
        return "integer" if _is.is_integer(dtype) else "float"
    if _is.is_date(dtype) or _is.is_timestamp(dtype) or _is.is_boolean(dtype):
        return "boolean" if _is.is_boolean(dtype) else "time"
    if _is_list(dtype) and is_native(dtype) and kind_of(dtype.value_type) in ("integer", "float"):
        return "vector"
    if _is.is_struct(dtype) and any(map(_is.is_floating, leaf_types(dtype))):
        return "struct"
    return "text" if _is_text(dtype) else "other"


def map_leaves(dtype: Any, change: Callable[[Any], Any]) -> Any:
    """The type with `change` applied to each type in it that is no struct, map or list."""

    def mapped(field: Any) -> Any:
        return field.with_type(map_leaves(field.type, change))

    if _is.is_struct(dtype):
        return pa.struct(map(mapped, dtype))
    if _is.is_map(dtype):
        return pa.map_(mapped(dtype.key_field), mapped(dtype.item_field), dtype.keys_sorted)
    if _is_list(dtype):
        return list_like(dtype, mapped(dtype.value_field))
    return change(dtype)


def with_wide_indices(dtype: Any) -> Any:
    """Each batch may bring other categories, and together they may overflow a narrow index."""

    def widened(leaf: Any) -> Any:
        if pa.types.is_dictionary(leaf) and leaf.index_type.bit_width < 32:
            return pa.dictionary(pa.int32(), leaf.value_type, leaf.ordered)
        return leaf

    return map_leaves(dtype, widened)


def without_views(dtype: Any) -> Any:
    """The type with plain text in place of views, for which PyArrow lacks many functions."""

    def plain(leaf: Any) -> Any:
        if _is.is_dictionary(leaf):
            return pa.dictionary(leaf.index_type, plain(leaf.value_type), leaf.ordered)
        if _is.is_string_view(leaf):
            return pa.large_string()
        return pa.large_binary() if _is.is_binary_view(leaf) else leaf

    return map_leaves(dtype, plain)


def leaf_types(dtype: Any) -> list[Any]:
    """The types inside a type, at any depth, that have no fields of their own."""
    fields = map(dtype.field, range(dtype.num_fields))
    return [leaf for field in fields for leaf in leaf_types(field.type)] or [dtype]


def leaf_arrays(array: Any) -> Iterator[Any]:
    """The arrays inside an array, at any depth, that have no fields of their own."""
    if isinstance(array.type, pa.BaseExtensionType):
        yield from leaf_arrays(array.storage)
    elif not array.type.num_fields:
        yield array
    else:
        for child in array.flatten() if _is.is_struct(array.type) else [array.values]:
            yield from leaf_arrays(child)


def with_known_zones(dtype: Any) -> Any:
    """The type with UTC in place of each time zone that Polars does not know, such as Z."""

    def known(leaf: Any) -> Any:
        if _is.is_timestamp(leaf):
            try:
                pl.Series(pa.nulls(0, leaf))
            except pl.exceptions.ComputeError:
                return pa.timestamp(leaf.unit, "UTC")
        return leaf

    return map_leaves(dtype, known)


@by_type
def family(dtype: Any) -> Any:
    """A type that is the same for all those between which a checked cast changes no value."""

    def widest(leaf: Any) -> Any:
        leaf = without_views(leaf.value_type if _is.is_dictionary(leaf) else leaf)
        if _is.is_timestamp(leaf):
            return pa.timestamp("ns", leaf.tz)
        if _is.is_time(leaf) or _is.is_date(leaf):
            return pa.time64("ns") if _is.is_time(leaf) else pa.date32()
        return pa.float64() if _is.is_integer(leaf) else pa.string() if _is_text(leaf) else leaf

    return pa.list_(family(dtype.value_type)) if _is_list(dtype) else map_leaves(dtype, widest)


def list_like(dtype: Any, item: Any) -> Any:
    """The same kind of list type, with another field for its items."""
    if _is.is_large_list(dtype):
        return pa.large_list(item)
    return pa.list_(item, getattr(dtype, "list_size", -1))


@by_type
def is_native(dtype: Any) -> bool:
    """Whether Polars reads this type and writes it to Parquet as the same thing."""
    if _is_list(dtype):
        return is_native(dtype.value_type)
    if _is.is_timestamp(dtype):
        # Polars renames +01:00.
        return with_known_zones(dtype) == dtype and not _OFFSET.match(dtype.tz or "")
    if _is.is_decimal128(dtype):
        return bool(0 <= dtype.scale <= dtype.precision)
    simple = (_is.is_integer, _is.is_floating, _is.is_boolean, _is.is_date32)
    return _is_text(dtype) or any(test(dtype) for test in (*simple, _is.is_binary, _is.is_null))


@by_type
def polars_type(dtype: Any) -> pl.DataType:
    """The type that `to_polars` gives to a column that is not scaled."""
    empty = pa.nulls(0, dtype)
    if is_native(dtype):  # a frame, unlike a series, is made without loading pyarrow.compute
        return pl.DataFrame(pa.record_batch([empty], ["cells"])).dtypes[0]
    return to_polars("cells", empty, numeric=False).dtype


def to_polars(name: str, array: Any, numeric: bool) -> pl.Series:
    """The array, or its text where Polars cannot hold it, or an unusable type where it has none."""
    if _is.is_run_end_encoded(array.type) and kind_of(array.type) != "other":
        import pyarrow.compute as pc  # slow to import

        array = pc.run_end_decode(array)
    if _is.is_dictionary(array.type) and kind_of(array.type) in ("integer", "float"):
        array = array.cast(array.type.value_type)
    dtype = array.type
    if numeric and _is.is_decimal(dtype):
        # Through text, a decimal becomes the nearest float, as it would from a CSV.
        return pl.Series(name, array.cast(pa.large_string())).cast(pl.Float64)
    if is_native(dtype):
        return pl.Series(name, array)
    if is_tensor(dtype):
        return pl.Series(name, as_lists(array))
    if _is.is_timestamp(dtype):
        times = pl.Series(name, array.cast(with_known_zones(dtype)))
        if not _OFFSET.fullmatch(dtype.tz):
            return times
        local = pl.Series(array.cast(pa.large_string()))
        return as_text(times).zip_with(beyond_calendar(times), local)
    if _is.is_dictionary(dtype):  # Polars writes them with views
        array = array.cast(without_views(dtype))
    if isinstance(dtype, pa.UuidType):
        return pl.Series(name, [value and str(value) for value in array.to_pylist()], pl.String)
    if not _is.is_duration(dtype):
        try:
            return pl.Series(name, array.cast(pa.large_string()))
        except pa.ArrowException:
            return pl.repeat(None, len(array), dtype=pl.List(pl.Null), eager=True).alias(name)
    return pl.Series(name, array)


def as_floats(field: Any, dtype: Any) -> Any:
    """A field of numbers, or of lists of them, with items of `dtype`. It keeps its field ids."""
    if _is_list(field.type):
        dtype = list_like(field.type, as_floats(field.type.value_field, dtype))
    elif is_tensor(field.type):
        dtype = pa.fixed_shape_tensor(dtype, field.type.shape, field.type.dim_names)
    field_id = (field.metadata or {}).get(_FIELD_ID)
    return pa.field(field.name, dtype, metadata=field_id and {_FIELD_ID: field_id})


def decoded_bytes(batch: Any) -> int:
    """The size of a batch once its numbers are floats and its categories are spelled out."""
    size: int = max(batch.get_total_buffer_size(), 8 * batch.num_rows * batch.num_columns)
    for at, dtype in enumerate(batch.schema.types):
        if isinstance(dtype, pa.DictionaryType):
            size += batch.num_rows * longest(batch.column(at).dictionary)
    return size


def longest(entries: Any) -> int:
    """The bytes in the longest entry of a dictionary of text."""
    if entries.type not in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
        return 0
    wide = entries.type in (pa.large_string(), pa.large_binary())
    offsets = np.frombuffer(entries.buffers()[1] or b"", np.int64 if wide else np.int32)
    return int(np.diff(offsets[: len(entries) + 1]).max(initial=0))
