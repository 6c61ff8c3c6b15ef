"""One self-contained HTML page, for a stats file or for a check."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from normcli.errors import counted, listed, printable, shown, text_and_flags
from normcli.jobs.checking.categories import CategoryCheck
from normcli.jobs.checking.results import Check
from normcli.jobs.reports.figures import (
    CHECK_HEADINGS,
    POOLED_FIGURES,
    bin_edges,
    check_cells,
    chosen_rows,
    level_shares,
    number,
    option_notes,
    result_edges,
    scaled,
    share,
    stats_cells,
    stats_title,
    with_categories,
)
from normcli.jobs.reports.plots import BLUE, GREY, ORANGE, Plotter
from normcli.scaling.stats.category import Category
from normcli.scaling.stats.model import Column, StatsFile
from normcli.scaling.summaries.percentiles import Percentiles

MOST_PICTURED = 200
_BINS = 24
# What makes a column worse, from the least to the most.
_SEVERITY = ("binary", "non-normal", "identifier", "mostly-missing", "skewed", "outliers")


@dataclass
class ColumnSection:
    """What the page shows of one column, in the overview and in its own section."""

    name: str
    column: Column
    cells: list[str]
    tags: list[str]
    alarm: str = ""
    new: Percentiles | None = None  # of the data that was checked
    pictures: Sequence[tuple[str, str]] = ()
    category: Category | None = None
    levels: Sequence[
        Sequence[str]
    ] = ()  # of that: each with its share, in training and perhaps now

    @property
    def method(self) -> str:
        return self.category.encoding if self.category else self.column.method


def _severity(column: Column) -> tuple[int, float]:
    ranks = (
        _SEVERITY.index(w.code) if w.code in _SEVERITY else len(_SEVERITY) for w in column.warnings
    )
    return max(ranks, default=-1), abs(column.summary.skew or 0)


def _pictures(plotter: Plotter, section: ColumnSection, checked: bool) -> list[tuple[str, str]]:
    """Each picture of a column with its caption, or none if no value can be scaled."""
    column = section.column
    train = column.summary.table if column.summary.count else None
    both = [(train, BLUE if checked else GREY), (section.new, ORANGE)]
    before = [(table, colour) for table, colour in both if table]
    after = [
        (result, BLUE if colour == GREY else colour)
        for table, colour in before
        if (result := scaled(table, column.steps))
    ]
    if not after:
        return []
    with np.errstate(all="ignore"):
        edges = bin_edges([table for table, _ in before], _BINS)
        moved = result_edges(column, edges, [table for table, _ in after], _BINS)
        return [
            ("Before", plotter.histograms(before, edges)),
            (f"After {column.method}", plotter.histograms(after, moved)),
            ("Normal Q-Q", plotter.quantile_plot(after if checked else before + after)),
        ]


def _pieces(message: str) -> list[str]:
    """A message cut so that every second piece is a flag."""
    return list(map(printable, text_and_flags(message)))


def _render(entries: list[ColumnSection], checked: bool, **values: Any) -> str:
    plotter = Plotter()
    for entry in entries[:MOST_PICTURED]:
        entry.pictures = _pictures(plotter, entry, checked)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(number=number, pieces=_pieces, shown=shown)
    template = files("normcli.jobs.reports").joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        entries=entries, most=MOST_PICTURED, checked=checked, **values
    )


def stats_page(stats: StatsFile) -> str:
    """The page of `show --html`, with the columns that have the worst warnings first."""
    entries = [
        ColumnSection(name, c, stats_cells(c), [w.code for w in c.warnings])
        for name, c in with_categories(stats, stats.categories).items()
    ]
    for entry in entries:
        if category := stats.categories.get(entry.name):
            entry.category, entry.levels = category, level_shares(category)
    entries.sort(key=lambda entry: _severity(entry.column), reverse=True)
    warned, groups = sum(bool(entry.tags) for entry in entries), stats.groups
    by = f", in {counted(len(groups.keys), 'group')} by {listed(groups.by)}" if groups else ""
    verdict = f"{warned} of {counted(len(entries), 'column')} with warnings"
    subtitle = f"Fitted on {chosen_rows(stats)}{by}."
    if stats.imported:
        subtitle = f"{stats_title(stats)}, which the pictures and the warnings need."
    return _render(
        entries,
        checked=False,
        title="Scaling report",
        verdict="Not examined" if stats.imported else verdict,
        level="warn" if warned or stats.imported else "good",
        subtitle=subtitle,
        headings=["centre", "scale", "missing", "skew"],
        last_heading="warnings",
        legend=[("before", GREY), ("after", BLUE)],
        notes=[printable(note[0].upper() + note[1:]) for note in option_notes(stats)],
        general=[note.finding(None).unspelled for note in stats.warnings],
    )


def _compared_levels(found: CategoryCheck) -> list[list[str]]:
    """Each level with its share in training and now, and last the others and the gaps."""
    if found.missing_change is None or found.missing_rate is None:
        return []
    levels = sorted(found.levels, key=lambda one: -one.training_share)
    rows = [(printable(one.level), one.training_share, one.share) for one in levels]
    rows.append(("(others)", found.training_other_share, found.other_share))
    rows.append(("(gap)", abs(found.missing_rate - found.missing_change), found.missing_rate))
    return [[level, *(share(part, 1) for part in parts)] for level, *parts in rows if any(parts)]


def check_page(stats: StatsFile, result: Check) -> str:
    """The page of `check --html`, with the columns that drifted most first."""
    entries: list[ColumnSection] = []
    columns = with_categories(stats, stats.categories)
    worst = sorted(result.columns.items(), key=lambda c: (-len(c[1].drift), -(c[1].psi or 0)))
    for name, found in worst:
        alarm, new = found.describe(), None
        if found.count and name in result.samples and len(entries) < MOST_PICTURED:
            new = Percentiles.of(result.samples[name][: found.count])
        cells = check_cells(found)
        entries.append(ColumnSection(name, columns[name], cells, found.drift, alarm, new))
        entries[-1].category = stats.categories.get(name)
        entries[-1].levels = _compared_levels(found) if isinstance(found, CategoryCheck) else ()
    drifted, alarms = sum(bool(entry.tags) for entry in entries), result.alarms()
    where = f"{drifted} of {counted(len(entries), 'column')}" if drifted else "the groups"
    return _render(
        entries,
        checked=True,
        title=f"Drift report on {printable(result.source)}",
        verdict=f"Drift in {where}" if alarms else "No drift",
        level="bad" if alarms else "good",
        subtitle=f"{counted(result.rows, 'new row')} against {stats.rows:,} in training. "
        f"Drift is a PSI above {result.max_psi:g} or values far outside training, beyond what "
        "sampling noise explains, or anything that apply would refuse. The mean shift is in "
        f"training deviations, and the spread is a ratio. {POOLED_FIGURES * bool(stats.groups)}",
        headings=CHECK_HEADINGS,
        last_heading="drift",
        legend=[("training", BLUE), ("new", ORANGE)],
        notes=[],
        general=[
            one.heading + one.unspelled
            for one in (*(a for a in alarms if a.column is None), *result.warnings)
        ],
    )
