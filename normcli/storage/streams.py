"""A source's bytes, unpacked and as UTF-8, the same from a file and from a pipe."""

import codecs
import io
import os
import re
import select
import time
from typing import Any

from normcli.errors import PLACE, DataError, Place, option
from normcli.storage.foreign import refuse_foreign
from normcli.storage.os_errors import os_errors_as_data_errors
from normcli.storage.sources import PIPE_BYTES, Source

_PACKED = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    # pzstd starts with a skippable frame.
    **{b"%c\x2a\x4d\x18" % first: "zstd" for first in range(0x50, 0x60)},
}


class OpenSource(io.RawIOBase):
    """An open source whose first bytes have been looked at and are still to be read."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.file = source.open()
        self.is_pipe = source.is_pipe
        self.start = b""
        self.consumed = 0
        with os_errors_as_data_errors(source.label):
            while len(self.start) < 8 and (more := self.file.read(8 - len(self.start))):
                self.start += more
        self.unread = self.start
        self._text: TextStream | None = None

    def text(self, encoding: str) -> "TextStream":
        """The source as text. Every call gives the same stream."""
        self._text = self._text or TextStream(self, encoding)
        return self._text

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if self.unread:
            data, self.unread = self.unread[:size], self.unread[size:]
        else:
            data = self.file.read(min(size, PIPE_BYTES) if self.is_pipe else size)
        self.consumed += len(data)
        return data

    def close(self) -> None:
        if hasattr(self, "file"):
            self.file.close()
        super().close()


class TextStream:
    """The bytes of an open source, unpacked and re-encoded as UTF-8, without a BOM."""

    def __init__(self, opened: OpenSource, encoding: str) -> None:
        self.opened = opened
        self.ended, self._is_at_start = False, True
        self._ahead = b""  # looked at, and still to be read
        self._label = opened.source.label
        self._reader: Any = opened
        self._is_file = opened.source.size is not None
        self._is_live = opened.is_pipe and not opened.source.copy
        refuse_foreign(opened.source, opened.start)
        for magic, codec in _PACKED.items():
            if opened.start.startswith(magic):
                import pyarrow as pa

                self._reader = pa.CompressedInputStream(pa.PythonFile(opened, "r"), codec)
        self._encoding = codecs.lookup(encoding).name
        self._decoder = codecs.getincrementaldecoder(encoding)()

    @property
    def is_drained(self) -> bool:
        return self.ended and not self._ahead

    def first_line(self) -> bytes:
        """The start of the first line that is not blank. It is still to be read."""
        while len(self._ahead) < 1024 and not (self.ended or re.search(rb"\S.*\n", self._ahead)):
            self._ahead += self._read(1024, 0.05)
        return self._ahead

    def to_line_end(self, size: int, eol: bytes) -> int:
        """`size`, stretched to a line's end where a file can be peeked into. That saves a copy."""
        if not size or self._reader is not self.opened or not self._is_file:
            return size
        with os_errors_as_data_errors(self._label):
            ahead = os.pread(self.opened.file.fileno(), 1 << 14, self.opened.consumed + size)
        return size + ahead.find(eol) + 1

    def read(self, size: int, patience: float | None = None) -> bytes:
        """The next `size` bytes, or what a pipe delivers in `patience` seconds."""
        ahead, self._ahead = self._ahead, b""
        return ahead + self._read(size - len(ahead), patience)

    def _read(self, size: int, patience: float | None) -> bytes:
        deadline = time.monotonic() + (patience or 0)
        may_stall = patience is not None and self._is_live and self._reader is self.opened
        pieces = []
        while size > 0 and not self.ended:
            if may_stall and not self.opened.unread:
                wait = max(0.0, deadline - time.monotonic())
                if not select.select([self.opened.file], [], [], wait)[0]:
                    break
            cause = "" if self._reader is self.opened else ": damaged or cut-off archive"
            with os_errors_as_data_errors(self._label + cause):
                piece = self._reader.read(size)
            pieces.append(piece)
            size -= len(piece)
            self.ended = not piece
        data = self._as_utf8(b"".join(pieces))
        if data and self._is_at_start:
            data, self._is_at_start = data.removeprefix(codecs.BOM_UTF8), False
        return data

    def _as_utf8(self, data: bytes) -> bytes:
        if self._encoding == "utf-8":
            return data  # checked as it is parsed, where the line is known
        try:
            return self._decoder.decode(data, self.ended).encode()
        except UnicodeError:
            message = f"{PLACE}: this is not {self._encoding} text; check {option('encoding')}"
            raise DataError(message, place=Place(self._label)) from None
