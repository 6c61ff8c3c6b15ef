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
    aligned = [_aligned(first, file, labels[0], label) for file, label in zip(files, labels)]
    rows = sum(file.rows for file in files)
    groups, places = _merge_keys(files)
    columns = {}
    for name, column in first.columns.items():
        if column.numeric:
            parts = [columns_of[name] for columns_of in aligned]
            columns[name] = _merge_column(name, parts, rows, first.options, places)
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
    parts = [file.groups for file in files if file.groups]
    if not parts:
        return None, []
    keys, numbers = distinct_groups([key for part in parts for key in part.keys])
    rows = np.bincount(numbers, np.concatenate([part.rows for part in parts]))
    places = np.split(numbers, np.cumsum([len(part.keys) for part in parts])[:-1])
    return Groups(by=parts[0].by, keys=keys, rows=rows), places


def _total(parts: Sequence[Moments]) -> Moments:
    return reduce(Moments.merge, parts, Moments.empty()).settled()


def _merge_column(
    name: str, parts: list[Column], rows: int, settings: Settings, places: list[Indices]
) -> Column:
    """Run the column's method on what the fits know. `places` numbers each one's groups."""
    first, filled = parts[0], [part for part in parts if part.summary.count]
    if first.method not in METHODS:
        raise DataError(f"cannot merge {quoted(name)}: no method {quoted(first.method)}")
    method, raw = method_named(first.method), _total([part.summary.moments for part in parts])
    distribution = None
    if filled:
        tables, counts = [p.summary.table for p in filled], [p.summary.count for p in filled]
        table = Percentiles.mixture(tables, counts, method.table_points(settings))
        distribution = Distribution.of_table(table, "merged")
    whole = all(part.summary.whole for part in parts)
    [summary] = Summary.of(raw[None], rows, settings.ddof, [whole], [distribution])
    column = Column(method=first.method, after=first.after, steps=[], summary=summary, warnings=[])
    column.sampled = any(part.sampled for part in parts)
    if first.auto:
        column.auto = Choice(reason=first.auto.reason, skew_before=summary.skew, skew_after=None)
    if filled:
        stored = _StoredAnswers(name, column, parts, settings, places)
        groups = stored.fit(grouped=True) if any(part.groups for part in parts) else None
        add_steps(name, column, stored.fit(grouped=False), groups)
    return column


@dataclass(frozen=True)
class _StoredAnswers:
    """Answers a method from the stats files alone, or refuses the merge."""

    name: str
    merged: Column
    parts: list[Column]
    settings: Settings
    places: list[Indices]

    def fit(self, grouped: bool) -> Fitted:
        method, column = method_named(self.merged.method), self.merged.summary.moments
        method = method.for_constant() if column.constant else method
        merging = method.for_merging([p.reshaping for p in self.parts if p.summary.count])
        if merging is None:
            self._refuse(f"each fit chose its own {self.merged.method} power")
        raw = self._group_total("summary") if grouped else column[None]
        own = np.flatnonzero(raw.count)
        answer = partial(self._answer, own if grouped else None)
        fits = finished(run_method(merging, own, raw[own], self.settings, answer))
        return Fitted(fits, 0, raw if grouped else column)

    def _answer(self, groups: Indices | None, need: Need) -> Generator[None, None, Any]:
        yield from ()  # there is no data to pass over
        filled, summary = [p for p in self.parts if p.summary.count], self.merged.summary
        if isinstance(need, MomentsAfter) and all(p.reshaping == need.steps for p in filled):
            if groups is None and all(part.reshaped for part in filled):
                return _total([part.reshaped.moments for part in filled if part.reshaped])[None]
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
        for part, at in zip(self.parts, self.places):
            if sums := getattr(part.groups, which, None):
                total.merge(GroupMoments(at, np.zeros_like(at), sums.moments[None]).regrouped(at))
        return total.moments.settled()[0]

    def _refuse(self, why: str) -> NoReturn:
        raise DataError(
            f"cannot merge {quoted(self.name)}: {why}; fit the data together, or use standard, "
            "log or asinh, which merge exactly"
        )
