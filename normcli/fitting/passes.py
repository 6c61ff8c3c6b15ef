"""The passes of a fit over a table, as this machine runs them."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np
import polars as pl

from normcli.arrays import Floats, Indices
from normcli.columns.keys import KeyIndex
from normcli.columns.roles import fit_a_flag, most_classes
from normcli.diagnostics.advice import PLAIN
from normcli.errors import PLACE, DataError, option, quoted
from normcli.fitting.first_pass import Summaries, blocks_of, summarise
from normcli.fitting.group_spill import GroupJob, fit_groups
from normcli.fitting.plan import ColumnPlan, Plan
from normcli.fitting.spill import Spill
from normcli.formats.batch import Batch, slot
from normcli.methods.composed import filling_method, scaling_method
from normcli.methods.fits import Fits
from normcli.methods.method import Method, Need, Quantiles
from normcli.methods.registry import AUTO
from normcli.summaries.blocks import Block, block_rows, fold_blocks
from normcli.summaries.sample import Hashes, Sample, sample_size
from normcli.summaries.selection import Guess
from normcli.summaries.weights import LARGEST_WEIGHT
from normcli.tables.contradictions import SchemaGuard
from normcli.tables.table import Table
from normcli.tables.table_pass import ReadLog

MOST_GROUPS = 100_000
MOST_GROUP_COLUMNS = 1_000_000
_LEAST_TO_GUESS = 8192  # rows in a block; fewer give brackets too wide to help


@dataclass
class FirstPass:
    """All that the first pass of a fit learns, of a table or of a worker's share of it."""

    summaries: Summaries
    keys: KeyIndex
    log: ReadLog
    guess: Guess | None
    padding: Indices  # of the rows that nested lists have added: in each column, and in a plain one

    def merge(self, other: "FirstPass") -> "FirstPass":
        mine, theirs = self.summaries, other.summaries
        mine.rows += theirs.rows
        self.padding += other.padding
        mine.moments = mine.moments.merge(theirs.moments)
        mine.sample.merge(theirs.sample)
        theirs.groups.groups = self.keys.numbers(other.keys.keys)
        self.keys.spellings |= other.keys.spellings
        _limit_groups(self.keys, mine.sample.width)
        mine.groups.merge(theirs.groups)
        self.log.merge(other.log)
        return self


