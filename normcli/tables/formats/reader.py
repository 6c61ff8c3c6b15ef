"""What the reader of each format offers to a table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import polars as pl

from normcli.arrays import Columns
from normcli.errors import Finding, Hint, Place
from normcli.limits import SIZES
from normcli.storage.sources import Source
from normcli.tables.cells.marks import MarkCounts, MarkEvidence
from normcli.tables.formats.batch import Batch, Kind


def batch_bytes(columns: int) -> int:
    """The memory that a batch should take. Each column has a cost, so wide batches are larger."""
    usual = SIZES.batch_bytes
    return min(max(usual, columns * (usual >> 11)), 3 * usual // 2)


class EmptyRows(NamedTuple):
    """The rows of bare separators that were dropped from one batch."""

    place: Place  # of the first
    total: int
    trailing: int  # how many of them follow the batch's last row


class Loaded(NamedTuple):
    """A batch, and what reading it has shown of its file."""

    batch: Batch
    size: int = 0  # the share of the file that it stands for, in bytes
    marks: MarkEvidence = MarkEvidence()
    empty_rows: EmptyRows | None = None


class Loader(NamedTuple):
    """A batch that has been read, and is still to be parsed or converted."""

    load: Callable[[], Loaded]  # may run on any thread
    memory: int  # roughly the bytes that the batch will take


class Review:
    """What one pass finds in a file as a whole. A format with types has nothing to look for."""

    def __init__(self, known: Sequence[Finding] = ()) -> None:
        """`known` is what the reader has found by itself, or will have by the end of the pass."""
        self._known = known

    def add(self, loaded: Loaded, numeric: Sequence[int]) -> None:
        """Look at each batch in order, once its numbers have been parsed."""

    def findings(self) -> list[Finding]:
        return list(self._known)


class Reader(Protocol):
    """One open file or frame. The defaults suit a format whose columns have types."""

    label: str
    names: list[str]
    kinds: list[Kind]
    format: str = ""  # a file's, by its name in the registry
    declared: Mapping[int, str] = {}  # what it says a column is, where that is no measurement
    scalings: Mapping[str, Sequence[str]] = {}  # by name, the digests of what has scaled a column
    is_text: bool = False  # its cells have no types, so what they hold is told from their text
    reads_once: bool = False  # a second pass needs another reader, and parses everything again
    dtypes: Sequence[pl.DataType] = ()  # where they have types
    schema: Any = None  # in Arrow's types, if it stores those
    separator: str | None = None  # the one character between its cells, if it has such
    marks: MarkCounts | None = None  # those in the numbers of its first rows, if it is text
    decimal_mark: str = "."  # of the numbers in its text, once the table has settled that
    row_groups: Sequence[int] = ()  # the rows in each piece that can be read on its own

    def head(self, columns: Sequence[int]) -> Batch:
        """The first rows of some text columns. They are still delivered by `loaders`."""

    def full_head(self, columns: Sequence[int]) -> Batch:
        """The `head` at its full length, for which a live reader of a pipe may have to wait."""
        return self.head(columns)

    def loaders(self, slots: dict[int, str], numeric: set[int]) -> Iterator[Loader]:
        """In order, one or more batches of the columns in `slots`.

        Those in `numeric` come as a Polars number type or as text.
        """

    def declared_order(self, column: int) -> Sequence[str]:
        """The levels of a column, if it is declared to be a category whose levels have an order."""
        return ()

    def in_memory(self, columns: Sequence[int]) -> Columns | None:
        """All the values of some columns, if those lie in memory as floats."""
        return None

    def joined(self, sources: Sequence[Source]) -> "Reader | None":
        """One reader for some small files, if each would surely be read just as this one is."""
        return None

    def adopt_types(self, others: Iterable["Reader"]) -> None:
        """Before reading, let the table's other files complete the types that this one shows."""
        return

    def survey(self, sources: Iterable[Source]) -> None:
        """Before reading, look through the table's files for columns that the first rows lack."""
        return

    def require_writable(self) -> None:
        """Refuse a file with a column that would lose its meaning in any output."""
        return

    def hint_at(self, place: Place | None) -> Hint | None:
        """The layout options that would mend a fault at this place, or (None) in the names."""
        return None

    def review(self) -> Review:
        """A fresh review for one pass over the file."""
        return Review()

    def close(self) -> None:
        return
