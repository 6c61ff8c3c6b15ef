"""The warnings about fitted columns. Of each one's, a shape that has no advice comes last."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from normcli.arrays import Floats
from normcli.columns.missing_codes import code_finding, is_known_code
from normcli.columns.names import Names, selector_of
from normcli.columns.roles import may_be_codes
from normcli.errors import MEND, Finding, Level, Mend, counted
from normcli.findings import ASK_COMPARE, SHAPE_CODES
from normcli.options.methods import UNSCALED
from normcli.scaling.diagnostics.advice import PLAIN, advise
from normcli.scaling.diagnostics.missing_codes import likely_codes, sure_codes
from normcli.scaling.diagnostics.shape import (
    Shape,
    for_each,
    normal_distance,
    outlier_figures,
    scores,
    skew_and_kurtosis,
)
from normcli.scaling.methods.registry import method_named
from normcli.scaling.stats.model import Column, Note, Summary
from normcli.scaling.steps.on_numpy import evaluate
from normcli.scaling.steps.primitives import Interpolate
from normcli.scaling.summaries.moments import Moments, same_but_for_rounding
from normcli.scaling.summaries.percentiles import Percentiles

SMALL_GROUP = 8
_LONGEST_REPEATED = 200  # characters of a selector
_COUNTER_NAME = re.compile(r"(^|[\W_])(index|idx|key|row|no|nr)$", re.IGNORECASE)


class _Subject(NamedTuple):
    """The column that findings are about."""

    name: str
    sharing: str | None  # the selector of the columns that share statistics with it, if any do
    names: Names  # of all fitted columns
    shared_codes: list[float]  # the far values that it has in common with other columns

    def finding(
        self, code: str, text: str, mend: Mend | None = None, level: Level = "warning"
    ) -> Finding:
        return Finding(code, f"{code} {text}", self.name, level=level, mend=mend or {})

    def leave_out(self) -> Mend:
        return {"exclude": [selector_of([self.name], self.names)]}

    def give(self, keyword: str, value: str) -> Mend:
        return {keyword: {self.sharing or selector_of([self.name], self.names): value}}

    def mends_a_long_set(self, finding: Finding) -> bool:
        """Whether the mend holds a selector that is too long to repeat for each of its columns."""
        is_long = len(self.sharing or "") > _LONGEST_REPEATED
        return is_long and any(
            self.sharing in given for given in finding.mend.values() if isinstance(given, dict)
        )


class _Figures(NamedTuple):
    """What the shape warnings need of a column, worked out for all columns together."""

    shape: Shape  # as its method leaves it
    advised: str
    iqr: float
    squeeze: float  # the share of the range that a few outliers leave to the rest, or NaN
    lopsided: bool


def diagnose(
    columns: dict[str, Column], together: Sequence[Sequence[str]], codes: dict[str, list[float]]
) -> None:
    """Give each fitted column its warnings, and note the skew that `auto` has left.

    `codes` are those that `shared_codes` has found.
    """
    varied = {n: c for n, c in columns.items() if c.summary.count and not _is_constant(c)}
    every, shared = Names(columns), dict[str, str]()
    for names in together:
        shared |= dict.fromkeys(names, selector_of(names, every))
    each = list(varied.values())
    groups = {
        name: column.groups.summary.moments for name, column in varied.items() if column.groups
    }
    advice = advise({n: (c.summary, groups.get(n)) for n, c in varied.items()}, together)
    outliers = for_each(outlier_figures, [_held_table(column) for column in each])
    shapes = _shapes_left(each, [name in shared for name in varied])
    figures = {
        name: _Figures(shape, advice[name].method, *rest)
        for name, shape, rest in zip(varied, shapes, outliers)
    }
    advised_sets: set[str | None] = set()
    for name, column in columns.items():
        subject = _Subject(name, shared.get(name), every, codes.get(name, []))
        findings = list(_findings(subject, column, figures.get(name)))
        if subject.sharing in advised_sets:
            findings = [finding for finding in findings if not subject.mends_a_long_set(finding)]
        elif any(map(subject.mends_a_long_set, findings)):
            advised_sets.add(subject.sharing)
        findings.sort(key=lambda finding: finding.code in SHAPE_CODES and not finding.mend)
        column.warnings = list(map(Note.of, findings))
        if column.auto:
            bent = column.reshaping and name in figures
            column.auto.skew_after = figures[name].shape.skew if bent else column.summary.skew


def may_stop(moments: Moments, some_rows: Floats) -> list[int]:
    """The columns in which `stops` could find anything, by their extremes and a few rows."""
    ends = np.array([moments.low, moments.high])
    suspect = is_known_code(ends).any(axis=0) | (abs(ends) >= 2**53).any(axis=0)
    values, counts = np.unique(ends[(ends != 0) & (ends[0] < ends[1])], return_counts=True)
    if len(recurring := values[counts > 1]):
        # A code that columns share leaves a gap between itself and the other values.
        low, high = ends[..., None]
        with np.errstate(all="ignore"):
            way = (some_rows - low) / (high - low)
        low_gap, high_gap = (~((way > a) & (way < a + 0.1)).any(axis=1) for a in (0.4, 0.5))
        low_gap |= (ends[0] <= -9) & ~((some_rows > low / 2) & (some_rows < 0)).any(axis=1)
        suspect |= (np.isin(ends, recurring) & [low_gap, high_gap]).any(axis=0)
    columns: list[int] = np.flatnonzero(suspect).tolist()
    return columns


def stops(columns: dict[str, Column], codes: dict[str, list[float]]) -> list[Finding]:
    """The findings on some scaled columns that stop a fit. `diagnose` makes them too."""
    found, names = list[Finding](), Names(columns)
    for name, column in columns.items():
        found += _precision_findings(_Subject(name, None, names, []), column)
        if far := sure_codes(column.summary) or codes.get(name):
            found.append(code_finding(name, far))
    return [finding for finding in found if finding.level == "stop"]


def _held_table(column: Column) -> Percentiles:
    """A column's percentiles as its method gets them, which is after any winsorizing."""
    table = column.summary.table
    if not column.before.winsorize:
        return table
    return table.mapped(evaluate(column.reshaping[:1], table.values))


