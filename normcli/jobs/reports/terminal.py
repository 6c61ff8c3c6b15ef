"""Tables for a terminal of 80 columns. A user's names are always `Text`, never markup."""

import io
from collections import defaultdict

import numpy as np
from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from normcli.errors import counted, listed, printable, shown
from normcli.jobs.checking.results import Check
from normcli.jobs.reports.figures import (
    CHECK_HEADINGS,
    POOLED_FIGURES,
    bin_edges,
    check_cells,
    histogram,
    level_shares,
    option_notes,
    result_edges,
    scaled,
    stats_cells,
    stats_title,
)
from normcli.scaling.stats.category import FEW_LEVELS, GAP, Category
from normcli.scaling.stats.model import Column, StatsFile

_BARS = " ▁▂▃▄▅▆▇█"
_BINS = 8
_FEW_LEVELS = 4


def plain_text(table: RenderableType) -> str:
    """A table without colours, and with no line wrapped or cut."""
    text = io.StringIO()
    Console(file=text, width=10_000, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def figure_table(*figures: str, heading: str = "column") -> Table:
    """An empty table with a column of names, and then these."""
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0, header_style="bold"
    )
    table.add_column(heading, overflow="fold")
    for heading in figures:
        wraps = heading in ("warnings", "drift", "levels", "flags")
        left = wraps or heading in ("method", "shape", "encoding")
        table.add_column(
            heading,
            justify="left" if left else "right",
            no_wrap=not wraps,
            overflow="fold" if heading == "flags" else "ellipsis",
        )
    return table


def _sparkline(column: Column) -> Text:
    """A small histogram of the column's result."""
    if not column.summary.count or not (result := scaled(column.summary.table, column.steps)):
        return Text()
    edges = bin_edges([column.summary.table], _BINS)
    shares = histogram(result, result_edges(column, edges, [result], _BINS))
    heights = np.ceil(shares / shares.max() * (len(_BARS) - 1) - 1e-9).astype(int)
    return Text("".join(_BARS[height] for height in heights), "cyan")


def stats_table(stats: StatsFile, most: int | None, rest: str) -> RenderableType:
    """A line for each column, or for `most` of them, with those that have warnings preferred.

    `rest` names what the reader can use to see the others.
    """
    names = [name for name in stats.columns if name not in stats.encoded]
    room = None if most is None else max(1, most - len(names))
    if most and len(names) > most:
        kept = set(sorted(names, key=lambda name: not stats.columns[name].warnings)[:most])
        names = [name for name in names if name in kept]
    table = figure_table("method", "centre", "scale", "missing", "skew", "shape", "warnings")
    chosen = defaultdict(list)
    for name in names:
        column = stats.columns[name]
        method = printable(column.method) + "*" * (column.sampled or column.approximate)
        codes = Text(printable(column.warnings[0].code) if column.warnings else "", "yellow")
        codes.append("+" * (len(column.warnings) > 1))
        cells = map(Text, [shown(name), method, *stats_cells(column)])
        table.add_row(*cells, _sparkline(column), codes)
        if column.auto:
            chosen[column.method, column.auto.reason].append(name)
    notes = [
        f"auto: {listed(some)} {'get' if some[1:] else 'gets'} {method}: {reason}"
        for (method, reason), some in chosen.items()
    ]
    notes += option_notes(stats)
    if any(stats.columns[name].sampled for name in names):
        notes.append("* the curve comes from a sample")
    if any(stats.columns[name].approximate for name in names):
        notes.append("* merged quantiles are approximate")
    categories = {n: c for n, c in stats.categories.items() if c.levels and c.levels != [GAP]}
    listed_categories = sorted(categories, key=lambda name: not categories[name].is_encoded)[:room]
    if hidden := len({*stats.columns, *stats.encoded} - {*names, *listed_categories}):
        notes.append(f"... and {hidden:,} more columns: see {rest}")
    tables = [table] if names else []
    if listed_categories:
        tables.append(_levels_table({name: categories[name] for name in listed_categories}, most))
    lines = (Text(printable(note), "dim") for note in notes)
    return Group(Text(stats_title(stats), "bold"), *tables, *lines)


def _levels_table(categories: dict[str, Category], most: int | None) -> Table:
    """A line for each category. Where room is short, it has only the most frequent levels."""
    table = figure_table("encoding", "levels", heading="category")
    for name, category in categories.items():
        shares = [f"{level} {part}" for level, part in level_shares(category)]
        count = _FEW_LEVELS if most else FEW_LEVELS + 1
        more = [f"and {len(shares) - count:,} more"] if len(shares) > count else []
        levels = Text(", ".join([*shares[:count], *more]), no_wrap=bool(most), overflow="ellipsis")
        table.add_row(Text(shown(name)), category.encoding, levels)
    return table


def check_table(result: Check) -> RenderableType:
    """A line for each checked column, with its figures and its verdict."""
    table = figure_table(*CHECK_HEADINGS, "drift")
    for name, column in result.columns.items():
        verdict = Text(", ".join(column.drift), "bold red")
        if not column.drift and column.ignored:
            verdict = Text("ignored", "dim")
        elif not column.drift:
            verdict = Text("skipped", "dim") if column.absent else Text("no", "green")
        table.add_row(Text(shown(name)), *map(Text, check_cells(column)), verdict)
    drifted = sum(bool(column.drift) for column in result.columns.values())
    columns = counted(len(result.columns), "column")
    title = f"{result.source}, {counted(result.rows, 'row')}: drift in {drifted} of {columns}"
    unseen = result.unseen_groups
    if unseen and unseen.drift:
        title += ", and unseen groups"
    notes = [Text(POOLED_FIGURES, "dim")] if unseen else []
    return Group(Text(printable(title), "bold"), table, *notes)
