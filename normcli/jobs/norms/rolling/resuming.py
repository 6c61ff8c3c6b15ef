"""Starting `norm rolling` on a table, where the last run stopped if there is a state file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from normcli.arrays import STRIP_CELLS, Indices
from normcli.columns import roles
from normcli.columns.names import compare, match, select
from normcli.errors import DataError, Progress, listed, option
from normcli.jobs.applying.reading import given_by_training, open_like_training
from normcli.jobs.fitting.fit import reading_of
from normcli.jobs.fitting.plan import make_plan
from normcli.jobs.norms.rolling.rewrite import RollingNorm
from normcli.jobs.norms.rolling.running import KINDS
from normcli.jobs.norms.rolling.segments import GroupedRows
from normcli.jobs.norms.rolling.state_file import State, read_state, write_state
from normcli.jobs.norms.rolling.time_cells import TimeCells
from normcli.jobs.norms.rolling.trailing import Expanding
from normcli.options import ReadOptions, Request, require
from normcli.options.norms import RollingOptions, RollingSettings
from normcli.scaling.stats.model import Reading
from normcli.storage.locking import locked
from normcli.tables.formats.batch import slot
from normcli.tables.inference import Given, infer_schema
from normcli.tables.schema import Field
from normcli.tables.table import Data, Table, rereadable
from normcli.tables.time_columns import evident_time_columns, time_fields


@contextmanager
def rolling_norm(
    data: Data,
    is_second: bool,
    options: RollingOptions,
    read: ReadOptions,
    progress: Progress | None,
    output: str | None,
) -> Iterator[RollingNorm]:
    """The state is advanced only if the block, which writes the output, ends well."""
    path = options.state
    # A sort writes nothing before its last row, so it can afford to see all the dates first.
    kept = rereadable(data) if options.sort and isinstance(data, Sequence) else nullcontext(data)
    with locked(path) if path else nullcontext(), kept as data:
        state = read_state(path) if path else None
        if state:
            options = replace(options, time=options.time or state.options.time)
            _require_same(options, state.options, str(path))
        reading = state.reading if state else Reading(na=[])
        with open_like_training(
            reading, data, read, progress, is_second_attempt=is_second
        ) as table:
            norm = _started(table, options, state, given_by_training(reading))
            if state:
                _resume(norm, state, str(path))
            resumed, norm.replaced = norm.rows.copy(), output
            yield norm
            if path:
                _save(norm, state, resumed, path)


def _require_same(given: RollingSettings, stored: RollingSettings, path: str) -> None:
    def spelled(options: RollingSettings, keyword: str) -> str:
        value = getattr(options, keyword)
        if keyword == "together":
            value = [",".join(members) for members in value]
        elif isinstance(value, list | tuple):
            value = ",".join(value)
        return option(keyword, value) if value else f"no {option(keyword, value is False or None)}"

    for keyword in vars(stored):
        if (then := spelled(stored, keyword)) != (now := spelled(given, keyword)):
            raise DataError(
                f"{path} was made with {then}, and this run has {now}; give the same options, "
                "or start another state"
            )


def _time_columns(table: Table, options: RollingOptions, given: Given) -> list[int]:
    """The columns that are named as the time, or else the evident ones."""
    if options.time:
        return list(select(options.time, table.names, option("time")))
    keys = table.stored(select(options.by, table.names, option("by")))
    chosen = select(chain(options.columns, *options.together), table.names, None)
    free = [
        at for at in table.stored(range(len(table.names))) if not (at in keys or chosen.get(at))
    ]
    schema = infer_schema(table, given)
    head = table.head([*free, *keys] or [0], schema.style)
    columns = evident_time_columns(head, table.names, schema, free, keys)
    needs_time = option("state") if options.state else option("sort", True)
    require(
        # A day without rows shows no time, and has nothing to sort.
        columns or not (options.state or (options.sort and head.frame.height)),
        f"{needs_time} needs {option('time')}: no column of {table.label} is evidently the time",
    )
    return columns


def _stored_fields(table: Table, options: RollingOptions, state: State) -> dict[int, Field]:
    """A column that has had a value stays what that made it: left alone, or scaled in its unit."""
    scaled, absent, _ = compare(state.scaled, table.names)
    if absent:
        raise DataError(f"{table.label} lacks {listed(absent)}, whose past {options.state} holds")
    fields = dict.fromkeys(compare(state.text, table.names)[0], Field(roles.TEXT))
    for column, levels in zip(match(list(state.flags), table.names), state.flags.values()):
        if column is not None:
            fields[column] = Field(roles.FLAG, levels=levels, is_guess=True)
    named = select(options.columns, table.names, None)
    for column, unit in zip(scaled, map(state.reading.units.get, state.scaled)):
        if unit or not named.get(column):  # a named one may yet come to hold amounts
            fields[column] = Field(unit=unit)
    return fields


def _started(
    table: Table, options: RollingOptions, state: State | None, given: Given
) -> RollingNorm:
    times = _time_columns(table, options, given)
    keys = select(options.by, table.names, option("by"))
    require(
        keys.keys().isdisjoint(times), f"a {option('time')} column cannot be a {option('by')} key"
    )
    is_strict = bool(options.time or options.state or options.sort)
    day_first = state.day_first if state else None
    if options.date_order:
        day_first = options.date_order == "day-first"
    earlier = [group.time for group in state.groups] if state else []
    fields = _stored_fields(table, options, state) if state else {}
    fields |= time_fields(table, times, day_first, earlier, is_strict, options.sort)
    chosen = {
        key: getattr(options, key) for key in ("columns", "exclude", "by", "together", "ignore")
    }
    given = replace(given, fields=fields, time=tuple(times))
    plan = make_plan(table, Request.of(**chosen), given=given)
    options = replace(options, time=options.time or [table.names[column] for column in times])
    cells = TimeCells(plan.schema, table.names, is_strict) if times else None
    return RollingNorm(table, plan, cells, options)


def _resume(norm: RollingNorm, state: State, path: str) -> None:
    names = [norm.table.names[column] for column in norm.columns]
    places = dict(zip(state.scaled, match(state.scaled, names)))
    norm.filled[[at for at in places.values() if at is not None]] = True
    assert norm.time_order
    norm.groups.numbers([group.key for group in state.groups])
    shapes = {(len(group.key), len(group.time)) for group in state.groups}
    is_alike = shapes <= {(len(norm.keys), len(norm.time_order.cells.columns))}
    if not is_alike or len(norm.groups.keys) < len(state.groups):
        raise DataError(f"{path} has other keys or time columns than {norm.table.label}")
    times, ties = [group.time for group in state.groups], [group.ties for group in state.groups]
    norm.time_order.resume(path, times, ties, [group.rows for group in state.groups])
    norm.earlier = {norm.columns[at]: state.range(n) for n, at in places.items() if at is not None}
    rows = np.array([group.rows for group in state.groups], np.intp)
    if isinstance(norm.trailing, Expanding):
        fields = KINDS[state.options.method].FIELDS
        norm.rows = rows
        norm.trailing.summaries = np.zeros((len(rows), len(fields), len(names)))
        for packed, group in zip(norm.trailing.summaries, state.groups):
            for name, summary in group.summaries.items():
                packed[:, places[name]] = [summary[field] for field in fields]
        return
    # Each window is fed in again, at its old place within its blocks, which keeps every bit.
    window = state.options.window or 1
    lengths = np.where(rows > window, window + rows % window, rows)
    norm.rows = np.zeros_like(rows)
    shares = np.cumsum(lengths) * len(names) // (16 * STRIP_CELLS)
    for some in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(shares)) + 1)[: len(rows)]:
        x = np.full((len(names), lengths[some].sum()), np.nan)
        for group, end in zip(some, lengths[some].cumsum()):
            for name, values in state.groups[group].values.items():
                x[places[name], end - len(values) : end] = values
            state.groups[group].values = {}
        norm.advance(GroupedRows(some.repeat(lengths[some]), norm.rows), x)


def _save(norm: RollingNorm, earlier: State | None, resumed: Indices, path: str) -> None:
    """Write the state. `resumed` has the rows that stood for each group's `earlier` ones."""
    table, schema, time_order = norm.table, norm.schema, norm.time_order
    assert time_order
    scaled = {table.names[column]: at for at, column in enumerate(norm.columns) if norm.filled[at]}
    unsettled = (None, roles.EMPTY, *roles.BY_OPTIONS)
    left = [at for at, one in enumerate(schema.fields) if one.reason not in unsettled]
    text = _with_values(table, [column for column in left if column not in schema.time])
    flags = {
        table.names[at]: schema[at].levels for at in schema.having("flag") if schema[at].levels
    }
    orders = [schema[column].day_first for column in schema.time if not schema[column].is_guess]
    reading = reading_of(table, schema, norm.log, {})
    reading.units |= earlier.reading.units if earlier else {}
    state = State(
        options=norm.options,
        reading=reading,
        day_first=next((order for order in orders if order is not None), None),
        scaled=list(scaled),
        text=list(dict.fromkeys([*(earlier.text if earlier else []), *text])),
        flags={name: (levels[0], levels[-1]) for name, levels in flags.items()},
        groups=[],
    )
    rows = norm.rows.copy()
    if earlier and earlier.groups:
        rows[: len(resumed)] += [group.rows for group in earlier.groups] - resumed
    each = enumerate(
        zip(norm.groups.keys, time_order.texts, time_order.ties.tolist(), rows.tolist())
    )
    groups = (
        {"key": key, "time": list(time), "ties": ties, "rows": count, **_past(norm, number, scaled)}
        for number, (key, time, ties, count) in each
    )
    write_state(path, state, groups)


def _with_values(table: Table, columns: list[int]) -> list[str]:
    """The names of those left alone for their values. A typed column may just have had none."""
    if columns and not table.is_text:
        stored = [column for column in columns if column < len(table.first.names)]
        head = table.first.head(stored).frame
        empty = {column for column in stored if head[slot(column)].null_count() == head.height}
        columns = [column for column in columns if column not in empty]
    return [table.names[column] for column in columns]


def _past(norm: RollingNorm, group: int, columns: dict[str, int]) -> dict[str, Any]:
    """The window of a group in each of these columns, or its summary in those with a value."""
    if isinstance(norm.trailing, Expanding):
        fields, packed = KINDS[norm.options.method].FIELDS, norm.trailing.summaries[group]
        lines = {name: packed[:, at].tolist() for name, at in columns.items()}
        return {"summaries": {n: dict(zip(fields, line)) for n, line in lines.items() if line[0]}}
    values = norm.buffers.last(group, norm.rows[group])
    return {"values": {name: values[:, at].tolist() for name, at in columns.items()}}
