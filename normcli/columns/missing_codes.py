"""Numbers that stand for "missing", such as -9999, among a column's measurements."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Floats
from normcli.errors import MEND, PLACE, Finding, Level, Place

_NEGATIVE_NINES = np.array(
    [-float(f"{'9' * whole}.{'9' * decimals}") for whole in range(2, 16) for decimals in range(5)]
)
# The largest Float32 and Float64, netCDF's fill value, and those of climate models.
_FILL_VALUES = np.array([3.4028235e38, 1.7976931e308, 9.96921e36, 1e20, 1e30])
# No value strictly between these two is a well-known code.
LOWEST_PLAIN, HIGHEST_PLAIN = -98.9, 0.99e20


@np.errstate(all="ignore")
def is_known_code(values: Floats) -> NDArray[np.bool_]:
    """Which values are negative nines or a float's fill value, also as a Float32 holds them."""
    found = (values < LOWEST_PLAIN) | (values > HIGHEST_PLAIN)
    x = values[found]
    nines = np.isin(x, [_NEGATIVE_NINES, _NEGATIVE_NINES.astype(np.float32)])
    huge = abs(x) > HIGHEST_PLAIN
    huge[huge] = (abs(abs(x[huge, None]) / _FILL_VALUES - 1) < 1e-3).any(axis=1)
    found[found] = nines | huge
    return found


def far_codes(codes: Sequence[float], low: float, high: float, count: float) -> list[float]:
    """Those well-known codes that lie too far from `count` other values to be measurements.

    The other values run from `low` to `high`.
    """

    def is_far(code: float) -> bool:
        if abs(code) > HIGHEST_PLAIN:
            return abs(code) / 1000 > max(-low, high)
        # A few values say little on how far their kind can reach.
        return code < 5 * min(low, 0) or low - code > (high - low) * (1 + 10 / count)

    return [code for code in codes if is_far(code)] if count else []


def code_finding(
    column: str, codes: Sequence[float], level: Level = "stop", place: Place | None = None
) -> Finding:
    """The `sentinel` finding on these codes. `place` is where the first of them stands."""
    markers = [_markers(code) for code in codes]
    named = " and ".join(texts[0] for texts in markers)
    seen = f"{PLACE} holds {named}," if place else f"{named} lie{'s' * (len(codes) == 1)}"
    message = f"sentinel ({seen} far from the other values); if that means missing, pass {MEND}"
    mend = {"na": [text for texts in markers for text in texts]}
    return Finding("sentinel", message, column, level=level, place=place, mend=mend)


def _markers(value: float) -> list[str]:
    """The texts that `--na` needs for this value, the shortest first.

    A Float32 has a short text, which misses it once it is widened to Float64 or written in full.
    """
    if value == int(value) and abs(value) < 1e16:
        return [str(int(value))]
    with np.errstate(over="ignore"):
        short = str(np.float32(value)) if float(np.float32(value)) == value else repr(value)
    return [short] if float(short) == value else [short, repr(value)]
