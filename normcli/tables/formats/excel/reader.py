"""A sheet's table as a `Reader`. Its title, header and footer are found as those of a CSV are."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from normcli.columns.names import nearest
from normcli.columns.roles import CODE
from normcli.errors import PLACE, DataError, Finding, Hint, Place, counted, listed, option, quoted
from normcli.options import ReadOptions, require
from normcli.storage.sources import Source
from normcli.storage.streams import OpenSource
from normcli.tables.cells.marks import count_marks, find_style
from normcli.tables.formats.csv.reader import CsvReader
from normcli.tables.formats.csv.review import CsvReview
from normcli.tables.formats.excel.cells import SheetTable, read_table
from normcli.tables.formats.excel.workbook import Workbook, cell_name


class SheetReader(CsvReader):
    """Each row of the sheet is one line, so messages and the flags that skip lines count rows."""

    def __init__(self, label: str, table: SheetTable, options: ReadOptions) -> None:
        require(
            not (table.has_points and (options.decimal_comma or options.thousands == ".")),
            f"{label} stores numbers, and not their marks; drop {option('decimal_comma', True)} "
            f"and {option('thousands')}",
        )
        self._findings: list[Finding] = []
        text = _Text(label, text=_lines(table))
        super().__init__(OpenSource(text), replace(options, separator=","), live=False)
        self.declared = dict.fromkeys(table.codes, CODE)
        self._findings = [*self._uncalculated(table), *self._strays(table)]
        found = self.marks and find_style(self.marks, options, None)
        if table.has_points and not (found and found.decimal == "."):  # 1.234 is never a thousand
            self.marks = count_marks(pl.DataFrame({"cell": ["0.5"]}))

    def _uncalculated(self, table: SheetTable) -> Iterator[Finding]:
        """A stop for the first formula without a result in each column, among the rows read."""
        layout, end = self._layout, table.texts.height - (self._options.skip_footer or 0)
        names, header = dict(zip(table.columns, self.names)), layout.header and layout.header.line
        for row, column in table.uncalculated:
            if column in names and (layout.body_line <= row + 1 <= end or row + 1 == header):
                message = (
                    f"formula ({PLACE}: the one in {cell_name(row, column)} was never calculated); "
                    "open the workbook in a spreadsheet program and save it"
                )
                if row + 1 == end:
                    skip = option("skip_footer", table.texts.height - row)
                    message += f", or leave that last row out with {skip}"
                place = Place(self.label, row + 1, "row")
                yield Finding("formula", message, names.pop(column), level="stop", place=place)

    def _strays(self, table: SheetTable) -> Iterator[Finding]:
        if table.strays:
            message = (
                f"notes ({counted(len(table.strays), 'cell')} beside the table left out); the "
                f"first is {cell_name(*table.strays[0])} of {PLACE}: a heading would keep it"
            )
            yield Finding("notes", message, place=Place(self.label))

    def _hint_at(self, line: int | None) -> Hint | None:
        hint = super()._hint_at(line)
        if line is None and not hint and self._formula_stops:
            return Hint(self._formula_stops[0].unspelled, {})
        return None if hint and "separator" in hint.mend else hint

    @property
    def _formula_stops(self) -> list[Finding]:
        return [found for found in self._findings if found.code == "formula"]

    def review(self) -> CsvReview:
        return CsvReview(
            self.label, self._layout, self._options, self._lines.excerpt, self._findings
        )


class ExcelReader(SheetReader):
    """The sheet that the options name, or else the only visible one with data."""

    def __init__(self, opened: OpenSource, options: ReadOptions, live: bool) -> None:
        with opened:
            book = Workbook(opened)
        table = read_table(book, _chosen_sheet(book, options), options)
        super().__init__(book.label, table, options)


def _chosen_sheet(book: Workbook, options: ReadOptions) -> str:
    if (name := options.sheet) is not None:
        others = nearest(name, book.sheets, "sheets")
        problem = f"{book.label} has no sheet {quoted(name)}; {others}"
        require(name in book.sheets, f"{option('sheet')}: {problem}")
        return name
    filled = [sheet for sheet in book.visible if book.holds_data(sheet)]
    if len(filled) > 1:
        sizes = {sheet: _numbers_read(book, sheet, options) for sheet in filled}
        best = max(filled, key=sizes.__getitem__)
        how = f", as with {option('sheet', best)}" if sizes[best] else f" with {option('sheet')}"
        raise book.refusal(f"several sheets hold data ({listed(filled, 20)}); choose one{how}")
    if not book.sheets:
        raise book.refusal("the workbook has no sheet")
    return str((filled or book.sheets)[0])


def _numbers_read(book: Workbook, sheet: str, options: ReadOptions) -> int:
    """How many numbers a sheet has, if its rows can be read as a table with a column of them."""
    with suppress(DataError):
        reader = SheetReader(book.label, table := read_table(book, sheet, options), options)
        for loader in reader.loaders({}, set()):
            loader.load()
        if reader._layout.shape.figures and not reader._formula_stops:
            return table.numbers
    return 0


def _lines(table: SheetTable) -> bytes:
    """The rows as CSV. They end in CR, so that a line break within a cell starts no line."""
    text = table.texts.write_csv(include_header=False, line_terminator="\r").encode()
    if not table.totals:
        return text
    lines = text.split(b"\r")
    for row in table.totals:  # a blank line is no row, whatever the options say of empty ones
        if row < len(lines) and not lines[row].strip(b","):
            lines[row] = b""
    return b"\r".join(lines)


@dataclass(frozen=True)
class _Text(Source):
    """Text in memory, under the name of the workbook that it comes from."""

    text: bytes = b""
    size = None
    is_pipe = False

    def open(self) -> Any:
        return io.BytesIO(self.text)
