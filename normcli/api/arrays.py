"""What `Stats.apply` and `Stats.inverse` do with a NumPy array."""

from functools import cached_property
from typing import Any

import numpy as np

from normcli.api.apply import ApplyKeywords
from normcli.api.rewriting import warner
from normcli.api.rows import Rows
from normcli.applying.rows import RowScaler
from normcli.arrays import STRIP_CELLS
from normcli.errors import DataError, Finding, counted, listed, option
from normcli.formats.frames.cells import number_column
from normcli.steps.kernel import result_type

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


class Arrays(Rows):
    label, has_rows = "the array", True

    def apply(self, array: Any, options: ApplyKeywords) -> Any:
        """A new array of scaled rows. Float32 stays so, and a mask marks what is missing."""
        rows = self._as_rows(array)
        layouts = [list(stand_ins)] if (stand_ins := options.get("as_")) else self._layouts
        if array.ndim == 1:  # one row, or the values of the only column
            rows = rows[:, None] if len(layouts[0]) == 1 else rows[None]
        _, scaler = self._prepare(rows.shape[1], _names(layouts, rows.shape[1]), options)
        dtype = result_type(options.get("dtype"), rows.dtype == _FLOATS[1])
        whole, results = len(scaler.columns) == rows.shape[1], None
        if rows.dtype.kind == "f" and rows.size <= STRIP_CELLS:  # a table is quicker on many rows
            results = self._quickly(
                scaler, rows if whole else rows.take(scaler.input_places, 1), dtype, options
            )
        if results is None:
            results = self._as_table(scaler, _as_columns(rows, scaler), options)
        if whole and scaler.selected is None:
            scaled = results.astype(dtype)
        else:
            scaled = _arranged(results, rows, scaler, dtype)
        if array.ndim == 1 and 1 in scaled.shape:
            scaled = scaled.ravel()
        if self._reordered and not self._inverse:  # an array has no names to show it
            warner(options)(self._reordered)
        masked = isinstance(array, np.ma.MaskedArray)
        return np.ma.masked_array(scaled, scaled != scaled) if masked else scaled

    def _as_rows(self, array: Any) -> Any:
        """The array as plain floats or objects, with NaN for what is masked."""
        if by := self._by:
            raise DataError(
                f"an array holds no group keys, which statistics {option('by')} {listed(by)} "
                "need; pass a dict or a frame"
            )
        if type(array) is np.ndarray and array.dtype in _FLOATS and array.ndim in (1, 2):
            return np.ascontiguousarray(array)
        kind, size = array.dtype.kind, array.dtype.itemsize
        if array.dtype.names:
            raise DataError("a structured array is a table; pass polars.DataFrame(array)")
        if array.ndim not in (1, 2) or kind not in "biufOUT":
            raise DataError(
                f"expected a row or a matrix of numbers, not an array of {array.dtype} with the "
                f"shape {array.shape}"
            )
        own = f"f{min(size, 8)}" if kind == "f" else float if kind in "biu" else object
        rows = np.ascontiguousarray(array, own)
        return np.where(array.mask, np.nan, rows) if np.ma.is_masked(array) else rows

    @cached_property
    def _reordered(self) -> list[Finding]:
        """The warning of an import in a version 2 file, which does not have the output's order."""
        return [finding for finding in self._stats.findings() if finding.code == "reordered"]

    @cached_property
    def _layouts(self) -> list[list[str]]:
        """The columns that an array may have: all, or all but the targets or the dropped ones."""
        stats = self._stats
        if stats.outputs:
            written = set(stats.outputs)
            kept = [name for name in stats.numeric if name in written]
            return [stats.outputs] if self._inverse else [list(stats.numeric), kept]
        return [
            [*columns, *(c.indicator for c in columns.values() if c.indicator and self._inverse)]
            for columns in (stats.numeric, stats.features)
            if columns
        ]


def _names(layouts: list[list[str]], width: int) -> list[str]:
    """The layout that has so many columns."""
    for names in layouts:
        if len(names) == width:
            return names
    optional = sorted({*layouts[0]} - {*layouts[-1]})
    fewer = f" (or {len(layouts[-1])} without {listed(optional)})" * bool(optional)
    raise DataError(
        f"the array has {counted(width, 'column')}, but must have {len(layouts[0]):,}{fewer}, "
        f"in this order: {listed(layouts[0], 8)}"
    )


def _as_columns(rows: Any, scaler: RowScaler) -> dict[str, Any]:
    columns = map(number_column, rows.T) if rows.dtype == object else rows.T
    return dict(zip(scaler.table.names, columns))


def _arranged(results: Any, rows: Any, scaler: RowScaler, dtype: Any) -> Any:
    """The output's columns in order: results, and others as they are, which may be any objects."""
    keeps_objects = rows.dtype == object and scaler.order.max() >= results.shape[1]
    arranged = np.concatenate([results, rows], axis=1).take(scaler.order, axis=1)
    if keeps_objects or arranged.dtype == dtype:
        return arranged
    try:
        with np.errstate(over="raise"):
            return arranged.astype(dtype)
    except FloatingPointError:
        raise DataError(f"the array: an unscaled value is too large for {dtype}") from None
