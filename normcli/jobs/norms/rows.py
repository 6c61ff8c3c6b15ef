"""Normalizations within each row: across columns, or along a list column."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from threading import Lock

import numpy as np

from normcli.arrays import STRIP_CELLS, Floats, Indices
from normcli.columns.names import select
from normcli.errors import Finding, option, shown
from normcli.jobs.fitting.plan import ColumnPlan, make_plan
from normcli.jobs.norms.eps import EpsWatch
from normcli.options import Request
from normcli.options.norms import Order
from normcli.scaling.blocks.output_columns import OutputColumns
from normcli.scaling.summaries.moments import Moments
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.formats.list_cells import list_items, list_sizes
from normcli.tables.rewrite import Rewrite, Scaled
from normcli.tables.table import Table

_DIFFERENT_SCALES = 10


@dataclass(frozen=True)
class Rows:
    """Rows of any length but 0, laid end to end."""

    values: Floats
    sizes: Indices

    @property
    def starts(self) -> Indices:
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


def layer(eps: EpsWatch) -> Formula:
    """Each row less its mean, over sqrt(variance + eps)."""

    def formula(rows: Rows) -> Floats:
        moments = rows.moments().settled()
        eps.add(moments)
        unit = moments.unit
        spread = np.hypot(np.where(moments.constant, 0, moments.std()), np.sqrt(eps.value))
        centred = rows.divided(rows.values, unit) - rows.each(moments.mean / unit)
        return rows.divided(centred, np.where(spread > 0, spread, 1.0) / unit)

    return formula


def unit(order: Order) -> Formula:
    """Each row divided by its length. A row of zeros stays zero."""

    def formula(rows: Rows) -> Floats:
        size = np.maximum.reduceat(np.nan_to_num(abs(rows.values), posinf=0.0), rows.starts)
        if order == "max":
            return rows.divided(rows.values, size)
        # A power of two costs no digits, and keeps the squares from overflowing.
        x = np.ldexp(rows.values, -np.repeat(np.frexp(size)[1], rows.sizes))
        return rows.divided(x, rows.total(abs(x)) if order == "l1" else np.sqrt(rows.total(x * x)))

    return formula


def softmax(rows: Rows) -> Floats:
    """Each row as shares that sum to 1. -inf gives 0, as a mask should, and +inf is undefined."""
    x = np.where(rows.values == np.inf, np.nan, rows.values)
    weights = np.exp(x - rows.each(np.fmax.reduceat(x, rows.starts)))
    return rows.divided(weights, rows.total(weights))


class RowNorm(Rewrite):
    """Runs a formula across the chosen numeric columns, and along each chosen list column."""

    def __init__(self, table: Table, request: Request, kind: str, order: Order) -> None:
        names = table.names
        picked = select(request.columns, names, option("columns")) or range(len(names))
        excluded = select(request.exclude, names, option("exclude"))
        lists = [c for c in sorted(picked) if table.kinds[c] == "vector" and c not in excluded]
        self._plan = plan = make_plan(table, request, lists, "by row")
        output = OutputColumns(table.header, plan.positions, whole_lists=lists)
        super().__init__(table, plan.schema, output, ignore=plan.ignore)
        self.columns, self._eps = plan.positions, EpsWatch(request.settings.eps)
        self._formula = {"layer": layer(self._eps), "unit": unit(order), "softmax": softmax}[kind]
        self._moments, self._lock = Moments.empty(len(self.columns)), Lock()

    def scale(self, batch: Batch) -> Iterator[Scaled]:
        if self.columns:
            x = np.asarray(batch.floats(self.columns))
            moments = Moments.of(x)
            with self._lock:  # only their rough sizes are used, so the order does not matter
                self._moments = self._moments.merge(moments)
            yield self._scaled(self._plan.columns, x, np.full(x.shape[1], len(x)))
        for column in self._plan.lists:
            lists = batch.frame.get_column(slot(column.position))
            sizes = list_sizes(lists)
            yield self._scaled([column], list_items(lists)[None], sizes[sizes > 0])

    def _scaled(self, columns: list[ColumnPlan], x: Floats, sizes: Indices) -> Scaled:
        """`x` has a line for each column, and `sizes` counts the values in each row."""
        gamma, beta = np.array([[c.after.gamma, c.after.beta] for c in columns]).T
        y, starts = np.empty_like(x), np.append(0, sizes.cumsum())
        # Strips of whole rows keep the formula's temporaries small.
        firsts = np.unique(starts.searchsorted(np.r_[0 : x.size : STRIP_CELLS, x.size]))
        for first, stop in pairwise(firsts):
            part = slice(starts[first] // len(x), starts[stop] // len(x))
            with np.errstate(all="ignore"):
                result = self._formula(Rows(x[:, part].T.ravel(), sizes[first:stop]))
                y[:, part] = (result.reshape(-1, len(x)) * gamma + beta).T
        return Scaled([column.position for column in columns], x, y)

    def findings(self) -> list[Finding]:
        unlike = _unlike_scales([self.table.names[c] for c in self.columns], self._moments)
        return super().findings() + unlike + self._eps.findings("row")


def _unlike_scales(names: list[str], moments: Moments) -> list[Finding]:
    """A warning if a row has one value, or mixes columns of very different sizes."""
    if len(names) == 1:
        message = (
            f"one-column (each row is normalized by {shown(names[0])} alone); "
            f"choose more with {option('columns')}"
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
        f"rarely means anything, so choose like ones with {option('columns')} or scale them first"
    )
    return [Finding("scales", message)]
