"""`norm rank`: each value's rank within its group, found in one pass and written in a second."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import repeat

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normcli.arrays import Floats, grown
from normcli.batching import RowCutter
from normcli.columns.styles import PLAIN
from normcli.errors import Progress
from normcli.jobs.fitting.first_pass import blocks_of
from normcli.jobs.fitting.plan import Plan, make_plan
from normcli.jobs.norms.ranks_in_memory import group_matrices, rank_in_place
from normcli.jobs.norms.ranks_on_disk import LARGEST_EXACT, SeriesValues, ranks_on_disk
from normcli.limits import SIZES
from normcli.options import ReadOptions, Request
from normcli.scaling.blocks.output_columns import OutputColumns
from normcli.scaling.summaries.blocks import Run, into_blocks
from normcli.storage.scratch import Parked, ScratchFile
from normcli.tables.cells.keys import KeyIndex
from normcli.tables.contradictions import SchemaGuard
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.inference import with_second_attempt
from normcli.tables.list_columns import Numbers
from normcli.tables.rewrite import Rewrite, Scaled
from normcli.tables.schema import Schema
from normcli.tables.table import Data, Table, rereadable
from normcli.tables.table_pass import TablePass
from normcli.threads import in_order

_WHOLE_IN_A_FLOAT = 2.0**53  # from here on, neighbouring whole numbers share a float


class RankNorm(Rewrite):
    """Hands out ranks that are already known, in the order of the rows."""

    ordered = True
    fate_of_infinities = "); they rank as the least or the greatest"

    def __init__(
        self, table: Table, plan: Plan, columns: list[int], ranks: Iterator[Floats]
    ) -> None:
        """`ranks` are matrices with a line for each column of the plan. Only `columns` change."""
        output = OutputColumns(table.header, columns)
        super().__init__(table, plan.schema, output, keys=plan.keys, ignore=plan.ignore)
        self.columns = columns
        self._ranks = (run[np.isin(plan.positions, columns)] for run in ranks)

    def scale_in_order(self, batches: Iterator[Batch]) -> Iterator[tuple[Batch, Iterable[Scaled]]]:
        rows = RowCutter(self._ranks, lambda run: run.shape[1])
        for batch in batches:
            runs = [run[:, share] for run, share in rows.take(batch.frame.height)]
            ranks = np.hstack(runs or [np.empty((len(self.columns), 0))])
            values = np.asarray(batch.floats(self.columns))
            yield batch, [Scaled(self.columns, values, ranks)] if self.columns else []


@contextmanager
def rank_norm(
    data: Data, _: bool, request: Request, read: ReadOptions, progress: Progress | None
) -> Iterator[RankNorm]:
    """Rank the data, and open it again to be written."""
    with rereadable(data) as data, ScratchFile(in_memory=SIZES.rank_memory_bytes) as file:

        def park(is_second: bool) -> tuple[Plan, _ParkedValues]:
            with Table(data, read, progress=progress, is_second_attempt=is_second) as table:
                plan = make_plan(table, request)
                return plan, _ParkedValues(file, table, plan)

        plan, values = with_second_attempt(data, park)
        if huge := [plan.positions[line] for line in np.flatnonzero(values.huge)]:
            with Table(data, read) as raw:
                values.rank_on_disk(_remainders(raw, plan.schema, plan.positions, huge))
        elif values.fit_in_memory():
            values.rank_in_memory()
        else:
            values.rank_on_disk(repeat(None))
        # A column of nothing but markers such as NA may be one of text, and stays as it is.
        unproven = {plan.positions[line] for line in np.flatnonzero(~values.filled)}
        with Table(data, read, live=True, progress=progress) as again:
            columns = [c for c in plan.positions if not (again.is_text and c in unproven)]
            yield RankNorm(again, plan, columns, map(file.read, values.runs))


def _run_rows(columns: int) -> int:
    return max(1, SIZES.rank_run_values // columns)


class _ParkedValues:
    """The plan's columns of a whole table, in `runs` of rows. Ranks then take their place."""

    def __init__(self, file: ScratchFile, table: Table, plan: Plan) -> None:
        keys, width = KeyIndex(), len(plan.columns)
        self._file, self._width, self._sizes = file, width, np.zeros(1, np.intp)
        self.runs: list[Parked] = []  # each has a line for each column
        self._groups: list[Parked] = []  # of the rows of each run
        # The columns that have a value, and those with one that may be a rounded whole number.
        self.filled, self.huge = np.zeros((2, width), bool)

        guard = SchemaGuard(table, plan.schema, plan.ignore)
        other = [*plan.keys, *guard.columns]
        reading = TablePass(table, plan.schema, plan.positions, other).map(
            lambda batch: Numbers.of(table.lists, guard(batch), plan.positions, ())
        )

        def groups(batch: Batch) -> pl.Series:
            return keys.find_or_add(batch.keys(plan.keys), batch.frame.height)

        for block in blocks_of(reading, _run_rows(width), groups):
            values = block.strip(slice(None))
            self.runs.append(file.append(values))
            self._groups.append(file.append(block.groups))
            self._sizes = grown(self._sizes, len(keys.keys))
            np.add.at(self._sizes, block.groups, 1)
            largest = np.fmax(-np.fmin.reduce(values, 1), np.fmax.reduce(values, 1))
            self.filled |= ~np.isnan(largest)
            for line in np.flatnonzero(largest >= _WHOLE_IN_A_FLOAT):
                self.huge[line] |= _may_be_rounded(values[line]).any()

    def fit_in_memory(self) -> bool:
        """Whether there is room for one column, and for sorting its largest group."""
        return bool(self._sizes.sum() + 3 * self._sizes.max() <= SIZES.rank_column_values)

    def rank_in_memory(self) -> None:
        """Sort the rows by group once, and then each group's values, on several threads."""
        file, ends = self._file, np.cumsum([0, *(run.shape[1] for run in self.runs)])
        if not self.runs:
            return
        matrices = group_matrices(np.concatenate([file.read(region) for region in self._groups]))
        step = _run_rows(ends[-1])

        def rank(first: int) -> None:
            stop = min(first + step, self._width)
            pieces = [run.rows(first, stop) for run in self.runs]
            columns = np.full((stop - first, ends[-1] + 1), np.nan)
            for piece, top, bottom in zip(pieces, ends, ends[1:]):
                columns[:, top:bottom] = file.read(piece)
            for column in columns:
                rank_in_place(column, matrices)
            for piece, top, bottom in zip(pieces, ends, ends[1:]):
                file.write(piece, columns[:, top:bottom])

        memory = 4 * ends[-1] + 16 * self._sizes.max()
        list(in_order(rank, range(0, self._width, step), lambda _: memory))

    def rank_on_disk(self, remainders: Iterator[Floats | None]) -> None:
        """Each column within each group is a series. `remainders` has an entry for each run."""
        file, lines = self._file, np.arange(self._width)[:, None]
        series = (file.read(groups) * np.intp(self._width) + lines for groups in self._groups)
        runs = (
            SeriesValues(numbers.ravel(), file.read(run).ravel(), lost)
            for numbers, run, lost in zip(series, self.runs, remainders)
        )
        for ranks, run in zip(ranks_on_disk(runs), self.runs):
            file.write(run, ranks)


