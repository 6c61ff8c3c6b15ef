"""What `Stats.apply` and `Stats.inverse` do with a dict, which is one row."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from normcli.api.keywords import ApplyKeywords, warner
from normcli.api.rows import Rows
from normcli.api.vectors import Vector
from normcli.applying.predictions import lists_for
from normcli.applying.rows import RowScaler
from normcli.columns.names import match, position_names
from normcli.errors import DataError, Finding, listed, message_of, option, quoted
from normcli.formats.frames.cells import DOUBLES, cell_column, is_missing, number_column
from normcli.options.applying import ApplyOptions

Record = Mapping[Any, Any]

_FLOATS = DOUBLES | {np.float16, np.float32}


class _Plan:
    """Which keys of a dict a scaler reads and writes. `keys` has the key of each of its columns."""

    def __init__(self, scaler: RowScaler, keys: list[Any], vectors: list[Vector]) -> None:
        self.scaler, self.keys, self.vectors = scaler, keys, vectors
        in_vectors = {vector.key for vector in vectors}
        self.single = [at for at in scaler.inputs if keys[at] not in in_vectors]
        self.inputs = [keys[at] for at in self.single]
        suffix = scaler.how.suffix
        self.result_key = {key: f"{key}{suffix}" if suffix else key for key in keys}
        if suffix and (taken := {self.result_key[key] for key in in_vectors}.intersection(keys)):
            raise DataError(
                f"the dict already has {listed(taken)}; choose another {option('suffix')}"
            )
        self.changed = [keys[at] for at in scaler.columns if keys[at] not in in_vectors]
        self.results = [self.result_key[key] for key in self.changed]
        # Where the results of single values, and then the indicators, stand among all results.
        singles = [n for n, at in enumerate(scaler.columns) if keys[at] not in in_vectors]
        self.picks = [*singles, *range(len(scaler.columns), len(scaler.results))]
        self.indicators = scaler.results[len(scaler.columns) :]
        self.dropped = [keys[at] for at in scaler.dropped]
        self.marks_vectors = any(keys[at] in in_vectors for at in scaler.indicators)
        added = (a.name if a.is_flag else self.result_key[keys[a.source]] for a in scaler.added)
        every = [*keys, *added]
        self.order = [every[at] for at in scaler.selected or ()]


class Records(Rows[_Plan]):
    label, has_rows = "the dict", False

    def _plan(self, record: Record, how: ApplyOptions) -> _Plan:
        given, lists = list(record), lists_for(self._stats, how.as_)
        list_at = dict(zip(match(list(lists), list(map(str, given))), lists))
        keys, names, vectors = list[Any](), list[str](), []
        for at, key in enumerate(given):
            own = position_names(list_at[at], lists[list_at[at]]) if at in list_at else [str(key)]
            if at in list_at:
                vectors.append(Vector(key, len(keys), len(own)))
            keys += [key] * len(own)
            names += own
        return _Plan(self._scaler(names, how), keys, vectors)

    def apply(self, record: Record, options: ApplyKeywords) -> dict[Any, Any]:
        """A copy of the record with its numbers scaled. Its other cells are never looked at."""
        plan, scaled = self._prepare(frozenset(record), record, options), dict(record)
        row = _as_floats([record[key] for key in plan.inputs], plan.scaler)
        if plan.vectors:
            values = self._with_vectors(plan, record, row, options, scaled)
        else:
            values = self._results(plan, record, row, options).ravel().tolist()
        scaled.update(zip(plan.results, values))
        if math.isnan(sum(values)):
            each = zip(plan.results, plan.changed, values)
            scaled.update((new, _gap_for(record[key])) for new, key, y in each if y != y)
        if plan.indicators:
            scaled.update(zip(plan.indicators, map(int, values[len(plan.results) :])))
        for key in plan.dropped:
            del scaled[key]
        return {key: scaled[key] for key in plan.order} if plan.order else scaled

    def apply_to_each(self, records: Sequence[Record], options: ApplyKeywords) -> list[Any]:
        """Each record scaled by itself. A warning that several of them share is given once."""
        scaled, findings = [], list[Finding]()
        own: ApplyKeywords = {**options, "warn": findings.extend}
        for index, record in enumerate(records):
            try:
                scaled.append(self.apply(record, own))
            except DataError as error:
                message = f"item {index} of the list: {message_of(error)}"
                raise DataError(message, mend=error.mend, code=error.code) from None
        warner(options)(list(dict.fromkeys(findings)))
        return scaled

    def _results(
        self,
        plan: _Plan,
        record: Record,
        rows: Any,
        options: ApplyKeywords,
        arrays: Sequence[Any] = (),
    ) -> Any:
        """The results for `rows` of the scaler's inputs. Without those, a table reads the cells."""
        scaler, dtype = plan.scaler, options.get("dtype") or "float64"
        group = scaler.group_of([record[plan.keys[at]] for at in scaler.keys]) if scaler.keys else 0
        if rows is not None and group is not None:
            results = self._quickly(scaler, rows, dtype, options, group)
            if results is not None:
                return results
        columns = _as_columns(plan, record, arrays)
        return self._as_table(scaler, columns, {**options, "dtype": dtype})

    def _with_vectors(
        self, plan: _Plan, record: Record, row: Any, options: ApplyKeywords, scaled: dict[Any, Any]
    ) -> Any:
        """Put the vectors' results into `scaled`, and return the other results.

        Nested vectors make several rows. The single values are in the first, and gaps pad the rest.
        """
        scaler, arrays = plan.scaler, [vector.read(record[vector.key]) for vector in plan.vectors]
        if plan.marks_vectors and any(array.size > array.shape[-1] for array in arrays):
            raise DataError("the dict: an indicator marks one value, so vectors cannot be nested")
        matrix = np.full((_height(arrays), len(plan.keys)), np.nan)
        for vector, array in zip(plan.vectors, arrays):
            matrix[: array.size // vector.length, vector.places] = array.reshape(-1, vector.length)
        # A narrow float holds a missing marker rounded.
        is_quick = row is not None and not (scaler.markers and any(a.itemsize < 8 for a in arrays))
        if is_quick and plan.single:
            matrix[0, plan.single] = row
        rows = matrix.take(scaler.input_places, 1) if is_quick else None
        results = self._results(plan, record, rows, options, arrays)
        matrix[:, scaler.input_places[: len(scaler.columns)]] = results[:, : len(scaler.columns)]
        for vector, array in zip(plan.vectors, arrays):
            result = vector.result(record[vector.key], array, matrix, options.get("dtype"))
            scaled[plan.result_key[vector.key]] = result
        return results[0, plan.picks].tolist() if plan.picks else []


def _height(arrays: Sequence[Any]) -> int:
    """The number of rows that these vectors make."""
    return max([1, *(array.size // array.shape[-1] for array in arrays)])


def _as_floats(cells: list[Any], scaler: RowScaler) -> Any:
    """The cells as a row of doubles, or None if any of them has to be parsed or judged."""
    # A narrow float holds a missing marker rounded.
    if not (DOUBLES if scaler.markers else _FLOATS).issuperset(map(type, cells)):
        return None
    try:
        return np.array(cells, float)
    except OverflowError:
        return None


def _as_columns(plan: _Plan, record: Record, arrays: Sequence[Any]) -> dict[str, Any]:
    """The record as the columns of a frame, with nulls for the cells that are not read."""
    scaler, height = plan.scaler, _height(arrays)
    columns = [pl.Series([None])] * len(plan.keys)
    for at in (*plan.single, *scaler.keys):
        cell = record[plan.keys[at]]
        if isinstance(cell, Collection) and not isinstance(cell, str | bytes):
            raise DataError(
                f"a dict is one row, but {quoted(scaler.table.names[at])} holds a "
                f"{type(cell).__name__}, and was not fitted as a list column; pass several rows "
                "as a frame, an array or a list of dicts"
            )
        is_key = at in scaler.keys
        columns[at] = (
            cell_column(cell).new_from_index(0, height) if is_key else number_column([cell])
        )
    for vector, array in zip(plan.vectors, arrays):
        columns[vector.places] = map(pl.Series, array.reshape(-1, vector.length).T)
    padded = (
        cells.extend_constant(None, height - len(cells)) if len(cells) < height else cells
        for cells in columns
    )
    return dict(zip(scaler.table.names, padded))


def _gap_for(cell: Any) -> float | None:
    """The missing result of a cell: NaN for NaN, and otherwise None."""
    return math.nan if not is_missing(cell) and cell != cell else None
