"""Numbering the groups of a table. Keys are held as text, so that CSV and Parquet agree."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from normcli.arrays import Indices, grown
from normcli.columns.key_values import (
    Key,
    TrainedSpellings,
    key_identity,
    shortest,
    usual_spellings,
)


def _joined(cells: pl.DataFrame) -> pl.Series:
    """One text for each row, which is the same for rows whose cells all are."""
    if cells.width == 1:
        return cells.to_series()
    sized = [pl.format("{}:{}", pl.col(c).str.len_bytes(), pl.col(c)) for c in cells.columns]
    return cells.select(pl.concat_str(sized)).to_series()


class KeyIndex:
    """Numbers groups in the order in which they appear, by the rule of `key_identity`."""

    def __init__(self, keys: Sequence[Key] = ()) -> None:
        self.keys: list[Key] = []  # of each group, in the shortest spelling so far
        self.spellings: set[Key] = set()  # all those of the groups that have had several
        self._numbers: dict[tuple[Hashable, ...], int] = {}
        self._groups = np.zeros(0, np.int32)  # by code: the group's number plus 1, or 0 if new
        self.numbers(keys)

    @cached_property
    def _codes(self) -> pl.Series:
        """Polars gives each new text a code, and remembers it while a series of this type lives."""
        return pl.Series(dtype=pl.Categorical(pl.Categories.random()))

    def __reduce__(self) -> Any:
        return KeyIndex, ([*self.keys, *self.spellings],)  # the codes hold within one process only

    def numbers(self, keys: Sequence[Key]) -> Indices:
        """The group of each key. Those that are new are added."""
        numbers = []
        for key in keys:
            number = self._numbers.setdefault(tuple(map(key_identity, key)), len(self.keys))
            if number == len(self.keys):
                self.keys.append(key)
            elif key != (known := self.keys[number]):
                self.spellings |= {known, key}
                self.keys[number] = tuple(map(shortest, zip(known, key)))
            numbers.append(number)
        return np.array(numbers, np.intp)

    def find_or_add(self, cells: pl.DataFrame, height: int = 0) -> pl.Series:
        """The group of each row, which is added if new. With no key, `height` rows share one."""
        if not cells.width:
            return pl.repeat(self.numbers([()])[0], height, dtype=pl.Int32, eager=True)
        codes = _joined(cells).cast(self._codes.dtype).to_physical().to_numpy()
        self._groups = grown(self._groups, int(codes.max(initial=0)) + 1)
        found = self._groups.take(codes)
        if not found.all():
            new = np.flatnonzero(found == 0)
            first = new[np.sort(np.unique(codes[new], return_index=True)[1])]
            self._groups[codes[first]] = self.numbers(cells[first].rows()) + 1
            found = self._groups.take(codes)
        return pl.Series(found - 1)


def distinct_groups(spelled: Sequence[Key]) -> tuple[list[Key], Indices]:
    """The sorted keys of the groups that training keys stand for, and each one's place in them."""
    usual = [usual_spellings(column) for column in zip(*spelled)]
    keys = [tuple(texts[text] for texts, text in zip(usual, key)) for key in spelled]
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    return list(places), np.array([places[key] for key in keys], np.intp)


def other_spellings(spelled: Iterable[Key], keys: Sequence[Key]) -> list[Key]:
    """Those of the keys, as training spelled them, under which no group is stored."""
    return sorted(set(spelled).difference(keys))


class TrainedKeys:
    """Finds each row's group among those of a stats file. Any thread may use it."""

    def __init__(self, keys: Sequence[Key], spellings: Sequence[Key] = ()) -> None:
        """`spellings` are the other ways in which training wrote some of the `keys`."""
        self.keys, self._others = keys, spellings
        self._texts = pl.Enum(_joined(pl.DataFrame(list(keys), orient="row")))

    @cached_property
    def _spellings(self) -> list[TrainedSpellings]:
        return [TrainedSpellings(self.keys, self._others, at) for at in range(len(self.keys[0]))]

    def _exact(self, cells: pl.DataFrame) -> pl.Series:
        return _joined(cells).cast(self._texts, strict=False).to_physical().cast(pl.Int32)

    def find(self, cells: pl.DataFrame) -> pl.Series:
        """Each row's group number, or null for a group that training lacked."""
        found = self._exact(cells)
        if not found.has_nulls():
            return found
        respelled = []
        for column, spellings in zip(cells, self._spellings):
            texts = column.filter(found.is_null()).unique()
            known = {
                text: spelling for text in texts if (spelling := spellings.find(text)) is not None
            }
            respelled.append(column.replace(known) if known else column)
        return self._exact(pl.DataFrame(respelled))
