"""One CSV file or pipe: its header, the marks in its first numbers, and its rows as batches."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import polars as pl

from normcli.columns.names import require_usable
from normcli.errors import Hint, Place, option
from normcli.limits import SIZES
from normcli.options import WHITESPACE, ReadOptions
from normcli.storage.sources import Source
from normcli.storage.streams import OpenSource
from normcli.tables.cells.marks import MarkCounts, MarkEvidence, count_marks, find_style
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.formats.csv.header import header_is_data
from normcli.tables.formats.csv.joined_files import JoinedFiles
from normcli.tables.formats.csv.layout import LAYOUT_LINES, Layout, find_layout, lines_needed
from normcli.tables.formats.csv.lines import Lines, RawRows
from normcli.tables.formats.csv.parser import Parser, Schema
from normcli.tables.formats.csv.plain_numbers import has_marks, plain_marks
from normcli.tables.formats.csv.records import OPEN_QUOTE, Dialect, Malformed, located, require_utf8
from normcli.tables.formats.csv.review import CsvReview
from normcli.tables.formats.csv.rows import is_word
from normcli.tables.formats.reader import Loaded, Loader, Reader


class CsvReader(Reader):
    """Decides all that it decides from a fixed number of first lines. `live` delivers early."""

    is_text = reads_once = True

    def __init__(self, opened: OpenSource, options: ReadOptions, live: bool) -> None:
        self.label, self._opened, self._options = opened.source.label, opened, options
        self._lines = lines = Lines(opened, options.encoding, live, options.skip_footer or 0)
        self._layout = layout = _read_layout(self.label, lines, options)
        self.names, self.kinds = layout.names, ["text"] * len(layout.names)
        self.separator = None if layout.separator == WHITESPACE else layout.separator
        self._dialect = Dialect(self.separator or "\t", lines.eol, aligned=not self.separator)
        header = self._header = self._pass_header()
        self._parser = Parser(self.label, layout, self._dialect, header, options, self._hint_at)
        self._head, self.marks = self._read_head(live)
        place = Place(self.label, layout.header.line if layout.header else None)
        require_usable(self.names, place, self._hint_on_names)

    def _pass_header(self) -> bytes:
        """Go on to the first row. Returns the header, unless a row of data could equal it."""
        layout, lines, text = self._layout, self._lines, b""
        if header := layout.header:
            lines.skip_to(header.line)
            with located(self.label, header.line, self._hint_at):
                require_utf8(text := lines.peek(header.end - header.line), lines.eol)
                text, unclosed = self._dialect.whole_rows(text)
                if unclosed:
                    raise Malformed(0, OPEN_QUOTE, "close it")
        lines.skip_to(layout.body_line)
        is_named = header and (any(map(is_word, header.cells)) or header.has_years)
        return text.rstrip(b"\r\n") if is_named and not header_is_data(layout) else b""

    def _peek_rows(self, count: int) -> tuple[bytes, Callable[[], Batch]]:
        """The rows in the next lines, and a function that parses them as text, once."""
        lines, dialect = self._lines, self._dialect
        with located(self.label, lines.line, self._hint_at):
            rows = dialect.whole_rows(lines.peek(count))[0]
        numbers = range(lines.line, lines.line + dialect.count(rows, dialect.eol))
        as_text: Schema = dict.fromkeys(map(slot, range(len(self.names))), pl.String())
        return rows, cache(lambda: self._parser.parse(rows, numbers, as_text).batch)

    def _read_head(self, live: bool) -> tuple[Callable[[], Batch], MarkCounts]:
        """The first rows, and the marks in their numbers.

        A `live` reader makes do with a few rows if they settle the marks, so that a pipe flows.
        """
        for count in [LAYOUT_LINES] * live + [SIZES.head_rows]:
            rows, head = self._peek_rows(count)
            counts = plain_marks(rows, self._dialect) or count_marks(head().frame, self._options.na)
            lacks_commas = self.separator == "," and b'"' not in rows  # they would need quotes
            if lacks_commas or find_style(counts, self._options, None):
                break
        return head, counts

    def _hint_at(self, line: int | None) -> Hint | None:
        return _hint(self._lines, self._options, self._layout, line)

    def _hint_on_names(self) -> Hint | None:
        """A row of data may well hold one value twice."""
        if header_is_data(self._layout):
            return Hint(f"if this row is data, pass {option('header', False)}", {"header": False})
        return self._hint_at(None)

    def hint_at(self, place: Place | None = None) -> Hint | None:
        if place and place.source != self.label:
            return None
        return self._hint_at(place.number if place else None)

    def head(self, columns: Sequence[int]) -> Batch:
        return self._head()

    def full_head(self, columns: Sequence[int]) -> Batch:
        return self._peek_rows(SIZES.head_rows)[1]()

    def loaders(self, slots: dict[int, str], numeric: set[int]) -> Iterator[Loader]:
        # Every column is parsed: under a projection Polars overlooks a row that is too long.
        names = [slots.get(column, f"unused{column}") for column in range(len(self.names))]
        scaled = {slots[column] for column in numeric if column in slots}
        as_text: Schema = dict.fromkeys(names, pl.String())
        schema = as_text | dict.fromkeys(scaled, pl.Float64())
        # Where the first rows prove no marks, each block is searched until a sure point turns up.
        proved = threading.Event()
        if find_style(self.marks or MarkCounts(), self._options, None):
            proved.set()

        def load(block: RawRows) -> Loaded:
            is_searched = not proved.is_set() and has_marks(block.rows, self._dialect)
            has_commas = self.decimal_mark == ","
            types = as_text if is_searched and (has_commas or b"." in block.rows) else schema
            batch, _, marks, empty_rows = self._parser.parse(
                block.rows, block.lines, types, has_commas
            )
            if is_searched:
                marks = MarkEvidence.of(batch.frame, scaled, batch.place, self._options.na)
                if marks.point:
                    proved.set()
            return Loaded(batch, block.size, marks, empty_rows)

        for block in self._lines.blocks(self._dialect, self._layout.width, self._hint_at):
            yield Loader(partial(load, block), block.memory)

    def joined(self, sources: Sequence[Source]) -> Reader | None:
        layout, options, dialect = self._layout, self._options, self._dialect
        is_plain = layout.header and layout.header.cells == layout.names and layout.body_line == 2
        if not (is_plain and layout.names[-1].strip() and layout.width == len(layout.names) > 1):
            return None
        if options.skip_footer or options.encoding != "utf-8" or dialect.aligned:
            return None
        return JoinedFiles.of(sources, self, self._header, dialect, self._parser, self._open_alone)

    def _open_alone(self, source: Source) -> Reader:
        return CsvReader(OpenSource(source), self._options, live=False)

    def review(self) -> CsvReview:
        return CsvReview(self.label, self._layout, self._options, self._lines.excerpt)

    def close(self) -> None:
        self._opened.close()


def _hint(
    lines: Lines, options: ReadOptions, layout: Layout | None, line: int | None
) -> Hint | None:
    from normcli.tables.formats.csv.hints import layout_hint  # which a sound file is spared

    return layout_hint(lines.excerpt(), options, layout, line)


def _read_layout(label: str, lines: Lines, options: ReadOptions) -> Layout:
    lines.skip_to((options.skip_rows or 0) + 1)
    first = lines.peek_text(count := lines_needed([], options))
    while len(first) == count and (needed := lines_needed(first, options)) > count:
        # Asking for ever more keeps a long block of comments from taking quadratic time.
        first = lines.peek_text(count := needed if needed < 1000 else 2 * needed)
    with located(label, 0, partial(_hint, lines, options, None)):
        return find_layout(first, options)