def _limit_groups(keys: KeyIndex, columns: int) -> None:
    if len(keys.keys) > (most := min(MOST_GROUPS, MOST_GROUP_COLUMNS // columns)):
        raise DataError(
            f"{option('by')} makes more than {most:,} groups; the limits are {MOST_GROUPS:,} "
            f"groups and {MOST_GROUP_COLUMNS:,} groups times columns. Is the key a row id?"
        )


def _checked_weights(batch: Batch, column: int) -> Floats:
    """A batch's weights. One that cannot be used stops the fit, whatever `on_invalid` says."""
    weights = batch.values(column)
    for row in np.flatnonzero(~((weights >= 0) & (weights <= LARGEST_WEIGHT)))[:1].tolist():
        cell = batch.text.get_column(slot(column))[row]
        shown = "missing" if cell is None or cell == "" else quoted(str(cell))
        raise DataError(
            f"{PLACE}: the weight is {shown}; {option('weights')} takes numbers from 0 to "
            f"{LARGEST_WEIGHT:g}, and a 0 leaves a row out",
            place=batch.place(row),
        )
    return weights


def _may_be_label(column: ColumnPlan, values: Floats) -> bool:
    if most_classes(column.name, column.target):
        return not (abs(values - np.rint(values)) > 0).any()
    return fit_a_flag(values)


def _methods(column: ColumnPlan) -> list[Method]:
    """The methods that will be fitted to a column, as far as that is known before any pass."""
    scaling = scaling_method(PLAIN if column.method == AUTO else column.method, column.before)
    return [method for method in (scaling, filling_method(column.before)) if method]


def _levels(needs: Sequence[Need]) -> list[float]:
    """The quantiles of a column's own values that these needs ask for."""
    asked = (need.levels for need in needs if isinstance(need, Quantiles) and not need.of)
    return sorted(set(chain(*asked)))


class Passes(Protocol):
    """The ways to go over the data, which is here or on a cluster. Columns count as in the plan."""

    def first(self) -> FirstPass: ...

    def fold(self, job: Callable[[Block], Any], columns: Indices, /) -> Any:
        """Run a job on every block of these columns, and merge its results."""

    def per_group(self, job: GroupJob) -> list[tuple[Method, Fits]]:
        """Fit each group as a table of its own."""

    def close(self) -> None: ...


class LocalPasses:
    """Passes in this process. They read the table again, or what the first one has spilled."""

    def __init__(
        self,
        table: Table,
        plan: Plan,
        *,
        spill: bool,
        start: tuple[int, int] | None = None,
        rows: int | None = None,
    ) -> None:
        """`start` is the file and the row at which this table stands in a larger one.

        `rows` is how many an earlier pass found.
        """
        self._table, self._plan, self._start, self._rows = table, plan, start, rows
        methods = [_methods(column) for column in plan.columns]
        needs = {method: method.first_need(plan.settings) for method in set(chain(*methods))}
        self._floors = [own[0].floor for own in methods]
        self._needs = [[need for method in own if (need := needs[method])] for own in methods]
        again = np.flatnonzero(
            [bool(own) or column.method == AUTO for own, column in zip(self._needs, plan.columns)]
        )
        self._spill = Spill(again) if spill and len(again) else None

    def _blocks(
        self, columns: Indices, keys: KeyIndex | None, guard: SchemaGuard | None = None
    ) -> tuple[Iterator[Block], ReadLog, Indices]:
        """A pass over the table, and the log and the counts of padding that it fills."""
        plan, chosen = self._plan, [self._plan.columns[column] for column in columns]
        positions = [column.position for column in chosen]
        floors = [(c, self._floors[at]) for at, c in zip(columns, chosen)]
        bounded = [(column, floor) for column, floor in floors if floor is not None]

        def inspect(batch: Batch) -> None:
            if guard:
                guard(batch)
            counted = True if plan.weights is None else _checked_weights(batch, plan.weights) > 0
            for column, floor in bounded:
                values = batch.values(column.position)
                if column.unless_label and _may_be_label(column, values):
                    continue
                batch.reject(
                    column.position,
                    (values <= floor) & counted,
                    f"is not above {floor:g}, as {column.method} needs",
                    f"use {option('method', 'yeo-johnson')}",
                )

        other = [*(plan.keys if keys else []), *(guard.columns if guard else [])]
        reading = self._table.read(
            plan.schema, positions, other, weights=plan.weights, inspect=inspect
        )
        padding = np.zeros(len(positions) + 1, np.intp)

        def batches() -> Iterator[Batch]:
            rows = 0
            for batch in reading:
                if plan.weights is not None:
                    batch = batch.filter(pl.Series(batch.values(plan.weights) > 0))
                rows += batch.frame.height
                padding[:] += self._table.lists.count_padding(batch.frame, positions)
                yield batch
            if self._rows not in (None, rows):
                raise DataError(f"{self._table.label}: the input changed while it was being read")
            self._rows = rows

        def group_numbers(batch: Batch) -> pl.Series:
            assert keys
            numbers = keys.find_or_add(batch.keys(plan.keys))
            _limit_groups(keys, len(plan.columns))
            return numbers

        length = block_rows(len(plan.columns), bool(plan.keys))  # as a spill has them
        blocks = blocks_of(
            batches(),
            positions,
            length,
            group_numbers if keys else None,
            self._start or (0, 0),
            plan.weights,
        )
        return blocks, reading.log, padding

    def first(self, limits: Hashes | None = None) -> FirstPass:
        width, keys = len(self._plan.columns), KeyIndex()
        guard, guess = SchemaGuard(self._table, self._plan.schema, self._plan.ignore), None
        blocks, log, padding = self._blocks(
            np.arange(width), keys if self._plan.keys else None, guard
        )
        levels = {at: own for at, needs in enumerate(self._needs) if (own := _levels(needs))}
        if levels and not self._start and block_rows(width) >= _LEAST_TO_GUESS:
            head = deque(islice(blocks, 2))
            guess = Guess(head, levels) if len(head) > 1 else None
            blocks = chain((head.popleft() for _ in range(len(head))), blocks)
        sample = Sample(width, sample_size(width), limits)
        summaries = summarise(blocks, sample, guess, self._spill.add if self._spill else None)
        if self._start:
            sample.settle()  # so that a worker sends no more than the sample
        return FirstPass(summaries, keys, log, guess, padding)

    def _again(self, columns: Indices, keys: KeyIndex | None) -> Iterator[Block]:
        return self._spill.blocks(columns) if self._spill else self._blocks(columns, keys)[0]

    def fold(self, job: Callable[[Block], Any], columns: Indices, /) -> Any:
        return fold_blocks(job, self._again(columns, None))

    def per_group(self, job: GroupJob) -> list[tuple[Method, Fits]]:
        return fit_groups(job, self._again(job.columns, KeyIndex(job.keys)))

    def close(self) -> None:
        if self._spill:
            self._spill.close()
