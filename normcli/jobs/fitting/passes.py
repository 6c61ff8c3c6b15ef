"""The passes of a fit over a table, as this machine runs them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np
import polars as pl

from normcli.arrays import Floats, Indices, has_fraction, line_extremes
from normcli.columns.roles import fit_a_flag, most_classes
from normcli.errors import PLACE, DataError, option, quoted
from normcli.jobs.fitting.first_pass import Summaries, blocks_of, summarise
from normcli.jobs.fitting.group_spill import GroupJob, fit_groups
from normcli.jobs.fitting.plan import ColumnPlan, Plan
from normcli.jobs.fitting.spill import Spill
from normcli.options import BeforeMethod, MethodSettings
from normcli.options.methods import AUTO
from normcli.scaling.blocks.invalid import InvalidCells
from normcli.scaling.diagnostics.advice import PLAIN
from normcli.scaling.methods.composed import filling_method, scaling_method
from normcli.scaling.methods.fits import Fits
from normcli.scaling.methods.method import Method, Need, Quantiles
from normcli.scaling.methods.registry import method_named
from normcli.scaling.summaries.blocks import Block, Run, block_rows, fold_blocks, into_blocks
from normcli.scaling.summaries.groups import GroupMoments
from normcli.scaling.summaries.levels import LevelCounts
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.sample import Hashes, Sample, sample_size
from normcli.scaling.summaries.selection import Guess
from normcli.scaling.summaries.weights import LARGEST_WEIGHT
from normcli.tables.cells.keys import KeyIndex
from normcli.tables.chosen_rows import pass_over
from normcli.tables.contradictions import SchemaGuard
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.level_counts import LevelCounter
from normcli.tables.list_columns import Numbers
from normcli.tables.parsing import numbers_of
from normcli.tables.read_log import ReadLog
from normcli.tables.table import Table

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
    levels: LevelCounter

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
        self.levels.add(other.levels.counts)
        return self


def _limit_groups(keys: KeyIndex, columns: int) -> None:
    if len(keys.keys) > (most := min(MOST_GROUPS, MOST_GROUP_COLUMNS // max(1, columns))):
        raise DataError(
            f"{option('by')} makes more than {most:,} groups; the limits are {MOST_GROUPS:,} "
            f"groups and {MOST_GROUP_COLUMNS:,} groups times columns. Is the key a row id?"
        )


def _checked_weights(batch: Batch, column: int, na: Sequence[str]) -> Floats:
    """A batch's weights. One that cannot be used stops the fit, whatever `on_invalid` says."""
    weights = numbers_of(batch.frame[slot(column)], batch.style, na)
    if not (is_usable := (weights >= 0) & (weights <= LARGEST_WEIGHT)).all():
        row = int(is_usable.argmin())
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
        return not has_fraction(values).any()
    return fit_a_flag(values)


def _demands(
    settings: MethodSettings, method: str, before: BeforeMethod
) -> tuple[float | None, list[Need]]:
    """What a column's values must lie above, and what its methods will first ask for."""
    scaling = scaling_method(PLAIN if method == AUTO else method, before)
    needs = (one.first_need(settings) for one in (scaling, filling_method(before)) if one)
    return scaling.floor, list(filter(None, needs))


def _levels(needs: Sequence[Need]) -> list[float]:
    """The quantiles of a column's own values that these needs ask for."""
    asked = (need.levels for need in needs if isinstance(need, Quantiles) and not need.of)
    return sorted(set(chain(*asked)))


