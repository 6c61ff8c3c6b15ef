"""The kinds of table that the API takes, on their way to Polars and back."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from normcli.errors import DataError, listed
from normcli.tables.names import match


def as_paths(source: Any) -> list[str] | None:
    items = source if isinstance(source, list | tuple) else [source]
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return [os.fspath(item) for item in items]
    return None


def _is(source: Any, module: str, *kinds: str) -> bool:
    """Without importing the module: whoever holds such an object has done so."""
    loaded = sys.modules.get(module)
    return bool(loaded) and isinstance(source, tuple(getattr(loaded, kind) for kind in kinds))


def _names(source: Any) -> list[str]:
    if _is(source, "pandas", "DataFrame"):
        names = [str(label) for label in source.columns]
    elif _is(source, "pyarrow", "Table", "RecordBatch"):
        names = source.column_names
    else:
        raise TypeError(
            "expected a path, a list of paths, a Polars or pandas frame or an Arrow table, "
            f"not {type(source).__name__}"
        )
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"the frame: duplicate column name: {listed(twice)}")
    return names


def to_polars(source: Any, wanted: Sequence[str] | None = None) -> pl.DataFrame | pl.LazyFrame:
    """With `wanted`, only the columns that go by those names."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source
    names = _names(source)
    import pyarrow as pa

    from normcli.tables import arrow_types

    def column(index: int) -> pl.Series:
        if isinstance(source, pa.Table | pa.RecordBatch):
            array = source.column(index)
        else:
            try:
                array = pa.array(source.iloc[:, index])
            except pa.ArrowException:  # objects of several types
                array = pa.array(source.iloc[:, index].astype("string"))
        return arrow_types.to_polars(names[index], array, numeric=True)

    found = range(len(names)) if wanted is None else match(wanted, names)
    return pl.DataFrame(
        {names[at]: column(at) for at in sorted(at for at in found if at is not None)}
    )


def lazily(source: pl.LazyFrame, change: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.LazyFrame:
    """A query that changes the source batch by batch when it runs.

    It is a new source: a query inside `map_batches` can leave Polars waiting for its own threads.
    """

    def batches(
        columns: list[str] | None, keep: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for batch in (source if rows is None else source.head(rows)).collect_batches():
            frame = change(batch) if keep is None else change(batch).filter(keep)
            yield frame if columns is None else pl.DataFrame({c: frame[c] for c in columns})

    empty = change(pl.DataFrame(schema=source.collect_schema()))
    return register_io_source(batches, schema=empty.schema)


def put_back(source: Any, changed: pl.DataFrame) -> Any:
    """A copy of the source, with the changed columns in place of its own."""
    if isinstance(source, pl.DataFrame):
        return pl.DataFrame({**source.to_dict(), **changed.to_dict()})
    names = _names(source)
    if _is(source, "pandas", "DataFrame"):
        result = source.copy()
        for name, series in changed.to_dict().items():
            result.isetitem(names.index(name), series.to_numpy(writable=True))
        return result
    from normcli.tables.arrow_types import true_notes

    for name, series in changed.to_dict().items():
        source = source.set_column(names.index(name), name, series.to_arrow())
    return source.replace_schema_metadata(true_notes(source.schema, changed.columns) or None)
