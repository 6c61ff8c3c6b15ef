"""What `Stats.apply` and `Stats.inverse` do with a dict, which is one row."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from normcli.api.in_memory import Call, Prepared, has_decimal_points
from normcli.api.keywords import ApplyKeywords, warner
from normcli.columns.cells import (
    DOUBLES,
    as_float,
    as_number_type,
    is_missing,
    key_text,
    masked_like,
    plain_array,
)
from normcli.columns.key_values import Key, TrainedSpellings
from normcli.columns.lists import ListColumn, ListColumns
from normcli.columns.names import match, require_usable
from normcli.errors import DataError, Finding, Place, counted, message_of, quoted
from normcli.jobs.applying.block_scaler import BlockScaler
from normcli.jobs.applying.codings import Coding
from normcli.jobs.applying.predictions import lists_for
from normcli.jobs.applying.scaler import Scaler
from normcli.options import ReadOptions
from normcli.options.applying import ApplyOptions
from normcli.scaling.blocks.invalid import Origin
from normcli.scaling.blocks.output_columns import Header
from normcli.scaling.stats.category import UNKNOWN
from normcli.scaling.steps.kernel import result_type

Record = Mapping[Any, Any]
_PLACE = Place("the dict", None, "row")


class _RecordScaler:
    """Scales dicts with these keys. Their single numbers are one block, and so is each vector."""

    def __init__(self, scaler: Scaler, keys: list[Any], markers: list[float]) -> None:
        self.scaler, self._keys, self._markers = scaler, keys, markers
        output, lists = scaler.output, scaler.header.lists
        self._singles, vectors = lists.split([*output.scaled, *output.dropped, *scaler.consulted])
        self._inputs = [keys[at] for at in self._singles]
        self.group_keys = [keys[at] for at in scaler.keys]
        self._block = BlockScaler(scaler, self._singles, markers)
        self._vectors = [(one, BlockScaler(scaler, one.positions, markers)) for one in vectors]
        names = output.names()
        self._key_of = {at: keys[at] if at < len(keys) else name for at, name in names.items()}
        scaled = self._singles[: len(self._block.scaled)]  # they come first
        self._results = [self._result_key(at) for at in scaled]
        self._indicators = [(new.source, new.name) for new in output.added if new.is_indicator]
        self._dropped = [keys[at] for at in output.dropped]
        self._order = None if output.selected is None else list(self._key_of.values())

    def _result_key(self, column: int) -> Any:
        output = self.scaler.output
        if column not in output.beside:
            return self._keys[output.header.lists.source(column)]
        new = output.beside[column]
        return self._key_of[output.folded_into.get(new, [new])[0]]

    def scale(
        self, record: Record, options: ApplyKeywords, call: Call, group: Any
    ) -> dict[Any, Any]:
        """A copy of the record with its numbers scaled. Its other cells are never looked at."""
        scaled, gaps = dict(record), {}
        if self._inputs:
            given = self._numbers(record, options, call)
            if self._dropped:
                self._restore_gaps(given, self._singles, record, call)
            dtype = options.get("dtype") or "float64"
            block = call.scale(self._block, given, dtype, partial(self._origin, record), group)
            results = (
                block.results
                if dtype == "float64"
                else block.results[: len(self._results)].astype(dtype)
            )
            values = results.ravel().tolist()
            scaled.update(zip(self._results, values))
            if math.isnan(sum(values)):
                each = zip(self._results, self._inputs, values)
                scaled.update((new, _gap_for(record[key])) for new, key, y in each if y != y)
            if self._indicators:
                gaps = dict(zip(self._singles, np.isnan(block.values[:, 0]).tolist()))
        for one, scaler in self._vectors:
            gaps |= self._scale_vector(one, scaler, record, options, call, group, scaled)
        for column, name in self._indicators:
            scaled[name] = int(gaps[column])
        for key in self._dropped:
            del scaled[key]
        for coding in self.scaler.codings:
            cells = [record[self._keys[column]] for column in coding.inputs]
            convert = self._decode if self.scaler.how.inverse else self._encode
            scaled.update(zip(map(self._key_of.get, coding.outputs), convert(coding, cells, call)))
        return scaled if self._order is None else {key: scaled[key] for key in self._order}

    def _encode(self, coding: Coding, cells: list[Any], call: Call) -> list[int | None]:
        number = coding.category.number_of(text := key_text(cells[0]))
        if number == UNKNOWN:
            call.tally.count("new-level", coding.inputs[0], 1)
            call.tally.note("new-level", coding.inputs[0], [text])
        if coding.category.encoding == "ordinal" or number is None:
            return [number] * len(coding.outputs)
        return [int(level == number) for level in range(len(coding.outputs))]

    def _decode(self, coding: Coding, cells: list[Any], call: Call) -> list[Any]:
        values = (as_float(cell, (), True) for cell in cells)
        lines = np.array([[math.inf if value is None else value] for value in values])
        [number], [is_lost], [is_invalid] = coding.category.decode(lines)
        if is_lost:
            call.tally.count("no-level", coding.inputs[0], 1)
        if is_invalid:
            line = int((lines != 0).argmax())
            origin, row = Origin(lambda _: _PLACE, lambda *_: cells[line]), np.zeros(1, np.intp)
            call.tally.invalid.add([origin.invalid(coding.inputs[line], row, *coding.why_invalid)])
        return [coding.category.labels[number]]

    def _origin(self, record: Record) -> Origin:
        def cell(column: int, _: int) -> Any:
            given = record[self._keys[column]]
            return given.item() if isinstance(given, np.generic) else given

        return Origin(lambda _: _PLACE, cell)

    def _numbers(self, record: Record, options: ApplyKeywords, call: Call) -> Any:
        """The single cells that are read, as a block of one row."""
        cells = [record[key] for key in self._inputs]
        if DOUBLES.issuperset(map(type, cells)):
            try:
                return np.array(cells, float)[:, None]
            except OverflowError:
                pass
        scaler, read = self.scaler, options.get("read", ReadOptions())
        has_points = has_decimal_points(scaler.transform, read)
        values, odd = [as_float(cell, self._markers, has_points) for cell in cells], {}
        for column, cell, value in zip(self._singles, cells, values):
            if isinstance(cell, Collection) and not isinstance(cell, str | bytes):
                raise DataError(
                    f"a dict is one row, but {quoted(scaler.header.names[column])} holds a "
                    f"{type(cell).__name__}, and was not fitted as a list column; pass several "
                    "rows as a frame, an array or a list of dicts"
                )
            if value is None and (column not in scaler.consulted or column in scaler.indicators):
                odd[column] = [cell]
        given = np.array(values, float)[:, None]
        if odd:
            from normcli.api.text_cells import parsed_cells

            lines = list(map(self._singles.index, odd))
            given[lines] = parsed_cells(scaler, odd, read, call.tally, has_rows=False)
        return given

    def _restore_gaps(self, given: Any, columns: Sequence[int], record: Record, call: Call) -> None:
        """Put into a block the gaps that the record's indicators mark."""
        scaler, origin = self.scaler, self._origin(record)
        for line, column in enumerate(columns):
            if column in scaler.indicators and scaler.transform.has_steps[scaler.fitted[column]]:
                mark = as_float(record[self._keys[scaler.indicators[column]]], (), True)
                given[line] = scaler.with_gaps(
                    column, given[line], np.array([mark], float), origin, call.tally
                )

    def _scale_vector(
        self,
        one: ListColumn,
        scaler: BlockScaler,
        record: Record,
        options: ApplyKeywords,
        call: Call,
        group: Any,
        scaled: dict[Any, Any],
    ) -> dict[int, bool]:
        """Put a vector's result into `scaled`. Gives which positions are gaps, if any is marked."""
        cell = record[self._keys[one.column]]
        array = _vector(one, cell)
        given = array.reshape(-1, len(one.positions)).T
        is_marked = bool(self.scaler.indicators) and not self.scaler.indicators.keys().isdisjoint(
            one.positions
        )
        if is_marked and given.shape[1] != 1:
            raise DataError("the dict: an indicator marks one value, so vectors cannot be nested")
        if is_marked and self._dropped:
            self._restore_gaps(given := given.copy(), one.positions, record, call)
        dtype = result_type(options.get("dtype"), array.dtype == np.float32)

        def origin() -> Origin:
            return Origin(
                lambda _: _PLACE, lambda at, row: given.item(at - one.positions.start, row)
            )

        block = call.scale(scaler, given, dtype, origin, group)
        if len(scaler.scaled):
            results = as_number_type(block.results.T, dtype).reshape(array.shape)
            scaled[self._result_key(one.positions[scaler.scaled[0]])] = _like(cell, results)
        return dict(zip(one.positions, np.isnan(block.values[:, 0]).tolist())) if is_marked else {}


