"""The kinds of table that the API takes, on their way to Polars and back."""

import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from normcli.columns.cells import as_rows
from normcli.columns.names import match
from normcli.errors import DataError, listed, option
from normcli.storage.sources import Source, as_paths, find_sources
from normcli.tables.formats.frames.cells import matrix_columns
from normcli.tables.formats.frames.matrix import Matrix
from normcli.tables.formats.frames.reader import StandInFrame


def as_sources(source: Any) -> list[Source] | None:
    """The files of some paths, or an object's Arrow stream. None for a table held in memory."""
    if paths := as_paths(source):
        return find_sources(paths)
    is_held = (
        isinstance(source, pl.DataFrame | pl.LazyFrame)
        or _is(source, "pandas", "DataFrame")
        or _is(source, "pyarrow", "Table", "RecordBatch")
    )
    if is_held or not hasattr(source, "__arrow_c_stream__"):
        return None
    from normcli.tables.formats.arrow.c_stream import StreamSource

    return [StreamSource(producer=source)]


def _is(source: Any, module: str, *kinds: str) -> bool:
    """`isinstance`, without importing the module: whoever holds such an object has done so."""
    loaded = sys.modules.get(module)
    return bool(loaded) and isinstance(source, tuple(getattr(loaded, kind) for kind in kinds))


def _names(source: Any) -> list[str]:
    if _is(source, "pandas", "DataFrame"):
        names = list(map(str, source.columns.tolist()))
    elif _is(source, "pyarrow", "Table", "RecordBatch"):
        names = source.column_names
    else:
        raise TypeError(
            "expected a path, a list of paths, a Polars or pandas frame, an Arrow table or stream, "
            f"not {type(source).__name__}; all but check also take a NumPy array"
            ", and apply and inverse a dict or a list of dicts"
        )
    if len(set(names)) < len(names):
        twice = [name for name, count in Counter(names).items() if count > 1]
        raise DataError(f"the frame: duplicate column name: {listed(twice)}")
    return names


def _to_arrow(column: Any) -> Any:
    """A pandas column as an Arrow array, in which numbers are numbers however pandas held them."""
    import pyarrow as pa

    if _is(column.dtype, "pandas", "SparseDtype") or isinstance(column.dtype, np.dtype):
        values = np.asarray(column)
        column = values.astype(values.dtype.newbyteorder("="), copy=False)
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # long doubles, or assorted objects
        cells = sys.modules["pandas"].Series(column)
    present = cells.dropna()
    if all(isinstance(cell, np.ndarray) and cell.ndim > 1 for cell in present):
        return _to_arrow(cells.map(list, na_action="ignore"))
    if all(isinstance(cell, int) and abs(cell) < 10**38 for cell in present):
        return pa.array(cells, pa.decimal128(38))  # exact, since they may be group keys
    if all(isinstance(cell, Real | Decimal) for cell in present):
        return pa.array(cells.map(float, na_action="ignore"), pa.float64())
    return pa.array(cells.astype("string"))


def na_as_nan(source: Any) -> Any:
    """An array, a list of rows or a pandas frame, with NaN for `pd.NA`, which NumPy refuses."""
    if _is(source, "pandas", "DataFrame"):
        return source.fillna(dict.fromkeys(source.columns[source.dtypes == "object"], np.nan))
    if (pandas := sys.modules.get("pandas")) and isinstance(source, np.ndarray | list):
        cells = np.asarray(source)
        return np.where(pandas.isna(cells), np.nan, cells) if cells.dtype == object else source
    return source


def _index_levels(source: Any) -> dict[str, int]:
    """The named levels of a pandas index. Unnamed dates are `index`, as `reset_index` has it."""
    if not _is(source, "pandas", "DataFrame"):
        return {}
    if source.index.names == [None] and _is(source.index, "pandas", "DatetimeIndex", "PeriodIndex"):
        return {"index": 0}
    return {str(name): at for at, name in enumerate(source.index.names) if name is not None}


def label_levels(source: Any) -> list[str]:
    """The levels of a pandas index that hold times or text, and so may order or part its rows."""
    levels = _index_levels(source).items()
    return [name for name, at in levels if source.index.get_level_values(at).dtype.kind in "MO"]


