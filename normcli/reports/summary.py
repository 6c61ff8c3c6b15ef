"""A stats file as a Polars frame with a row for each column, and as a notebook's table."""

from html import escape

import polars as pl

from normcli.reports.figures import center_and_scale, stats_title
from normcli.stats.model import StatsFile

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
}


def summary_frame(stats: StatsFile) -> pl.DataFrame:
    rows = [
        (
            name,
            column.method,
            *center_and_scale(column),
            column.summary.missing / stats.rows if column.numeric and stats.rows else None,
            column.summary.skew,
            [warning.code for warning in column.warnings],
            column.sampled,
            column.approximate,
            column.auto.reason if column.auto else None,
        )
        for name, column in stats.columns.items()
    ]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def summary_html(stats: StatsFile) -> str:
    return f"<p>{escape(stats_title(stats))}</p>{summary_frame(stats)._repr_html_()}"
