"""The warnings about fitted columns. For each, what is wrong with the data comes before shape."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from normcli.diagnostics.advice import PLAIN, POWER, advise
from normcli.diagnostics.codes import NO_METHOD, SOFT_CLIP
from normcli.diagnostics.non_measurements import is_binary, is_identifier, sentinels
from normcli.diagnostics.shape import (
    Shape,
    for_each,
    normal_distance,
    outlier_figures,
    scores,
    skew_and_kurtosis,
)
from normcli.errors import counted, flag
from normcli.methods.registry import UNSCALED, method_named
from normcli.stats.model import Column, Note
from normcli.steps.on_numpy import evaluate
from normcli.steps.primitives import Interpolate
from normcli.summaries.moments import Moments, same_but_for_rounding
from normcli.summaries.percentiles import Percentiles
from normcli.threads import collector_paused

SMALL_GROUP = 8
_Found = Iterator[tuple[str, str]]  # codes, each with the rest of its message


class _Figures(NamedTuple):
    """What the shape warnings need of a column, worked out for all columns together."""

    shape: Shape  # as its method leaves it
    advised: str
    iqr: float
    squeeze: float  # the share of the range that a few outliers leave to the rest, or NaN
    lopsided: bool


@collector_paused()
def diagnose(columns: dict[str, Column], together: Sequence[Sequence[str]] = ()) -> None:
    """Give each fitted column its warnings, and note the skew that `auto` has left."""
    varied = {n: c for n, c in columns.items() if c.summary.count and not _is_constant(c)}
    shared = {
        name: selector for names in together for selector in [",".join(names)] for name in names
    }
    each = list(varied.values())
    advice = advise(
        [(n, c.summary, c.groups.summary.moments if c.groups else None) for n, c in varied.items()]
    )
    outliers = for_each(outlier_figures, [_held_table(column) for column in each])
    shapes = _shapes_left(each, [name in shared for name in varied])
    figures = {
        name: _Figures(shape, advised.method, *rest)
        for name, shape, advised, rest in zip(varied, shapes, advice, outliers)
    }
    for name, column in columns.items():
        found = _findings(name, shared.get(name, name), column, figures.get(name))
        column.warnings = [Note(code=code, message=f"{code} {text}") for code, text in found]
        if column.auto:
            bent = column.reshaping and name in figures
            column.auto.skew_after = figures[name].shape.skew if bent else column.summary.skew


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
        exact.append((column.reshaped or column.summary).moments.data)
    moments, shapes = Moments(np.array(exact).T), []
    figures = np.column_stack([moments.count, *moments.shape()]).tolist()
    standard: list[Percentiles] = []
    for at, (column, mean, deviation) in enumerate(zip(columns, moments.mean, moments.std())):
        table = tables[at]
        # No moments are kept of a quantile map, and those of pooled columns are of them all.
        if column.reshaping and (pooled[at] or not column.reshaped):
            figures[at] = [column.summary.count, *skew_and_kurtosis(table).tolist()]
            values = scores(table)
        else:
            values = table.values / deviation - mean / deviation
        standard.append(Percentiles(values, table.below, table.equal))
    for column, own, distance in zip(columns, figures, for_each(normal_distance, standard)):
        if not column.groups:
            shapes.append(Shape(own[0], own[1], own[2], distance))
        elif column.reshaping and not column.groups.reshaped:
            shapes.append(Shape(0, 0, 0, 0))
        else:
            shapes.append(Shape.within((column.groups.reshaped or column.groups.summary).moments))
    return shapes


def _findings(name: str, selector: str, column: Column, figures: _Figures | None) -> _Found:
    """`selector` picks the column, and any that must be scaled as it is."""
    summary = column.summary
    if summary.infinite:
        remedy = "and --na inf --na=-inf would make them missing"
        count = counted(summary.infinite, "value")
        yield "infinite", f"({count}); they take no part in the statistics, {remedy}"
    if not summary.count:
        yield "empty", f"(no values); left alone, silence this with {flag('-x', name)}"
        return
    if column.method != UNSCALED:
        yield from _scaling_findings(name, selector, column, figures)
    if summary.missing > summary.count + summary.infinite:
        share = summary.missing / (summary.missing + summary.count + summary.infinite)
        yield (
            "mostly-missing",
            f"({share:.1%} missing); the statistics rest on {counted(summary.count, 'value')}, "
            f"leave it out with {flag('-x', name)}",
        )


def _scaling_findings(name: str, selector: str, column: Column, figures: _Figures | None) -> _Found:
    summary, leave = column.summary, flag("-x", name)
    low, high = summary.min or 0.0, summary.max or 0.0
    size = max(-low, high)
    if 2**53 <= size < 1e30 and high - low < 1e6 * math.ulp(size):
        yield (
            "imprecise",
            f"(Float64 rounds values near {size:.3g} to steps of {math.ulp(size):g}); "
            f"subtract an offset first, or leave it out with {leave}",
        )
    if not figures and not summary.constant:
        yield (
            "constant",
            (
                f"(winsorizing holds every value to {_held_table(column).values[0]:.15g}); "
                f"spare it with {flag('--winsorize', f'{selector}=none')}"
            ),
        )
    elif not figures:
        yield "constant", f"(every value is {low:.15g}); it tells a model nothing, try {leave}"
    elif codes := sentinels(summary):
        table, texts = summary.table, [_markers(code) for code in codes]
        named = " and ".join(each[0] for each in texts)
        share = table.equal[np.isin(table.values, codes)].sum() / table.size
        yield (
            "sentinel",
            f"({named} in {share:.2%} of the values, far from the rest); if that "
            f"means missing, pass {shlex.join(f'--na={text}' for each in texts for text in each)}",
        )
    elif is_identifier(name, summary):
        span = f"from {low:.0f} to {high:.0f}"
        yield "identifier", f"(whole numbers {span}); if it is a row id, pass {leave}"
    elif is_binary(summary):
        yield "binary", f"(only {low:g} and {high:g}); if it is a label or a flag, pass {leave}"
    else:
        yield from _spread_findings(selector, column, figures)
        yield from _shape_findings(selector, column, figures)


def _markers(value: float) -> list[str]:
    """The texts that `--na` needs for this value, the shortest first.

    A Float32 has a short text, which misses it once it is widened to Float64 or written in full.
    """
    if value == int(value) and abs(value) < 1e16:
        return [str(int(value))]
    with np.errstate(over="ignore"):
        short = str(np.float32(value)) if float(np.float32(value)) == value else repr(value)
    return [short] if float(short) == value else [short, repr(value)]


def _suggestion(selector: str, column: Column, figures: _Figures) -> str | None:
    """The flag for the advised method, if it is another one and would leave no warning."""
    if figures.advised == column.method:
        return None
    if figures.advised == PLAIN and (column.reshaping or _is_misshapen(figures)):
        return None
    return f"try {flag('-m', f'{selector}={figures.advised}')}"


def _is_misshapen(figures: _Figures) -> bool:
    return figures.shape.skewed or figures.shape.non_normal or figures.squeeze > 0


def _spread_findings(selector: str, column: Column, figures: _Figures) -> _Found:
    mend = _suggestion(selector, column, figures) or "try a method that rests on moments"
    if not column.groups:
        if column.no_spread:
            [median] = column.summary.table.quantiles([0.5])
            yield "zero-iqr", f"(most values are {median:.15g}); centred and not scaled, {mend}"
        return
    groups = column.groups.summary.moments
    if count := int((groups.constant & (groups.count > 1)).sum()):
        yield "constant", f"(in {counted(count, 'group')}); there is no spread to scale by there"
    if count := int((groups.count == 0).sum()):
        yield "empty", f"(in {counted(count, 'group')}); the global statistics serve there"
    if count := column.groups.zero_iqr:
        yield "zero-iqr", f"(in {counted(count, 'group')}); centred and not scaled there, {mend}"


def _shape_findings(selector: str, column: Column, figures: _Figures) -> _Found:
    shape, concerns, found = figures.shape, method_named(column.method).warns_of, []
    if column.method == figures.advised == POWER:
        return  # it has had the one treatment that helps
    mend, skewed = _suggestion(selector, column, figures), shape.skewed
    if not mend and column.method == PLAIN and (skewed or figures.squeeze > 0):
        if column.after.squash in ("soft-clip", "hard-clip"):
            return  # so has this one
        if not (column.after.squash or column.target):
            mend = f"and {NO_METHOD}, {SOFT_CLIP}"
    mend = mend or f"and {NO_METHOD}"
    if skewed:
        fate = "leaves" if column.reshaping else "scaling keeps"
        text = f"(skew {shape.skew:.1f}); {column.method} {fate} that shape, {mend}"
        found.append(("skewed", text))
    if "non-normal" in concerns and shape.non_normal:
        distance = f", distance {shape.distance:.2f}" * (not column.groups)
        text = (
            f"(K² {shape.k2:.1f}, p {shape.p:.2g}{distance}, excess kurtosis "
            f"{shape.kurtosis:.1f}); {column.method} suits a bell shape, {mend}"
        )
        found.append(("non-normal", text))
    # A method that suits a bell divides by the deviation, which the outliers must have inflated.
    inflated = "non-normal" not in concerns or (column.summary.std or 0) > figures.iqr
    squeezed = figures.squeeze > 0 and column.summary.count >= 10
    if "outliers" in concerns and not column.groups and squeezed and inflated:
        text = (
            f"(all but a few values span {figures.squeeze:.2%} of the range); {column.method} "
            f"squeezes them together, {mend}"
        )
        # Where the bulk is lopsided too, the skew is the cause and the outliers a symptom.
        found.insert(bool(skewed and figures.lopsided), ("outliers", text))
    yield from found
