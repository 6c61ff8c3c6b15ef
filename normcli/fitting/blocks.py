"""Numbers in blocks of a fixed row count, so that no result depends on how they arrived."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from normcli.storage.sources import temporary_files
from normcli.summaries.moments import Floats
from normcli.summaries.selection import M
from normcli.threads import in_order


class Piece(NamedTuple):
    """Some rows on their way into blocks."""

    columns: Sequence[Floats]
    first_row: int
    groups: NDArray[np.int32] | None


class Block:
    """It is put together on first use: on a worker's thread, and into that worker's cache."""

    def __init__(self, columns: int) -> None:
        self._columns = columns
        self._spans: list[tuple[Piece, int, int]] = []
        self._values: Floats | None = None
        self.rows = np.empty(0, np.int64)  # their numbers, which decide the sample
        self.groups = np.empty(0, np.int32)

    def add(self, piece: Piece, start: int, stop: int) -> None:
        self._spans.append((piece, start, stop))
        self.rows = np.append(self.rows, np.arange(piece.first_row + start, piece.first_row + stop))
        if piece.groups is not None:
            self.groups = np.append(self.groups, piece.groups[start:stop])

    @property
    def values(self) -> Floats:
        """One row for each column."""
        if self._values is None:
            self._values, filled = np.empty((self._columns, len(self.rows))), 0
            for piece, start, stop in self._spans:
                into = slice(filled, filled + stop - start)
                for row, values in zip(self._values, piece.columns):
                    row[into] = values[start:stop]
                filled = into.stop
            self._spans = []
        return self._values


def block_rows(columns: int, grouped: bool = False) -> int:
    # Merging costs the same for a group of any size, so groups get longer blocks.
    return min(max((1 << 20) // columns, 512), 1 << 16) * (2 if grouped else 1)


def into_blocks(pieces: Iterable[Piece], columns: int, length: int) -> Iterator[Block]:
    """At least one block, if an empty one."""
    block, full = Block(columns), False
    for piece in pieces:
        start, height = 0, len(piece.columns[0])
        while start < height:
            stop = min(height, start + length - len(block.rows))
            block.add(piece, start, stop)
            start = stop
            if len(block.rows) == length:
                yield block
                block, full = Block(columns), True
    if len(block.rows) or not full:
        yield block


def fold_blocks(job: Callable[[Floats], M], matrices: Iterable[Floats]) -> M:
    with closing(in_order(job, matrices)) as results:
        return reduce(lambda total, result: total.merge(result), results)


class Scratch:
    """Arrays in a file without a name, which therefore cannot be left behind."""

    def __init__(self) -> None:
        with temporary_files():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def write(self, array: NDArray[Any], offset: int) -> None:
        rest = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        with temporary_files():
            while rest:
                written = os.pwrite(self._file.fileno(), rest, offset)
                rest, offset = rest[written:], offset + written

    def read(self, offset: int, shape: tuple[int, ...], dtype: Any = np.float64) -> NDArray[Any]:
        array = np.empty(shape, dtype)
        with temporary_files():
            if array.size and os.preadv(self._file.fileno(), [array.data], offset) < array.nbytes:
                raise OSError("it was cut short")
        return array

    def close(self) -> None:
        self._file.close()


class Spill(Scratch):
    """Some rows of every block, so that text is parsed only once."""

    def __init__(self, rows: Sequence[int]) -> None:
        super().__init__()
        self._rows = list(rows)
        self._lengths: list[tuple[int, int]] = []
        self._end = 0

    def add(self, block: Block) -> None:
        whole = len(self._rows) == len(block.values)
        for array in (block.values if whole else block.values[self._rows], block.groups):
            self.write(array, self._end)
            self._end += array.nbytes
        self._lengths.append((len(block.rows), len(block.groups)))

    def blocks(self, rows: Sequence[int]) -> Iterator[tuple[Floats, NDArray[np.int32]]]:
        offset, wanted = 0, np.searchsorted(self._rows, rows)
        for length, keyed in self._lengths:
            values = self.read(offset, (len(self._rows), length))
            groups = self.read(offset + values.nbytes, (keyed,), np.int32)
            offset += values.nbytes + groups.nbytes
            yield values if len(wanted) == len(values) else values[wanted], groups
