"""One CSV file or pipe: its header, its number marks, and its rows as batches."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import polars as pl

from normcli.columns.marks import (
    MarkEvidence,
    count_marks,
    count_with_amounts,
    find_style,
    usual_in,
)
from normcli.columns.names import require_usable
from normcli.columns.numbers import PLAIN, NumberStyle
from normcli.errors import Finding, option
from normcli.formats.batch import Batch, slot
from normcli.formats.csv.comments import count_comments
from normcli.formats.csv.empty_rows import EmptyRowCounter
from normcli.formats.csv.hints import Hints
from normcli.formats.csv.layout import LAYOUT_LINES, find_layout
from normcli.formats.csv.lines import Block, Lines
from normcli.formats.csv.parser import Parser, Schema
from normcli.formats.csv.plain_numbers import has_marks, has_units, plain_marks
from normcli.formats.csv.records import OPEN_QUOTE, Malformed, decoded, line_at, located, place
from normcli.formats.csv.totals import Totals
from normcli.formats.reader import HEAD_ROWS, Loader, Reader
from normcli.options import ReadOptions
from normcli.storage.streams import OpenSource


class CsvReader(Reader):
    is_text = True

    def __init__(
        self, opened: OpenSource, options: ReadOptions, usual: NumberStyle | None, live: bool
    ) -> None:
        self.label, self._opened = opened.source.label, opened
        self._lines = lines = Lines(opened, options.encoding, live, options.skip_footer or 0)
        self._hints = hints = Hints(self.label, lines, options)
        skip_rows = options.skip_rows
        lines.skip(count_comments(lines, options) if skip_rows is None else skip_rows)
        with located(self.label, lines.line, hints.at):
            text = decoded(lines.peek(LAYOUT_LINES + (options.skip_after_header or 0)), lines.eol)
            layout = find_layout(text, lines.eol, options, lines.line)
        hints.settle(layout, lines.line)
        self.dialect, self.names, self._width = layout.dialect, layout.names, layout.width
        self.kinds = ["text"] * len(self.names)
        header_line = lines.line + layout.header_line
        with located(self.label, header_line, hints.at):
            header = lines.peek(layout.header_end)[len(lines.peek(layout.header_line)) :]
            if self.dialect.whole_rows(header)[1]:
                raise Malformed(0, OPEN_QUOTE)
        lines.skip(layout.body_line)
        self._parser = Parser(self.label, layout, options.keep_empty_rows, hints.at)
        self._totals, self._empty_rows = Totals(), EmptyRowCounter()
        self._options, self._usual, self._live = options, usual, live
        self._head_rows: bytes | None = None
        self._settle_style([])
        require_usable(self.names, place(self.label, header_line), self._hint_on_names)

    def _hint_on_names(self) -> str:
        return self.hint() or f"if this row is data, pass {option('header', False)}"

    def hint(self, place: str | None = None) -> str:
        if place is None:
            return self._hints.at(None)
        line = line_at(self.label, place)
        return self._hints.at(line) if line else ""

    def expect_amounts(self, columns: Sequence[int]) -> None:
        """Settle the number style again, with the amounts in these columns, before reading."""
        if self._may_hold_amounts:
            self._settle_style(list(map(slot, columns)))

    def _settle_style(self, amounts: list[str]) -> None:
        """The flags and the first rows decide, else the `usual` style, else points are assumed."""
        options, usual, live = self._options, self._usual, self._live
        separator, marks = self.dialect.separator, ""
        for count in (LAYOUT_LINES, HEAD_ROWS) if live else (HEAD_ROWS,):
            # Whole numbers read the same under any marks, so a pipe of them need not wait.
            wait = not live or count == LAYOUT_LINES or bool(marks)
            with located(self.label, self._lines.line, self._hints.at):
                rows = self.dialect.whole_rows(self._lines.peek(count, wait))[0]
            as_text: Schema = dict.fromkeys(map(slot, range(len(self.names))), pl.String())
            if rows != self._head_rows:
                first = self._lines.line
                lines = range(first, first + self.dialect.count(rows, self.dialect.eol))
                parse = partial(self._parser.parse, rows, lines, as_text)
                self._head, self._head_rows = cache(parse), rows
                plain = plain_marks(rows, self.dialect)
                self._bare_marks = plain or count_marks(self._head().frame)
                self._may_hold_amounts = not plain or has_units(rows)
            with_amounts = count_with_amounts(self._head().frame, amounts) if amounts else None
            counts = with_amounts or self._bare_marks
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
        marked = options.thousands or marks.strip(".") or (with_amounts and marks)
        if found and (found.decimal == "," or marked):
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
            batch = self._parser.parse(block.rows, block.lines, types)
            batch.size, batch.marks = block.size, self._evidence
            if watch:
                batch.marks = MarkEvidence.of(batch.frame, scaled, batch.place)
                if batch.marks.point:
                    self._evidence = MarkEvidence(point=True)
            return batch

        for block in self._lines.blocks(self.dialect, self._width, self._hints.at):
            yield Loader(partial(load, block), block.memory)

    def observe(self, batch: Batch, numeric: Sequence[int]) -> None:
        self._totals.add(batch, numeric)
        self._empty_rows.add(batch)

    def findings(self) -> list[Finding]:
        totals = self._totals.findings(self._hints.footer_length)
        return totals + self._empty_rows.findings() + self._hints.findings()

    def close(self) -> None:
        self._opened.close()
