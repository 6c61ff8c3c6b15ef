"""From the first pass to each column's entry: choosing methods, and running them."""

from dataclasses import replace

import numpy as np

from normcli.arrays import Floats, Indices, strip_slices
from normcli.diagnostics.advice import advise
from normcli.diagnostics.warnings import diagnose
from normcli.fitting.entries import Fitted, add_steps
from normcli.fitting.group_spill import GroupJob, fit_filled, partition_groups
from normcli.fitting.passes import FirstPass, Passes
from normcli.fitting.plan import Plan
from normcli.fitting.rounds import Series, by_method
from normcli.methods.fits import Fits
from normcli.methods.method import Method
from normcli.methods.registry import AUTO, UNSCALED, method_named
from normcli.options import After
from normcli.stats.file import KnotBudget
from normcli.stats.model import Choice, Column, Distribution, Summary
from normcli.summaries.moments import Moments
from normcli.summaries.percentiles import Percentiles
from normcli.threads import collector_paused


def fit_columns(
    plan: Plan, first: FirstPass, key_groups: Indices, passes: Passes, budget: KnotBudget
) -> dict[str, Column]:
    """The entry of each numeric column. `key_groups` has the group of each key that was met."""
    moments, groups = first.summaries.moments.settled(), first.summaries.groups
    groups.moments = groups.moments.settled()
    series = Series(moments, first.summaries.sample.sorted(moments), passes.fold, first.guess)
    del first.summaries.sample
    columns = _summarised(plan, series, first.summaries.rows)
    undecided = {at: column for at, column in columns.items() if column.method == AUTO}
    questions = [
        (plan.columns[at].name, column.summary, groups.moments[at] if plan.keys else None)
        for at, column in undecided.items()
    ]
    for column, (chosen, reason) in zip(undecided.values(), advise(questions)):
        column.method, column.after = chosen, After() if chosen == UNSCALED else column.after
        column.auto = Choice(reason=reason, skew_before=column.summary.skew, skew_after=None)
    constant = moments.constant
    methods = {
        at: method_named(c.method).for_constant() if constant[at] else method_named(c.method)
        for at, c in columns.items()
        if c.summary.count
    }
    fits = series.fit(by_method(methods), plan.settings)
    for found in fits.values():
        budget.spend(found.steps)
    job = GroupJob(methods, plan.settings, first.keys.keys, key_groups, groups, [], budget)
    group_fits = _fit_groups(job, fits, passes) if plan.keys else {}
    for at, method in methods.items():
        column, own_groups = columns[at], None
        if plan.keys:
            own_groups = Fitted(group_fits[method], at * len(groups.rows), groups.moments[at])
        add_steps(plan.columns[at].name, column, Fitted(fits[method], at, moments[at]), own_groups)
        table = column.summary.percentiles
        column.sampled = fits[method].from_sample and bool(table and table.source == "sample")
    named = {plan.columns[at].name: column for at, column in columns.items()}
    diagnose(named)
    return named


@collector_paused()
def _summarised(plan: Plan, series: Series, rows: int) -> dict[int, Column]:
    """An entry without steps for each numeric column, by its place in the plan."""
    numeric, sample = set(plan.choice.candidates), series.sample
    tables = [_percentiles(series, at, c.method, plan) for at, c in enumerate(plan.columns)]
    strips = (sample[some] for some in strip_slices(*sample.shape))
    whole = np.hstack([~(abs(x - np.rint(x)) > 0).any(axis=1) for x in strips]).tolist()
    summaries = Summary.of(series.moments, rows, plan.settings.ddof, whole, tables)
    return {
        at: Column(method=c.method, after=c.after, steps=[], summary=summary, warnings=[])
        for at, (c, summary) in enumerate(zip(plan.columns, summaries))
        if c.position in numeric
    }


def _percentiles(series: Series, at: int, method: str, plan: Plan) -> Distribution | None:
    values: Floats = series.sample[at]
    if not (size := values.searchsorted(np.nan)):
        return None
    points = 0 if method == AUTO else method_named(method).table_points(plan.settings)
    table = Percentiles.of(values[:size], points)
    return Distribution.of_table(table, "all" if size == series.moments.count[at] else "sample")


def _fit_groups(job: GroupJob, whole: dict[Method, Fits], passes: Passes) -> dict[Method, Fits]:
    """Each method's fits within the groups. Only a method that asked for more costs a pass."""
    deep = {at: method for at, method in job.methods.items() if whole[method].needs}
    plain = {at: method for at, method in job.methods.items() if at not in deep}
    count, found = len(job.groups.rows), []
    if plain:
        moments = Moments(job.groups.moments.data[:, list(plain)].reshape(9, -1))
        numbers = (np.array(list(plain))[:, None] * count + np.arange(count)).ravel()
        series = Series(moments, np.empty((len(numbers), 0)))
        fits = fit_filled(series, plain.values(), job.settings)
        found += [(method, one.numbered(numbers)) for method, one in fits.items()]
    if deep:
        partitions = partition_groups(job.groups.rows, len(deep))
        found += passes.per_group(replace(job, methods=deep, partitions=partitions))
    return {method: Fits.joined([f for m, f in found if m == method]) for method in whole}
