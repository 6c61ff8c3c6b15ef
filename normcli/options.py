"""Options and their checks. Nothing heavy is imported, so that `--help` stays quick."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from normcli.errors import UsageError, option, quoted
from normcli.formats.registry import FORMATS, written_formats

OnInvalid = Literal["error", "missing"]
Dtype = Literal["float32", "float64"]
Unseen = Literal["error", "global"]
SquashKind = Literal["sigmoid", "hard-sigmoid", "tanh", "softsign", "hard-clip", "soft-clip"]
SqlDialect = Literal["duckdb", "postgres", "sqlite"]
FillWith = Literal["mean", "median"] | float
Order = Literal["l2", "l1", "max"]
WHITESPACE = "whitespace"  # as a separator: any run of spaces and tabs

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


class _Default(str):
    """A value that was not given. The same text, given on purpose, overrules a recipe."""


_ERROR: Any = _Default("error")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table. What is left unset comes from the file."""

    format: str | None = None
    separator: str | None = None
    decimal_comma: bool = False
    thousands: str | None = None
    skip_rows: int | None = None
    header: bool = True
    encoding: str = _Default("utf-8")
    na: Sequence[str] = ()
    on_invalid: OnInvalid = _ERROR
    keep_empty_rows: bool = False
    skip_after_header: int | None = None
    skip_footer: int | None = None

    def __post_init__(self) -> None:
        require_choice("format", self.format, FORMATS)
        require_choice("on_invalid", self.on_invalid, OnInvalid)
        require(not isinstance(self.na, str), "na takes a list of markers")
        # The stats file keeps these, so a NumPy integer or header=None takes its plain type.
        for keyword in ("decimal_comma", "header", "keep_empty_rows"):
            vars(self)[keyword] = bool(getattr(self, keyword))
        for keyword in ("skip_rows", "skip_after_header", "skip_footer"):
            if (count := getattr(self, keyword)) is not None:
                vars(self)[keyword] = operator.index(count)
                _require(count >= 0, keyword, "cannot be negative")
        rule = f"needs a header; with {option('header', False)}, use {option('skip_rows')}"
        _require(self.header or not self.skip_after_header, "skip_after_header", rule)
        if (mark := self.separator) is not None and mark != WHITESPACE:
            usable = len(mark.encode()) == 1 and mark not in '"\r\n'
            rule = f"takes one ASCII character, such as ';' or '\\t', or the word {WHITESPACE}"
            _require(usable, "separator", rule)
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

    def overruled_by(self, given: "ReadOptions") -> "ReadOptions":
        """These options, but for those that `given` sets. The missing markers of both count."""
        texts: dict[str, Any] = {key: x for key, x in vars(given).items() if type(x) is str}
        return replace(self, **given_flags(given) | texts, na=[*self.na, *given.na])


def given_flags(options: ReadOptions) -> dict[str, Any]:
    """The read options that do not have their usual value, apart from the missing markers."""
    usual = vars(ReadOptions())
    return {key: x for key, x in vars(options).items() if x != usual[key] and key != "na"}


@dataclass(frozen=True, kw_only=True)
class WriteOptions:
    """How to write a table."""

    format: str | None = None
    dtype: Dtype | None = None
    precision: int | None = None

    def __post_init__(self) -> None:
        require_choice("to", self.format, written_formats())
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
class Before:
    """What precedes one column's method, in this order."""

    indicator: bool = False
    fill: FillWith | None = None
    winsorize: tuple[float, float] | None = None  # percentiles

    def __post_init__(self) -> None:
        if isinstance(self.fill, str):
            rule = f"takes mean, median or a number, not {quoted(self.fill)}"
            _require(self.fill in ("mean", "median"), "fill", rule)
        else:
            _require(math.isfinite(self.fill or 0), "fill", "takes a finite number")
        # Shares such as 0.01,0.99 would flatten nearly every value.
        low, high = self.winsorize or (0, 100)
        rule = "takes rising percentiles within 0..100, such as 1,99"
        _require(0 <= low < high <= 100 and high > 1, "winsorize", rule)


@dataclass(frozen=True, kw_only=True)
class After:
    """What follows one column's method, in this order."""

    clip: bool = False
    gamma: float = 1.0
    beta: float = 0.0
    squash: SquashKind | None = None

    def __post_init__(self) -> None:
        require_choice("squash", self.squash, SquashKind)
        finite = math.isfinite(self.gamma) and math.isfinite(self.beta)
        require(finite, f"{option('gamma')} and {option('beta')} take finite numbers")
        require(self.gamma, f"{option('gamma', 0)} would erase the column")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """An earlier fit's choices. The options that are given beside it overrule them."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    by: Sequence[str] = ()
    target: Sequence[str] = ()
    together: Sequence[Sequence[str]] = ()
    ignore: Sequence[str] = ()
    indicators: Sequence[str] | None = None  # the columns that got one, whatever gaps they have now
    per_column: Mapping[str, Assignments] = field(default_factory=dict)  # as in a `Request`
    settings: Settings = Settings()
    read: ReadOptions = ReadOptions()


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to fit, before the table's columns are known."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    by: Sequence[str] = ()
    target: Sequence[str] = ()
    together: Sequence[Sequence[str]] = ()  # the selectors of each set of columns
    methods: Assignments = ()
    fill: Assignments = ()
    winsorize: Assignments = ()
    gamma: Assignments = ()
    beta: Assignments = ()
    indicator: bool | None = None
    clip: bool | None = None
    squash: SquashKind | None = None
    activation: str | None = None
    scale_all: bool = False  # ids, dates and flags too
    ignore: Sequence[str] = ()
    settings: Settings = Settings()
    recipe: Recipe | None = None

    @property
    def per_column(self) -> dict[str, Assignments]:
        """What was given of the method, and of each field of `Before` and `After`."""
        general = {key: getattr(self, key) for key in ("indicator", "clip", "squash")}
        return {
            "method": self.methods,
            **{key: getattr(self, key) for key in ("fill", "winsorize", "gamma", "beta")},
            **{key: [(None, value)] for key, value in general.items() if value is not None},
        }

    def __post_init__(self) -> None:
        require_values(self.per_column)


def require_values(per_column: Mapping[str, Assignments]) -> None:
    """Refuse a value that `Before` or `After` would not take."""
    for kind in (Before, After):
        for keyword in vars(kind()):
            for _, value in per_column.get(keyword, ()):
                kind(**{keyword: value})
