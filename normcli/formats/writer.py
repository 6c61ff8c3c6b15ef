"""What each kind of file must offer to be written."""

import io
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import polars as pl

from normcli.formats.batch import Batch
from normcli.storage.output import Output

Encode = Callable[[Batch, dict[str, pl.Series]], Any]


class Writer(Protocol):
    """Writes a table in two steps, so that the costly one can run on many threads."""

    def encode(self, batch: Batch, changed: dict[str, pl.Series]) -> Any:
        """A batch, with the `changed` columns in their slots, in the form that `write` takes."""

    def write(self, pieces: Iterator[Any], output: Output) -> None:
        """Write the encoded batches, which come in order. There is at least one."""


class Chunks(io.RawIOBase):
    """A file that keeps what it is given. `BytesIO` would copy it, and again as it grows."""

    def __init__(self) -> None:
        self._kept: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._kept.append(data)
        return len(data)

    def take(self) -> list[bytes]:
        """What has been written since the last call."""
        taken, self._kept = self._kept, []
        return taken
