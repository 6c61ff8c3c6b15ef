"""What `Stats.apply` and `Stats.inverse` do with a NumPy array."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from normcli.api.in_memory import Call, Prepared, has_decimal_points, place_in
from normcli.api.keywords import ApplyKeywords, warner
from normcli.arrays import TILE_CELLS
from normcli.columns.cells import as_float, as_number_type, as_rows, masked_like
from normcli.columns.lists import ListColumns, with_whole_lists
from normcli.columns.names import position_names, require_usable
from normcli.errors import DataError, Finding, counted, listed, option
from normcli.jobs.applying.block_scaler import BlockScaler, Computed
from normcli.jobs.applying.predictions import lists_for
from normcli.jobs.applying.scaler import Scaler
from normcli.options import Dtype, ReadOptions, require
from normcli.options.applying import ApplyOptions
from normcli.scaling.blocks.invalid import Origin
from normcli.scaling.blocks.output_columns import Header
from normcli.scaling.steps.kernel import mark_gaps, result_type

_FLOAT32 = np.dtype(np.float32)


class MatrixScaler:
    """Scales matrices whose columns have these names."""

    def __init__(self, scaler: Scaler, markers: list[float]) -> None:
        self.scaler, self._markers, width = scaler, markers, len(scaler.header.names)
        self._block = BlockScaler(scaler, range(width), markers)
        self._marked = [] if scaler.how.inverse else [new.source for new in scaler.output.added]
        self._unscaled = np.setdiff1d(np.arange(width), self._block.scaled)
        written = scaler.output.names()
        self.names = list(written.values())  # of the output's columns
        # Where those stand among the columns of the input and then the indicators.
        self._order = None if list(written) == list(range(width)) else list(written)

    def scale(self, rows: Any, options: ApplyKeywords) -> Any:
        """A new matrix of scaled rows, which lies in memory as the given one does."""
        call = Call(self.scaler, options)
        dtype = result_type(options.get("dtype"), rows.dtype == _FLOAT32)
        given = self._numbers(rows, call, options) if rows.dtype == object else rows.T
        if self.scaler.output.dropped:
            given = self._with_gaps(given, rows, call)
        if given.size <= TILE_CELLS:
            block = call.scale(self._block, given, dtype, lambda: self._origin(rows))
            scaled = self._output(block, dtype).T
        else:
            scaled = np.empty_like(rows, dtype, shape=(len(rows), len(self.names)))
            arrange = partial(self._output, dtype=dtype)
            call.scale_in_tiles(self._block, given, scaled.T, self._origin(rows), arrange)
        call.finish()
        return self._with_objects(scaled, rows) if rows.dtype == object else scaled

    def _origin(self, rows: Any) -> Origin:
        return Origin(
            place_in(self.scaler.header.label), lambda column, row: rows.item(row, column)
        )

    def _output(self, block: Computed, dtype: Dtype) -> Any:
        """The lines of the output's columns."""
        results = block.results
        if self._markers and len(self._unscaled):
            results[self._unscaled] = block.given[self._unscaled]
        if self._marked:
            results = np.concatenate([results, mark_gaps(block.values[self._marked])])
        return as_number_type(results if self._order is None else results[self._order], dtype)

    def _with_gaps(self, given: Any, rows: Any, call: Call) -> Any:
        """A copy of the lines, with the gaps that their indicators mark."""
        given, origin = given.copy("K"), self._origin(rows)
        for column in set(self.scaler.indicators).intersection(self.scaler.output.scaled):
            marks = given[self.scaler.indicators[column]]
            given[column] = self.scaler.with_gaps(column, given[column], marks, origin, call.tally)
        return given

    def _numbers(self, rows: Any, call: Call, options: ApplyKeywords) -> Any:
        """A matrix of objects as floats. A column that is not read may hold anything."""
        scaler, read = self.scaler, options.get("read", ReadOptions())
        has_points = has_decimal_points(scaler.transform, read)
        lines, odd = np.full(rows.shape[::-1], np.nan), {}
        must_be_numbers = {*scaler.output.scaled, *scaler.output.dropped, *scaler.indicators}
        for column in (*must_be_numbers, *scaler.consulted):
            values = [as_float(cell, self._markers, has_points) for cell in rows[:, column]]
            lines[column] = values
            if None in values and column in must_be_numbers:
                odd[column] = rows[:, column]
        if odd:
            from normcli.api.text_cells import parsed_cells

            lines[list(odd)] = parsed_cells(scaler, odd, read, call.tally, has_rows=True)
        return lines

    def _with_objects(self, scaled: Any, rows: Any) -> Any:
        """The results, with the very cells of each column that is left alone."""
        order = self._order or range(rows.shape[1])
        kept = {place: at for place, at in enumerate(order) if at in self._unscaled}
        if kept:
            scaled = scaled.astype(object)
            scaled[:, list(kept)] = rows[:, list(kept.values())]
        return scaled


