"""From the first pass to the steps of each column: choosing methods, and running them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from normcli.arrays import Indices, has_fraction, strip_slices
from normcli.columns.roles import most_classes
from normcli.errors import DataError, option, quoted
from normcli.jobs.fitting.entries import FitsOfColumn, add_steps, checked_steps, fill_empty_column
from normcli.jobs.fitting.group_spill import GroupJob, partition_groups
from normcli.jobs.fitting.labels import blank_markers, leave_if_label
from normcli.jobs.fitting.passes import FirstPass, Passes
from normcli.jobs.fitting.plan import Plan
from normcli.jobs.fitting.rounds import SummaryBatch
from normcli.options import AfterMethod, BeforeMethod
from normcli.options.methods import AUTO, UNSCALED
from normcli.scaling.diagnostics.advice import advise
from normcli.scaling.methods.composed import Pooled, filling_method, scaling_method
from normcli.scaling.methods.fits import Fits
from normcli.scaling.methods.method import Method
from normcli.scaling.methods.registry import method_named
from normcli.scaling.stats.file import KnotBudget
from normcli.scaling.stats.model import Choice, Column, Distribution, Summary
from normcli.scaling.stats.transform import Chain, chains_of
from normcli.scaling.summaries.percentiles import Percentiles
from normcli.scaling.summaries.weights import Sorted


class _Treatment(NamedTuple):
    """What decides a column's steps. Columns that share it are fitted as one vector."""

    method: str
    before: BeforeMethod
    after: AfterMethod
    parts: tuple[Method, ...]  # the last one scales, and any before it fills


