"""Writing CSV, with the separator and the decimal mark of the input."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, BinaryIO, cast

import numpy as np
import polars as pl

from normcli.errors import PLACE, DataError, Finding, option, quoted
from normcli.storage.extensions import codec_of, format_of
from normcli.storage.output import Output
from normcli.tables.cells.cell_text import as_text
from normcli.tables.formats.batch import Batch
from normcli.tables.formats.csv.records import Dialect
from normcli.tables.formats.writer import Chunks, OutputTable, Writer, compressed

# Some rows as text, and a number among their untouched cells that has another decimal mark.
_Encoded = tuple[list[bytes], Finding | None]


class CsvWriter(Writer):
    """Writes CSV or TSV. An ending of .gz or .zst compresses it."""

    rounds = True

    def __init__(self, table: OutputTable) -> None:
        super().__init__(table)
        first, read = table.first, table.read
        self._separator = _separator(table)
        # Typed numbers have no mark of their own, and the training file's says nothing of them.
        has_mark = first.is_text or read.decimal_comma or read.thousands
        self._mark = table.style.decimal if has_mark else "."
        self._other_mark: Finding | None = None
        self._header = b""
        self.has_schema = read.header or not first.is_text
        if self.has_schema:
            # As one column, since Polars takes some kilobytes for each.
            names = pl.Series([name or None for name in table.names.values()], dtype=pl.String)
            marks: Any = dict.fromkeys(["separator", "line_terminator"], self._separator)
            row = names.to_frame().write_csv(None, include_header=False, **marks)
            self._header = row[:-1].encode() + b"\n"

    def encode(self, batch: Batch, changed: dict[str, pl.Series]) -> _Encoded:
        names = self.table.names
        frame = pl.DataFrame([self._cells(batch, name, changed) for name in names])
        chunks = Chunks()
        frame.write_csv(
            cast(BinaryIO, chunks),
            include_header=False,
            separator=self._separator,
            decimal_comma=self._mark == ",",
            float_precision=self.table.write.precision,
        )
        text = chunks.take()
        if all(frame.to_series(column).has_nulls() for column in range(frame.width)):
            marked = next((at for at, name in enumerate(names) if name in changed), 0)
            text = [_mark_empty_rows(b"".join(text), frame.width, self._separator, marked)]
        return text, self._find_other_mark(batch, frame)

    def _cells(self, batch: Batch, name: str, changed: dict[str, pl.Series]) -> pl.Series:
        """Untouched columns become text, so that --precision passes them by."""
        cells = changed[name] if name in changed else batch.frame.get_column(name)
        if self.table.first.is_text or (name in changed and not cells.dtype.is_nested()):
            return cells
        if self._mark == "," and (cells.dtype.is_float() or cells.dtype.is_decimal()):
            return as_text(cells).str.replace(".", ",", literal=True)
        if not cells.dtype.is_nested():
            with suppress(pl.exceptions.PolarsError):
                return as_text(cells)
        raise DataError(
            f"{self.table.first.label}: CSV cannot hold the nested or binary column "
            f"{quoted(self.table.names[name])}; pass {option('to', 'parquet')}"
        )

    def _find_other_mark(self, batch: Batch, frame: pl.DataFrame) -> Finding | None:
        """Untouched cells keep their text, and so the decimal mark of a later file."""
        if not self.table.first.is_text or batch.style.decimal == self._mark:
            return None
        fraction = f"^[+-]?[0-9]+{re.escape(batch.style.decimal)}[0-9]+$"
        for cells in (cells for cells in frame if cells.dtype == pl.String):
            for row in cells.str.contains(fraction).arg_true()[:1]:
                message = (
                    f"mixed-marks ({PLACE} holds {quoted(cells[row])}, and the output "
                    f"has the decimal mark {quoted(self._mark)} of {self.table.first.label}); "
                    "scale the files one by one"
                )
                name, place = self.table.names[cells.name], batch.place(row)
                return Finding("mixed-marks", message, name, level="stop", place=place)
        return None

    def write(self, pieces: Iterator[_Encoded], output: Output) -> None:
        # The header waits for the first rows, so that an error in those leaves no output.
        pieces = chain([([self._header], None), next(pieces)], pieces)
        with compressed(output, codec_of(self.table.path)) as file:
            for texts, other_mark in pieces:
                self._other_mark = self._other_mark or other_mark
                for text in texts:
                    file.write(text)

    def findings(self) -> list[Finding]:
        return [self._other_mark] if self._other_mark else []


def _mark_empty_rows(text: bytes, width: int, separator: str, column: int) -> bytes:
    """Write "" in one cell of each row that is all missing, since readers drop a bare one."""
    starts = Dialect(separator, "\n").row_starts(text)
    cells = starts[:-1][np.diff(starts) == width] + column
    return np.insert(np.frombuffer(text, np.uint8), cells.repeat(2), ord('"')).tobytes()


def _separator(table: OutputTable) -> str:
    """The input's own, unless the output is asked to be TSV, or to be CSV where that was TSV."""
    asked, of_input = table.write.to or format_of(table.path), table.first.separator or ","
    if asked == "tsv":
        return "\t"
    converting = table.write.to == "csv" or (asked == "csv" and table.first.format == "tsv")
    return "," if of_input == "\t" and converting else of_input
