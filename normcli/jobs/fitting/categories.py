"""Which columns of a fit are categories, and their entries in the stats file."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from normcli.columns import roles
from normcli.columns.names import match
from normcli.errors import MEND, DataError, Finding, counted, listed, option, quoted
from normcli.jobs.fitting.column_options import by_column
from normcli.options import Encoding, Request, require
from normcli.scaling.stats.category import (
    FEW_LEVELS,
    GAP,
    Category,
    by_level,
    in_order,
    listing,
    recurring,
)
from normcli.scaling.summaries.levels import MOST_LEVELS, LevelCounts
from normcli.tables.formats.batch import slot
from normcli.tables.level_counts import has_levels
from normcli.tables.schema import Schema
from normcli.tables.table import Table


class CategoryPlan(NamedTuple):
    """What is asked of one column of categories."""

    position: int  # in the table
    name: str
    encoding: Encoding
    named: bool
    target: bool
    levels: Sequence[str] = ()  # those that it declares, or that a recipe gives it
    is_closed: bool = False  # it gets no others
    is_counted: bool = True  # or else its first rows have too many levels already


class Encodings:
    """The encodings that the flags and a recipe ask for. A name beats a pattern."""

    def __init__(self, request: Request, names: Sequence[str], scaled: Collection[int]) -> None:
        """The flags have named some columns to be `scaled`, which overrules a recipe."""
        self.general: Encoding = "none"
        self.matched: dict[int, Encoding] = {}
        self.named: dict[int, Encoding] = {}
        for one in filter(None, [request.recipe, request]):
            self._add(one.encodings, names)
            if one is not request:
                self.named = {at: how for at, how in self.named.items() if at not in scaled}
        self.named = {at: how for at, how in self.named.items() if how != "none"}
        levels = request.recipe.levels if request.recipe else {}
        self.levels = dict(zip(match(list(levels), names), levels.values()))

    def _add(self, given: Mapping[str | None, Encoding], names: Sequence[str]) -> None:
        if None in given:
            self.general, self.matched = given[None], {}
            self.named = dict.fromkeys(self.named, self.general)
        named, matched = by_column(given, names, "categories")
        self.named |= {at: matched[at] for at in matched.keys() & self.named.keys()} | named
        self.matched |= matched | named

    def of(self, column: int) -> Encoding:
        return self.named.get(column) or self.matched.get(column, self.general)


def plan_categories(
    table: Table, schema: Schema, encodings: Encodings, targets: Collection[int]
) -> list[CategoryPlan]:
    """Every column of categories but the ids. They are counted whether or not they are encoded."""
    plans = []
    for column, (name, field) in enumerate(zip(table.names, schema.fields)):
        is_named, is_target = field.reason == roles.ENCODED, column in targets
        holds_levels = field.reason in roles.OF_CATEGORIES and not roles.names_an_id(name)
        is_label = is_target and field.reason in (*roles.OF_CATEGORIES, roles.BOOLEAN)
        if not (is_named or holds_levels or is_label):
            continue
        encoding = "none" if is_target and not is_named else encodings.of(column)
        plan = CategoryPlan(column, name, encoding, is_named, is_target)
        if column < len(table.first.dtypes) and not has_levels(table.first.dtypes[column]):
            require(not is_named, f"{quoted(name)} is nested or binary, so it has no levels")
            continue
        if encoding != "none" and column in encodings.levels:
            plan = plan._replace(levels=encodings.levels[column], is_closed=True)
        elif encoding == "ordinal" and column < len(table.first.names):
            plan = plan._replace(levels=table.first.declared_order(column))
        plans.append(plan)
    return list(_sparing_free_text(table, schema, plans))


def _sparing_free_text(
    table: Table, schema: Schema, plans: list[CategoryPlan]
) -> Iterator[CategoryPlan]:
    """A column whose first rows have too many levels need not be read. With many gaps it is no
    use to a check either."""
    watched = [plan.position for plan in plans if not (plan.named or plan.target)]
    head = table.head(watched, schema.style).frame if watched else None
    for plan in plans:
        cells = head[slot(plan.position)] if head is not None and plan.position in watched else None
        if cells is None or len(cells) <= MOST_LEVELS or cells.n_unique() <= MOST_LEVELS + 1:
            yield plan
        elif plan.encoding != "none" or 2 * cells.count() > len(cells):
            yield plan._replace(is_counted=False)


def category_entries(
    plans: Sequence[CategoryPlan], counts: Mapping[int, LevelCounts], rows: int
) -> tuple[dict[str, Category], list[Finding]]:
    """The entry of each planned column, and the warnings on them."""
    entries, findings = {}, []
    for plan in plans:
        counted_levels = counts.get(plan.position, LevelCounts(uncounted=rows))
        entries[plan.name] = entry = category_entry(plan, counted_levels, rows)
        findings += category_findings(plan.name, entry)
    return entries, findings


def category_entry(plan: CategoryPlan, found: LevelCounts, rows: int, **fields: Any) -> Category:
    """An encoded column lists all its levels, and any other only those that recur."""
    counts, spellings = by_level(found.counts, plan.levels)
    if plan.target and plan.encoding != "none":  # a model is not to learn that as a class
        fields["others"] = fields.get("others", 0) + counts.pop(GAP, 0)
    fields |= {"named": plan.named, "target": plan.target}
    different = len(counts.keys() - {GAP})
    is_endless = bool(found.uncounted) or different > MOST_LEVELS
    if plan.named and is_endless:
        raise DataError(
            f"column {quoted(plan.name)} has over {MOST_LEVELS:,} levels, which is the limit of "
            f"{option('categories')}; is it an id, or a measurement?"
        )
    if plan.encoding != "none" and (plan.named or not (is_endless or different > FEW_LEVELS)):
        return listing(_levels(plan, counts), counts, spellings, encoding=plan.encoding, **fields)
    fields["asked"] = None if plan.encoding == "none" else plan.encoding
    if is_endless:
        fields |= {"others": rows, "largest_other": 0}
        return Category(levels=[], counts=[], counted=False, **fields)
    return listing(in_order(recurring(counts, rows)), counts, spellings, **fields)


def _levels(plan: CategoryPlan, counts: Mapping[str, int]) -> list[str]:
    if not (plan.levels or counts):
        raise DataError(f"column {quoted(plan.name)} has no value to encode")
    if plan.is_closed:
        return list(plan.levels)
    new = in_order(counts.keys() - set(plan.levels))
    if plan.levels and (undeclared := [level for level in new if level != GAP]):
        raise DataError(
            f"column {quoted(plan.name)}: the order that the first file declares has no place for "
            f"{listed(undeclared)}; give every file the same levels"
        )
    return [*plan.levels, *new]


def category_findings(name: str, entry: Category) -> list[Finding]:
    """A warning if it is not encoded as was asked, or has rows in levels that a recipe lacks."""
    if entry.asked:
        most, remedy = (
            (FEW_LEVELS, f"encode it with {MEND}, or ") if entry.counted else (MOST_LEVELS, "")
        )
        message = (
            f"many-levels (over {most:,}), not encoded; {remedy}pass {option('exclude', [name])}"
        )
        mend = {"categories": {name: entry.asked}} if entry.counted else {"exclude": [name]}
        return [Finding("many-levels", message, name, mend=mend)]
    if entry.is_encoded and entry.largest_other:
        message = (
            f"new-level ({counted(entry.others, 'row')} in levels that the recipe lacks); to "
            "encode them, take its levels out of the recipe"
        )
        return [Finding("new-level", message, name)]
    return []


def refuse_taken_names(
    label: str, names: Collection[str], indicators: Collection[str], entries: Mapping[str, Category]
) -> None:
    """Refuse an indicator or a one-hot column under a name that another column has."""
    if taken := [name for name in names if name in indicators]:
        raise DataError(
            f"{label} already has {listed(taken)}, which {option('indicator', True)} would add; "
            "rename that column"
        )
    seen = {*names, *indicators}
    for name, entry in entries.items():
        for new in entry.output_names(name) if entry.encoding == "onehot" else ():
            if new in seen:
                ordinal = option("categories", {name: "ordinal"})
                raise DataError(
                    f"{label}: a level of {quoted(name)} would get the column {quoted(new)}, and "
                    f"that name is taken; rename one, or pass {ordinal}"
                )
            seen.add(new)
