"""The plan of a fit: which columns of a table are scaled, and with which method and options."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import polars as pl

from normcli.columns import roles
from normcli.columns.names import select
from normcli.errors import MEND, Finding, listed, option, quoted
from normcli.findings import Ignore
from normcli.jobs.fitting.categories import CategoryPlan, Encodings, plan_categories
from normcli.jobs.fitting.column_options import ColumnOptions, Layer, resolve
from normcli.options import AfterMethod, BeforeMethod, MethodSettings, Request, require
from normcli.options.methods import ACTIVATIONS, AUTO, METHODS, UNSCALED
from normcli.scaling.methods.registry import method_named
from normcli.tables.inference import Given, infer_schema
from normcli.tables.list_columns import holds_vectors
from normcli.tables.schema import Field, Schema
from normcli.tables.table import Table
from normcli.tables.unscaled_columns import list_finding, nothing_to_scale, struct_findings

# A fit tells flags and classes by all their values. A run that reads only once must go by the first
# rows, and one that scales each row as a whole counts a flag as a part of the row.
Run = Literal["fit", "streaming", "by row"]


class ColumnPlan(NamedTuple):
    """How one column is to be scaled."""

    position: int  # in the table
    name: str
    method: str
    before: BeforeMethod
    after: AfterMethod
    target: bool
    particular: Collection[str]  # the options that were given for it in particular
    unless_label: bool  # it is left as it is, should it prove to be a flag or a class label
    marked: bool | None  # whether it gets the indicator that is asked for, or (None) if it has gaps


@dataclass(frozen=True)
class Plan:
    """The columns that are read as numbers, each with its options, and the group keys."""

    schema: Schema
    ignore: Ignore
    columns: list[ColumnPlan]
    lists: list[ColumnPlan]  # list columns, which only the row norms take
    keys: list[int]
    together: list[list[int]]  # sets of columns that share statistics, by place in `columns`
    settings: MethodSettings
    findings: list[Finding]
    weights: int | None = None  # the column of the table that holds them
    categories: Sequence[CategoryPlan] = ()

    @property
    def counted(self) -> list[int]:
        """The columns whose levels are counted."""
        return [plan.position for plan in self.categories if plan.is_counted]

    @property
    def positions(self) -> list[int]:
        return [column.position for column in self.columns]

    def only(self, places: list[int]) -> "Plan":
        """The plan of some of the `columns`. It must not part those that share statistics.

        The categories go with the first column.
        """
        new = {place: number for number, place in enumerate(places)}
        together = [[new[at] for at in members] for members in self.together if members[0] in new]
        columns, categories = (
            [self.columns[at] for at in places],
            self.categories if 0 in new else (),
        )
        return replace(self, columns=columns, together=together, categories=categories)


def make_plan(
    table: Table,
    request: Request,
    lists: Sequence[int] = (),
    run: Run = "streaming",
    given: Given = Given(),
) -> Plan:
    """Match a request to a table's columns.

    Where `lists` are chosen without -c, the numbers beside them are labels, and left alone.
    `given` has what a state file settles.
    """
    names, recipe = table.names, request.recipe or Request()
    known = select(recipe.columns, names, option("recipe"))
    flags = Layer.of(request.per_column, names)
    if suited := ACTIVATIONS.get(request.for_activation or ""):
        flags.general.setdefault("method", suited)
    keys = list(select(request.by or recipe.by, names, option("by")))
    targets = select(request.target or recipe.target, names, option("target"))
    sets = [select(s, names, option("together")) for s in request.together or recipe.together]
    named = set(flags.named)
    for picked in [targets] * bool(request.target) + sets * bool(request.together):
        named |= {column for column, outright in picked.items() if outright}
    layers, resolved = [Layer.of(recipe.per_column, names), flags], {}
    wanted = {column for layer in layers for column in layer.scaled}.union(*sets)
    wanted |= {c for c, outright in select(request.columns, names, None).items() if outright}
    wanted |= set(range(len(names)) if request.scale_all else ())
    weights = _weights(request, names, keys, named)
    unscaled = [*keys, *([] if weights is None else [weights])]
    known = {column: outright for column, outright in known.items() if column != weights}
    encodings = Encodings(request, names, flags.named)
    _require_unscaled(table, encodings, flags.named.union(*sets), unscaled)
    fields, named = _left_by_options(table, request, keys, weights, named, known, lists)
    fields |= _encoded_fields(table, request, encodings)
    named -= fields.keys()
    may_be_words = {at for at in named if at in targets or encodings.of(at) != "none"}
    given = replace(
        given,
        fields={**fields, **given.fields},
        named=named - given.fields.keys(),
        wanted=wanted,
        targets=targets,
        or_words=may_be_words - flags.named - known.keys() if run == "fit" else (),
        known={*known, *named} if request.recipe and not request.columns else None,
        finds_labels=run == "streaming",
    )
    schema = infer_schema(table, given)
    numeric = (
        schema.having("measurement", "class") if run == "fit" else schema.having("measurement")
    )
    vectors = [
        column
        for column in (table.stored(schema.having("vector", "other")) if run == "fit" else ())
        if schema[column].reason not in roles.BY_OPTIONS
        and not table.is_text
        and (request.scale_all or column not in wanted)
        and column not in table.lists.by_column
        and holds_vectors(table.first, column)
    ]
    categories = plan_categories(table, schema, encodings, targets) if run == "fit" else []
    if not (numeric or lists or (not keys and any(c.encoding != "none" for c in categories))):
        raise nothing_to_scale(table, schema, vectors)
    marked = None if recipe.indicators is None else select(recipe.indicators, names, None)
    methods = (resolve(layers, column, False)["method"] for column in (*numeric, *lists))
    scales = any(method != UNSCALED for method in methods)

    particular: dict[int, set[str]] = {}
    for layer in layers:
        for column, values in layer.by_column.items():
            particular.setdefault(column, set()).update(values)

    def plan(column: int) -> ColumnPlan:
        named_for: Collection[str] = particular.get(column, ())
        if schema.fields[column].reason == roles.CLASSES:
            unscaled = ColumnOptions(UNSCALED, BeforeMethod(), AfterMethod())
            return ColumnPlan(
                column, names[column], *unscaled, column in targets, named_for, False, None
            )
        key = column if named_for or column in targets else None  # most columns are alike
        if key not in resolved:
            resolved[key] = ColumnOptions.of(resolve(layers, column, column in targets, scales))
        unless_label = column not in wanted and resolved[key].method != UNSCALED
        is_marked = ("indicator" in named_for or None) if marked is None else column in marked
        return ColumnPlan(
            column,
            names[column],
            *resolved[key],
            column in targets,
            named_for,
            unless_label,
            is_marked,
        )

    columns = list(map(plan, numeric))
    _require_zeros_kept(request, columns)
    findings = [*_unsuited_methods(request, columns), *_unused_settings(request, columns)]
    findings += [list_finding(names[column]) for column in vectors]
    findings += struct_findings(table, schema) if run == "fit" else []
    together = _together(sets, columns, bool(request.together))
    table.lists.require_one_per_row(keys, "by")
    table.lists.require_one_per_row(unscaled, "weights")
    table.lists.require_one_per_row(
        (c.position for c in columns if c.before.indicator), "indicator"
    )
    return Plan(
        schema,
        Ignore(request.ignore),
        columns,
        list(map(plan, lists)),
        keys,
        together,
        request.settings,
        findings,
        weights,
        categories,
    )


def _require_unscaled(
    table: Table, encodings: Encodings, scaled: Collection[int], unscaled: Collection[int]
) -> None:
    """Refuse to encode a column that is also to be scaled, or is a key or the weights."""
    for column in encodings.named:
        require(
            column not in scaled
            and column not in unscaled
            and column not in table.lists.by_position,
            f"{quoted(table.names[column])} cannot be both encoded and scaled, a "
            f"{option('by')} key, the weights or a part of a list",
        )


def _encoded_fields(table: Table, request: Request, encodings: Encodings) -> dict[int, Field]:
    """The columns that are categories because they are named as such, unless they are excluded."""
    excluded = select(request.exclude, table.names, None)
    return {at: Field(roles.ENCODED) for at in encodings.named if at not in excluded}


def _weights(
    request: Request, names: Sequence[str], keys: Sequence[int], named: set[int]
) -> int | None:
    """The column that holds the weights, which is neither scaled nor a key."""
    if request.weights is None:
        return None
    column, *others = select([request.weights], names, option("weights"))
    require(not others, f"{option('weights')} takes one column")
    asked_for = column in named or select(request.columns, names, None).get(column)
    require(
        not asked_for and column not in keys,
        f"{quoted(names[column])} holds the {option('weights')}, so it is not scaled and is no key",
    )
    return column


def _require_zeros_kept(request: Request, columns: Sequence[ColumnPlan]) -> None:
    for method in sorted({c.method for c in columns} - {AUTO}) * (not request.settings.center):
        require(
            method_named(method).can_keep_zero,
            f"{method} moves a zero, so it does not go with {option('center', False)}; "
            f"use {option('method', 'maxabs')} or {option('method', 'robust')}",
        )


def _unsuited_methods(request: Request, columns: Sequence[ColumnPlan]) -> Iterator[Finding]:
    suited = ACTIVATIONS.get(request.for_activation or "")
    if suited and (others := [c.name for c in columns if c.method not in (suited, UNSCALED)]):
        message = (
            f"activation ({request.for_activation} suits {suited}, but {option('method')} gives "
            f"another method to {listed(others)}); drop it or {option('for_activation')}"
        )
        yield Finding("activation", message)


def _unused_settings(request: Request, columns: Sequence[ColumnPlan]) -> Iterator[Finding]:
    """A warning for each setting that was given, though no column's method takes it."""
    usual = vars((request.recipe or Request()).settings)
    methods = {"standard" if column.method == AUTO else column.method for column in columns}
    for keyword in (key for key, value in vars(request.settings).items() if value != usual[key]):
        takers = [name for name in METHODS if keyword in method_named(name).settings]
        if takers and methods.isdisjoint(takers):
            message = (
                f"unused-option (no column's method takes {option(keyword)}); drop it, "
                f"or pass {MEND}"
            )
            yield Finding("unused-option", message, mend={"method": takers[0]})


