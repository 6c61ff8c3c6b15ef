"""Numbers that stand for "missing", such as -9999, among a column's measurements."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Floats
from normcli.errors import MEND, PLACE, Finding, Level, Place

_NEGATIVE_NINES = np.array(
    [-float(f"{'9' * whole}.{'9' * decimals}") for whole in range(2, 16) for decimals in range(5)]
)
# What surveys use beside those, for other reasons why a value is missing: -998 and -8888.
_COMPANIONS = np.array(
    [
        -float(text)
        for n in range(1, 9)
        for last in "78"
        for text in ("9" * n + last, last * (n + 1))
    ]
)
_NEGATIVE_CODES = np.hstack([_NEGATIVE_NINES, _NEGATIVE_NINES.astype(np.float32), _COMPANIONS])
# The largest Float32 and Float64, netCDF's fill value, and those of climate models.
_FILL_VALUES = np.array([3.4028235e38, 1.7976931e308, 9.96921e36, 1e20, 1e30])
# No value strictly between these two is a well-known code.
LOWEST_PLAIN, HIGHEST_PLAIN = -76.9, 0.99e20


@np.errstate(all="ignore")
def is_known_code(values: Floats) -> NDArray[np.bool_]:
    """Which values are negative nines, their companions or a fill value, also as a Float32."""
    found = (values < LOWEST_PLAIN) | (values > HIGHEST_PLAIN)
    x = values[found]
    nines = np.isin(x, _NEGATIVE_CODES)
    huge = abs(x) > HIGHEST_PLAIN
    huge[huge] = (abs(abs(x[huge, None]) / _FILL_VALUES - 1) < 1e-3).any(axis=1)
    found[found] = nines | huge
    return found


def far_codes(codes: Sequence[float], low: float, high: float, count: float) -> list[float]:
    """Those well-known codes that lie too far from `count` other values to be measurements.

    The other values run from `low` to `high`. Companions count only beside another code.
    """

    def is_far(code: float) -> bool:
        if abs(code) > HIGHEST_PLAIN:
            return abs(code) / 1000 > max(-low, high)
        # A few values say little on how far their kind can reach, and a -99 often comes by chance.
        doubt, is_short = 10 / count, code >= -99
        beyond_losses = code < 5 * min(low, 0) * (1 + doubt * is_short)
        return beyond_losses or low - code > (high - low) * ((1 if is_short else 0.5) + doubt)

    far = set()
    for code in sorted(codes, key=abs) if count else ():
        if is_far(code):
            far.add(code)
        else:
            low, high = min(low, code), max(high, code)
    return [code for code in codes if code in far] if far.difference(_COMPANIONS) else []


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
