"""Files, pipes or a frame as one table, read as checked batches."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple, Self

import polars as pl

from normcli.arrays import Columns
from normcli.batching import gather
from normcli.columns.lists import ListColumns
from normcli.columns.names import compare, difference, require_usable
from normcli.columns.styles import PLAIN, NumberStyle
from normcli.errors import (
    PLACE,
    DataError,
    Finding,
    Hint,
    Place,
    Progress,
)
from normcli.limits import SIZES
from normcli.options import ReadOptions
from normcli.scaling.blocks.invalid import InvalidCells
from normcli.scaling.blocks.output_columns import Header
from normcli.storage.sources import Source, skipped_findings
from normcli.tables.file_style import FileStyle, file_style
from normcli.tables.formats.batch import Batch, Kind
from normcli.tables.formats.frames.matrix import Matrix
from normcli.tables.formats.opening import open_reader
from normcli.tables.formats.reader import Reader
from normcli.tables.list_columns import NO_LISTS, WantedLists, find_lists, with_positions
from normcli.tables.read_log import ReadLog
from normcli.tables.schema import Schema

Data = Sequence[Source] | pl.DataFrame | pl.LazyFrame | Matrix


class TableFile(NamedTuple):
    """One open file of a table, or several small ones from this `number` on."""

    number: int
    reader: Reader
    style: FileStyle
    positions: list[int]  # of the table's columns, among its own and those from its folders
    folders: dict[str, list[str | None]]  # the columns from Hive folders, with each file's value


class Outline(NamedTuple):
    """What a share of a table, such as a worker reads, takes from the whole."""

    label: str
    names: list[str]  # without the positions of lists
    lists: ListColumns


class Table:
    """One or more inputs with the same columns. `first` is the reader of the first."""

    fixed: Collection[int] = ()  # columns that have one value in all the rows that are read

    def __init__(
        self,
        sources: Data,
        options: ReadOptions,
        *,
        live: bool = False,
        progress: Progress | None = None,
        lists: WantedLists = NO_LISTS,
        like: Outline | None = None,
        is_second_attempt: bool = False,
        expected: Collection[str] = (),
    ) -> None:
        """A `live` table delivers rows early. The positions of the `lists` become columns.

        `like` describes a larger table, of which this one is a share. Columns that are
        `expected` are looked for in all the rows, if the first ones lack them and may do so.
        """
        self.data, self.options, self.is_live, self.progress = sources, options, live, progress
        self.is_second_attempt, self._is_share = is_second_attempt, bool(like)
        self.sources = sources if isinstance(sources, Sequence) else []
        first = sources[0] if isinstance(sources, Sequence) else sources
        self.first = open_reader(first, options, live)
        self.is_text, self.declared = self.first.is_text, self.first.declared
        self.first.adopt_types(self.later_readers())
        self.expected = expected
        if is_second_attempt or not set(self.first.names).issuperset(expected):
            self.first.survey(filter(Source.keep_for_rereading, self.sources))
        folders = self._folder_columns([0], self.first)
        names = [*self.first.names, *folders]
        self.outline = like or Outline(
            self.first.label,
            names,
            find_lists(self.first, lists, len(names), partial(self.later_readers, 0)),
        )
        self.label, names, self.lists = self.outline
        self.header = Header.of(self.label, names, self.lists, self.hint)
        self.names = self.header.names
        if self.lists.names:
            require_usable(self.names, self.label)
        self.kinds: list[Kind] = self.first.kinds + ["other" for _ in folders]
        self.kinds += ["float" for _ in self.lists.names]

    def reopened(self) -> "Table":
        """Another table of the same rows, since text can be passed over only once."""
        return Table(self.data, self.options, lists=self.lists.lengths)

    def stored(self, columns: Iterable[int]) -> list[int]:
        """Those of the columns that the first file itself holds."""
        return [column for column in columns if column < len(self.first.names)]

    def plain_schema(self) -> Schema:
        """A schema by which cells can be read before it is known what the columns are."""
        return Schema.of_cells(len(self.names), file_style(self.first, [], self.options, None))

    def _file(self, reader: Reader, number: int, schema: Schema) -> TableFile:
        folders = self._folder_columns([number], reader)
        at = self._positions([*reader.names, *folders], reader.label)
        style = schema.first_file
        if number or self._is_share:
            amounts = [at[column] for column in schema.units if at[column] < len(reader.names)]
            style = file_style(reader, amounts, self.options, schema.usual_style)
        return TableFile(number, reader, style, at, folders)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.first.close()

    @property
    def can_reread(self) -> bool:
        """Text is parsed once, and a lazy query need not give the same rows twice."""
        return self.is_on_disk and not self.first.reads_once

    @property
    def is_on_disk(self) -> bool:
        return bool(self.sources) and not any(one.is_pipe for one in self.sources)

    def row_groups(self, source: Source) -> list[int]:
        """The sizes of the pieces in which a file can be read; none for text."""
        if not self.first.row_groups:
            return []
        with closing(open_reader(source, self.options, self.is_live)) as reader:
            return list(reader.row_groups)

    def later_readers(self, start: int = 1) -> Iterator[Reader]:
        """A look ahead at the files from this number on. A pipe is left out: it opens once."""
        for source in self.sources[start:]:
            if source.copy or not source.is_pipe:
                with closing(self._open_later(source)) as reader:
                    yield reader

    def _open_later(self, source: Source) -> Reader:
        reader = open_reader(source, self.options, self.is_live)
        if type(reader) is not type(self.first):
            reader.close()
            raise DataError(f"{reader.label} and {self.first.label} have different formats")
        reader.adopt_types([self.first])
        return reader

    def _folder_columns(self, numbers: list[int], reader: Reader) -> dict[str, list[str | None]]:
        """The columns that some files get from their Hive folders, with a value for each file."""
        keys = self.sources[numbers[0]].partitions if self.sources else {}
        new = (name for name in keys if name not in reader.names)
        return {name: [self.sources[number].partitions[name] for number in numbers] for name in new}

    def files(self, schema: Schema) -> Iterator[TableFile]:
        """Each file in turn. The later ones are open only until the next is asked for."""
        yield (first := self._file(self.first, 0, schema))
        for numbers in self._runs_of_files(schema):
            run = [self.sources[number] for number in numbers]
            if len(run) > 1 and (reader := self.first.joined(run)):
                folders = self._folder_columns(numbers, reader)
                at = self._positions([*reader.names, *folders], reader.label)
                yield TableFile(numbers[0], reader, first.style, at, folders)
                continue
            for number, source in zip(numbers, run):
                with closing(self._open_later(source)) as reader:
                    yield self._file(reader, number, schema)

    def _runs_of_files(self, schema: Schema) -> Iterator[list[int]]:
        """The numbers of the later files. Small neighbours come together, and may be joined."""
        # Decimal commas and amounts are settled for each file by itself.
        has_points = {schema.style.decimal, (schema.usual_style or PLAIN).decimal} == {"."}
        may_join = has_points and not schema.units

        def kind(number: int) -> object:
            source = self.sources[number]
            is_small = may_join and 0 < (source.size or 0) < SIZES.batch_bytes >> 6
            return list(source.partitions) if is_small else number

        for _, alike in groupby(range(1, len(self.sources)), kind):
            yield from gather(alike, lambda at: self.sources[at].size or 0, SIZES.batch_bytes >> 3)

    def _positions(self, names: list[str], label: str) -> list[int]:
        """Where each of the table's columns, or the list that holds it, stands in a file."""
        positions, lacks, adds = compare(self.outline.names, names)
        if how := difference(lacks, adds):
            message = f"{PLACE} has other columns than {self.label}: {how}"
            raise DataError(message, place=Place(label))
        return positions + [positions[one.column] for one in self.lists.by_position.values()]

    def new_log(self, schema: Schema) -> ReadLog:
        """An empty log for one pass."""
        stops = self.options.on_invalid == "error"
        return ReadLog(
            InvalidCells(self.names, stops, may_exclude=not schema.is_trained), schema.marks
        )

    def in_memory(self, columns: Sequence[int]) -> Columns | None:
        """All the values of some columns, if those lie in memory as floats."""
        return None if self.lists.names else self.first.in_memory(columns)

    def head(self, columns: Sequence[int], style: NumberStyle, full: bool = False) -> Batch:
        """The first rows of some columns. A live table waits for them all only if `full`."""
        read = self.first.full_head if full else self.first.head
        head = read(sorted({*map(self.lists.source, columns)}))
        return with_positions(replace(head, style=style), self.lists, columns)

    def no_rows(self) -> DataError:
        """The error for a fit that found nothing to learn from."""
        return DataError(f"{self.label}: there are no rows to fit")

    def hint(self, place: Place | None = None) -> Hint | None:
        """The layout options that would explain text at this place, or (None) the names."""
        return self.first.hint_at(place)

    def findings(self, log: ReadLog) -> list[Finding]:
        """What a pass has found in the files, and which files were passed over."""
        return [*skipped_findings(self.sources), *log.findings]


@contextmanager
def rereadable(data: Data, limit: float = math.inf) -> Iterator[Data]:
    """The data in a form that gives the same rows twice: a pipe with a copy, a query as a frame.

    With a `limit`, a pipe is copied only for so many bytes, and a query stays one.
    """
    with ExitStack() as stack:
        if isinstance(data, pl.LazyFrame) and limit == math.inf:
            data = data.collect()
        elif isinstance(data, Sequence):
            given, data = data, [source.rereadable(limit) for source in data]
            for before, source in zip(given, data):
                if source.copy and not before.copy:
                    stack.callback(source.copy.close)
        yield data
