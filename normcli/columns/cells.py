"""The cells of a dict or of a NumPy array as floats. Only odd text needs a table library."""

import math
import re
import sys
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from normcli.columns.styles import MISSING
from normcli.errors import DataError

_INTEGERS = frozenset([int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])])
# What NumPy makes a double of, just as a frame's column of that type would. None becomes NaN.
DOUBLES = _INTEGERS | {float, np.float64, bool, np.bool_, type(None)}
_FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))
_PLAIN_NUMBER = re.compile(r"\s*[+-]?[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?\s*")


def is_missing(cell: Any) -> bool:
    """Whether a cell is None, or one of pandas' own missing values."""
    pandas = sys.modules.get("pandas")
    return cell is None or (pandas is not None and (cell is pandas.NA or cell is pandas.NaT))


def as_float(cell: Any, markers: Sequence[float], has_points: bool) -> float | None:
    """A cell as a number, with NaN for a gap. None is for what a table's parser has to judge.

    `has_points` says that text has decimal points, if any.
    """
    if is_missing(cell):
        return math.nan
    if isinstance(cell, str):
        if cell.strip().lower() in MISSING:
            return math.nan
        return float(cell) if has_points and _PLAIN_NUMBER.fullmatch(cell) else None
    if isinstance(cell, np.timedelta64) or not isinstance(cell, Real | Decimal | np.bool_):
        return None
    if isinstance(cell, np.float16 | np.float32):  # it holds a marker rounded
        with np.errstate(over="ignore"):
            return next((marker for marker in markers if cell == marker), float(cell))
    try:
        return float(cell)
    except OverflowError:
        return -math.inf if cell < 0 else math.inf


def key_text(cell: Any) -> str:
    """A cell as the text of a group key."""
    if is_missing(cell):
        return ""
    if isinstance(cell, float | np.floating) and cell != cell:
        return "NaN"
    return str(cell).lower() if isinstance(cell, bool | np.bool_) else str(cell)


def plain_array(array: Any) -> Any:
    """An array as floats or objects, with NaN for what is masked."""
    if type(array) is np.ndarray and array.dtype in _FLOAT_TYPES:
        return array
    kind, size = array.dtype.kind, array.dtype.itemsize
    if array.dtype.names:
        raise DataError("a structured array is a table; pass polars.DataFrame(array)")
    if kind not in "biufOUT":
        raise DataError(f"expected numbers, not an array of {array.dtype}")
    plain = np.asarray(
        array, f"f{min(size, 8)}" if kind == "f" else float if kind in "biu" else object
    )
    return np.where(array.mask, np.nan, plain) if np.ma.is_masked(array) else plain


def as_rows(array: Any, is_one_column: bool) -> Any:
    """An array as a plain matrix whose columns are its last axis. One axis is a row or a column."""
    if not array.ndim:
        raise DataError("expected the columns along an array's last axis, but it has no axis")
    rows = plain_array(array)
    if rows.ndim == 1:
        return rows[:, None] if is_one_column else rows[None]
    return rows if rows.ndim == 2 else rows.reshape(math.prod(rows.shape[:-1]), rows.shape[-1])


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
    is_masked = type(given) is not np.ndarray and isinstance(given, np.ma.MaskedArray)
    return np.ma.masked_array(results, results != results) if is_masked else results
