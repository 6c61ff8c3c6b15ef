"""Opening new data so that it is read as the training data was."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

from normcli.columns.names import list_name, match
from normcli.columns.roles import LEFT_OUT
from normcli.errors import Progress
from normcli.jobs.applying.predictions import lists_for
from normcli.options import ReadOptions
from normcli.scaling.stats.model import Reading
from normcli.scaling.stats.transform import Transform
from normcli.tables.cells.marks import TRAINING, MarkEvidence
from normcli.tables.forgotten_flags import recalling_layout
from normcli.tables.inference import Given, infer_schema
from normcli.tables.list_columns import NO_LISTS, WantedLists
from normcli.tables.schema import Field, Schema
from normcli.tables.table import Data, Table


def open_table(
    transform: Transform,
    data: Data,
    options: ReadOptions,
    progress: Progress | None = None,
    *,
    scaled: bool = False,
    as_: Sequence[tuple[str, str]] = (),
    is_second_attempt: bool = False,
) -> AbstractContextManager[Table]:
    """New data, read with the training data's missing markers and lists."""
    lists = lists_for(transform.lists, as_)
    singles = [name for name in transform.names if list_name(name) not in transform.lists]
    marks = transform.indicators.values() if scaled else ()
    for name, category in transform.encoded.items():
        singles += category.output_names(name) if scaled else [name]
    expected = [name for name, _ in as_] or [*transform.by, *singles, *lists, *marks]
    return open_like_training(
        transform.reading, data, options, progress, scaled, lists, is_second_attempt, expected
    )


@contextmanager
def open_like_training(
    reading: Reading,
    data: Data,
    options: ReadOptions,
    progress: Progress | None,
    scaled: bool = False,
    lists: WantedLists = NO_LISTS,
    is_second_attempt: bool = False,
    expected: Sequence[str] = (),
) -> Iterator[Table]:
    """A table whose missing markers include those of training, unless its values are `scaled`."""
    if not scaled:  # among scaled values, a marker such as -1 is an ordinary number
        options = replace(options, na=[*reading.na, *options.na])
    more: Any = {"progress": progress, "lists": lists, "is_second_attempt": is_second_attempt}
    with (
        recalling_layout(reading.flags, data, options, scaled),
        Table(data, options, live=True, expected=expected, **more) as table,
    ):
        yield table


def given_by_training(reading: Reading) -> Given:
    """What the training data has settled about the way in which numbers are written."""
    marks = MarkEvidence(doubtful=TRAINING if reading.doubtful_points else None)
    return Given(style=reading.style, marks=marks)


def trained_schema(
    reading: Reading, table: Table, found: Mapping[str, int], scaled: bool
) -> Schema:
    """The schema that a stats file gives a table, in which its fitted columns have been `found`."""
    fields = dict.fromkeys(range(len(table.names)), Field(LEFT_OUT))
    fields |= dict.fromkeys(found.values(), Field())
    for name, unit in {} if scaled else reading.units.items():
        fields |= {found[name]: Field(unit=unit, type="text")} if name in found else {}
    for column, kind in zip(match(list(reading.types), table.names), reading.types.values()):
        fields |= {} if column is None else {column: replace(fields[column], type=kind)}
    return infer_schema(table, replace(given_by_training(reading), fields=fields, is_trained=True))
