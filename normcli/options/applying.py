"""The options of `apply` and of `check`, which both take new data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from normcli.errors import option
from normcli.options.declaration import (
    NUMBER,
    SELECTORS,
    SWITCH,
    TEXT,
    Kind,
    Options,
    declare,
    require,
)
from normcli.options.writing import Unseen


def _pair_of_names(text: str) -> tuple[str, str]:
    selector, equals, fitted = text.rpartition("=")  # a name may itself hold an equals sign
    if not equals:
        raise ValueError
    return selector, fitted


def _stand_ins(value: Any) -> tuple[tuple[str, str], ...]:
    return tuple((str(selector), str(fitted)) for selector, fitted in dict(value).items())


_STAND_INS = Kind("COLUMNS=FITTED, as in 'pred_*=price'", _stand_ins, _pair_of_names, repeats=True)


@dataclass(frozen=True, kw_only=True)
class Direction(Options):
    """Whether values are scaled or brought back, by `apply` or by an export."""

    inverse: bool = declare(SWITCH, False, "Undo the scaling.")
    as_: Sequence[tuple[str, str]] = declare(
        _STAND_INS,
        (),
        "In an inverse, undo a fitted column's scaling on these columns, and on no other.",
        "COLUMNS=FITTED",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        message = f"{option('as_')} brings predictions back, so it needs {option('inverse', True)}"
        require(self.inverse or not self.as_, message)


@dataclass(frozen=True, kw_only=True)
class NewDataOptions(Options):
    """What new data may lack, or have, beside the training data."""

    allow_missing: bool = declare(SWITCH, False, "Skip fitted columns that the input lacks.")
    unseen: Unseen = declare(
        TEXT,
        "error",
        "What a group that was not fitted gets: an error, or the global statistics.",
        choices=Unseen,
    )


@dataclass(frozen=True, kw_only=True)
class ApplyOptions(NewDataOptions, Direction):
    """The options of `apply` that decide what is computed, and which columns come out."""

    only_fitted: bool = declare(
        SWITCH,
        False,
        "Write only the scaled and encoded columns, in the training order, and indicators.",
    )
    keep: Sequence[str] = declare(
        SELECTORS,
        (),
        "A column, such as an id, to write in front where only the fitted ones are.",
        "COLUMN",
    )
    suffix: str | None = declare(
        TEXT,
        None,
        "Put each result beside its original, under its name with this ending.",
        "TEXT",
        check=bool,
        rule="takes an ending, such as _z",
    )


@dataclass(frozen=True, kw_only=True)
class CheckOptions(NewDataOptions):
    """The options of `check`, apart from those on reading."""

    columns: Sequence[str] = declare(
        SELECTORS,
        (),
        "A name, comma list or pattern to check. Default: every fitted column.",
        "COLUMN",
    )
    exclude: Sequence[str] = declare(SELECTORS, (), "Columns to leave out.", "COLUMN")
    max_psi: float = declare(
        NUMBER,
        0.25,
        "The PSI above which a change is material.",
        "X",
        check=lambda psi: 0 <= psi < math.inf,
        rule="must be a finite number, 0 or more",
    )
