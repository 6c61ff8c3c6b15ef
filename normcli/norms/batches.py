"""Batch normalization over runs of a fixed number of rows."""

from collections.abc import Iterable, Iterator

import numpy as np

from normcli.errors import Finding, option
from normcli.fitting.plan import make_plan
from normcli.fitting.runs import scale_runs
from normcli.formats.batch import Batch
from normcli.norms.whole import small_batch
from normcli.options import Request
from normcli.tables.rewrite import Rewrite, Scaled
from normcli.tables.table import Table


class BatchNorm(Rewrite):
    """Scales each run of `size` rows by its own statistics, wherever reading cuts the rows."""

    ordered = True

    def __init__(self, table: Table, request: Request, size: int) -> None:
        self._plan = plan = make_plan(table, request)
        self.table, self.columns, self.choice = table, plan.positions, plan.choice
        self._size = size
        self._rest = 0  # the rows of the last, unfinished run

    def scale_in_order(self, batches: Iterator[Batch]) -> Iterator[tuple[Batch, Iterable[Scaled]]]:
        waiting: list[Batch] = []
        for batch in batches:
            height = batch.frame.height
            complete, self._rest = divmod(self._rest + height, self._size)
            if complete:
                yield from self._whole_runs([*waiting, batch.slice(0, height - self._rest)])
                waiting = [batch.slice(height - self._rest, height)]
            else:
                waiting.append(batch)
        yield from self._whole_runs(waiting)

    def _whole_runs(self, batches: list[Batch]) -> Iterator[tuple[Batch, Iterable[Scaled]]]:
        x = np.hstack([batch.floats(self.columns) for batch in batches])
        y = np.empty_like(x)
        for line, column in enumerate(self._plan.columns if x.size else ()):
            y[line] = scale_runs(x[line], self._size, column, self._plan.settings)
        ends = np.cumsum([batch.frame.height for batch in batches])[:-1]
        for batch, before, after in zip(batches, np.hsplit(x, ends), np.hsplit(y, ends)):
            yield batch, [Scaled(self.columns, before, after)]

    def findings(self, noticed: list[Finding]) -> list[Finding]:
        size = option("batch_size")
        return noticed + (
            small_batch(self._size, f"raise {size}")
            or small_batch(self._rest, f"choose a {size} that leaves more for the last one")
        )
