"""Options and their checks. Nothing heavy is imported, so that `--help` stays quick."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from normcli.errors import UsageError, option, quoted

Format = Literal["csv", "tsv", "parquet"]
OnInvalid = Literal["error", "missing"]
Dtype = Literal["float32", "float64"]
Unseen = Literal["error", "global"]
SquashKind = Literal["sigmoid", "hard-sigmoid", "tanh", "softsign", "hard-clip", "soft-clip"]
SqlDialect = Literal["duckdb", "postgres", "sqlite"]
Order = Literal["l2", "l1", "max"]

# Pairs of (column selector, value); the selector None stands for every column.
Assignments = Sequence[tuple[str | None, Any]]


def require(holds: object, message: str) -> None:
    if not holds:
        raise UsageError(message)


def _require(holds: object, keyword: str, rule: str) -> None:
    require(holds, f"{option(keyword)} {rule}")


def require_choice(keyword: str, value: str | None, choices: Any) -> None:
    """Refuse a value that is neither None nor in `choices`, a `Literal` or a collection."""
    names = get_args(choices) or tuple(choices)
    message = f"{option(keyword)}: {quoted(str(value))} is not one of {', '.join(names)}"
    require(value is None or value in names, message)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table. What is left unset comes from the file."""

    format: Format | None = None
    separator: str | None = None
    decimal_comma: bool = False
    thousands: str | None = None
    skip_rows: int | None = None
    header: bool = True
    encoding: str = "utf-8"
    na: Sequence[str] = ()
    on_invalid: OnInvalid = "error"
    keep_empty_rows: bool = False

    def __post_init__(self) -> None:
        require_choice("format", self.format, Format)
        require_choice("on_invalid", self.on_invalid, OnInvalid)
        require(not isinstance(self.na, str), "na takes a list of markers")
        _require((self.skip_rows or 0) >= 0, "skip_rows", "cannot be negative")
        if (mark := self.separator) is not None:
            usable = len(mark.encode()) == 1 and mark not in '"\r\n'
            _require(usable, "separator", "takes one ASCII character, such as ';' or '\\t'")
        if (mark := self.thousands) is not None:
            usable = len(mark) == 1 and not mark.isalnum() and mark not in "+-"
            _require(usable, "thousands", "takes one character, such as ',' or ' '")
            require(
                mark != "," or not self.decimal_comma,
                "a comma cannot mark both thousands and decimals; "
                f"drop {option('thousands')} or {option('decimal_comma', True)}",
            )
        try:
            "".encode(self.encoding)
        except LookupError:
            message = f"{option('encoding')}: {quoted(self.encoding)} is not known"
            raise UsageError(message) from None


@dataclass(frozen=True, kw_only=True)
class WriteOptions:
    """How to write a table."""

    format: Format | None = None
    dtype: Dtype | None = None
    precision: int | None = None

    def __post_init__(self) -> None:
        require_choice("to", self.format, Format)
        require_choice("dtype", self.dtype, Dtype)
        _require(0 <= (self.precision or 0) <= 30, "precision", "takes 0 to 30 decimals")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `fit` that hold for every column. The stats file keeps them."""

    ddof: int = 0
    eps: float = 0.0
    range: tuple[float, float] = (0.0, 1.0)
    quantile_range: tuple[float, float] = (25.0, 75.0)
    knots: int = 1000

    def __post_init__(self) -> None:
        _require(self.ddof in (0, 1), "ddof", "is 0 (population) or 1 (sample)")
        _require(0 <= self.eps < math.inf, "eps", "must be a finite number, 0 or more")
        low, high = self.range
        _require(0 < high - low < math.inf, "range", "takes LOW,HIGH with LOW below HIGH")
        low, high = self.quantile_range
        _require(0 <= low < high <= 100, "quantile_range", "takes LOW,HIGH rising within 0..100")
        _require(2 <= self.knots <= 100_000, "knots", "takes 2 to 100000")


@dataclass(frozen=True, kw_only=True)
class After:
    """What follows one column's method, in this order."""

    clip: bool = False
    gamma: float = 1.0
    beta: float = 0.0
    squash: SquashKind | None = None


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to fit, before the table's columns are known."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    by: Sequence[str] = ()
    methods: Assignments = ()
    gamma: Assignments = ()
    beta: Assignments = ()
    clip: bool = False
    squash: SquashKind | None = None
    activation: str | None = None
    settings: Settings = Settings()

    def __post_init__(self) -> None:
        require_choice("squash", self.squash, SquashKind)
        finite = all(math.isfinite(value) for _, value in (*self.gamma, *self.beta))
        require(finite, f"{option('gamma')} and {option('beta')} take finite numbers")
        require(all(g for _, g in self.gamma), f"{option('gamma', 0)} would erase the column")