class Records(Prepared[_RecordScaler]):
    def _plan(self, record: Record, how: ApplyOptions, markers: list[float]) -> _RecordScaler:
        keys, lengths = list(record), lists_for(self.transform.lists, how.as_)
        names, lists, start = list(map(str, keys)), [], len(keys)
        for column, length in zip(match(list(lengths), names), lengths.values()):
            if column is not None:
                lists.append(ListColumn(names[column], column, range(start, start + length)))
                start += length
        header = Header.of(_PLACE.source, names, ListColumns(lists))
        require_usable(header.names, header.label)
        return _RecordScaler(Scaler(self.transform, header, how), keys, markers)

    def apply(self, record: Record, options: ApplyKeywords) -> dict[Any, Any]:
        plan = self._prepare(frozenset(record), record, options)
        call, group = Call(plan.scaler, options), None
        if plan.scaler.keys:
            group = self._group(
                plan.scaler, tuple(key_text(record[key]) for key in plan.group_keys), call
            )
        scaled = plan.scale(record, options, call, group)
        call.finish()
        return scaled

    def apply_to_each(self, records: Sequence[Record], options: ApplyKeywords) -> list[Any]:
        """Each record scaled by itself. A warning that several of them share is given once."""
        scaled, findings = [], list[Finding]()
        gathering: ApplyKeywords = {**options, "warn": findings.extend}
        for index, record in enumerate(records):
            try:
                scaled.append(self.apply(record, gathering))
            except DataError as error:
                message = f"item {index} of the list: {message_of(error)}"
                raise DataError(message, mend=error.mend, code=error.code) from None
        warner(options)(list(dict.fromkeys(findings)))
        return scaled

    @cached_property
    def _group_numbers(self) -> dict[Key, int]:
        assert self.transform.groups
        return {key: number for number, key in enumerate(self.transform.groups.keys)}

    @cached_property
    def _spellings(self) -> list[TrainedSpellings]:
        groups = self.transform.groups
        assert groups
        return [TrainedSpellings(groups.keys, groups.spellings, at) for at in range(len(groups.by))]

    def _group(self, scaler: Scaler, key: Key, call: Call) -> int:
        """The number of a record's group. An unseen one gets the last: that of all rows."""
        if key in self._group_numbers:
            return self._group_numbers[key]
        stored: Any = tuple(column.find(text) for column, text in zip(self._spellings, key))
        if stored not in self._group_numbers:
            scaler.note_unseen(call.tally, [key], 1, key, _PLACE)
        return self._group_numbers.get(stored, len(self._group_numbers))


def _vector(one: ListColumn, cell: Any) -> Any:
    """A cell as floats with the positions along the last axis. A missing one is all gaps."""
    label, length = f"the dict: {quoted(one.name)}", len(one.positions)
    if is_missing(cell):
        return np.full(length, np.nan)
    try:
        array = plain_array(np.asanyarray(cell))
        array = array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError):
        raise DataError(f"{label} is no vector of numbers, or a ragged one") from None
    if array.shape[-1:] != (length,):
        has = counted(array.shape[-1], "value") if array.ndim else "a single number"
        raise DataError(f"{label} has {has}, but had {length} values in training")
    return array


def _like(cell: Any, results: Any) -> Any:
    """A vector's results in the form that was given: a list for a list, and else an array."""
    if is_missing(cell):
        return None
    if isinstance(cell, list | tuple):
        return np.ma.masked_array(results, np.isnan(results)).tolist()
    return masked_like(cell, results)


def _gap_for(cell: Any) -> float | None:
    """The missing result of a cell: NaN for NaN, and otherwise None."""
    return math.nan if not is_missing(cell) and cell != cell else None
