"""Normalizations that need the whole input first. They are a fit and an apply in one."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from normcli.applying import Application, Scaler, open_table
from normcli.columns.names import match
from normcli.diagnostics.warnings import SMALL_GROUP
from normcli.errors import DataError, Finding, Warn, counted, flag, listed
from normcli.fitting.fit import fit
from normcli.options import ReadOptions, Request, WriteOptions
from normcli.stats.file import read_stats
from normcli.stats.model import StatsFile
from normcli.steps.primitives import Linear
from normcli.storage.sources import find_sources, format_of
from normcli.tables.runner import write_table
from normcli.tables.table import Progress, Table

# Advice on shapes names methods that `norm` lacks, and the second pass repeats the rest.
_RELEVANT = (
    "mixed",
    "header",
    "empty",
    "constant",
    "zero-iqr",
    "identifier",
    "imprecise",
    "small-groups",
)


@dataclass(frozen=True)
class Job:
    """What every normalization is given."""

    inputs: Sequence[str]
    output: str | None
    read: ReadOptions
    write: WriteOptions
    warn: Warn
    progress: Progress | None = None


def small_batch(rows: int, remedy: str) -> list[Finding]:
    size = counted(rows, "row")
    message = f"small-batch (a batch of {size}); its statistics are mostly noise, {remedy}"
    return [Finding("small-batch", message)] if 0 < rows < SMALL_GROUP else []


def normalize(
    job: Job, request: Request, adjust: Callable[[StatsFile], None] | None = None
) -> None:
    with ExitStack() as stack:
        sources = [source.rereadable() for source in find_sources(job.inputs)]
        for source in sources:
            if source.copy:
                stack.callback(source.copy.close)
        with Table(sources, job.read, progress=job.progress) as table:
            stats = fit(table, request, stored=False)
        if adjust:
            adjust(stats)
        findings = [finding for finding in stats.findings() if finding.code in _RELEVANT]
        findings += [] if stats.groups else small_batch(stats.rows, "give it more rows")
        with open_table(stats, sources, job.read, job.progress) as table:
            scaler = Scaler(
                stats, table, Application(write=job.write), lambda more: job.warn(findings + more)
            )
            write_table(table, scaler.rewrite(), job.output, job.write)


def adain(job: Job, request: Request, style_path: str) -> None:
    style = _load_style(style_path, job.read)

    def restyle(stats: StatsFile) -> None:
        names = [name for name, column in stats.numeric.items() if column.steps]
        known = [name for name, column in style.numeric.items() if column.summary.count]
        found = match(names, known)
        if absent := [name for name, at in zip(names, found) if at is None]:
            raise DataError(
                f"{style_path} has no statistics for {listed(absent)}; leave such columns out, "
                f"as with {flag('-x', absent[0])}"
            )
        for name, at in zip(names, found):
            column, target = stats.columns[name], style.columns[known[at or 0]].summary.moments
            # Built unchecked, since a constant style rightly makes the factor 0.
            gamma, beta = float(target.std()), float(target.mean)
            column.steps.append(Linear.model_construct(gamma=gamma, beta=beta))
            if column.groups:
                ones = np.ones_like(column.groups.summary.count)
                column.groups.steps.append(
                    Linear.model_construct(gamma=gamma * ones, beta=beta * ones)
                )

    normalize(job, request, restyle)


def _load_style(path: str, read: ReadOptions) -> StatsFile:
    sources = [source.rereadable() for source in find_sources([path])]
    with sources[0].open() as file:
        is_stats = not format_of(sources[0].path) and file.read(64).lstrip(
            b"\xef\xbb\xbf \r\n"
        ).startswith(b"{")
    if is_stats:
        return read_stats(sources[0])
    with Table(sources, replace(read, format=None)) as table:
        return fit(table, Request(methods=[(None, "none")]))
