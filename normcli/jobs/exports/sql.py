"""A stats file's transform as one SELECT, for DuckDB, PostgreSQL or SQLite."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from normcli.columns.names import list_name
from normcli.errors import DataError, as_flags, message_of, option, quoted
from normcli.jobs.exports.sql_dialects import DIALECTS, Engine
from normcli.jobs.exports.sql_groups import join_groups, key_columns, level_label, level_number
from normcli.jobs.exports.symbols import (
    Signature,
    Symbol,
    Symbolic,
    as_float32,
    missing_markers,
    with_float32,
)
from normcli.options import SqlDialect, Unseen, require
from normcli.scaling.stats.model import StatsFile
from normcli.scaling.steps.arithmetic import Value

_MOST_KNOTS = 100_000  # of one column, over all its groups
_BRANCHES = 8  # a wide tree of CASEs stays within SQLite's depth limit
_HEADING = as_flags(
    "-- Made by normcli. A missing value, or one outside a transform's domain, gives NULL.\n"
    "-- Rows may come in any order: match them to the table's by an id, exported with "
    f"{option('keep')}.\n"
)
_OWN_NAME = re.compile(r"\bv\d+\b")


class OnSql(Symbolic):
    """Writes arithmetic as SQL, in layers of subqueries that each select from the one below.

    A result that is used more than once becomes a column `v<n>` of a layer.
    """

    def __init__(self, dialect: Engine) -> None:
        self.dialect = dialect
        self.layers: list[dict[str, str]] = [{}]
        self.parameters: dict[str, list[str]] = {}  # the columns of the table of groups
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
        """Define a column of the lowest layer, the only one whose SQL holds a user's names."""
        return self._define(text, 0)

    def markers(self, cell: str, markers: list[float]) -> list[Value]:
        """The missing markers as a cell's column holds them, which in Float32 is rounded."""
        if not self.dialect.is_float32:
            return with_float32(markers)
        is_float32 = Symbol(self.dialect.is_float32.format(cell), self)
        return [
            marker
            if as_float32(marker) == marker
            else self.source(self.where(is_float32, as_float32(marker), marker).text)
            for marker in markers
        ]

    def keep(self, x: Value) -> Value:
        if x.text in self._depths:
            return x
        depth = max(self._depths[name] for name in _OWN_NAME.findall(x.text))
        return self._define(x.text, depth + 1)

    def _text(self, x: Value) -> str:
        return x.text if isinstance(x, Symbol) else self.dialect.literal(x)

    @property
    def undefined(self) -> Value:
        return Symbol("NULL", self)

    def parameter(self, value: Any) -> Value:
        values = np.atleast_1d(value)
        if (values == values[0]).all():
            return float(values[0])
        return self._by_group(list(map(self.dialect.literal, values)), "DOUBLE PRECISION")

    def _by_group(self, literals: list[str], kind: str) -> Symbol:
        """The literal of each row's group, as this SQL type. The last is for unseen groups."""
        name = f"p{len(self.parameters)}"
        self.parameters[name] = literals[:-1]
        return self.source(f"CAST(COALESCE(g.{name}, {literals[-1]}) AS {kind})")

    def _array(self, arrays: list[Any]) -> str:
        """A PostgreSQL array of doubles: the only one given, or that of each row's group."""
        kind = "DOUBLE PRECISION[]"
        numbers = (",".join(map(repr, array.tolist())) for array in arrays)
        literals = [f"(CAST('{{{text}}}' AS {kind}))" for text in numbers]
        return literals[0] if len(arrays) == 1 else self._by_group(literals, kind).text

    def binary(self, sign: str, a: Value, b: Value) -> Symbol:
        return Symbol(f"({self._text(a)} {sign} {self._text(b)})", self)

    def where(self, condition: Value, then: Value, otherwise: Value) -> Value:
        branches = f"THEN {self._text(then)} ELSE {self._text(otherwise)}"
        return Symbol(f"CASE WHEN {condition.text} {branches} END", self)

    def call(self, name: str, x: Value) -> Value:
        result = Symbol(f"{'ln' if name == 'log' else name}({x.text})", self)
        # PostgreSQL raises an error where the result would underflow.
        return self.where(x < -745.0, 0.0, result) if name == "exp" else result

    def asinh(self, x: Value) -> Value:
        return self.call("asinh", x)

    def negligible_as_zero(self, x: Value) -> Value:
        return self.keep(self.where(self.call("abs", x) < 1e-20, 0.0, x))

    def interpolate(self, x: Value, xs: Any, ys: Any) -> Value:
        x = self.keep(x)
        xs, ys = (knots if isinstance(knots, list) else [knots] for knots in (xs, ys))
        if len(xs) > 1 and sum(map(len, xs)) > _MOST_KNOTS:
            raise DataError(
                f"its groups' quantile maps have over {_MOST_KNOTS:,} knots; "
                f"fit with fewer {option('knots')}"
            )
        if self.dialect.searches_arrays:
            return self._interpolate_in_arrays(x, xs, ys)
        maps = [self._segments(x, *knots).text for knots in zip(xs, ys)]
        return Symbol(self._search(self.group, np.arange(1, len(maps)), maps), self)

    def _interpolate_in_arrays(self, x: Symbol, xs: list[Any], ys: list[Any]) -> Value:
        """Look up the segment in arrays of knots.

        PostgreSQL's JIT would take minutes to compile a CASE with a branch for each knot.
        """
        low, high = (self.parameter(np.array([line[end] for line in xs])) for end in (0, -1))
        x = self.keep(self.clip(x, low, high))
        starts, bases = self._array(xs), self._array(ys)
        widths = self._array([np.append(np.diff(line), 1.0) for line in xs])
        rises = self._array([np.append(np.diff(line), 0.0) for line in ys])
        index = self.keep(Symbol(f"width_bucket({x.text}, {starts})", self))
        start, width, rise, base = (
            Symbol(f"{array}[{index.text}]", self) for array in (starts, widths, rises, bases)
        )
        return self.divide(x - start, width) * rise + base

    def _segments(self, x: Symbol, xs: Any, ys: Any) -> Symbol:
        """One quantile map as a tree of CASEs, with a line at each leaf."""
        # A slope would overflow between knots that are very close.
        lines = [
            (self.divide(x - start, width) * rise + base).text
            for start, base, width, rise in zip(xs, ys, np.diff(xs), np.diff(ys))
        ]
        last = self.where(x >= float(xs[-1]), float(ys[-1]), self.undefined).text
        return Symbol(self._search(x.text, xs, [self._text(ys[0]), *lines, last]), self)

    def _search(self, x: str, cuts: Any, results: Sequence[str]) -> str:
        """A CASE that gives results[i] where cuts[i - 1] <= x < cuts[i]."""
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