def _is_constant(column: Column) -> bool:
    if column.before.winsorize and not column.groups:
        return bool(same_but_for_rounding(*_held_table(column).values[[0, -1]]))
    return column.summary.constant


@np.errstate(all="ignore")
def _shapes_left(columns: list[Column], pooled: list[bool]) -> list[Shape]:
    """The shape of each column as its method leaves it; with groups, within them."""
    if not columns:
        return []
    tables, exact = [], []
    for column in columns:
        table, steps = _held_table(column), column.reshaping[bool(column.before.winsorize) :]
        if steps and isinstance(steps[0], Interpolate):
            # The map puts its two ends at 5.2 deviations, which would pass for heavy tails.
            table = replace(table, values=(table.below + table.equal / 2) / table.size)
            steps = steps[1:]
        tables.append(replace(table, values=evaluate(steps, table.values)) if steps else table)
        exact.append((column.reshaped or column.summary).moments.without_weights().data)
    moments, shapes = Moments(np.array(exact).T), []
    figures = np.column_stack([moments.count, *moments.shape()]).tolist()
    standard: list[Percentiles] = []
    for at, (column, mean, deviation) in enumerate(zip(columns, moments.mean, moments.std())):
        table = tables[at]
        # No moments are kept of a quantile map, and those of pooled columns are of them all.
        if column.reshaping and (pooled[at] or not column.reshaped):
            figures[at] = [column.summary.effective_count, *skew_and_kurtosis(table).tolist()]
            values = scores(table)
        else:
            values = table.values / deviation - mean / deviation
        standard.append(Percentiles(values, table.below, table.equal))
    for column, of_column, distance in zip(columns, figures, for_each(normal_distance, standard)):
        if not column.groups:
            shapes.append(Shape(of_column[0], of_column[1], of_column[2], distance))
        elif column.reshaping and not column.groups.reshaped:
            shapes.append(Shape(0, 0, 0, 0))
        else:
            shapes.append(Shape.within((column.groups.reshaped or column.groups.summary).moments))
    return shapes


