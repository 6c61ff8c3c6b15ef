"""Numbers and histograms as the terminal and the HTML page both show them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from normcli.arrays import Floats
from normcli.errors import counted, listed, printable
from normcli.jobs.checking.results import ColumnCheck
from normcli.scaling.diagnostics.shape import skew_and_kurtosis
from normcli.scaling.stats.category import Category
from normcli.scaling.stats.model import Column, StatsFile, finite_or_none
from normcli.scaling.steps.on_numpy import evaluate
from normcli.scaling.steps.primitives import Affine, Linear, Step
from normcli.scaling.summaries.percentiles import Percentiles

CHECK_HEADINGS = ("mean shift", "spread", "PSI", "KS", "outside", "missing")
POOLED_FIGURES = "The figures pool all groups, but drift is judged within each."


def number(value: float | None, style: str = "") -> str:
    """A number in about seven characters, in the format `style` if that fits."""
    if value is None:
        return "-"
    if style:
        short = format(value, style)
        return short if len(short) <= 7 else format(value, ".1e")
    if 1e4 <= abs(value) < 1e6:
        return f"{value:,.0f}"
    return f"{value + 0.0:.4g}" if 1e-2 <= abs(value) < 1e4 else f"{value + 0.0:.2g}"


def share(part: float, whole: float) -> str:
    """A percentage that is never rounded to 0% or 100%."""
    if part in (0, whole):
        return "0" if part == 0 else "100%"
    return "<1%" if part < whole / 100 else f"{min(part / whole, 0.99):.0%}"


def chosen_rows(stats: StatsFile) -> str:
    """The rows of the fit, and how they were chosen if they are not all."""
    where = [f"where {printable(' and '.join(stats.where))}"] * bool(stats.where)
    how = ", ".join([f"the first {stats.first}"] * bool(stats.first) + where)
    return counted(stats.rows, "row") + (f" ({how})" if how else "")


def stats_title(stats: StatsFile) -> str:
    if stats.imported:
        columns = counted(len(stats.numeric), "column")
        return f"{columns} from {printable(stats.imported)}, without the training data's statistics"
    title = f"{chosen_rows(stats)}, {counted(len(stats.numeric) + len(stats.encoded), 'column')}"
    if not (groups := stats.groups):
        return title
    by = f"{counted(len(groups.keys), 'group')} by {listed(groups.by)}"
    return f"{title}, {by} (global figures shown)"


def center_and_scale(column: Column, in_groups: bool = False) -> tuple[Any, Any]:
    """The parameters of a column's first linear step, or None. `in_groups` gives arrays."""
    for step in column.groups.steps if in_groups and column.groups else column.steps:
        if isinstance(step, Affine):
            return step.center, step.scale
        if isinstance(step, Linear) and "minmax" in column.method:  # as scikit-learn writes it
            return -step.beta / step.gamma, 1 / step.gamma
    return None, None


def scaled(table: Percentiles, steps: Sequence[Step]) -> Percentiles | None:
    """The percentiles after scaling, without values that lie outside the steps' domain."""
    values = evaluate(steps, table.values)
    defined = np.isfinite(values)
    if not defined.any():
        return None
    values, below, equal = values[defined], table.below[defined], table.equal[defined]
    table = Percentiles(values, below - below[0], equal)
    if values[0] > values[-1]:  # a negative gamma
        table = Percentiles(values[::-1], (table.size - table.through)[::-1], equal[::-1])
    return table.mapped(table.values)


def bends(column: Column) -> bool:
    """Whether scaling changes the shape of a column's histogram, and not just its axis."""
    return any(step.bends for step in column.steps)


@np.errstate(all="ignore")
def skew_after(column: Column) -> float | None:
    """The skew of a column's result. It comes from the percentiles where no moments are stored."""
    summary = column.summary
    if summary.skew is None or not column.steps:
        return summary.skew
    sign = math.copysign(1, column.after.gamma)
    if not bends(column):
        return sign * summary.skew
    # Columns that are scaled together store the moments of all their values.
    if column.reshaped and column.reshaped.count == summary.count and not column.after.squash:
        return finite_or_none(sign * column.reshaped.moments.shape()[0])
    result = scaled(summary.table, column.steps)
    return finite_or_none(skew_and_kurtosis(result)[0]) if result else None


