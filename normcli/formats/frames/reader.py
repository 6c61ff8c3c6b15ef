"""A Polars frame as batches."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

import polars as pl

from normcli.formats.batch import Batch, Kind, slot
from normcli.formats.reader import HEAD_ROWS, Loader, Reader, batch_bytes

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
        self.names, self.dtypes = schema.names(), schema.dtypes()
        self.kinds = [_kind_of(dtype) for dtype in self.dtypes]
        self._decimals = {at for at, dtype in enumerate(self.dtypes) if dtype.is_decimal()}

    def _batch(self, frame: pl.DataFrame, first: int, decimals: Collection[str] = ()) -> Batch:
        batch = Batch(frame, lambda row: f"{self.label}, row {first + row + 1}")
        # Through text, a decimal becomes the nearest float, as it would from a CSV.
        batch.put(frame[name].cast(pl.String).cast(pl.Float64) for name in decimals)
        return batch

    def _select(self, slots: dict[int, str]) -> pl.LazyFrame:
        return self._frame.lazy().select(pl.nth(c).alias(name) for c, name in slots.items())

    def head(self, columns: Sequence[int]) -> Batch:
        return self._batch(self._select({c: slot(c) for c in columns}).head(HEAD_ROWS).collect(), 0)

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
