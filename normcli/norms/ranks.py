"""`norm rank`: each value's rank within its group, found in one pass and written in a second."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import numpy as np
import polars as pl

from normcli.applying import open_like_training
from normcli.arrays import Floats, Indices
from normcli.columns.keys import ArrivingKeys
from normcli.errors import Finding
from normcli.fitting.first_pass import blocks_of
from normcli.fitting.fit import reading_of
from normcli.fitting.plan import Plan, make_plan
from normcli.formats.batch import Batch
from normcli.norms.ranking import Ranking
from normcli.norms.whole_input import rereadable
from normcli.options import ReadOptions, Request
from normcli.tables.numeric_columns import EvidenceCollector
from normcli.tables.rewrite import Rewrite, Scaled
from normcli.tables.table import Data, Progress, Table

RUN_VALUES = 1 << 19


class RankNorm(Rewrite):
    """Hands out ranks that are already known, in the order of the rows."""

    ordered = True
    infinite_note = "); they rank as the least or the greatest"

    def __init__(self, table: Table, plan: Plan, ranking: Ranking, findings: list[Finding]) -> None:
        self.table, self.columns, self.keys = table, plan.choice.candidates, plan.keys
        self._lines = np.isin(plan.positions, self.columns)  # those that have proved numeric
        self._ranking, self._findings = ranking, findings

    def scale_in_order(self, batches: Iterator[Batch]) -> Iterator[tuple[Batch, Iterable[Scaled]]]:
        runs = (run.reshape(len(self._lines), -1)[self._lines] for run in self._ranking.ranks())
        waiting = np.empty((len(self.columns), 0))
        for batch in batches:
            height = batch.frame.height
            while waiting.shape[1] < height:
                waiting = np.hstack([waiting, next(runs)])
            ranks, waiting = waiting[:, :height], waiting[:, height:]
            yield batch, [Scaled(self.columns, np.asarray(batch.floats(self.columns)), ranks)]

    def findings(self, noticed: list[Finding]) -> list[Finding]:
        return noticed + self._findings


@contextmanager
def rank_norm(
    data: Data, request: Request, read: ReadOptions, progress: Progress | None
) -> Iterator[RankNorm]:
    """Rank the data, and open it again to be written."""
    with rereadable(data) as data, closing(Ranking()) as ranking:
        with Table(data, read, progress=progress) as table:
            plan = make_plan(table, request)
            evidence = EvidenceCollector(plan.choice)
            ranking.rank(_runs(table, plan, evidence))
            plan.choice.conclude(table, evidence.evidence())
            plan.choice.require_numbers(table)
        names = [table.names[column] for column in plan.choice.candidates]
        with open_like_training(reading_of(table), names, data, read, progress) as again:
            yield RankNorm(again, plan, ranking, plan.choice.findings())


def _runs(
    table: Table, plan: Plan, evidence: EvidenceCollector
) -> Iterator[tuple[Indices, Floats]]:
    """The values, with a series for each column within each group."""
    choice, keys, width = plan.choice, ArrivingKeys(), len(plan.columns)

    def batches() -> Iterator[Batch]:
        other = [*plan.keys, *choice.watched]
        for batch in table.read(plan.positions, other, lenient=choice.undecided):
            evidence.add(batch)
            yield batch

    def groups(batch: Batch) -> pl.Series:
        return pl.Series(keys.numbers(batch.keys(plan.keys), batch.frame.height))

    for block in blocks_of(batches(), plan.positions, max(1, RUN_VALUES // width), groups):
        series = block.groups * width + np.arange(width)[:, None]
        yield series.ravel(), np.vstack([values for _, values in block.strips()]).ravel()
