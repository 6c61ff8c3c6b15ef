"""The cells of a dict or of a NumPy array, as floats or as a Polars column."""

import math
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

from normcli.errors import DataError

INTEGERS = frozenset([int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])])
# What a double holds as a frame's column of that type would. None becomes NaN.
DOUBLES = INTEGERS | {float, np.float64, bool, np.bool_, type(None)}
_FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))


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


def plain_array(array: Any) -> Any:
    """An array as contiguous floats or objects, with NaN for what is masked."""
    if type(array) is np.ndarray and array.dtype in _FLOAT_TYPES:
        return np.asarray(array, order="C")
    kind, size = array.dtype.kind, array.dtype.itemsize
    if array.dtype.names:
        raise DataError("a structured array is a table; pass polars.DataFrame(array)")
    if kind not in "biufOUT":
        raise DataError(f"expected numbers, not an array of {array.dtype}")
    own = f"f{min(size, 8)}" if kind == "f" else float if kind in "biu" else object
    plain = np.asarray(array, own, order="C")
    return np.where(array.mask, np.nan, plain) if np.ma.is_masked(array) else plain


def as_rows(array: Any, is_one_column: bool) -> Any:
    """An array as a plain matrix whose columns are its last axis. One axis is a row or a column."""
    if not array.ndim:
        raise DataError("expected the columns along an array's last axis, but it has no axis")
    rows = plain_array(array)
    if rows.ndim == 1:
        return rows[:, None] if is_one_column else rows[None]
    return rows if rows.ndim == 2 else rows.reshape(math.prod(rows.shape[:-1]), rows.shape[-1])


def matrix_columns(rows: Any, names: Sequence[str]) -> dict[str, Any]:
    """The columns of a plain matrix by name, as a frame takes them."""
    return dict(zip(names, map(number_column, rows.T) if rows.dtype == object else rows.T))


def as_number_type(values: Any, dtype: str) -> Any:
    """Results, and unscaled values among them, as one type of float."""
    if values.dtype == dtype:
        return values
    try:
        with np.errstate(over="raise"):
            return values.astype(dtype)
    except FloatingPointError:
        raise DataError(f"a value is too large for {dtype}") from None


def masked_like(given: Any, results: Any) -> Any:
    """The results, with their gaps masked if what was given is a masked array."""
    masked = isinstance(given, np.ma.MaskedArray)
    return np.ma.masked_array(results, results != results) if masked else results
