"""Rolling normalization as a change to a table."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from normcli.arrays import Floats, Indices, grown, strip_slices
from normcli.columns.key_values import describe
from normcli.errors import Finding, counted, option, printable, quoted
from normcli.jobs.fitting.plan import Plan
from normcli.jobs.norms.rolling.buffers import WindowBuffers
from normcli.jobs.norms.rolling.quartiles import WindowQuartiles
from normcli.jobs.norms.rolling.running import KINDS, LARGEST
from normcli.jobs.norms.rolling.segments import GroupedRows
from normcli.jobs.norms.rolling.several_series import FILE, RecentRows
from normcli.jobs.norms.rolling.sorting import ROW, sorted_by_time, take_rows
from normcli.jobs.norms.rolling.time_cells import TimeCells
from normcli.jobs.norms.rolling.time_order import TimeOrder
from normcli.jobs.norms.rolling.trailing import Expanding, Job, TrailingStatistics, Window
from normcli.options.norms import RollingOptions
from normcli.scaling.blocks.extremes import ValueRange
from normcli.scaling.blocks.output_columns import Added, OutputColumns
from normcli.tables.cells.keys import KeyIndex
from normcli.tables.cells.times import read_times
from normcli.tables.formats.batch import Batch
from normcli.tables.formats.opening import has_rows
from normcli.tables.rewrite import Rewrite, Scaled
from normcli.tables.table import Table
from normcli.tables.time_columns import TIME_NAME, plain_name
from normcli.threads import mapped


class _Results(NamedTuple):
    rows: Indices
    values: list[Floats]  # the scaled ones, and perhaps the centres and scales; columns by rows
    no_spread: Indices  # how many rows of each column had none


class RollingNorm(Rewrite):
    """Scales each row by the past of its group, which is all that it keeps."""

    ordered = True

    def __init__(
        self, table: Table, plan: Plan, times: TimeCells | None, options: RollingOptions
    ) -> None:
        self.columns, self.options = plan.positions, options
        self.added = [
            Added(f"{column.name}_{part}", column.position)
            for column in (plan.columns if options.keep_scale else ())
            for part in ("center", "scale")
        ]
        output = OutputColumns(table.header, self.columns, added=self.added)
        super().__init__(table, plan.schema, output, keys=plan.keys, ignore=plan.ignore)
        self.groups = KeyIndex()
        self.rows = np.zeros(0, np.intp)  # of each group so far
        self.filled = np.zeros(len(self.columns), bool)  # the columns that have had a value
        self.buffers = WindowBuffers(options.window or 0, len(self.columns))
        self.trailing = _trailing(options, self.buffers, plan.together)
        self.earlier: dict[int, ValueRange] = {}  # of each column, in a state file
        self._no_spread = np.zeros(len(self.columns), np.intp)
        self.replaced: str | None = None  # the file that the output will take the place of
        self._has_rows = self._has_values = self._has_results = False
        self.time_order = self._guard(times) if times else None
        if options.sort or options.skip_done:
            self.source_rows = []

    def _guard(self, times: TimeCells) -> TimeOrder:
        names = self.table.names
        recent = RecentRows(names, {*self.keys, *times.columns}, self.columns)
        self.consulted = [*times.columns, *(c for c in recent.columns if c not in self.columns)]
        by = [names[column] for column in self.keys]
        return TimeOrder(times, recent, names, by, self._of_group, self.ignore)

    def _of_group(self, group: int) -> str:
        return f" of {describe(self.groups.keys[group])}" if self.keys else ""

    def scale_in_order(self, batches: Iterator[Batch]) -> Iterator[tuple[Batch, Iterable[Scaled]]]:
        if order := self.time_order:
            batches = _with_origins(batches)
            if self.options.sort:
                batches = sorted_by_time(batches, order.cells, self.ignore)
        for batch in batches:
            groups = np.zeros(0, np.intp)
            if height := batch.frame.height:
                groups = self.groups.find_or_add(batch.keys(self.keys), height).to_numpy()
                if order and not (new := order.admit(batch, groups, self.options.skip_done)).all():
                    batch, groups = take_rows(batch, np.flatnonzero(new)), groups[new]
                if self.source_rows is not None and not self.table.sources:
                    self.source_rows += [batch.frame[ROW].to_numpy()]
            yield batch, self._scale_next(batch, groups)
        if order:
            order.conclude()

    def _scale_next(self, batch: Batch, groups: Indices) -> list[Scaled]:
        given, finite = self._values(batch)
        results = np.empty((3 if self.added else 1, *given.shape))
        if len(groups):
            self._has_rows = True
            self.rows = grown(self.rows, len(self.groups.keys))
            grouped = GroupedRows(groups, self.rows)
            by_group = finite.take(grouped.order, axis=1, mode="clip") if self.keys else finite
            self._gather(self.advance(grouped, by_group), grouped.order, results)
        if not self._has_results:
            self._has_values |= not np.isnan(finite).all()
            self._has_results = not np.isnan(results[0]).all()
        scaled, *scales = results
        if finite is not given:
            np.copyto(scaled, given, where=np.isinf(given))
        # A row with too short a past is missing, which is no fault of its value.
        before = (
            np.where(np.isnan(scaled), np.nan, given) if np.isnan(scaled.min(initial=0)) else given
        )
        first, count = len(self.table.names), len(self.added)
        return [Scaled(self.columns, before, scaled)] + [
            Scaled(range(first + at, first + count, 2), part, part)
            for at, part in enumerate(scales)
        ]

    def _values(self, batch: Batch) -> tuple[Floats, Floats]:
        """A batch's values, and the same with NaN for the infinite ones."""
        x = finite = np.ascontiguousarray(batch.floats(self.columns))
        if x.size and max(-np.fmin.reduce(x, None), np.fmax.reduce(x, None)) > LARGEST:
            huge = np.isfinite(x) & (abs(x) > LARGEST)
            problem = f"is beyond {LARGEST:g}, the limit of norm rolling", "divide the column first"
            rows = {column: np.flatnonzero(cells) for column, cells in zip(self.columns, huge)}
            self.tally.invalid.add(
                [batch.origin.invalid(c, rows[c], *problem) for c in rows if len(rows[c])]
            )
            x = np.where(huge, np.nan, x)
            finite = np.where(np.isinf(x), np.nan, x)
        if not self.filled.all():
            self.filled |= ~np.isnan(x).all(axis=1)
        return x, finite

    def advance(self, grouped: GroupedRows, x: Floats) -> list[_Results]:
        """Scale finite values that are sorted by group, and add them to their groups' past."""
        results: list[_Results] = []
        for jobs in self.trailing.rounds(grouped, x):
            results += mapped(self._finish, jobs)
        self.rows[grouped.groups] = grouped.after
        return results

    @np.errstate(all="ignore")
    def _finish(self, job: Job) -> _Results:
        rows, values, (count, anchor, offset, scale) = job()
        no_spread = np.zeros(len(values), np.intp)
        if (flat := scale == 0).any():
            scale = scale + flat
            flat &= (count >= max(2, self.options.min_rows)) & (rows >= 0) & ~np.isnan(values)
            no_spread = flat.reshape(len(values), -1).sum(axis=1)
        if (early := count < self.options.min_rows).any():
            anchor, scale = np.where(early, np.nan, anchor), np.where(early, np.nan, scale)
        scaled = values - anchor
        scaled += offset
        scaled /= scale
        parts = [scaled, anchor - offset, scale] if self.added else [scaled]
        return _Results(rows.ravel(), [part.reshape(len(values), -1) for part in parts], no_spread)

    def _gather(self, tiles: list[_Results], order: Indices, results: Floats) -> None:
        """Put the tiles' values into `results`, in the order of the rows."""
        rows = np.concatenate([tile.rows for tile in tiles])
        places = np.empty(len(order) + 1, np.intp)  # the last one takes the padding
        places[np.append(order, -1)[rows]] = np.arange(len(rows))
        for part, result in enumerate(results):
            for which in strip_slices(*result.shape):
                values = np.hstack([tile.values[part][which] for tile in tiles])
                values.take(places[:-1], axis=1, out=result[which], mode="clip")
        self._no_spread += np.sum([tile.no_spread for tile in tiles], axis=0)

    def findings(self) -> list[Finding]:
        code = "zero-iqr" if self.options.method == "robust" else "constant"
        more, too_short = option("window" if self.options.window else "min_rows"), []
        for at in np.flatnonzero(self._no_spread).tolist():
            name, rows = self.table.names[self.columns[at]], counted(self._no_spread[at], "row")
            message = (
                f"{code} (no spread in the past of {rows}); those are centred and not scaled, "
                f"raise {more} or pass {option('exclude', [name])}"
            )
            too_short.append(Finding(code, message, name))
        if self._has_values and not self._has_results:
            most, least = (
                counted(self.rows.max(), "row"),
                option("min_rows", self.options.min_rows),
            )
            longest = "the longest group" if self.keys else "the series"
            message = (
                f"all-missing (no row has the earlier values that {least} asks for; {longest} "
                f"has {most}); give more rows, or lower {option('min_rows')}"
            )
            too_short.append(Finding("all-missing", message))
        codes = self.tally.extremes.missing_codes(
            self.table.names, lambda at: self.earlier.get(at, ValueRange())
        )
        return (
            self.tally.findings(self.fate_of_infinities)
            + codes
            + too_short
            + list(self._lost_rows())
            + ([] if self.time_order else list(self._unread_times()))
        )

    def _lost_rows(self) -> Iterator[Finding]:
        if not self._has_rows and self.replaced and has_rows(self.replaced, self.table.options):
            message = (
                f"no-rows (this run has no new row, and would empty {printable(self.replaced)}); "
                f"if that is this input's result, it is done, and else name another "
                f"{option('output')}"
            )
            yield Finding("no-rows", message, level="stop")

    def _unread_times(self) -> Iterator[Finding]:
        """A warning for each column under a name such as `date` that has digits, but no time."""
        for name, field in zip(self.table.names, self.schema.fields):
            cells = field.evidence
            if (
                cells
                and cells.labels
                and cells.first_text
                and TIME_NAME.fullmatch(plain_name(name))
            ):
                _, cell = cells.first_text
                if read_times(pl.Series([cell])).kind[0] < 0:
                    message = (
                        f"unread-time ({quoted(cell)} was not read as a time, so the order of the "
                        "rows is unchecked); write it as in 2024-01-31 09:30"
                    )
                    yield Finding("unread-time", message, name)


def _with_origins(batches: Iterator[Batch]) -> Iterator[Batch]:
    """The batches, with the columns `FILE` and `ROW`, which stay with a row wherever it moves."""
    top = 0
    for batch in batches:
        rows = top + np.arange(batch.frame.height)
        top += len(rows)
        yield batch.with_columns([pl.Series(FILE, batch.file_numbers()), pl.Series(ROW, rows)])


def _trailing(
    options: RollingOptions, buffers: WindowBuffers, together: list[list[int]]
) -> TrailingStatistics:
    shared = together, options.include_current
    if not options.window:
        return Expanding(KINDS[options.method], options.halflife, *shared)
    if options.method == "robust":
        return WindowQuartiles(buffers, *shared)
    return Window(KINDS[options.method], buffers, *shared)
