"""What a sheet's XML says of its cells that calamine does not: formulas, styles and sizes."""

import re
from typing import Any

import polars as pl

from normcli.tables.formats.excel.workbook import MOST_BYTES, Workbook, column_number

_MOST_CELLS = 20_000_000  # from A1 to the last row and column, which calamine holds in full
_XML = pl.col("xml")
_VALUE = _XML.str.extract(r"<(?:\w+:)?v(?: [^>]*)?>([^<]+)")


def _attribute(name: str, pattern: str) -> pl.Expr:
    return _XML.str.extract(rf"""^[^>]*?\s{name}=["']({pattern})""")


def _elements(parents: pl.LazyFrame, tag: str) -> pl.LazyFrame:
    """A row for each element with this tag, holding the `xml` that follows its name."""
    pieces = parents.with_columns(_XML.str.split(f"<{tag}").list.slice(1)).explode("xml")
    return pieces.filter(_XML.str.contains(r"^[\s>/]"))


def _counted_on(stated: pl.Expr) -> pl.Expr:
    """Numbers from 0. An element that states none follows the one before it."""
    index = pl.int_range(pl.len())
    return (stated - 1 - index).forward_fill().fill_null(0) + index


def _prefix(xml: str, tag: str) -> str:
    found = re.search(rf"<(\w+:)?{tag}\b", xml)
    return (found and found[1]) or ""


class CellTags:
    """The cells of one sheet, before their values are loaded. One over the limits is refused."""

    def __init__(self, book: Workbook, sheet: str) -> None:
        xml, self._book = book.sheet_xml(sheet), book
        self._prefix = prefix = _prefix(xml, "worksheet")
        self.has_merges = "mergeCell" in xml
        rows = _elements(pl.LazyFrame({"xml": [xml]}), f"{prefix}row")
        rows = rows.with_columns(row=_counted_on(_attribute("r", r"\d{1,9}").cast(pl.Int64)))
        # A formatted blank is no part of the sheet's extent, but it takes a place in its row.
        cells = _elements(rows, f"{prefix}c").with_columns(
            letters=_attribute("r", "[A-Za-z]{1,7}"), is_filled=~_XML.str.contains("^[^>]*(/>|></)")
        )
        found = cells.collect()
        numbers = {one: column_number(one.upper()) for one in found["letters"].unique() if one}
        column = pl.col("letters").replace_strict(numbers, default=None, return_dtype=pl.Int64)
        column = _counted_on(column).over("row") if found["letters"].has_nulls() else column - 1
        self._cells = found.with_columns(column=column).filter("is_filled")
        self._require_limits()

    def _require_limits(self) -> None:
        ends = self._cells.select(pl.col("row", "column").max().fill_null(0) + 1).row(0)
        if ends[0] * ends[1] > _MOST_CELLS:
            raise self._book.too_large(f"{_MOST_CELLS:,} cells from A1 to its last one")
        # The file holds a repeated text once, and calamine copies it into each cell.
        xml = self._book.shared_strings_xml()
        texts = _elements(pl.LazyFrame({"xml": [xml]}), f"{_prefix(xml, 'sst')}si").collect()
        lengths = texts["xml"].str.len_bytes().cast(pl.Int64)
        if lengths.is_empty() or lengths.top_k(1).item() * self._cells.height <= MOST_BYTES:
            return
        used = self._cells.filter(_attribute("t", r"\w+") == "s").select(_VALUE).to_series()
        numbers = used.cast(pl.UInt32, strict=False)
        if lengths.gather(numbers.filter(numbers < len(lengths))).sum() > MOST_BYTES:
            raise self._book.too_large(f"{MOST_BYTES >> 20} MB of text")

    def percentages(self) -> Any:
        """The row and the column of each cell that is shown as a percentage."""
        styles = list(map(str, self._book.percent_styles))
        cells = self._cells if styles else self._cells.clear()
        style = _attribute("s", r"\d+").fill_null("0")
        return cells.filter(style.is_in(styles))["row", "column"].to_numpy()

    def uncalculated(self) -> Any:
        """The row and the column of each formula whose result was never worked out."""
        formulas = self._cells.filter(_XML.str.contains(f"<{self._prefix}f", literal=True))
        formulas = formulas.filter(_XML.str.contains(rf"^[^>]*>\s*<{self._prefix}f[\s>/]"))
        is_pending = self._book.awaits_calculation
        # A calculated formula may give empty text, and XlsxWriter stores 0 for no result.
        gives_text = (_attribute("t", r"\w+") == "str").fill_null(False) & (not is_pending)
        lacks_result = (_VALUE.is_null() & ~gives_text) | (_VALUE.eq_missing("0") & is_pending)
        return formulas.filter(lacks_result)["row", "column"].to_numpy()
