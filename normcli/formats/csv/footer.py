"""Leaving out the last lines of a stream, whose end is not known until it comes."""

from normcli.errors import DataError, option
from normcli.limits import LONGEST_ROW
from normcli.storage.streams import TextStream


class FooterlessStream:
    """A `TextStream` that always holds back its latest lines. At its end they are the `footer`."""

    def __init__(self, stream: TextStream, start: bytes, count: int, eol: bytes) -> None:
        """`start` is what has already been read from the stream."""
        self._stream, self._count, self._eol = stream, count, eol
        self.footer, self.ended = start, False

    def to_line_end(self, size: int, eol: bytes) -> int:
        return size

    def read(self, size: int, patience: float | None = None) -> bytes:
        if self.ended:
            return b""
        text = self.footer + self._stream.read(size, patience)
        self.ended = self._stream.ended
        end = len(text) - text.endswith(self._eol)
        for _ in range(self._count):
            if (end := text.rfind(self._eol, 0, max(end, 0))) < 0:
                break
        self.footer = text[end + 1 :]
        if len(self.footer) > LONGEST_ROW:
            raise DataError(
                f"{self._stream.opened.source.label}: the lines that {option('skip_footer')} "
                f"holds back are over the limit of {LONGEST_ROW >> 20} MB"
            )
        return text[: end + 1]
