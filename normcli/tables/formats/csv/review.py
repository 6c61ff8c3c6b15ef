"""What a pass finds in a CSV as a whole: totals, notes, and rows that were left out."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

import polars as pl

from normcli.columns.styles import PLAIN
from normcli.errors import MEND, PLACE, DataError, Finding, Place, counted, option, quoted
from normcli.options import ReadOptions
from normcli.tables.cells.numbers import parse
from normcli.tables.formats.csv.footer import NOTE, find_footer
from normcli.tables.formats.csv.header import header_is_data
from normcli.tables.formats.csv.layout import Layout
from normcli.tables.formats.csv.lines import Excerpt
from normcli.tables.formats.csv.rows import SCORED_CELLS, Row, is_figure, split_lines, split_rows
from normcli.tables.formats.csv.totals import LAST_ROWS, SUMMARY_LABEL, Totals, has_total_label
from normcli.tables.formats.reader import Loaded, Review


class CsvReview(Review):
    """Sees the batches of one file in order. `excerpt` gives the lines at the file's two ends."""

    def __init__(
        self,
        label: str,
        layout: Layout,
        options: ReadOptions,
        excerpt: Callable[[], Excerpt],
        known: Sequence[Finding] = (),
    ) -> None:
        super().__init__(known)
        self._label, self._layout, self._options, self._excerpt = label, layout, options, excerpt
        self._totals, self._style, self._last_line = Totals(), PLAIN, 0
        self._first_empty: Place | None = None
        self._empty_rows = self._trailing_empty_rows = 0

    def add(self, loaded: Loaded, numeric: Sequence[int]) -> None:
        batch = loaded.batch
        if height := batch.frame.height:
            self._totals.add(batch, numeric)
            self._style, self._trailing_empty_rows = batch.style, 0
            self._last_line = batch.place(height - 1).number or 0
        if dropped := loaded.empty_rows:
            self._first_empty = self._first_empty or dropped.place
            self._empty_rows += dropped.total
            self._trailing_empty_rows += dropped.trailing

    def findings(self) -> list[Finding]:
        excerpt = self._excerpt()
        found = [
            *self._known,
            *self._header(),
            *self._last_row(excerpt),
            *self._skipped_data(excerpt),
        ]
        if inside := self._empty_rows - self._trailing_empty_rows:
            message = (
                f"empty-rows ({counted(inside, 'row')} of bare separators dropped); the first is "
                f"at {PLACE}: pass {MEND} to keep them as rows of missing values"
            )
            mend = {"keep_empty_rows": True}
            found.append(Finding("empty-rows", message, place=self._first_empty, mend=mend))
        return found

    def _header(self) -> Iterator[Finding]:
        if (header := self._layout.header) and header_is_data(self._layout):
            example = quoted(next(filter(is_figure, header.cells)))
            message = f"header ({PLACE} looks like data, with names such as {example}); pass {MEND}"
            place, mend = Place(self._label, header.line), {"header": False}
            yield Finding("header", message, level="stop", place=place, mend=mend)

    def _last_row(self, excerpt: Excerpt) -> Iterator[Finding]:
        layout, line, skipped = self._layout, self._last_line, self._options.skip_footer or 0
        lines = excerpt.ending[line - excerpt.ending_line :] if line >= excerpt.ending_line else []
        cells = next((row.cells for row in split_rows(lines, layout.separator, line)), [])
        last = Row(line, line + 1, cells, "")
        if found := self._totals_row(excerpt, last):
            total, top = found
            message = f"totals ({PLACE} is the sum of the rows above it); leave it out with {MEND}"
            mend = {"skip_footer": skipped + excerpt.lines_from(top)}
            yield Finding(
                "totals", message, level="stop", place=Place(self._label, total), mend=mend
            )
        footer = find_footer(excerpt, layout) if last.filled == 1 < layout.width else None
        if footer and NOTE.match(footer.rows[0].text):
            message = (
                f"notes ({PLACE} looks like a note below the data and was read as a row); "
                f"leave it out with {MEND}"
            )
            place = Place(self._label, footer.rows[0].line)
            yield Finding(
                "notes", message, place=place, mend={"skip_footer": skipped + footer.length}
            )

    def _totals_row(self, excerpt: Excerpt, last: Row) -> tuple[int, int] | None:
        """The line of a row of totals, and that of the first row below the data.

        The totals are the last row, or stand among means and notes that end the file.
        """
        layout, end = self._layout, max(0, last.line - excerpt.ending_line)
        start = max(0, end - 2 * LAST_ROWS, layout.body_line - excerpt.ending_line)
        above = split_lines(
            excerpt.ending[start:end], layout.separator, excerpt.ending_line + start
        )
        rows = [*above, last][-LAST_ROWS:]

        def is_aside(row: Row) -> bool:
            cells = row.cells[:SCORED_CELLS]
            is_note = row.filled == 1 < layout.width and not row.numbers
            return is_note or any(map(SUMMARY_LABEL.fullmatch, cells))

        asides = len([*takewhile(is_aside, reversed(rows))])
        for first_other in range(-1, -1 - min(asides + 1, len(rows)), -1):
            top = rows[first_other].line
            are_labelled = all(row.cells[0].strip() for row in layout.body if row.line < top)
            for at in range(first_other, 0):
                cells = rows[at].cells[:SCORED_CELLS]
                lacks_label = bool(cells and not cells[0].strip() and are_labelled)
                if self._totals.is_total(at, first_other, cells, lacks_label):
                    return rows[at].line, top
        for at in range(-len(rows), -1):  # one that says what it is may stand above any rows
            cells = rows[at].cells[:SCORED_CELLS]
            if has_total_label(cells) and self._totals.is_total(at, at, cells, False):
                return rows[at].line, rows[at].line
        return None

    def _skipped_data(self, excerpt: Excerpt) -> Iterator[Finding]:
        layout, options = self._layout, self._options
        if options.skip_after_header:
            line = layout.body_line - 1
            for row in split_lines(excerpt.opening[line - 1 : line], layout.separator, line):
                if layout.shape.is_data(row) and not layout.shape.tally(row)[1]:
                    yield self._left_out("skip_after_header", [row], "is it needed here?")
        if options.skip_footer and (rows := self._data_in_footer(excerpt)):
            yield self._left_out("skip_footer", rows, "is the file cut off, or its footer shorter?")

    def _left_out(self, keyword: str, rows: list[Row], question: str) -> Finding:
        message = (
            f"skipped-data ({option(keyword, getattr(self._options, keyword))} left out what looks "
            f"like {counted(len(rows), 'row')} of data, at {PLACE}); {question}"
        )
        place = Place(self._label, rows[0].line)
        return Finding("skipped-data", message, level="stop", place=place)

    def _data_in_footer(self, excerpt: Excerpt) -> list[Row]:
        """The rows of data that the skipped footer starts with. Fails if the file ends in one."""
        shape, first = self._layout.shape, excerpt.ending_line + len(excerpt.ending)
        data: list[Row] = []
        for row in split_lines(excerpt.footer, self._layout.separator, first):
            if row.line != first + len(data) or self._is_summary(row):
                break
            figures, words = shape.tally(row)
            is_last = row.line == first + len(excerpt.footer) - 1 and not excerpt.ends_in_line_end
            is_cut = is_last and row.width < shape.width and not words and not NOTE.match(row.text)
            if is_cut and data:
                flag = option("skip_footer", self._options.skip_footer)
                raise DataError(
                    f"{PLACE}: the file ends inside a row, and {flag} would leave out data; "
                    "is the file cut off?",
                    place=Place(self._label, row.line),
                )
            if not (shape.is_data(row) or (is_cut and figures)):
                break
            data.append(row)
        return data

    def _is_summary(self, row: Row) -> bool:
        cells = row.cells[:SCORED_CELLS] + row.cells[-SCORED_CELLS:]
        if not cells[0].strip() or any(map(SUMMARY_LABEL.fullmatch, cells)):
            return True
        figures = pl.Series([re.sub(r"^\D+|\D+$", "", cell) for cell in cells])
        return any(map(self._totals.has_sum, parse(figures, self._style, ())[0].drop_nulls()))
