"""Building a column's entry in the stats file from its fitted steps, for `fit` and `merge`."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np
from pydantic import ValidationError

from normcli.columns.key_values import describe
from normcli.columns.roles import Role, role_of
from normcli.errors import DataError, Finding, counted, option, quoted
from normcli.options import AfterMethod, BeforeMethod
from normcli.scaling.diagnostics.warnings import SMALL_GROUP
from normcli.scaling.methods.fits import Fits, followed_by
from normcli.scaling.methods.registry import method_named
from normcli.scaling.stats.model import Column, ColumnGroups, Groups, Note, Summary, Sums
from normcli.scaling.steps.on_numpy import evaluate
from normcli.scaling.steps.primitives import Fill, Step, join
from normcli.scaling.summaries.moments import Moments


class FitsOfColumn(NamedTuple):
    """One method's fits of whole columns and of their groups, and one column's number there."""

    whole: Fits
    groups: Fits | None
    column: int


def add_steps(
    name: str, column: Column, parts: Sequence[FitsOfColumn], groups: Moments | None
) -> None:
    """Complete an entry that has its method, options and summary.

    The last of the `parts` scales, and any before it fills. `groups` has the column's moments.
    """
    try:
        whole = [part.whole.of(part.column) for part in parts]
        column.steps = checked_steps(name, column, whole)
        column.reshaped = Sums.of(whole[-1].reshaped) if whole[-1].reshaped else None
        column.no_spread = bool(whole[-1].no_spread)
        if groups and (column.steps or column.label):
            fills = len(whole) - 1  # each is one step
            chains = [*([step] for step in column.steps[:fills]), column.steps[fills:]]
            column.groups = _group_entry(name, column, parts, chains, groups)
            _require_fill_in_domain(name, column, column.chain, len(groups.count) + 1)
    except ValidationError:
        raise DataError(
            f"column {quoted(name)}: its spread overflows Float64; if values such as "
            f"{column.summary.min!r} or {column.summary.max!r} are placeholders, name them with "
            f"{option('na')}"
        ) from None


class MethodChoice(Protocol):
    """A column's method, and what comes before and after it."""

    @property
    def method(self) -> str: ...
    @property
    def before(self) -> BeforeMethod: ...
    @property
    def after(self) -> AfterMethod: ...


def checked_steps(name: str, options: MethodChoice, parts: Sequence[Fits]) -> list[Step]:
    """All the steps of one column, or of several that share their options. The last part scales."""
    steps = [
        *chain(*(part.steps for part in parts[:-1])),
        *_scaling_steps(name, options, parts[-1]),
    ]
    _require_fill_in_domain(name, options, steps, np.size(parts[-1].series))
    return steps


def _require_fill_in_domain(
    name: str, options: MethodChoice, steps: list[Step], entries: int
) -> None:
    fill = options.before.fill
    if fill is not None and not np.isfinite(evaluate(steps, np.full(entries, np.nan))).all():
        raise DataError(
            f"column {quoted(name)}: {options.method} cannot scale the value of "
            f"{option('fill', fill)}; give the column another, as with "
            f"{option('fill', {name: 'median'})}"
        )


def fill_empty_column(column: Column, groups: Moments | None) -> None:
    """Give a column without values the one step that needs none: a fill with a given number."""
    if isinstance(value := column.before.fill, float):
        column.steps = [Fill(value=value)]
        if groups:
            steps: list[Step] = [Fill(value=np.full(len(groups.count), value))]
            column.groups = ColumnGroups(steps=steps, summary=Sums.of(groups))


def _scaling_steps(name: str, column: MethodChoice, fits: Fits) -> list[Step]:
    if column.before.winsorize and np.isnan(evaluate(fits.steps, fits.moments.low)).any():
        raise DataError(
            f"column {quoted(name)}: even after {option('winsorize')}, some values are outside the "
            f"domain of {column.method}; use {option('method', {name: 'yeo-johnson'})}"
        )
    clips_to_range = method_named(column.method).clips_to_range
    return followed_by(fits.steps, column.after, fits.moments, clips_to_range)


def _group_entry(
    name: str, column: Column, parts: Sequence[FitsOfColumn], chains: list[list[Step]], raw: Moments
) -> ColumnGroups:
    count, steps = len(raw.count), []
    for part, whole in zip(parts, chains):
        assert part.groups
        first, last = part.groups.series.searchsorted(np.array([0, count]) + part.column * count)
        of_groups = part.groups.of(part.groups.series[first:last])
        filled = of_groups.series % count
        # A group with no values takes the column's own steps, which come last.
        places = np.full(count, len(filled))
        places[filled] = np.arange(len(filled))
        fitted = _scaling_steps(name, column, of_groups) if part is parts[-1] else of_groups.steps
        steps += [step.take(places) for step in join([fitted, whole])]
    reshaped = Moments.empty(count, weighted=raw.weighted)
    if of_groups.reshaped:
        reshaped.data[:, filled] = of_groups.reshaped.data
    return ColumnGroups(
        steps=steps,
        summary=Sums.of(raw),
        reshaped=Sums.of(reshaped) if of_groups.reshaped else None,
        zero_iqr=int(of_groups.no_spread.sum()),
    )


def text_entry(warnings: list[Note], rows: int) -> Column:
    """The entry of a text column, which is listed only to keep its warning."""
    [summary] = Summary.of(Moments.empty(1), rows, 0, [False], [None])
    return Column(method="none", numeric=False, steps=[], summary=summary, warnings=warnings)


def roles_of(
    names: Iterable[str], columns: dict[str, Column], left_alone: dict[str, str]
) -> dict[str, Role]:
    """The role of each of these columns that is fitted or left alone."""
    labels = {name: column.label for name, column in columns.items() if column.numeric}
    reasons = labels | left_alone
    return {name: role_of(reasons[name]) for name in names if name in reasons}


def notes(findings: list[Finding]) -> list[Note]:
    return list(map(Note.of, findings))


def small_groups(groups: Groups | None) -> list[Finding]:
    if not groups or not (small := np.flatnonzero(groups.rows < SMALL_GROUP)).size:
        return []
    message = (
        f"small-groups ({counted(len(small), 'group')} of {len(groups.rows):,} under {SMALL_GROUP} "
        f"rows, such as {describe(groups.keys[small[0]])}); their statistics are mostly noise, "
        f"try a coarser {option('by')}"
    )
    return [Finding("small-groups", message)]
