"""List columns as runs of ordinary columns, one for each position, such as `action[3]`.

A nested list holds several vectors in a row. That row is then repeated, once for each of them, and
masks in the frame tell which cells are only padding.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from normcli.arrays import Indices
from normcli.columns.names import Names, list_name, position_names, select
from normcli.errors import PLACE, DataError, Place, UsageError, counted, option, quoted
from normcli.formats.batch import Batch, slot
from normcli.formats.list_cells import (
    flattened,
    item_type,
    list_depth,
    list_sizes,
    vectors_of,
    with_items,
)
from normcli.formats.reader import Reader

# Selectors of lists, each with the length of its vectors, or None where the first rows tell it.
WantedLists = Mapping[str, int | None]
NO_LISTS: WantedLists = {}
Files = Callable[[], Iterator[Reader]]  # opens each file of a table that can be opened again
_REPEATS = "repeats"  # the mask of the rows that repeat the one before


class ListColumn(NamedTuple):
    """A list column of a table, and the columns that its positions become."""

    name: str
    column: int
    positions: range
    is_nested: bool

    @property
    def padding(self) -> str:
        """The name of the mask of the rows in which its positions have no cell."""
        return f"padding{self.column}" if self.is_nested else _REPEATS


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
        loader.load().frame[name]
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


class ListColumns:
    """The lists of one table that are unfolded. Their positions follow all its other columns."""

    def __init__(self, lists: Sequence[ListColumn] = ()) -> None:
        self.by_column = {one.column: one for one in lists}
        self.by_position = {at: one for one in lists for at in one.positions}
        self.nested = [one.column for one in lists if one.is_nested]  # they decide a pass's rows
        self.lengths = {one.name: len(one.positions) for one in lists}
        self.names = [name for pair in self.lengths.items() for name in position_names(*pair)]

    @classmethod
    def of(cls, reader: Reader, wanted: WantedLists, start: int, files: Files) -> Self:
        """Those of a table's first file that are wanted, with positions numbered from `start`."""
        if not (wanted and (pl.Null in reader.dtypes or any(map(list_depth, reader.dtypes)))):
            return cls()
        names = Names(reader.names)
        lengths = {at: n for one, n in wanted.items() for at in _selected(reader, names, one)}
        untyped = (at for at, dtype in enumerate(reader.dtypes) if dtype == pl.Null)
        lengths |= {at: n for at in untyped if (n := wanted.get(reader.names[at]))}
        lists = []
        for at in sorted(lengths):
            length = lengths[at] or _first_length(reader, at, files)
            positions = range(start, start := start + length)
            lists.append(
                ListColumn(reader.names[at], at, positions, list_depth(reader.dtypes[at]) > 1)
            )
        return cls(lists)

    def source(self, column: int) -> int:
        """The list that holds a position, or any other column itself."""
        return self.by_position[column].column if column in self.by_position else column

    def chosen_by(self, selectors: Iterable[str], names: Sequence[str]) -> set[int]:
        """The lists that some selectors pick, whole or in part. A bare `*` picks none."""
        pieces = ([p for p in selector.split(",") if p.strip() != "*"] for selector in selectors)
        return set(map(self.source, select(map(",".join, filter(None, pieces)), names, None)))

    def require_one_per_row(self, columns: Iterable[int], keyword: str) -> None:
        """Refuse an option that needs one value in each row, for a position of a nested list."""
        for one in filter(None, map(self.by_position.get, columns)):
            if one.is_nested:
                raise UsageError(
                    f"{option(keyword)} needs one value in each row, and the nested list "
                    f"{quoted(one.name)} has several"
                )

    def unfold(self, batch: Batch, columns: Collection[int]) -> Batch:
        """A batch that also has those of the `columns` that are positions."""
        asked = {*map(self.source, self.by_position.keys() & columns), *self.nested}
        lists = [self.by_column[at] for at in sorted(asked) if slot(at) in batch.frame]
        if not lists:
            return batch
        vectors = {one: _Vectors.of(one, batch) for one in lists}
        heights = np.max([own.counts for own in vectors.values()], axis=0).clip(1)
        starts, rows = heights.cumsum() - heights, np.arange(len(heights)).repeat(heights)
        kept = [cells for cells in batch.frame if not cells.dtype.is_nested()]
        if is_padded := any(one.is_nested for one in lists):
            steps = np.arange(len(rows)) - starts[rows]
            kept = [*(cells.gather(rows) for cells in kept), pl.Series(_REPEATS, steps > 0)]
        for one, own in vectors.items():
            numbers = (own.counts.cumsum() - own.counts)[rows]
            if one.is_nested:
                kept.append(pl.Series(one.padding, is_beyond := steps >= own.counts[rows]))
                numbers = np.where(is_beyond, -1, numbers + steps)
            kept += own.columns(one, [at for at in one.positions if at in columns], numbers)
        # Other nested columns may be large, so they are never repeated.
        kept += [] if is_padded else [cells for cells in batch.frame if cells.dtype.is_nested()]
        place = batch.place
        return replace(
            batch, frame=pl.DataFrame(kept), place=lambda row: place(int(rows[row])), folded=batch
        )

    def _padding(self, column: int) -> str:
        return self.by_position[column].padding if column in self.by_position else _REPEATS

    def blank_padding(self, frame: pl.DataFrame, columns: Iterable[int]) -> pl.DataFrame:
        """The frame with gaps where these columns only repeat a cell."""
        if _REPEATS not in frame:
            return frame
        repeated = (slot(at) for at in columns if self._padding(at) == _REPEATS)
        return frame.with_columns(pl.when(~pl.col(_REPEATS)).then(name) for name in repeated)

    def count_padding(self, frame: pl.DataFrame, columns: Sequence[int]) -> Indices:
        """How many of a frame's rows are padding in each column, and last in a plain one."""
        if _REPEATS not in frame:
            return np.zeros(len(columns) + 1, np.intp)
        masks = [*map(self._padding, columns), _REPEATS]
        counts = {name: frame[name].sum() for name in set(masks)}
        return np.array([counts[name] for name in masks])

    def fold(self, one: ListColumn, batch: Batch, cells: Sequence[pl.Series]) -> pl.Series:
        """The list column of an unfolded batch, with these `cells` at its positions."""
        assert batch.folded
        lists, rows = batch.folded.frame[slot(one.column)], np.arange(batch.frame.height)
        if not list_depth(lists.dtype):  # it is all null
            return lists
        if one.padding in batch.frame:
            rows = rows[~batch.frame[one.padding].to_numpy()]
        rows = rows[vectors_of(lists)[0].is_not_null().to_numpy()]
        places = np.add.outer(rows, np.arange(len(cells)) * batch.frame.height).astype(np.uint32)
        return with_items(lists, pl.concat(cells, rechunk=True).gather(places.ravel()))


