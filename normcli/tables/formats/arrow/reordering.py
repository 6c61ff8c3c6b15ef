"""Taking rows of Arrow arrays in another order, whatever their type."""

from typing import Any

import pyarrow as pa

from normcli.tables.formats.arrow.types import with_wide_indices, without_views


def movable(array: Any) -> Any:
    """An array in a type that PyArrow can reorder and join. It can be cast back."""
    dtype = with_wide_indices(without_views(array.type))
    return array if dtype == array.type else array.cast(dtype)


def take(array: Any, rows: Any) -> Any:
    """These rows, in the array's own type if it is not `movable`, and else in that."""
    try:
        return movable(array).take(rows)
    except pa.ArrowNotImplementedError:  # runs, for one, can only be sliced
        whole = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        return pa.concat_arrays([whole[:0], *(whole[row : row + 1] for row in rows)])


def take_table(table: Any, rows: Any) -> Any:
    """These rows of a table or a record batch, with its schema."""
    taken = (take(column, rows) for column in table.columns)
    columns = [one if one.type == t else one.cast(t) for one, t in zip(taken, table.schema.types)]
    return type(table).from_arrays(columns, schema=table.schema)
