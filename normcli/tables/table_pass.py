"""One pass over a table: its batches in order, parsed and checked, and what it met on the way."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from normcli.columns.marks import MarkEvidence
from normcli.errors import DataError, Finding
from normcli.formats.batch import Batch, Invalid, slot
from normcli.formats.reader import Loader, Reader
from normcli.tables.file_style import FileStyle
from normcli.tables.parsing import NumberParser
from normcli.tables.schema import Schema
from normcli.threads import in_order

if TYPE_CHECKING:
    from normcli.tables.table import Table


@dataclass
class ReadLog:
    """The invalid cells, findings, number marks and units that a pass has met without failing."""

    invalid: dict[int, Invalid] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    marks: MarkEvidence = field(default_factory=MarkEvidence)
    units: dict[str, str] = field(default_factory=dict)  # of the columns that held amounts

    def add(self, cells: Invalid) -> None:
        if first := self.invalid.get(cells.column):
            cells = replace(first, count=first.count + cells.count)
        self.invalid[cells.column] = cells

    def merge(self, other: "ReadLog") -> None:
        for cells in other.invalid.values():
            self.add(cells)
        self.findings += other.findings
        self.marks = self.marks.merge(other.marks)
        self.units |= other.units


class _Job(NamedTuple):
    number: int  # of the file
    reader: Reader
    style: FileStyle
    constants: dict[str, pl.Expr]  # the columns that come from the file's folders
    loader: Loader


class ReadBatch(NamedTuple):
    """What a worker thread makes of some rows."""

    reader: Reader
    whole: Batch  # all the rows, which the file's review sees
    given: Batch  # those of them that the pass gives


class TablePass:
    """Iterates once over the batches that `Table.read` describes. `log` has what it has found."""

    def __init__(
        self,
        table: "Table",
        schema: Schema,
        numeric: Sequence[int],
        other: Sequence[int],
        weights: int | None,
        inspect: Callable[[Batch], None] | None,
        prepare: Callable[[Reader, list[int]], None] | None,
    ) -> None:
        self._measured, numeric = numeric, [*numeric, *([] if weights is None else [weights])]
        self._table, self._schema, self._numeric = table, schema, numeric
        self._parser = NumberParser(table.names, table.options.na, schema)
        self._inspect, self._prepare = inspect or (lambda batch: None), prepare
        self._columns = {*numeric, *other}
        read = {*map(table.lists.source, self._columns), *table.lists.nested}
        self._slots = {column: slot(column) for column in sorted(read)}
        self._typed = {*numeric} - {*other} - {*table.lists.by_position}
        self.log = ReadLog(marks=schema.marks)

    def __iter__(self) -> Generator[Batch, None, None]:
        with closing(self._reviewed()) as results:
            for reader, _, batch in results:
                self.check_invalid_cells(batch, reader)
                yield batch

    def _reviewed(self) -> Generator[ReadBatch, None, None]:
        """The batches in order. Each file is reviewed as a whole once its last one has gone by."""
        table, log = self._table, self.log
        sizes = [source.size for source in table.sources]
        done, total = 0, sum(size or 0 for size in sizes) if all(sizes) else None
        results = in_order(self._parse, self._jobs(), lambda job: job.loader.memory)
        with self._requiring_unchanged_files(), closing(results):
            for reader, of_file in groupby(results, attrgetter("reader")):
                review = reader.review()
                for result in of_file:
                    self._note_style(result.whole)
                    review.add(result.whole, self._numeric)
                    done += result.whole.size
                    if table.progress:
                        table.progress(done, total)
                    yield result
                # Names that a stats file or an earlier file has are names, whatever they are like.
                is_known = self._schema.is_trained or reader is not table.first
                log.findings += [f for f in review.findings() if f.code != "header" or not is_known]
        log.marks.require_agreement()

    def _jobs(self) -> Iterator[_Job]:
        for number, reader, style, at, folders in self._table.files(self._schema):
            if self._prepare:
                self._prepare(reader, at)
            slots = {at[column]: name for column, name in self._slots.items()}
            values = enumerate(folders.values(), len(reader.names))
            constants = {slots.pop(p): pl.lit(v, pl.String) for p, v in values if p in slots}
            as_text = reader.is_text and style.style.decimal == ","
            typed = set() if as_text else {at[column] for column in self._typed}
            for loader in reader.loaders(slots or {0: "unused"}, typed):
                yield _Job(number, reader, style, constants, loader)

    def _parse(self, job: _Job) -> ReadBatch:
        """Runs on a worker thread."""
        batch, names = job.loader.load(), [*self._slots.values()]
        batch.file_number, batch.style = job.number, job.style.style
        batch.marks = job.style.evidence or batch.marks
        if job.constants:
            batch.frame = batch.frame.with_columns(**job.constants)
        if names and batch.frame.columns != names:
            batch.frame = batch.frame[names]  # a sink goes by position
        batch.frame = batch.frame.rechunk()
        batch = self._table.lists.unfold(batch, self._columns)
        self._parse_numbers(batch, job.reader.label)
        given = self._select(batch)
        self._inspect(given)
        return ReadBatch(job.reader, batch, given)

    def _select(self, batch: Batch) -> Batch:
        """The rows of a batch that this pass gives."""
        return batch

    def _parse_numbers(self, batch: Batch, label: str) -> None:
        """Make the numbers of the batch's frame from its cells, which become its `text`."""
        cells, batch.invalid = batch.frame, []
        batch.frame = self._table.lists.blank_padding(cells, self._measured)
        self._parser.parse(batch, self._numeric, label)
        batch.text = cells

    def _note_style(self, batch: Batch) -> None:
        """Set a batch's units and marks beside those of the earlier ones."""
        self.log.units |= {self._table.names[column]: unit for column, unit in batch.units.items()}
        self.log.marks = self.log.marks.merge(batch.marks)
        if batch.style.decimal == ",":
            self.log.marks.require_agreement()

    def check_invalid_cells(self, batch: Batch, reader: Reader | None = None) -> None:
        """Fail on the invalid cells noted since the last call, or count them if they may pass."""
        for cells in sorted(batch.invalid, key=lambda cells: cells.row):
            if self._table.options.on_invalid == "error":
                raise self._table.refusal(self._schema, cells, reader)
            self.log.add(cells)
        batch.invalid.clear()

    @contextmanager
    def _requiring_unchanged_files(self) -> Iterator[None]:
        """A file that changed under the pass is also the true cause of any bad row."""
        try:
            yield
        except DataError:
            for source in self._table.sources:
                source.require_unchanged()
            raise
        for source in self._table.sources:
            source.require_unchanged()