class Passes(Protocol):
    """The ways to go over the data, which is here or on a cluster. Columns count as in the plan."""

    in_memory: Block | None  # all the values, where they are at hand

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
        self._guard = SchemaGuard(table, plan.schema, plan.ignore)
        self._is_spent = False  # whether the first pass has read this table
        demands = cache(partial(_demands, plan.settings))
        each = [demands(one.method, one.before) for one in plan.columns]
        self._floors, self._needs = [floor for floor, _ in each], [needs for _, needs in each]
        self._levels = LevelCounter(plan.counted, is_exact_only=True)
        self.in_memory = self._whole_block()
        again = [at for at, one in enumerate(plan.columns) if self._needs[at] or one.method == AUTO]
        is_parked = spill and again and not (self.in_memory or self._is_one_pass_likely(again))
        self._spill = Spill(np.array(again)) if is_parked else None

    def _is_one_pass_likely(self, columns: list[int]) -> bool:
        """Whether a guess may answer all that these columns ask, and a miss can read them again."""
        plan = self._plan
        can_guess = not (self._start or plan.keys or plan.together)
        if (
            not (can_guess and self._table.is_on_disk)
            or block_rows(len(plan.columns)) < _LEAST_TO_GUESS
        ):
            return False
        treatments = {(plan.columns[at].method, plan.columns[at].before) for at in columns}
        return not any(
            method == AUTO or before.winsorize or method_named(method).reads_twice
            for method, before in treatments
        )

    def _whole_block(self) -> Block | None:
        """All the values, if they lie in memory as floats and no row needs a look of its own."""
        table, plan = self._table, self._plan
        if plan.keys or plan.weights is not None or self._guard.columns or table.options.na:
            return None
        if not plan.columns:
            return None
        if (values := table.in_memory(plan.positions)) is None or not len(values[0]):
            return None
        if any(floor is not None for floor in self._floors):
            lows = (
                line_extremes(values)[0]
                if isinstance(values, np.ndarray)
                else map(np.fmin.reduce, values)
            )
            if any(floor is not None and low <= floor for low, floor in zip(lows, self._floors)):
                return None
        return Block([values])

    def _blocks_in_memory(self, columns: Indices) -> list[Block]:
        assert self.in_memory
        [values], rows = self.in_memory.pieces, np.arange(self.in_memory.height)
        blocks = into_blocks([Run(values, rows)], block_rows(len(self._plan.columns)))
        return [block.columns(columns) for block in blocks]

    def _weighted(self, batch: Batch) -> tuple[Batch, Floats | None]:
        """The rows that count, and their weights."""
        if self._plan.weights is None:
            return batch, None
        weights = _checked_weights(batch, self._plan.weights, self._table.options.na)
        return batch.filter(pl.Series(weights > 0)), weights[weights > 0]

    def _numbers(
        self, columns: Indices, batch: Batch, weights: Floats | None, invalid: InvalidCells
    ) -> Numbers:
        """Some columns of a batch, without the values that a method cannot take. On any thread."""
        plan, table = self._plan, self._table
        positions = [plan.columns[at].position for at in columns]
        numbers = Numbers.of(table.lists, batch, positions, table.options.na)._replace(
            weights=weights
        )
        faults, lines = [], numbers.values
        for line, at in enumerate(columns.tolist()):
            column, floor = plan.columns[at], self._floors[at]
            if floor is None or (column.unless_label and _may_be_label(column, lines[line])):
                continue
            if len(rows := np.flatnonzero(lines[line] <= floor)):
                problem = f"is not above {floor:g}, as {column.method} needs"
                remedy = f"use {option('method', 'yeo-johnson')}"
                faults.append(
                    numbers.origin(positions).invalid(column.position, rows, problem, remedy)
                )
                lines = list(lines)
                lines[line] = np.where(lines[line] <= floor, np.nan, lines[line])
        invalid.add(faults)
        return numbers._replace(values=lines)

    def _blocks(
        self, table: Table, columns: Indices, keys: KeyIndex | None, is_first: bool = False
    ) -> tuple[Iterator[Block], ReadLog, Indices]:
        """A pass over the table, and the log and the counts of padding that it fills."""
        plan = self._plan
        numeric = [plan.columns[column].position for column in columns]
        other = [
            *(plan.keys if keys else []),
            *([*self._guard.columns, *plan.counted] if is_first else []),
        ]
        if plan.weights is not None:
            other.append(plan.weights)
        reading = pass_over(table, plan.schema, numeric, other)
        padding = np.zeros(len(columns) + 1, np.intp)

        def work(batch: Batch) -> tuple[Numbers, dict[int, LevelCounts]]:
            batch, weights = self._weighted(self._guard(batch) if is_first else batch)
            numbers = self._numbers(columns, batch, weights, reading.log.invalid)
            return numbers, self._levels.measure(batch) if is_first else {}

        def batches() -> Iterator[Numbers]:
            rows = 0
            for numbers, levels in reading.map(work):
                self._levels.add(levels)
                rows += len(numbers.values[0])
                padding[:] += numbers.padding
                yield numbers
            if self._rows not in (None, rows):
                raise DataError(f"{table.label}: the input changed while it was being read")
            self._rows = rows

        def group_numbers(batch: Batch) -> pl.Series:
            assert keys
            numbers = keys.find_or_add(batch.keys(plan.keys))
            _limit_groups(keys, len(plan.columns))
            return numbers

        length = block_rows(len(plan.columns), bool(plan.keys))  # as a spill has them
        blocks = blocks_of(
            batches(), length, group_numbers if keys else None, self._start or (0, 0)
        )
        return blocks, reading.log, padding

    def first(self, limits: Hashes | None = None) -> FirstPass:
        if self.in_memory:
            return self._first_in_memory(self.in_memory)
        if not self._plan.columns:
            rows, log = self._count_levels()
            nothing = Summaries(rows, Moments.empty(0), Sample(0, 0), GroupMoments.empty(0))
            return FirstPass(nothing, KeyIndex(), log, None, np.zeros(1, np.intp), self._levels)
        self._is_spent = True
        width, keys, guess = len(self._plan.columns), KeyIndex(), None
        blocks, log, padding = self._blocks(
            self._table, np.arange(width), keys if self._plan.keys else None, True
        )
        levels = {
            at: wanted
            for at, needs in enumerate(self._needs)
            if needs and (wanted := _levels(needs))
        }
        if levels and not self._start and block_rows(width) >= _LEAST_TO_GUESS:
            head = deque(islice(blocks, 2))
            guess = Guess(head, levels) if len(head) > 1 else None
            blocks = chain((head.popleft() for _ in range(len(head))), blocks)
        sample = Sample(width, sample_size(width), limits)
        summaries = summarise(blocks, sample, guess, self._spill.add if self._spill else None)
        if self._start:
            sample.settle()  # so that a worker sends no more than the sample
        return FirstPass(summaries, keys, log, guess, padding, self._levels)

    def _first_in_memory(self, whole: Block) -> FirstPass:
        blocks, size = self._blocks_in_memory(np.arange(whole.width)), sample_size(whole.width)
        moments = fold_blocks(Moments.of, blocks)
        assert moments
        if whole.height <= size or moments.count.min() == whole.height:
            sample = Sample.of_complete(whole, size)
        else:  # columns with gaps take other rows
            sample = Sample(whole.width, size)
            for block in blocks:
                sample.add(block)
        summaries = Summaries(whole.height, moments, sample, GroupMoments.empty(whole.width))
        log, padding = self._table.new_log(self._plan.schema), np.zeros(whole.width + 1, np.intp)
        if self._plan.counted:
            self._count_levels()
        return FirstPass(summaries, KeyIndex(), log, None, padding, self._levels)

    def _count_levels(self) -> tuple[int, ReadLog]:
        """A pass for the categories alone, where no numbers need one. Gives its rows and log."""
        plan, rows = self._plan, 0
        weights = [] if plan.weights is None else [plan.weights]
        reading = pass_over(
            self._table, plan.schema, [], [*plan.counted, *self._guard.columns, *weights]
        )

        def work(batch: Batch) -> tuple[int, dict[int, LevelCounts]]:
            batch = self._weighted(self._guard(batch))[0]
            return batch.frame.height, self._levels.measure(batch)

        for height, levels in reading.map(work):
            rows += height
            self._levels.add(levels)
        return rows, reading.log

    def _again(self, columns: Indices, keys: KeyIndex | None) -> Iterable[Block]:
        if self.in_memory:
            return self._blocks_in_memory(columns)
        return self._spill.blocks(columns) if self._spill else self._read_again(columns, keys)

    def _read_again(self, columns: Indices, keys: KeyIndex | None) -> Iterator[Block]:
        is_spent = self._is_spent and self._table.first.reads_once
        with self._table.reopened() if is_spent else nullcontext(self._table) as table:
            yield from self._blocks(table, columns, keys)[0]

    def fold(self, job: Callable[[Block], Any], columns: Indices, /) -> Any:
        return fold_blocks(job, self._again(columns, None))

    def per_group(self, job: GroupJob) -> list[tuple[Method, Fits]]:
        return fit_groups(job, self._again(job.columns, KeyIndex(job.keys)))

    def close(self) -> None:
        if self._spill:
            self._spill.close()
