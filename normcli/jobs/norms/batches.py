"""Batch normalization over runs of a fixed number of rows."""

from collections.abc import Iterable, Iterator

import numpy as np
from pydantic import ValidationError

from normcli.arrays import Floats
from normcli.batching import RowCutter
from normcli.errors import DataError, Finding, option, quoted
from normcli.jobs.fitting.plan import ColumnPlan, make_plan
from normcli.jobs.fitting.rounds import SummaryBatch
from normcli.jobs.norms.eps import EpsWatch
from normcli.jobs.norms.whole_input import small_batch
from normcli.options import MethodSettings, Request
from normcli.scaling.blocks.output_columns import OutputColumns
from normcli.scaling.methods.fits import followed_by
from normcli.scaling.methods.registry import method_named
from normcli.scaling.steps.on_numpy import evaluate
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.weights import Sorted
from normcli.tables.formats.batch import Batch
from normcli.tables.rewrite import Rewrite, Scaled
from normcli.tables.table import Table


class BatchNorm(Rewrite):
    """Scales each run of `size` rows by its own statistics, wherever reading cuts the rows."""

    ordered = True

    def __init__(self, table: Table, request: Request, size: int) -> None:
        self._plan = plan = make_plan(table, request)
        super().__init__(
            table, plan.schema, OutputColumns(table.header, plan.positions), ignore=plan.ignore
        )
        self.columns, self._size = plan.positions, size
        self._rest = 0  # the rows of the last, unfinished run
        self._eps = [EpsWatch(plan.settings.eps) for _ in plan.columns]

    def scale_in_order(self, batches: Iterator[Batch]) -> Iterator[tuple[Batch, Iterable[Scaled]]]:
        rows = RowCutter(batches, lambda batch: batch.frame.height)
        while shares := rows.take(self._size, or_multiple=True):
            pieces = [batch.slice(share.start, share.stop) for batch, share in shares]
            self._rest = sum(piece.frame.height for piece in pieces) % self._size
            yield from self._whole_runs(pieces)

    def _whole_runs(self, batches: list[Batch]) -> Iterator[tuple[Batch, Iterable[Scaled]]]:
        x = np.hstack([batch.floats(self.columns) for batch in batches])
        y = np.empty_like(x)
        for line, column in enumerate(self._plan.columns if x.size else ()):
            y[line] = _scale_runs(x[line], self._size, column, self._plan.settings, self._eps[line])
        ends = np.cumsum([batch.frame.height for batch in batches])[:-1]
        for batch, before, after in zip(batches, np.hsplit(x, ends), np.hsplit(y, ends)):
            yield batch, [Scaled(self.columns, before, after)]

    def findings(self) -> list[Finding]:
        size = option("batch_size")
        shrunk = [
            finding
            for column, eps in zip(self._plan.columns, self._eps)
            for finding in eps.findings("run", column.name)
        ]
        return (
            super().findings()
            + shrunk
            + (
                small_batch(self._size, f"raise {size}")
                or small_batch(self._rest, f"choose a {size} that leaves more for the last one")
            )
        )


def _scale_runs(
    x: Floats, size: int, column: ColumnPlan, settings: MethodSettings, eps: EpsWatch
) -> Floats:
    """One column's values, each scaled by the statistics of its own run of `size` rows."""
    method, size = method_named(column.method), min(size, len(x))
    runs = np.pad(x, (0, -len(x) % size), constant_values=np.nan).reshape(-1, size)
    finite = np.where(np.isinf(runs), np.nan, runs)
    finite[np.isnan(finite).all(axis=1), 0] = 0  # so that infinities alone pass through
    moments, every = Moments.of(finite).settled(), np.arange(len(runs))
    if "eps" in method.settings:
        eps.add(moments)
    series = SummaryBatch(moments, lambda: Sorted(np.sort(finite, axis=1)))
    try:
        steps = series.fit({method: every}, settings)[method].of(every).steps
    except ValidationError:
        raise DataError(f"the spread of {quoted(column.name)} overflows Float64") from None
    scaled: Floats = evaluate(followed_by(steps, column.after, moments), runs, every[:, None])
    return scaled.ravel()[: len(x)]
