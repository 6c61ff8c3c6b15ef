"""Normalizations that need the whole input first. They are a fit and an apply in one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from normcli.columns.names import compare
from normcli.errors import DataError, Finding, Progress, counted, listed, option
from normcli.jobs.applying.reading import open_table
from normcli.jobs.applying.table_scaler import TableScaler
from normcli.jobs.fitting.fit import fit_data
from normcli.jobs.norms.eps import EpsWatch
from normcli.options import ReadOptions, Request
from normcli.options.applying import ApplyOptions
from normcli.scaling.diagnostics.warnings import SMALL_GROUP
from normcli.scaling.methods.registry import method_named
from normcli.scaling.stats.model import StatsFile
from normcli.scaling.stats.transform import Transform
from normcli.scaling.steps.primitives import Linear
from normcli.tables.table import Data, rereadable

# Advice on shapes names methods that `norm` lacks, and the second pass repeats the rest.
_RELEVANT = (
    "mixed", "header", "empty", "constant", "zero-iqr", "identifier", "imprecise", "small-groups",
    "sentinel",
)  # fmt: skip


def small_batch(rows: int, remedy: str) -> list[Finding]:
    """A warning if a batch has too few rows for its statistics to mean much."""
    size = counted(rows, "row")
    message = f"small-batch (a batch of {size}); its statistics are mostly noise, {remedy}"
    return [Finding("small-batch", message)] if 0 < rows < SMALL_GROUP else []


@contextmanager
def fitted_scaler(
    data: Data,
    is_second_attempt: bool,
    request: Request,
    read: ReadOptions,
    progress: Progress | None,
    adjust: Callable[[StatsFile], None] | None = None,
) -> Iterator[TableScaler]:
    """Fit the data, let `adjust` change the steps, and open the same data to be scaled."""
    with rereadable(data) as data:
        stats = fit_data(data, request, read, progress, stored=False).file
        if adjust:
            adjust(stats)
        findings = [finding for finding in stats.findings() if finding.code in _RELEVANT]
        findings += [] if stats.groups else small_batch(stats.rows, "give it more rows")
        findings += _eps_findings(stats)
        transform = Transform.of(stats)
        with open_table(
            transform, data, read, progress, is_second_attempt=is_second_attempt
        ) as table:
            yield TableScaler(transform, table, ApplyOptions(), findings)


def _eps_findings(stats: StatsFile) -> Iterator[Finding]:
    for name, column in stats.numeric.items():
        if stats.options.eps and "eps" in method_named(column.method).settings:
            eps = EpsWatch(stats.options.eps)
            eps.add((column.groups or column).summary.moments)
            yield from eps.findings("sample" if column.groups else None, name)


def restyle(style: StatsFile, label: str, stats: StatsFile) -> None:
    """Extend the steps of `stats`, so that each column gets its mean and deviation in `style`."""
    style.require_statistics(f"take a mean and a deviation from {label}")
    names = [name for name, column in stats.numeric.items() if column.steps]
    known = [name for name, column in style.numeric.items() if column.summary.count]
    positions, absent, _ = compare(names, known)
    if absent:
        raise DataError(
            f"{label} has no statistics for {listed(absent)}; leave such columns out, "
            f"as with {option('exclude', absent[0])}"
        )
    for name, at in zip(names, positions):
        column, target = stats.columns[name], style.columns[known[at]].summary.moments
        # Built unchecked, since a constant style rightly makes the factor 0.
        gamma, beta = float(target.std()), float(target.mean)
        column.steps.append(Linear.model_construct(gamma=gamma, beta=beta))
        if column.groups:
            ones = np.ones_like(column.groups.summary.count)
            column.groups.steps.append(Linear.model_construct(gamma=gamma * ones, beta=beta * ones))