def _findings(subject: _Subject, column: Column, figures: _Figures | None) -> Iterator[Finding]:
    summary = column.summary
    if summary.infinite:
        yield subject.finding(
            "infinite",
            f"({counted(summary.infinite, 'value')}); they take no part in the statistics, and "
            f"{MEND} would make them missing",
            {"na": ["inf", "-inf"]},
        )
    if not summary.count:
        text = f"(no values); left unscaled, silence this with {MEND}"
        yield subject.finding("empty", text, subject.leave_out())
        return
    if column.method != UNSCALED:
        yield from _precision_findings(subject, column)
        yield from _scaling_findings(subject, column, figures)
    if summary.missing > summary.count + summary.infinite:
        share = summary.missing / summary.cells
        yield subject.finding(
            "mostly-missing",
            f"({share:.1%} missing); the statistics rest on {counted(summary.count, 'value')}, "
            f"leave it out with {MEND}",
            subject.leave_out(),
        )


def _precision_findings(subject: _Subject, column: Column) -> Iterator[Finding]:
    low, high = column.summary.min or 0.0, column.summary.max or 0.0
    size = max(-low, high)
    steps = (high - low) / math.ulp(size)
    if 2**53 <= size < 1e30 and steps < 1e6:
        # In the range of 64-bit integers, the input had the digits that the results visibly lack.
        is_wrong = size <= 2**64 and steps < 1e3
        yield subject.finding(
            "imprecise",
            f"(Float64 rounds values near {size:.3g} to steps of {math.ulp(size):g}); "
            f"subtract an offset first, or leave it out with {MEND}",
            subject.leave_out(),
            "stop" if is_wrong else "warning",
        )


def _scaling_findings(
    subject: _Subject, column: Column, figures: _Figures | None
) -> Iterator[Finding]:
    summary = column.summary
    low, high = summary.min or 0.0, summary.max or 0.0
    if codes := sure_codes(summary) or subject.shared_codes:
        yield code_finding(subject.name, codes)
    elif not figures and not summary.constant:
        held = _held_table(column).values[0]
        text = f"(winsorizing holds every value to {held:.15g}); spare it with {MEND}"
        yield subject.finding("constant", text, subject.give("winsorize", "none"))
    elif not figures:
        text = f"(every value is {low:.15g}); it tells a model nothing, try {MEND}"
        yield subject.finding("constant", text, subject.leave_out())
    elif codes := likely_codes(summary):
        yield code_finding(subject.name, codes, "warning")
    elif summary.whole and _is_like_an_id(subject.name, summary):
        text = f"(whole numbers from {low:.0f} to {high:.0f}); if it is a row id, pass {MEND}"
        yield subject.finding("identifier", text, subject.leave_out())
    elif _is_like_a_label(summary):
        text = f"(only {low:g} and {high:g}); if it is a label or a flag, pass {MEND}"
        yield subject.finding("binary", text, subject.leave_out())
    elif summary.whole and _may_hold_codes(subject.name, summary):
        text = (
            f"(whole numbers from {low:.0f} to {high:.0f}); scaled as a count, but if they stand "
            f"for categories, pass {MEND}"
        )
        yield subject.finding("maybe-codes", text, subject.leave_out())
        yield from _spread_findings(subject, column, figures)
    else:
        yield from _spread_findings(subject, column, figures)
        yield from _shape_findings(subject, column, figures)


def _is_like_an_id(name: str, summary: Summary) -> bool:
    """Whether a column's whole numbers are unique, and dense, evenly spread or named as such."""
    table = summary.table
    unique = table.equal.max() <= np.ceil(summary.count / table.size)
    # Allowing for the gaps that a random split leaves.
    dense = summary.count >= 20 and table.values[-1] - table.values[0] < 1.6 * summary.count
    # Numbers that are handed out are spread evenly, as hardly any measurement is.
    is_flat = summary.count >= 100 and abs((summary.kurtosis or 0) + 1.2) < 0.2
    is_named = summary.count >= 3 and _COUNTER_NAME.search(name)
    return bool(unique and (dense or is_named or (is_flat and table.equal.max() == 1)))


