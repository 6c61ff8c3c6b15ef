"""The options of each kind of `norm`."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from normcli.errors import option
from normcli.options.declaration import (
    INTEGER,
    NUMBER,
    SELECTORS,
    SWITCH,
    TEXT,
    Kind,
    Option,
    Options,
    declare,
    declared,
    require,
    require_choice,
)
from normcli.options.fitting import FIT_OPTIONS

NormKind = Literal["batch", "instance", "layer", "unit", "softmax", "adain", "rolling", "rank"]
NormMethod = Literal["standard", "minmax", "robust"]
DateOrder = Literal["day-first", "month-first"]
Order = Literal["l2", "l1", "max"]

_USUAL_MIN_ROWS = 10
_SHORTEST_HALFLIFE = 0.1
_METHOD = Option(TEXT, "standard", "The scaler.", choices=NormMethod)
_ROWS = Option(
    INTEGER,
    None,
    "",
    "N",
    check=lambda n: 0 < n < 2**31,
    rule="takes 1 or more rows, under 2^31",
)


def _field(declaration: Option, **changes: Any) -> Any:
    """The field of an option that is like another."""
    return declare(**declaration._replace(**changes)._asdict())


@dataclass(frozen=True, kw_only=True)
class RollingSettings(Options):
    """The options of `norm rolling` that decide its numbers. A state file refuses other ones."""

    window: int | None = _field(_ROWS, help="Look back over N rows.")
    expanding: bool = declare(SWITCH, False, "Look back over all rows.")
    halflife: float | None = declare(
        NUMBER,
        None,
        "Look back with weights that halve every H rows.",
        "H",
        check=lambda rows: _SHORTEST_HALFLIFE <= rows < math.inf,
        rule=f"takes a number of rows, {_SHORTEST_HALFLIFE} or more",
    )
    method: str = _field(_METHOD)
    min_rows: int = _field(
        _ROWS,
        help="With fewer earlier values a row is missing. Default: 10, or half a short window.",
    )
    include_current: bool = declare(SWITCH, False, "Count each row in its own statistics.")
    by: Sequence[str] = _field(FIT_OPTIONS["by"])
    time: Sequence[str] = declare(
        SELECTORS,
        (),
        "Each row's time; twice for a date and a time. Default: the evident column.",
        "COLUMN",
    )
    together: Sequence[Sequence[str]] = _field(FIT_OPTIONS["together"])
    columns: Sequence[str] = _field(FIT_OPTIONS["columns"])
    exclude: Sequence[str] = _field(FIT_OPTIONS["exclude"])

    def __post_init__(self) -> None:
        super().__post_init__()
        window, halflife = self.window, self.halflife
        # Enough for a spread to mean something, and few enough that a gap blanks no later row.
        usual = min(_USUAL_MIN_ROWS, max(2, -(-window // 2)), window) if window else _USUAL_MIN_ROWS
        vars(self)["min_rows"] = self.min_rows or usual
        require(
            bool(window) + self.expanding + bool(halflife) == 1,
            f"norm rolling needs exactly one of {option('window')}, {option('expanding', True)} "
            f"and {option('halflife')}",
        )
        require(
            self.min_rows <= (window or math.inf),
            f"{option('min_rows')} cannot exceed {option('window')}, or no row would get a result",
        )
        require(
            not halflife or self.method == "standard",
            f"{option('halflife')} needs {option('method', 'standard')}: extremes and quartiles "
            f"do not fade with a weight; give {self.method} a {option('window')}",
        )
        require(
            window or self.method != "robust",
            f"{option('method', 'robust')} needs {option('window')}: the exact quartiles of all "
            "earlier rows would hold them all in memory",
        )


@dataclass(frozen=True, kw_only=True)
class RollingOptions(RollingSettings):
    """All the options of `norm rolling`. Those added here may change from one run to the next."""

    sort: bool = declare(SWITCH, False, "Put the rows in time order first.")
    date_order: str | None = declare(
        TEXT, None, "How to read a date such as 01/02/2024.", choices=DateOrder
    )
    keep_scale: bool = declare(SWITCH, False, "Add the columns NAME_center and NAME_scale.")
    state: str | None = declare(
        Kind("a path", os.fspath),
        None,
        "Go on from this file, and advance it.",
        "FILE",
        check=lambda path: path not in ("", "-") and "://" not in path,
        rule="takes a local file",
    )
    skip_done: bool = declare(SWITCH, False, "Drop the rows that the state has already seen.")
    ignore: Sequence[str] = _field(FIT_OPTIONS["ignore"])

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.state or not self.skip_done,
            f"{option('skip_done', True)} needs {option('state')}, which knows what is done",
        )


def _of_fit(*keywords: str) -> dict[str, Option]:
    return {keyword: FIT_OPTIONS[keyword] for keyword in keywords}


_AFFINE = {"eps": FIT_OPTIONS["eps"]._replace(default=1e-5), **_of_fit("gamma", "beta")}
_BATCH_SIZE = _ROWS._replace(
    help="Rows in a batch. Default: the whole input.",
    check=lambda rows: rows > 0,
    rule="must be 1 or more",
)
_SAMPLE = FIT_OPTIONS["by"]._replace(help="The column that names each row's sample.")
_STYLE = Option(Kind("a table", lambda style: style), None, "A table or a stats file.", "FILE")
_OWN_OPTIONS: dict[str, Mapping[str, Option]] = {
    "batch": {"batch_size": _BATCH_SIZE, "method": _METHOD, **_AFFINE},
    "instance": {"by": _SAMPLE, **_AFFINE},
    "layer": _AFFINE,
    "unit": {"order": Option(TEXT, "l2", "How length is measured.", choices=Order)},
    "softmax": {},
    "adain": {"style": _STYLE, **_of_fit("by", "eps")},
    "rolling": declared(RollingOptions),
    "rank": _of_fit("by"),
}
# For each kind, every option but those on reading and writing, by keyword.
NORM_OPTIONS = {
    kind: {**of_kind, **_of_fit("columns", "exclude", "ignore")}
    for kind, of_kind in _OWN_OPTIONS.items()
}


def norm_options(kind: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """All the options of a kind, checked and with their defaults. Refuses one of another kind.

    Those that take a value for each column are left for `Request.of`.
    """
    require_choice("kind", kind, NormKind)
    of_kind, values = NORM_OPTIONS[kind], {}
    for keyword in sorted(given.keys() & set().union(*NORM_OPTIONS.values())):
        require(keyword in of_kind, f"norm {kind} does not take {option(keyword)}")
    for keyword, declaration in of_kind.items():
        value = given.get(keyword)
        values[keyword] = value if declaration.per_column else declaration.checked(keyword, value)
    require(kind != "instance" or values["by"], f"norm {kind} needs {option('by')}")
    require(kind != "adain" or values["style"] is not None, f"norm {kind} needs {option('style')}")
    return values
