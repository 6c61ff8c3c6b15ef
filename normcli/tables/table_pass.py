"""One pass over a table: its batches in order, parsed and checked, and what it met on the way."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from normcli.columns.amounts import add_units
from normcli.columns.marks import MarkEvidence
from normcli.errors import DataError, Finding
from normcli.formats.batch import Batch, Invalid, slot
from normcli.formats.reader import Loader, Reader
from normcli.tables.file_style import FileStyle
from normcli.tables.parsing import NumberParser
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
        add_units(self.units, other.units, "the parts of the input disagree")

    def without(self, columns: Collection[int]) -> "ReadLog":
        """The log without the invalid cells of some columns that have proved to be text."""
        return replace(self, invalid={c: x for c, x in self.invalid.items() if c not in columns})


class _Job(NamedTuple):
    number: int  # of the file
    reader: Reader
    style: FileStyle
    constants: dict[str, pl.Expr]  # the columns that come from the file's folders
    loader: Loader


class _Parsed(NamedTuple):
    reader: Reader
    batch: Batch
    waits: bool  # it met a unit, and which one counts depends on the batches before it


class TablePass:
    """Iterates once over the batches that `Table.read` describes. `log` has what it has found."""

    def __init__(
        self,
        table: "Table",
        numeric: Sequence[int],
        other: Sequence[int],
        lenient: Sequence[int],
        weights: int | None,
        inspect: Callable[[Batch], None] | None,
        prepare: Callable[[Reader, list[int]], None] | None,
    ) -> None:
        self._measured, numeric = numeric, [*numeric, *([] if weights is None else [weights])]
        self._table, self._parser, self._numeric = table, table.parser, numeric
        self._inspect, self._prepare = inspect or (lambda batch: None), prepare
        self._columns = {*numeric, *other}
        read = {*map(table.lists.source, self._columns), *table.lists.nested}
        self._slots = {column: slot(column) for column in sorted(read)}
        self._typed = {*numeric} - {*lenient} - {*other} - {*table.lists.by_position}
        self._forgiven = {*(lenient if table.options.on_invalid == "error" else self._columns)}
        units = {table.names[column]: unit for column, unit in table.parser.units.items() if unit}
        self.log = ReadLog(marks=table.trained_marks, units=units)

    def __iter__(self) -> Generator[Batch, None, None]:
        table, log = self._table, self.log
        sizes = [source.size for source in table.sources]
        done, total = 0, sum(size or 0 for size in sizes) if all(sizes) else None
        results = in_order(self._parse, self._jobs(), lambda job: job.loader.memory)
        with self._requiring_unchanged_files(), closing(results):
            for reader, of_file in groupby(results, attrgetter("reader")):
                review = reader.review()
                for parsed in of_file:
                    review.add(batch := self._checked(parsed), self._numeric)
                    done += batch.size
                    if table.progress:
                        table.progress(done, total)
                    yield batch
                # Names that a stats file or an earlier file has are names, whatever they are like.
                is_known = self._parser.trained or reader is not table.first
                log.findings += [f for f in review.findings() if f.code != "header" or not is_known]
        log.marks.require_agreement()

    def _jobs(self) -> Iterator[_Job]:
        for number, reader, style, at, folders in self._table.files():
            if self._prepare:
                self._prepare(reader, at)
            slots = {at[column]: name for column, name in self._slots.items()}
            values = enumerate(folders.values(), len(reader.names))
            constants = {slots.pop(p): pl.lit(v, pl.String) for p, v in values if p in slots}
            as_text = reader.is_text and style.style.decimal == ","
            typed = set() if as_text else {at[column] for column in self._typed}
            for loader in reader.loaders(slots or {0: "unused"}, typed):
                yield _Job(number, reader, style, constants, loader)

    def _parse(self, job: _Job) -> _Parsed:
        """Runs on a worker thread."""
        batch, parser, names = job.loader.load(), self._parser, [*self._slots.values()]
        batch.file_number, batch.style = job.number, job.style.style
        batch.marks = job.style.evidence or batch.marks
        if job.constants:
            batch.frame = batch.frame.with_columns(**job.constants)
        if names and batch.frame.columns != names:
            batch.frame = batch.frame[names]  # a sink goes by position
        batch.frame = batch.frame.rechunk()
        batch = self._table.lists.unfold(batch, self._columns)
        self._parse_numbers(batch, parser, job.reader.label)
        waits = any(unit and parser.units[column] is None for column, unit in batch.units.items())
        if not waits:
            self._inspect(batch)
        return _Parsed(job.reader, batch, waits)

    def _parse_numbers(self, batch: Batch, parser: NumberParser, label: str) -> None:
        """Make the numbers of the batch's frame from its cells, which become its `text`."""
        cells, batch.invalid = batch.frame, []
        batch.frame = self._table.lists.blank_padding(cells, self._measured)
        parser.parse(batch, self._numeric, label)
        batch.text = cells

    def _checked(self, parsed: _Parsed) -> Batch:
        """A batch whose units, marks and invalid cells have been set beside the earlier ones."""
        (reader, batch, waits), table, log = parsed, self._table, self.log
        if waits:
            self._settle_units(batch, reader.label)
            self._inspect(batch)
        units = {table.names[column]: unit for column, unit in batch.units.items()}
        add_units(log.units, units, table.label)
        log.marks = log.marks.merge(batch.marks)
        if batch.style.decimal == ",":
            log.marks.require_agreement()
        self.check_invalid_cells(batch, reader)
        return batch

    def _settle_units(self, batch: Batch, label: str) -> None:
        """Keep the first unit of each column, and parse again a batch that took another."""
        units = {c: unit or batch.units.get(c) or unit for c, unit in self._parser.units.items()}
        self._parser = self._parser._replace(units=units)
        if any(unit and unit != units[column] for column, unit in batch.units.items()):
            batch.frame = batch.text
            self._parse_numbers(batch, self._parser, label)

    def check_invalid_cells(self, batch: Batch, reader: Reader | None = None) -> None:
        """Fail on the invalid cells noted since the last call, or count them if they may pass."""
        for cells in sorted(batch.invalid, key=lambda cells: cells.row):
            if cells.column not in self._forgiven:
                raise self._table.refusal(cells, reader)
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