def _is_like_a_label(summary: Summary) -> bool:
    """Whether a column holds just 1 and 2, as a label does, though a count may as well."""
    table = summary.table
    return summary.count >= 4 and table.values.tolist() == [1, 2] and not table.gaps.any()


def _may_hold_codes(name: str, summary: Summary) -> bool:
    levels, (low, high) = len(summary.table.values), summary.table.values[[0, -1]]
    return summary.count >= max(10, 3 * levels) and may_be_codes(
        name, summary.most_levels, low, high
    )


def _suggestion(subject: _Subject, column: Column, figures: _Figures) -> Mend:
    """The option for the advised method, if it is another one and would leave no warning."""
    if figures.advised == column.method:
        return {}
    if figures.advised == PLAIN and (column.reshaping or _is_misshapen(figures)):
        return {}
    return subject.give("method", figures.advised)


def _is_misshapen(figures: _Figures) -> bool:
    return figures.shape.skewed or figures.shape.non_normal or figures.squeeze > 0


def _spread_findings(subject: _Subject, column: Column, figures: _Figures) -> Iterator[Finding]:
    def zero_iqr(text: str) -> Finding:
        mend = _suggestion(subject, column, figures)
        advice = MEND if mend else "a method that rests on moments"
        return subject.finding("zero-iqr", f"{text}, try {advice}", mend)

    if not column.groups:
        if column.no_spread:
            [median] = column.summary.table.quantiles([0.5])
            yield zero_iqr(f"(most values are {median:.15g}); centred and not scaled")
        return
    groups = column.groups.summary.moments
    if count := int((groups.constant & (groups.count > 1)).sum()):
        text = f"(in {counted(count, 'group')}); there is no spread to scale by there"
        yield subject.finding("constant", text)
    if count := int((groups.count == 0).sum()):
        text = f"(in {counted(count, 'group')}); the global statistics serve there"
        yield subject.finding("empty", text)
    if count := column.groups.zero_iqr:
        yield zero_iqr(f"(in {counted(count, 'group')}); centred and not scaled there")


def _shape_findings(subject: _Subject, column: Column, figures: _Figures) -> Iterator[Finding]:
    shape, concerns, found = figures.shape, method_named(column.method).warns_of, []
    if column.method == figures.advised != PLAIN or not _is_misshapen(figures):
        return  # it has had the one treatment that helps, or needs none
    mend, skewed = _suggestion(subject, column, figures), shape.skewed
    if not mend and column.method == PLAIN and figures.squeeze > 0:
        if column.after.squash in ("soft-clip", "hard-clip"):
            return  # so has this one
        if not (column.after.squash or column.target):
            mend = {"squash": "soft-clip"}
    if skewed:
        fate = "leaves" if column.reshaping else "scaling keeps"
        found.append(("skewed", f"(skew {shape.skew:.1f}); {column.method} {fate} that shape"))
    if "non-normal" in concerns and shape.non_normal:
        distance = f", distance {shape.distance:.2f}" * (not column.groups)
        text = (
            f"(K² {shape.k2:.1f}, p {shape.p:.2g}{distance}, excess kurtosis "
            f"{shape.kurtosis:.1f}); {column.method} suits a bell shape"
        )
        found.append(("non-normal", text))
    # A method that suits a bell divides by the deviation, which the outliers must have inflated.
    inflated = "non-normal" not in concerns or (column.summary.std or 0) > figures.iqr
    squeezed = figures.squeeze > 0 and column.summary.effective_count >= 10
    if "outliers" in concerns and not column.groups and squeezed and inflated:
        text = (
            f"(all but a few values span {figures.squeeze:.2%} of the range); {column.method} "
            "squeezes them together"
        )
        # Where the bulk is lopsided too, the skew is the cause and the outliers a symptom.
        found.insert(bool(skewed and figures.lopsided), ("outliers", text))
    advice = f", try {MEND}" if mend else f", and {ASK_COMPARE}"
    yield from (subject.finding(code, text + advice, mend) for code, text in found)
