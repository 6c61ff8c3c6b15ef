"""A block of CSV rows as a batch: Polars parses the cells, and we check what it lets pass."""

import codecs
import re
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from normcli.errors import Place, counted
from normcli.limits import SIZES
from normcli.options import ReadOptions
from normcli.tables.formats.batch import Batch
from normcli.tables.formats.csv.layout import Layout
from normcli.tables.formats.csv.records import (
    Dialect,
    HintAt,
    Malformed,
    Positions,
    located,
    require_utf8,
)
from normcli.tables.formats.csv.rows import NUMBER, split_lines, starts_another_table
from normcli.tables.formats.reader import EmptyRows, Loaded

Schema = dict[str, pl.DataType]
_GAPS_STUDIED = 20  # in each block, since some files have a blank line after every row


class _Filled(NamedTuple):
    """A block without its blank rows."""

    rows: bytes
    kept: Positions  # the numbers that its rows had
    empty: Positions  # those of the dropped rows that had a separator for each column


class Parser:
    """Parses the blocks of one file, on any thread. `header` is a row that must not come again."""

    def __init__(
        self,
        label: str,
        layout: Layout,
        dialect: Dialect,
        header: bytes,
        options: ReadOptions,
        hint_at: HintAt,
    ) -> None:
        self._label, self._layout, self._dialect, self._header = label, layout, dialect, header
        self._options, self._hint_at = options, hint_at
        self._surplus = [f"surplus{column}" for column in range(len(layout.names), layout.width)]
        self._typed = True

    def parse(self, rows: bytes, lines: range, schema: Schema, commas: bool = False) -> Loaded:
        """The float columns of `schema` come as text if one of their cells is no plain number.

        `commas` says that a plain number has a decimal comma.
        """
        dialect, kept, empty = self._dialect, None, None
        schema = schema | dict.fromkeys(self._surplus, pl.String())
        with located(self._label, lines.start, self._hint_at):
            dialect.refuse_endless_rows(rows, self._layout.width)
            frame = self._read(rows, schema, commas)
            if frame is None or not self._rows_are_whole(rows, frame):
                require_utf8(rows, dialect.eol)
                self._refuse_repeated_header(rows, lines.start)
                filled, kept, dropped = self._filled(rows, lines.start)
                if len(dropped):
                    first = Place(self._label, lines.start + dialect.line_of(rows, dropped[0]))
                    trailing = int((dropped > kept.max(initial=-1)).sum())
                    empty = EmptyRows(first, len(dropped), trailing)
                if frame is None or len(filled) < len(rows):
                    frame = self._read(filled, schema, commas)
                if frame is None or frame.height != len(kept):
                    raise Malformed(0, "the rows from here on are not valid CSV")
            elif self._holds_last_name(frame):
                self._refuse_repeated_header(rows, lines.start)

            # Where each line is a row, no table of lines is needed.
            offsets = kept
            if frame.height != len(lines):
                offsets = dialect.row_lines(rows)[slice(None) if kept is None else kept]

            def offset(row: int) -> int:
                return row if offsets is None else int(offsets[row])

            for name in self._surplus:
                for row in (frame.drop_in_place(name).str.strip_chars() != "").arg_true()[:1]:
                    what = "this row has a field that the header lacks"
                    raise Malformed(offset(row), what, "give that column a name")
        label = self._label
        return Loaded(
            Batch(frame, lambda row: Place(label, lines.start + offset(row))), empty_rows=empty
        )

    def _holds_last_name(self, frame: pl.DataFrame) -> bool:
        """Whether the last column may hold its own name, which is quicker to see than a row."""
        name, cells = self._layout.names[-1], frame.to_series(len(self._layout.names) - 1)
        if cells.dtype == pl.String:
            return bool((cells == name).any())
        return bool(NUMBER.fullmatch(name))

    def _follows_data(self, line: int, least: int) -> bool:
        """Whether the first rows above a line are mostly data, and so no preamble."""
        above = [row for row in self._layout.body if row.line < line]
        return 2 * sum(map(self._layout.shape.is_data, above)) >= len(above) >= least

    def _refuse_repeated_header(self, rows: bytes, first_line: int) -> None:
        eol, separator = self._dialect.eol.encode(), self._dialect.separator.encode()
        others = b"".join(self._header.partition(separator)[1:])
        if not self._header or (others or self._header) not in rows:
            return
        # A later file may have begun with a BOM, which is now a part of its first name.
        first = re.escape(self._header.removesuffix(others))
        marked = b'"?%b[^%b]*' % (codecs.BOM_UTF8, re.escape(separator + eol))
        pattern = b"%b(?:%b|%b)%b\r?(?=%b)" % (eol, first, marked, re.escape(others), eol)
        for found in re.finditer(pattern, eol + rows):
            line, is_quoted = (
                rows.count(eol, 0, found.start()),
                rows.count(b'"', 0, found.start()) % 2,
            )
            if not is_quoted and self._follows_data(first_line + line, least=0):
                raise Malformed(
                    line,
                    "the header is repeated here, as in files that were joined; pass those files "
                    "one by one, or delete each header but the first",
                )

    def _filled(self, rows: bytes, first_line: int) -> _Filled:
        """Drop blank rows, and refuse a ragged row or a second table."""
        dialect, width = self._dialect, self._layout.width
        starts, fields, bare = dialect.survey(rows)
        codes, filler = np.frombuffer(rows, np.uint8), (dialect.separator + " \t\r\n\x1a").encode()
        keep = np.ones(len(fields), bool)
        if width > 1:  # in a one-column file a blank row is a missing value
            keep = ~bare | (self._options.keep_empty_rows & (fields == width))
            odd = (fields != width) & np.isin(codes[starts[:-1]], list(filler))
            for row in np.flatnonzero(odd & keep):
                keep[row] = bool(rows[starts[row] : starts[row + 1]].strip(filler))
        ragged = np.flatnonzero(keep & (fields != width))[:1]
        for row in np.flatnonzero(bare[:-1] & ~bare[1:])[:_GAPS_STUDIED] + 1:
            below = rows[starts[row] : starts[min(row + 6, len(fields))]]
            if not (ragged < row).any() and self._starts_a_table(below, first_line + int(row)):
                guess = "give each table a file of its own"
                raise Malformed(dialect.line_of(rows, row), "another table starts here", guess)
        for row in ragged:
            text, is_last = rows[starts[row] : starts[row + 1]], not keep[row + 1 :].any()
            what = f"expected {counted(width, 'field')}, found {fields[row]}"
            guess = _why_ragged(text, fields[row] < width, is_last, dialect.aligned)
            raise Malformed(dialect.line_of(rows, row), what, guess)
        filled = rows if keep.all() else codes[np.repeat(keep, np.diff(starts))].tobytes()
        return _Filled(filled, np.flatnonzero(keep), np.flatnonzero(~keep & (fields == width)))

    def _starts_a_table(self, text: bytes, line: int) -> bool:
        rows = split_lines(text.decode().split(self._dialect.eol), self._dialect.separator, 1)
        has_marker = any(cell.strip() in self._options.na for row in rows for cell in row.cells)
        if has_marker or not self._follows_data(line, least=2):
            return False
        return starts_another_table(rows, self._layout.shape, after_blank=True)

    def _rows_are_whole(self, rows: bytes, frame: pl.DataFrame) -> bool:
        """Polars refuses a long row, and a short or blank one leaves the last column null."""
        last = frame.to_series(frame.width - 1)
        if not last.has_nulls():
            return True
        if (last.is_null() & frame.to_series(0).is_null()).any() or b'"' in rows:
            return False
        separators = self._dialect.count(rows, self._dialect.separator)
        return separators == frame.height * (frame.width - 1)

    def _read(self, rows: bytes, schema: Schema, commas: bool) -> pl.DataFrame | None:
        if not rows:
            return pl.DataFrame(schema=schema)
        # Polars takes a leading "x^" for a zlib header, and drops a leading U+FEFF.
        shield = rows.startswith((b"x", codecs.BOM_UTF8))
        read = partial(
            pl.read_csv,
            self._dialect.eol.encode() + rows if shield else rows,
            skip_rows=int(shield),
            has_header=False,
            separator=self._dialect.separator,
            eol_char=self._dialect.eol,
        )
        typed = self._typed and any(dtype.is_float() for dtype in schema.values())
        if typed:
            with suppress(pl.exceptions.PolarsError):
                numbers = read(schema=schema, decimal_comma=commas)
                if not (commas and self._has_dotted_numbers(rows, numbers)):
                    return numbers
        with suppress(pl.exceptions.PolarsError):
            frame = self._read_wide_text(rows, list(schema))
            if frame is None:
                frame = read(schema=dict.fromkeys(schema, pl.String))
            if typed:  # a marker such as NA will come again: the same result, without two tries
                self._typed = False
            return frame
        return None

    def _has_dotted_numbers(self, rows: bytes, frame: pl.DataFrame) -> bool:
        """Beside decimal commas, Polars still takes 1.234 for a fraction."""
        if b"." not in rows:
            return False
        texts = (cells for cells in frame if cells.dtype == pl.String)
        in_text = sum(int(cells.str.count_matches(".", literal=True).sum()) for cells in texts)
        return self._dialect.count(rows, ".") > in_text

    def _read_wide_text(self, rows: bytes, names: list[str]) -> pl.DataFrame | None:
        """Regular rows of a wide file, read as one column: Polars takes 20 KB for each of text."""
        is_wide = len(names) >= SIZES.wide_csv_columns
        lines = self._dialect.cell_per_line(rows, len(names)) if is_wide else None
        if lines is None:
            return None
        eol = self._dialect.eol
        read = partial(pl.read_csv, separator=self._dialect.separator, eol_char=eol)
        cells = read(f"cell{eol}".encode() + lines, schema={"cell": pl.String}).to_series()
        height = len(cells) // len(names)
        cells = cells.gather(np.arange(len(cells)).reshape(height, -1).T.ravel()).rechunk()
        return pl.DataFrame(
            [cells.slice(at * height, height).alias(n) for at, n in enumerate(names)]
        )


def _why_ragged(row: bytes, is_short: bool, is_last: bool, aligned: bool) -> str:
    if row.startswith(b"#"):
        return "comments are skipped only above the header; drop others with grep -v '^#'"
    if not is_short:
        return "a cell with a space in it needs quotes" if aligned else "is a quote missing?"
    if is_last:
        return "is the file cut off?"
    return "write NA in an empty cell" if aligned else "add the cell that is missing"
