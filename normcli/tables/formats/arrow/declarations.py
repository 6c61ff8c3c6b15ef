"""What an Arrow schema declares about its columns, beyond the types that store them."""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa

from normcli.columns import roles
from normcli.tables.formats.arrow.tensors import is_tensor

_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


def declared_reasons(schema: Any) -> dict[int, str]:
    """For each column that is declared to be no measurement, what it is."""
    by_name, metadata = {}, schema.metadata or {}
    with suppress(*_MALFORMED):
        described = json.loads(metadata[b"pandas"])
        for entry in described["columns"]:
            name = entry.get("field_name", entry["name"])
            if entry["pandas_type"] == "categorical":  # Parquet forgets that of numbers
                by_name[name] = roles.CATEGORY
            elif name in described["index_columns"] and "date" not in entry["pandas_type"]:
                by_name[name] = roles.INDEX
    with suppress(*_MALFORMED):
        for name, feature in json.loads(metadata[b"huggingface"])["info"]["features"].items():
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
                by_name[name] = roles.CLASSES
    reasons = (_of_type(field) or by_name.get(field.name) for field in schema)
    return {column: reason for column, reason in enumerate(reasons) if reason}


def _of_type(field: Any) -> str | None:
    """An extension type shows in the metadata alone, unless its library has been imported."""
    dtype = field.type
    if isinstance(dtype, pa.DictionaryType):
        return roles.CATEGORY
    name = getattr(dtype, "extension_name", None)
    name = name or (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    if not name or is_tensor(dtype) or pa.types.is_nested(dtype):
        return None
    return roles.DATE if name == "pandas.period" else roles.OTHER_TYPE
