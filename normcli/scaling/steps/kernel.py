"""Steps on values: the rules for gaps, domains, overflow and types, on arrays of any shape.

Tables, records, arrays and `check` all compute here, and differ only in how they report a fault.
NaN is missing in an input, and missing or undefined in a result.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Columns, Floats
from normcli.options import Dtype
from normcli.scaling.steps.on_numpy import OnNumpy
from normcli.scaling.steps.primitives import Squash, Step, run

Mask = NDArray[np.bool_]

TOO_LARGE = "gives a result too large for the output type"
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Faults(NamedTuple):
    """Which values have no ordinary result."""

    infinite: Mask  # the input is infinite, and has a result
    undefined: Mask  # the input lies outside a step's domain
    too_large: Mask  # the result's type cannot hold it


def transform(
    steps: Sequence[Step], x: Floats, on: OnNumpy, inverse: bool
) -> tuple[Floats, Mask | None]:
    """The results of the steps, or of their inverse. The caller silences NumPy's warnings.

    With them comes which values stood for many inputs, so that the inverse has lost what lay
    beyond a limit, or None if none did.
    """
    if not inverse:
        return run(steps, x, on), None
    lost: Any = False
    saturated: Any = False
    for step in reversed(steps):
        lost = lost | step.flat(x, on)
        if saturated is not False and step.bends:
            x = np.where(saturated, _within_reach(step, x, on), x)
        x = step.inverse(x, on)
        saturated = lost if isinstance(step, Squash) and np.count_nonzero(lost) else saturated
    if lost is False or not np.count_nonzero(lost):
        return x, None
    return x, lost & np.isfinite(x)


def restore_whole(steps: Sequence[Step], x: Floats, y: Floats, on: OnNumpy, whole: Any) -> Floats:
    """The inverses `x` of `y`, with a whole number wherever one is what scales to `y`.

    That is done only where `whole` says that training had whole numbers.
    """
    if not np.count_nonzero(whole):
        return x
    nearest = np.rint(x) + 0.0
    scales_to_y = abs(run(steps, nearest, on) - y) <= 4 * np.spacing(abs(y))
    # Where a step is level, many numbers scale alike.
    return np.where(whole & scales_to_y & (abs(x - nearest) < 1e-4), nearest, x)


def _within_reach(step: Step, y: Floats, on: OnNumpy) -> Floats:
    """The nearest values that a step can give. A power may end before a squash's bound does."""
    least = -1e300 if step.floor is None else np.nextafter(step.floor, 1)
    low, high = (step.forward(np.full(y.shape, end), on) * (1 - 1e-9) for end in (least, 1e300))
    return np.where(np.isnan(step.inverse(y, on)), np.clip(y, low, high), y)


def result_type(given: Dtype | None, is_float32: bool) -> Dtype:
    """The type that was asked for, or else Float32 for Float32 and Float64 for all other input."""
    return given or ("float32" if is_float32 else "float64")


def all_fit(results: Floats, dtype: Dtype) -> bool:
    """Whether every result is a finite number in this type."""
    fits = abs(results) <= _FLOAT32_MAX if dtype == "float32" else np.isfinite(results)
    return bool(np.count_nonzero(fits) == results.size)


def rounded(results: Floats, decimals: int | None) -> Floats:
    """The results to so many decimals. One that is too large to have any stays as it is."""
    if decimals is None:
        return results
    with np.errstate(all="ignore"):
        return np.where(np.isfinite(shorter := results.round(decimals)), shorter, results)


def find_faults(before: Floats, after: Floats, dtype: Dtype = "float64") -> Faults | None:
    """The faults among values and their results of this type, or None. A gap is no fault."""
    fits = abs(after) <= _FLOAT32_MAX if dtype == "float32" else np.isfinite(after)
    if np.count_nonzero(fits) + np.count_nonzero(np.isfinite(before)) == 2 * after.size:
        return None
    infinite, lacks_result = np.isinf(before), np.isnan(after)
    undefined = lacks_result & ~np.isnan(before)
    too_large = ~(fits | lacks_result)
    if not np.count_nonzero(infinite | undefined | too_large):
        return None
    return Faults(infinite & ~undefined, undefined, too_large & ~(infinite & np.isinf(after)))


def mark_gaps(x: Columns) -> Floats:
    """The indicators of some values: 1 where one is missing, and else 0."""
    return np.isnan(x).astype(float)


def restore_gaps(y: Floats, indicators: Floats) -> tuple[Floats, Mask]:
    """Scaled values with the gaps that their indicators mark, and which of those are invalid."""
    marked = indicators == 1
    return np.where(marked, np.nan, y), ~(marked | (indicators == 0) | np.isnan(indicators))
