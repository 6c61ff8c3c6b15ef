"""Parquet's logical types that are lost on the way through Arrow, which has no match for them."""

import re
from typing import Any

from normcli.errors import DataError, quoted

_KEPT = {
    "NONE", "NULL", "STRING", "JSON", "UUID", "INT", "DECIMAL", "FLOAT16", "DATE", "TIME",
    "TIMESTAMP",
}  # fmt: skip
# PyArrow shows the logical type of a group only in the text of a schema.
_VARIANT = re.compile(r" group field_id=\S+ (.*) \(Variant\(\d+\)\) \{$", re.MULTILINE)


def utc_times(schema: Any) -> dict[str, bool]:
    """The time-of-day columns of a Parquet schema, each with whether it is in UTC (TIMETZ)."""
    return {
        leaf.path: "isAdjustedToUTC=true" in str(leaf.logical_type)
        for leaf in schema
        if leaf.logical_type.type == "TIME"
    }


def refuse_lost_types(schema: Any, first_schema: Any, label: str, form: str) -> None:
    """Raise if a column of a file would lose its meaning in the output format `form`.

    `first_schema` is the Parquet schema of the table's first file, which the output follows.
    """
    # `logical_type.type` would call both an interval and a column of nulls UNKNOWN.
    types = {leaf.path: str(leaf.logical_type).partition("(")[0].upper() for leaf in schema}
    types |= dict.fromkeys(_VARIANT.findall(str(schema)), "VARIANT")
    for name, kind in types.items():
        if kind not in _KEPT and (kind != "ENUM" or form == "parquet"):
            raise DataError(
                f"{label}: column {quoted(name)} has the Parquet type {kind}, which normcli "
                "cannot write; cast it to text or drop it"
            )
    # PyArrow writes all the times of a file in one way.
    names = {utc: name for one in (first_schema, schema) for name, utc in utc_times(one).items()}
    if form == "parquet" and len(names) > 1:
        raise DataError(
            f"{label}: column {quoted(names[True])} is TIMETZ and {quoted(names[False])} is TIME, "
            "which normcli cannot write to one file; give them one type, or cast one to text"
        )
