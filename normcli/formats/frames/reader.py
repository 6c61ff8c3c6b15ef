"""A Polars frame as batches."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

import polars as pl

from normcli.formats.batch import Batch, Kind, slot
from normcli.formats.reader import HEAD_ROWS, Loader, Reader

_BATCH_CELLS = 1 << 20
Frame = pl.DataFrame | pl.LazyFrame


def _kind_of(dtype: pl.DataType) -> Kind:
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        return "vector"
    return "number" if dtype.is_numeric() else "text" if dtype == pl.String else "other"


class FrameReader(Reader):
    label = "the frame"

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        schema = frame.collect_schema()
        self.names = schema.names()
        self.kinds = [_kind_of(dtype) for dtype in schema.dtypes()]

    def _batch(self, frame: pl.DataFrame, first: int, numeric: Collection[str] = ()) -> Batch:
        batch = Batch(frame, lambda row: f"{self.label}, row {first + row + 1}")
        # Through text, a decimal becomes the nearest float, as it would from a CSV.
        decimals = [frame[name] for name in numeric if frame[name].dtype.is_decimal()]
        batch.put(column.cast(pl.String).cast(pl.Float64) for column in decimals)
        return batch

    def _select(self, slots: dict[int, str]) -> pl.LazyFrame:
        return self._frame.lazy().select(pl.nth(c).alias(name) for c, name in slots.items())

    def head(self, columns: Sequence[int]) -> Batch:
        return self._batch(self._select({c: slot(c) for c in columns}).head(HEAD_ROWS).collect(), 0)

    def loaders(self, slots: dict[int, str], numeric: set[int]) -> Iterator[Loader]:
        query, rows, first = self._select(slots), max(512, _BATCH_CELLS // len(slots)), 0
        frames: Iterator[pl.DataFrame]
        if isinstance(self._frame, pl.LazyFrame):
            frames = iter(query.collect_batches(chunk_size=rows))
        else:
            frames = query.collect().iter_slices(rows)
        for frame in frames:
            yield partial(self._batch, frame, first, [slots[column] for column in numeric])
            first += frame.height
        if not first:
            yield partial(self._batch, pl.DataFrame(schema=query.collect_schema()), 0)
