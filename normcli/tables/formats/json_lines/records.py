"""The text of JSON lines: cut into blocks of whole lines, and parsed into Python's dicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydantic_core import from_json

from normcli.errors import PLACE, DataError, Place
from normcli.limits import LONGEST_ROW, SIZES
from normcli.storage.streams import TextStream

_PATIENCE = 0.2  # seconds for which a pipe may be silent before its rows so far are delivered


@dataclass
class RawLines:
    """Whole lines of a file."""

    text: bytes
    label: str
    first: int  # the number of the first
    size: int = 0  # the bytes of the file that they took, which may be compressed

    @cached_property
    def numbers(self) -> list[int]:
        """That of each line which is not blank."""
        return [number for number, x in enumerate(self.text.split(b"\n"), self.first) if x.strip()]

    def place(self, row: int) -> Place:
        return Place(self.label, self.numbers[row] if row < len(self.numbers) else self.first)

    def filled(self) -> list[bytes]:
        return list(filter(bytes.strip, self.text.split(b"\n")))

    def records(self) -> list[dict[str, Any]]:
        """The object on each line. NaN and Infinity are taken, as Python writes them."""
        records: list[Any] = []
        try:
            records.extend(map(from_json, self.filled()))
        except ValueError as error:
            reason = str(error).replace(" line 1 column ", " character ")
            raise self._refusal(len(records), f"this is not valid JSON ({reason})") from None
        if set(map(type, records)) - {dict}:
            row = next(row for row, record in enumerate(records) if type(record) is not dict)
            raise self._refusal(row, "this is no JSON object")
        return records

    def _refusal(self, row: int, problem: str) -> DataError:
        message = f"{PLACE}: {problem}; each line must hold one whole object"
        return DataError(message, place=self.place(row))


def count_of(text: bytes, character: str) -> int:
    """Unlike `bytes.count`, it lets other threads run."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(character)))


def blocks(stream: TextStream, label: str, live: bool = False) -> Iterator[RawLines]:
    """A stream's lines. The first block is its head, and a `live` pipe is not waited for."""
    rest, line, consumed = b"", 1, 0
    size = min(SIZES.head_bytes, SIZES.batch_bytes) >> 2
    while not stream.is_drained:
        text = rest + stream.read(max(size, len(rest)), _PATIENCE if live else None)
        end = len(text) if stream.is_drained else text.rfind(b"\n") + 1
        text, rest = text[:end], text[end:]
        if len(rest) > LONGEST_ROW:
            message = f"{PLACE}: this line is over the limit of {LONGEST_ROW >> 20} MB"
            raise DataError(message, place=Place(label, line + text.count(b"\n")))
        if text.strip():
            yield RawLines(text, label, line, stream.opened.consumed - consumed)
            consumed, size = stream.opened.consumed, max(1, SIZES.batch_bytes >> 2)
        line += count_of(text, "\n")
