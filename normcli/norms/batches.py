"""Batch normalization over runs of a fixed number of rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from normcli.errors import Finding
from normcli.fitting.plan import Plan, make_plan
from normcli.fitting.runs import scale_runs
from normcli.formats.batch import Batch
from normcli.norms.streaming import Watch
from normcli.norms.whole import Job, small_batch
from normcli.options import Request
from normcli.storage.sources import find_sources
from normcli.tables.pipeline import Rewrite
from normcli.tables.runner import write_table
from normcli.tables.table import Table


def normalize_batches(job: Job, request: Request, size: int) -> None:
    with Table(find_sources(job.inputs), job.read, live=True, progress=job.progress) as table:
        plan = make_plan(table, request)
        runs, watch = _Runs(table, plan, size), Watch(table, plan.choice)
        rewrite = Rewrite(
            plan.positions,
            sequence=lambda batches: runs.scale(watch.over(batches)),
            finish=lambda: job.warn(watch.findings() + runs.findings()),
        )
        write_table(table, rewrite, job.output, job.write)


@dataclass
class _Runs:
    table: Table
    plan: Plan
    size: int
    rest: int = 0  # the rows of the last, shorter run

    def scale(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        waiting: list[Batch] = []
        for batch in batches:
            height = batch.frame.height
            complete, self.rest = divmod(self.rest + height, self.size)
            if complete:
                yield from self._scaled([*waiting, batch.slice(0, height - self.rest)])
                waiting = [batch.slice(height - self.rest, height)]
            else:
                waiting.append(batch)
                yield batch.slice(0, 0)  # it may carry a pause
        yield from self._scaled(waiting)

    def _scaled(self, batches: list[Batch]) -> list[Batch]:
        values = np.hstack([batch.matrix(self.plan.positions) for batch in batches])
        if values.size:
            values = np.stack(
                [
                    scale_runs(x, self.size, column, self.plan.settings)
                    for column, x in zip(self.plan.columns, values)
                ]
            )
        ends = np.cumsum([batch.frame.height for batch in batches])
        for batch, piece in zip(batches, np.split(values, ends[:-1], axis=1)):
            batch.replace_values(self.plan.positions, piece)
        return batches

    def findings(self) -> list[Finding]:
        return small_batch(self.size, "raise --batch-size") or small_batch(
            self.rest, "choose a --batch-size that leaves more for the last one"
        )