def _check_keep(
    keep: Sequence[str], stats: StatsFile, signature: Signature, encoded: Sequence[str]
) -> None:
    """Refuse a pattern, and a name under which the query gives something else."""
    known = {*stats.columns, *stats.excluded, *stats.left_alone, *stats.by}
    scaled = (name for name, column in stats.numeric.items() if column.steps)
    computed = signature.outputs.keys() & {*scaled, *stats.indicators.values()}
    computed |= {list_name(name) for name in computed} & stats.lists.keys()
    computed |= set(encoded)
    for name in keep:
        require(
            "*" not in name or name in known,
            f"{option('keep')}: {quoted(name)} is a pattern, but an export does not see the "
            "table's columns; name each one",
        )
        require(
            name not in computed,
            f"{option('keep')}: the query computes a column {quoted(name)}, so it cannot also "
            f"select it as it is; keep another column, or fit with {option('exclude', name)}",
        )


def to_sql(
    stats: StatsFile,
    dialect_name: SqlDialect,
    table: str,
    keep: Sequence[str],
    inverse: bool,
    unseen: Unseen,
) -> str:
    """The query that selects the columns `keep` of a table as they are, then the scaled ones."""
    dialect = DIALECTS[dialect_name]
    on, name_of = OnSql(dialect), dialect.identifier
    markers, signature = missing_markers(stats, inverse), Signature.of(stats, inverse)
    encoded = _categories(on, stats, inverse)
    _check_keep(keep, stats, signature, [name for one in encoded.values() for name in one])
    places = {name: at for at, name in enumerate(stats.roles)} if encoded else {}
    fitted = sorted([*signature.outputs, *encoded], key=lambda name: places.get(name, len(places)))
    names = list(
        dict.fromkeys([*keep, *(new for name in fitted for new in encoded.get(name, [name]))])
    )
    folded = Counter(name if dialect.name == "postgres" else name.lower() for name in names)
    if twins := [name for name in names if folded[name.lower()] > 1]:
        raise DataError(
            f"{dialect.name} cannot tell {' from '.join(map(quoted, twins[:2]))}; rename one"
        )
    origin = ".".join(map(name_of, table.split("."))) + " AS t"
    guard, order = "", ""
    if stats.groups:
        on.group = on.source(f"COALESCE(g.n, {len(stats.groups.keys)})").text

    owners = stats.list_of_position if dialect.has_length else {}
    for name in owners.keys() & stats.numeric.keys():
        require(
            stats.columns[name].summary.cells in (0, stats.rows),
            f"SQL takes one vector in a row, and {quoted(owners[name])} is a nested list; export "
            f"with {option('to', 'onnx')} or {option('to', 'json')}",
        )

    def cell(name: str) -> str:
        if owner := owners.get(name):
            return f"t.{name_of(owner)}[{int(name.removeprefix(owner)[1:-1]) + 1}]"
        return f"t.{name_of(name)}"  # SQLite takes a bare unknown name for a string

    def number(name: str) -> Symbol:
        return on.source(dialect.number.format(cell(name)))

    computed = {name: text for outputs in encoded.values() for name, text in outputs.items()}
    for name, column in stats.numeric.items():
        if not (column.steps or column.indicator):
            continue
        try:
            found = on.scale(number, name, column, on.markers(cell(name), markers), signature)
        except DataError as error:
            why = message_of(error)
            raise DataError(f"column {quoted(name)} cannot be written as SQL: {why}") from None
        for output, y in found.items():
            if output != name:
                computed[output] = f"CAST({y.text} AS INTEGER)"
            elif column.steps:  # else it is selected in its own type
                computed[output] = y.text
    outputs = {name: computed.get(name) or on.source(cell(name)).text for name in names}
    lists = {}
    for owner in dict.fromkeys(owners[name] for name in signature.outputs if name in owners):
        items = (
            outputs[name] if name in computed else number(name).text
            for name in stats.positions(owner)
        )
        is_whole = on.source(str(dialect.has_length).format(cell(owner), stats.lists[owner])).text
        lists[owner] = f"CASE WHEN {is_whole} THEN {dialect.list_of.format(', '.join(items))} END"
    outputs = {(source := owners.get(n, n)): lists.get(source, text) for n, text in outputs.items()}
    queries: list[str] = []
    keys = [*stats.by, *(() if inverse else encoded)]
    levels = [new for name, one in stats.encoded.items() for new in one.output_names(name)]
    read = [*keep, *signature.inputs, *keys, *(levels if inverse else ())]
    cells = [f"{cell(n)} AS {name_of(n)}" for n in dict.fromkeys(owners.get(n, n) for n in read)]
    cells += key_columns(keys, dialect)
    if keys and not stats.groups:
        origin = f"(SELECT {', '.join(cells)} FROM {origin}{dialect.fence}) AS t"
    if groups := stats.groups:
        if not keep:  # with no id to match them by, the joins must not shuffle the rows
            cells.append("row_number() OVER () AS normcli_row")
            order = on.source("t.normcli_row").text
        queries, joins = join_groups(groups, on.parameters, dialect)
        origin = f"(SELECT {', '.join(cells)} FROM {origin}{dialect.fence}) AS t{joins}"
        if unseen == "error":
            key = f"COALESCE({dialect.text.format(cell(groups.by[0]))}, '')"
            remedy = as_flags(option("unseen", "global"))
            failure = dialect.fail.format(f"'normcli: unseen group (see {remedy}): ' || {key}")
            # Naming a column of each side keeps the test from being moved below the join.
            guard = f"\n  WHERE CASE WHEN g.n IS NULL THEN {failure} ELSE g.n END >= 0"
    queries += _layers(on, [*outputs.values(), order], origin + guard)
    selected = ",\n  ".join(f"{text} AS {name_of(name)}" for name, text in outputs.items())
    return (
        _HEADING
        + "WITH " + ",\n".join(queries)
        + f"\nSELECT\n  {selected}\nFROM normcli_{len(on.layers) - 1}"
        + (f"\nORDER BY normcli_{len(on.layers) - 1}.{order}\n" if order else "\n")
    )  # fmt: skip


def _categories(on: OnSql, stats: StatsFile, inverse: bool) -> dict[str, dict[str, str]]:
    """For each encoded category, the SQL of the columns that it gives."""
    outputs = {}
    for key, (name, category) in enumerate(stats.encoded.items(), len(stats.by)):
        if inverse:
            outputs[name] = {name: on.source(level_label(name, category, on.dialect)).text}
            continue
        number = on.source(level_number(name, key, category, on.dialect)).text
        outputs[name] = {
            new: f"CAST({number} = {at} AS INTEGER)" if category.encoding == "onehot" else number
            for at, new in enumerate(category.output_names(name))
        }
    return outputs


def _layers(on: OnSql, results: list[str], origin: str) -> list[str]:
    """The subquery of each layer, which selects only what the layers above it use."""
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
