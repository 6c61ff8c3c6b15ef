"""Opening new data so that it is read as the training data was."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from normcli.applying.predictions import lists_for
from normcli.columns.marks import TRAINING, MarkEvidence
from normcli.columns.names import match
from normcli.options import ReadOptions
from normcli.stats.model import Reading, StatsFile
from normcli.tables.forgotten_flags import recalling_layout
from normcli.tables.list_columns import NO_LISTS, WantedLists
from normcli.tables.table import Data, Progress, Table


def open_table(
    stats: StatsFile,
    data: Data,
    options: ReadOptions,
    progress: Progress | None = None,
    *,
    scaled: bool = False,
    as_: Sequence[tuple[str, str]] = (),
) -> AbstractContextManager[Table]:
    """New data, read with the training data's missing markers, number style, units and lists."""
    names = [*stats.by, *stats.numeric] if stats.reading.units else []
    lists = lists_for(stats, as_)
    return open_like_training(stats.reading, names, data, options, progress, scaled, lists)


@contextmanager
def open_like_training(
    reading: Reading,
    names: list[str],
    data: Data,
    options: ReadOptions,
    progress: Progress | None,
    scaled: bool = False,
    lists: WantedLists = NO_LISTS,
) -> Iterator[Table]:
    """`names` are the columns that will be looked for. Those with a unit may hold amounts."""
    if not scaled:  # among scaled values, a marker such as -1 is an ordinary number
        options = replace(options, na=[*reading.na, *options.na])
    marks = MarkEvidence(doubtful=TRAINING if reading.doubtful_points else None)
    with (
        recalling_layout(reading.flags, data, options, scaled),
        Table(
            data,
            options,
            style=reading.style,
            marks=marks,
            live=True,
            progress=progress,
            lists=lists,
        ) as table,
    ):
        units = {} if scaled else reading.units
        found = zip(names, match(names, table.names))
        held = {at: units[name] for name, at in found if name in units and at is not None}
        table.expect_amounts(held, trained=True)
        yield table
