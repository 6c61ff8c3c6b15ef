"""A Polars frame as batches."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any, Self

import polars as pl

from normcli.errors import Place
from normcli.formats.batch import Batch, Kind, slot
from normcli.formats.reader import Loader, Reader, batch_bytes
from normcli.limits import SIZES

Frame = pl.DataFrame | pl.LazyFrame


def _kind_of(dtype: pl.DataType) -> Kind:
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        return "vector"
    return "number" if dtype.is_numeric() else "text" if dtype == pl.String else "other"


class StandInFrame(pl.DataFrame):
    """A frame made of an array or a dict, so that messages speak of what the user passed."""

    label: str
    has_rows: bool  # whether a message names the row too

    @classmethod
    def of(cls, columns: dict[str, Any], label: str, has_rows: bool) -> Self:
        frame = cls(columns)
        frame.label, frame.has_rows = label, has_rows
        return frame


class FrameReader(Reader):
    label, _has_rows = "the frame", True

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        if isinstance(frame, StandInFrame):
            self.label, self._has_rows = frame.label, frame.has_rows
        schema = frame.collect_schema()
        self.names, self.dtypes = schema.names(), schema.dtypes()
        self.kinds = [_kind_of(dtype) for dtype in self.dtypes]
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
