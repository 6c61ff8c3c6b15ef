"""The types of the columns that a fit leaves alone, for every later output to give them too."""

from collections.abc import Collection

import polars as pl

from normcli.columns.styles import ColumnType, NumberStyle
from normcli.tables.cells.column_types import TypeFinder, type_of_dtype
from normcli.tables.formats.batch import slot
from normcli.tables.table import Table


def untouched_types(
    table: Table, style: NumberStyle, scaled: Collection[str], keys: Collection[int]
) -> dict[str, ColumnType]:
    """By name, the type of each column that is not `scaled`. In text, the first rows tell it."""
    first, finder = table.first, TypeFinder({}, {slot(column) for column in keys})
    columns = {
        column: name for column, name in enumerate(table.outline.names) if name not in scaled
    }
    stored = [column for column in columns if column < len(first.names)]
    from_folders = {
        slot(column): [source.partitions.get(name) for source in table.sources]
        for column, name in columns.items()
        if column >= len(first.names)
    }
    if from_folders:
        finder.add(pl.DataFrame(from_folders), style, last=True)
    if first.is_text and stored:
        finder.add(first.head(stored).frame[list(map(slot, stored))], style, last=True)
    declared = {
        slot(column): type_of_dtype(first.dtypes[column]) for column in stored if first.dtypes
    }
    types = declared | finder.types()
    return {name: kind for column, name in columns.items() if (kind := types.get(slot(column)))}