class Arrays(Prepared[MatrixScaler]):
    def apply(self, array: Any, options: ApplyKeywords) -> Any:
        """A new array of scaled rows. Float32 stays so, and a mask marks what is missing."""
        is_one_column = False
        if array.ndim == 1:
            fitted = [*(options.get("as_") or {}).values()] or self._layouts[0]
            is_one_column = len(fitted) == 1 and fitted[0] not in self.transform.lists
        rows = as_rows(array, is_one_column)
        scaled = self._prepare(rows.shape[1], rows.shape[1], options).scale(rows, options)
        if array.ndim > 2:
            scaled = scaled.reshape(*array.shape[:-1], scaled.shape[1])
        elif array.ndim == 1 and 1 in scaled.shape:
            scaled = scaled.ravel()
        if self._reordered and not self._inverse:  # an array has no names to show it
            warner(options)(self._reordered)
        return masked_like(array, scaled)

    def named(self, label: str, names: Sequence[str], options: ApplyKeywords) -> MatrixScaler:
        """The scaler of matrices whose columns have these names."""
        layout = label, tuple(names)
        return self._prepare(layout, layout, options)

    def _plan(self, layout: Any, how: ApplyOptions, markers: list[float]) -> MatrixScaler:
        if by := self.transform.by:
            raise DataError(
                f"an array holds no group keys, which statistics {option('by')} {listed(by)} "
                "need; pass a dict or a frame"
            )
        if encoded := [*self.transform.encoded] if not how.as_ else []:
            raise DataError(
                f"an array has no names by which to find the categories {listed(encoded)}; pass a "
                "dict or a frame"
            )
        rule = f"{option('keep')} and {option('suffix')} go by names, which an array lacks"
        require(not (how.keep or how.suffix), f"{rule}; pass a dict or a frame")
        label, names = (
            ("the array", self._names(layout, how)) if isinstance(layout, int) else layout
        )
        require_usable(names, label)
        return MatrixScaler(
            Scaler(self.transform, Header.of(label, names, ListColumns()), how), markers
        )

    def _names(self, width: int, how: ApplyOptions) -> list[str]:
        """The names of the columns of an array that has so many."""
        layouts = self._layouts
        if how.as_:
            lists = lists_for(self.transform.lists, how.as_)
            runs = (position_names(n, lists[n]) if n in lists else [n] for n, _ in how.as_)
            layouts = [[name for run in runs for name in run]]
        elif width not in map(len, layouts):
            layouts = [*layouts, *self._as_fitted()]
        for names in layouts:
            if len(names) == width:
                return names
        most, least = max(layouts, key=len), min(layouts, key=len)
        optional = sorted({*most} - {*least})
        fewer = f" (or {len(least)} without {listed(optional)})" if optional else ""
        raise DataError(
            f"the array has {counted(width, 'column')}, but must have {len(most):,}{fewer}, "
            f"in this order: {listed(most, 8)}"
        )

    @cached_property
    def _reordered(self) -> list[Finding]:
        """The warning of an import in a version 2 file, which does not have the output's order."""
        findings = self.transform.file.findings() if self.transform.is_imported else []
        return [finding for finding in findings if finding.code == "reordered"]

    @cached_property
    def _layouts(self) -> list[list[str]]:
        """The columns that an array may have: all, or all but the targets or the dropped ones."""
        transform = self.transform
        if transform.outputs:
            written = set(transform.outputs)
            kept = [name for name in transform.names if name in written]
            return [transform.outputs] if self._inverse else [transform.names, kept]
        sets = filter(None, [transform.names, transform.features])
        return [self._with_indicators(with_whole_lists(names, transform.lists)) for names in sets]

    def _as_fitted(self) -> list[list[str]]:
        """If an array was fitted, all its columns, with those that were left out."""
        file = self.transform.file
        seen = {*file.columns, *file.excluded, *file.left_alone, *filter(None, [file.weights])}
        names = [f"x{at}" for at in range(len(seen))]
        return [self._with_indicators(names)] if seen == set(names) and not file.outputs else []

    def _with_indicators(self, names: list[str]) -> list[str]:
        marks = self.transform.indicators if self._inverse else {}
        return [*names, *(marks[name] for name in names if name in marks)] if marks else names
