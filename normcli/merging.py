"""`merge`: the statistics of several fits as one, without their data."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np

from normcli.arrays import Indices
from normcli.columns.keys import distinct_groups
from normcli.columns.names import compare
from normcli.diagnostics.warnings import diagnose
from normcli.errors import DataError, listed, option, quoted
from normcli.fitting.entries import Fitted, add_steps, left_alone, notes, small_groups
from normcli.methods.fits import finished, run_method
from normcli.methods.method import MomentsAfter, Need, Quantiles, SortedSample
from normcli.methods.registry import METHODS, method_named
from normcli.options import Settings
from normcli.stats.model import Choice, Column, Distribution, Groups, Reading, StatsFile, Summary
from normcli.summaries.groups import GroupMoments
from normcli.summaries.moments import Moments
from normcli.summaries.percentiles import Percentiles


def merge(files: Sequence[StatsFile], labels: Sequence[str]) -> StatsFile:
    """One stats file for all the data of several. `labels` name them in errors."""
    first = files[0]
    if len(files) == 1:
        return first
    for file, label in zip(files, labels):
        file.require_statistics(f"merge {label}")
    aligned = [_aligned(first, file, labels[0], label) for file, label in zip(files, labels)]
    rows = sum(file.rows for file in files)
    groups, places = _merge_keys(files)
    columns = {}
    for name, column in first.columns.items():
        if column.numeric:
            fits = [columns_of[name] for columns_of in aligned]
            columns[name] = _merge_column(name, fits, rows, first.options, places)
        else:
            columns[name] = left_alone(column.warnings, rows)
    diagnose({name: column for name, column in columns.items() if column.numeric})
    return StatsFile(
        rows=rows,
        options=first.options,
        reading=_merge_reading(files, labels),
        columns=columns,
        warnings=notes(small_groups(groups)),
        groups=groups,
    )


def _aligned(first: StatsFile, other: StatsFile, first_label: str, label: str) -> dict[str, Column]:
    """The other file's columns under the first one's names, if the two can be merged."""

    def same(what: str, mine: Any, theirs: Any) -> None:
        if mine != theirs:
            raise DataError(
                f"cannot merge {first_label} with {label}: different {what} ({mine} and {theirs}); "
                "fit both with the same options"
            )

    for keyword, value in vars(first.options).items():
        same(option(keyword), value, getattr(other.options, keyword))
    same(option("na"), first.reading.na, other.reading.na)
    same(option("by"), first.by, other.by)
    mine, theirs = list(first.numeric), list(other.numeric)
    positions, absent, extra = compare(mine, theirs)
    if odd := absent + extra:
        raise DataError(
            f"cannot merge {first_label} with {label}: different columns, only one has "
            f"{listed(odd)}; choose the same ones with {option('columns')}"
        )
    columns = {name: other.columns[theirs[at]] for name, at in zip(mine, positions)}
    for name, column in columns.items():
        same(f"methods for {quoted(name)}", first.columns[name].method, column.method)
        for keyword, value in vars(first.columns[name].after).items():
            same(f"{option(keyword)} for {quoted(name)}", value, getattr(column.after, keyword))
    return columns


def _merge_reading(files: Sequence[StatsFile], labels: Sequence[str]) -> Reading:
    doubtful = [label for label, file in zip(labels, files) if file.reading.doubtful_points]
    commas = [label for label, file in zip(labels, files) if file.reading.decimal == ","]
    if doubtful and commas:
        raise DataError(
            f"cannot merge {doubtful[0]} with {commas[0]}: one read numbers such as 2.000 as "
            "fractions, and the other has decimal commas; fit the first again with "
            f"{option('thousands', '.')} if its dots group digits, or {option('thousands', ',')}"
            " if they are decimal points"
        )
    reading = next((file.reading for file in files if file.reading.decimal), files[0].reading)
    return reading.model_copy(update={"doubtful_points": bool(doubtful) and not reading.decimal})


def _merge_keys(files: Sequence[StatsFile]) -> tuple[Groups | None, list[Any]]:
    """The groups of all files, and where each file's own stand among them."""
    grouped = [file.groups for file in files if file.groups]
    if not grouped:
        return None, []
    keys, numbers = distinct_groups([key for groups in grouped for key in groups.keys])
    rows = np.bincount(numbers, np.concatenate([groups.rows for groups in grouped]))
    places = np.split(numbers, np.cumsum([len(groups.keys) for groups in grouped])[:-1])
    return Groups(by=grouped[0].by, keys=keys, rows=rows), places


