"""Running a method again, on what several stats files know of their data."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, NoReturn

import numpy as np

from normcli.arrays import Indices
from normcli.errors import DataError, option, quoted
from normcli.jobs.fitting.entries import FitsOfColumn, add_steps
from normcli.options import MethodSettings
from normcli.scaling.methods.composed import filling_method, scaling_method
from normcli.scaling.methods.fits import Fits, finished, run_method
from normcli.scaling.methods.method import Method, MomentsAfter, Need, Quantiles, SortedSample
from normcli.scaling.methods.registry import method_named
from normcli.scaling.stats.model import Column
from normcli.scaling.summaries.groups import GroupMoments
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.percentiles import Percentiles
from normcli.scaling.summaries.weights import Sorted

_OTHER_METHOD = "use standard, log or asinh, which merge exactly"


def total_moments(moments: Sequence[Moments]) -> Moments:
    return reduce(Moments.merge, moments, Moments.empty()).settled()


def mixed_percentiles(fits: Sequence[Column], method: str, settings: MethodSettings) -> Percentiles:
    """One percentile table for the values of all these fits, as fine as their method needs."""
    points = method_named(method).table_points(settings)
    filled = [fit.summary for fit in fits if fit.summary.count]
    counts, weights = np.array([(one.count, one.moments.weight) for one in filled]).T
    shares = weights * (counts.sum() / weights.sum())
    return Percentiles.mixture([one.table for one in filled], shares.tolist(), points)


def group_moments(
    by_file: Sequence[Sequence[Column]], places: Sequence[Indices], which: str = "summary"
) -> Moments:
    """The moments of each merged group over some columns of each file. `places` numbers them."""
    total = GroupMoments.empty(1, max(at.max() for at in places) + 1)
    for fits, at in zip(by_file, places):
        for sums in filter(None, (getattr(fit.groups, which, None) for fit in fits)):
            total.merge(GroupMoments(at, np.zeros_like(at), sums.moments[None]).regrouped(at))
    return total.moments.settled()[0]


def refit(
    merged: Mapping[str, Column],
    fits: Mapping[str, list[Column]],
    settings: MethodSettings,
    places: list[Indices],
) -> None:
    """Give merged columns their steps, by running their methods on what the stats files know.

    `fits` has one column, or a set that shares its statistics, as each file has it. `merged` has
    those of them that have values. `places` numbers each file's groups.
    """
    name, first = next(iter(merged.items()))
    every = [fit for of_column in fits.values() for fit in of_column]
    shared = _StoredAnswers(name, first, list(fits.values()), settings, places)
    scaling = scaling_method(first.method, first.before)
    scaling = scaling.for_constant() if shared.moments.constant else scaling
    merging = scaling.for_merging([fit.reshaping for fit in every if fit.summary.count])
    if merging is None:
        winsorized = first.before.winsorize
        what = f"limits for {option('winsorize')}" if winsorized else f"{first.method} curve"
        instead = f"leave out {option('winsorize')}" if winsorized else _OTHER_METHOD
        shared.refuse(f"each fit chose its own {what}", instead)
    grouped = any(fit.groups for fit in every)
    scaled = shared.fit(merging, first.method, grouped)
    approximate = first.approximate
    for name, column in merged.items():
        column.approximate |= approximate
        alone, parts = _StoredAnswers(name, column, [fits[name]], settings, places), [scaled]
        if filling := filling_method(column.before):
            label, instead = option("fill", column.before.fill), f"use {option('fill', 'mean')}"
            parts.insert(0, alone.fit(filling, label, grouped, instead))
        add_steps(name, column, parts, alone.group_moments() if grouped else None)


@dataclass(frozen=True)
class _StoredAnswers:
    """Answers a method from the stats files alone, or refuses the merge."""

    name: str
    merged: Column
    pooled: list[list[Column]]  # the columns whose values count, as each stats file has them
    settings: MethodSettings
    places: list[Indices]

    @cached_property
    def moments(self) -> Moments:
        return total_moments([fit.summary.moments for fits in self.pooled for fit in fits])

    def fit(
        self, method: Method, label: str, grouped: bool, instead: str = _OTHER_METHOD
    ) -> FitsOfColumn:
        """`label` names the method in a refusal, and `instead` says what would merge."""

        def run(raw: Moments, in_groups: bool) -> Fits:
            filled = np.flatnonzero(raw.count)
            answer = partial(self._answer, label, instead, filled if in_groups else None)
            return finished(run_method(method, filled, raw[filled], self.settings, answer))

        groups = run(self.group_moments(), True) if grouped else None
        return FitsOfColumn(run(self.moments[None], False), groups, 0)

    def _answer(
        self, label: str, instead: str, groups: Indices | None, need: Need
    ) -> Generator[None, None, Any]:
        yield from ()  # there is no data to pass over
        # Pooled columns all store the moments of their reshaped values together: one will do.
        filled = [fit for each in self._one_of_each_file() for fit in each]
        if isinstance(need, MomentsAfter) and all(fit.reshaping == need.steps for fit in filled):
            if groups is None and all(fit.reshaped for fit in filled):
                return total_moments([fit.reshaped.moments for fit in filled if fit.reshaped])[None]
            if groups is not None and not any(step.parameters for step in need.steps):
                return group_moments(self._one_of_each_file(), self.places, "reshaped")[groups]
        if groups is not None:
            self.refuse(
                f"{label} with {option('by')} needs each group's distribution, which a stats file "
                "does not keep",
                instead,
            )
        self.merged.approximate = True
        fits = [fit for each in self.pooled for fit in each]
        table = mixed_percentiles(fits, self.merged.method, self.settings)
        if isinstance(need, SortedSample):
            levels = np.linspace(0, 1, min(self.settings.knots, int(self.moments.count)))
            return Sorted(np.maximum.accumulate(table.quantiles(levels))[None])
        if isinstance(need, Quantiles) and not need.of:
            return table.quantiles(need.levels)[:, None]
        self.refuse(f"{label} needs statistics that a stats file does not keep", instead)

    def _one_of_each_file(self) -> list[list[Column]]:
        return [[fit for fit in fits if fit.summary.count][:1] for fits in zip(*self.pooled)]

    def group_moments(self) -> Moments:
        return group_moments(list(zip(*self.pooled)), self.places)

    def refuse(self, why: str, instead: str) -> NoReturn:
        raise DataError(
            f"cannot merge {quoted(self.name)}: {why}; fit the data together, or {instead}"
        )
