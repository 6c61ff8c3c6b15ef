"""A table on its way out: batches, as the source of one lazy query."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from normcli.formats.batch import Batch, slot
from normcli.options import WriteOptions


@dataclass(frozen=True)
class Rewrite:
    """A change to some columns of a table. Every part but `numeric` is optional."""

    numeric: Sequence[int]
    vectors: Sequence[int] = ()
    keys: Sequence[int] = ()
    inspect: Callable[[Batch], None] | None = None  # on any thread, in any order
    sequence: Callable[[Iterator[Batch]], Iterator[Batch]] | None = None
    stages: Sequence[Sequence[pl.Expr]] = ()  # one `with_columns` each
    finish: Callable[[], None] = field(default=lambda: None)  # before the output counts


def as_lazy(frames: Iterable[pl.DataFrame]) -> pl.LazyFrame:
    """A query that can run once. There must be a first frame, if an empty one."""
    rest = iter(frames)
    first = next(rest)

    def source(columns: list[str] | None, *_: object) -> Iterator[pl.DataFrame]:
        for frame in chain([first], rest):
            yield frame if columns is None else frame.select(columns)

    return register_io_source(source, schema=first.schema, validate_schema=True)


def float_type(read_as: pl.DataType, options: WriteOptions) -> pl.DataType:
    """The type in which a changed column, or the items of a changed list, are written."""
    if isinstance(read_as, pl.Array):
        return pl.Array(float_type(pl.Series(dtype=read_as.inner).dtype, options), read_as.size)
    if isinstance(read_as, pl.List):
        return pl.List(float_type(pl.Series(dtype=read_as.inner).dtype, options))
    narrow = options.dtype == "float32" or (options.dtype is None and read_as == pl.Float32)
    return pl.Float32() if narrow else pl.Float64()


class Finisher:
    """The query from read batches to finished columns."""

    def __init__(self, rewrite: Rewrite, options: WriteOptions, first: Batch) -> None:
        self._stages, self._precision = rewrite.stages, options.precision
        self.keys = set(map(slot, rewrite.keys))
        read_as = first.text.schema
        changed = map(slot, (*rewrite.numeric, *rewrite.vectors))
        self.types = {name: float_type(read_as[name], options) for name in changed}

    def __call__(self, query: pl.LazyFrame, rounded: bool = True) -> pl.LazyFrame:
        scalars = [name for name, dtype in self.types.items() if not dtype.is_nested()]
        query = query.with_columns(pl.col(scalars).fill_nan(None))
        for stage in self._stages:
            query = query.with_columns(stage)
        if rounded and (decimals := self._precision) is not None:
            item = pl.element().round(decimals)
            lists = [pl.col(name).list.eval(item) for name in self.types if name not in scalars]
            query = query.with_columns(pl.col(scalars).round(decimals), *lists)
        return query.cast(self.types)  # type: ignore[arg-type]


def largest_value(batch: Batch, column: int, options: WriteOptions) -> float:
    narrow = float_type(batch.text.get_column(slot(column)).dtype, options) == pl.Float32
    return float(np.finfo(np.float32 if narrow else np.float64).max)
