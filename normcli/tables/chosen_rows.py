"""A table of which only some rows are seen: those that meet conditions, or the first ones."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import reduce
from typing import Any, TypeVar

import numpy as np
import polars as pl

from normcli.columns.names import nearest
from normcli.columns.styles import NumberStyle
from normcli.errors import DataError, Finding, Place, UsageError, option, quoted
from normcli.limits import SIZES
from normcli.options import ReadOptions
from normcli.options.rows import Condition, count_first
from normcli.tables.cells.cell_text import as_text
from normcli.tables.conditions import RowTest
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.parsing import Parsed
from normcli.tables.schema import Schema
from normcli.tables.small_batches import join
from normcli.tables.table import Data, Table
from normcli.tables.table_pass import Read, TablePass

T = TypeVar("T")

_ENOUGH_TO_JUDGE = 100  # rows, by which a column is told to be numeric
_VALUES_SHOWN = 5


def open_chosen(
    sources: Data,
    options: ReadOptions,
    where: Sequence[str] = (),
    first: int | str | None = None,
    **more: Any,
) -> Table:
    """A table of the rows that `where` and `first` choose, or of all. `more` goes to `Table`."""
    if where or first:
        return ChosenRows(sources, options, where, first, **more)
    return Table(sources, options, **more)


class ChosenRows(Table):
    """The `first` of the rows that meet all of `where`.

    Unless `first` is a count and stands alone, the sources must be such as can be opened twice.
    """

    def __init__(
        self,
        sources: Data,
        options: ReadOptions,
        where: Sequence[str] = (),
        first: int | str | None = None,
        **more: Any,
    ) -> None:
        super().__init__(sources, options, **more)
        self._where = where
        self.limit: int | None = None
        try:
            self.tests = list(map(self._test, where))
            self.lists.require_one_per_row((test.column for test in self.tests), "where")
            self.limit = None if first is None else count_first(first, self._count)
        except BaseException:
            self.first.close()
            raise
        self.fixed = {test.column for test in self.tests if test.condition.operator == "="}

    def _test(self, text: str) -> RowTest:
        """Of the ways to split a condition, the first that names a column counts."""
        splits = Condition.splits(text)
        for condition in splits:
            if (column := self.names.find(condition.column)) is not None:
                return RowTest(condition, column, self.options.na)
        name = splits[0].column
        raise UsageError(
            f"{option('where')}: no column {quoted(name)}; {nearest(name, self.names)}"
        )

    def reopened(self) -> "ChosenRows":
        return ChosenRows(
            self.data, self.options, self._where, self.limit, lists=self.lists.lengths
        )

    @contextmanager
    def _another_look(
        self, columns: Sequence[int], where: Sequence[str]
    ) -> Iterator[Iterator[Batch]]:
        """A pass of its own over the rows that meet some conditions."""
        with (
            ChosenRows(self.data, self.options, where, lists=self.lists.lengths) as table,
            closing(
                pass_over(table, table.plain_schema(), [], columns).map(lambda batch: batch)
            ) as batches,
        ):
            yield batches

    def _count(self) -> int:
        with self._another_look([], self._where) as batches:
            return sum(batch.frame.height for batch in batches)

    def mask(self, batch: Batch) -> pl.Series:
        """Which rows of a batch meet the conditions."""
        every = np.ones(batch.frame.height, bool)
        return pl.Series(reduce(np.logical_and, (test(batch) for test in self.tests), every))

    def head(self, columns: Sequence[int], style: NumberStyle, full: bool = False) -> Batch:
        """The first chosen rows, which may have to be looked for beyond the first file's head."""
        columns = sorted({*columns, *(test.column for test in self.tests)})
        most = min(self.limit or SIZES.head_rows, SIZES.head_rows)
        if max(map(self.lists.source, columns)) < len(self.first.names):
            head = super().head(columns, style)
            head = head.filter(self.mask(head))
            if head.frame.height >= min(_ENOUGH_TO_JUDGE, most) or not self.tests:
                return head.slice(0, most)
        found: list[Batch] = []
        with self._another_look(columns, self._where) as batches:
            for batch in batches:
                if batch.frame.height and batch.frame.schema == (found or [batch])[0].frame.schema:
                    found.append(batch.slice(0, most))
                if sum(one.frame.height for one in found) >= _ENOUGH_TO_JUDGE:
                    break
        if not found:
            raise self.no_rows()
        return join(found).slice(0, most)

    def in_memory(self, columns: Sequence[int]) -> None:
        return None

    def no_rows(self) -> DataError:
        """The error for a choice of no rows. It shows some values that the columns have."""
        if not self.tests:
            return super().no_rows()
        with self._another_look([test.column for test in self.tests], ()) as batches:
            batch = next((batch for batch in batches if batch.frame.height), None)
        if batch is None:
            return super().no_rows()
        tests = [test for test in self.tests if not test(batch).any()] or self.tests
        seen = []
        for column in dict.fromkeys(test.column for test in tests):
            values = as_text(batch.text[slot(column)]).fill_null("").unique(maintain_order=True)
            some = ", ".join(map(quoted, values[:_VALUES_SHOWN]))
            seen.append(
                f"{quoted(self.names[column])} has {some}{', ...' * (len(values) > _VALUES_SHOWN)}"
            )
        where = option("where", list(self._where))
        return DataError(f"{self.label}: no row meets {where}; {'; '.join(seen)}")


