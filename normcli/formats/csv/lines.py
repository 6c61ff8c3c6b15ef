"""The lines of a CSV: a look ahead at the first ones, then the rest in blocks of whole rows."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from normcli.formats.csv.footer import FooterlessStream
from normcli.formats.csv.records import NOT_UTF8, OPEN_QUOTE, Dialect, Hint, Malformed, located
from normcli.formats.reader import HEAD_BYTES, batch_bytes
from normcli.limits import LONGEST_ROW
from normcli.storage.foreign import refuse_foreign
from normcli.storage.streams import OpenSource, TextStream

_CELL_BYTES = 12  # 8 as a float, 16 as text
_COLUMN_BYTES = 1 << 10  # what each column of a batch takes, however short it is
_PATIENCE = 0.2  # seconds for which a pipe may be silent before its rows so far are delivered
_OPENING_BYTES, _ENDING_BYTES = 1 << 20, 1 << 16
_TOO_LONG = f"this row is over the limit of {LONGEST_ROW >> 20} MB; is a quote left open?"
_FIRST_LINE = re.compile(rb'(?:"[^"]*+"(?=[,;|\t\r\n"])|[^\r\n])*+(\r*\n|\r+[^\r\n])')


class Block(NamedTuple):
    """Whole rows, as bytes."""

    rows: bytes
    lines: range  # their numbers
    size: int  # the bytes of the file that they took, which may be compressed
    memory: int  # roughly the bytes that they and their parsed cells take


class Ending(NamedTuple):
    """The last lines of a file, without a footer that is skipped."""

    text: bytes
    line: int  # the number that a further line would have


def _memory(size: int, lines: int, width: int) -> int:
    return size + _CELL_BYTES * min(lines * width, size)


def _block_size(size: int, lines: int, width: int) -> int:
    """The bytes of text for a batch, where `size` bytes have held so many lines."""
    return max(1, batch_bytes(width) * (size + 1) // _memory(size + 1, lines + 1, width))


class Lines:
    """A source's text, with the number of the next line. `live` does not wait for full blocks.

    The `opening` and the `ending` of the text are kept, so that a fault can be explained.
    """

    def __init__(self, opened: OpenSource, encoding: str, live: bool, skip_footer: int) -> None:
        self._opened, stream = opened, TextStream(opened, encoding)
        self._stream: TextStream | FooterlessStream = stream
        self._skipped, self._opening = b"", b""
        self._ending: Ending | None = None
        self._label, self._patience = opened.source.label, _PATIENCE if live else None
        self._buffer, self.line = b"", 1
        with located(self._label, 1):
            while not (found := _FIRST_LINE.match(self._buffer)) and not self._stream.ended:
                if len(self._buffer) > LONGEST_ROW:
                    raise Malformed(0, _TOO_LONG)
                self._fill()
            if b"\0" in (found[0] if found else self._buffer):
                raise Malformed(0, NOT_UTF8)
        lone_cr = not found[1].endswith(b"\n") if found else self._buffer.endswith(b"\r")
        self.eol = "\r" if lone_cr else "\n"
        self._buffer = self._buffer.removeprefix(codecs.BOM_UTF8)
        refuse_foreign(opened.source, self._buffer)  # JSON may have been compressed
        if skip_footer:
            self._stream = FooterlessStream(stream, self._buffer, skip_footer, self.eol.encode())
            self._buffer = self._stream.read(0)

    @property
    def footer(self) -> bytes:
        """The lines that were left out at the end."""
        return self._stream.footer if isinstance(self._stream, FooterlessStream) else b""

    @property
    def opening(self) -> bytes:
        """The start of the text, as far as it has been looked at."""
        return self._opening or (self._skipped + self._buffer[:_OPENING_BYTES])[:_OPENING_BYTES]

    def ending(self) -> Ending | None:
        """The last lines, if the reading has come that far."""
        if self._opening or not self._stream.ended:
            return self._ending
        eol = self.eol.encode()
        text = self._buffer.removesuffix(eol) + eol
        return Ending(text[-_ENDING_BYTES:], self.line + text.count(eol))

    def _fill(self) -> bool:
        """Read on, and say whether the input kept up."""
        wanted = max(1 << 16, len(self._buffer))
        self._buffer += (more := self._stream.read(wanted, _PATIENCE))
        return len(more) >= wanted or self._stream.ended or not self._opened.is_pipe

    def peek(self, count: int, wait: bool = True) -> bytes:
        """The next lines, without consuming them.

        There are fewer if they are very long, or if a pipe falls silent and `wait` is false.
        """
        eol, flowing = self.eol.encode(), True
        end = lines = 0
        if len(self._buffer) < HEAD_BYTES and (whole := self._buffer.count(eol)) <= count:
            end, lines = self._buffer.rfind(eol) + 1, whole
        while lines < count and (end < HEAD_BYTES or lines < 3):
            if (found := self._buffer.find(eol, end)) >= 0:
                end, lines = found + 1, lines + 1
            elif len(self._buffer) - end > LONGEST_ROW:
                raise Malformed(lines, _TOO_LONG).at(self._label, self.line)
            elif not self._stream.ended:
                if not (wait or flowing):
                    break
                flowing = self._fill()
            elif end < len(self._buffer):
                self._buffer += eol
            else:
                break
        return self._buffer[:end]

    def skip(self, count: int) -> None:
        while count > 0 and (lines := self.peek(count)):
            skipped = lines.count(self.eol.encode())
            self._buffer = self._buffer[len(lines) :]
            self._skipped += lines[: _OPENING_BYTES - len(self._skipped)]
            self.line, count = self.line + skipped, count - skipped

    def blocks(self, dialect: Dialect, width: int, hint: Hint) -> Iterator[Block]:
        """The rest of the text, whose rows have `width` fields."""
        eol = self.eol.encode()
        self._ending, self._opening, latest = self.ending(), self.opening, b""
        rest, self._buffer, consumed, ended = self._buffer, b"", 0, False
        size = _block_size(len(rest), dialect.count(rest, self.eol), width)
        wanted = 0 if self._patience and self._opened.is_pipe else max(0, size - len(rest))
        while not ended:
            data = self._stream.read(self._stream.to_line_end(wanted, eol), self._patience)
            ended = self._stream.ended
            if eol not in data or ended:
                rest, data = b"", rest + data
            if ended and data and not data.endswith(eol):
                data += eol
            end = data.rfind(eol) + 1
            lines = b"".join([rest, memoryview(data)[:end]]) if rest else data[:end]
            if ended and not self._ending:
                text = (latest + lines[-_ENDING_BYTES:])[-_ENDING_BYTES:]
                self._ending = Ending(text, self.line + dialect.count(lines, self.eol))
            with located(self._label, self.line, hint):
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
                yield Block(rows, numbers, self._opened.consumed - consumed, memory)
                consumed = self._opened.consumed
            self.line, latest = self.line + count, (latest + rows[-_ENDING_BYTES:])[-_ENDING_BYTES:]
            if ended and unclosed:
                raise Malformed(0, OPEN_QUOTE).at(self._label, self.line, hint)
            if len(rest) > LONGEST_ROW:
                raise Malformed(0, _TOO_LONG).at(self._label, self.line)
