"""Group keys. They compare as text, so that CSV and Parquet agree; an absent key is empty."""

import json
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normcli.errors import DataError, quoted
from normcli.tables.batch import Batch, slot

Key = tuple[str, ...]


def key_cells(batch: Batch, columns: Sequence[int]) -> pl.DataFrame:
    try:
        return batch.frame.select(pl.col(slot(c)).cast(pl.String).fill_null("") for c in columns)
    except pl.exceptions.PolarsError:
        raise DataError(f"{batch.place(0)}: a --by column has a type with no text form") from None


def describe(key: Key) -> str:
    return quoted(key[0]) if len(key) == 1 else json.dumps(key, ensure_ascii=False)


class KeyIndex:
    """Numbers keys in the order in which they are added."""

    def __init__(self, keys: Sequence[Key] = ()) -> None:
        self.keys: list[Key] = []
        self._known = pl.Enum([])
        self.add(keys)

    @staticmethod
    def _joined(cells: pl.DataFrame) -> pl.Series:
        if cells.width == 1:
            return cells.to_series()
        sized = [pl.format("{}:{}", pl.col(c).str.len_bytes(), pl.col(c)) for c in cells.columns]
        return cells.select(pl.concat_str(sized)).to_series()

    def add(self, keys: Sequence[Key]) -> None:
        if keys:
            self.keys += keys
            joined = self._joined(pl.DataFrame(list(keys), orient="row"))
            self._known = pl.Enum(pl.concat([self._known.categories, joined.alias("category")]))

    def find(self, cells: pl.DataFrame) -> pl.Series:
        """Each row's number, or null for a key that has not been added."""
        return self._joined(cells).cast(self._known, strict=False).to_physical().cast(pl.Int32)

    def find_or_add(self, cells: pl.DataFrame) -> pl.Series:
        found = self.find(cells)
        if not found.has_nulls():
            return found
        self.add(cells.filter(found.is_null()).unique(maintain_order=True).rows())
        return self.find(cells)

    def numbers(self, keys: Sequence[Key]) -> NDArray[np.intp]:
        """The numbers of distinct keys, which are added if they are new."""
        known = {key: number for number, key in enumerate(self.keys)}
        self.add([key for key in keys if key not in known])
        return np.array([known.setdefault(key, len(known)) for key in keys], np.intp)
