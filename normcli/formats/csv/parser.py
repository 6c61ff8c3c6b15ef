"""A block of CSV rows as a batch: Polars parses the cells, and we check what it lets pass."""

import codecs
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from normcli.formats.batch import Batch, EmptyRows
from normcli.formats.csv.layout import Layout
from normcli.formats.csv.records import Hint, Malformed, decoded, located, place

Schema = dict[str, pl.DataType]
_WIDE = 1000  # columns


class Parser:
    """Parses the blocks of one file, on any thread."""

    def __init__(self, label: str, layout: Layout, keep_empty: bool, hint: Hint) -> None:
        self._label, self._keep_empty, self._hint = label, keep_empty, hint
        self._dialect, self._width = layout.dialect, layout.width
        self._surplus = [f"surplus{column}" for column in range(len(layout.names), layout.width)]
        self._typed = True

    def parse(self, rows: bytes, lines: range, schema: Schema) -> Batch:
        """The float columns of `schema` come as text if one of their cells is no plain number."""
        dialect, line, kept, empty = self._dialect, lines.start, None, None
        schema = schema | dict.fromkeys(self._surplus, pl.String())
        with located(self._label, line, self._hint):
            frame = self._read(rows, schema)
            if frame is None or not self._rows_are_whole(rows, frame):
                decoded(rows, dialect.eol)
                filled, kept, dropped = dialect.filled_rows(rows, self._width, self._keep_empty)
                if len(dropped):
                    first = place(self._label, line + dialect.line_of(rows, dropped[0]))
                    trailing = int((dropped > kept.max(initial=-1)).sum())
                    empty = EmptyRows(first, len(dropped), trailing)
                if frame is None or len(filled) < len(rows):
                    frame = self._read(filled, schema)
                if frame is None or frame.height != len(kept):
                    raise Malformed(0, "the rows from here on are not valid CSV")

            # Where each line is a row, the bytes can go.
            uneven = rows if frame.height != len(lines) else None

            def offset(row: int) -> int:
                row = row if kept is None else int(kept[row])
                return dialect.line_of(uneven, row) if uneven else row

            for name in self._surplus:
                for row in (frame.drop_in_place(name).str.strip_chars() != "").arg_true()[:1]:
                    raise Malformed(offset(row), "this row has a field that the header lacks")
        return Batch(frame, lambda row: place(self._label, line + offset(row)), empty_rows=empty)

    def _rows_are_whole(self, rows: bytes, frame: pl.DataFrame) -> bool:
        """Polars refuses a long row, and a short or blank one leaves the last column null."""
        last = frame.to_series(frame.width - 1)
        if not last.has_nulls():
            return True
        if (last.is_null() & frame.to_series(0).is_null()).any() or b'"' in rows:
            return False
        separators = self._dialect.count(rows, self._dialect.separator)
        return separators == frame.height * (frame.width - 1)

    def _read(self, rows: bytes, schema: Schema) -> pl.DataFrame | None:
        if not rows:
            return pl.DataFrame(schema=schema)
        # Polars takes a leading "x^" for a zlib header, and drops a leading U+FEFF.
        shield = rows.startswith((b"x", codecs.BOM_UTF8))
        read = partial(
            pl.read_csv,
            self._dialect.eol.encode() + rows if shield else rows,
            skip_lines=int(shield),
            has_header=False,
            separator=self._dialect.separator,
            eol_char=self._dialect.eol,
        )
        typed = self._typed and any(dtype.is_float() for dtype in schema.values())
        if typed:
            with suppress(pl.exceptions.PolarsError):
                return read(schema=schema)
        with suppress(pl.exceptions.PolarsError):
            frame = self._read_wide_text(rows, list(schema))
            if frame is None:
                frame = read(schema=dict.fromkeys(schema, pl.String))
            if typed:  # a marker such as NA will come again: the same result, without two tries
                self._typed = False
            return frame
        return None

    def _read_wide_text(self, rows: bytes, names: list[str]) -> pl.DataFrame | None:
        """Regular rows of a wide file, read as one column: Polars takes 20 KB for each of text."""
        lines = self._dialect.cell_per_line(rows, len(names)) if len(names) >= _WIDE else None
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
