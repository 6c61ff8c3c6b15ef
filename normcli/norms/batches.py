"""Batch normalization over runs of a fixed number of rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import ValidationError

from normcli.errors import DataError, Finding, quoted
from normcli.fitting.plan import Plan, make_plan
from normcli.methods.linear import Basis, robust_levels
from normcli.methods.registry import METHODS, compile_steps
from normcli.norms.streaming import Watch
from normcli.norms.whole import Job, small_batch
from normcli.options import Request
from normcli.steps.on_numpy import evaluate
from normcli.summaries.moments import Floats, Moments
from normcli.summaries.selection import exact_quantiles, no_pass
from normcli.tables.batch import Batch
from normcli.tables.pipeline import Rewrite
from normcli.tables.sources import find_sources
from normcli.tables.table import Table
from normcli.tables.writing import write_table


def normalize_batches(job: Job, request: Request, size: int) -> None:
    with Table(find_sources(job.inputs), job.read, live=True, progress=job.progress) as table:
        plan = make_plan(table, request)
        runs, watch = _Runs(table, plan, size), Watch(table, plan.survey)
        rewrite = Rewrite(
            plan.columns,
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
        values = np.hstack([batch.matrix(self.plan.columns) for batch in batches])
        if values.size:
            values = np.stack([self._column(row, x) for row, x in enumerate(values)])
        ends = np.cumsum([batch.frame.height for batch in batches])
        for batch, piece in zip(batches, np.split(values, ends[:-1], axis=1)):
            batch.replace_values(self.plan.columns, piece)
        return batches

    def _column(self, row: int, x: Floats) -> Floats:
        method, settings = METHODS[self.plan.methods[row]], self.plan.settings
        size = min(self.size, len(x))
        numbers = np.arange(len(x)) // size
        moments = Moments.of_runs(x[None], np.bincount(numbers))[0].settled()
        quantiles = np.empty(0)
        if method.quantiles:
            runs = np.pad(
                np.where(np.isinf(x), np.nan, x), (0, -len(x) % size), constant_values=np.nan
            )
            ordered = np.sort(runs.reshape(-1, size), axis=1)
            quantiles = exact_quantiles(
                range(len(ordered)), robust_levels(settings), ordered, moments, no_pass
            )
        try:
            steps = compile_steps(
                method, [], moments, Basis(moments, quantiles), settings, self.plan.afters[row]
            )
        except ValidationError:
            name = quoted(self.table.names[self.plan.columns[row]])
            raise DataError(f"{self.table.label}: the spread of {name} overflows Float64") from None
        return np.asarray(evaluate(steps, x, numbers))

    def findings(self) -> list[Finding]:
        return small_batch(self.size, "raise --batch-size") or small_batch(
            self.rest, "choose a --batch-size that leaves more for the last one"
        )