class FittedColumns:
    """The fit of a plan's columns, which are numbered by their place in it.

    Steps are fitted as vectors. A column's entry, with its percentiles, takes far longer, so it is
    made only when `entries` is asked for it, or where the column's method depends on it.
    """

    def __init__(
        self,
        plan: Plan,
        first: FirstPass,
        key_groups: Indices,
        passes: Passes,
        budget: KnotBudget,
        has_markers: bool,
    ) -> None:
        """`key_groups` has the group of each key that was met. `has_markers` is for `--na`."""
        summaries = first.summaries
        self.plan, self.moments, self._has_markers = plan, summaries.moments.settled(), has_markers
        self.opening_rows = summaries.sample.opening_rows
        self._groups = summaries.groups
        if plan.keys:
            self._groups.moments = self._groups.moments.settled()
        self._cells = summaries.rows - first.padding[:-1]
        self._sample = cache(summaries.sample.sorter(self.moments))
        self._entries: dict[int, Column] = {}
        decided = self._summarised(self._undecided())
        self._leave_labels(decided)
        self._choose_methods(decided)
        self._treatments = self._columns_by_treatment(decided)
        self._treatment_of = {
            at: one for one, columns in self._treatments.items() for at in columns
        }
        methods = self._columns_by_method()
        series = SummaryBatch(
            self.moments, self._sample, passes.fold, first.guess, passes.in_memory
        )
        self._fits = series.fit(methods, plan.settings)
        for found in self._fits.values():
            budget.spend(found.steps)
        job = GroupJob(
            methods, plan.settings, first.keys.keys, key_groups, self._groups, [], budget
        )
        self._group_fits = _fit_groups(job, self._fits, passes) if plan.keys else {}
        self._complete(decided)

    def entries(self, columns: Iterable[int]) -> dict[str, Column]:
        """The entries of some columns by their names. They have no warnings yet."""
        columns = list(columns)
        self._complete(self._summarised([at for at in columns if at not in self._entries]))
        return {self.plan.columns[at].name: self._entries[at] for at in columns}

    def chains(self) -> list[Chain]:
        """The steps of all the columns. It is for a fit without groups."""
        chains = chains_of(self._entries)
        for treatment, columns in self._treatments.items():
            if not (rest := [at for at in columns if at not in self._entries]):
                continue
            try:
                parts = [self._fits[method].of(np.array(rest)) for method in treatment.parts]
                steps = checked_steps("", treatment, parts)
            except (ValidationError, DataError):
                self.entries(rest)  # which fails too, and names the column
                raise
            chains += [Chain(np.array(rest), steps)] if steps else []
        return chains

    def methods(self) -> list[str]:
        return [
            self._entries.get(at, planned).method for at, planned in enumerate(self.plan.columns)
        ]

    def labels(self) -> dict[str, str]:
        """What each flag or class label is, by its name."""
        labels = {self.plan.columns[at].name: column.label for at, column in self._entries.items()}
        return {name: label for name, label in labels.items() if label}

    def indicators(self) -> dict[str, str]:
        """The name of each indicator, by the column whose gaps it marks."""
        asked = (at for at, planned in enumerate(self.plan.columns) if planned.before.indicator)
        names = {self.plan.columns[at].name: self._indicator(at) for at in asked}
        return {name: indicator for name, indicator in names.items() if indicator}

    def _indicator(self, column: int) -> str | None:
        planned, moments = self.plan.columns[column], self.moments
        before = self._entries.get(column, planned).before
        has_result = moments.count[column] > 0 or isinstance(before.fill, float)
        has_gaps = self._cells[column] > moments.count[column] + moments.infinite[column]
        is_marked = has_gaps and has_result if planned.marked is None else planned.marked
        return f"{planned.name}_missing" if before.indicator and is_marked else None

    def _undecided(self) -> list[int]:
        """The columns whose summary decides their method: `auto`, labels and empty ones."""
        low, high = self.moments.low, self.moments.high
        is_whole = ((low == np.rint(low)) & (high == np.rint(high))).tolist()
        is_narrow = ((low >= -1) & (high <= 1)).tolist()
        undecided = []
        for at, (planned, count) in enumerate(zip(self.plan.columns, self.moments.count.tolist())):
            may_be_label = planned.unless_label and (
                scaling_floor(planned.method, planned.before) is not None
                or (is_whole[at] and (is_narrow[at] or most_classes(planned.name, planned.target)))
            )
            if may_be_label or planned.method == AUTO or not count:
                undecided.append(at)
        return undecided

    def _summarised(self, columns: list[int]) -> dict[int, Column]:
        """An entry without steps for each of some columns."""
        if not columns:
            return {}
        planned = [self.plan.columns[at] for at in columns]
        moments = self.moments[np.array(columns)]
        sample, whole = self._sample(), list[bool]()
        tables: list[Distribution | None] = [None] * len(columns)
        points = np.array([_table_points(one.method, self.plan) for one in planned])
        for some in strip_slices(len(columns), max(128, points.max(), sample.values.shape[1])):
            lines = sample.lines(columns[some])
            whole += np.logical_not(has_fraction(lines.values).any(axis=1)).tolist()
            tables[some] = _percentiles(lines, moments.count[some], points[some])
        summaries = Summary.of(
            moments, self._cells[columns], self.plan.settings.ddof, whole, tables
        )
        return {
            at: Column(
                method=one.method,
                target=one.target,
                before=one.before,
                after=one.after,
                steps=[],
                summary=summary,
                warnings=[],
            )
            for at, one, summary in zip(columns, planned, summaries)
        }

    def _leave_labels(self, columns: dict[int, Column]) -> None:
        """Give the method `none` to each flag and class label."""
        for at, column in columns.items():
            planned = self.plan.columns[at]
            if planned.unless_label:
                # A flag with gaps is a feature, and a model needs those filled.
                asked = {"fill", "indicator"}.intersection(planned.particular) or planned.marked
                leave_if_label(
                    planned.name, column, treat_gaps=bool(asked or column.summary.missing)
                )
                _require_domain(planned.name, column)

    def _choose_methods(self, columns: dict[int, Column]) -> None:
        """Settle the method of each column that was left to `auto`."""
        undecided = {at: column for at, column in columns.items() if column.method == AUTO}
        if not undecided:
            return
        groups = self._groups.moments if self.plan.keys else None
        questions = {at: (one.summary, groups and groups[at]) for at, one in undecided.items()}
        for at, (chosen, reason) in advise(questions, self.plan.together).items():
            column = columns[at]
            column.method = chosen
            column.auto = Choice(reason=reason, skew_before=column.summary.skew, skew_after=None)
            if chosen == UNSCALED:
                column.after = AfterMethod()

    def _columns_by_treatment(self, decided: dict[int, Column]) -> dict[_Treatment, list[int]]:
        """The columns that have values, in sets that are treated alike."""
        plan, constant, has_values = self.plan, self.moments.constant, self.moments.count > 0
        pooled: dict[int, Method] = {}
        for members in plan.together:
            if filled := [at for at in members if has_values[at]]:
                one = decided.get(filled[0], plan.columns[filled[0]])
                method = scaling_method(one.method, one.before)
                pooled |= dict.fromkeys(
                    filled, Pooled(method, plan.columns[filled[0]].name, len(filled))
                )
                constant[filled] = self.moments[np.array(filled)].pooled(len(filled)).constant
        alike, is_constant = defaultdict(list), constant.tolist()
        for at in np.flatnonzero(has_values).tolist():
            one = decided.get(at, plan.columns[at])
            alike[one.method, one.before, one.after, pooled.get(at), is_constant[at]].append(at)
        treatments: dict[_Treatment, list[int]] = defaultdict(list)
        for (name, before, after, shared, has_no_spread), columns in alike.items():
            method = shared or scaling_method(name, before)
            parts = filling_method(before), method.for_constant() if has_no_spread else method
            treatments[_Treatment(name, before, after, tuple(filter(None, parts)))] += columns
        return treatments

    def _columns_by_method(self) -> dict[Method, Indices]:
        columns: dict[Method, list[int]] = defaultdict(list)
        for treatment, some in self._treatments.items():
            for method in treatment.parts:
                columns[method] += some
        return {method: np.sort(some) for method, some in columns.items()}

    def _complete(self, columns: dict[int, Column]) -> None:
        """Give these entries their steps and indicators, and keep them."""
        self._entries |= columns
        for at, column in columns.items():
            within = self._groups.moments[at] if self.plan.keys else None
            if treatment := self._treatment_of.get(at):
                parts = [
                    FitsOfColumn(self._fits[m], self._group_fits.get(m), at)
                    for m in treatment.parts
                ]
                add_steps(self.plan.columns[at].name, column, parts, within)
                if parts[-1].whole.from_sample and (percentiles := column.summary.percentiles):
                    column.sampled = percentiles.source == "sample"
            else:
                fill_empty_column(column, within)
            if self._has_markers:
                blank_markers(column)
            if column.before.indicator:
                column.indicator = self._indicator(at)


