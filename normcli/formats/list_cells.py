"""A column of lists of numbers as one array of items, and back."""

import numpy as np
import polars as pl

from normcli.arrays import Floats, Indices


def list_sizes(lists: pl.Series) -> Indices:
    """The number of items in each row. A missing list has none."""
    lengths = lists.arr.len() if lists.dtype == pl.Array else lists.list.len()
    return lengths.fill_null(0).to_numpy().astype(np.intp)


def list_items(lists: pl.Series) -> Floats:
    """The items of all rows end to end, with NaN for a missing one."""
    return lists.explode(empty_as_null=False, keep_nulls=False).cast(pl.Float64).to_numpy()


def with_items(lists: pl.Series, items: pl.Series) -> pl.Series:
    """Lists of the same lengths and the same kind, which hold other items."""
    import pyarrow as pa

    offsets = pl.Series(np.append(0, list_sizes(lists).cumsum())).to_arrow()
    array = pa.LargeListArray.from_arrays(
        offsets, items.to_arrow(), mask=lists.is_null().to_arrow()
    )
    result = pl.Series(lists.name, array)
    return result.list.to_array(lists.dtype.size) if isinstance(lists.dtype, pl.Array) else result
