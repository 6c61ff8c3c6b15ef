"""`merge`: the statistics of several fits as one, without their data."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, NoReturn

import numpy as np

from normcli.arrays import Indices
from normcli.columns.keys import distinct_groups
from normcli.columns.names import compare
from normcli.diagnostics.warnings import diagnose
from normcli.errors import DataError, listed, option, quoted
from normcli.fitting.entries import Fitted, add_steps, left_alone, notes, small_groups
from normcli.methods.composed import filling_method, scaling_method
from normcli.methods.fits import Fits, finished, run_method
from normcli.methods.method import Method, MomentsAfter, Need, Quantiles, SortedSample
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
    fits = {name: [columns_of[name] for columns_of in aligned] for name in first.numeric}
    columns = {
        name: _summarised(name, fits[name], rows, first.options)
        if column.numeric
        else left_alone(column.warnings, rows)
        for name, column in first.columns.items()
    }
    shared = {name: names for names in first.together for name in names}
    for name in fits:
        if columns[name].summary.count:
            pooled = [fits[member] for member in shared.get(name, [name])]
            _refit(name, columns[name], pooled, fits[name], first.options, places)
    diagnose({name: columns[name] for name in fits}, first.together)
    return StatsFile(
        rows=rows,
        options=first.options,
        reading=_merge_reading(files, labels),
        together=first.together,
        excluded=list(dict.fromkeys(name for file in files for name in file.excluded)),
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
        own, given = (_options(one) for one in (first.columns[name], column))
        for keyword, value in own.items():
            same(f"{option(keyword)} for {quoted(name)}", value, given[keyword])
    renamed = {theirs[at]: name for name, at in zip(mine, positions)}
    sets = [[renamed[name] for name in names] for names in other.together]
    same(option("together"), *(sorted(map(sorted, each)) for each in (first.together, sets)))
    return columns


def _options(column: Column) -> dict[str, Any]:
    return {"target": column.target, **vars(column.before), **vars(column.after)}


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


def _mixture(fits: Sequence[Column], points: int) -> Percentiles:
    filled = [fit.summary for fit in fits if fit.summary.count]
    return Percentiles.mixture([one.table for one in filled], [one.count for one in filled], points)


def _summarised(name: str, fits: list[Column], rows: int, settings: Settings) -> Column:
    """The merged entry of a column, still without steps."""
    first = fits[0]
    if first.method not in METHODS:
        raise DataError(f"cannot merge {quoted(name)}: no method {quoted(first.method)}")
    raw, points = _total([f.summary.moments for f in fits]), _points(first, settings)
    distribution = Distribution.of_table(_mixture(fits, points), "merged") if raw.count else None
    whole = all(fit.summary.whole for fit in fits)
    [summary] = Summary.of(raw[None], rows, settings.ddof, [whole], [distribution])
    options = {key: getattr(first, key) for key in ("method", "target", "before", "after")}
    column = Column(**options, steps=[], summary=summary, warnings=[])
    column.sampled = any(fit.sampled for fit in fits)
    if first.auto:
        column.auto = Choice(reason=first.auto.reason, skew_before=summary.skew, skew_after=None)
    return column


def _points(column: Column, settings: Settings) -> int:
    return method_named(column.method).table_points(settings)


def _refit(
    name: str,
    merged: Column,
    pooled: list[list[Column]],
    own: list[Column],
    settings: Settings,
    places: list[Indices],
) -> None:
    """Give a merged column its steps, by running its methods on what the stats files know.

    `own` is the column as each file has it, and `pooled` such a list for each column that shares
    its statistics. `places` numbers each file's groups.
    """
    alone, shared = (_StoredAnswers(name, merged, f, settings, places) for f in ([own], pooled))
    scaling = scaling_method(merged.method, merged.before)
    scaling = scaling.for_constant() if shared.moments.constant else scaling
    merging = scaling.for_merging([fit.reshaping for fit in own if fit.summary.count])
    if merging is None:
        winsorized = merged.before.winsorize
        what = f"limits for {option('winsorize')}" if winsorized else f"{merged.method} power"
        alone.refuse(f"each fit chose its own {what}")
    grouped = any(fit.groups for fit in own)
    parts = [shared.fit(merging, merged.method, grouped)]
    if filling := filling_method(merged.before):
        parts.insert(0, alone.fit(filling, option("fill", merged.before.fill), grouped))
    add_steps(name, merged, parts, alone.group_moments() if grouped else None)


@dataclass(frozen=True)
class _StoredAnswers:
    """Answers a method from the stats files alone, or refuses the merge."""

    name: str
    merged: Column
    pooled: list[list[Column]]  # the columns whose values count, as each stats file has them
    settings: Settings
    places: list[Indices]

    @cached_property
    def moments(self) -> Moments:
        return _total([fit.summary.moments for fits in self.pooled for fit in fits])

    def fit(self, method: Method, label: str, grouped: bool) -> Fitted:
        """`label` names the method in a refusal."""

        def run(raw: Moments, in_groups: bool) -> Fits:
            own = np.flatnonzero(raw.count)
            answer = partial(self._answer, label, own if in_groups else None)
            return finished(run_method(method, own, raw[own], self.settings, answer))

        groups = run(self.group_moments(), True) if grouped else None
        return Fitted(run(self.moments[None], False), groups, 0)

    def _answer(self, label: str, groups: Indices | None, need: Need) -> Generator[None, None, Any]:
        yield from ()  # there is no data to pass over
        # Pooled columns all store the moments of their reshaped values together: one will do.
        filled = [fit for each in self._one_of_each_file() for fit in each]
        if isinstance(need, MomentsAfter) and all(fit.reshaping == need.steps for fit in filled):
            if groups is None and all(fit.reshaped for fit in filled):
                return _total([fit.reshaped.moments for fit in filled if fit.reshaped])[None]
            if groups is not None and not any(step.parameters for step in need.steps):
                return self._merged_groups("reshaped", self._one_of_each_file())[groups]
        if groups is not None:
            self.refuse(
                f"{label} with {option('by')} needs each group's distribution, which a stats file "
                "does not keep"
            )
        self.merged.approximate = True
        fits = [fit for each in self.pooled for fit in each]
        table = _mixture(fits, _points(self.merged, self.settings))
        if isinstance(need, SortedSample):
            levels = np.linspace(0, 1, min(self.settings.knots, int(self.moments.count)))
            return np.maximum.accumulate(table.quantiles(levels))[None]
        if isinstance(need, Quantiles) and not need.of:
            return table.quantiles(need.levels)[:, None]
        self.refuse(f"{label} needs statistics that a stats file does not keep")

    def _one_of_each_file(self) -> list[list[Column]]:
        return [[fit for fit in fits if fit.summary.count][:1] for fits in zip(*self.pooled)]

    def group_moments(self) -> Moments:
        return self._merged_groups("summary", list(zip(*self.pooled)))

    def _merged_groups(self, which: str, by_file: Sequence[Sequence[Column]]) -> Moments:
        total = GroupMoments.empty(1, max(at.max() for at in self.places) + 1)
        for fits, at in zip(by_file, self.places):
            for sums in filter(None, (getattr(fit.groups, which, None) for fit in fits)):
                total.merge(GroupMoments(at, np.zeros_like(at), sums.moments[None]).regrouped(at))
        return total.moments.settled()[0]

    def refuse(self, why: str) -> NoReturn:
        raise DataError(
            f"cannot merge {quoted(self.name)}: {why}; fit the data together, or use standard, "
            "log or asinh, which merge exactly"
        )
