"""A Polars frame as batches."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import polars as pl

from normcli.arrays import TILE_CELLS, Columns
from normcli.batching import gather
from normcli.columns.roles import CATEGORY
from normcli.errors import Place
from normcli.limits import SIZES
from normcli.tables.formats.batch import Batch, Kind, slot
from normcli.tables.formats.reader import Loaded, Loader, Reader, batch_bytes
from normcli.threads import thread_count

Frame = pl.DataFrame | pl.LazyFrame
_KINDS: dict[type, Kind] = {
    pl.String: "text", pl.Categorical: "text", pl.Enum: "text", pl.Boolean: "boolean",
    pl.Date: "time", pl.Datetime: "time",
}  # fmt: skip


def kind_of(dtype: pl.DataType) -> Kind:
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        return "vector"
    if isinstance(dtype, pl.Struct) and _holds_floats(dtype):
        return "struct"
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "float"
    return _KINDS.get(type(dtype), "other")


def _holds_floats(dtype: Any) -> bool:
    if isinstance(dtype, pl.Struct):
        return any(_holds_floats(field.dtype) for field in dtype.fields)
    return _holds_floats(dtype.inner) if dtype.is_nested() else bool(dtype.is_float())


class StandInFrame(pl.DataFrame):
    """A frame made of another kind of table, with what that declared, and what to call it."""

    label: str
    has_rows: bool  # whether a message names the row too
    declared: Mapping[int, str]
    order_of: Callable[[int], Sequence[str]] | None = (
        None  # gives the levels that a column declares
    )

    @classmethod
    def of(
        cls, columns: dict[str, Any], label: str, has_rows: bool, declared: Mapping[int, str] = {}
    ) -> Self:
        frame = cls(columns)
        frame.label, frame.has_rows, frame.declared = label, has_rows, declared
        return frame


class FrameReader(Reader):
    label, _has_rows = "the frame", True

    def __init__(self, frame: Frame) -> None:
        self._frame, self._is_lazy = frame, isinstance(frame, pl.LazyFrame)
        declared: Mapping[int, str] = {}
        if isinstance(frame, StandInFrame):
            self.label, self._has_rows, declared = frame.label, frame.has_rows, frame.declared
        schema = frame.collect_schema()
        self.names, self.dtypes = schema.names(), schema.dtypes()
        self.kinds = [kind_of(dtype) for dtype in self.dtypes]
        categories = (at for at, one in enumerate(self.dtypes) if one in (pl.Categorical, pl.Enum))
        self.declared = dict.fromkeys(categories, CATEGORY) | dict(declared)
        self._decimals = {at for at, dtype in enumerate(self.dtypes) if dtype.is_decimal()}

    def _place(self, row: int) -> Place:
        return Place(self.label, row + 1 if self._has_rows else None, "row")

    def _loaded(self, frame: pl.DataFrame, first: int, decimals: Collection[str] = ()) -> Loaded:
        batch = Batch(frame, lambda row: self._place(first + row))
        # Through text, a decimal becomes the nearest float, as it would from a CSV.
        return Loaded(
            batch.with_columns(frame[name].cast(pl.String).cast(pl.Float64) for name in decimals)
        )

    def _query(self, slots: dict[int, str]) -> pl.LazyFrame:
        return self._frame.lazy().select(pl.nth(c).alias(name) for c, name in slots.items())

    def _columns(self, slots: dict[int, str], rows: int | None = None) -> pl.DataFrame:
        """Some columns under their slots, with all their rows or the first so many."""
        if isinstance(self._frame, pl.LazyFrame):
            return self._query(slots).slice(0, rows).collect()
        frame = pl.DataFrame({name: self._frame.to_series(at) for at, name in slots.items()})
        return frame if rows is None else frame.head(rows)

    def head(self, columns: Sequence[int]) -> Batch:
        return self._loaded(self._columns({c: slot(c) for c in columns}, SIZES.head_rows), 0).batch

    def declared_order(self, column: int) -> Sequence[str]:
        if isinstance(self._frame, StandInFrame) and self._frame.order_of:
            return self._frame.order_of(column)
        dtype = self.dtypes[column]
        return dtype.categories.to_list() if isinstance(dtype, pl.Enum) else ()

    def in_memory(self, columns: Sequence[int]) -> Columns | None:
        if isinstance(self._frame, pl.LazyFrame):
            return None
        series = list(map(self._frame.to_series, columns))
        if all(
            one.dtype == pl.Float64 and one.n_chunks() == 1 and not one.has_nulls()
            for one in series
        ):
            return [one.to_numpy() for one in series]
        return None

    def loaders(self, slots: dict[int, str], numeric: set[int]) -> Iterator[Loader]:
        limit, first = batch_bytes(len(slots)), 0
        decimals = [slots[column] for column in numeric & self._decimals]
        for frame in self._frames(slots, limit):
            memory = max(int(frame.estimated_size()), 8 * frame.height * frame.width, 1)
            step = max(1, frame.height * limit // memory)
            # These rows are in memory already, and long columns take fewer calls.
            long = min(TILE_CELLS, -(-frame.height // thread_count()))
            for rows in frame.iter_slices(
                max(step, min(long, 8 * step) if self._is_lazy else long)
            ):
                yield Loader(partial(self._loaded, rows, first, decimals), min(memory, limit))
                first += rows.height
        if not first:
            yield Loader(partial(self._loaded, self._columns(slots, 0), 0), 0)

    def _frames(self, slots: dict[int, str], least_bytes: int) -> Iterable[pl.DataFrame]:
        """All the rows: a query's in the pieces that it makes, of which small ones are joined."""
        if not self._is_lazy:
            return [self._columns(slots)]
        pieces = self._query(slots).collect_batches()
        return map(
            pl.concat, gather(pieces, lambda piece: int(piece.estimated_size()), least_bytes)
        )
