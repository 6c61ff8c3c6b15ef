"""The cells of a dict or of an object array, as floats or as a Polars column."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

INTEGERS = frozenset([int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])])
# What a double holds as a frame's column of that type would. None becomes NaN.
DOUBLES = INTEGERS | {float, np.float64, bool, np.bool_, type(None)}


def is_missing(cell: Any) -> bool:
    """Whether a cell is None, or one of pandas' own missing values."""
    pandas = sys.modules.get("pandas")
    return cell is None or (pandas is not None and (cell is pandas.NA or cell is pandas.NaT))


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
