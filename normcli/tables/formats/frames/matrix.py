"""A matrix of numbers in memory as a table. A fit takes its values as they lie."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from normcli.arrays import Columns
from normcli.tables.formats.frames.reader import FrameReader


@dataclass(frozen=True, eq=False)
class Matrix:
    """A NumPy array of floats, or a frame that holds nothing but numbers."""

    label: str
    values: Any  # with a row along each first index
    names: list[str]
    integers: Sequence[int] = ()  # the columns that held those


class MatrixReader(FrameReader):
    def __init__(self, matrix: Matrix) -> None:
        self._values, self.label, self.names = matrix.values, matrix.label, matrix.names
        self._decimals, self._is_lazy = set(), False
        self.kinds = ["float"] * len(self.names)
        dtypes: list[pl.DataType] = [pl.Float32() if self._values.itemsize == 4 else pl.Float64()]
        self.dtypes = dtypes = dtypes * len(self.names)
        for column in matrix.integers:
            self.kinds[column], dtypes[column] = "integer", pl.Int64()

    def _columns(self, slots: dict[int, str], rows: int | None = None) -> pl.DataFrame:
        return pl.DataFrame({name: self._values[:rows, column] for column, name in slots.items()})

    def in_memory(self, columns: Sequence[int]) -> Columns | None:
        lines: Columns = self._values.T
        return lines if len(columns) == len(self.names) else self._values[:, columns].T
