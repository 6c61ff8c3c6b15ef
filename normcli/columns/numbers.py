"""Numbers written as text: decimal marks, thousands, padding and missing markers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from normcli.errors import option

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?")
# 1,234 is a thousand or a little over one, and so is 1.234.
DOUBTFUL = r"^[+-]?[1-9][0-9]{0,2}%s[0-9]{3}$"
_SPACES = "[ \u00a0\u202f]"


@dataclass(frozen=True)
class NumberStyle:
    """The marks with which a table writes its numbers."""

    decimal: str = "."
    thousands: str | None = None
    separator: str | None = None  # of the CSV that the marks were inferred from


PLAIN = NumberStyle()


def grouped(decimal: str, thousands: str) -> str:
    mark = _SPACES if thousands.isspace() else re.escape(thousands)
    return rf"^[+-]?[1-9][0-9]{{0,2}}({mark}[0-9]{{2,3}})*{mark}[0-9]{{3}}(\{decimal}[0-9]*)?$"


def parse(cells: pl.Series, style: NumberStyle, na: Sequence[str]) -> tuple[pl.Series, pl.Series]:
    """The cells as numbers, and the positions of those that are neither number nor missing."""
    quick = cells
    if style.decimal == ",":
        # Swapping the marks makes 1.234 fail here, where Polars would take it for a fraction.
        quick = cells.str.replace_many([",", "."], [".", ","])
    values = quick.cast(pl.Float64, strict=False)
    rest = (values.is_null() & cells.is_not_null()).arg_true()
    if rest.is_empty():
        return values, rest
    text = cells.gather(rest).str.strip_chars()
    missing = text.str.to_lowercase().is_in([*MISSING, *(token.strip().lower() for token in na)])
    text = text.str.replace("\u2212", "-", literal=True)
    if style.thousands:
        bare = text.str.replace_all(rf"[^0-9+\-\{style.decimal}]", "")
        text = bare.zip_with(text.str.contains(grouped(style.decimal, style.thousands)), text)
    if style.decimal == ",":
        text = text.str.replace_many([",", "."], [".", ","])
    found = text.cast(pl.Float64, strict=False).set(missing, None)
    return values.scatter(rest, found), rest.filter(found.is_null() & ~missing)


def placeholders(na: Sequence[str], style: NumberStyle) -> pl.Series:
    """The missing markers that are numbers. They match by value: -200 is also -200.0."""
    tokens = pl.Series(list(na), dtype=pl.String)
    plain = parse(tokens, PLAIN, ())[0]
    return plain.fill_null(parse(tokens, style, ())[0]).drop_nulls()


def stacked(columns: Iterable[pl.Series]) -> pl.Series:
    """Columns of text, one below the other: a wide table takes one query, not thousands."""
    return pl.concat(columns, rechunk=True)


def by_column(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Each `cell` of some columns, with the number of its `column` among them."""
    height = max(1, len(columns[0]))
    return stacked(columns).to_frame("cell").with_columns(column=pl.int_range(pl.len()) // height)


def remedy(cell: str, style: NumberStyle) -> str | None:
    """The option under which a cell that is no number would be one."""
    cell, comma, dots = cell.strip(), option("decimal_comma", True), option("thousands", ".")
    if re.match(DOUBTFUL % ",", cell):
        return f"pass {option('thousands', ',')} if the comma groups digits, or {comma}"
    if style.decimal == "." and re.fullmatch(r"[+-]?[\d.]*,\d+", cell) and cell.count(".") < 5:
        return f"pass {comma} if the file is written so"
    if style.decimal == "," and re.fullmatch(r"[+-]?\d*\.\d+", cell):
        return f"other numbers here have a decimal comma; pass {dots} if it groups digits"
    for mark in ",. '_":
        if any(re.match(grouped(decimal, mark), cell) for decimal in ".," if decimal != mark):
            return f"pass {option('thousands', mark)}"
    return None


def looks_like_data(names: Sequence[str]) -> bool:
    """Whether column names are all numbers, and not a rising series such as years."""
    texts = pl.Series(list(names), dtype=pl.String)
    values = texts.str.strip_chars_start().str.replace(",", ".").cast(pl.Float64, strict=False)
    if values.has_nulls() or not values.is_finite().all():
        return False
    series = values.is_sorted() and (values == values.round()).all()
    return not series or (len(values) == 1 and values[0] != 0)
