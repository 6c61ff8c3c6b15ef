"""What `Stats.apply` and `Stats.inverse` do with a dict, which is one row."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl

from normcli.api.apply import ApplyKeywords
from normcli.api.rows import Rows
from normcli.applying.rows import RowScaler
from normcli.errors import DataError, quoted
from normcli.formats.frames.cells import DOUBLES, cell_column, is_missing, number_column

_FLOATS = DOUBLES | {np.float16, np.float32}


class Records(Rows):
    label, has_rows = "the dict", False

    def apply(self, record: Mapping[Any, Any], options: ApplyKeywords) -> dict[Any, Any]:
        """A copy of the record with its numbers scaled. Its other cells are never looked at."""
        keys, scaler = self._prepare(frozenset(record), record, options)
        dtype, results = options.get("dtype") or "float64", None
        row = _as_floats([record[keys[at]] for at in scaler.inputs], scaler)
        group = scaler.group_of([record[keys[at]] for at in scaler.keys]) if scaler.keys else 0
        if row is not None and group is not None:
            results = self._quickly(scaler, row, dtype, options, group)
        if results is None:
            columns = _as_columns(record, keys, scaler)
            results = self._as_table(scaler, columns, {**options, "dtype": dtype})[0]

        scaled, values = dict(record), results.tolist()
        changed = [keys[at] for at in scaler.columns]
        scaled.update(zip(changed, values))
        if math.isnan(sum(values)):
            scaled.update((k, _gap_for(record[k])) for k, y in zip(changed, values) if y != y)
        for new, flag in zip(scaler.added, values[len(changed) :]):
            scaled[new.name] = int(flag)
        for at in scaler.dropped:
            del scaled[keys[at]]
        if scaler.selected is None:
            return scaled
        every = [*keys, *(new.name for new in scaler.added)]
        return {every[at]: scaled[every[at]] for at in scaler.selected}


def _as_floats(cells: list[Any], scaler: RowScaler) -> Any:
    """The cells as a row of doubles, or None if any of them has to be parsed or judged."""
    # A narrow float holds a missing marker rounded.
    if not (DOUBLES if scaler.markers else _FLOATS).issuperset(map(type, cells)):
        return None
    try:
        return np.array(cells, float)
    except OverflowError:
        return None


def _as_columns(record: Mapping[Any, Any], keys: list[Any], scaler: RowScaler) -> dict[str, Any]:
    """The record as the columns of a frame, with nulls for the cells that are not read."""
    columns = dict.fromkeys(map(str, record), pl.Series([None]))
    for at in (*scaler.inputs, *scaler.keys):
        name, cell = scaler.table.names[at], record[keys[at]]
        if isinstance(cell, Collection) and not isinstance(cell, str | bytes):
            raise DataError(
                f"a dict is one row, but {quoted(name)} holds a {type(cell).__name__}; "
                "pass several rows as a frame or an array"
            )
        columns[name] = cell_column(cell) if at in scaler.keys else number_column([cell])
    return columns


def _gap_for(cell: Any) -> float | None:
    """The missing result of a cell: NaN for NaN, and otherwise None."""
    return math.nan if not is_missing(cell) and cell != cell else None