def pass_over(
    table: Table, schema: Schema, numeric: Sequence[int], other: Sequence[int] = ()
) -> TablePass:
    """A `TablePass` over the rows of a table, or over those that it has chosen."""
    if isinstance(table, ChosenRows):
        return _ChosenPass(table, schema, numeric, other)
    return TablePass(table, schema, numeric, other)


class _ChosenPass(TablePass):
    """A pass that reads and reviews all rows, but gives and checks only the chosen ones."""

    def __init__(
        self, table: ChosenRows, schema: Schema, numeric: Sequence[int], other: Sequence[int]
    ) -> None:
        super().__init__(table, schema, numeric, [*other, *(test.column for test in table.tests)])
        self._mask, self._limit = table.mask, table.limit

    def choose(self, parsed: Parsed) -> Parsed:
        return self.narrowed(parsed, self._mask(parsed.batch))

    def map(self, work: Callable[[Batch], T]) -> Generator[T, None, None]:
        last_rows: dict[str, Place] = {}  # of each file
        last_chosen: set[Place] = set()  # in each batch, of each file
        # Which rows lie beyond a limit is known only in order, so the work has to wait for that.
        with closing(self._up_to(self._limit) if self._limit else self.reads(work)) as reads:
            for reader, loaded, chosen, result in reads:
                last_rows |= {place.source: place for place in _file_ends(loaded.batch)}
                last_chosen.update(_file_ends(chosen.batch))
                result = work(chosen.batch) if self._limit else result
                self.report(chosen, reader)
                yield result
        ends_chosen = {file for file, place in last_rows.items() if place in last_chosen}
        self.log.findings = [f for f in self.log.findings if _concerns_chosen(f, ends_chosen)]

    def _up_to(self, limit: int) -> Generator[Read, None, None]:
        """The batches, until so many rows have been chosen."""
        with closing(self.reads(None)) as reads:
            for read in reads:
                height = read.chosen.batch.frame.height
                if height > limit:
                    yield read._replace(
                        chosen=self.narrowed(read.chosen, pl.Series(np.arange(height) < limit))
                    )
                    self._review_cut_short(read)
                    return
                limit -= height
                yield read

    def _review_cut_short(self, last: Read) -> None:
        """Find what can be told of files of which not all rows have been read."""
        review = last.reader.review()
        if last.loaded.batch.file_offsets is not None:  # small files that were joined come whole
            review.add(last.loaded, self._numeric)
            self.log.findings += review.findings()
        elif last.reader is self.table.first:
            self.log.findings += [found for found in review.findings() if found.code == "header"]


def _file_ends(batch: Batch) -> list[Place]:
    """The place of the last row that a batch has of each file."""
    if not batch.frame.height:
        return []
    ends = (
        [] if batch.file_offsets is None else np.flatnonzero(np.diff(batch.file_offsets)).tolist()
    )
    return [batch.place(row) for row in [*ends, batch.frame.height - 1]]


def _concerns_chosen(finding: Finding, ends_chosen: set[str]) -> bool:
    """Whether a finding bears on the chosen rows, given the files whose last row is among them."""
    if finding.code in ("totals", "notes") and finding.place:
        return finding.place.source in ends_chosen
    return finding.code != "empty-rows"
