"""What the writer of each format is given, and what it offers to the runner."""

import io
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from normcli.columns.styles import ColumnType, NumberStyle
from normcli.errors import Finding
from normcli.options import ReadOptions, WriteOptions
from normcli.storage.output import Output
from normcli.tables.formats.batch import Batch
from normcli.tables.formats.reader import Reader

Encode = Callable[[Batch, dict[str, pl.Series]], Any]


@dataclass(frozen=True)
class FileSchema:
    """The columns of a file that has been written, and their Arrow types if it has any."""

    label: str = field(compare=False)
    names: list[str]
    types: list[Any] | None = None


@dataclass(frozen=True)
class Staged:
    """An output that is one file of a folder, all of whose files are to have one schema."""

    path: str  # where it waits to be given its name
    like: FileSchema | None  # that of the others, if there are any yet


@dataclass(frozen=True)
class OutputTable:
    """The table that is to be written. Its columns go by their `slot`."""

    path: str
    names: Mapping[str, str]
    changed: Mapping[str, pl.DataType]  # the new type of a column, or of the items of a list
    origins: Mapping[str, str]  # of the added columns that hold results: the name of their input
    measurements: Collection[str]  # the columns of plain numbers that are written as they came
    keys: Collection[str]
    trained_types: Mapping[str, ColumnType]  # what untouched columns held in training
    first: Reader  # of the input's first file
    style: NumberStyle  # of that file
    later: Callable[[], Iterator[Reader]] | None  # opens its other files, if it has any
    moves_rows: bool  # they may be sorted, or some left out
    may_start_over: bool  # after a `Contradiction`
    is_selection: bool  # the columns were chosen, so that no others may pass
    scalings: Callable[[], Mapping[str, Sequence[str]]]  # gives the record of the changed columns
    staged: Staged | None
    read: ReadOptions
    write: WriteOptions


class Writer:
    """Writes a table in two steps, so that the costly one can run on many threads."""

    rounds = False  # whether it applies the precision itself
    has_schema = True  # whether its files name their columns, so that those of a folder can agree
    keeps_records = False  # whether the keys of JSON lines pass through, known or not

    def __init__(self, table: OutputTable) -> None:
        self.table = table

    def admit(self, file: Reader) -> None:
        """Refuse an input file that this format cannot hold, before its rows are read."""

    def encode(self, batch: Batch, changed: dict[str, pl.Series]) -> Any:
        """A batch, with the `changed` columns in their slots, in the form that `write` takes."""
        columns = batch.frame.to_dict() | changed
        return pl.DataFrame([columns[name] for name in self.table.names])

    def write(self, pieces: Iterator[Any], output: Output) -> None:
        """Write the encoded batches, which come in order. There is at least one."""
        raise NotImplementedError

    def written(self) -> FileSchema | None:
        """What it has written, if the other files of a folder are to go by that."""
        return (
            FileSchema(self.table.path, [*self.table.names.values()]) if self.has_schema else None
        )

    def findings(self) -> list[Finding]:
        """What there is to say on the output, once it is written."""
        return []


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


def compressed(output: Output, codec: str | None) -> Any:
    """A context that gives the output, or a file that packs what is written into it."""
    if codec is None:
        return nullcontext(output)
    import pyarrow as pa

    return pa.CompressedOutputStream(pa.PythonFile(output, "w"), codec)