def _total(moments: Sequence[Moments]) -> Moments:
    return reduce(Moments.merge, moments, Moments.empty()).settled()


def _merge_column(
    name: str, fits: list[Column], rows: int, settings: Settings, places: list[Indices]
) -> Column:
    """Run the column's method on what the fits know. `places` numbers each one's groups."""
    first, filled = fits[0], [fit for fit in fits if fit.summary.count]
    if first.method not in METHODS:
        raise DataError(f"cannot merge {quoted(name)}: no method {quoted(first.method)}")
    method, raw = method_named(first.method), _total([fit.summary.moments for fit in fits])
    distribution = None
    if filled:
        tables = [fit.summary.table for fit in filled]
        counts = [fit.summary.count for fit in filled]
        table = Percentiles.mixture(tables, counts, method.table_points(settings))
        distribution = Distribution.of_table(table, "merged")
    whole = all(fit.summary.whole for fit in fits)
    [summary] = Summary.of(raw[None], rows, settings.ddof, [whole], [distribution])
    column = Column(method=first.method, after=first.after, steps=[], summary=summary, warnings=[])
    column.sampled = any(fit.sampled for fit in fits)
    if first.auto:
        column.auto = Choice(reason=first.auto.reason, skew_before=summary.skew, skew_after=None)
    if filled:
        stored = _StoredAnswers(name, column, fits, settings, places)
        groups = stored.fit(grouped=True) if any(fit.groups for fit in fits) else None
        add_steps(name, column, stored.fit(grouped=False), groups)
    return column


@dataclass(frozen=True)
class _StoredAnswers:
    """Answers a method from the stats files alone, or refuses the merge."""

    name: str
    merged: Column
    fits: list[Column]  # the column as each stats file has it
    settings: Settings
    places: list[Indices]

    def fit(self, grouped: bool) -> Fitted:
        method, column = method_named(self.merged.method), self.merged.summary.moments
        method = method.for_constant() if column.constant else method
        merging = method.for_merging([fit.reshaping for fit in self.fits if fit.summary.count])
        if merging is None:
            self._refuse(f"each fit chose its own {self.merged.method} power")
        raw = self._group_total("summary") if grouped else column[None]
        own = np.flatnonzero(raw.count)
        answer = partial(self._answer, own if grouped else None)
        result = finished(run_method(merging, own, raw[own], self.settings, answer))
        return Fitted(result, 0, raw if grouped else column)

    def _answer(self, groups: Indices | None, need: Need) -> Generator[None, None, Any]:
        yield from ()  # there is no data to pass over
        filled, summary = [fit for fit in self.fits if fit.summary.count], self.merged.summary
        if isinstance(need, MomentsAfter) and all(fit.reshaping == need.steps for fit in filled):
            if groups is None and all(fit.reshaped for fit in filled):
                return _total([fit.reshaped.moments for fit in filled if fit.reshaped])[None]
            if groups is not None and not any(step.parameters for step in need.steps):
                return self._group_total("reshaped")[groups]
        if groups is not None:
            self._refuse(
                f"{self.merged.method} with {option('by')} needs each group's distribution, which "
                "a stats file does not keep"
            )
        self.merged.approximate = True
        if isinstance(need, SortedSample):
            levels = np.linspace(0, 1, min(self.settings.knots, summary.count))
            return np.maximum.accumulate(summary.table.quantiles(levels))[None]
        if isinstance(need, Quantiles) and not need.of:
            return summary.table.quantiles(need.levels)[:, None]
        self._refuse(f"{self.merged.method} needs statistics that a stats file does not keep")

    def _group_total(self, which: str) -> Moments:
        """The `summary` or the `reshaped` moments of every merged group."""
        total = GroupMoments.empty(1, max(at.max() for at in self.places) + 1)
        for fit, at in zip(self.fits, self.places):
            if sums := getattr(fit.groups, which, None):
                total.merge(GroupMoments(at, np.zeros_like(at), sums.moments[None]).regrouped(at))
        return total.moments.settled()[0]

    def _refuse(self, why: str) -> NoReturn:
        raise DataError(
            f"cannot merge {quoted(self.name)}: {why}; fit the data together, or use standard, "
            "log or asinh, which merge exactly"
        )
