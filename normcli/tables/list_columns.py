"""The list columns of a table: which are scaled by position, and their values as matrices."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normcli.arrays import Columns, Floats, Indices
from normcli.columns.lists import ListColumn, ListColumns
from normcli.columns.names import Names, list_name, require_few_columns
from normcli.columns.styles import marker_values
from normcli.errors import PLACE, DataError, Place, counted, quoted
from normcli.scaling.blocks.invalid import Origin
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.formats.list_cells import (
    flattened,
    item_type,
    list_depth,
    list_sizes,
    vectors_of,
)
from normcli.tables.formats.reader import Reader

# Selectors of lists, each with the length of its vectors, or None where the first rows tell it.
WantedLists = Mapping[str, int | None]
NO_LISTS: WantedLists = {}
Files = Callable[[], Iterator[Reader]]  # opens each file of a table that can be opened again


def _lengths(lists: pl.Series) -> Indices:
    """The lengths of the vectors that are not null."""
    vectors = vectors_of(lists)[0]
    if isinstance(vectors.dtype, pl.Array):
        return np.array([vectors.dtype.size])
    return list_sizes(vectors.drop_nulls()) if list_depth(vectors.dtype) else np.zeros(0, np.intp)


def holds_vectors(reader: Reader, column: int) -> bool:
    """Whether a column's first rows are lists of floats of one length, as measurements are."""
    dtype = reader.dtypes[column]
    if not (list_depth(dtype) and item_type(dtype).is_float()):
        return False
    lengths = _lengths(reader.head([column]).frame[slot(column)])
    return bool(len(lengths)) and lengths.min() == lengths.max() > 0


def _selected(reader: Reader, names: Names, selector: str) -> Iterator[int]:
    """The lists that a selector names, whole or by a position, and the vectors that it matches."""
    for piece in [selector] if names.find(selector) is not None else selector.split(","):
        named = names.find(piece)
        if (named := names.find(list_name(piece)) if named is None else named) is not None:
            yield from [named] if list_depth(reader.dtypes[named]) else []
        elif piece.strip() != "*":  # which stands for the usual choice
            matches = (at for at, name in enumerate(names) if fnmatchcase(name, piece.strip()))
            yield from (at for at in matches if holds_vectors(reader, at))


def _first_length(reader: Reader, column: int, files: Files) -> int:
    """The length of the first vector that has values. It may lie beyond the first rows."""
    name = reader.names[column]
    later = (
        loader.load().batch.frame[name]
        for file in files()
        if name in file.names
        for loader in file.loaders({file.names.index(name): name}, set())
    )
    for lists in chain([reader.head([column]).frame[slot(column)]], later):
        for length in filter(None, _lengths(lists)):
            return int(length)
    raise DataError(
        f"{PLACE}: the list column {quoted(name)} is empty as far as it can be read ahead, so its "
        "length is unknown; start with rows that have values",
        place=Place(reader.label),
    )


def find_lists(reader: Reader, wanted: WantedLists, start: int, files: Files) -> ListColumns:
    """The lists of a table's first file that are wanted, with positions numbered from `start`."""
    if not (wanted and (pl.Null in reader.dtypes or any(map(list_depth, reader.dtypes)))):
        return ListColumns()
    names = Names(reader.names)
    lengths = {at: n for one, n in wanted.items() for at in _selected(reader, names, one)}
    untyped = (at for at, dtype in enumerate(reader.dtypes) if dtype == pl.Null)
    lengths |= {at: n for at in untyped if (n := wanted.get(reader.names[at]))}
    lists = []
    for at in sorted(lengths):
        positions = range(start, start + (lengths[at] or _first_length(reader, at, files)))
        lists.append(ListColumn(reader.names[at], at, positions, list_depth(reader.dtypes[at]) > 1))
        start = positions.stop
        require_few_columns(start, Place(reader.label))
    return ListColumns(lists)


class Vectors(NamedTuple):
    """The innermost lists of one column of a batch, as a block."""

    column: ListColumn
    lists: pl.Series  # the column as it was read
    items: pl.Series  # end to end
    is_present: NDArray[np.bool_]  # for each vector
    counts: Indices  # of the vectors in each row
    values: Any  # a row of floats for each vector, with NaN for what is null
    origin: Origin

    @classmethod
    def of(cls, one: ListColumn, batch: Batch) -> Self:
        lists, length = batch.frame[slot(one.column)], len(one.positions)
        items, counts = pl.Series(dtype=pl.Float64), np.full(len(lists), int(not one.is_nested))
        is_present = np.zeros(counts.sum(), bool)
        # A file in which the column is all null may give it any type.
        if lists.count() or list_depth(lists.dtype) == 1 + one.is_nested:
            vectors, counts = _checked_vectors(one, lists, batch)
            items, is_present = flattened(vectors), vectors.is_not_null().to_numpy()
        floats = items if items.dtype == pl.Float32 else items.cast(pl.Float64)
        values = floats.to_numpy().reshape(-1, length)
        if len(values) < len(is_present):
            present, values = values, np.full((len(is_present), length), np.nan, values.dtype)
            values[is_present] = present
        origin = Origin(
            lambda vector: batch.place(int(counts.cumsum().searchsorted(vector, "right"))),
            lambda column, vector: values.item(vector, column - one.positions.start),
            batch.file_number,
        )
        return cls(one, lists, items, is_present, counts, values, origin)

    @property
    def rows(self) -> Indices:
        """The row of each vector."""
        return np.arange(len(self.counts)).repeat(self.counts)

    def cells(self, position: int) -> pl.Series:
        """One position of a list that is not nested, as a column of the items' own type."""
        positions = self.column.positions
        places = (self.is_present.cumsum() - 1) * len(positions) + position - positions.start
        return self.items.gather(pl.Series(places).set(pl.Series(~self.is_present), None)).alias(
            slot(position)
        )


