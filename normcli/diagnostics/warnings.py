"""The warnings about one fitted column, most useful first."""

from collections.abc import Iterator

import numpy as np

from normcli.diagnostics.advice import is_binary, is_identifier, mid_ranks, reshapings
from normcli.diagnostics.shape import Shape
from normcli.errors import counted, flag
from normcli.methods.registry import UNSCALED, method_named
from normcli.stats.model import Column, Note, Summary
from normcli.steps.on_numpy import evaluate
from normcli.steps.primitives import Interpolate

SMALL_GROUP = 8
_FENCE = 5  # IQRs beyond a quartile


def diagnose(columns: dict[str, Column]) -> None:
    """Give each fitted column its warnings, and note the skew that `auto` has left."""
    for name, column in columns.items():
        with np.errstate(all="ignore"):
            found = list(_findings(name, column))
        column.warnings = [Note(code=code, message=f"{code} {text}") for code, text in found]
        if column.auto and not (column.groups and _by_rank(column)):
            column.auto.skew_after = (
                shape_left(column).skew if column.reshaping else column.summary.skew
            )


def _by_rank(column: Column) -> bool:
    return any(isinstance(step, Interpolate) for step in column.steps)


def _findings(name: str, column: Column) -> Iterator[tuple[str, str]]:
    summary, leave = column.summary, flag("-x", name)
    if summary.infinite:
        yield (
            "infinite",
            (
                f"({counted(summary.infinite, 'value')}); they take no part in the statistics, "
                "and --na inf --na=-inf would make them missing"
            ),
        )
    if not summary.count:
        yield "empty", f"(no values); left alone, silence this with {leave}"
        return
    if column.method != UNSCALED:
        yield from _scaling_findings(name, column)
    if summary.missing > summary.count + summary.infinite:
        share = summary.missing / (summary.missing + summary.count + summary.infinite)
        yield (
            "mostly-missing",
            (
                f"({share:.1%} missing); the statistics rest on {counted(summary.count, 'value')}, "
                f"leave it out with {leave}"
            ),
        )


def _scaling_findings(name: str, column: Column) -> Iterator[tuple[str, str]]:
    summary, leave = column.summary, flag("-x", name)
    table = summary.table
    low, high = table.values[0], table.values[-1]
    size = max(abs(low), abs(high))
    if 2**53 <= size < 1e30 and high - low < 1e6 * np.spacing(size):
        yield (
            "imprecise",
            (
                f"(Float64 rounds values near {size:.3g} to steps of {np.spacing(size):g}); "
                f"subtract an offset first, or leave it out with {leave}"
            ),
        )
    if summary.moments.constant:
        yield "constant", f"(every value is {low:.15g}); it tells a model nothing, try {leave}"
    elif is_identifier(name, summary):
        yield (
            "identifier",
            f"(whole numbers from {low:.0f} to {high:.0f}); if it is a row id, pass {leave}",
        )
    elif is_binary(summary):
        yield "binary", f"(only {low:g} and {high:g}); if it is a label or a flag, pass {leave}"
    else:
        yield from _spread_findings(name, column)
        yield from _shape_findings(name, column)


def _spread_findings(name: str, column: Column) -> Iterator[tuple[str, str]]:
    mend = flag("-m", f"{name}=standard")
    if not column.groups:
        if column.no_spread:
            [median] = column.summary.table.quantiles([0.5])
            yield "zero-iqr", f"(most values are {median:.15g}); centred and not scaled, try {mend}"
        return
    groups = column.groups.summary.moments
    if count := int((groups.constant & (groups.count > 1)).sum()):
        yield "constant", f"(in {counted(count, 'group')}); there is no spread to scale by there"
    if count := int((groups.count == 0).sum()):
        yield "empty", f"(in {counted(count, 'group')}); the global statistics serve there"
    if column.groups.zero_iqr:
        yield (
            "zero-iqr",
            (
                f"(in {counted(column.groups.zero_iqr, 'group')}); centred and not scaled there, "
                f"try {mend}"
            ),
        )


