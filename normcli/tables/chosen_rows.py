"""A table of which only some rows are seen: those that meet conditions, or the first ones."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from normcli.columns.cell_text import as_text
from normcli.columns.names import nearest
from normcli.errors import DataError, Finding, UsageError, option, quoted
from normcli.formats.batch import Batch, slot
from normcli.formats.reader import Reader
from normcli.limits import SIZES
from normcli.options import ReadOptions
from normcli.options.rows import Condition, count_first
from normcli.tables.conditions import RowTest
from normcli.tables.list_columns import input_rows
from normcli.tables.small_batches import join
from normcli.tables.table import Data, Table
from normcli.tables.table_pass import TablePass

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

    joins_files = False

    def __init__(
        self,
        sources: Data,
        options: ReadOptions,
        where: Sequence[str] = (),
        first: int | str | None = None,
        **more: Any,
    ) -> None:
        super().__init__(sources, options, **more)
        self._data, self._where = sources, where
        self._heads: dict[tuple[int, ...], Batch] = {}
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

    @contextmanager
    def _another_look(
        self, columns: Sequence[int], where: Sequence[str]
    ) -> Iterator[Iterator[Batch]]:
        """A pass that leaves this table's own place in the copy of a pipe as it was."""
        copies = [source.copy.fileno() for source in self.sources if source.copy]
        places = [os.lseek(copy, 0, os.SEEK_CUR) for copy in copies]
        table = ChosenRows(self._data, self.options, where, lists=self.lists.lengths)
        with table, closing(iter(_ChosenPass(table, [], columns))) as batches:
            yield batches
        for copy, place in zip(copies, places):
            os.lseek(copy, place, os.SEEK_SET)

    def _count(self) -> int:
        with self._another_look([], self._where) as batches:
            return sum(int(input_rows(batch.frame).max(initial=-1)) + 1 for batch in batches)

    def mask(self, batch: Batch) -> pl.Series:
        """Which rows of a batch meet the conditions."""
        every = np.ones(batch.frame.height, bool)
        return pl.Series(reduce(np.logical_and, (test(batch) for test in self.tests), every))

    def head(self, columns: Sequence[int]) -> Batch:
        """The first chosen rows, which may have to be looked for beyond the first file's head."""
        if self.is_text:  # every cell of a row is read anyway
            columns = range(len(self.first.names))
        key = tuple(sorted({*columns, *(test.column for test in self.tests)}))
        if key not in self._heads:
            self._heads[key] = self._find_head(key).slice(0, self.limit or SIZES.head_rows)
        return self._heads[key]

    def _find_head(self, columns: Sequence[int]) -> Batch:
        if max(map(self.lists.source, columns)) < len(self.first.names):
            head = super().head(columns).slice(0, SIZES.head_rows)
            head.text = head.frame
            head.style = self.first_style
            head = head.filter(self.mask(head))
            if head.frame.height >= min(_ENOUGH_TO_JUDGE, self.limit or np.inf) or not self.tests:
                return head
        found: list[Batch] = []
        with self._another_look(columns, self._where) as batches:
            for batch in batches:
                if batch.frame.height and batch.frame.schema == (found or [batch])[0].frame.schema:
                    found.append(batch.slice(0, SIZES.head_rows))
                if sum(one.frame.height for one in found) >= _ENOUGH_TO_JUDGE:
                    break
        if not found:
            raise self.no_rows()
        return join(found).slice(0, SIZES.head_rows)

    def read(
        self,
        numeric: Sequence[int],
        other: Sequence[int] = (),
        *,
        lenient: Sequence[int] = (),
        weights: int | None = None,
        inspect: Callable[[Batch], None] | None = None,
        prepare: Callable[[Reader, list[int]], None] | None = None,
    ) -> TablePass:
        return _ChosenPass(self, numeric, other, lenient, weights, inspect)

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


class _ChosenPass(TablePass):
    """A pass that reads and reviews all rows, but gives and checks only the chosen ones."""

    def __init__(
        self,
        table: ChosenRows,
        numeric: Sequence[int],
        other: Sequence[int],
        lenient: Sequence[int] = (),
        weights: int | None = None,
        inspect: Callable[[Batch], None] | None = None,
    ) -> None:
        consulted = [*other, *(test.column for test in table.tests)]
        super().__init__(table, numeric, consulted, lenient, weights, self._choose, None)
        self._chosen, self._inspect_chosen = table, inspect

    def _choose(self, batch: Batch) -> None:
        """Runs on a worker thread. The chosen rows travel as the `output` of the whole batch."""
        mask = self._chosen.mask(batch)
        batch.output = self._narrowed(batch, mask), bool(len(mask) and mask[-1])
        batch.invalid = []

    def _narrowed(self, batch: Batch, mask: pl.Series) -> Batch:
        """Some rows of a batch, with notes on their invalid cells alone."""
        some = batch.filter(mask)
        if batch.invalid:
            some.frame = some.text
            self._parse_numbers(some, self._parser, self._table.label)
        return some

    def __iter__(self) -> Generator[Batch, None, None]:
        table, log, rows = self._chosen, self.log, 0
        ends_chosen: dict[str, bool] = {}  # by file
        with closing(super().__iter__()) as batches:
            for whole in batches:
                batch, is_last_chosen = whole.output
                if whole.frame.height:
                    ends_chosen[whole.place(0).source] = is_last_chosen
                is_beyond = False
                if table.limit is not None:
                    counts = rows + 1 + input_rows(batch.frame)
                    rows = int(counts.max(initial=rows))
                    if is_beyond := rows > table.limit:
                        batch = self._narrowed(batch, pl.Series(counts <= table.limit))
                if self._inspect_chosen:
                    self._inspect_chosen(batch)
                self.check_invalid_cells(batch)
                yield batch
                if is_beyond:
                    break
        if is_beyond and not whole.file_number:  # the file's review was cut short
            log.findings += [f for f in table.first.review().findings() if f.code == "header"]
        log.findings = [f for f in log.findings if _concerns_chosen(f, ends_chosen)]


def _concerns_chosen(finding: Finding, ends_chosen: dict[str, bool]) -> bool:
    """Whether a finding bears on the chosen rows, given the files whose last row is among them."""
    if finding.code in ("totals", "notes") and finding.place:
        return ends_chosen[finding.place.source]
    return finding.code != "empty-rows"
