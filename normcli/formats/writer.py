"""What each kind of file must offer to be written."""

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
