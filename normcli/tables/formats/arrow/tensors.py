"""Arrow's fixed-shape tensors, which are stored flat, as nested lists and back."""

from typing import Any

import pyarrow as pa


def is_tensor(dtype: Any) -> bool:
    """Whether this is a tensor type whose axes are stored in their own order."""
    if not isinstance(dtype, pa.FixedShapeTensorType):
        return False
    return dtype.permutation is None or dtype.permutation == sorted(dtype.permutation)


def _reshaped(lists: Any, shape: list[int]) -> Any:
    """Fixed-size lists with the same items and the same null rows, in another shape."""
    items = lists
    while pa.types.is_fixed_size_list(items.type):
        size = items.type.list_size
        items = items.values.slice(items.offset * size, len(items) * size)
    for size in reversed(shape[1:]):
        items = pa.FixedSizeListArray.from_arrays(items, size)
    return pa.FixedSizeListArray.from_arrays(items, shape[0], mask=lists.is_null())


def _in_one_piece(array: Any) -> Any:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def as_lists(tensors: Any) -> Any:
    return _reshaped(_in_one_piece(tensors).storage, tensors.type.shape)


def shaped_for(array: Any, dtype: Any) -> Any:
    """Nested lists as tensors, if `dtype` is their type. Any other array stays as it is."""
    if not is_tensor(dtype):
        return array
    flat = _reshaped(_in_one_piece(array), [dtype.storage_type.list_size])
    return pa.ExtensionArray.from_storage(dtype, flat.cast(dtype.storage_type))
