"""Numbers parked on disk between passes, so that text is parsed only once."""

import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Indices
from normcli.storage.sources import temporary_files
from normcli.summaries.blocks import Block


class ArrayFile:
    """Arrays in a temporary file without a name, which therefore cannot be left behind."""

    def __init__(self) -> None:
        with temporary_files():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def write(self, array: NDArray[Any], offset: int) -> int:
        """Gives the offset of the array's end."""
        rest = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        with temporary_files():
            self._file.seek(offset)
            while rest:
                rest = rest[self._file.write(rest) :]
        return offset + array.nbytes

    def read(self, offset: int, shape: tuple[int, ...], dtype: Any = np.float64) -> NDArray[Any]:
        array = np.empty(shape, dtype)
        with temporary_files():
            self._file.seek(offset)
            if array.size and self._file.readinto(array.data) < array.nbytes:
                raise OSError("it was cut short")
        return array

    def close(self) -> None:
        self._file.close()


class Spill(ArrayFile):
    """Some columns of every block of the first pass."""

    def __init__(self, columns: Indices) -> None:
        super().__init__()
        self._columns = columns
        self._blocks: list[tuple[int, int, bool]] = []  # offset, height, whether it has groups
        self._end = 0

    def add(self, block: Block) -> None:
        self._blocks.append((self._end, block.height, block.groups is not None))
        for _, values in block.columns(self._columns).strips():
            self._end = self.write(values, self._end)
        if block.groups is not None:
            self._end = self.write(block.groups.astype(np.int32), self._end)

    def blocks(self, columns: Indices) -> Iterator[Block]:
        for offset, height, grouped in self._blocks:
            values = self.read(offset, (len(self._columns), height))
            groups = self.read(offset + values.nbytes, (height,), np.int32) if grouped else None
            yield Block([values], None, groups).columns(self._columns.searchsorted(columns))
