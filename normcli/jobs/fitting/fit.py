"""The course of a fit: the plan, the passes, the stops, and the stats file."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from normcli.columns.roles import ENCODED, FIXED, LEFT_OUT
from normcli.errors import DataError, Finding, Progress
from normcli.jobs.fitting.categories import category_entries, refuse_taken_names
from normcli.jobs.fitting.columns import FittedColumns
from normcli.jobs.fitting.entries import notes, roles_of, small_groups, text_entry
from normcli.jobs.fitting.passes import LocalPasses, Passes
from normcli.jobs.fitting.plan import Plan, make_plan
from normcli.options import ReadOptions, Request, given_flags
from normcli.options.methods import UNSCALED
from normcli.scaling.diagnostics.missing_codes import shared_codes
from normcli.scaling.diagnostics.warnings import diagnose, may_stop, stops
from normcli.scaling.stats.category import Category
from normcli.scaling.stats.file import KnotBudget
from normcli.scaling.stats.model import Column, Groups, Reading, StatsFile
from normcli.scaling.stats.transform import Transform
from normcli.tables.cells.keys import distinct_groups, other_spellings
from normcli.tables.chosen_rows import open_chosen
from normcli.tables.inference import can_reread, with_second_attempt
from normcli.tables.list_columns import NO_LISTS, WantedLists
from normcli.tables.read_log import ReadLog
from normcli.tables.schema import Schema
from normcli.tables.table import Data, Table
from normcli.tables.unscaled_columns import unscaled_findings
from normcli.tables.untouched_types import untouched_types

MakePasses = Callable[[Table, Plan], Passes]


class _PartialFit(NamedTuple):
    """The fit of columns that have equally many values: all of them, unless lists are nested."""

    columns: FittedColumns | None  # a table may have only categories
    categories: dict[str, Category]
    rows: int
    log: ReadLog
    groups: Groups | None
    findings: list[Finding]


def _local_passes(table: Table, plan: Plan) -> Passes:
    return LocalPasses(table, plan, spill=not table.can_reread)


def fit_data(
    data: Data,
    request: Request,
    read: ReadOptions,
    progress: Progress | None = None,
    lists: WantedLists = NO_LISTS,
    stored: bool = True,
) -> Transform:
    """Open the data and `fit` it, a second time if later rows contradict the first ones."""

    def attempt(is_second: bool) -> Transform:
        more: Any = {"progress": progress, "lists": lists, "is_second_attempt": is_second}
        more["expected"] = {*request.selectors, *request.exclude, *request.by, *request.target}
        with open_chosen(data, read, request.where, request.first, **more) as table:
            return fit(table, request, stored=stored)

    return with_second_attempt(data, attempt)


def fit(
    table: Table, request: Request, make_passes: MakePasses = _local_passes, stored: bool = True
) -> Transform:
    """Learn a table's statistics. Those that will be `stored` must fit a stats file's limit."""
    plan = make_plan(table, request, run="fit")
    parts = list(_fit_parts(table, plan, make_passes, KnotBudget(stored)))
    fitted = [part.columns for part in parts if part.columns]
    categories = {name: entry for part in parts for name, entry in part.categories.items()}
    if not (fitted or any(entry.is_encoded for entry in categories.values())):
        first = next(finding for finding in parts[0].findings if finding.code == "many-levels")
        raise DataError(
            f"{table.label}: nothing to scale or encode; {first.heading}{first.unspelled}"
        )
    indicators = {name: new for columns in fitted for name, new in columns.indicators().items()}
    refuse_taken_names(table.label, table.names, set(indicators.values()), categories)
    codes = _enforce_stops(plan, fitted)
    findings = dict.fromkeys(finding for part in parts for finding in part.findings)
    findings_to_store = [_without_folders(finding, table) for finding in findings]
    if plan.keys or table.lists.names or not fitted:
        scaled = {name for name, column in _all_entries(fitted).items() if column.steps}
        facts = _table_facts(table, request, plan, parts[0], scaled, categories)
        return Transform.of(
            _stats_file(facts, _names_in_order(table), fitted, findings_to_store, codes)
        )
    [columns] = fitted
    names, chains = [column.name for column in plan.columns], columns.chains()
    scaled = {names[at] for chain in chains for at in chain.columns.tolist()}
    facts = _table_facts(table, request, plan, parts[0], scaled, categories)
    return Transform(
        names=names,
        methods=columns.methods(),
        chains=chains,
        training=columns.moments,
        targets={column.name for column in plan.columns if column.target},
        indicators=indicators,
        labels=columns.labels(),
        reading=facts["reading"],
        make_file=_Once(partial(_stats_file, facts, table.names, fitted, findings_to_store, codes)),
        together=facts["together"],
        categories=facts["categories"],
        training_order=table.names,
    )


class _Once:
    """Calls a function when its result is first wanted, and then lets go of all that it holds."""

    def __init__(self, make: Callable[[], StatsFile]) -> None:
        self._held: StatsFile | Callable[[], StatsFile] = make
        self._lock = Lock()

    def __call__(self) -> StatsFile:
        with self._lock:
            if not isinstance(self._held, StatsFile):
                self._held = self._held()
            return self._held


def _fit_parts(
    table: Table, plan: Plan, make_passes: MakePasses, budget: KnotBudget
) -> Iterator[_PartialFit]:
    """Each nested list gets passes of its own, so that no other column is padded to its length."""
    sets = table.lists.by_height(plan.positions, plan.together) or [[]]
    if len(sets) > 1:
        can_reread(table.data)
    for number, places in enumerate(sets):
        part = plan.only(places) if len(sets) > 1 else plan
        with (
            table.reopened() if number else nullcontext(table) as source,
            closing(make_passes(source, part)) as passes,
        ):
            yield _fit_part(source, part, passes, budget)


def _fit_part(table: Table, plan: Plan, passes: Passes, budget: KnotBudget) -> _PartialFit:
    first = passes.first()
    if not (rows := first.summaries.rows - int(first.padding[-1])):
        plan.ignore.enforce([found for found in first.log.findings if found.code == "formula"])
        if plan.weights is None:
            raise table.no_rows()
        raise DataError(f"{table.label}: there are no rows to fit whose weight is above zero")
    first.log.marks.require_agreement()
    findings = [*plan.findings, *table.findings(first.log), *first.log.invalid.findings()]
    findings += unscaled_findings(table, plan.schema)
    plan.ignore.enforce(findings)
    categories, of_levels = category_entries(plan.categories, first.levels.counts, rows)
    findings += of_levels
    if not plan.columns:
        return _PartialFit(None, categories, rows, first.log, None, findings)
    groups, key_groups = None, np.zeros(0, np.intp)
    if plan.keys:
        keys, key_groups = distinct_groups(first.keys.keys)
        first.summaries.groups = first.summaries.groups.regrouped(key_groups)
        groups = Groups(
            by=[table.names[column] for column in plan.keys],
            keys=keys,
            spellings=other_spellings([*first.keys.keys, *first.keys.spellings], keys),
            rows=first.summaries.groups.rows,
        )
    columns = FittedColumns(plan, first, key_groups, passes, budget, bool(table.options.na))
    return _PartialFit(columns, categories, rows, first.log, groups, findings)


def _enforce_stops(plan: Plan, fitted: list[FittedColumns]) -> dict[str, list[float]]:
    """Fail at a code for missing, or at lost digits. Gives the codes that columns share."""
    suspects: dict[str, Column] = {}
    for columns in fitted:
        suspects |= columns.entries(may_stop(columns.moments, columns.opening_rows))
    suspects = {name: column for name, column in suspects.items() if column.method != UNSCALED}
    codes = shared_codes({name: column.summary for name, column in suspects.items()})
    plan.ignore.enforce(stops(suspects, codes))
    return codes


def _table_facts(
    table: Table,
    request: Request,
    plan: Plan,
    part: _PartialFit,
    scaled: set[str],
    categories: dict[str, Category],
) -> dict[str, Any]:
    """All that a stats file holds beside its columns and warnings, by key."""
    schema, types = plan.schema, untouched_types(table, plan.schema.style, scaled, plan.keys)
    left_alone = {
        name: field.reason
        for name, field in zip(table.names, schema.fields)
        if field.reason and name not in table.lists.lengths
    }
    for name, entry in categories.items():
        if entry.is_encoded:
            entry.type, left_alone[name] = types.get(name, "text"), ENCODED
    return {
        "categories": categories,
        "rows": part.rows,
        "options": request.settings,
        "reading": reading_of(table, schema, part.log, types),
        "together": [[plan.columns[at].name for at in members] for members in plan.together],
        "weights": None if plan.weights is None else table.names[plan.weights],
        "excluded": [name for name, why in left_alone.items() if name and why in (LEFT_OUT, FIXED)],
        "lists": table.lists.lengths,
        "groups": part.groups,
        "left_alone": left_alone,
        "where": list(request.where),
        "first": request.first,
        "ignore": list(request.ignore),
    }


def _all_entries(fitted: list[FittedColumns]) -> dict[str, Column]:
    entries: dict[str, Column] = {}
    for columns in fitted:
        entries |= columns.entries(range(len(columns.plan.columns)))
    return entries


def _stats_file(
    facts: dict[str, Any],
    names: list[str],
    fitted: list[FittedColumns],
    findings: list[Finding],
    codes: dict[str, list[float]],
) -> StatsFile:
    """The whole document, with each column's percentiles and warnings. `names` give their order."""
    columns = _all_entries(fitted)
    diagnose(columns, facts["together"], codes)
    for finding in findings:
        if finding.column in columns:
            columns[finding.column].warnings[:0] = notes([finding])
        elif finding.column is not None:
            columns[finding.column] = text_entry(notes([finding]), facts["rows"])
    reasons = facts["left_alone"]
    facts = facts | {"left_alone": {name: why for name, why in reasons.items() if why != ENCODED}}
    return StatsFile(
        **facts,
        columns={name: columns[name] for name in names if name in columns},
        warnings=notes([f for f in findings if f.column is None] + small_groups(facts["groups"])),
        roles=roles_of(names, columns, reasons),
    )


def _names_in_order(table: Table) -> list[str]:
    """The table's names, with the positions of each list in its place."""
    return [table.names[at] for at in sorted(range(len(table.names)), key=table.lists.source)]


def reading_of(table: Table, schema: Schema, log: ReadLog, types: dict[str, Any]) -> Reading:
    """What reading a table has shown, for later files to be read alike."""
    style: dict[str, Any] = {"doubtful_points": log.marks.in_doubt}
    if schema.usual_style:
        style |= vars(schema.usual_style)
    units = (
        {name: log.units[name] for name in table.names if name in log.units} if log.units else {}
    )
    flags = given_flags(table.options)
    return Reading(na=sorted(set(table.options.na)), units=units, types=types, flags=flags, **style)


def _without_folders(finding: Finding, table: Table) -> Finding:
    """A stats file names a line and no path, so that it is the same wherever the input lay."""
    if not finding.place:
        return finding
    name = os.path.basename(finding.place.source) if len(table.sources) > 1 else ""
    return replace(finding, place=finding.place._replace(source=name))
