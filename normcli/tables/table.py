"""Files, pipes or a frame as one table, read as checked batches."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from normcli.columns import numbers
from normcli.columns.marks import MarkEvidence, find_style, flagged_style
from normcli.columns.names import match
from normcli.columns.numbers import NumberStyle
from normcli.errors import DataError, Finding, counted, listed, quoted
from normcli.formats.batch import Batch, Invalid, Kind, Reader, slot
from normcli.formats.csv.empty_rows import EmptyRowCounter
from normcli.formats.csv.reader import CsvReader
from normcli.formats.csv.totals import Totals
from normcli.formats.frames.reader import FrameReader
from normcli.limits import MOST_COLUMNS
from normcli.options import ReadOptions
from normcli.storage.sources import Source, format_of
from normcli.storage.streams import Opened
from normcli.threads import in_order

# Called with the bytes read so far, and with their total where that is known.
Progress = Callable[[int, int | None], None]


@dataclass
class ReadLog:
    """What reading has noticed and let pass."""

    invalid: dict[int, Invalid] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    marks: MarkEvidence = field(default_factory=MarkEvidence)

    def add(self, cells: Invalid) -> None:
        first = self.invalid.get(cells.column)
        self.invalid[cells.column] = (
            replace(first, count=first.count + cells.count) if first else cells
        )

    def merge(self, other: "ReadLog") -> "ReadLog":
        for cells in other.invalid.values():
            self.add(cells)
        self.findings += other.findings
        self.marks = self.marks.merge(other.marks)
        return self


class Table:
    def __init__(
        self,
        sources: Sequence[Source] | pl.DataFrame | pl.LazyFrame,
        options: ReadOptions,
        *,
        style: NumberStyle | None = None,
        marks: MarkEvidence | None = None,
        live: bool = False,
        progress: Progress | None = None,
        like: tuple[str, list[str]] | None = None,
    ) -> None:
        """`style` settles numbers that a file leaves in doubt; `live` delivers rows early.

        `like` is the label and the columns of a larger table, of which this one is a share.
        """
        self.options, self.style, self._live, self._progress = options, style, live, progress
        self.log = ReadLog()
        self._marks = marks or MarkEvidence()
        self._forgiven: set[int] = set()
        self.sources: Sequence[Source] = []
        self.first: Reader
        if isinstance(sources, pl.DataFrame | pl.LazyFrame):
            self.first = self._checked(FrameReader(sources))
        else:
            self.sources = sources
            self.first = self._open(sources[0])
        if not like and not style:
            self.style = flagged_style(options)
            if isinstance(self.first, CsvReader):
                style, separator = self.first.notable_style, self.first.dialect.separator
                self.style = style and replace(style, separator=separator)
        added = self._added(self.first, self.sources[0]) if self.sources else {}
        self.label, self.names = like or (self.first.label, [*self.first.names, *added])
        self.kinds: list[Kind] = self.first.kinds + ["other" for _ in added]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.first.close()

    @property
    def is_text(self) -> bool:
        return isinstance(self.first, CsvReader)

    def hinted(self, message: str) -> str:
        """An error, with a word on the header where a title above it would explain the error."""
        hint = self.first.hint if isinstance(self.first, CsvReader) else ""
        return f"{message}.{hint}" if hint else message

    @property
    def can_reread(self) -> bool:
        """Text is parsed once, and a lazy query need not give the same rows twice."""
        return bool(self.sources) and not self.is_text and not any(s.is_pipe for s in self.sources)

    def row_groups(self, source: Source) -> list[int]:
        """The sizes of the pieces in which a file can be read; none for text."""
        if self.is_text:
            return []
        with closing(self._open(source)) as part:
            return list(getattr(part, "group_rows", []))

    def _open(self, source: Source) -> Reader:
        opened = Opened(source)
        try:
            if not opened.start:
                raise DataError(f"{source.label}: the file is empty")
            sniffed = "parquet" if opened.start.startswith(b"PAR1\x15") else None
            form = self.options.format or sniffed or format_of(source.path)
            if form == "parquet":
                from normcli.formats.parquet.reader import ParquetReader

                return self._checked(ParquetReader(opened))
            separator = self.options.separator or ("\t" if self.options.format == "tsv" else None)
            return self._checked(CsvReader(opened, self.options, separator, self.style, self._live))
        except BaseException:
            opened.close()
            raise

    def _checked(self, part: Reader) -> Reader:
        if not isinstance(part, CsvReader):
            style = flagged_style(self.options)
            texts = [column for column, kind in enumerate(part.kinds) if kind == "text"]
            if self.style and texts and not style:
                style = (
                    find_style(part.head(texts).frame, self.options, self.style)[0] or self.style
                )
            part.style = style or numbers.PLAIN
        if len(part.names) > MOST_COLUMNS:
            raise DataError(f"{part.label}: more than {MOST_COLUMNS:,} columns, which is the limit")
        if twice := [name for name, count in Counter(part.names).items() if count > 1]:
            line, hint = "", ""
            if isinstance(part, CsvReader):
                line = f", line {part.header_line}"
                hint = part.hint or " If this row is data, pass --no-header"
            raise DataError(
                f"{part.label}{line}: duplicate column name: {listed(twice)}; "
                f"give each column a name of its own.{hint}"
            )
        return part

    @staticmethod
    def _added(part: Reader, source: Source) -> dict[str, str | None]:
        return {key: value for key, value in source.partitions.items() if key not in part.names}

    def _parts(self) -> Iterator[tuple[Reader, dict[str, str | None]]]:
        yield self.first, self._added(self.first, self.sources[0]) if self.sources else {}
        for source in self.sources[1:]:
            with closing(self._open(source)) as part:
                if type(part) is not type(self.first):
                    raise DataError(f"{part.label} and {self.label} have different formats")
                yield part, self._added(part, source)

    def _positions(self, names: list[str], label: str) -> list[int]:
        """Where each of the table's columns stands in one of its files."""
        found = match(self.names, names)
        lacks = [name for name, position in zip(self.names, found) if position is None]
        adds = [names[position] for position in sorted(set(range(len(names))) - set(found))]
        if lacks or adds:
            how = [
                f"{verb} {listed(some)}"
                for verb, some in [("lacks", lacks), ("adds", adds)]
                if some
            ]
            raise DataError(f"{label} has other columns than {self.label}: it {' and '.join(how)}")
        return [position for position in found if position is not None]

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
        self._forgiven = set(lenient if self.options.on_invalid == "error" else numeric)

        order = [slot(column) for column in sorted({*numeric, *other})]

        def loaders() -> Iterator[tuple[int, Reader, dict[str, str | None], Callable[[], Batch]]]:
            for index, (part, added) in enumerate(self._parts()):
                names = [*part.names, *added]
                at = self._positions(names, part.label)
                if prepare:
                    prepare(part, at)
                slots = {at[column]: slot(column) for column in sorted({*numeric, *other})}
                constant = {slots.pop(p): added[names[p]] for p in list(slots) if names[p] in added}
                typed = {at[column] for column in set(numeric) - set(lenient)}
                for load in part.loaders(slots or {0: "unused"}, typed):
                    yield index, part, constant, load

        def work(job: tuple[int, Reader, dict[str, str | None], Callable[[], Batch]]) -> Batch:
            index, part, constant, load = job
            batch = load()
            batch.part, batch.style = index, part.style
            if constant:
                keys = {name: pl.lit(value, pl.String) for name, value in constant.items()}
                batch.frame = batch.frame.with_columns(**keys)
            if order and batch.frame.columns != order:
                batch.frame = batch.frame.select(order)  # a sink goes by position
            self._parse_numbers(batch, numeric, part.label)
            if inspect:
                inspect(batch)
            return batch

        sizes = [source.size for source in self.sources]
        total = sum(size or 0 for size in sizes) if all(sizes) else None
        done, part, totals, empty = 0, 0, Totals(numeric), EmptyRowCounter()
        self.log = ReadLog(marks=self._marks)
        with self._unchanged(), closing(in_order(work, loaders())) as batches:
            for batch in batches:
                self.log.marks = self.log.marks.merge(batch.marks)
                if batch.style.decimal == ",":
                    self.log.marks.require_agreement()
                self.account(batch)
                if batch.part != part:
                    self.log.findings += totals.findings() + empty.findings()
                    part, totals, empty = batch.part, Totals(numeric), EmptyRowCounter()
                if self.is_text:
                    totals.add(batch)
                    empty.add(batch.frame.height, batch.empty_rows)
                done += batch.size
                if self._progress:
                    self._progress(done, total)
                yield batch
        self.log.marks.require_agreement()
        self.log.findings += totals.findings() + empty.findings()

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

    def _parse_numbers(self, batch: Batch, numeric: Sequence[int], label: str) -> None:
        batch.text = batch.frame
        na, parsed = self.options.na, []
        markers = numbers.placeholders(na, batch.style) if na else pl.Series()
        for column in numeric:
            values = batch.frame.get_column(slot(column))
            if (dtype := values.dtype) == pl.Float64 and not na:
                continue
            if dtype in (pl.String, pl.Categorical, pl.Enum):
                cells = values.cast(pl.String)
                values, bad = numbers.parse(cells, batch.style, na)
                if len(bad):
                    batch.note(
                        column, bad, "is not a number", numbers.remedy(cells[bad[0]], batch.style)
                    )
            elif not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
                raise DataError(
                    f"{label}: column {quoted(self.names[column])} has the type {dtype}, "
                    "which cannot be scaled"
                )
            values = values.cast(pl.Float64)
            if len(markers):
                held = markers.cast(dtype).cast(pl.Float64) if dtype.is_float() else markers
                values = values.set(values.is_in(held.implode()).fill_null(False), None)
            parsed.append(values)
        if parsed:
            batch.put(parsed)

    def refusal(self, cells: Invalid) -> DataError:
        remedy = cells.remedy or "if it marks a missing value, name it with --na"
        return DataError(
            self.hinted(
                f"{cells.place}, column {quoted(self.names[cells.column])}: {cells.problem}; "
                f"{remedy}, or pass --on-invalid missing to blank such cells"
            )
        )

    def findings(self) -> list[Finding]:
        blanked = [
            Finding(
                "invalid",
                f"invalid ({counted(cells.count, 'cell')} blanked); the first is at "
                f"{cells.place}: {cells.problem}",
                self.names[column],
            )
            for column, cells in sorted(self.log.invalid.items())
        ]
        return [*self.log.findings, *blanked]
