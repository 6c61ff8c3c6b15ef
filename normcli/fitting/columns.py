"""From the first pass to each column's entry: choosing methods, and running them."""

from dataclasses import replace

import numpy as np

from normcli.arrays import Indices, strip_slices
from normcli.diagnostics.advice import ASINH, PLAIN, POWER, Advice, advise
from normcli.errors import DataError, option, quoted
from normcli.fitting.entries import Fitted, add_steps, fill_empty_column
from normcli.fitting.group_spill import GroupJob, partition_groups
from normcli.fitting.labels import blank_markers, leave_if_label
from normcli.fitting.passes import FirstPass, Passes
from normcli.fitting.plan import Plan
from normcli.fitting.rounds import SummaryBatch, by_method
from normcli.methods.composed import Pooled, filling_method, scaling_method
from normcli.methods.fits import Fits
from normcli.methods.method import Method
from normcli.methods.registry import AUTO, UNSCALED, method_named
from normcli.options import AfterMethod
from normcli.stats.file import KnotBudget
from normcli.stats.model import Choice, Column, Distribution, Summary
from normcli.summaries.moments import Moments
from normcli.summaries.percentiles import Percentiles
from normcli.summaries.weights import Sorted
from normcli.tables.table import Table


def fit_columns(
    table: Table,
    plan: Plan,
    first: FirstPass,
    key_groups: Indices,
    passes: Passes,
    budget: KnotBudget,
) -> dict[str, Column]:
    """The entry of each numeric column. `key_groups` has the group of each key that was met."""
    moments, groups = first.summaries.moments.settled(), first.summaries.groups
    groups.moments = groups.moments.settled()
    values, weights = first.summaries.sample.with_weights(moments)
    series = SummaryBatch(moments, values, passes.fold, first.guess, weights)
    del first.summaries.sample
    columns = _summarised(plan, series, first.summaries.rows - first.padding[:-1])
    _leave_labels(plan, columns)
    _choose_methods(plan, columns, groups.moments)
    filled = {at: column for at, column in columns.items() if column.summary.count}
    scaling = {at: scaling_method(column.method, column.before) for at, column in filled.items()}
    constant = moments.constant
    for members in plan.together:
        if own := [at for at in members if at in filled]:
            pooled = Pooled(scaling[own[0]], plan.columns[own[0]].name, len(own))
            scaling |= dict.fromkeys(own, pooled)
            constant[own] = moments[np.array(own)].pooled(len(own)).constant
    scaling = {at: m.for_constant() if constant[at] else m for at, m in scaling.items()}
    filling = {at: m for at, column in filled.items() if (m := filling_method(column.before))}
    methods = by_method([*scaling.items(), *filling.items()])
    fits = series.fit(methods, plan.settings)
    for found in fits.values():
        budget.spend(found.steps)
    job = GroupJob(methods, plan.settings, first.keys.keys, key_groups, groups, [], budget)
    group_fits = _fit_groups(job, fits, passes) if plan.keys else {}
    for at, column in filled.items():
        parts = [filling[at], scaling[at]] if at in filling else [scaling[at]]
        own_fits = [Fitted(fits[method], group_fits.get(method), at) for method in parts]
        within = groups.moments[at] if plan.keys else None
        add_steps(plan.columns[at].name, column, own_fits, within)
        if own_fits[-1].whole.from_sample and (percentiles := column.summary.percentiles):
            column.sampled = percentiles.source == "sample"
    for at, column in columns.items():
        planned = plan.columns[at]
        if at not in filled:
            fill_empty_column(column, groups.moments[at] if plan.keys else None)
        if table.options.na:
            blank_markers(column)
        has_gaps = column.summary.missing > 0 and (at in filled or column.fills)
        if column.before.indicator and (has_gaps if planned.marked is None else planned.marked):
            column.indicator = f"{planned.name}_missing"
    return {plan.columns[at].name: column for at, column in columns.items()}


def _leave_labels(plan: Plan, columns: dict[int, Column]) -> None:
    """Give the method `none` to each flag and class label."""
    for planned, column in zip(plan.columns, columns.values()):
        if planned.unless_label:
            # A flag with gaps is a feature, and a model needs those filled.
            asked = {"fill", "indicator"}.intersection(planned.own) or planned.marked
            leave_if_label(planned.name, column, treat_gaps=bool(asked or column.summary.missing))
            _require_domain(planned.name, column)


