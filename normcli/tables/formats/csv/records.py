"""Where rows end and how many fields they have, worked out from raw bytes.

Polars pads a short row, miscounts after a stray quote and reports no line, so the
structure of a CSV is established here and Polars is left to parse the cells.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from normcli.errors import PLACE, DataError, Hint, Place, option
from normcli.limits import MOST_COLUMNS

NOT_UTF8 = f"this is not UTF-8 text; name its encoding with {option('encoding')}"
OPEN_QUOTE = "a quote opens in this row and never closes"
_QUOTE, _CR = b'"\r'
_STRETCH = 1 << 19  # bytes whose mask stays in the cache
Positions = NDArray[np.intp]
HintAt = Callable[[int], Hint | None]  # the way out, if the layout explains a fault in this line


class Malformed(Exception):
    """A fault `line` lines into the bytes that were examined.

    A `guess` at the way out marks a fault that another layout might explain.
    """

    def __init__(self, line: int, what: str, guess: str | None = None) -> None:
        super().__init__(what)
        self.line, self.guess = line, guess


@contextmanager
def located(label: str, line: int, hint_at: HintAt | None = None) -> Iterator[None]:
    """Report a fault in bytes that start at this line of a file. A hint replaces the guess."""
    try:
        yield
    except Malformed as fault:
        line += fault.line
        hint = hint_at(line) if hint_at and fault.guess else None
        way_out, mend = hint or (fault.guess, None)
        message = f"{PLACE}: {fault}" + (f"; {way_out}" if way_out else "")
        raise DataError(message, place=Place(label, line), mend=mend) from None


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
        codes = np.frombuffer(data, np.uint8)
        parts = (codes[top : top + _STRETCH] for top in range(0, len(codes), _STRETCH))
        return sum(int(np.count_nonzero(part == ord(character))) for part in parts)

    def whole_rows(self, lines: bytes) -> tuple[bytes, bytes]:
        """Split whole lines into whole rows, and the start of a row whose quote is still open."""
        rows, unclosed = self._closed_rows(lines)
        if self.eol == "\n" and b"\r" in rows and _has_two_crs(rows):
            # Python's csv module ends a row with CR CR LF, where a file on Windows adds a CR.
            codes, ends = np.frombuffer(rows, np.uint8), self._unquoted(rows, self.eol)
            doubled = (codes[ends - 1] == _CR) & (codes[ends - 2] == _CR)
            rows = np.delete(codes, ends[doubled] - 1).tobytes()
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
        is_open, stray = self._quotes(lines)
        if stray is not None:
            lines = self._requote(lines)
            is_open, stray = self._quotes(lines)
        if stray is not None:
            raise Malformed(
                self.count(lines[:stray], self.eol),
                "a quote opens here and does not close at the end of a field",
                'close it, and write a quote inside a quoted field as ""',
            )
        if not is_open:
            return lines, b""
        ends = self._unquoted(lines, self.eol)
        end = int(ends[-1]) + 1 if len(ends) else 0
        return lines[:end], lines[end:]

    def _quotes(self, lines: bytes) -> tuple[bool, int | None]:
        """Whether the last quote is open, and where the first pair opens that is no whole field."""
        quotes, edges = _bits(lines, '"'), _bits(lines, self._stops)
        edges |= quotes
        inside = _running_parity(quotes)
        follows_edge = edges << 1 | np.append(np.uint64(1), edges[:-1] >> 63)
        if b"\r" in lines:
            edges |= _bits(lines, "\r")
        precedes_edge = edges >> 1 | np.append(edges[1:] << 63, np.uint64(0))
        bad = quotes & ~(inside & follows_edge | ~inside & precedes_edge)
        is_open = bool(inside[-1] >> 63)
        if not bad.any():
            return is_open, None
        first = int(np.unpackbits(bad.view(np.uint8), bitorder="little").argmax())
        closes = lines.count(b'"', 0, first) % 2
        return is_open, lines.rfind(b'"', 0, first) if closes else first

    def _requote(self, lines: bytes) -> bytes:
        """Quote fields such as 5" pipe properly, and drop spaces around a quoted field."""
        stop = re.escape(self._stops)
        pad = "" if " " in self._stops else " *"
        inside = '"(?:[^"]++|"")*+'
        field = (
            rf'(?<![^{stop}])(?:{pad}({inside}(?:"|\Z)){pad}'
            rf'|([^"{stop}]++"[^{stop}]*?)(?=\r*[{stop}]))'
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

    def row_lines(self, rows: bytes) -> Positions:
        """How many lines stand above each row, and after those how many there are."""
        line_ends = np.flatnonzero(np.frombuffer(rows, np.uint8) == ord(self.eol))
        return line_ends.searchsorted(self.row_starts(rows))

    def line_of(self, rows: bytes, index: int) -> int:
        return int(self.row_lines(rows)[index])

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

    def refuse_endless_rows(self, rows: bytes, width: int) -> None:
        """Fail on a row of more fields than any table has, for which Polars runs out of memory."""
        window, eol = MOST_COLUMNS + 64 * width, self.eol.encode()
        if all(rows.find(eol, at, at + window) >= 0 for at in range(0, len(rows), window)):
            return
        starts = self.row_starts(rows)
        for row in np.flatnonzero(np.diff(starts) > MOST_COLUMNS):
            fields = len(self._unquoted(rows[starts[row] : starts[row + 1]], self.separator)) + 1
            if fields > max(width, MOST_COLUMNS):
                what = f"{fields:,} fields are more than {MOST_COLUMNS:,} columns, the limit"
                raise Malformed(self.line_of(rows, int(row)), what)

    def survey(self, rows: bytes) -> tuple[Positions, Positions, NDArray[np.bool_]]:
        """Where each row starts, how many fields it has, and whether it has only separators."""
        starts, codes = self.row_starts(rows), np.frombuffer(rows, np.uint8)
        fields = np.diff(np.searchsorted(self._unquoted(rows, self.separator), starts)) + 1
        return starts, fields, np.diff(starts) - (codes[starts[1:] - 2] == _CR) <= fields


def _bits(data: bytes, characters: str) -> NDArray[np.uint64]:
    """A bit for each byte, from the lowest of each word on, that is set for these characters."""
    codes, bits = np.frombuffer(data, np.uint8), np.zeros(len(data) // 64 + 1, "<u8")
    for top in range(0, len(codes), _STRETCH):
        part = codes[top : top + _STRETCH]
        found = reduce(np.logical_or, (part == ord(one) for one in characters))
        packed = np.packbits(found, bitorder="little")
        bits.view(np.uint8)[top // 8 :][: len(packed)] = packed
    return bits


def _running_parity(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Bits that are set where an odd number of these are, up to and including that place."""
    for shift in np.uint64(1) << np.arange(6, dtype=np.uint64):
        bits = bits ^ (bits << shift)
    is_odd = np.logical_xor.accumulate(bits[:-1] >> 63 > 0)
    bits[1:] ^= -is_odd.astype(np.uint64)
    return bits


def _has_two_crs(rows: bytes) -> bool:
    codes = np.frombuffer(rows, np.uint8)
    masks = (codes[top : top + _STRETCH + 1] == _CR for top in range(0, len(codes), _STRETCH))
    return any((mask[1:] & mask[:-1]).any() for mask in masks)


def require_utf8(data: bytes, eol: str) -> None:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        raise Malformed(data[: error.start].count(eol.encode()), NOT_UTF8) from None
