"""The vectors in a dict, each of which holds the positions of a fitted list column."""

from typing import Any, NamedTuple

import numpy as np

from normcli.errors import DataError, counted, quoted
from normcli.formats.frames.cells import as_number_type, is_missing, masked_like, plain_array
from normcli.options import Dtype
from normcli.steps.kernel import result_type


class Vector(NamedTuple):
    """A key of a dict, and the run of columns that its positions take in a row."""

    key: Any
    start: int
    length: int

    @property
    def places(self) -> slice:
        return slice(self.start, self.start + self.length)

    def read(self, cell: Any) -> Any:
        """The cell as floats with the positions along the last axis. A missing one has no rows."""
        if is_missing(cell):
            return np.empty((0, self.length))
        try:
            array = plain_array(np.asanyarray(cell))
            array = array.astype(float) if array.dtype == object else array
        except (TypeError, ValueError):
            raise DataError(f"{self._label} is no vector of numbers, or a ragged one") from None
        if array.shape[-1:] != (self.length,):
            has = counted(array.shape[-1], "value") if array.ndim else "a single number"
            raise DataError(f"{self._label} has {has}, but had {self.length} values in training")
        return array

    def result(self, cell: Any, given: Any, rows: Any, dtype: Dtype | None) -> Any:
        """The scaled `rows` in the shape that was `given`: a list for a list, else an array."""
        if is_missing(cell):
            return None
        values = rows[: given.size // self.length, self.places].reshape(given.shape)
        values = as_number_type(values, result_type(dtype, given.dtype == np.float32))
        if isinstance(cell, list | tuple):
            listed = values.astype(object)
            listed[np.isnan(values)] = None
            return listed.tolist()
        return masked_like(cell, values)

    @property
    def _label(self) -> str:
        return f"the dict: {quoted(str(self.key))}"
