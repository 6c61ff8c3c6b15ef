"""One SELECT, for DuckDB, PostgreSQL or SQLite."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from normcli.errors import DataError, quoted
from normcli.exports.symbols import Symbol, Symbolic, missing_markers
from normcli.options import SqlDialect, Unseen
from normcli.stats.model import Groups, StatsFile
from normcli.steps.arithmetic import Value

_MOST_KNOTS = 100_000  # of one column, over all its groups
_BRANCHES = 8  # a wide tree of CASEs stays within SQLite's depth limit
_OWN_NAME = re.compile(r"\bv\d+\b")


@dataclass(frozen=True)
class Dialect:
    name: str
    number: str  # a column as a double, NULL where it is missing
    infinity: str
    fence: str  # stops the planner from pasting a result into each place that uses it
    fail: str  # raises an error with a message
    most_columns: int

    def identifier(self, name: str) -> str:
        too_long = self.name == "postgres" and len(name.encode()) > 63
        if not name or "\0" in name or too_long:
            raise DataError(f"{self.name} cannot have a column or table named {quoted(name)}")
        return '"' + name.replace('"', '""') + '"'

    def string(self, text: str) -> str:
        if "\0" in text:
            raise DataError(f"{self.name} cannot hold the group key {quoted(text)}")
        text = text.replace("'", "''")
        if self.name == "postgres" and "\\" in text:  # right under any server setting
            return "E'" + text.replace("\\", "\\\\") + "'"
        return f"'{text}'"

    def literal(self, value: float) -> str:
        text = self.infinity if math.isinf(value) else repr(abs(float(value)))
        text += "" if math.isinf(value) or "e" in text else "e0"  # else DuckDB reads a decimal
        return f"(-{text})" if value < 0 else text


_DOUBLE = "NULLIF(CAST({0} AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))"
_INFINITY = "CAST('Infinity' AS DOUBLE PRECISION)"
# SQLite casts any text to 0; the comparison holds only for text that is a number.
_REAL = "CASE WHEN typeof({0}) = 'integer' OR CAST({0} AS REAL) = {0} THEN CAST({0} AS REAL) END"
DIALECTS = {
    "duckdb": Dialect("duckdb", _DOUBLE, _INFINITY, "", "error({})", 100_000),
    "postgres": Dialect("postgres", _DOUBLE, _INFINITY, " OFFSET 0", "CAST({} AS INTEGER)", 1600),
    "sqlite": Dialect(
        "sqlite", _REAL, "9e999", " LIMIT -1 OFFSET 0", "json_extract('{{}}', {})", 2000
    ),
}


class OnSql(Symbolic):
    """Each kept result is a column `v<n>` of a layer, above the layers of those that it uses."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.layers: list[dict[str, str]] = [{}]
        self.parameters: dict[str, Any] = {}  # by column of the table of groups
        self.group = ""
        self._depths: dict[str, int] = {}
        self._kept: dict[str, Symbol] = {}

    def _define(self, text: str, depth: int) -> Symbol:
        if text not in self._kept:
            name = f"v{len(self._depths)}"
            self.layers += [{} for _ in range(depth + 1 - len(self.layers))]
            self.layers[depth][name], self._depths[name] = text, depth
            self._kept[text] = Symbol(name, self)
        return self._kept[text]

    def source(self, text: str) -> Symbol:
        """A result of the lowest layer, the only one that holds a user's names and keys."""
        return self._define(text, 0)

    def keep(self, x: Value) -> Value:
        if x.text in self._depths:
            return x
        return self._define(
            x.text, 1 + max(self._depths[name] for name in _OWN_NAME.findall(x.text))
        )

    def _text(self, x: Value) -> str:
        return x.text if isinstance(x, Symbol) else self.dialect.literal(x)

    @property
    def undefined(self) -> Value:
        return Symbol("NULL", self)

    def parameter(self, value: Any) -> Value:
        if not np.ndim(value):
            return float(value)
        if (value == value[0]).all():
            return float(value[0])
        name = f"p{len(self.parameters)}"
        self.parameters[name] = value[:-1]
        return self.source(f"CAST(COALESCE(g.{name}, {self._text(value[-1])}) AS DOUBLE PRECISION)")

    def binary(self, sign: str, a: Value, b: Value) -> Symbol:
        return Symbol(f"({self._text(a)} {sign} {self._text(b)})", self)

    def where(self, condition: Value, then: Value, otherwise: Value) -> Value:
        return Symbol(
            f"CASE WHEN {condition.text} THEN {self._text(then)} ELSE {self._text(otherwise)} END",
            self,
        )

    def call(self, name: str, x: Value) -> Value:
        if name == "exp":  # PostgreSQL raises an error where the result would underflow
            x = self.where(x < -700.0, -700.0, x)
        return Symbol(f"{'ln' if name == 'log' else name}({x.text})", self)

    def interpolate(self, x: Value, xs: Any, ys: Any) -> Value:
        x = self.keep(x)
        if not isinstance(xs, list):
            return self._segments(x, xs, ys)
        if sum(map(len, xs)) > _MOST_KNOTS:
            raise DataError(
                f"its groups' quantile maps have over {_MOST_KNOTS:,} knots; fit with fewer --knots"
            )
        maps = [self._segments(x, *knots).text for knots in zip(xs, ys)]
        return Symbol(self._search(self.group, np.arange(1, len(maps)), maps), self)

    def _segments(self, x: Symbol, xs: Any, ys: Any) -> Symbol:
        slopes = np.diff(ys) / np.diff(xs)
        lines = [((x - float(a)) * float(s) + float(b)).text for a, b, s in zip(xs, ys, slopes)]
        last = self.where(x >= float(xs[-1]), float(ys[-1]), self.undefined).text
        return Symbol(self._search(x.text, xs, [self._text(ys[0]), *lines, last]), self)

    def _search(self, x: str, cuts: Any, results: Sequence[str]) -> str:
        """results[i] serves where x is below cuts[i] and not below the cut before it."""
        if len(results) == 1:
            return results[0]
        step = math.ceil(len(results) / _BRANCHES)
        tops = range(0, len(results), step)
        *parts, rest = (
            self._search(x, cuts[top : top + step - 1], results[top : top + step]) for top in tops
        )
        cases = (
            f"WHEN {x} < {self._text(cuts[top + step - 1])} THEN {part}"
            for top, part in zip(tops, parts)
        )
        return f"CASE {' '.join(cases)} ELSE {rest} END"


