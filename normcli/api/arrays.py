"""What `Stats.apply` and `Stats.inverse` do with a NumPy array."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from normcli.api.apply import ApplyOptions
from normcli.api.rewriting import warner
from normcli.api.rows import Rows
from normcli.arrays import STRIP_CELLS
from normcli.errors import DataError, Finding, counted, listed, option
from normcli.formats.frames.cells import number_column
from normcli.serving import RowScaler


class Arrays(Rows):
    label = "the array"

    def apply(self, array: Any, options: ApplyOptions) -> Any:
        """A new array of scaled rows. Float32 stays so, and a mask marks what is missing."""
        rows = self._as_rows(array)
        layouts = [list(stand_ins)] if (stand_ins := options.get("as_")) else self._layouts
        if array.ndim == 1:  # one row, or the values of the only column
            rows = rows[:, None] if len(layouts[0]) == 1 else rows[None]
        _, scaler = self._prepare(rows.shape[1], _names(layouts, rows.shape[1]), options)
        dtype = options.get("dtype") or ("float32" if rows.dtype == np.float32 else "float64")
        whole, results = len(scaler.columns) == rows.shape[1], None
        if rows.dtype != object and rows.size <= STRIP_CELLS:  # a table is quicker on many rows
            results = self._quickly(
                scaler, rows if whole else rows.take(scaler.inputs, 1), dtype, options
            )
        if results is None:
            results = self._as_table(scaler, _as_frame(rows, scaler), options)
        scaled = results.astype(dtype) if whole else _with_the_rest(results, rows, scaler, dtype)
        if array.ndim == 1 and 1 in scaled.shape:
            scaled = scaled.ravel()
        if self._reordered and not self._inverse:  # an array has no names to show it
            warner(options)(self._reordered)
        masked = isinstance(array, np.ma.MaskedArray)
        return np.ma.masked_array(scaled, scaled != scaled) if masked else scaled

    def _as_rows(self, array: Any) -> Any:
        """The array as plain floats or objects, with NaN for what is masked."""
        kind, size = array.dtype.kind, array.dtype.itemsize
        if array.dtype.names:
            raise DataError("a structured array is a table; pass polars.DataFrame(array)")
        if array.ndim not in (1, 2) or kind not in "biufOUT":
            raise DataError(
                f"expected a row or a matrix of numbers, not an array of {array.dtype} with the "
                f"shape {array.shape}"
            )
        if by := self._stats.by:
            raise DataError(
                f"an array holds no group keys, which statistics {option('by')} {listed(by)} "
                "need; pass a dict or a frame"
            )
        own = f"f{min(size, 8)}" if kind == "f" else float if kind in "biu" else object
        rows = np.ascontiguousarray(array, own)
        return np.where(array.mask, np.nan, rows) if np.ma.is_masked(array) else rows

    @cached_property
    def _reordered(self) -> list[Finding]:
        return [finding for finding in self._stats.findings() if finding.code == "reordered"]

    @cached_property
    def _layouts(self) -> list[list[str]]:
        """The columns that an array may have: with the targets, or without them."""
        return [
            [*columns, *(c.indicator for c in columns.values() if c.indicator and self._inverse)]
            for columns in (self._stats.numeric, self._stats.features)
            if columns
        ]


def _names(layouts: list[list[str]], width: int) -> list[str]:
    """The layout that has so many columns."""
    for names in layouts:
        if len(names) == width:
            return names
    fewer = f" (or {len(layouts[-1])} without the targets)" * (layouts[0] != layouts[-1])
    raise DataError(
        f"the array has {counted(width, 'column')}, but must have {len(layouts[0]):,}{fewer}, "
        f"in this order: {listed(layouts[0], 8)}"
    )


def _as_frame(rows: Any, scaler: RowScaler) -> pl.DataFrame:
    columns = map(number_column, rows.T) if rows.dtype == object else rows.T
    return pl.DataFrame(dict(zip(scaler.table.names, columns)))


def _with_the_rest(results: Any, rows: Any, scaler: RowScaler, dtype: Any) -> Any:
    """The results among the columns that are left as they are, which may be any objects."""
    kept = rows.shape[1] - len(scaler.dropped)  # the indicators come last
    rest = sorted(set(range(kept)).difference(scaler.columns))
    own = object if rest and rows.dtype == object else dtype
    scaled = np.empty((len(rows), kept + len(scaler.added)), own)
    try:
        with np.errstate(over="raise"):
            scaled[:, rest] = rows[:, rest]
    except FloatingPointError:
        raise DataError(f"the array: an unscaled value is too large for {dtype}") from None
    scaled[:, [*scaler.columns, *range(kept, scaled.shape[1])]] = results
    return scaled
