"""The course of a fit: the plan, the first pass, and the stats file."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

from normcli.columns.keys import distinct_groups, other_spellings
from normcli.columns.roles import FIXED, LEFT_OUT
from normcli.diagnostics.warnings import diagnose
from normcli.errors import DataError, Finding, listed, option
from normcli.findings import Ignore
from normcli.fitting.columns import fit_columns
from normcli.fitting.entries import notes, roles_of, small_groups, text_entry
from normcli.fitting.passes import LocalPasses, Passes
from normcli.fitting.plan import Plan, make_plan
from normcli.options import ReadOptions, Request, given_flags
from normcli.stats.file import KnotBudget
from normcli.stats.model import Column, Groups, Reading, StatsFile
from normcli.tables.chosen_rows import open_chosen
from normcli.tables.inference import with_second_attempt
from normcli.tables.list_columns import NO_LISTS, WantedLists
from normcli.tables.schema import Schema
from normcli.tables.table import Data, Progress, Table
from normcli.tables.table_pass import ReadLog
from normcli.tables.unscaled_columns import unscaled_findings
from normcli.tables.untouched_types import untouched_types


def _local_passes(table: Table, plan: Plan) -> Passes:
    return LocalPasses(table, plan, spill=not table.can_reread)


def fit_data(
    data: Data,
    request: Request,
    read: ReadOptions,
    progress: Progress | None = None,
    lists: WantedLists = NO_LISTS,
    stored: bool = True,
) -> StatsFile:
    """Open the data and `fit` it, a second time if later rows contradict the first ones."""

    def attempt(is_second: bool) -> StatsFile:
        more = {"progress": progress, "lists": lists, "is_second_attempt": is_second}
        with open_chosen(data, read, request.where, request.first, **more) as table:
            return fit(table, request, stored=stored)

    return with_second_attempt(data, attempt)


def fit(
    table: Table,
    request: Request,
    make_passes: Callable[[Table, Plan], Passes] = _local_passes,
    stored: bool = True,
) -> StatsFile:
    """Learn a table's statistics. Those that will be `stored` must fit a stats file's limit."""
    plan, ignore = make_plan(table, request, run="fit"), Ignore(request.ignore)
    with closing(make_passes(table, plan)) as passes:
        first = passes.first()
        if not (rows := first.summaries.rows - int(first.padding[-1])):
            if plan.weights is None:
                raise table.no_rows()
            raise DataError(f"{table.label}: there are no rows to fit whose weight is above zero")
        first.log.marks.require_agreement()
        log, schema = first.log, plan.schema
        findings = [*plan.findings, *table.findings(log), *unscaled_findings(table, schema)]
        ignore.enforce(findings)
        keys, key_groups = distinct_groups(first.keys.keys)
        first.summaries.groups = first.summaries.groups.regrouped(key_groups)
        columns = fit_columns(table, plan, first, key_groups, passes, KnotBudget(stored))
    together = [[plan.columns[at].name for at in members] for members in plan.together]
    together = [own for some in together if len(own := [n for n in some if n in columns]) > 1]
    diagnose(columns, together)
    _refuse_taken_names(table, columns)
    by = [table.names[column] for column in plan.keys]
    spellings = other_spellings([*first.keys.keys, *first.keys.spellings], keys)
    sizes = first.summaries.groups.rows
    groups = Groups(by=by, keys=keys, spellings=spellings, rows=sizes) if by else None
    findings = [_without_folders(finding, table) for finding in findings]
    for finding in findings:
        if finding.column in columns:
            columns[finding.column].warnings[:0] = notes([finding])
        elif finding.column is not None:
            columns[finding.column] = text_entry(notes([finding]), rows)
    scaled = {name for name, column in columns.items() if column.steps}
    types = untouched_types(table, schema.style, scaled, plan.keys)
    in_order = [table.names[at] for at in sorted(range(len(table.names)), key=table.lists.source)]
    left_alone = {
        name: field.reason
        for name, field in zip(table.names, schema.fields)
        if field.reason and name not in table.lists.lengths
    }
    stats = StatsFile(
        rows=rows,
        options=request.settings,
        reading=reading_of(table, schema, log).model_copy(update={"types": types}),
        together=together,
        weights=None if plan.weights is None else table.names[plan.weights],
        excluded=[name for name, why in left_alone.items() if name and why in (LEFT_OUT, FIXED)],
        lists=table.lists.lengths,
        columns={name: columns[name] for name in in_order if name in columns},
        warnings=notes([f for f in findings if f.column is None] + small_groups(groups)),
        groups=groups,
        left_alone=left_alone,
        roles=roles_of(in_order, columns, left_alone),
        where=list(request.where),
        first=request.first,
        ignore=list(request.ignore),
    )
    ignore.enforce(stats.findings("stop"))
    return stats


def reading_of(table: Table, schema: Schema, log: ReadLog) -> Reading:
    """What reading a table has shown, for later files to be read alike."""
    style: dict[str, Any] = {"doubtful_points": log.marks.in_doubt}
    if schema.usual_style:
        style |= vars(schema.usual_style)
    units = {name: log.units[name] for name in table.names if name in log.units}
    flags = given_flags(table.options)
    return Reading(na=sorted(set(table.options.na)), units=units, flags=flags, **style)


def _refuse_taken_names(table: Table, columns: dict[str, Column]) -> None:
    indicators = {column.indicator for column in columns.values()}
    if taken := [name for name in table.names if name in indicators]:
        raise DataError(
            f"{table.label} already has {listed(taken)}, which {option('indicator', True)} would "
            "add; rename that column"
        )


def _without_folders(finding: Finding, table: Table) -> Finding:
    """A stats file names a line and no path, so that it is the same wherever the input lay."""
    if not finding.place:
        return finding
    name = os.path.basename(finding.place.source) if len(table.sources) > 1 else ""
    return replace(finding, place=finding.place._replace(source=name))
