"""How a table writes its cells, as a stats file stores that. No table library is needed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

ColumnType = Literal["empty", "integer", "float", "boolean", "date", "datetime", "text"]
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?")


@dataclass(frozen=True)
class NumberStyle:
    """The marks with which a table writes its numbers."""

    decimal: str = "."
    thousands: str | None = None
    separator: str | None = None  # of the CSV that the marks were inferred from


PLAIN = NumberStyle()


def marker_values(na: Iterable[str], style: NumberStyle) -> list[float]:
    """The missing markers that are numbers, plain or in this style. -200 also matches -200.0."""
    values = []
    for token in na:
        text = token.strip().replace("\u2212", "-")
        if not re.fullmatch(r"[^,' ]*", text) or text.count(".") > 1:
            text = text.replace(style.thousands or "", "").replace(style.decimal, ".")
        with suppress(ValueError):
            values.append(float(text.replace("_", " ")))  # Python alone reads 1_0
    return [value for value in values if value == value]
