"""From what is known of a column to its entry in the stats file. `merge` builds on this too."""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import ValidationError

from normcli.columns.keys import describe
from normcli.diagnostics.warnings import SMALL_GROUP, diagnose, shape_left
from normcli.errors import DataError, Finding, counted, quoted
from normcli.methods.linear import Basis
from normcli.methods.registry import METHODS, compile_steps
from normcli.options import After, Settings
from normcli.stats.model import Choice, Column, ColumnGroups, Groups, Note, Summary, Sums
from normcli.steps.primitives import Step
from normcli.summaries.moments import Moments, same_but_for_rounding


@dataclass(frozen=True)
class Facts:
    """Of a column, or of each of its groups."""

    raw: Moments
    reshaping: list[Step]
    basis: Basis


def assemble(
    name: str,
    method: str,
    after: After,
    summary: Summary,
    facts: Facts,
    groups: Facts | None,
    settings: Settings,
    reason: str | None,
) -> Column:
    kind = METHODS[method]
    column = Column(method=method, after=after, steps=[], summary=summary, warnings=[])
    if kind.learns and (facts.raw.constant or not summary.count):
        facts = Facts(facts.raw, [], facts.basis._replace(moments=facts.raw))
        groups = groups and Facts(groups.raw, [], groups.basis._replace(moments=groups.raw))

    def reshaped(known: Facts) -> Sums | None:
        return Sums.of(known.basis.moments) if known.reshaping and kind.scale else None

    def steps(known: Facts) -> list[Step]:
        try:
            return compile_steps(kind, known.reshaping, known.raw, known.basis, settings, after)
        except ValidationError:
            raise DataError(
                f"column {quoted(name)}: its spread overflows Float64; if values such as "
                f"{summary.min!r} or {summary.max!r} are placeholders, name them with --na"
            ) from None

    if summary.count:
        column.steps, column.reshaped = steps(facts), reshaped(facts)
    if groups and column.steps:
        low, _, high = np.moveaxis(groups.basis.quantiles, -1, 0)
        column.groups = ColumnGroups(
            steps=steps(_or_global(groups, facts)),
            summary=Sums.of(groups.raw),
            reshaped=reshaped(groups),
            zero_iqr=int((same_but_for_rounding(low, high) & ~groups.raw.constant).sum()),
        )
    column.warnings = diagnose(name, column, settings)
    if reason:
        skew = summary.skew
        if column.reshaping:
            skew = None if kind.by_rank and groups else shape_left(column).skew
        column.auto = Choice(reason=reason, skew_before=summary.skew, skew_after=skew)
    return column


def _or_global(groups: Facts, whole: Facts) -> Facts:
    """A group with no values in a column takes the column's own statistics."""
    empty = groups.raw.count == 0

    def filled(each: Moments, general: Moments) -> Moments:
        return Moments(np.where(empty, general.data[:, None], each.data))

    quantiles = np.where(empty[:, None], whole.basis.quantiles, groups.basis.quantiles)
    basis = Basis(filled(groups.basis.moments, whole.basis.moments), quantiles)
    return replace(groups, raw=filled(groups.raw, whole.raw), basis=basis)


def left_alone(warnings: list[Note], rows: int) -> Column:
    """A column that is listed only to keep its warning."""
    summary = Summary.of(Moments.empty(), rows, 0, False, None)
    return Column(method="none", numeric=False, steps=[], summary=summary, warnings=warnings)


def notes(findings: list[Finding]) -> list[Note]:
    return [Note(code=finding.code, message=finding.message) for finding in findings]


def small_groups(groups: Groups | None) -> list[Finding]:
    if not groups or not (small := np.flatnonzero(groups.rows < SMALL_GROUP)).size:
        return []
    message = (
        f"small-groups ({counted(len(small), 'group')} of {len(groups.rows):,} under {SMALL_GROUP} "
        f"rows, such as {describe(groups.keys[small[0]])}); their statistics are mostly noise, "
        "try a coarser --by"
    )
    return [Finding("small-groups", message)]
