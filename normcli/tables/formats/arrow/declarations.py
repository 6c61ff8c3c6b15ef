"""What an Arrow schema declares about its columns, beyond the types that store them."""

import json
from contextlib import suppress
from itertools import chain
from typing import Any

import polars as pl
import pyarrow as pa

from normcli.columns import roles
from normcli.tables.cells.cell_text import as_text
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


def declared_order(field: Any, array: Any) -> list[str]:
    """The levels of an ordered dictionary, and none for any other type."""
    if not getattr(field.type, "ordered", False):
        return []
    # Polars stores all the levels of an Enum beside a dictionary of those that occur.
    dtype = pl.DataFrame(pa.record_batch([pa.nulls(0, field.type)], pa.schema([field]))).dtypes[0]
    if isinstance(dtype, pl.Enum) and len(dtype.categories):
        return dtype.categories.to_list()
    chunks = array.chunks if isinstance(array, pa.ChunkedArray) else [array]
    texts = (as_text(pl.Series(chunk.dictionary)).drop_nulls() for chunk in chunks)
    return list(dict.fromkeys(chain.from_iterable(texts)))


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
