"""One self-contained HTML page, for a stats file or for a check."""

from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from normcli.checking.check import Check
from normcli.errors import counted, listed, printable, shown
from normcli.reports.figures import CHECK_HEADINGS, check_cells, number, stats_cells
from normcli.reports.plots import BLUE, GREY, ORANGE, Plotter, scaled
from normcli.stats.model import Column, StatsFile
from normcli.summaries.percentiles import Percentiles

MOST_PICTURED = 200
# What makes a column worse, from the least to the most.
_SEVERITY = ("binary", "non-normal", "identifier", "mostly-missing", "skewed", "outliers")


@dataclass
class ColumnSection:
    """What the page shows of one column, in the overview and in its own section."""

    name: str
    method: str
    cells: list[str]
    tags: list[str]
    alarm: str = ""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    pictures: list[tuple[str, str]] = field(default_factory=list)


def _severity(column: Column) -> tuple[int, float]:
    ranks = (
        _SEVERITY.index(w.code) if w.code in _SEVERITY else len(_SEVERITY) for w in column.warnings
    )
    return max(ranks, default=-1), abs(column.summary.skew or 0)


def _entry(name: str, column: Column, cells: list[str], tags: list[str]) -> ColumnSection:
    entry = ColumnSection(
        shown(name),
        column.method,
        cells,
        tags,
        warnings=[printable(w.message) for w in column.warnings],
    )
    summary = column.summary
    if summary.count:
        figures = {
            "mean": summary.mean,
            "deviation": summary.std,
            "min": summary.min,
            "max": summary.max,
        }
        entry.notes.append(
            "Training: " + ", ".join(f"{key} {number(v)}" for key, v in figures.items()) + "."
        )
    if column.auto:
        entry.notes.append(f"Chosen by auto: {column.auto.reason}.")
    if column.groups:
        entry.notes.append("The pictures pool all groups and use the global statistics.")
    return entry


def _pictures(
    plotter: Plotter, column: Column, new: Percentiles | None, checked: bool
) -> list[tuple[str, str]]:
    train = column.summary.table if column.summary.count else None
    before = [
        (table, colour)
        for table, colour in [(train, BLUE if checked else GREY), (new, ORANGE)]
        if table
    ]
    after = [
        (scaled(table, column.steps), BLUE if colour == GREY else colour)
        for table, colour in before
    ]
    defined = [(table, colour) for table, colour in after if table]
    if not defined:
        return []
    with np.errstate(all="ignore"):
        return [
            ("Before", plotter.histograms(before)),
            (f"After {column.method}", plotter.histograms(defined)),
            ("Normal Q-Q", plotter.quantile_plot(defined if checked else before + defined)),
        ]


def _render(**values: Any) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = files("normcli.reports").joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(most=MOST_PICTURED, **values)


def stats_page(stats: StatsFile) -> str:
    """The page of `show --html`, with the columns that have the worst warnings first."""
    plotter, entries = Plotter(), []
    for name, column in sorted(
        stats.columns.items(), key=lambda item: _severity(item[1]), reverse=True
    ):
        entries.append(
            _entry(name, column, stats_cells(column, stats.rows), [w.code for w in column.warnings])
        )
        if len(entries) <= MOST_PICTURED:
            entries[-1].pictures = _pictures(plotter, column, None, False)
    warned = sum(bool(entry.tags) for entry in entries)
    by = (
        f", in {counted(len(stats.groups.keys), 'group')} by {listed(stats.groups.by)}"
        if stats.groups
        else ""
    )
    return _render(
        title="Scaling report",
        verdict=f"{warned} of {counted(len(entries), 'column')} with warnings",
        level="warn" if warned else "good",
        subtitle=f"Fitted on {counted(stats.rows, 'row')}{by}.",
        headings=["centre", "scale", "missing", "skew"],
        last_heading="warnings",
        legend=[("before", GREY), ("after", BLUE)],
        general=[printable(note.message) for note in stats.warnings],
        entries=entries,
    )


def check_page(stats: StatsFile, result: Check) -> str:
    """The page of `check --html`, with the columns that drifted most first."""
    plotter, entries = Plotter(), []
    worst = sorted(
        result.columns.items(),
        key=lambda item: (len(item[1].drift), item[1].psi or 0),
        reverse=True,
    )
    for name, found in worst:
        entries.append(_entry(name, stats.columns[name], check_cells(found), found.drift))
        entries[-1].alarm = found.describe() if found.drift else ""
        if len(entries) <= MOST_PICTURED:
            entries[-1].pictures = _pictures(
                plotter, stats.columns[name], result.tables.get(name), True
            )
    drifted = sum(bool(entry.tags) for entry in entries)
    alarms = result.alarms()
    return _render(
        title="Drift report",
        verdict=f"Drift in {drifted} of {counted(len(entries), 'column')}"
        if drifted
        else "Drift in the groups"
        if alarms
        else "No drift",
        level="bad" if alarms else "good",
        subtitle=f"{counted(result.rows, 'new row')} against {stats.rows:,} in training. "
        f"Drift is a PSI above {result.max_psi:g} that sampling noise does not explain. The mean "
        "shift is in training deviations, and the spread is a ratio.",
        headings=CHECK_HEADINGS,
        last_heading="drift",
        legend=[("training", BLUE), ("new", ORANGE)],
        general=[
            printable(str(f)) for f in [*(a for a in alarms if a.column is None), *result.warnings]
        ],
        entries=entries,
    )