def input_rows(frame: pl.DataFrame) -> Indices:
    """For each row of a batch's frame, the number of the row of the input that it came from."""
    return (
        (~frame[_REPEATS].to_numpy()).cumsum() - 1 if _REPEATS in frame else np.arange(len(frame))
    )


def without_repeats(frame: pl.DataFrame, cells: pl.Series) -> pl.Series:
    """The cells of a plain column of a batch's frame, one for each row of the input."""
    return cells.filter(~frame[_REPEATS]) if _REPEATS in frame else cells


class _Vectors(NamedTuple):
    """The innermost lists of one column of a batch."""

    items: pl.Series  # end to end
    is_present: Indices  # for each vector, and 0 for a null one
    counts: Indices  # of the vectors in each row

    @classmethod
    def of(cls, one: ListColumn, batch: Batch) -> Self:
        lists, length = batch.frame[slot(one.column)], len(one.positions)
        if lists.null_count() == len(lists):  # such a file may give the column any type
            counts = np.full(len(lists), int(not one.is_nested))
            return cls(pl.Series(dtype=pl.Float64), np.zeros(counts.sum(), np.intp), counts)
        if not list_depth(lists.dtype) or one.is_nested != (list_depth(lists.dtype) > 1):
            problem = f"has the type {lists.dtype}, unlike the lists of the first file"
            raise DataError(f"{PLACE}: column {quoted(one.name)} {problem}", place=batch.place(0))
        vectors, counts = vectors_of(lists)
        sizes, is_present = list_sizes(vectors), vectors.is_not_null().to_numpy().astype(np.intp)
        for odd in np.flatnonzero(sizes != length * is_present)[:1]:
            raise DataError(
                f"{PLACE}, column {quoted(one.name)}: this list has "
                f"{counted(sizes[odd], 'value')}, where {length:,} are expected; "
                "give all lists one length, or store a null",
                place=batch.place(int(counts.cumsum().searchsorted(odd, "right"))),
            )
        return cls(flattened(vectors), is_present, counts)

    def columns(self, one: ListColumn, positions: list[int], numbers: Indices) -> list[pl.Series]:
        """The cells at some positions of the vectors with these `numbers`. -1 stands for none."""
        items, height, is_present = self.items, len(numbers), np.append(self.is_present, 0)
        firsts = (is_present.cumsum() - 1)[numbers] * len(one.positions)
        places = np.add.outer(np.array(positions, int) - one.positions.start, firsts).astype(
            np.uint32
        )
        if not (has_cells := is_present[numbers] > 0).all():
            places[:, ~has_cells], items = len(items), items.extend_constant(None, 1).rechunk()
        every = items.gather(places.ravel())
        return [every.slice(n * height, height).alias(slot(at)) for n, at in enumerate(positions)]
