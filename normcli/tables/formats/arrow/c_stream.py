"""An object with `__arrow_c_stream__` as a source, which is read like a pipe of Arrow IPC."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from normcli.errors import DataError
from normcli.storage.sources import Source

_LABEL = "the Arrow stream"


@dataclass(frozen=True)
class StreamSource(Source):
    """It is asked for its batches once, since many producers cannot give them twice."""

    path: str = "-"
    producer: Any = None

    @property
    def label(self) -> str:
        return _LABEL

    def open(self) -> Any:
        if self.copy is not None:
            return super().open()
        try:
            batches = pa.RecordBatchReader.from_stream(self.producer)
        except pa.ArrowInvalid as error:
            raise TypeError(f"{type(self.producer).__name__} is not a table ({error})") from None
        return _Encoded(batches)


class _Encoded(io.RawIOBase):
    """Record batches as the bytes of an IPC stream, each made when it is read."""

    def __init__(self, batches: Any) -> None:
        self._messages, self._current = _messages(batches), pa.BufferReader(b"")

    def read(self, size: int = -1) -> bytes:
        while not (data := self._current.read(size)):
            if (message := next(self._messages, None)) is None:
                break
            self._current = pa.BufferReader(message)
        return bytes(data)


def _messages(batches: Any) -> Iterator[bytes]:
    sink = io.BytesIO()
    try:
        with batches, pa.ipc.new_stream(sink, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
                yield sink.getvalue()
                sink.seek(0)
                sink.truncate()
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"{_LABEL} failed: {error}") from None
    yield sink.getvalue()