def shape_left(column: Column) -> Shape:
    """The column's shape as its method leaves it."""
    if column.groups:
        return Shape.within((column.groups.reshaped or column.groups.summary).moments)
    table = column.summary.table
    if not column.reshaping:
        return Shape.of(column.summary.moments, table)
    if not column.reshaped:
        return Shape.foreseen(column.summary.count, table, column.reshaping)
    return Shape.of(column.reshaped.moments, table.mapped(evaluate(column.reshaping, table.values)))


def _shape_findings(name: str, column: Column) -> Iterator[tuple[str, str]]:
    concerns = method_named(column.method).warns_of
    if _by_rank(column) and column.groups:
        return
    shape, found = shape_left(column), []
    if _by_rank(column):
        table = column.summary.table
        shape = Shape.foreseen(shape.count, table, [mid_ranks(table), *column.reshaping[1:]])
    skewed, non_normal = shape.skewed(), "non-normal" in concerns and shape.non_normal()
    if skewed or non_normal:
        mend = _mend(name, column, skewed)
        if skewed:
            fate = "leaves" if column.reshaping else "scaling keeps"
            found.append(
                ("skewed", f"(skew {shape.skew:.1f}); {column.method} {fate} that shape, {mend}")
            )
        if non_normal:
            distance = f", distance {shape.distance:.2f}" * (not column.groups)
            found.append(
                (
                    "non-normal",
                    (
                        f"(K² {shape.k2:.1f}, p {shape.p:.2g}{distance}, excess kurtosis "
                        f"{shape.kurtosis:.1f}); {column.method} suits a bell shape, {mend}"
                    ),
                )
            )
    if "outliers" in concerns and not column.groups and (squeeze := _squeeze(column)):
        mend = flag("-m", f"{name}=robust")
        # Where the bulk is lopsided too, the skew is the cause and the outliers a symptom.
        found.insert(
            skewed and _lopsided(column.summary),
            (
                "outliers",
                f"(all but a few values span {squeeze:.2%} of the range); {column.method} "
                f"squeezes them together, try {mend}",
            ),
        )
    yield from found


def _mend(name: str, column: Column, skewed: bool) -> str:
    """Advice whose flag is foreseen to remove the warning."""
    if column.groups:
        better = (
            "yeo-johnson"
            if skewed and not any(step.parameters for step in column.reshaping)
            else "quantile-normal"
        )
        return f"try {flag('-m', f'{name}={better}')}"
    shapes = {m: shape for m, shape in reshapings(column.summary) if m not in ("log", "asinh")}
    shapes.pop(column.method, None)
    # A margin, since these shapes are foreseen from the percentile table alone.
    level = [
        method
        for method, shape in shapes.items()
        if not shape.skewed(0.8) and np.isfinite(shape.skew)
    ]
    bell = [method for method in level if not shapes[method].non_normal(0.9)]
    if mends := bell or (level if skewed else ["robust"] * (not column.reshaping)):
        return f"try {flag('-m', f'{name}={mends[0]}')}"
    return f"and its ties rule out another; leave it as it is with {flag('-m', f'{name}=none')}"


def _squeeze(column: Column) -> float | None:
    """The share of the range that the bulk takes, where a few extremes set the scale."""
    table = column.summary.table
    first, third = table.quantiles([0.25, 0.75])
    reach = _FENCE * (third - first)
    bulk = (table.values >= first - reach) & (table.values <= third + reach)
    if column.summary.count < 10 or not reach or not bulk.any():
        return None
    inside = table.through[bulk][-1] - table.below[bulk][0]
    share = np.ptp(table.values[bulk]) / np.ptp(table.values)
    few = table.size - inside <= max(0.06 * table.size, 1)
    inflated = column.method != "standard" or column.summary.moments.std() > third - first
    return float(share) if few and share < 1 / 3 and inflated else None


def _lopsided(summary: Summary) -> bool:
    low, median, high = summary.table.quantiles([0.1, 0.5, 0.9])
    return bool(abs(high + low - 2 * median) > 0.3 * (high - low))
