"""How DuckDB, PostgreSQL and SQLite each write names, text, numbers and types."""

import math
from dataclasses import dataclass
from decimal import Decimal

from normcli.errors import DataError, quoted


@dataclass(frozen=True, kw_only=True)
class Engine:
    """One engine's limits, and its pieces of SQL as templates for `str.format`."""

    name: str
    most_columns: int
    fail: str  # raises an error with a message
    fence: str = ""  # stops the planner from pasting a result into each place that uses it
    infinity: str = "CAST('Infinity' AS DOUBLE PRECISION)"
    # A cell as a double, NULL where it is missing.
    number: str = "NULLIF(CAST({0} AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))"
    # A float as the double with the same digits, in SQL that compiles for a cell of any type.
    float_key: str = "CAST(CAST({0} AS TEXT) AS DOUBLE PRECISION)"
    text: str  # a cell as text that compares byte for byte, whatever the column's collation
    is_float: str
    is_float32: str | None = None  # None where the engine has no such type
    is_timestamp: str | None = None
    # Whether a list has so many items along one axis, and a list of some doubles. None: no lists.
    has_length: str | None = None
    list_of: str = ""
    searches_arrays: bool = False  # whether it has width_bucket, a binary search

    def identifier(self, name: str) -> str:
        too_long = self.name == "postgres" and len(name.encode()) > 63
        if not name or "\0" in name or too_long:
            raise DataError(f"{self.name} cannot have a column or table named {quoted(name)}")
        return '"' + name.replace('"', '""') + '"'

    def string(self, text: str) -> str:
        if "\0" in text:
            raise DataError(f"{self.name} cannot hold the key or level {quoted(text)}")
        text = text.replace("'", "''")
        if self.name == "postgres" and "\\" in text:  # right under any server setting
            return "E'" + text.replace("\\", "\\\\") + "'"
        return f"'{text}'"

    def literal(self, value: float) -> str:
        """SQL that the engine reads as exactly this double."""
        value = float(value)
        if value < 0:
            return f"(-{self.literal(-value)})"
        if math.isinf(value):
            return self.infinity
        text = repr(abs(value))
        if self.name == "sqlite" and Decimal(text) != value:
            # SQLite can misread the last bit of the shortest digits, and of any tiny number.
            if value < 1e-200:
                return f"({self.literal(value * 2.0**600)} / {self.literal(2.0**600)})"
            return f"{value:.17e}"
        return text if "e" in text else text + "e0"  # else DuckDB reads a decimal


DIALECTS = {
    "duckdb": Engine(
        name="duckdb",
        most_columns=100_000,
        fail="error({})",
        text='(CAST({0} AS TEXT) COLLATE "binary")',
        is_float="typeof({0}) IN ('FLOAT', 'DOUBLE')",
        is_float32="typeof({0}) = 'FLOAT'",
        is_timestamp="typeof({0}) = 'TIMESTAMP'",
        has_length="len({0}) = {1}",
        list_of="[{}]",
    ),
    "postgres": Engine(
        name="postgres",
        most_columns=1600,
        fail="CAST({} AS INTEGER)",
        fence=" OFFSET 0",
        text='(CAST({0} AS TEXT) COLLATE "C")',
        is_float="pg_typeof({0}) IN ('real', 'double precision')",
        is_float32="pg_typeof({0}) = CAST('real' AS regtype)",
        is_timestamp="pg_typeof({0}) = CAST('timestamp' AS regtype)",
        has_length="array_dims({0}) = '[1:{1}]'",
        list_of="ARRAY[{}]",
        searches_arrays=True,
    ),
    "sqlite": Engine(
        name="sqlite",
        most_columns=2000,
        fail="json_extract('{{}}', {})",
        fence=" LIMIT -1 OFFSET 0",
        infinity="9e999",
        # SQLite casts any text to 0; the comparison holds only for text that is a number.
        number="CASE WHEN typeof({0}) = 'integer' OR CAST({0} AS REAL) = {0} "
        "THEN CAST({0} AS REAL) END",
        float_key="{0}",
        # The plus drops the text affinity, with which SQLite would not index a join.
        text="(+CAST({0} AS TEXT) COLLATE BINARY)",
        is_float="typeof({0}) = 'real'",
    ),
}
