"""What `Stats.apply` and `Stats.inverse` do with a NumPy array."""

from functools import cached_property
from typing import Any

import numpy as np

from normcli.api.keywords import ApplyKeywords, warner
from normcli.api.rows import Rows
from normcli.applying.predictions import lists_for
from normcli.applying.rows import RowScaler
from normcli.arrays import STRIP_CELLS
from normcli.columns.names import position_names
from normcli.errors import DataError, Finding, counted, listed, option
from normcli.formats.frames.cells import as_number_type, as_rows, masked_like, matrix_columns
from normcli.options import require
from normcli.options.applying import ApplyOptions
from normcli.steps.kernel import result_type

_FLOAT32 = np.dtype(np.float32)


class Arrays(Rows[RowScaler]):
    label, has_rows = "the array", True

    def apply(self, array: Any, options: ApplyKeywords) -> Any:
        """A new array of scaled rows. Float32 stays so, and a mask marks what is missing."""
        fitted = [*(options.get("as_") or {}).values()] or self._layouts[0]
        rows = as_rows(array, len(fitted) == 1 and fitted[0] not in self._stats.lists)
        scaler = self._prepare(rows.shape[1], rows.shape[1], options)
        dtype = result_type(options.get("dtype"), rows.dtype == _FLOAT32)
        whole, results = len(scaler.columns) == rows.shape[1], None
        if rows.dtype.kind == "f" and rows.size <= STRIP_CELLS:  # a table is quicker on many rows
            inputs = rows if whole else rows.take(scaler.input_places, 1)
            results = self._quickly(scaler, inputs, dtype, options)
        if results is None:
            results = self._as_table(scaler, matrix_columns(rows, scaler.table.names), options)
        if whole and scaler.selected is None:
            scaled = results.astype(dtype)
        else:
            scaled = np.concatenate([results, rows], axis=1).take(scaler.order, axis=1)
            keeps_objects = rows.dtype == object and scaler.order.max() >= results.shape[1]
            scaled = scaled if keeps_objects else as_number_type(scaled, dtype)
        if array.ndim > 2:
            scaled = scaled.reshape(*array.shape[:-1], scaled.shape[1])
        elif array.ndim == 1 and 1 in scaled.shape:
            scaled = scaled.ravel()
        if self._reordered and not self._inverse:  # an array has no names to show it
            warner(options)(self._reordered)
        return masked_like(array, scaled)

    def _plan(self, width: int, how: ApplyOptions) -> RowScaler:
        if by := self._stats.by:
            raise DataError(
                f"an array holds no group keys, which statistics {option('by')} {listed(by)} "
                "need; pass a dict or a frame"
            )
        rule = f"{option('keep')} and {option('suffix')} go by names, which an array lacks"
        require(not (how.keep or how.suffix), f"{rule}; pass a dict or a frame")
        layouts = self._layouts
        if how.as_:
            lists = lists_for(self._stats, how.as_)
            runs = (position_names(n, lists[n]) if n in lists else [n] for n, _ in how.as_)
            layouts = [[name for run in runs for name in run]]
        return self._scaler(_names(layouts, width), how)

    @cached_property
    def _reordered(self) -> list[Finding]:
        """The warning of an import in a version 2 file, which does not have the output's order."""
        return [finding for finding in self._stats.findings() if finding.code == "reordered"]

    @cached_property
    def _layouts(self) -> list[list[str]]:
        """The columns that an array may have: all, or all but the targets or the dropped ones.

        If an array was fitted, it may also have those of its columns that were left out.
        """
        stats = self._stats
        if stats.outputs:
            written = set(stats.outputs)
            kept = [name for name in stats.numeric if name in written]
            return [stats.outputs] if self._inverse else [list(stats.numeric), kept]
        sets = [stats.numeric, stats.features]
        layouts = [stats.with_whole_lists(columns) for columns in sets if columns]
        seen = {*stats.columns, *stats.excluded, *stats.left_alone, *filter(None, [stats.weights])}
        whole = [f"x{at}" for at in range(len(seen))]
        layouts += [whole] * (seen == set(whole) and len(whole) > len(layouts[0]))
        marks = stats.indicators if self._inverse else {}
        return [[*names, *(marks[name] for name in names if name in marks)] for names in layouts]


def _names(layouts: list[list[str]], width: int) -> list[str]:
    """The layout that has so many columns."""
    for names in layouts:
        if len(names) == width:
            return names
    most, least = max(layouts, key=len), min(layouts, key=len)
    optional = sorted({*most} - {*least})
    fewer = f" (or {len(least)} without {listed(optional)})" * bool(optional)
    raise DataError(
        f"the array has {counted(width, 'column')}, but must have {len(most):,}{fewer}, "
        f"in this order: {listed(most, 8)}"
    )
