"""A Polars frame as batches."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import polars as pl

from normcli.columns.roles import CATEGORY
from normcli.errors import Place
from normcli.formats.batch import Batch, Kind, slot
from normcli.formats.reader import Loader, Reader, batch_bytes
from normcli.limits import SIZES

Frame = pl.DataFrame | pl.LazyFrame
_KINDS: dict[type, Kind] = {
    pl.String: "text", pl.Categorical: "text", pl.Enum: "text", pl.Boolean: "boolean",
    pl.Date: "time", pl.Datetime: "time",
}  # fmt: skip


def _kind_of(dtype: pl.DataType) -> Kind:
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        return "vector"
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "float"
    return _KINDS.get(type(dtype), "other")


class StandInFrame(pl.DataFrame):
    """A frame made of another kind of table, with what that declared, and what to call it."""

    label: str
    has_rows: bool  # whether a message names the row too
    declared: Mapping[int, str]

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
        self._frame = frame
        declared: Mapping[int, str] = {}
        if isinstance(frame, StandInFrame):
            self.label, self._has_rows, declared = frame.label, frame.has_rows, frame.declared
        schema = frame.collect_schema()
        self.names, self.dtypes = schema.names(), schema.dtypes()
        self.kinds = [_kind_of(dtype) for dtype in self.dtypes]
        categories = (at for at, one in enumerate(self.dtypes) if one in (pl.Categorical, pl.Enum))
        self.declared = dict.fromkeys(categories, CATEGORY) | dict(declared)
        self._decimals = {at for at, dtype in enumerate(self.dtypes) if dtype.is_decimal()}

    def _place(self, row: int) -> Place:
        return Place(self.label, row + 1 if self._has_rows else None, "row")

    def _batch(self, frame: pl.DataFrame, first: int, decimals: Collection[str] = ()) -> Batch:
        batch = Batch(frame, lambda row: self._place(first + row))
        # Through text, a decimal becomes the nearest float, as it would from a CSV.
        batch.put(frame[name].cast(pl.String).cast(pl.Float64) for name in decimals)
        return batch

    def _select(self, slots: dict[int, str]) -> pl.LazyFrame:
        return self._frame.lazy().select(pl.nth(c).alias(name) for c, name in slots.items())

    def head(self, columns: Sequence[int]) -> Batch:
        return self._batch(
            self._select({c: slot(c) for c in columns}).head(SIZES.head_rows).collect(), 0
        )

    def loaders(self, slots: dict[int, str], numeric: set[int]) -> Iterator[Loader]:
        query, limit, first = self._select(slots), batch_bytes(len(slots)), 0
        frames: Iterator[pl.DataFrame]
        if isinstance(self._frame, pl.LazyFrame):
            frames = iter(query.collect_batches(chunk_size=max(1, limit // (16 * len(slots)))))
        else:
            frames = iter([query.collect()])
        decimals = [slots[column] for column in numeric & self._decimals]
        for frame in frames:
            memory = max(int(frame.estimated_size()), 8 * frame.height * frame.width, 1)
            for rows in frame.iter_slices(max(1, frame.height * limit // memory)):
                yield Loader(partial(self._batch, rows, first, decimals), min(memory, limit))
                first += rows.height
        if not first:
            yield Loader(partial(self._batch, pl.DataFrame(schema=query.collect_schema()), 0), 0)
