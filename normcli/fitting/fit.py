"""The course of a fit: plan, first pass, choose, study, assemble."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from normcli.columns.keys import distinct_groups
from normcli.columns.numbers import looks_like_data
from normcli.diagnostics.advice import choose
from normcli.errors import DataError, Finding, quoted
from normcli.fitting.assemble import Facts, assemble, left_alone, notes, small_groups
from normcli.fitting.group_spill import GroupJob
from normcli.fitting.passes import LocalPasses, Passes, Seen
from normcli.fitting.plan import Plan, make_plan
from normcli.fitting.study import Study, ascending, study
from normcli.methods.linear import Basis
from normcli.methods.registry import METHODS
from normcli.options import After, Request
from normcli.stats.file import KnotBudget
from normcli.stats.model import Column, Distribution, Groups, Reading, StatsFile, Summary
from normcli.steps.primitives import join
from normcli.summaries.moments import Floats, Moments
from normcli.summaries.percentiles import Percentiles
from normcli.tables.table import Table


def _here(table: Table, plan: Plan) -> Passes:
    return LocalPasses(table, plan, spill=not table.can_reread)


def fit(
    table: Table,
    request: Request,
    where: Callable[[Table, Plan], Passes] = _here,
    stored: bool = True,
) -> StatsFile:
    plan, budget = make_plan(table, request), KnotBudget(stored)
    with closing(where(table, plan)) as passes:
        seen = passes.first()
        if not seen.rows:
            raise DataError(f"{table.label}: there are no rows to fit")
        table.log = seen.log
        table.log.marks.require_agreement()
        numeric = set(plan.choice.conclude(table, seen.evidence))
        plan.choice.require_numbers(table)
        findings = [*plan.findings, *_header_findings(table, plan), *table.findings()]
        keys, numbers = distinct_groups(seen.index.keys)
        seen.groups = seen.groups.regrouped(numbers)
        columns = _fit_columns(table.names, plan, numeric, seen, numbers, passes, budget)
    groups = None
    if plan.keys:
        groups = Groups(by=[table.names[c] for c in plan.keys], keys=keys, rows=seen.groups.rows)
    findings = [_without_folders(finding, table) for finding in findings + plan.choice.findings()]
    for finding in findings:
        if finding.column in columns:
            columns[finding.column].warnings[:0] = notes([finding])
        elif finding.column is not None:
            columns[finding.column] = left_alone(notes([finding]), seen.rows)
    style: dict[str, Any] = {"doubtful_points": table.log.marks.in_doubt}
    if table.style:
        style |= vars(table.style)
    return StatsFile(
        rows=seen.rows,
        options=request.settings,
        reading=Reading(na=sorted(set(table.options.na)), **style),
        columns={name: columns[name] for name in table.names if name in columns},
        warnings=notes([f for f in findings if f.column is None] + small_groups(groups)),
        groups=groups,
    )


def _fit_columns(
    names: Sequence[str],
    plan: Plan,
    numeric: set[int],
    seen: Seen,
    numbers: NDArray[np.intp],
    passes: Passes,
    budget: KnotBudget,
) -> dict[str, Column]:
    moments, sample, by_group = (
        seen.moments.settled(),
        seen.sample.sorted(),
        seen.groups.moments.settled(),
    )
    del seen.sample
    rows = [row for row, column in enumerate(plan.positions) if column in numeric]
    methods, reasons, summaries = ["none"] * len(plan.positions), {}, {}
    for row in rows:
        methods[row] = plan.methods[row]
        summaries[row] = _summary(sample[row], moments[row], seen.rows, plan, methods[row])
        if methods[row] == "auto":
            groups = by_group[row] if plan.keys else None
            methods[row], reasons[row] = choose(names[plan.positions[row]], summaries[row], groups)
            summaries[row] = _summary(sample[row], moments[row], seen.rows, plan, methods[row])
    whole = study(methods, moments, sample, passes.fold, plan.settings, budget, seen.guess)
    deep = [row for row in rows if not METHODS[methods[row]].one_pass and moments.count[row]]
    studies: list[Study] = []
    if plan.keys and deep:
        chosen = [methods[row] for row in deep]
        job = GroupJob(
            deep,
            chosen,
            plan.settings,
            seen.index.keys,
            numbers,
            seen.groups.rows,
            by_group[deep],
            budget,
        )
        studies = passes.per_group(job)
    columns = {}
    for row in rows:
        name, summary = names[plan.positions[row]], summaries[row]
        basis = Basis(whole.reshaped[row], whole.quantiles[row])
        facts, of_groups = Facts(moments[row], whole.reshapings[row], basis), None
        if plan.keys:
            at = deep.index(row) if row in deep else None
            of_groups = _group_facts(by_group[row], facts, studies, at)
        after = After() if row in reasons and methods[row] == "none" else plan.columns[row].after
        column = columns[name] = assemble(
            name, methods[row], after, summary, facts, of_groups, plan.settings, reasons.get(row)
        )
        sampled = summary.percentiles is not None and summary.percentiles.source == "sample"
        column.sampled = sampled and METHODS[methods[row]].learns and bool(column.reshaping)
    return columns


def _summary(sample: Floats, moments: Moments, rows: int, plan: Plan, method: str) -> Summary:
    values, distribution = ascending(sample, moments), None
    if len(values):
        # `merge` rebuilds a quantile map from the table, which must then be as fine as the knots.
        fine = method in METHODS and METHODS[method].by_rank
        table = Percentiles.of(values, plan.settings.knots if fine else 0)
        distribution = Distribution(
            source="all" if len(values) == moments.count else "sample", **vars(table)
        )
    whole = bool((values == np.rint(values)).all())
    return Summary.of(moments, rows, plan.settings.ddof, whole, distribution)


def _group_facts(raw: Moments, whole: Facts, studies: list[Study], at: int | None) -> Facts:
    if at is None:
        return Facts(raw, [], Basis(raw, np.full((len(raw.count), 3), np.nan)))
    reshaped = Moments(np.stack([one.reshaped.data[:, at] for one in studies], axis=-1))
    reshaping = join([one.reshapings[at] or whole.reshaping for one in studies])
    return Facts(raw, reshaping, Basis(reshaped, np.array([one.quantiles[at] for one in studies])))


def _header_findings(table: Table, plan: Plan) -> list[Finding]:
    names = [table.names[column] for column in plan.choice.candidates]
    if not table.is_text or table.options.skip_rows is not None or not looks_like_data(names):
        return []
    message = (
        f"header (the column names, such as {quoted(names[0])}, look like data); pass --no-header, "
        "or --skip-rows 0 if they are names"
    )
    return [Finding("header", message)]


def _without_folders(finding: Finding, table: Table) -> Finding:
    """A stats file names a line and no path, so that it is the same wherever the input lay."""
    message = finding.message
    for source in table.sources:
        name = f"{os.path.basename(source.label)}, " if len(table.sources) > 1 else ""
        message = message.replace(f" {source.label}, ", f" {name}").replace(
            f"({source.label}, ", f"({name}"
        )
    return replace(finding, message=message)