def _index_keys(source: Any, names: Sequence[str], keys: Sequence[str]) -> dict[str, Any]:
    """The levels of a pandas index that are named as group keys, where no column is."""
    levels = _index_levels(source)
    every = [*names, *(level for level in levels if level not in names)]
    found = match([name for key in keys for name in {key, *key.split(",")}], every)
    chosen = (every[at] for at in found if at is not None and at >= len(names))
    labels = {name: source.index.get_level_values(levels[name]) for name in chosen}
    return {
        name: (
            labelled.to_timestamp() if _is(labelled, "pandas", "PeriodIndex") else labelled
        ).to_series()
        for name, labelled in labels.items()
    }


def as_matrix(source: Any) -> Matrix | None:
    """An array of numbers, or a pandas frame of nothing but NumPy's numbers. Else None."""
    if isinstance(source, np.ndarray):
        rows = as_rows(source, is_one_column=True)
        if rows.dtype not in (np.float64, np.float32):
            return None
        return Matrix("the array", rows, [f"x{at}" for at in range(rows.shape[1])])
    if not _is(source, "pandas", "DataFrame"):
        return None
    dtypes = source.dtypes.tolist()
    distinct = set(dtypes)
    if not distinct or not all(isinstance(one, np.dtype) and one.kind in "iuf" for one in distinct):
        return None
    integers = [at for at, dtype in enumerate(dtypes) if dtype.kind != "f"]
    values = source.to_numpy(np.float32 if distinct == {np.dtype(np.float32)} else np.float64)
    return Matrix("the frame", values, _names(source), integers)


def has_one_float_type(source: Any) -> bool:
    """Whether this is a pandas frame of nothing but Float64, or nothing but Float32."""
    if not _is(source, "pandas", "DataFrame"):
        return False
    return set(source.dtypes.tolist()) in ({np.dtype(np.float64)}, {np.dtype(np.float32)})


def with_values(frame: Any, values: Any) -> Any:
    """A pandas frame with the labels of this one, and these values."""
    result = sys.modules["pandas"].DataFrame(values, frame.index, frame.columns, copy=False)
    result.attrs = frame.attrs
    return result


def to_polars(
    source: Any, wanted: Sequence[str] | None = None, keys: Sequence[str] = ()
) -> pl.DataFrame | pl.LazyFrame:
    """A frame, Arrow table or array as a Polars frame. Only the `wanted` columns are converted.

    Those of the group `keys` that are in a pandas index become its last columns.
    """
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source
    if isinstance(source, np.ndarray):
        rows = as_rows(source, is_one_column=True)
        return pl.DataFrame(matrix_columns(rows, [f"x{at}" for at in range(rows.shape[1])]))
    names = _names(source)
    import pyarrow as pa

    from normcli.tables.formats.arrow import types as arrow_types
    from normcli.tables.formats.arrow.declarations import declared_order, declared_reasons

    def converted(name: str, array: Any) -> pl.Series:
        # Decimals that Polars can hold stay exact, since they may be group keys.
        return arrow_types.to_polars(name, array, not arrow_types.is_native(array.type))

    is_arrow = isinstance(source, pa.Table | pa.RecordBatch)
    found = range(len(names)) if wanted is None else match(wanted, names)
    columns = {
        names[at]: source.column(at) if is_arrow else source.iloc[:, at]
        for at in sorted(at for at in found if at is not None)
    }
    columns |= _index_keys(source, names, keys)
    arrays = columns if is_arrow else {name: _to_arrow(cells) for name, cells in columns.items()}
    fields = [source.field(name) if is_arrow else (name, arrays[name].type) for name in arrays]
    schema = pa.schema(fields, source.schema.metadata if is_arrow else None)
    series = {name: converted(name, array) for name, array in arrays.items()}
    frame = StandInFrame.of(series, "the frame", True, declared_reasons(schema))
    frame.order_of = lambda at: declared_order(schema.field(at), arrays[schema.field(at).name])
    return frame


