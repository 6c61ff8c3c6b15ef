"""The table on a sheet: its cells as the workbook declares them, each as exact text."""

from datetime import date, datetime, time, timedelta
from itertools import repeat
from operator import is_
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from normcli.errors import needs_extra, quoted
from normcli.options import ReadOptions
from normcli.tables.formats.excel.tags import CellTags
from normcli.tables.formats.excel.workbook import MOST_BYTES, Workbook

Cell = tuple[int, int]  # a row and a column of the sheet, counted from 0


class SheetTable(NamedTuple):
    """It has a row for each row of the sheet, from the first on."""

    texts: pl.DataFrame
    columns: list[int]  # where they stand on the sheet
    numbers: int  # how many cells hold one
    has_points: bool  # some number has a decimal point
    codes: set[int]  # the columns that store only text, with a cell such as 007
    totals: list[int]  # the declared rows of totals, which have been emptied
    strays: list[Cell]  # the cells beside the table, which have been left out
    uncalculated: list[Cell]


def read_table(book: Workbook, sheet: str, options: ReadOptions) -> SheetTable:
    tags = CellTags(book, sheet)
    percentages, uncalculated = tags.percentages(), tags.uncalculated()
    has_merges = tags.has_merges
    del tags  # before the values take their memory
    cells = _values(book, sheet, uncalculated, has_merges)
    is_filled = cells != None  # noqa: E711
    is_filled[*uncalculated.T] = True
    if not is_filled.any():
        raise book.refusal(f"the sheet {quoted(sheet)} is empty")
    columns, strays = _table_columns(is_filled, options)
    height = 1 + np.flatnonzero(is_filled[:, columns].any(axis=1))[-1]
    totals = []
    for area in book.totals_rows(sheet):
        cells[area], is_filled[area] = None, False
        totals.append(area.rows.start)
    texts, numbers, has_points, codes = list[pl.Series](), 0, False, set()
    for column in columns:
        percent_rows = percentages[percentages[:, 1] == column, 0]
        cell_texts, floats = _column_texts(cells[:height, column], percent_rows)
        if not len(floats) and cell_texts.str.contains("^0[0-9]+$").any():
            codes.add(len(texts))
        texts.append(cell_texts.alias(str(column)))
        numbers += len(floats)
        has_points |= bool((floats != np.rint(floats)).any())
    pending = [(row, at) for row, at in uncalculated.tolist() if is_filled[row, at]]
    return SheetTable(
        pl.DataFrame(texts), columns, numbers, has_points, codes, totals, strays, pending
    )


def _values(book: Workbook, sheet: str, uncalculated: Any, has_merges: bool) -> Any:
    """A matrix of Python's values from A1 on, large enough for the formulas that have none."""
    with needs_extra("excel"):  # only now, so that any other zip archive is named as one
        from python_calamine import CalamineError, load_workbook

    with book.reporting_damage(CalamineError):
        book.file.seek(0)
        loaded = load_workbook(book.file).get_sheet_by_name(sheet, load_merged_cells=has_merges)
        rows = loaded.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    given = len(rows), len(rows[0]) if rows else 0
    cells = np.full(np.maximum(given, uncalculated.max(axis=0, initial=-1) + 1), None, object)
    cells[: given[0], : given[1]] = rows
    copied = 0
    for (top, left), (bottom, _) in loaded.merged_cell_ranges if has_merges else ():
        if (merged := cells[top : bottom + 1, left : left + 1]).size:
            merged.fill(merged[0, 0])
            copied += len(merged) * len(str(merged[0, 0]))
    if copied > MOST_BYTES:
        raise book.too_large(f"{MOST_BYTES >> 20} MB of text")
    return cells


def _table_columns(is_filled: Any, options: ReadOptions) -> tuple[list[int], list[Cell]]:
    """The columns of the table, and the cells of those that only stand beside it.

    Such a column has no heading. It stands apart, or is mostly empty and on the right.
    """
    widths = is_filled.sum(axis=1)
    widths[: options.skip_rows or 0] = 0
    if not widths.any():
        return np.flatnonzero(is_filled.any(axis=0)).tolist(), []
    usual = np.median(widths[widths > 0])
    top = int(np.argmax(widths >= max(usual / 2, min(usual, 2))))
    counts = is_filled[top:].sum(axis=0)
    is_dense = 2 * counts >= np.count_nonzero(widths[top:])
    is_kept = is_filled[top] | is_dense
    for column in reversed(range(len(counts) - 1)):
        is_kept[column] |= counts[column] and is_kept[column + 1]
    for column in range(1, len(counts)) if not options.header else ():
        is_kept[column] |= counts[column] and is_kept[column - 1]
    strays = np.argwhere(is_filled[top:] & ~is_kept) + np.array([top, 0])
    return np.flatnonzero(is_kept).tolist(), list(map(tuple, strays.tolist()))


def _column_texts(cells: Any, percent_rows: Any) -> tuple[pl.Series, Any]:
    """The text of each cell, with all its digits, and the numbers among the cells.

    A column has one unit, so most of its numbers decide whether all are percentages.
    """
    is_float = np.fromiter(map(is_, map(type, cells), repeat(float)), bool, len(cells))
    floats, others = cells[is_float].astype(float), cells[~is_float].tolist()
    if 2 * np.count_nonzero(is_float[percent_rows[percent_rows < len(cells)]]) > len(floats):
        figures = pl.Series([f"{100 * number:.15g}%" for number in floats.tolist()])
    else:
        figures = pl.Series(floats).cast(pl.String).str.strip_suffix(".0")
    has_times = datetime in set(map(type, others))
    words = pl.Series([_text(cell, has_times) for cell in others], dtype=pl.String)
    order = np.argsort(np.concatenate([np.flatnonzero(is_float), np.flatnonzero(~is_float)]))
    return pl.concat([figures, words]).gather(order), floats


def _text(cell: Any, has_times: bool) -> str | None:
    """Of a cell that is no number. A date has midnight if others in its column have a time."""
    if cell is None or isinstance(cell, str):
        return cell.replace("\r\n", "\n").replace("\r", "\n") if cell else None
    if hasattr(cell, "value"):  # an error, such as #DIV/0!
        return str(cell.value)
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        sign = "-" if cell < timedelta() else ""
        return f"{sign}{hours:02}:{str(rest).partition(':')[2]}"
    if type(cell) is date and has_times:
        return str(datetime.combine(cell, time()))
    return str(cell).lower()
