"""A column of lists of numbers as one array of items, and back."""

from typing import cast

import numpy as np
import polars as pl

from normcli.arrays import Floats, Indices


def list_sizes(lists: pl.Series) -> Indices:
    """The number of items in each row. A missing list has none."""
    lengths = lists.arr.len() if lists.dtype == pl.Array else lists.list.len()
    return lengths.fill_null(0).to_numpy().astype(np.intp)


def list_items(lists: pl.Series) -> Floats:
    """The items of all rows end to end, with NaN for a missing one."""
    return flattened(lists).cast(pl.Float64).to_numpy()


def list_depth(dtype: pl.DataType) -> int:
    """How many lists deep a type's numbers lie. It is 0 for all but lists of numbers."""
    if not isinstance(dtype, pl.List | pl.Array) or not item_type(dtype).is_numeric():
        return 0
    return 1 + list_depth(_inner(dtype))


def item_type(dtype: pl.DataType) -> pl.DataType:
    """The type inside all the levels of a list, or the type itself if it is no list."""
    return item_type(_inner(dtype)) if isinstance(dtype, pl.List | pl.Array) else dtype


def _inner(dtype: pl.List | pl.Array) -> pl.DataType:
    return cast(pl.DataType, dtype.inner)


def flattened(lists: pl.Series) -> pl.Series:
    """What the lists hold, end to end."""
    return lists.explode(empty_as_null=False, keep_nulls=False)


def vectors_of(lists: pl.Series) -> tuple[pl.Series, Indices]:
    """The innermost lists end to end, and how many of them each row has."""
    if list_depth(lists.dtype) < 2:
        return lists, np.ones(len(lists), np.intp)
    vectors, counts = vectors_of(flattened(lists))
    ends = np.append(0, counts.cumsum())[np.append(0, list_sizes(lists).cumsum())]
    return vectors, np.diff(ends)


def with_sizes(items: pl.Series, sizes: Indices, missing: pl.Series | None = None) -> pl.Series:
    """The items as lists of these sizes. Those that are `missing` have none."""
    import pyarrow as pa

    offsets = pl.Series(np.append(0, sizes.cumsum())).to_arrow()
    mask = None if missing is None else missing.to_arrow()
    return pl.Series(pa.LargeListArray.from_arrays(offsets, items.to_arrow(), mask=mask))


def with_items(lists: pl.Series, items: pl.Series) -> pl.Series:
    """Lists of the same lengths, kind and depth, which hold other numbers."""
    if list_depth(lists.dtype) > 1:
        items = with_items(flattened(lists), items)
    result = with_sizes(items, list_sizes(lists), lists.is_null()).alias(lists.name)
    return result.list.to_array(lists.dtype.size) if isinstance(lists.dtype, pl.Array) else result
