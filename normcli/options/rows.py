"""The options that choose the rows from which a fit learns."""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from normcli.errors import DataError, counted, option
from normcli.options.declaration import INTEGER, SELECTORS, Kind

_OPERATOR = re.compile(r"(?<![!=<>])(!=|<=|>=|==?|<|>)(?![!=<>])")
_SECOND_CONDITION = re.compile(r"[=<>].*\s(and|or|&&?|\|\|?)\s.*[=<>]", re.IGNORECASE)
_SHARE = re.compile(r"([0-9]*\.?[0-9]+) *%")


class Condition(NamedTuple):
    """`COLUMN OP VALUE`, and the `text` that it was given as."""

    column: str
    operator: str
    value: str
    text: str

    @classmethod
    def splits(cls, text: str) -> list["Condition"]:
        """Each way to read a text as a condition. There are several if a name holds an operator."""
        return [
            cls(_bare(text[: at.start()]), at[0].replace("==", "="), _bare(text[at.end() :]), text)
            for at in _OPERATOR.finditer(text)
        ]


def _bare(text: str) -> str:
    """Text without outer spaces, and without the quotes that may stand around it."""
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] in "'\"" else text


def _conditions(value: Any) -> list[str]:
    """The conditions that are not empty. An empty one only takes back those of a recipe."""
    texts = [text for text in SELECTORS.convert(value) if text.strip()]
    if not all(map(Condition.splits, texts)) or any(map(_SECOND_CONDITION.search, texts)):
        raise ValueError
    return texts


def _first(value: Any) -> int | str:
    if not isinstance(value, str):
        return INTEGER.convert(value)  # type: ignore[no-any-return]
    return f"{share[1]}%" if (share := _SHARE.fullmatch(value.strip())) else int(value)


def is_usable_first(first: int | str) -> bool:
    return 0 < Fraction(first[:-1]) <= 100 if isinstance(first, str) else first > 0


def count_first(first: int | str, count_rows: Callable[[], int]) -> int | None:
    """How many rows `first` stands for. A share is rounded down, and is None for no rows at all."""
    if not isinstance(first, str):
        return first
    rows = count_rows()
    count = int(Fraction(first[:-1]) * rows / 100)
    if rows and not count:
        raise DataError(f"{option('first', first)} of {counted(rows, 'row')} is less than one row")
    return count or None


CONDITIONS = Kind(
    "one COLUMN OP VALUE at a time, with = != < <= > or >=", _conditions, repeats=True
)
FIRST = Kind("a number of rows, or a share such as 70%", _first)
