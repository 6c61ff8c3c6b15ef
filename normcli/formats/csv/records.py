"""Where rows end and how many fields they have, worked out from raw bytes.

Polars pads a short row, miscounts after a stray quote and reports no line, so the
structure of a CSV is established here and Polars is left to parse the cells.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from normcli.errors import DataError, option

NOT_UTF8 = (
    f"this is not UTF-8 text; name its encoding, such as {option('encoding', 'cp1252')} or utf-16"
)
OPEN_QUOTE = "a quote opens in this row and never closes"
_QUOTE = ord('"')
Positions = NDArray[np.intp]


class Malformed(Exception):
    """A fault `line` lines into the bytes that were examined."""

    def __init__(self, line: int, what: str) -> None:
        super().__init__(what)
        self.line = line

    def at(self, label: str, line: int, hint: str = "") -> DataError:
        """The error for bytes that start at this line. `hint` may explain a fault in the fields."""
        return DataError(f"{label}, line {line + self.line}: {self}{hint * ('field' in str(self))}")


@contextmanager
def located(label: str, line: int, hint: str = "") -> Iterator[None]:
    """Report a fault in bytes that start at this line of a file."""
    try:
        yield
    except Malformed as fault:
        raise fault.at(label, line, hint) from None


@dataclass(frozen=True)
class Dialect:
    """The characters that end a field and a row."""

    separator: str
    eol: str

    def count(self, data: bytes, character: str) -> int:
        return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))

    def whole_rows(self, lines: bytes) -> tuple[bytes, bytes]:
        """Split whole lines into whole rows, and the start of a row whose quote is still open."""
        if b'"' not in lines:
            return lines, b""
        quotes, stray = self._quotes(lines)
        if stray is not None:
            lines = self._requote(lines)
            quotes, stray = self._quotes(lines)
        if stray is not None:
            raise Malformed(
                self.count(lines[:stray], self.eol),
                "a quote opens here and does not close at the end of a field; "
                'close it, and write a quote inside a quoted field as ""',
            )
        if len(quotes) % 2 == 0:
            return lines, b""
        ends = self._unquoted(lines, self.eol)
        end = int(ends[-1]) + 1 if len(ends) else 0
        return lines[:end], lines[end:]

    def _quotes(self, lines: bytes) -> tuple[Positions, int | None]:
        """Every quote's position, and the first opening one whose pair is not a whole field."""
        codes = np.frombuffer(lines, np.uint8)
        quotes = np.flatnonzero(codes == _QUOTE)
        edge = np.zeros(256, bool)
        edge[list(f'"{self.separator}{self.eol}'.encode())] = True
        opening, closing = quotes[::2], quotes[1::2]
        bad = ~edge[codes[opening - 1]]  # position -1 holds the last line end
        edge[ord("\r")] = True
        bad[: len(closing)] |= ~edge[codes[closing + 1]]
        return quotes, int(opening[bad.argmax()]) if bad.any() else None

    def _requote(self, lines: bytes) -> bytes:
        """Quote fields such as 5" pipe properly, and drop spaces around a quoted field."""
        stop = re.escape(self.separator + self.eol)
        pad = "" if self.separator == " " else " *"
        inside = '"(?:[^"]++|"")*+'
        field = (
            rf'(?<![^{stop}])(?:{pad}({inside}(?:"|\Z)){pad}'
            rf'|([^"{stop}]++"[^{stop}]*?)(?=\r?[{stop}]))'
        )
        return re.sub(
            field.encode(), lambda m: m[1] or b'"' + m[2].replace(b'"', b'""') + b'"', lines
        )

    def _unquoted(self, data: bytes, character: str) -> Positions:
        codes = np.frombuffer(data, np.uint8)
        found = codes == ord(character)
        if b'"' in data:
            found &= ~np.logical_xor.accumulate(codes == _QUOTE)
        return np.flatnonzero(found)

    def row_starts(self, rows: bytes) -> Positions:
        """Where each row starts, and after those where the last one ends."""
        return np.concatenate([[0], self._unquoted(rows, self.eol) + 1])

    def line_of(self, rows: bytes, index: int) -> int:
        return self.count(rows[: self.row_starts(rows)[index]], self.eol)

    def cell_per_line(self, rows: bytes, width: int) -> bytes | None:
        """The rows with a line end for each separator, if each has `width` fields."""
        separators, starts = self._unquoted(rows, self.separator), self.row_starts(rows)
        codes = np.frombuffer(rows, np.uint8).copy()
        regular = (np.diff(separators.searchsorted(starts)) == width - 1).all()
        # A CR at a cell's end would turn into part of a line end.
        if not regular or (self.eol == "\n" and (codes[separators - 1] == ord("\r")).any()):
            return None
        codes[separators] = ord(self.eol)
        return codes.tobytes()

    def filled_rows(
        self, rows: bytes, width: int, keep_empty: bool
    ) -> tuple[bytes, Positions, Positions]:
        """Drop blank rows and refuse ragged ones.

        Gives the rest, their row numbers, and those of dropped rows of `width` empty fields.
        """
        starts = self.row_starts(rows)
        codes = np.frombuffer(rows, np.uint8)
        fields = np.diff(np.searchsorted(self._unquoted(rows, self.separator), starts)) + 1
        filler = (self.separator + " \t\r\n").encode()
        keep = np.ones(len(fields), bool)
        if width > 1:  # in a one-column file a blank row is a missing value
            bare = np.diff(starts) - (codes[starts[1:] - 2] == ord("\r")) <= fields
            odd = (fields != width) & np.isin(codes[starts[:-1]], list(filler))
            keep = ~bare | (keep_empty & (fields == width))
            for row in np.flatnonzero(odd & keep):
                keep[row] = bool(rows[starts[row] : starts[row + 1]].strip(filler))
        for row in np.flatnonzero(keep & (fields != width))[:1]:
            cause = "is the file cut off?" if fields[row] < width else "is a quote missing?"
            raise Malformed(
                self.line_of(rows, row),
                f"expected {width} field{'s' * (width > 1)}, found {fields[row]}; {cause}",
            )
        filled = rows if keep.all() else codes[np.repeat(keep, np.diff(starts))].tobytes()
        return filled, np.flatnonzero(keep), np.flatnonzero(~keep & (fields == width))


def decoded(data: bytes, eol: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise Malformed(data[: error.start].count(eol.encode()), NOT_UTF8) from None