def _may_be_rounded(values: Floats) -> NDArray[np.bool_]:
    return (abs(values) >= _WHOLE_IN_A_FLOAT) & (abs(values) < LARGEST_EXACT)


def _remainders(
    table: Table, schema: Schema, columns: list[int], huge: list[int]
) -> Iterator[Floats]:
    """For each run, what the whole numbers in the `huge` columns lose by becoming floats."""

    def of_batch(batch: Batch) -> Floats:
        lost = np.zeros((len(columns), batch.frame.height))
        for column in huge:
            if (cells := batch.frame[slot(column)]).dtype.is_float():
                continue
            marks = batch.style if table.is_text else PLAIN
            digits = cells.cast(pl.String).str.strip_chars()
            digits = digits.str.replace(rf"[{marks.decimal}]0*$", "")
            digits = digits.str.replace_all(marks.thousands or " ", "", literal=True)
            whole = digits.cast(pl.Int128, strict=False)
            rounded = whole.cast(pl.Float64).cast(pl.Int128, strict=False)
            lost[columns.index(column)] = (whole - rounded).fill_null(0).cast(pl.Float64)
        return lost

    batches = (Run(of_batch(batch)) for batch in TablePass(table, schema, [], huge))
    for block in into_blocks(batches, _run_rows(len(columns))):
        yield block.strip(slice(None)).ravel()