def _left_by_options(
    table: Table,
    request: Request,
    keys: Sequence[int],
    weights: int | None,
    named: set[int],
    known: dict[int, bool],
    lists: Sequence[int],
) -> tuple[dict[int, Field], set[int]]:
    """The field of each column that the options leave alone, and the columns that they name.

    The flags have `named` some, and those of a recipe are `known`.
    """
    names = table.names
    included = select(request.columns, names, option("columns"))
    for column in keys:
        clash = f"{quoted(names[column])} cannot be both a {option('by')} key and scaled"
        require(column not in named and not included.get(column), clash)
        if column < len(table.first.dtypes):
            dtype = table.first.dtypes[column]
            problem = f"{option('by')} cannot group by {quoted(names[column])}"
            require(
                not dtype.is_nested() and dtype != pl.Binary, f"{problem}: it is nested or binary"
            )
    excluded, owner = select(request.exclude, names, option("exclude")), table.lists.source
    partly_excluded = set(map(owner, named - excluded.keys()))  # as by -m v=robust -x 'v[1]'
    for column in sorted(named.intersection(excluded)):
        require(
            owner(column) in partly_excluded,
            f"{quoted(names[column])} is both excluded by {option('exclude')} and given its "
            "own option",
        )
    skipped = set(range(len(names))) - named if lists and not request.columns else set()
    if request.recipe and not request.columns:
        skipped = select(request.recipe.exclude, names, None).keys() - known.keys() - named
    if table.lists.names:  # one may have been unfolded only for a condition, a key or weights
        chosen = table.lists.chosen_by(request.scaling_selectors, names)
        skipped |= {at for at in table.lists.by_position if owner(at) not in chosen}
    # What a recipe lists was numeric, so text there is a fault and no reason to skip the column.
    named |= {c for c, outright in known.items() if outright and (c in included or not included)}
    named |= {column for column, outright in included.items() if outright}
    skipped |= set(range(len(names))) - included.keys() - named if request.columns else set()
    reasons = dict.fromkeys(set(table.fixed) - named, roles.FIXED)
    reasons |= dict.fromkeys([*skipped, *excluded], roles.LEFT_OUT)
    reasons |= dict.fromkeys([*lists, *table.lists.by_column], roles.LIST)
    reasons |= dict.fromkeys(keys, roles.KEY)
    reasons |= {} if weights is None else {weights: roles.WEIGHTS}
    return {column: Field(reason) for column, reason in reasons.items()}, named - reasons.keys()


def _together(
    sets: Sequence[Collection[int]], columns: Sequence[ColumnPlan], from_flags: bool
) -> list[list[int]]:
    """The places in `columns` of each set of the table's columns that are to share statistics."""
    places = {column.position: at for at, column in enumerate(columns)}
    found, seen = [], set[int]()
    for members in sets:
        sharing = sorted(places[column] for column in members if column in places)
        require(
            len(sharing) > 1 or not from_flags,
            f"{option('together')} takes two or more numeric columns at a time, "
            f"as in {option('together', 'open,close')}",
        )
        for at in sharing:
            first, column = columns[sharing[0]], columns[at]
            require(at not in seen, f"{quoted(column.name)} is in two sets of {option('together')}")
            require(
                (column.method, column.before.winsorize) == (first.method, first.before.winsorize),
                f"{quoted(first.name)} and {quoted(column.name)} share their statistics, so they "
                f"need the same {option('method')} and {option('winsorize')}; give it to both by "
                f"name, or drop {option('together')}",
            )
            seen.add(at)
        found += [sharing] * (len(sharing) > 1)
    return sorted(found)
