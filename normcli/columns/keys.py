"""Group keys. They are held as text, so that CSV and Parquet agree; an absent key is empty."""

import json
from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normcli.columns.key_values import by_value, differ_by_type, key_value, usual_spellings
from normcli.errors import quoted

Key = tuple[str, ...]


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


def distinct_groups(spelled: Sequence[Key]) -> tuple[list[Key], NDArray[np.intp]]:
    """The sorted keys of the groups that training keys stand for, and each one's place in them."""
    usual = [usual_spellings(column) for column in zip(*spelled)]
    keys = [tuple(texts[text] for texts, text in zip(usual, key)) for key in spelled]
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    return list(places), np.array([places[key] for key in keys], np.intp)


class ArrivingKeys:
    """Numbers groups as rows stream by. Keys that differ only by type, as 1 and 1.0, are one."""

    def __init__(self) -> None:
        self.keys: list[Key] = []  # of the groups, as first spelled
        self._numbers: dict[Key, int] = {}
        self._spelled, self._groups = KeyIndex(), np.zeros(0, np.intp)
        self._spellings: dict[tuple[int, Hashable], list[str]] = {}  # by column and value

    def _usual(self, column: int, text: str) -> str:
        known = self._spellings.setdefault((column, key_value(text)), [])
        for earlier in known:
            if earlier == text or differ_by_type([earlier, text]):
                return earlier
        known.append(text)
        return text

    def number(self, spelled: Key) -> int:
        key = tuple(self._usual(column, text) for column, text in enumerate(spelled))
        if key not in self._numbers:
            self._numbers[key] = len(self.keys)
            self.keys.append(key)
        return self._numbers[key]

    def numbers(self, cells: pl.DataFrame, height: int) -> NDArray[np.intp]:
        """Each row's group. Without a key column, all are in one."""
        if not cells.width:
            return np.full(height, self.number(()))
        found = self._spelled.find_or_add(cells).to_numpy()
        if new := self._spelled.keys[len(self._groups) :]:
            self._groups = np.append(self._groups, [self.number(key) for key in new])
        return self._groups.take(found)


class TrainedKeys:
    """Finds each row's group: by its exact text, else by the one trained key of the same value."""

    def __init__(self, keys: Sequence[Key]) -> None:
        self.keys = keys
        self._exact = KeyIndex(keys)

    @cached_property
    def _spellings(self) -> list[dict[Hashable, list[str]]]:
        return [by_value(column) for column in zip(*self.keys)]

    def find(self, cells: pl.DataFrame) -> pl.Series:
        """Each row's group number, or null for a group that training lacked."""
        found = self._exact.find(cells)
        if not found.has_nulls():
            return found
        respelled = []
        for column, spellings in zip(cells, self._spellings):
            texts = column.filter(found.is_null()).unique()
            alike = {text: spellings.get(key_value(text), []) for text in texts}
            only = {text: trained[0] for text, trained in alike.items() if len(trained) == 1}
            respelled.append(column.replace(only) if only else column)
        return self._exact.find(pl.DataFrame(respelled))
