"""The options of `norm rolling`."""

import math
from dataclasses import dataclass
from typing import Literal

from normcli.errors import option
from normcli.findings import Ignore
from normcli.options import require

_USUAL_MIN_ROWS = 10
_SHORTEST_HALFLIFE = 0.1


@dataclass(frozen=True, kw_only=True)
class RollingSettings:
    """The options that decide the numbers, with columns as selectors.

    A state file keeps these, and refuses a run with others.
    """

    window: int | None
    expanding: bool
    halflife: float | None
    method: Literal["standard", "minmax", "robust"]
    min_rows: int
    include_current: bool
    by: list[str]
    time: list[str]
    together: list[list[str]]
    columns: list[str]
    exclude: list[str]

    def __post_init__(self) -> None:
        window, halflife, min_rows = self.window, self.halflife, option("min_rows")
        require(
            (window is not None) + self.expanding + (halflife is not None) == 1,
            f"norm rolling needs exactly one of {option('window')}, {option('expanding', True)} "
            f"and {option('halflife')}",
        )
        require(window is None or 0 < window < 2**31, f"{option('window')} takes 1 or more rows")
        require(
            halflife is None or _SHORTEST_HALFLIFE <= halflife < math.inf,
            f"{option('halflife')} takes a number of rows, {_SHORTEST_HALFLIFE} or more",
        )
        require(self.min_rows > 0, f"{min_rows} takes 1 or more rows")
        require(
            self.min_rows <= (window or math.inf),
            f"{min_rows} cannot exceed {option('window')}, or no row would get a result",
        )
        require(
            halflife is None or self.method == "standard",
            f"{option('halflife')} needs {option('method', 'standard')}: extremes and quartiles "
            f"do not fade with a weight; give {self.method} a {option('window')}",
        )
        require(
            window or self.method != "robust",
            f"{option('method', 'robust')} needs {option('window')}: the exact quartiles of all "
            "earlier rows would hold them all in memory",
        )


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The options that may differ between runs with one state file."""

    state: str | None
    sort: bool
    skip_done: bool
    keep_scale: bool
    ignore: Ignore


def usual_min_rows(window: int | None) -> int:
    """Enough for a spread to mean something, and few enough that a gap blanks no later row."""
    if window is None:
        return _USUAL_MIN_ROWS
    return min(_USUAL_MIN_ROWS, max(2, math.ceil(window / 2)), window)
