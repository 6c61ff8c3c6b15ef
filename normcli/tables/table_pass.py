"""One pass over a table's files: their batches in order, parsed and checked."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import polars as pl

from normcli.errors import MEND, Contradiction, DataError
from normcli.scaling.blocks.invalid import Invalid
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.formats.reader import Loaded, Loader, Reader
from normcli.tables.list_columns import with_positions
from normcli.tables.parsing import NumberParser, Parsed
from normcli.tables.read_log import ReadLog
from normcli.tables.schema import Schema
from normcli.tables.table import Table, TableFile
from normcli.threads import in_order

T = TypeVar("T")


class _Job(NamedTuple):
    file: TableFile
    of_folders: dict[str, list[str | None]]  # such columns by slot, with a value for each file
    loader: Loader


class Read(NamedTuple):
    """What a worker thread has made of some rows."""

    reader: Reader
    loaded: Loaded  # with all the rows, parsed, which the file's review sees
    chosen: Parsed  # the rows that the pass gives
    result: Any = None  # of the caller's work on those


class TablePass:
    """Gives batches with the `numeric` columns as floats, and the `other` ones as they are.

    A column that is both stays as it came in a batch's `text`. A numeric position of a list stays
    inside its list. It can be run once, and `log` has what it has found.
    """

    def __init__(
        self,
        table: Table,
        schema: Schema,
        numeric: Sequence[int],
        other: Sequence[int] = (),
        log: ReadLog | None = None,
        prepare: Callable[[TableFile], None] | None = None,
    ) -> None:
        """`prepare` sees each file before its rows are read."""
        self.table, self.log = table, log or table.new_log(schema)
        self._schema, self._prepare = schema, prepare
        self._numeric = table.lists.split(numeric)[0]
        self._parser = NumberParser(table.names, table.options.na, schema, self._numeric)
        self._positions = [column for column in other if column in table.lists.by_position]
        read = {*map(table.lists.source, [*numeric, *other])}
        self._slots = {column: slot(column) for column in sorted(read)}
        self._typed = {*self._numeric} - {*other}

    def __iter__(self) -> Iterator[Batch]:
        return self.map(lambda batch: batch)

    def map(self, work: Callable[[Batch], T]) -> Generator[T, None, None]:
        """The result of `work` on each batch, in order. It runs on several threads."""
        with closing(self.reads(work)) as reads:
            for read in reads:
                self.report(read.chosen, read.reader)
                yield read.result

    def reads(self, work: Callable[[Batch], Any] | None) -> Generator[Read, None, None]:
        """The batches in order. Each file is reviewed as a whole once its last one has gone by."""
        table, log = self.table, self.log
        sizes = [source.size for source in table.sources]
        done, total = 0, sum(size or 0 for size in sizes) if all(sizes) else None
        reads = in_order(
            lambda job: self._read(job, work), self._jobs(), lambda job: job.loader.memory
        )
        with self._requiring_unchanged_files(), closing(reads):
            for reader, of_file in groupby(reads, attrgetter("reader")):
                review = reader.review()
                for read in of_file:
                    log.add_marks(read.loaded.marks, read.loaded.batch.style)
                    review.add(read.loaded, self._numeric)
                    done += read.loaded.size
                    if table.progress:
                        table.progress(done, total)
                    yield read
                # Names that a stats file or an earlier file has are names, whatever they are like.
                is_known = self._schema.is_trained or reader is not table.first
                log.findings += [f for f in review.findings() if f.code != "header" or not is_known]
        log.marks.require_agreement()

    def _jobs(self) -> Iterator[_Job]:
        for file in self.table.files(self._schema):
            if self._prepare:
                self._prepare(file)
            reader, at = file.reader, file.positions
            slots = {at[column]: name for column, name in self._slots.items()}
            values = enumerate(file.folders.values(), len(reader.names))
            of_folders = {slots.pop(place): each for place, each in values if place in slots}
            reader.decimal_mark = file.style.style.decimal
            typed = {at[column] for column in self._typed}
            for loader in reader.loaders(slots or {0: "unused"}, typed):
                yield _Job(file, of_folders, loader)

    def _read(self, job: _Job, work: Callable[[Batch], Any] | None) -> Read:
        """Runs on a worker thread."""
        loaded, file, names = job.loader.load(), job.file, [*self._slots.values()]
        frame = loaded.batch.frame
        for name, values in job.of_folders.items():
            files = loaded.batch.file_numbers()
            frame = frame.hstack([pl.Series(name, values, pl.String).gather(files)])
        if names and frame.columns != names:
            frame = frame[names]  # a sink goes by position
        batch = replace(
            loaded.batch, frame=frame.rechunk(), file_number=file.number, style=file.style.style
        )
        batch = with_positions(batch, self.table.lists, self._positions)
        parsed = self._parser.parse(batch, file.reader.label)
        loaded = loaded._replace(batch=parsed.batch, marks=file.style.evidence or loaded.marks)
        chosen = self.choose(parsed)
        try:
            return Read(file.reader, loaded, chosen, work(chosen.batch) if work else None)
        except DataError as error:
            if isinstance(error, Contradiction) or not (chosen.invalid and self.log.invalid.stops):
                raise
            return Read(file.reader, loaded, chosen)  # a cell that is no number is reported first

    def choose(self, parsed: Parsed) -> Parsed:
        """The rows of a batch that this pass gives."""
        return parsed

    def narrowed(self, parsed: Parsed, mask: pl.Series) -> Parsed:
        """Some rows of a batch, with notes on their invalid cells alone."""
        batch = parsed.batch.filter(mask)
        if not parsed.invalid:
            return parsed._replace(batch=batch)
        return self._parser.parse(replace(batch, frame=batch.text), self.table.label)

    def report(self, parsed: Parsed, reader: Reader) -> None:
        """Fail on a batch's first cell that is no number, or count them if they may pass."""
        self.log.units |= {self.table.names[column]: unit for column, unit in parsed.units.items()}
        if parsed.invalid and self.log.invalid.stops:
            raise self._refusal(min(parsed.invalid, key=attrgetter("order")), reader)
        self.log.invalid.add(parsed.invalid)

    def _refusal(self, cells: Invalid, reader: Reader) -> DataError:
        """The error for a cell that is no number, which the file's layout may explain."""
        cell, refusal = cells.cell.strip(), self.log.invalid.refusal
        if hint := reader.hint_at(cells.place):
            return refusal(cells, hint.text, hint.mend)
        if cell in self.table.names:
            return refusal(
                cells, "it is a column's name: if the header is repeated here, delete that line"
            )
        if cells.remedy:
            return refusal(cells)
        marker = replace(cells, remedy=f"if it marks a missing value, pass {MEND}")
        return refusal(marker, mend={"na": [cell]})

    @contextmanager
    def _requiring_unchanged_files(self) -> Iterator[None]:
        """A file that changed under the pass is also the true cause of any bad row."""
        try:
            yield
        except DataError:
            for source in self.table.sources:
                source.require_unchanged()
            raise
        for source in self.table.sources:
            source.require_unchanged()
