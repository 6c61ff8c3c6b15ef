"""Building a column's entry in the stats file from its fitted steps, for `fit` and `merge`."""

from dataclasses import dataclass

import numpy as np
from pydantic import ValidationError

from normcli.columns.keys import describe
from normcli.diagnostics.warnings import SMALL_GROUP
from normcli.errors import DataError, Finding, counted, option, quoted
from normcli.methods.fits import Fits, followed_by
from normcli.stats.model import Column, ColumnGroups, Groups, Note, Summary, Sums
from normcli.steps.primitives import join
from normcli.summaries.moments import Moments


@dataclass(frozen=True)
class Fitted:
    """Where the results for one column, or for its groups, stand among those of their method."""

    fits: Fits
    first_series: int
    raw: Moments  # of the column, or of each group, before any step


def add_steps(name: str, column: Column, whole: Fitted, groups: Fitted | None) -> None:
    """Complete an entry that has its method, options and summary."""
    try:
        own = whole.fits.of(whole.first_series)
        column.steps = followed_by(own.steps, column.after, whole.raw)
        column.reshaped = Sums.of(own.reshaped) if own.reshaped else None
        column.no_spread = bool(own.no_spread)
        if groups and column.steps:
            column.groups = _group_entry(column, groups)
    except ValidationError:
        raise DataError(
            f"column {quoted(name)}: its spread overflows Float64; if values such as "
            f"{column.summary.min!r} or {column.summary.max!r} are placeholders, name them with "
            f"{option('na')}"
        ) from None


def _group_entry(column: Column, groups: Fitted) -> ColumnGroups:
    filled = np.flatnonzero(groups.raw.count)
    own = groups.fits.of(groups.first_series + filled)
    # A group with no values in the column takes the column's own steps, which come last.
    steps = join([followed_by(own.steps, column.after, groups.raw[filled]), column.steps])
    places = np.full(len(groups.raw.count), len(filled))
    places[filled] = np.arange(len(filled))
    reshaped = Moments.empty(len(places))
    if own.reshaped:
        reshaped.data[:, filled] = own.reshaped.data
    return ColumnGroups(
        steps=[step.take(places) for step in steps],
        summary=Sums.of(groups.raw),
        reshaped=Sums.of(reshaped) if own.reshaped else None,
        zero_iqr=int(own.no_spread.sum()),
    )


def left_alone(warnings: list[Note], rows: int) -> Column:
    """The entry of a text column, which is listed only to keep its warning."""
    [summary] = Summary.of(Moments.empty(1), rows, 0, [False], [None])
    return Column(method="none", numeric=False, steps=[], summary=summary, warnings=warnings)


def notes(findings: list[Finding]) -> list[Note]:
    return [Note(code=finding.code, message=finding.message) for finding in findings]


def small_groups(groups: Groups | None) -> list[Finding]:
    if not groups or not (small := np.flatnonzero(groups.rows < SMALL_GROUP)).size:
        return []
    message = (
        f"small-groups ({counted(len(small), 'group')} of {len(groups.rows):,} under {SMALL_GROUP} "
        f"rows, such as {describe(groups.keys[small[0]])}); their statistics are mostly noise, "
        f"try a coarser {option('by')}"
    )
    return [Finding("small-groups", message)]
