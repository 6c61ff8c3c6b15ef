"""Numbers as the stats file holds them: JSON on disk, NumPy in memory."""

import math
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationError

from normcli.errors import printable

T = TypeVar("T")


class Model(BaseModel):
    model_config = ConfigDict(
        allow_inf_nan=False, defer_build=True, validate_by_name=True, serialize_by_alias=True
    )


def check(model: T, holds: object, message: str) -> T:
    if not holds:
        raise ValueError(message)
    return model


def first_fault(error: ValidationError) -> str:
    """Where a file first breaks its model, and how."""
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))
    return printable(f"{where}: " * bool(where) + first["msg"].removeprefix("Value error, "))


def floats(value: Any, dimensions: tuple[int, ...]) -> Any:
    """A finite float, or an array of them, with one of these numbers of dimensions."""
    if isinstance(value, float) and 0 in dimensions and math.isfinite(value):
        return float(value)
    array = np.asarray(value)
    check(None, array.dtype.kind in "iuf" and array.ndim in dimensions, "expected numbers")
    check(None, np.isfinite(array).all(), "expected finite numbers")
    return array.astype(float) if array.ndim else float(array)


def _knots(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], list | np.ndarray):
        return [floats(knots, (1,)) for knots in value]
    return floats(value, (1,))


def _counts(value: Any) -> Any:
    counts = floats(value, (1,))
    check(None, ((counts >= 0) & (counts < 2**62)).all(), "expected counts")
    return counts.astype(np.int64)


# Arrays are left as they are in a dump, for the writer to turn into text one at a time.
_AS_IS = PlainSerializer(lambda value: value, return_type=Any)

# One number, or one for each group.
Parameter = Annotated[Any, PlainValidator(lambda value: floats(value, (0, 1))), _AS_IS]
Counts = Annotated[Any, PlainValidator(_counts), _AS_IS]
# A list of numbers, or such a list for each group.
Knots = Annotated[Any, PlainValidator(_knots), _AS_IS]
