"""Normalizations within each row: across columns, or along a list column."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normcli.columns.names import select
from normcli.errors import DataError, Finding, quoted, shown
from normcli.fitting.plan import resolve
from normcli.formats.batch import Batch, slot
from normcli.norms.streaming import Watch
from normcli.norms.whole import Job
from normcli.options import Order, Request
from normcli.storage.sources import find_sources
from normcli.summaries.moments import Floats, Moments
from normcli.tables.numeric_columns import NumericColumns
from normcli.tables.pipeline import Rewrite
from normcli.tables.runner import write_table
from normcli.tables.table import Table

_DIFFERENT_SCALES = 10


@dataclass(frozen=True)
class Rows:
    """Rows of any length but 0, laid end to end."""

    values: Floats
    sizes: NDArray[np.intp]

    @property
    def starts(self) -> NDArray[np.intp]:
        return np.cumsum(self.sizes) - self.sizes

    def moments(self) -> Moments:
        return Moments.of_runs(self.values[None], self.sizes)[0]

    def total(self, values: Floats) -> Floats:
        return np.add.reduceat(np.where(np.isfinite(values), values, 0.0), self.starts)

    def each(self, per_row: Floats) -> Floats:
        return np.repeat(per_row, self.sizes)

    def divided(self, values: Floats, per_row: Floats) -> Floats:
        return values / self.each(np.where(per_row > 0, per_row, 1.0))


Formula = Callable[[Rows], Floats]


def layer(eps: float) -> Formula:
    def formula(rows: Rows) -> Floats:
        moments = rows.moments().settled()
        unit = moments.unit
        spread = np.hypot(np.where(moments.constant, 0, moments.std()), np.sqrt(eps))
        centred = rows.divided(rows.values, unit) - rows.each(moments.mean / unit)
        return rows.divided(centred, np.where(spread > 0, spread, 1.0) / unit)

    return formula


def unit(order: Order) -> Formula:
    def formula(rows: Rows) -> Floats:
        size = np.maximum.reduceat(np.nan_to_num(abs(rows.values), posinf=0.0), rows.starts)
        if order == "max":
            return rows.divided(rows.values, size)
        # A power of two costs no digits, and keeps the squares from overflowing.
        x = np.ldexp(rows.values, -np.repeat(np.frexp(size)[1], rows.sizes))
        return rows.divided(x, rows.total(abs(x)) if order == "l1" else np.sqrt(rows.total(x * x)))

    return formula


def softmax(rows: Rows) -> Floats:
    """-inf gives 0, as a mask should. A row's +inf leaves nothing defined."""
    weights = np.exp(rows.values - rows.each(np.fmax.reduceat(rows.values, rows.starts)))
    return rows.divided(weights, rows.total(weights))


def normalize_rows(job: Job, request: Request, formula: Formula) -> None:
    with Table(find_sources(job.inputs), job.read, live=True, progress=job.progress) as table:
        vectors, survey = _choose(table, request)
        columns, watch = list(survey.candidates), Watch(table, survey)
        gamma, gammas, _ = resolve(request.gamma, table.names, "--gamma", 1.0)
        beta, betas, _ = resolve(request.beta, table.names, "--beta", 0.0)

        def compute(batch: Batch, rows: Rows, owners: list[int], at: NDArray[np.intp]) -> Floats:
            """`at` holds each row's place in the batch, and `owners` the columns of a row."""
            if not len(rows.values):
                return rows.values
            with np.errstate(all="ignore"):
                result = formula(rows)
            for cell in np.flatnonzero(np.isnan(result) & ~np.isnan(rows.values))[:1]:
                raise DataError(
                    f"{batch.place(int(np.repeat(at, rows.sizes)[cell]))}, column "
                    f"{quoted(table.names[owners[cell % len(owners)]])}: the result for "
                    f"{rows.values[cell]} is undefined; pass --na inf --na=-inf to make it missing"
                )
            own = np.array([[gammas.get(c, gamma), betas.get(c, beta)] for c in owners])
            return np.asarray(result.reshape(-1, len(owners)) * own[:, 0] + own[:, 1])

        def scale(batch: Batch) -> Batch:
            height = batch.frame.height
            if columns and height:
                rows = Rows(batch.matrix(columns).T.ravel(), np.full(height, len(columns)))
                batch.replace_values(columns, compute(batch, rows, columns, np.arange(height)).T)
            for column in vectors:
                lists = batch.frame.get_column(slot(column)).cast(pl.List(pl.Float64))
                sizes = lists.list.len().fill_null(0).to_numpy().astype(np.intp)
                filled = np.flatnonzero(sizes)
                rows = Rows(lists.gather(filled).explode().to_numpy()[: sizes.sum()], sizes[filled])
                result = _as_lists(lists, compute(batch, rows, [column], filled).ravel(), sizes)
                batch.put([result])
            return batch

        def sequence(batches: Iterator[Batch]) -> Iterator[Batch]:
            return map(scale, watch.over(batches))

        def finish() -> None:
            job.warn(watch.findings() + _scales([table.names[c] for c in columns], watch.moments))

        write_table(
            table,
            Rewrite(columns, vectors, sequence=sequence, finish=finish),
            job.output,
            job.write,
        )


def _choose(table: Table, request: Request) -> tuple[list[int], NumericColumns]:
    """Without -c, list columns are taken if there are any: numbers beside them are labels."""
    picked = (
        select(request.columns, table.names, "-c") if request.columns else range(len(table.names))
    )
    excluded = select(request.exclude, table.names, "-x")
    vectors = [c for c in sorted(picked) if table.kinds[c] == "vector" and c not in excluded]
    taken = range(len(table.names)) if vectors and not request.columns else vectors
    survey = NumericColumns(table, request.columns, request.exclude, taken)
    if not vectors:
        survey.require_numbers(table)
    return vectors, survey


def _as_lists(like: pl.Series, values: Floats, sizes: NDArray[np.intp]) -> pl.Series:
    import pyarrow as pa

    offsets = pl.Series(np.concatenate([[0], np.cumsum(sizes)]), dtype=pl.Int64).to_arrow()
    items = pl.Series(values, nan_to_null=True).to_arrow()
    return pl.Series(
        like.name, pa.LargeListArray.from_arrays(offsets, items, mask=like.is_null().to_arrow())
    )


def _scales(names: list[str], moments: Moments) -> list[Finding]:
    if len(names) == 1:
        message = (
            f"one-column (each row is normalized by {shown(names[0])} alone); choose more with -c"
        )
        return [Finding("one-column", message)]
    with np.errstate(all="ignore"):
        sizes = np.where(moments.count > 1, np.hypot(moments.mean, moments.std()), 0)
    used = np.flatnonzero(sizes > 0)
    if not len(used) or sizes.max() <= _DIFFERENT_SCALES * sizes[used].min():
        return []
    large, small = sizes.argmax(), used[sizes[used].argmin()]
    message = (
        f"scales (the columns have very different scales: {shown(names[large])} is about "
        f"{sizes[large]:.3g} and {shown(names[small])} {sizes[small]:.3g}); mixing them in a row "
        "rarely means anything, so choose like ones with -c or scale them first"
    )
    return [Finding("scales", message)]