def _require_domain(name: str, column: Column) -> None:
    """Refuse the 0 or -1 that the first pass let by, in a column that has proved to be no label."""
    low = column.summary.min
    floor = None if column.method == AUTO else scaling_method(column.method, column.before).floor
    if floor is not None and low is not None and low <= floor:
        raise DataError(
            f"column {quoted(name)}: {low:g} is not above {floor:g}, as {column.method} needs; "
            f"use {option('method', 'yeo-johnson')}"
        )


def _choose_methods(plan: Plan, columns: dict[int, Column], groups: Moments) -> None:
    """Settle the method of each column that was left to `auto`."""
    undecided = {at: column for at, column in columns.items() if column.method == AUTO}
    questions = [
        (column.summary, groups[at] if plan.keys else None) for at, column in undecided.items()
    ]
    advice = dict(zip(undecided, advise(questions)))
    for members in plan.together:
        own = [at for at in members if at in advice]
        if len(methods := {advice[at].method for at in own}) > 1:
            shared = ASINH if methods == {POWER, ASINH} else PLAIN
            advice |= dict.fromkeys(own, Advice(shared, "shared with columns of another shape"))
    for at, (chosen, reason) in advice.items():
        column = columns[at]
        column.method = chosen
        column.auto = Choice(reason=reason, skew_before=column.summary.skew, skew_after=None)
        if chosen == UNSCALED:
            column.after = AfterMethod()


def _summarised(plan: Plan, series: SummaryBatch, cells: Indices) -> dict[int, Column]:
    """An entry without steps for each numeric column, by its place in the plan."""
    sample = series.sample
    tables = _percentiles(series, plan)
    strips = (sample[some] for some in strip_slices(*sample.shape))
    whole = np.hstack([~(abs(x - np.rint(x)) > 0).any(axis=1) for x in strips]).tolist()
    summaries = Summary.of(series.moments, cells, plan.settings.ddof, whole, tables)
    return {
        at: Column(
            method=c.method,
            target=c.target,
            before=c.before,
            after=c.after,
            steps=[],
            summary=summary,
            warnings=[],
        )
        for at, (c, summary) in enumerate(zip(plan.columns, summaries))
    }


def _percentiles(series: SummaryBatch, plan: Plan) -> list[Distribution | None]:
    """The table of each column that has values."""
    tables: list[Distribution | None] = [None] * len(plan.columns)
    sample = Sorted(series.sample, series.weights)
    methods = np.array([column.method for column in plan.columns])
    for method in set(methods.tolist()):
        points = 0 if method == AUTO else method_named(method).table_points(plan.settings)
        own = np.flatnonzero((methods == method) & (series.moments.count > 0))
        for some in strip_slices(len(own), max(points, 128, series.sample.shape[1])):
            counts = series.moments.count[own[some]].tolist()
            found = Percentiles.of_each(sample.lines(own[some]).evened(), points)
            for at, table, count in zip(own[some].tolist(), found, counts):
                tables[at] = Distribution.of_table(
                    table, "all" if table.size == count else "sample"
                )
    return tables


def _fit_groups(job: GroupJob, whole: dict[Method, Fits], passes: Passes) -> dict[Method, Fits]:
    """Each method's fits within the groups. Only a method that asked for more costs a pass."""
    deep = {method: columns for method, columns in job.methods.items() if whole[method].needs}
    plain = {method: columns for method, columns in job.methods.items() if method not in deep}
    found = []
    if plain:
        own, every = replace(job, methods=plain), np.arange(len(job.groups.rows))
        moments = own.moments(every)
        found += own.fit(SummaryBatch(moments, np.empty((len(moments.count), 0))), every)
    if deep:
        own = replace(job, methods=deep)
        partitions = partition_groups(job.groups.rows, len(own.columns))
        found += passes.per_group(replace(own, partitions=partitions))
    return {method: Fits.joined([f for m, f in found if m == method]) for method in whole}
