"""The cells of a dict or of a NumPy array, as a Polars column."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from normcli.columns.cells import is_missing


def cell_column(cell: Any) -> pl.Series:
    """One cell as a column of its own type. What Polars has no type for becomes text."""
    if is_missing(cell):
        return pl.Series([None])
    if isinstance(cell, np.datetime64 | np.timedelta64):  # Polars lacks most of NumPy's units
        unit = "ns" if np.datetime_data(cell.dtype)[0] == "ns" else "us"
        return pl.Series(np.array([cell], f"{cell.dtype.kind}8[{unit}]"))
    if isinstance(cell, np.integer | np.float16 | np.float32 | np.bool_):
        return pl.Series(np.array([cell]))
    if isinstance(cell, int) and abs(cell) < 2**63:
        return pl.Series([cell])
    typed = isinstance(cell, str | float | date | time | timedelta)
    return pl.Series([cell if typed else str(cell)])


def number_column(cells: Sequence[Any]) -> pl.Series:
    """The cells of a column that is to be scaled: numbers, or text if any is not a number."""
    given = [None if is_missing(cell) else cell for cell in cells]
    # As text, a fraction would be read with the training file's decimal mark.
    if len(given) == 1 and not isinstance(given[0], Decimal | Fraction | np.longdouble):
        return cell_column(given[0])
    if all(cell is None or isinstance(cell, Real | Decimal | np.bool_) for cell in given):
        with suppress(OverflowError):  # as text, an integer beyond every float is infinite
            return pl.Series(np.array(given, float))
    return pl.Series([None if cell is None else str(cell) for cell in given])


def matrix_columns(rows: Any, names: Sequence[str]) -> dict[str, Any]:
    """The columns of a plain matrix by name, as a frame takes them."""
    return dict(zip(names, map(number_column, rows.T) if rows.dtype == object else rows.T))
