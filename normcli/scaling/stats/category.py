"""A column of categories in a stats file: its levels, their counts, and their numbers."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from normcli.arrays import Floats, Indices
from normcli.columns.key_values import TrainedSpellings, key_value, usual_spellings
from normcli.columns.styles import ColumnType
from normcli.options import Encoding
from normcli.scaling.steps.fields import Model, check

GAP = ""  # the level of the rows that have no value
FEW_LEVELS = 50
UNKNOWN = -1  # the number of a level that training lacked

# A level that is not encoded is stored only if it has so many rows, and among many such a share.
RECURRING_ROWS, _RECURRING_SHARE = 10, 1 / FEW_LEVELS


def _unless(default: Any) -> Any:
    return Field(default=default, exclude_if=lambda value: value == default)


class Category(Model):
    encoding: Encoding = "none"
    asked: Encoding | None = _unless(None)  # in general, if it had too many levels for that
    named: bool = _unless(False)  # the encoding was asked of it in particular
    target: bool = _unless(False)
    type: ColumnType = _unless("text")  # of the labels that an inverse gives
    levels: list[str]
    counts: list[NonNegativeInt]
    spellings: list[str] = _unless([])  # other ways in which training wrote some levels
    others: NonNegativeInt = _unless(0)  # the rows of all the levels that are not listed
    largest_other: NonNegativeInt = _unless(0)  # those of any one of them, at most
    counted: bool = _unless(True)  # or else it has too many levels, and is mostly filled

    @model_validator(mode="after")
    def _usable(self) -> Self:
        check(self, len(set(self.levels)) == len(self.levels) == len(self.counts), "bad levels")
        return check(self, self.rows and (self.levels or not self.is_encoded), "there is no level")

    @property
    def is_encoded(self) -> bool:
        return self.encoding != "none"

    @property
    def rows(self) -> int:
        return sum(self.counts) + self.others

    def output_names(self, name: str) -> list[str]:
        """The columns that hold its numbers. A gap is `nan`, as in scikit-learn."""
        if self.encoding != "onehot":
            return [name]
        return [f"{name}_{level or 'nan'}" for level in self.levels]

    @cached_property
    def trained_spellings(self) -> TrainedSpellings:
        return TrainedSpellings(zip(self.levels), zip(self.spellings), 0)

    @cached_property
    def _numbers(self) -> dict[str | None, int]:
        return {level: number for number, level in enumerate(self.levels)}

    def number_of(self, text: str) -> int | None:
        """A cell's level, matched as a group key is. A gap in a target has none, and stays one."""
        if self.target and key_value(text) is None:
            return None
        return self._numbers.get(self.trained_spellings.find(text), UNKNOWN)

    @cached_property
    def labels(self) -> list[Any]:
        """Each level in the type that it had, and last a gap for the number -1."""
        values = [key_value(level) for level in self.levels]
        kind = {"integer": int, "float": float, "boolean": bool}.get(self.type)
        if kind and all(value is None or _is_held(value, kind) for value in values):
            return [*(None if value is None else kind(value) for value in values), None]
        return [*(level or None for level in self.levels), None]

    def decode(self, columns: Floats) -> tuple[Indices, Any, Any]:
        """The level that each row of its encoded columns stands for, or else -1.

        Also gives the rows that had no level of training, and those that no encoding can give.
        """
        is_gap = np.isnan(columns).all(axis=0)
        if self.encoding == "onehot":
            ones = (columns == 1).sum(axis=0)
            is_valid = (ones <= 1) & (ones + (columns == 0).sum(axis=0) == len(columns))
            numbers = np.where(ones == 1, (columns == 1).argmax(axis=0), UNKNOWN)
        else:
            [numbers] = columns
            is_valid = np.isin(numbers, np.arange(UNKNOWN, len(self.levels)))
        numbers = np.where(is_valid, numbers, UNKNOWN).astype(np.intp)
        return numbers, is_valid & (numbers == UNKNOWN), ~(is_valid | is_gap)


def _is_held(value: Any, kind: Any) -> bool:
    return isinstance(value, Decimal) and (kind is float or kind(value) == value < 2**63)


def by_level(
    counts: Mapping[str, int], known: Iterable[str] = ()
) -> tuple[Counter[str], list[str]]:
    """Counts of texts as those of levels, and the other spellings. `known` levels keep theirs."""
    trained = TrainedSpellings(zip(known), (), 0)
    usual, levels, spellings = usual_spellings([*counts, GAP]), Counter[str](), []
    for text, count in counts.items():
        level = usual[text] if (found := trained.find(text)) is None else found
        levels[level] += count
        spellings += [text] if usual[text] == level != text else []
    return levels, sorted(spellings)


def in_order(levels: Iterable[str]) -> list[str]:
    """Sorted as numbers if all are, and else as text. A gap comes last."""
    values = {level: key_value(level) for level in levels}
    filled = sorted(level for level in values if level != GAP)
    if all(isinstance(values[level], Decimal) for level in filled):
        filled.sort(key=values.__getitem__)  # type: ignore[arg-type]
    return [*filled, GAP] if GAP in values else filled


def recurring(counts: Mapping[str, int], rows: int) -> list[str]:
    """The levels that are too common to be somebody's name or address."""
    least = max(RECURRING_ROWS, rows * _RECURRING_SHARE if len(counts) > FEW_LEVELS else 0)
    return [level for level, count in counts.items() if count >= least or level == GAP]


def listing(
    levels: Sequence[str], counts: Mapping[str, int], spellings: Sequence[str], **fields: Any
) -> Category:
    """The entry that lists these levels, and pools the other counts with its `others`."""
    pooled = [counts[level] for level in counts.keys() - set(levels)]
    usual = usual_spellings([*levels, *spellings])
    listed = {usual[level] for level in levels}
    fields["others"] = fields.get("others", 0) + sum(pooled)
    fields["largest_other"] = fields.get("largest_other", 0) + max(pooled, default=0)
    return Category(
        levels=list(levels),
        counts=[counts.get(level, 0) for level in levels],
        spellings=[text for text in spellings if usual[text] in listed],
        **fields,
    )
