"""Files, pipes or a frame as one table, read as checked batches."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, Self

import polars as pl

from normcli.columns.marks import MarkEvidence
from normcli.columns.names import Names, compare
from normcli.columns.numbers import NumberStyle
from normcli.errors import DataError, Finding, counted, listed, option, quoted
from normcli.formats.batch import Batch, Invalid, Kind, slot
from normcli.formats.opening import open_reader
from normcli.formats.reader import Loader, Reader
from normcli.options import ReadOptions
from normcli.storage.sources import Source
from normcli.tables.parsing import parse_numbers
from normcli.threads import in_order

Data = Sequence[Source] | pl.DataFrame | pl.LazyFrame
# Called with the bytes read so far, and with their total where that is known.
Progress = Callable[[int, int | None], None]


@dataclass
class ReadLog:
    """The invalid cells, warnings and number marks that a pass has met without failing."""

    invalid: dict[int, Invalid] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    marks: MarkEvidence = field(default_factory=MarkEvidence)

    def add(self, cells: Invalid) -> None:
        if first := self.invalid.get(cells.column):
            cells = replace(first, count=first.count + cells.count)
        self.invalid[cells.column] = cells

    def merge(self, other: "ReadLog") -> None:
        for cells in other.invalid.values():
            self.add(cells)
        self.findings += other.findings
        self.marks = self.marks.merge(other.marks)


class _Job(NamedTuple):
    number: int  # of the file
    reader: Reader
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
        self.first = open_reader(first, options, style, live)
        self.is_text = self.first.is_text
        self.style = style if style or like else self.first.style_to_keep
        folders = self._folder_columns(0, self.first)
        self.label, names = like or (self.first.label, [*self.first.names, *folders])
        self.names = Names(names)
        self.kinds: list[Kind] = self.first.kinds + ["other" for _ in folders]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.first.close()

    def hinted(self, message: str) -> str:
        """An error, with a word on the header where a title above it would explain the error."""
        return f"{message}.{self.first.hint}" if self.first.hint else message

    @property
    def can_reread(self) -> bool:
        """Text is parsed once, and a lazy query need not give the same rows twice."""
        return bool(self.sources) and not self.is_text and not any(s.is_pipe for s in self.sources)

    def row_groups(self, source: Source) -> list[int]:
        """The sizes of the pieces in which a file can be read; none for text."""
        if self.is_text:
            return []
        with closing(open_reader(source, self.options, self.style, self._live)) as reader:
            return list(reader.row_groups)

    def _folder_columns(self, number: int, reader: Reader) -> dict[str, str | None]:
        """The columns that a file gets from its Hive folders, with their values."""
        folders = self.sources[number].partitions if self.sources else {}
        return {name: value for name, value in folders.items() if name not in reader.names}

    def _readers(self) -> Iterator[Reader]:
        yield self.first
        for source in self.sources[1:]:
            with closing(open_reader(source, self.options, self.style, self._live)) as reader:
                if type(reader) is not type(self.first):
                    raise DataError(f"{reader.label} and {self.label} have different formats")
                yield reader

    def _positions(self, names: list[str], label: str) -> list[int]:
        """Where each of the table's columns stands in one of its files."""
        if names == self.names:
            return list(range(len(names)))
        positions, lacks, adds = compare(self.names, names)
        how = [f"{verb} {listed(odd)}" for verb, odd in [("lacks", lacks), ("adds", adds)] if odd]
        if how:
            raise DataError(f"{label} has other columns than {self.label}: it {' and '.join(how)}")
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
            for number, reader in enumerate(self._readers()):
                folders = self._folder_columns(number, reader)
                at = self._positions([*reader.names, *folders], reader.label)
                if prepare:
                    prepare(reader, at)
                slots = {at[column]: name for column, name in wanted.items()}
                values = enumerate(folders.values(), len(reader.names))
                constants = {slots.pop(p): pl.lit(v, pl.String) for p, v in values if p in slots}
                for loader in reader.loaders(slots or {0: "unused"}, {at[c] for c in typed}):
                    yield _Job(number, reader, constants, loader)

        def work(job: _Job) -> tuple[Reader, Batch]:
            reader, batch = job.reader, job.loader.load()
            batch.file_number, batch.style = job.number, reader.style
            if job.constants:
                batch.frame = batch.frame.with_columns(**job.constants)
            if wanted and batch.frame.columns != [*wanted.values()]:
                batch.frame = batch.frame[[*wanted.values()]]  # a sink goes by position
            batch.frame = batch.frame.rechunk()
            parse_numbers(batch, numeric, self.options.na, self.names, reader.label)
            if inspect:
                inspect(batch)
            return reader, batch

        sizes = [source.size for source in self.sources]
        done, total = 0, sum(size or 0 for size in sizes) if all(sizes) else None
        self.log = ReadLog(marks=self._marks)
        results = in_order(work, jobs(), lambda job: job.loader.memory)
        with self._unchanged(), closing(results):
            for reader, batches in groupby(results, itemgetter(0)):
                for _, batch in batches:
                    self.log.marks = self.log.marks.merge(batch.marks)
                    if batch.style.decimal == ",":
                        self.log.marks.require_agreement()
                    self.account(batch)
                    reader.observe(batch, numeric)
                    done += batch.size
                    if self._progress:
                        self._progress(done, total)
                    yield batch
                self.log.findings += reader.findings()
        self.log.marks.require_agreement()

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
        remedy = cells.remedy or f"if it marks a missing value, name it with {option('na')}"
        message = (
            f"{cells.place}, column {quoted(self.names[cells.column])}: {cells.problem}; "
            f"{remedy}, or pass {option('on_invalid', 'missing')} to blank such cells"
        )
        return DataError(self.hinted(message))

    def findings(self) -> list[Finding]:
        """Warnings on what the last pass skipped, dropped or blanked."""
        blanked = [
            Finding(
                "invalid",
                f"invalid ({counted(cells.count, 'cell')} blanked); the first is at "
                f"{cells.place}: {cells.problem}",
                self.names[column],
            )
            for column, cells in sorted(self.log.invalid.items())
        ]
        skipped = [name for source in self.sources for name in source.skipped]
        message = (
            f"skipped-files ({counted(len(skipped), 'file')} in a format that normcli does not "
            f"read: {listed(skipped)}); convert to CSV or Parquet what belongs to the table"
        )
        return [Finding("skipped-files", message)] * bool(skipped) + self.log.findings + blanked