def _checked_vectors(one: ListColumn, lists: pl.Series, batch: Batch) -> tuple[pl.Series, Indices]:
    """The `vectors_of` a column, which must all have the expected length."""
    if not list_depth(lists.dtype) or one.is_nested != (list_depth(lists.dtype) > 1):
        problem = f"has the type {lists.dtype}, unlike the lists of the first file"
        raise DataError(f"{PLACE}: column {quoted(one.name)} {problem}", place=batch.place(0))
    vectors, counts = vectors_of(lists)
    sizes, length = list_sizes(vectors), len(one.positions)
    if len(odd := np.flatnonzero(sizes != length * vectors.is_not_null().to_numpy())):
        raise DataError(
            f"{PLACE}, column {quoted(one.name)}: this list has {counted(sizes[odd[0]], 'value')}, "
            f"where {length:,} are expected; give all lists one length, or store a null",
            place=batch.place(int(counts.cumsum().searchsorted(odd[0], "right"))),
        )
    return vectors, counts


def with_positions(batch: Batch, lists: ListColumns, columns: Iterable[int]) -> Batch:
    """A batch in which the positions among these columns are columns too, as keys need to be."""
    positions = lists.by_position.keys() & columns
    return batch.with_columns(
        Vectors.of(lists.by_position[at], batch).cells(at) for at in positions
    )


class Numbers(NamedTuple):
    """Some numeric columns of a batch as equally long lines, to be summarised.

    A row of the batch gives one row here, or one for each of its vectors in a nested list. A column
    that has fewer values is padded with gaps.
    """

    batch: Batch
    values: Columns
    rows: Any  # picks the batch's row for each of these
    padding: Any  # how many gaps are that: in each column, and last in a plain one
    weights: Floats | None = None  # of the batch's rows

    @classmethod
    def of(
        cls, lists: ListColumns, batch: Batch, columns: Sequence[int], na: Sequence[str]
    ) -> Self:
        plain, owners = lists.split(columns)
        if not owners:
            return cls(batch, batch.floats(columns), slice(None), 0)
        every = [Vectors.of(one, batch) for one in owners]
        heights = np.max([vectors.counts for vectors in every], axis=0).clip(1)
        starts, numbers = heights.cumsum() - heights, np.array(columns)
        shape = int(heights.sum()), len(columns)
        padding = np.full(len(columns) + 1, shape[0] - len(heights))
        blocks = [
            _without_markers(vectors.values, marker_values(na, batch.style)) for vectors in every
        ]
        values = (
            blocks[0]
            if blocks[0].shape == shape and not plain and len(every) == 1
            else np.full(shape, np.nan)
        )
        for vectors, block in zip(every, blocks):
            positions = vectors.column.positions
            lines = np.flatnonzero((numbers >= positions.start) & (numbers < positions.stop))
            padding[lines] = shape[0] - len(block)
            if values is not block:
                shifts = (starts - (vectors.counts.cumsum() - vectors.counts)).repeat(
                    vectors.counts
                )
                rows = np.arange(len(block)) + shifts
                values[np.ix_(rows, lines)] = block[:, numbers[lines] - positions.start]
        for line in np.flatnonzero(np.isin(numbers, plain)).tolist():
            values[starts, line] = batch.values(columns[line])
        return cls(batch, values.T, np.arange(len(heights)).repeat(heights), padding)

    def origin(self, columns: Sequence[int]) -> Origin:
        """That of the values, whose lines are these columns."""
        if isinstance(self.rows, slice):
            return self.batch.origin
        return Origin(
            lambda row: self.batch.place(int(self.rows[row])),
            lambda column, row: float(self.values[columns.index(column)][row]),
            self.batch.file_number,
        )


def _without_markers(values: Any, markers: Sequence[float]) -> Any:
    for marker in markers:  # rounded to the values' own type
        with np.errstate(over="ignore"):
            values = np.where(values == marker, np.nan, values)
    return values