def to_sql(
    stats: StatsFile,
    dialect_name: SqlDialect,
    table: str,
    keep: Sequence[str],
    inverse: bool,
    unseen: Unseen,
) -> str:
    dialect = DIALECTS[dialect_name]
    on, name_of, markers = OnSql(dialect), dialect.identifier, missing_markers(stats)
    names = [*(name for name in dict.fromkeys(keep) if name not in stats.numeric), *stats.numeric]
    folded = Counter(name if dialect.name == "postgres" else name.lower() for name in names)
    if twins := [name for name in names if folded[name.lower()] > 1]:
        raise DataError(
            f"{dialect.name} cannot tell {' from '.join(map(quoted, twins[:2]))}; rename one"
        )
    origin = ".".join(map(name_of, table.split("."))) + " AS t"
    guard, order = "", ""
    if stats.groups:
        on.group = on.source(f"COALESCE(g.n, {len(stats.groups.keys)})").text
    outputs = {}
    for name in names:
        # SQLite takes an unknown quoted name for a string, unless it names its table.
        cell, column = f"t.{name_of(name)}", stats.numeric.get(name)
        try:
            if column and column.steps:
                outputs[name] = on.scale(
                    on.source(dialect.number.format(cell)), column, markers, inverse
                ).text
            else:
                outputs[name] = on.source(cell).text
        except DataError as error:
            raise DataError(f"column {quoted(name)} cannot be written as SQL: {error}") from None
    queries = []
    if stats.groups:
        queries.append(_group_table(stats.groups, on))
        keys = [f"COALESCE(CAST(t.{name_of(by)} AS TEXT), '')" for by in stats.groups.by]
        if not keep:  # a join may reorder rows, and no id would say which is which
            origin = f"(SELECT *, row_number() OVER () AS normcli_row FROM {origin}) AS t"
            order = on.source("t.normcli_row").text
        origin += " LEFT JOIN normcli_groups AS g ON " + " AND ".join(
            f"g.k{i} = {key}" for i, key in enumerate(keys)
        )
        if unseen == "error":
            failure = dialect.fail.format(
                f"'normcli: unseen group (see --unseen global): ' || {keys[0]}"
            )
            # Naming a column of each side keeps the test from being moved below the join.
            guard = f"\n  WHERE CASE WHEN g.n IS NULL THEN {failure} ELSE g.n END >= 0"
    queries += _layers(on, [*outputs.values(), order], origin + guard)
    selected = ",\n  ".join(f"{text} AS {name_of(name)}" for name, text in outputs.items())
    return (
        "-- Made by normcli. A missing value, or one outside a transform's domain, gives NULL.\n"
        + "WITH " + ",\n".join(queries)
        + f"\nSELECT\n  {selected}\nFROM normcli_{len(on.layers) - 1}"
        + (f"\nORDER BY normcli_{len(on.layers) - 1}.{order}\n" if order else "\n")
    )  # fmt: skip


def _group_table(groups: Groups, on: OnSql) -> str:
    dialect = on.dialect
    names = ["n", *(f"k{i}" for i in range(len(groups.by))), *on.parameters]
    rows = (
        ", ".join(
            [
                str(n),
                *map(dialect.string, key),
                *(dialect.literal(p[n]) for p in on.parameters.values()),
            ]
        )
        for n, key in enumerate(groups.keys)
    )
    return f"normcli_groups ({', '.join(names)}) AS (VALUES\n  (" + "),\n  (".join(rows) + ")\n)"


def _layers(on: OnSql, results: list[str], origin: str) -> list[str]:
    """Each layer selects what the layers above it use, and no more."""
    queries, uses = [], Counter(_OWN_NAME.findall(" ".join(results)))
    for depth, layer in reversed(list(enumerate(on.layers))):
        if len(uses) > on.dialect.most_columns:
            raise DataError(
                f"the query needs {len(uses):,} columns, more than {on.dialect.name} allows"
            )
        names = sorted(uses, key=lambda name: int(name[1:]))
        selected = ",\n    ".join(
            f"{layer[name]} AS {name}" if name in layer else name for name in names
        )
        fence = on.dialect.fence if any(uses[name] > 1 for name in layer) else ""
        source = f"normcli_{depth - 1}" if depth else origin
        queries.append(f"normcli_{depth} AS (\n  SELECT\n    {selected}\n  FROM {source}{fence}\n)")
        computed = [name for name in names if name in layer]
        uses.update(_OWN_NAME.findall(" ".join(layer[name] for name in computed if depth)))
        for name in computed:
            del uses[name]
    return queries[::-1]
