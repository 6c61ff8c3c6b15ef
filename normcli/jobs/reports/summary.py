"""A stats file as a Polars frame with a row for each column, and as a notebook's table."""

from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np
import polars as pl
from rich.cells import cell_len

from normcli.errors import DataError, option, printable
from normcli.jobs.reports.figures import (
    center_and_scale,
    number,
    skew_after,
    stats_title,
    with_categories,
)
from normcli.scaling.stats.model import StatsFile

_SCHEMA = {
    "column": pl.String(),
    "method": pl.String(),
    "center": pl.Float64(),
    "scale": pl.Float64(),
    "missing_rate": pl.Float64(),
    "skew": pl.Float64(),
    "warnings": pl.List(pl.String),
    "sampled": pl.Boolean(),
    "approximate": pl.Boolean(),
    "auto_reason": pl.String(),
    "skew_after": pl.Float64(),
}


def summary_frame(stats: StatsFile) -> pl.DataFrame:
    rows = [
        (
            name,
            stats.categories[name].encoding if name in stats.categories else column.method,
            *center_and_scale(column),
            summary.missing / summary.cells
            if column.numeric and (summary := column.summary).cells
            else None,
            column.summary.skew,
            [warning.code for warning in column.warnings],
            column.sampled,
            column.approximate,
            column.auto.reason if column.auto else None,
            skew_after(column),
        )
        for name, column in with_categories(stats, stats.encoded).items()
    ]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def group_frame(stats: StatsFile) -> pl.DataFrame:
    """The count, centre and scale of each scaled column in each group, group after group."""
    if not stats.groups:
        raise DataError(f"these statistics have no groups; fit with {option('by', ['COLUMN'])}")
    taken = {"column", "count", "center", "scale"}
    keys = pl.DataFrame(stats.groups.keys, [_free(name, taken) for name in stats.by], orient="row")
    parts = []
    for name, column in stats.numeric.items():
        if column.groups:
            center, scale = center_and_scale(column, in_groups=True)
            parts.append(
                keys.with_columns(
                    column=pl.lit(name),
                    count=pl.lit(column.groups.summary.count).cast(pl.Int64),
                    center=pl.lit(center).cast(pl.Float64),
                    scale=pl.lit(scale).cast(pl.Float64),
                )
            )
    if not parts:
        return keys
    return pl.concat(parts)[np.arange(len(parts) * keys.height).reshape(len(parts), -1).T.ravel()]


def group_lines(groups: pl.DataFrame) -> Iterator[str]:
    """A `group_frame` as aligned text. Rich would take minutes over many groups."""
    columns = []
    for cells in groups:
        is_text = cells.dtype == pl.String
        spell: Any = printable if is_text else number if cells.dtype.is_float() else "{:,}".format
        texts = [printable(cells.name), *map(spell, cells)]
        widths = list(map(cell_len, texts))
        width = max(widths)
        pads = (" " * (width - taken) for taken in widths)
        columns.append([text + pad if is_text else pad + text for text, pad in zip(texts, pads)])
    return map("  ".join, zip(*columns))


def _free(name: str, taken: set[str]) -> str:
    """A key's name, with `_key` added until it is not among the `taken`, which it then joins."""
    while name in taken:
        name += "_key"
    taken.add(name)
    return name


def summary_html(stats: StatsFile) -> str:
    return f"<p>{escape(stats_title(stats))}</p>{summary_frame(stats)._repr_html_()}"
