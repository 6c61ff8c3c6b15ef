"""Numbers written as text: decimal marks, thousands, padding and missing markers."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from normcli.columns.styles import MISSING, NumberStyle, marker_values

# What often marks a missing value, but is taken for that only when `na` names it.
LIKE_MISSING = (
    r"(?i)^([-._*/#\u2013\u2014\u2026]{1,3}|\\N|\.[a-z]|n\.?[ad]\.?|<NA>|\(?(null|blank|empty)\)?|nil|"
    r"#[a-z/0]+[!?]|missing|unknown|pending|tb[acd]|absent|(not|no) (available|applicable|data))$"
)
# 1,234 is a thousand or a little over one, and so is 1.234.
DOUBTFUL = r"^[+-]?[1-9][0-9]{0,2}%s[0-9]{3}$"
_TYPESET = "\u2212\uff0d\uff0e" + "".join(map(chr, range(0xFF10, 0xFF1A)))  # minus; full width
_SPACES = "[ \u00a0\u202f]"


def grouped(decimal: str, thousands: str) -> str:
    mark = _SPACES if thousands.isspace() else re.escape(thousands)
    return rf"^[+-]?[1-9][0-9]{{0,2}}({mark}[0-9]{{2,3}})*{mark}[0-9]{{3}}(\{decimal}[0-9]*)?$"


def respelled(cell: pl.Expr) -> pl.Expr:
    """A cell without outer spaces, in ASCII's digits and signs, and with 1.0D+03 as 1.0e+03."""
    bare = cell.str.strip_chars().str.strip_suffix("\x1a")  # with which DOS ends a file
    plain = bare.str.replace_many(list(_TYPESET), list("--.0123456789"))
    return plain.str.replace(r"^([+-]?[0-9]*[.,][0-9]*)[dD]([+-]?[0-9]+)$", "${1}e${2}")


def is_missing(cell: pl.Expr, na: Sequence[str]) -> pl.Expr:
    markers = [*MISSING, *(token.strip().lower() for token in na)]
    return cell.str.strip_chars().str.to_lowercase().is_in(markers)


def parse(cells: pl.Series, style: NumberStyle, na: Sequence[str]) -> tuple[pl.Series, pl.Series]:
    """The cells as numbers, and the positions of those that are neither number nor missing."""
    # Swapping the marks makes 1.234 fail here, where Polars would take it for a fraction.
    swap = [",", "."], [".", ","]
    quick = cells.str.replace_many(*swap) if style.decimal == "," else cells
    values = quick.cast(pl.Float64, strict=False)
    rest = (values.is_null() & cells.is_not_null()).arg_true()
    if rest.is_empty():
        return values, rest
    cell = pl.first()
    text = pl.when(~is_missing(cell, na)).then(respelled(cell))
    texts = cells.gather(rest).to_frame().select(text).to_series()
    if style.thousands:
        bare = texts.str.replace_all(rf"[^0-9+\-\{style.decimal}]", "")
        is_grouped = texts.str.contains(grouped(style.decimal, style.thousands))
        texts = bare.zip_with(is_grouped, texts)
    found = (texts.str.replace_many(*swap) if style.decimal == "," else texts).cast(
        pl.Float64, strict=False
    )
    return values.scatter(rest, found), rest.filter(found.is_null() & texts.is_not_null())


def without_markers(values: pl.Series, na: Sequence[str], style: NumberStyle) -> pl.Series:
    """Numbers as Float64, with null for the missing markers."""
    floats = values.cast(pl.Float64)
    if not na:
        return floats
    markers = pl.Series(marker_values(na, style), dtype=pl.Float64)
    if values.dtype.is_float():  # a Float32 column holds -999.9 as the nearest Float32
        markers = markers.cast(values.dtype).cast(pl.Float64)
    missing = np.flatnonzero(np.isin(floats.to_numpy(), markers.to_numpy()))
    return floats.clone().scatter(missing, None) if len(missing) else floats


def stacked(columns: Iterable[pl.Series]) -> pl.Series:
    """Columns of text, one below the other: a wide table takes one query, not thousands."""
    return pl.concat(columns, rechunk=True)


def by_column(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Each `cell` of some columns, with the number of its `column` among them."""
    height = max(1, len(columns[0]))
    return stacked(columns).to_frame("cell").with_columns(column=pl.int_range(pl.len()) // height)