def stats_cells(column: Column) -> list[str]:
    """A column's centre, scale, missing share and skew, as short text."""
    skew = number(column.summary.skew, "z.1f")
    if column.summary.skew is not None and bends(column):
        skew += f" → {number(skew_after(column), 'z.1f')}"
    cells = column.summary.cells
    return [
        *map(number, center_and_scale(column)),
        share(column.summary.missing, cells) if column.numeric and cells else "-",
        skew,
    ]


def with_categories(stats: StatsFile, names: Iterable[str]) -> dict[str, Column]:
    """The entries of the columns, and after those one without statistics for some categories."""
    bare = Column(method="none", numeric=False, steps=[], warnings=[])
    return stats.columns | {name: stats.columns.get(name, bare) for name in names}


def level_shares(category: Category) -> list[tuple[str, str]]:
    """Each level with its share as text, the most frequent first, and last the pooled ones."""
    levels = sorted(zip(category.levels, category.counts), key=lambda one: -one[1])
    named = [(printable(level) or "(gap)", count) for level, count in levels]
    if category.others:
        named.append(("(others)" if category.counted else "(too many levels)", category.others))
    return [(level, share(count, category.rows)) for level, count in named]


def check_cells(column: ColumnCheck) -> list[str]:
    """A checked column's figures as short text, in the order of `CHECK_HEADINGS`."""
    return [
        number(column.mean_shift, "+.2f"),
        number(column.spread_ratio, ".2f"),
        number(column.psi, ".2f"),
        number(column.ks, ".2f"),
        number(column.outside_range, ".1%"),
        number(column.missing_change, "+.1%"),
    ]


def bin_edges(tables: list[Percentiles], bins: int) -> Floats:
    """Equal bins over all the values. For whole numbers, each bin spans equally many of them."""
    values = np.concatenate([table.values for table in tables])
    low, high = values.min(), values.max()
    if low == high:
        reach = max(1.0, abs(low) / 100)
        return np.linspace(low - reach, low + reach, bins + 1)
    if max(-low, high) < 1e15 and (values == np.rint(values)).all():
        width = math.ceil((high - low + 1) / bins)
        return np.arange(low - 0.5, high + width, width)
    return np.linspace(low / 2, high / 2, bins + 1) * 2


def result_edges(column: Column, edges: Floats, results: list[Percentiles], bins: int) -> Floats:
    """The bins of a column's results: those of its input, moved along, unless the shape changes."""
    moved = np.sort(evaluate([step for step in column.steps if not step.holds_to_range], edges))
    is_usable = not bends(column) and np.isfinite(moved).all() and (moved[1:] > moved[:-1]).all()
    return moved if is_usable else bin_edges(results, bins)


def histogram(table: Percentiles, edges: Floats) -> Floats:
    """The share of the values in each bin."""
    counts = np.diff(table.places(edges[1:-1])[0], prepend=0, append=table.size)
    return counts / float(table.size)


def option_notes(stats: StatsFile) -> list[str]:
    """A line for each option or reason that the method's name does not show, with its columns."""
    having = defaultdict(list)
    for name, column in stats.numeric.items():
        fill, ends, squash = column.before.fill, column.before.winsorize, column.after.squash
        notes = [
            column.target and "target",
            fill is not None and f"filled with {f'the {fill}' if isinstance(fill, str) else fill}",
            column.indicator and "with an indicator",
            ends and f"winsorized at {ends[0]:g}% and {ends[1]:g}%",
            column.after.clip and "clipped",
            squash and f"squashed by {squash}",
        ]
        for note in filter(None, notes):
            having[note].append(name)
    for name, category in stats.categories.items():
        if category.target:
            having["target"].append(name)
    lines = [f"{note}: {listed(names)}" for note, names in having.items()]
    kinds = stats.left_alone | {name: c.label for name, c in stats.numeric.items() if c.label}
    for kind in dict.fromkeys(kinds.values()):
        names = [name for name in kinds if kinds[name] == kind]
        lines.append(f"left alone as {kind}: {listed(names, 20)}")
    lines += [f"weighted by {listed([stats.weights])}"] if stats.weights else []
    return lines + [f"together: {listed(names)}" for names in stats.together]