def read_parquet(path: str) -> pl.DataFrame:
    """A Parquet file as a Polars frame, in UTC where Polars does not know a time zone."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from normcli.tables.formats.arrow.types import with_known_zones

    stored = pq.read_schema(path)
    known = pa.schema(field.with_type(with_known_zones(field.type)) for field in stored)
    if unheld := [field.name for field in known if not _is_held_by_polars(field.type)]:
        raise DataError(
            f"a Polars frame cannot hold the type of {listed(unheld)}; pass {option('output')}"
        )
    if known == stored:
        return pl.read_parquet(path, glob=False)
    return pl.DataFrame(pq.read_table(path).cast(known))


def _is_held_by_polars(dtype: Any) -> bool:
    """Polars panics on the others, where it does not fail."""
    import pyarrow as pa

    from normcli.tables.formats.arrow.types import leaf_types

    return "list_view<" not in str(dtype) and not any(
        map(pa.types.is_decimal256, leaf_types(dtype))
    )


def lazily(
    read: Callable[[set[str], int | None], Iterator[pl.DataFrame]],
    schema: pl.Schema | Callable[[], pl.Schema],
) -> pl.LazyFrame:
    """A query whose rows come from `read`, which is told the columns and rows that are needed.

    It is a new source: a query inside `map_batches` can leave Polars waiting for its own threads.
    """

    def batches(
        columns: list[str] | None, keep: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        asked = (schema() if callable(schema) else schema).names() if columns is None else columns
        for batch in read({*asked, *(() if keep is None else keep.meta.root_names())}, rows):
            if rows is not None:
                batch, rows = batch.head(rows), max(0, rows - batch.height)
            batch = batch if keep is None else batch.filter(keep)
            yield pl.DataFrame({n: batch[n] for n in asked} or None, height=batch.height)
            if rows == 0:
                return

    return register_io_source(batches, schema=schema)


def with_only(source: Any, names: Sequence[str]) -> Any:
    """An eager frame or an Arrow table with only these columns, in this order."""
    if isinstance(source, pl.DataFrame):
        return pl.DataFrame({name: source[name] for name in names})
    positions = {name: at for at, name in enumerate(_names(source))}
    wanted = [positions[name] for name in names]
    return source.iloc[:, wanted] if _is(source, "pandas", "DataFrame") else source.select(wanted)


def rows_of(source: Any, rows: Any) -> Any:
    """A frame or Arrow table with only these rows, in this order. They keep their pandas labels."""
    if _is(source, "pyarrow", "Table", "RecordBatch"):
        from normcli.tables.formats.arrow.reordering import take_table

        return take_table(source, rows)
    return source[rows] if isinstance(source, pl.DataFrame) else source.take(rows)


def put_back(source: Any, changed: pl.DataFrame, dropped: Collection[str] = ()) -> Any:
    """A copy of the source with the changed columns in place of its own, and new ones last."""
    if isinstance(source, pl.DataFrame):
        columns = source.to_dict() | changed.to_dict()
        return pl.DataFrame({name: columns[name] for name in columns if name not in dropped})
    positions = {name: at for at, name in enumerate(_names(source))}
    if _is(source, "pandas", "DataFrame"):
        result, new = source.copy(), {}
        for name, series in changed.to_dict().items():
            if isinstance(series.dtype, pl.Array):  # it would become a matrix
                series = series.arr.to_list()
            if name in positions:
                result.isetitem(positions[name], series.to_numpy(writable=True))
            else:
                new[name] = series.to_numpy(writable=True)
        if new:
            pandas = sys.modules["pandas"]
            result = pandas.concat([result, pandas.DataFrame(new, result.index)], axis=1)
        return result.drop(columns=[source.columns[positions[name]] for name in dropped])
    from normcli.tables.formats.arrow.metadata import updated_metadata
    from normcli.tables.formats.arrow.tensors import shaped_for
    from normcli.tables.formats.arrow.types import as_floats, leaf_types

    for name, series in changed.to_dict().items():
        array = series.to_arrow()
        if name in positions:
            field = as_floats(source.field(name), leaf_types(array.type)[0])
            array = shaped_for(array, field.type).cast(field.type)
            source = source.set_column(positions[name], field, array)
        else:
            source = source.append_column(name, array)
    source = source.drop_columns(list(dropped))
    metadata = updated_metadata(source.schema, [*changed.columns, *dropped])
    return source.replace_schema_metadata(metadata or None)
