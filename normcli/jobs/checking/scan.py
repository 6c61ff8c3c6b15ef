"""The one pass that `check` makes over new data."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from normcli.arrays import Floats
from normcli.columns.key_values import Key
from normcli.errors import DataError
from normcli.jobs.checking.distributions import RankCounter
from normcli.jobs.checking.far_values import FarCounter
from normcli.jobs.checking.refusals import infinities
from normcli.jobs.fitting.first_pass import blocks_of, summarise
from normcli.scaling.stats.model import Column, Groups
from normcli.scaling.summaries.blocks import Block, block_rows
from normcli.scaling.summaries.groups import GroupMoments
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.sample import Sample, sample_size
from normcli.scaling.summaries.weights import LARGEST_WEIGHT
from normcli.tables.cells.keys import TrainedKeys
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.level_counts import LevelCounter
from normcli.tables.list_columns import Numbers
from normcli.tables.parsing import numbers_of
from normcli.tables.results import float32_columns
from normcli.tables.schema import Schema
from normcli.tables.table import Table
from normcli.tables.table_pass import TablePass

_NAMED_GROUPS = 100
_PICTURE_SAMPLE = 8192


class Scan:
    """The training summaries of some columns, beside those of the new data once it is `read`.

    Every array has an entry for each column. Groups are numbered as in training, and rows of any
    other group share the number after the last.
    """

    def __init__(self, columns: Sequence[Column], groups: Groups | None, weighted: bool) -> None:
        self.columns = columns
        self._index = TrainedKeys(groups.keys, groups.spellings) if groups else None

        def rows_of(moments: Moments) -> Floats:
            return (moments.with_weights() if weighted else moments).data

        self.train = Moments(np.column_stack([rows_of(c.summary.moments) for c in columns]))
        self.train_cells = np.array([column.summary.cells for column in columns], float)
        shape = len(columns), len(groups.keys) + 1 if groups else 1
        self.train_groups = Moments.empty(*shape, weighted=weighted)
        for at, column in enumerate(columns):
            if column.groups:
                self.train_groups.data[:, at, :-1] = rows_of(column.groups.summary.moments)
        self.ranks = RankCounter([column.summary for column in columns], self.train)
        self.far = FarCounter(self.train[:, None])
        self.far_in_groups = FarCounter(self.train_groups)
        self._counters: list[Any] = [self.ranks, self.far] + [self.far_in_groups] * bool(groups)
        self.infinities = np.full((len(columns), 2), np.nan)
        self.float32 = [False] * len(columns)  # and so what apply writes
        self.unseen_keys: list[Key] = []

    def read(
        self,
        table: Table,
        schema: Schema,
        positions: Sequence[int],
        keys: Sequence[int],
        weights: int | None,
        levels: LevelCounter,
    ) -> None:
        """Summarise the columns, which stand at `positions`, by the group `keys`.

        `weights` is the column that holds those, if any does. `levels` counts on the way.
        """
        # A column that was empty in training may well be one of text, which counts as missing.
        empty = [at for at, column in zip(positions, self.columns) if not column.summary.count]
        empty = table.lists.split(empty)[0]
        numeric = [at for at in positions if at not in empty] if empty else positions
        reading = TablePass(
            table,
            schema,
            numeric,
            [*keys, *empty, *levels.columns, *([] if weights is None else [weights])],
        )
        width, padding, na = len(positions), np.zeros(len(positions) + 1, np.intp), table.options.na
        float32 = float32_columns(table.first)
        self.float32 = [table.lists.source(at) in float32 for at in positions]

        def numbers(batch: Batch) -> Numbers:
            lines = (
                pl.Series(slot(at), numbers_of(batch.frame[slot(at)], batch.style, na))
                for at in empty
            )
            found = Numbers.of(table.lists, batch.with_columns(lines), positions, na)
            if weights is None:
                return found
            # `apply` scales every row, so one without a weight still counts, if barely.
            given = numbers_of(batch.frame[slot(weights)], batch.style, na)
            return found._replace(
                weights=np.fmax(given, 1 / LARGEST_WEIGHT).clip(0, LARGEST_WEIGHT)
            )

        def batches() -> Iterator[Numbers]:
            for one, counts in reading.map(lambda batch: (numbers(batch), levels.measure(batch))):
                levels.add(counts)
                padding[:] += one.padding
                yield one

        groups = (lambda batch: self._group_numbers(batch.keys(keys))) if keys else None
        blocks = blocks_of(batches(), block_rows(width, bool(keys)), groups)
        found = summarise(blocks, Sample(width, min(_PICTURE_SAMPLE, sample_size(width))), self)
        if not found.rows:
            raise DataError(f"{table.label}: there are no rows to check")
        self.log = reading.log
        self.rows, self.new = found.rows - int(padding[-1]), found.moments.settled()
        self.cells = (found.rows - padding[:-1]).astype(float)
        self.samples = found.sample.sorted(found.moments)
        self.new_groups = GroupMoments.empty(*self.train_groups.count.shape).merge(found.groups)

    def _group_numbers(self, cells: pl.DataFrame) -> pl.Series:
        assert self._index
        numbers = self._index.find(cells)
        if numbers.has_nulls() and len(self.unseen_keys) < _NAMED_GROUPS:
            new = cells.filter(numbers.is_null()).unique(maintain_order=True).head(_NAMED_GROUPS)
            self.unseen_keys = list(dict.fromkeys([*self.unseen_keys, *new.rows()]))[:_NAMED_GROUPS]
        return numbers.fill_null(len(self._index.keys))

    def measure(self, block: Block, has_infinities: bool) -> Any:
        infinite = infinities(block) if has_infinities else np.nan
        return infinite, [counter.measure(block) for counter in self._counters]

    def add(self, measured: Any) -> None:
        self.infinities = np.fmax(self.infinities, measured[0])
        for counter, counts in zip(self._counters, measured[1]):
            counter.add(counts)
