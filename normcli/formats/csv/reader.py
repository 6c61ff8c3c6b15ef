"""One CSV file or pipe: its header, its number marks, and its rows as batches."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import polars as pl

from normcli.columns.marks import MarkEvidence, count_marks, find_style, usual_in
from normcli.columns.names import require_usable
from normcli.columns.numbers import PLAIN, NumberStyle
from normcli.errors import Finding, option
from normcli.formats.batch import Batch, slot
from normcli.formats.csv.empty_rows import EmptyRowCounter
from normcli.formats.csv.layout import find_layout
from normcli.formats.csv.lines import Block, Lines
from normcli.formats.csv.parser import Parser, Schema
from normcli.formats.csv.plain_numbers import has_marks, plain_marks
from normcli.formats.csv.records import OPEN_QUOTE, Malformed, decoded, located
from normcli.formats.csv.totals import Totals
from normcli.formats.reader import HEAD_ROWS, Loader, Reader
from normcli.options import ReadOptions
from normcli.storage.streams import OpenSource

_LAYOUT_LINES = 50


class CsvReader(Reader):
    is_text = True

    def __init__(
        self, opened: OpenSource, options: ReadOptions, usual: NumberStyle | None, live: bool
    ) -> None:
        self.label, self._opened = opened.source.label, opened
        self._lines = lines = Lines(opened, options.encoding, live)
        lines.skip(options.skip_rows or 0)
        with located(self.label, lines.line):
            layout = find_layout(decoded(lines.peek(_LAYOUT_LINES), lines.eol), lines.eol, options)
        self.dialect, self.names, self._width = layout.dialect, layout.names, layout.width
        self.kinds = ["text"] * len(self.names)
        if layout.other_header is not None:
            line = lines.line + layout.other_header
            self.hint = f" If line {line} is the header, pass {option('skip_rows', line - 1)}"
        header_line = lines.line + layout.header_line
        with located(self.label, header_line, self.hint):
            header = lines.peek(layout.body_line)[len(lines.peek(layout.header_line)) :]
            if self.dialect.whole_rows(header)[1]:
                raise Malformed(0, OPEN_QUOTE)
        lines.skip(layout.body_line)
        self._parser = Parser(self.label, layout, options.keep_empty_rows, self.hint)
        self._totals, self._empty_rows = Totals(), EmptyRowCounter()
        self._settle_style(options, usual, live)
        hint = self.hint or f" If this row is data, pass {option('header', False)}"
        require_usable(self.names, f"{self.label}, line {header_line}", hint)

    def _settle_style(self, options: ReadOptions, usual: NumberStyle | None, live: bool) -> None:
        """The flags and the first rows decide, else the `usual` style, else points are assumed."""
        separator, marks = self.dialect.separator, ""
        for count in (_LAYOUT_LINES, HEAD_ROWS) if live else (HEAD_ROWS,):
            # Whole numbers read the same under any marks, so a pipe of them need not wait.
            wait = not live or count == _LAYOUT_LINES or bool(marks)
            with located(self.label, self._lines.line, self.hint):
                rows = self.dialect.whole_rows(self._lines.peek(count, wait))[0]
            as_text: Schema = dict.fromkeys(map(slot, range(len(self.names))), pl.String())
            self._head = cache(partial(self._parser.parse, rows, self._lines.line, as_text))
            counts = plain_marks(rows, self.dialect) or count_marks(self._head().frame)
            found, marks = find_style(counts, options, usual), counts.marks
            if found or (separator == "," and b'"' not in rows and not usual):
                break
        style = found or usual_in(self.label, separator, marks, usual)
        self.style, self._assumed = style or PLAIN, not style
        self._evidence = MarkEvidence(point=bool(found and found.decimal == "."))
        if found and found.decimal == ",":
            comma = MarkEvidence.of(self._head().frame, set(), self._head().place).comma
            self._evidence = MarkEvidence(comma=comma)
        # A plain file says nothing on how the next one writes its numbers.
        if found and (found.decimal == "," or options.thousands or marks.strip(".")):
            self.style_to_keep = replace(found, separator=separator)

    def head(self, columns: Sequence[int]) -> Batch:
        return self._head()

    def loaders(self, slots: dict[int, str], numeric: set[int]) -> Iterator[Loader]:
        # Every column is parsed: under a projection Polars overlooks a row that is too long.
        names = [slots.get(column, f"unused{column}") for column in range(len(self.names))]
        scaled = {slots[column] for column in numeric if column in slots}
        as_text: Schema = dict.fromkeys(names, pl.String())
        schema = as_text | dict.fromkeys(scaled if self.style.decimal == "." else (), pl.Float64())

        def load(block: Block) -> Batch:
            # Assumed marks are put to the test in every block, until a sure point settles them.
            watch = self._assumed and not self._evidence.point
            watch = watch and has_marks(block.rows, self.dialect)
            types = as_text if watch and b"." in block.rows else schema
            batch = self._parser.parse(block.rows, block.line, types)
            batch.size, batch.marks = block.size, self._evidence
            if watch:
                batch.marks = MarkEvidence.of(batch.frame, scaled, batch.place)
                if batch.marks.point:
                    self._evidence = MarkEvidence(point=True)
            return batch

        for block in self._lines.blocks(self.dialect, self._width):
            yield Loader(partial(load, block), block.memory)

    def observe(self, batch: Batch, numeric: Sequence[int]) -> None:
        self._totals.add(batch, numeric)
        self._empty_rows.add(batch)

    def findings(self) -> list[Finding]:
        return self._totals.findings() + self._empty_rows.findings()

    def close(self) -> None:
        self._opened.close()
