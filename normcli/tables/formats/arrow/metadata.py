"""A schema's key-value metadata, brought up to date after some columns have changed."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import pyarrow as pa

from normcli.tables.formats.arrow.scaling_record import with_record
from normcli.tables.formats.arrow.types import leaf_types

# Readers believe these rather than the file, and normcli cannot correct them.
_OTHER_SCHEMA = re.compile(rb"(avro|iceberg|proto|thrift)\.(schema|descriptor)")
_SPARK_TYPES = {
    "double": "double",
    "float": "float",
    "int8": "byte",
    "int32": "integer",
    "int64": "long",
    "bool": "boolean",
    "string": "string",
    "large_string": "string",
}
# What Spark notes of a column's values and of its type. The other notes are the user's.
_SPARK_NOTES = ("ml_attr", "__CHAR_VARCHAR_TYPE_STRING")


def updated_metadata(
    schema: Any, changed: Collection[str], joins_files: bool = False, moves_rows: bool = False
) -> dict[bytes, bytes]:
    """The input's metadata, which `schema` carries, made true of that schema.

    `changed` names the columns that have been scaled, added or dropped.
    """
    types = {field.name: field.type for field in schema}
    new = {name: types.get(name) for name in changed}
    mentions = {
        json.dumps(n, ensure_ascii=escape).encode() for n in new for escape in (True, False)
    }
    corrections = _CORRECTIONS | ({b"geo": _forget_extent} if joins_files else {})
    corrections |= {b"pandas": _correct_pandas_without_range} if moves_rows else {}
    updated = {}
    for key, value in (schema.metadata or {}).items():
        if correct := corrections.get(key):
            try:
                correct(described := json.loads(value), new)
                updated[key] = json.dumps(described).encode()
                continue
            except (ValueError, LookupError, TypeError, AttributeError):
                pass  # not in the form that its key stands for
        is_schema = correct or _OTHER_SCHEMA.search(key)
        if not (is_schema and any(mention in value for mention in mentions)):
            updated[key] = value
    return with_record(updated, dict.fromkeys(changed, ()))


def _numpy_name(dtype: Any) -> str:
    if pa.types.is_nested(dtype):
        return f"list[{_numpy_name(dtype.value_type)}]"
    return f"float{dtype.bit_width}" if pa.types.is_floating(dtype) else str(dtype)


def _correct_pandas(described: Any, new: Mapping[str, Any]) -> None:
    """pandas takes a column that has no entry as it finds it, so added ones need none."""
    for entry in list(described["columns"]):
        if (name := entry.get("field_name", entry["name"])) not in new:
            continue
        if (dtype := new[name]) is None:
            described["columns"].remove(entry)
            described["index_columns"] = [one for one in described["index_columns"] if one != name]
        else:
            kind = "unicode" if "string" in str(dtype) else _numpy_name(dtype)
            numpy_type = kind if pa.types.is_primitive(dtype) else "object"
            entry.update(pandas_type=kind, numpy_type=numpy_type, metadata=None)


def _correct_pandas_without_range(described: Any, new: Mapping[str, Any]) -> None:
    """An index that is stored as a range would give its labels to other rows."""
    _correct_pandas(described, new)
    described["index_columns"] = [one for one in described["index_columns"] if isinstance(one, str)]


def _correct_spark(described: Any, new: Mapping[str, Any]) -> None:
    """Spark believes this schema rather than the file, and shows only the columns in it."""
    entries = {entry["name"]: entry for entry in described["fields"]}
    for name, dtype in new.items():
        if dtype is None:
            entries.pop(name, None)
            continue
        notes = entries.get(name, {}).get("metadata", {})
        notes = {key: note for key, note in notes.items() if key not in _SPARK_NOTES}
        entry = {"name": name, "type": _spark_type(dtype), "nullable": True, "metadata": notes}
        entries[name] = entry
    described["fields"] = list(entries.values())


def _spark_type(dtype: Any) -> Any:
    if pa.types.is_nested(dtype):
        return {"type": "array", "elementType": _spark_type(dtype.value_type), "containsNull": True}
    return _SPARK_TYPES[str(dtype)]


def _correct_hugging_face(described: Any, new: Mapping[str, Any]) -> None:
    described.pop("fingerprint", None)  # the hash by which results on the old values are cached
    features = described["info"]["features"]
    for name, dtype in new.items():
        if dtype is None:
            features.pop(name, None)
        else:
            features[name] = _hugging_face_feature(features.get(name), dtype)


def _hugging_face_feature(old: Any, dtype: Any) -> Any:
    """A feature of the same form as the `old` one, with the numbers that `dtype` holds."""
    if not pa.types.is_nested(dtype):
        return {"dtype": _numpy_name(dtype), "_type": "Value"}
    if isinstance(old, list):
        return [_hugging_face_feature(old[0], dtype.value_type)]
    if "feature" in old:
        return old | {"feature": _hugging_face_feature(old["feature"], dtype.value_type)}
    return old | {"dtype": _numpy_name(leaf_types(dtype)[0])}  # such as Array2D


def _forget_extent(described: Any, _: Mapping[str, Any]) -> None:
    """GeoParquet's bounds and kinds of geometry are the first file's, and readers skip by them."""
    for column in described["columns"].values():
        column.pop("bbox", None)
        column["geometry_types"] = []


# Each changes a parsed value in place, given the new type of each changed column, or None.
_CORRECTIONS: dict[bytes, Callable[[Any, Mapping[str, Any]], None]] = {
    b"pandas": _correct_pandas,
    b"org.apache.spark.sql.parquet.row.metadata": _correct_spark,
    b"huggingface": _correct_hugging_face,
}