def scaling_floor(method: str, before: BeforeMethod) -> float | None:
    """What a column's values must lie above, if anything."""
    return None if method == AUTO else scaling_method(method, before).floor


def _require_domain(name: str, column: Column) -> None:
    """Refuse the 0 or -1 that the first pass let by, in a column that has proved to be no label."""
    low, floor = column.summary.min, scaling_floor(column.method, column.before)
    if floor is not None and low is not None and low <= floor:
        raise DataError(
            f"column {quoted(name)}: {low:g} is not above {floor:g}, as {column.method} needs; "
            f"use {option('method', 'yeo-johnson')}"
        )


def _table_points(method: str, plan: Plan) -> int:
    return 0 if method == AUTO else method_named(method).table_points(plan.settings)


def _percentiles(sample: Sorted, counts: np.ndarray, points: Indices) -> list[Distribution | None]:
    """The table of each line of a sample that has values, with so many `points` or the usual."""
    tables: list[Distribution | None] = [None] * len(counts)
    for size in set(points[counts > 0].tolist()):
        lines = np.flatnonzero((points == size) & (counts > 0))
        found = Percentiles.of_each(sample.lines(lines).evened(), size)
        for line, table in zip(lines.tolist(), found):
            source = "all" if table.size == counts[line] else "sample"
            tables[line] = Distribution.of_table(table, source)
    return tables


def _fit_groups(job: GroupJob, whole: dict[Method, Fits], passes: Passes) -> dict[Method, Fits]:
    """Each method's fits within the groups. Only a method that asked for more costs a pass."""
    deep = {method: columns for method, columns in job.methods.items() if whole[method].needs}
    plain = {method: columns for method, columns in job.methods.items() if method not in deep}
    found = []
    if plain:
        by_moments, every = replace(job, methods=plain), np.arange(len(job.groups.rows))
        moments = by_moments.moments(every)
        series = SummaryBatch.of(moments, Sorted(np.empty((len(moments.count), 0))))
        found += by_moments.fit(series, every)
    if deep:
        by_values = replace(job, methods=deep)
        partitions = partition_groups(job.groups.rows, len(by_values.columns))
        found += passes.per_group(replace(by_values, partitions=partitions))
    return {method: Fits.joined([f for m, f in found if m == method]) for method in whole}
