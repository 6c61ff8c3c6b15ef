"""Where rows end and how many fields they have, worked out from raw bytes.

Polars pads a short row, miscounts after a stray quote and reports no line, so the
structure of a CSV is established here and Polars is left to parse the cells.
"""

import re
from collections.abc import Callable, Iterator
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
Hint = Callable[[int], str]  # the way out, if the layout would explain a fault in this line


class Malformed(Exception):
    """A fault `line` lines into the bytes that were examined, and a `guess` at the way out."""

    def __init__(self, line: int, what: str, guess: str = "") -> None:
        super().__init__(what)
        self.line, self._guess = line, guess

    def at(self, label: str, line: int, hint: Hint | None = None) -> DataError:
        """The error for bytes that start at this line. A `hint` goes before the guess."""
        line += self.line
        way_out = (hint and str(self) != NOT_UTF8 and hint(line)) or self._guess
        return DataError(f"{place(label, line)}: {self}" + (f"; {way_out}" if way_out else ""))


def place(label: str, line: int) -> str:
    return f"{label}, line {line}"


def line_at(label: str, where: str) -> int | None:
    """The line of a `place`, if it is in this file."""
    line = where.removeprefix(place(label, 0)[:-1])
    return int(line) if line.isdecimal() else None


@contextmanager
def located(label: str, line: int, hint: Hint | None = None) -> Iterator[None]:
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
    aligned: bool = False  # runs of spaces and tabs end a field; `whole_rows` makes them separators

    @property
    def _stops(self) -> str:
        return self.separator + self.eol + " " * self.aligned

    def count(self, data: bytes, character: str) -> int:
        codes, step = np.frombuffer(data, np.uint8), 1 << 19  # the mask stays in the cache
        parts = (codes[top : top + step] for top in range(0, len(codes), step))
        return sum(int(np.count_nonzero(part == ord(character))) for part in parts)

    def whole_rows(self, lines: bytes) -> tuple[bytes, bytes]:
        """Split whole lines into whole rows, and the start of a row whose quote is still open."""
        rows, unclosed = self._closed_rows(lines)
        return self._squeezed(rows) if self.aligned and rows else rows, unclosed

    def _squeezed(self, rows: bytes) -> bytes:
        """The rows with one separator for each run of blanks between two fields."""
        codes = np.frombuffer(rows, np.uint8)
        blank = (codes == ord(" ")) | (codes == ord("\t"))
        if b'"' in rows:
            blank &= ~np.logical_xor.accumulate(codes == _QUOTE)
        ends = (codes == ord(self.eol)) | (codes == ord("\r"))
        keep = ~(blank & np.roll(blank | ends, -1))
        codes, blank = codes[keep], blank[keep]
        codes[blank] = ord(self.separator)
        return bytes(codes[~(blank & np.roll(codes == ord(self.eol), 1))])

    def _closed_rows(self, lines: bytes) -> tuple[bytes, bytes]:
        if b'"' not in lines:
            return lines, b""
        quotes, stray = self._quotes(lines)
        if stray is not None:
            lines = self._requote(lines)
            quotes, stray = self._quotes(lines)
        if stray is not None:
            raise Malformed(
                self.count(lines[:stray], self.eol),
                "a quote opens here and does not close at the end of a field",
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
        edge[list(f'"{self._stops}'.encode())] = True
        opening, closing = quotes[::2], quotes[1::2]
        bad = ~edge[codes[opening - 1]]  # position -1 holds the last line end
        edge[ord("\r")] = True
        bad[: len(closing)] |= ~edge[codes[closing + 1]]
        return quotes, int(opening[bad.argmax()]) if bad.any() else None

    def _requote(self, lines: bytes) -> bytes:
        """Quote fields such as 5" pipe properly, and drop spaces around a quoted field."""
        stop = re.escape(self._stops)
        pad = "" if " " in self._stops else " *"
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
            text, last = rows[starts[row] : starts[row + 1]], not keep[row + 1 :].any()
            raise Malformed(
                self.line_of(rows, row),
                f"expected {width} field{'s' * (width > 1)}, found {fields[row]}",
                self._why_ragged(text, fields[row] < width, last),
            )
        filled = rows if keep.all() else codes[np.repeat(keep, np.diff(starts))].tobytes()
        return filled, np.flatnonzero(keep), np.flatnonzero(~keep & (fields == width))

    def _why_ragged(self, row: bytes, short: bool, last: bool) -> str:
        if row.startswith(b"#"):
            return "comments are skipped only above the header; drop others with grep -v '^#'"
        if not short:
            return (
                "a cell with a space in it needs quotes" if self.aligned else "is a quote missing?"
            )
        if last:
            return "is the file cut off?"
        gap = "write NA in an empty cell" if self.aligned else "add the cell that is missing"
        return f"{gap}, or if notes start here, count them in {option('skip_footer')}"


def decoded(data: bytes, eol: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise Malformed(data[: error.start].count(eol.encode()), NOT_UTF8) from None
