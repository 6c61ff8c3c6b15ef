"""The lines of a CSV: a look ahead at the first ones, then the rest in blocks of whole rows."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from normcli.errors import PLACE, DataError, Place, option
from normcli.limits import LONGEST_ROW, SIZES
from normcli.storage.foreign import refuse_foreign
from normcli.storage.streams import OpenSource
from normcli.tables.formats.csv.records import (
    NOT_UTF8,
    OPEN_QUOTE,
    Dialect,
    HintAt,
    Malformed,
    located,
)
from normcli.tables.formats.reader import batch_bytes

_CELL_BYTES = 12  # 8 as a float, 16 as text
_COLUMN_BYTES = 1 << 10  # what each column of a batch takes, however short it is
_PATIENCE = 0.2  # seconds for which a pipe may be silent before its rows so far are delivered
_OPENING_BYTES, _ENDING_BYTES = 1 << 20, 1 << 16
_EXCERPT_LINES = 2000
_TOO_LONG = f"this row is over the limit of {LONGEST_ROW >> 20} MB; is a quote left open?"
_FIRST_LINE = re.compile(rb'(?:"[^"]*+"(?=[,;|\t\r\n"])|[^\r\n])*+(\r*\n|\r+[^\r\n])')


class RawRows(NamedTuple):
    """Whole rows, as bytes."""

    rows: bytes
    lines: range  # their numbers
    size: int  # the bytes of the file that they took, which may be compressed
    memory: int  # roughly the bytes that they and their parsed cells take


class Excerpt(NamedTuple):
    """The lines at both ends of a file. Those at its end are there once it has been read."""

    opening: list[str]
    ending: list[str]  # above the footer
    ending_line: int  # the number of the first of those
    footer: list[str]  # the lines that `skip_footer` left out
    ends_in_line_end: bool

    def lines_from(self, line: int) -> int:
        """How many lines there are from this one on, above the footer."""
        return self.ending_line + len(self.ending) - line


def _memory(size: int, lines: int, width: int) -> int:
    return size + _CELL_BYTES * min(lines * width, size)


def _block_size(size: int, lines: int, width: int) -> int:
    """The bytes of text for a batch, where `size` bytes have held so many lines."""
    return max(1, batch_bytes(width) * (size + 1) // _memory(size + 1, lines + 1, width))


class Lines:
    """A source's text, with the number of the next line. `live` does not wait for full blocks."""

    def __init__(self, opened: OpenSource, encoding: str, live: bool, skip_footer: int) -> None:
        self._opened, self._stream = opened, opened.text(encoding)
        self._label, self._patience = opened.source.label, _PATIENCE if live else None
        self._buffer, self.line = b"", 1
        self._footer, self._footer_lines = b"", 0
        self._opening, self._latest, self._latest_end = b"", b"", 0
        with located(self._label, 1):
            while not (found := _FIRST_LINE.match(self._buffer)) and not self._stream.is_drained:
                if len(self._buffer) > LONGEST_ROW:
                    raise Malformed(0, _TOO_LONG)
                self._fill()
            if b"\0" in (found[0] if found else self._buffer):
                raise Malformed(0, NOT_UTF8)
        lone_cr = not found[1].endswith(b"\n") if found else self._buffer.endswith(b"\r")
        self.eol = "\r" if lone_cr else "\n"
        refuse_foreign(opened.source, self._buffer)  # JSON may have been compressed
        if skip_footer:
            self._footer, self._footer_lines = self._buffer, skip_footer
            self._opening = self._latest = b""
            self._buffer = self._read(0)

    def _read(self, size: int, patience: float | None = None) -> bytes:
        """More text. The latest lines are held back, since they may prove to be the footer."""
        text = self._stream.read(size, patience)
        if self._footer_lines:
            text, eol = self._footer + text, self.eol.encode()
            end = len(text) - text.endswith(eol)
            for _ in range(self._footer_lines):
                if (end := text.rfind(eol, 0, max(end, 0))) < 0:
                    break
            text, self._footer = text[: end + 1], text[end + 1 :]
            if len(self._footer) > LONGEST_ROW:
                raise DataError(
                    f"{PLACE}: the lines that {option('skip_footer')} holds back are over the "
                    f"limit of {LONGEST_ROW >> 20} MB",
                    place=Place(self._label),
                )
        self._opening += text[: _OPENING_BYTES - len(self._opening)]
        self._latest = (self._latest + text[-_ENDING_BYTES:])[-_ENDING_BYTES:]
        return text

    def _fill(self) -> None:
        wanted = max(batch_bytes(1) >> 8, len(self._buffer), 8)
        self._buffer += self._read(wanted, _PATIENCE)

    def _decoded(self, text: bytes) -> list[str]:
        """Whole lines. Bytes that are no UTF-8 are refused where they are read as data."""
        return text.decode(errors="replace").split(self.eol)[:-1]

    def excerpt(self) -> Excerpt:
        """The lines that have been kept, by which a fault can be explained."""
        eol = self.eol.encode()
        latest = self._latest.removesuffix(eol) + eol
        footer = self._footer.removesuffix(eol) + eol if self._footer else b""
        end = self._latest_end
        if self._stream.is_drained and self._buffer:
            end = self.line + self._buffer.removesuffix(eol).count(eol) + 1
        is_whole = end and len(self._opening) < _ENDING_BYTES
        opening = self._decoded(latest if is_whole else self._opening)[:_EXCERPT_LINES]
        ending = self._decoded(latest)[not is_whole :][-_EXCERPT_LINES:] if end else []
        return Excerpt(
            opening, ending, end - len(ending), self._decoded(footer), self._footer.endswith(eol)
        )

    def peek(self, count: int) -> bytes:
        """The next lines, without consuming them. There are fewer if they are very long."""
        eol = self.eol.encode()
        end = lines = 0
        if len(self._buffer) < SIZES.head_bytes and (whole := self._buffer.count(eol)) <= count:
            end, lines = self._buffer.rfind(eol) + 1, whole
        while lines < count and (end < SIZES.head_bytes or lines < 3):
            if (found := self._buffer.find(eol, end)) >= 0:
                end, lines = found + 1, lines + 1
            elif len(self._buffer) - end > LONGEST_ROW:
                with located(self._label, self.line):
                    raise Malformed(lines, _TOO_LONG)
            elif not self._stream.is_drained:
                self._fill()
            elif end < len(self._buffer):
                self._buffer += eol
            else:
                break
        return self._buffer[:end]

    def peek_text(self, count: int) -> list[str]:
        return self._decoded(self.peek(count))

    def skip_to(self, line: int) -> None:
        while self.line < line and (lines := self.peek(line - self.line)):
            self._buffer = self._buffer[len(lines) :]
            self.line += lines.count(self.eol.encode())

    def blocks(self, dialect: Dialect, width: int, hint_at: HintAt) -> Iterator[RawRows]:
        """The rest of the text, whose rows have `width` fields."""
        eol = self.eol.encode()
        rest, self._buffer, consumed, ended = self._buffer, b"", 0, False
        size = _block_size(len(rest), dialect.count(rest, self.eol), width)
        wanted = 0 if self._patience and self._opened.is_pipe else max(0, size - len(rest))
        while not ended:
            data = self._read(self._stream.to_line_end(wanted, eol), self._patience)
            ended = self._stream.is_drained
            if eol not in data or ended:
                rest, data = b"", rest + data
            if ended and data and not data.endswith(eol):
                data += eol
            end = data.rfind(eol) + 1
            lines = b"".join([rest, memoryview(data)[:end]]) if rest else data[:end]
            if ended:
                self._latest_end = self.line + dialect.count(lines, self.eol)
            with located(self._label, self.line, hint_at):
                rows, unclosed = dialect.whole_rows(lines)
            rest = unclosed + data[end:]
            if width == 1:  # blank lines are values, unless they end the file
                filled = rows.rstrip(b"\r\n")
                end = rows.find(eol, len(filled)) + 1 if filled else 0
                rows, rest = rows[:end], rows[end:] + rest
            count = dialect.count(rows, self.eol)
            memory = _memory(len(rows), count, width) + _COLUMN_BYTES * width
            size = _block_size(len(rows), count, width) if rows else size
            wanted = max(size, len(rest))
            if rows or (ended and not consumed):
                numbers = range(self.line, self.line + count)
                yield RawRows(rows, numbers, self._opened.consumed - consumed, memory)
                consumed = self._opened.consumed
            self.line += count
            with located(self._label, self.line, hint_at):
                if ended and unclosed:
                    raise Malformed(0, OPEN_QUOTE, "close it")
                if len(rest) > LONGEST_ROW:
                    raise Malformed(0, _TOO_LONG)
