"""Parquet's logical types, some of which are lost on the way through Arrow."""

import re
from collections.abc import Collection
from typing import Any

from normcli.errors import DataError, quoted

KEPT_TYPES = {
    "NONE", "NULL", "STRING", "JSON", "UUID", "INT", "DECIMAL", "FLOAT16", "DATE", "TIME",
    "TIMESTAMP",
}  # fmt: skip
# PyArrow shows the logical type of a group only in the text of a schema.
_VARIANT = re.compile(r" group field_id=\S+ (.*) \(Variant\(\d+\)\) \{$", re.MULTILINE)


def utc_times(schema: Any) -> dict[bool, str]:
    """A column of times of day in UTC (True, as TIMETZ) and one of local times, if there is any."""
    return {
        "isAdjustedToUTC=true" in str(leaf.logical_type): leaf.path
        for leaf in schema
        if leaf.logical_type.type == "TIME"
    }


def require_types(schema: Any, label: str, allowed: Collection[str]) -> None:
    """Refuse a Parquet schema that has any logical type but the `allowed` ones."""
    # `logical_type.type` would call both an interval and a column of nulls UNKNOWN.
    types = {leaf.path: str(leaf.logical_type).partition("(")[0].upper() for leaf in schema}
    types |= dict.fromkeys(_VARIANT.findall(str(schema)), "VARIANT")
    for name, kind in types.items():
        if kind not in allowed:
            raise DataError(
                f"{label}: column {quoted(name)} has the Parquet type {kind}, which normcli "
                "cannot write; cast it to text or drop it"
            )
