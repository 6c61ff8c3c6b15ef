"""Files, pipes or a frame as one table, read as checked batches."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, Self

import polars as pl

from normcli.columns.amounts import add_units
from normcli.columns.marks import MarkEvidence
from normcli.columns.names import Names, compare
from normcli.columns.numbers import NumberStyle
from normcli.errors import (
    MEND,
    PLACE,
    DataError,
    Finding,
    Hint,
    Place,
    counted,
    listed,
    option,
    quoted,
)
from normcli.formats.batch import Batch, Invalid, Kind, slot
from normcli.formats.opening import open_reader
from normcli.formats.reader import Loader, Reader
from normcli.options import ReadOptions
from normcli.storage.sources import Source
from normcli.tables.file_style import FileStyle, file_style
from normcli.tables.parsing import NumberParser
from normcli.threads import in_order

Data = Sequence[Source] | pl.DataFrame | pl.LazyFrame
# Called with the bytes read so far, and with their total where that is known.
Progress = Callable[[int, int | None], None]


@dataclass
class ReadLog:
    """The invalid cells, warnings, number marks and units that a pass has met without failing."""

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


class _Job(NamedTuple):
    number: int  # of the file
    reader: Reader
    style: FileStyle
    constants: dict[str, pl.Expr]  # the columns that come from the file's folders
    loader: Loader


class Table:
    """One or more inputs with the same columns. `first` is the reader of the first."""

    def __init__(
        self,
        sources: Data,
        options: ReadOptions,
        *,
        style: NumberStyle | None = None,
        marks: MarkEvidence | None = None,
        live: bool = False,
        progress: Progress | None = None,
        like: tuple[str, list[str]] | None = None,
    ) -> None:
        """`style` and `marks` are what training found out on numbers; `live` delivers rows early.

        `like` is the label and the columns of a larger table, of which this one is a share.
        """
        self.options, self._live, self._progress = options, live, progress
        self.log, self._marks = ReadLog(), marks or MarkEvidence()
        self._forgiven: set[int] = set()
        self.sources = sources if isinstance(sources, Sequence) else []
        first = sources[0] if isinstance(sources, Sequence) else sources
        self.first = open_reader(first, options, live)
        self.is_text, self._reader = self.first.is_text, self.first
        self._given_style, self._is_share = style, bool(like)
        self.first.fill_null_types(self.later_readers())
        folders = self._folder_columns(0, self.first)
        self.label, names = like or (self.first.label, [*self.first.names, *folders])
        self.names = Names(names)
        self.kinds: list[Kind] = self.first.kinds + ["other" for _ in folders]
        self._parser = NumberParser(self.names, options.na, {}, trained=False)
        self._first_style = file_style(self.first, [], options, style)
        self.first.style = self.first_style

    @property
    def first_style(self) -> NumberStyle:
        """The number style of the first file."""
        return self._first_style.style

    @property
    def style(self) -> NumberStyle | None:
        """The number style that serves a file that leaves its own in doubt."""
        given = self._given_style
        return given if given or self._is_share else self._first_style.lasting

    def expect_amounts(self, units: Mapping[int, str | None], trained: bool = False) -> None:
        """Read cells such as $1,200.00 in these columns. For None, the first unit will count.

        `trained` says that a stats file has chosen the columns. A unit that is known stays.
        """
        units = {column: self._parser.units.get(column) or x for column, x in units.items()}
        self._parser = self._parser._replace(units=units, trained=trained)
        if units:
            self._first_style = self._style_of(self.first, 0, self._given_style)
            self.first.style = self.first_style

    def _style_of(self, reader: Reader, number: int, usual: NumberStyle | None) -> FileStyle:
        at = self._positions([*reader.names, *self._folder_columns(number, reader)], reader.label)
        amounts = [at[column] for column in self._parser.units if at[column] < len(reader.names)]
        return file_style(reader, amounts, self.options, usual)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.first.close()

    @property
    def can_reread(self) -> bool:
        """Text is parsed once, and a lazy query need not give the same rows twice."""
        return bool(self.sources) and not self.is_text and not any(s.is_pipe for s in self.sources)

    def row_groups(self, source: Source) -> list[int]:
        """The sizes of the pieces in which a file can be read; none for text."""
        if not self.first.row_groups:
            return []
        with closing(open_reader(source, self.options, self._live)) as reader:
            return list(reader.row_groups)

    def later_readers(self) -> Iterator[Reader]:
        """A look ahead at the files after the first. A pipe is left out, since it opens once."""
        for source in self.sources[1:]:
            if not source.is_pipe:
                with closing(self._open_later(source)) as reader:
                    yield reader

    def _open_later(self, source: Source) -> Reader:
        reader = open_reader(source, self.options, self._live)
        if type(reader) is not type(self.first):
            reader.close()
            raise DataError(f"{reader.label} and {self.first.label} have different formats")
        reader.fill_null_types([self.first])
        return reader

    def _folder_columns(self, number: int, reader: Reader) -> dict[str, str | None]:
        """The columns that a file gets from its Hive folders, with their values."""
        folders = self.sources[number].partitions if self.sources else {}
        return {name: value for name, value in folders.items() if name not in reader.names}

    def _readers(self) -> Iterator[tuple[Reader, FileStyle]]:
        yield self.first, self._first_style
        for number, source in enumerate(self.sources[1:], 1):
            with closing(self._open_later(source)) as reader:
                yield reader, self._style_of(reader, number, self.style)

    def _positions(self, names: list[str], label: str) -> list[int]:
        """Where each of the table's columns stands in one of its files."""
        if names == self.names:
            return list(range(len(names)))
        positions, lacks, adds = compare(self.names, names)
        how = [f"{verb} {listed(odd)}" for verb, odd in [("lacks", lacks), ("adds", adds)] if odd]
        if how:
            raise DataError(
                f"{PLACE} has other columns than {self.label}: it {' and '.join(how)}",
                place=Place(label),
            )
        return positions

    def read(
        self,
        numeric: Sequence[int],
        other: Sequence[int] = (),
        *,
        lenient: Sequence[int] = (),
        inspect: Callable[[Batch], None] | None = None,
        prepare: Callable[[Reader, list[int]], None] | None = None,
    ) -> Generator[Batch, None, None]:
        """Batches with the `numeric` columns as floats and the `other` ones as they are.

        An invalid cell in a `lenient` column is only noted. `inspect` sees each batch on a
        worker thread, and `prepare` each file with the positions of the table's columns in it.
        """
        self._forgiven = set(lenient if self.options.on_invalid == "error" else [*numeric, *other])

        wanted, typed = {c: slot(c) for c in sorted({*numeric, *other})}, {*numeric} - {*lenient}

        def jobs() -> Iterator[_Job]:
            for number, (reader, style) in enumerate(self._readers()):
                folders = self._folder_columns(number, reader)
                at = self._positions([*reader.names, *folders], reader.label)
                if prepare:
                    prepare(reader, at)
                slots = {at[column]: name for column, name in wanted.items()}
                values = enumerate(folders.values(), len(reader.names))
                constants = {slots.pop(p): pl.lit(v, pl.String) for p, v in values if p in slots}
                as_text = reader.is_text and style.style.decimal == ","
                plain = set() if as_text else {at[column] for column in typed}
                for loader in reader.loaders(slots or {0: "unused"}, plain):
                    yield _Job(number, reader, style, constants, loader)

        def work(job: _Job) -> tuple[Reader, Batch, bool]:
            reader, batch = job.reader, job.loader.load()
            batch.file_number, batch.style = job.number, job.style.style
            batch.marks = job.style.evidence or batch.marks
            if job.constants:
                batch.frame = batch.frame.with_columns(**job.constants)
            if wanted and batch.frame.columns != [*wanted.values()]:
                batch.frame = batch.frame[[*wanted.values()]]  # a sink goes by position
            batch.frame = batch.frame.rechunk()
            parser = self._parser
            parser.parse(batch, numeric, reader.label)
            # Which unit a column has depends on the batches before this one.
            waits = any(unit and parser.units[c] is None for c, unit in batch.units.items())
            if inspect and not waits:
                inspect(batch)
            return reader, batch, waits

        sizes = [source.size for source in self.sources]
        done, total = 0, sum(size or 0 for size in sizes) if all(sizes) else None
        known = {self.names[column]: unit for column, unit in self._parser.units.items() if unit}
        self.log = ReadLog(marks=self._marks, units=known)
        results = in_order(work, jobs(), lambda job: job.loader.memory)
        with self._unchanged(), closing(results):
            for reader, batches in groupby(results, itemgetter(0)):
                self._reader, review = reader, reader.review()
                for _, batch, waited in batches:
                    if waited:
                        self._settle_units(batch, numeric, reader.label)
                        if inspect:
                            inspect(batch)
                    units = {self.names[column]: unit for column, unit in batch.units.items()}
                    add_units(self.log.units, units, self.label)
                    self.log.marks = self.log.marks.merge(batch.marks)
                    if batch.style.decimal == ",":
                        self.log.marks.require_agreement()
                    self.account(batch)
                    review.add(batch, numeric)
                    done += batch.size
                    if self._progress:
                        self._progress(done, total)
                    yield batch
                # Names that a stats file or an earlier file has are names, whatever they are like.
                is_known = self._parser.trained or reader is not self.first
                self.log.findings += [
                    found
                    for found in review.findings()
                    if not (is_known and found.code == "header")
                ]
        self.log.marks.require_agreement()

    def _settle_units(self, batch: Batch, numeric: Sequence[int], label: str) -> None:
        """Keep the first unit of each column, and parse again a batch that took another."""
        units = {c: unit or batch.units.get(c) or unit for c, unit in self._parser.units.items()}
        self._parser = self._parser._replace(units=units)
        if any(unit and unit != units[column] for column, unit in batch.units.items()):
            batch.frame, batch.invalid = batch.text, []
            self._parser.parse(batch, numeric, label)

    def account(self, batch: Batch) -> None:
        """Fail on the invalid cells noted since the last call, or count them if they may pass."""
        for cells in sorted(batch.invalid, key=lambda cells: cells.row):
            if cells.column not in self._forgiven:
                raise self.refusal(cells)
            self.log.add(cells)
        batch.invalid.clear()

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        """Around a pass. A file that changed under it is also the true cause of any bad row."""
        try:
            yield
        except DataError:
            for source in self.sources:
                source.require_unchanged()
            raise
        for source in self.sources:
            source.require_unchanged()

    def refusal(self, cells: Invalid) -> DataError:
        """The error for a column's first invalid cell."""
        cell = (cells.cell or "").strip()
        way_out, mend = cells.remedy, {}
        if cell and (hint := self.hint(cells.place)):
            way_out, mend = hint.text, dict(hint.mend)
        elif cell and cell in self.names:
            way_out = "it is a column's name: if the header is repeated here, delete that line"
        else:
            if not way_out:
                way_out, mend = f"if it marks a missing value, pass {MEND}", {"na": [cell]}
            if cells.may_blank:
                way_out += f", or pass {option('on_invalid', 'missing')} to blank such cells"
            if cell and not self._parser.trained and cells.column not in self._parser.units:
                leave = option("exclude", [self.names[cells.column]])
                way_out += f", or leave the column out with {leave}"
        message = f"{PLACE}, column {quoted(self.names[cells.column])}: {cells.problem}; {way_out}"
        return DataError(message, place=cells.place, mend=mend)

    def hint(self, place: Place | None = None) -> Hint | None:
        """The layout options that would explain text at this place, or (None) the names."""
        return (self._reader if place and place.source != self.label else self.first).hint_at(place)

    def findings(self) -> list[Finding]:
        """Warnings on what the last pass skipped, dropped or blanked."""
        blanked = [
            Finding(
                "invalid",
                f"invalid ({counted(cells.count, 'cell')} blanked); the first is at "
                f"{PLACE}: {cells.problem}",
                self.names[column],
                place=cells.place,
            )
            for column, cells in sorted(self.log.invalid.items())
        ]
        skipped = [name for source in self.sources for name in source.skipped]
        message = (
            f"skipped-files ({counted(len(skipped), 'file')} in a format that normcli does not "
            f"read: {listed(skipped)}); convert to CSV or Parquet what belongs to the table"
        )
        return [Finding("skipped-files", message)] * bool(skipped) + self.log.findings + blanked
