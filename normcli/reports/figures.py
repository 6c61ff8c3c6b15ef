"""Numbers and histograms as the terminal and the HTML page both show them."""

from collections import defaultdict

import numpy as np

from normcli.arrays import Floats
from normcli.checking.results import ColumnCheck
from normcli.columns.non_measurements import FLAG
from normcli.errors import counted, listed, printable
from normcli.stats.model import Column, StatsFile
from normcli.steps.primitives import Affine, Linear
from normcli.summaries.percentiles import Percentiles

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


def stats_title(stats: StatsFile) -> str:
    if stats.imported:
        columns = counted(len(stats.numeric), "column")
        return f"{columns} from {printable(stats.imported)}, without the training data's statistics"
    title = f"{counted(stats.rows, 'row')}, {counted(len(stats.numeric), 'column')}"
    if not (groups := stats.groups):
        return title
    by = f"{counted(len(groups.keys), 'group')} by {listed(groups.by)}"
    return f"{title}, {by} (global figures shown)"


def center_and_scale(column: Column) -> tuple[float | None, float | None]:
    """The parameters of a column's first linear step, if it has one."""
    for step in column.steps:
        if isinstance(step, Affine):
            return step.center, step.scale
        if isinstance(step, Linear) and "minmax" in column.method:  # as scikit-learn writes it
            return -step.beta / step.gamma, 1 / step.gamma
    return None, None


def stats_cells(column: Column, rows: int) -> list[str]:
    """A column's centre, scale, missing share and skew, as short text."""
    return [
        *map(number, center_and_scale(column)),
        share(column.summary.missing, rows) if column.numeric and rows else "-",
        number(column.summary.skew, "z.1f"),
    ]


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
    """Equal bins over all the values, or one for each whole number if there are few."""
    values = np.concatenate([table.values for table in tables])
    low, high = values.min(), values.max()
    if low == high:
        reach = max(1.0, abs(low) / 100)
        return np.linspace(low - reach, low + reach, bins + 1)
    if high / 2 - low / 2 < bins / 2 and abs(low) < 1e15 and (values == np.rint(values)).all():
        return np.arange(low - 0.5, high + 1)
    return np.linspace(low / 2, high / 2, bins + 1) * 2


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
    lines = [f"{note}: {listed(names)}" for note, names in having.items()]
    kinds = stats.left_alone | {name: FLAG for name, c in stats.numeric.items() if c.is_flag}
    for kind in dict.fromkeys(kinds.values()):
        names = [name for name in kinds if kinds[name] == kind]
        lines.append(f"left alone as {kind}: {listed(names, 20)}")
    return lines + [f"together: {listed(names)}" for names in stats.together]
