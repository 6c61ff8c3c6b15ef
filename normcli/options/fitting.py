"""The options of a fit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias, TypeVar

from normcli.options.declaration import (
    INTEGER,
    NUMBER,
    NUMBER_OR_WORD,
    PAIR,
    SELECTOR_SETS,
    SELECTORS,
    SWITCH,
    TEXT,
    Options,
    declare,
    declared,
    given,
)
from normcli.options.methods import ACTIVATIONS, AUTO, METHODS
from normcli.options.reading import ReadOptions
from normcli.options.rows import CONDITIONS, FIRST, Condition, is_usable_first

T = TypeVar("T")
QUARTILES = (25.0, 75.0)
SquashKind = Literal["sigmoid", "hard-sigmoid", "tanh", "softsign", "hard-clip", "soft-clip"]
Encoding = Literal["onehot", "ordinal", "none"]
FillWith = Literal["mean", "median"] | float
# One value for every column, or values by column selector; the selector None means the rest.
PerColumn: TypeAlias = T | Mapping[str, T] | Mapping[str | None, T]


@dataclass(frozen=True, kw_only=True)
class MethodChoice(Options):
    """One column's method."""

    method: str = declare(
        TEXT,
        "standard",
        "How to scale:",
        "METHOD",
        choices=lambda: [*METHODS, AUTO],
        per_column=True,
    )


@dataclass(frozen=True, kw_only=True)
class EncodingChoice(Options):
    """What becomes of one column of categories."""

    categories: Encoding = declare(
        TEXT,
        "none",
        "Turn categories into numbers:",
        "ENCODING",
        choices=Encoding,
        per_column=True,
    )


@dataclass(frozen=True, kw_only=True)
class BeforeMethod(Options):
    """What precedes one column's method, in this order."""

    indicator: bool = declare(SWITCH, False, "Add NAME_missing for each column that has gaps.")
    fill: FillWith | None = declare(
        NUMBER_OR_WORD,
        None,
        "Scale a gap as the mean, the median or a number.",
        "VALUE",
        check=lambda x: x in ("mean", "median") if isinstance(x, str) else math.isfinite(x),
        rule="takes mean, median or a finite number",
        per_column=True,
        can_be_off=True,
    )
    winsorize: tuple[float, float] | None = declare(
        PAIR,
        None,
        "First hold values to these percentiles.",
        "LOW,HIGH",
        # Shares such as 0.01,0.99 would flatten nearly every value.
        check=lambda ends: 0 <= ends[0] < ends[1] <= 100 and ends[1] > 1,
        rule="takes rising percentiles within 0..100, such as 1,99",
        per_column=True,
        can_be_off=True,
    )


@dataclass(frozen=True, kw_only=True)
class AfterMethod(Options):
    """What follows one column's method, in this order."""

    clip: bool = declare(SWITCH, False, "Hold new values to the training range.")
    gamma: float = declare(
        NUMBER,
        1.0,
        "Multiply the result by G.",
        "G",
        check=lambda gamma: gamma and math.isfinite(gamma),
        rule="takes a finite number, and 0 would erase the column",
        per_column=True,
    )
    beta: float = declare(
        NUMBER,
        0.0,
        "Then add B.",
        "B",
        check=math.isfinite,
        rule="takes a finite number",
        per_column=True,
    )
    squash: SquashKind | None = declare(
        TEXT,
        None,
        "Last, pass the result through this function.",
        choices=SquashKind,
        can_be_off=True,
    )


@dataclass(frozen=True, kw_only=True)
class MethodSettings(Options):
    """The methods' own options, which hold for every column. The stats file keeps them."""

    ddof: int = declare(
        INTEGER,
        0,
        "1 gives the sample deviation.",
        "0|1",
        check=lambda ddof: ddof in (0, 1),
        rule="is 0 (population) or 1 (sample)",
    )
    eps: float = declare(
        NUMBER,
        0.0,
        "Divide by sqrt(variance + E).",
        "E",
        check=lambda eps: 0 <= eps < math.inf,
        rule="must be a finite number, 0 or more",
    )
    range: tuple[float, float] = declare(
        PAIR,
        (0.0, 1.0),
        "Where minmax and robust-minmax put their ends.",
        "LOW,HIGH",
        check=lambda ends: 0 < ends[1] - ends[0] < math.inf,
        rule="takes LOW,HIGH with LOW below HIGH",
    )
    quantile_range: tuple[float, float] | None = declare(
        PAIR,
        None,
        "The percentiles that set the scale. Default: 25,75 for robust, 1,99 for robust-minmax.",
        "LOW,HIGH",
        check=lambda ends: 0 <= ends[0] < ends[1] <= 100,
        rule="takes LOW,HIGH rising within 0..100",
        can_be_off=True,
    )
    knots: int = declare(
        INTEGER,
        1000,
        "The points of a quantile map.",
        "N",
        check=lambda knots: 2 <= knots <= 100_000,
        rule="takes 2 to 100000",
    )
    center: bool = declare(SWITCH, True, "Divide without subtracting, so that a zero stays a zero.")


COLUMN_OPTIONS = declared(MethodChoice, BeforeMethod, AfterMethod)


@dataclass(frozen=True, kw_only=True)
class Request(Options):
    """What to fit, before the table's columns are known. Make one with `of`."""

    columns: Sequence[str] = declare(
        SELECTORS,
        (),
        "A name, comma list or pattern to scale. Default: every measurement.",
        "COLUMN",
    )
    exclude: Sequence[str] = declare(SELECTORS, (), "Columns to leave out.", "COLUMN")
    by: Sequence[str] = declare(
        SELECTORS, (), "Use separate statistics for each value of this key.", "COLUMN"
    )
    together: Sequence[Sequence[str]] = declare(
        SELECTOR_SETS, (), "Columns that share one set of statistics, as in open,close.", "COLUMNS"
    )
    target: Sequence[str] = declare(
        SELECTORS, (), "What a model predicts: scaled, but new data may lack it.", "COLUMN"
    )
    weights: str | None = declare(
        TEXT, None, "Count each row as often as this column says.", "COLUMN", can_be_off=True
    )
    where: Sequence[str] = declare(
        CONDITIONS, (), "Learn only from such rows, as in 'split = train'.", "'COLUMN OP VALUE'"
    )
    first: int | str | None = declare(
        FIRST,
        None,
        "Learn only from the opening rows.",
        "N|P%",
        check=is_usable_first,
        rule="takes at least one row, or a share above 0% and up to 100%",
        can_be_off=True,
    )
    for_activation: str | None = declare(
        TEXT,
        None,
        "Use the method that suits an activation, such as relu or tanh.",
        "NAME",
        choices=ACTIVATIONS,
    )
    ignore: Sequence[str] = declare(
        SELECTORS, (), "Accept a warning, a stop or a kind of drift.", "[COLUMN=]CODE"
    )
    # For each of the `COLUMN_OPTIONS`, its values by selector, of which a later one wins.
    per_column: Mapping[str, Mapping[str | None, Any]] = field(default_factory=dict)
    encodings: Mapping[str | None, Encoding] = field(default_factory=dict)  # likewise
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)  # that a recipe gives columns
    settings: MethodSettings = field(default_factory=MethodSettings)
    read: ReadOptions = field(default_factory=ReadOptions)
    scale_all: bool = False  # ids, dates and flags too
    recipe: "Request | None" = None  # an earlier fit's choices, which these overrule
    indicators: Sequence[str] | None = None  # of a recipe: the columns that get one, gaps or not

    @classmethod
    def of(cls, recipe: "Request | None" = None, **values: Any) -> Self:
        """From the keywords of `normcli.fit`, and other fields. One that is None is not given."""
        values, earlier = given(values, values), recipe or cls()
        per_column = {
            keyword: _by_selector(keyword, values.pop(keyword))
            for keyword in COLUMN_OPTIONS
            if keyword in values
        }
        if "categories" in values:
            values["encodings"] = _by_selector("categories", values.pop("categories"))
        settings = {key: values.pop(key) for key in declared(MethodSettings) if key in values}
        read = values.pop("read", ReadOptions()).overruling(earlier.read)
        values.setdefault("weights", earlier.weights)
        values = {"where": earlier.where, "first": earlier.first} | values
        request = cls(**values, per_column=per_column, recipe=recipe, read=read)
        ignore = sorted({*request.ignore, *earlier.ignore})
        return replace(request, settings=replace(earlier.settings, **settings), ignore=ignore)

    @property
    def scaling_selectors(self) -> list[str]:
        """All that choose a column for scaling or give it an option, a recipe's too."""
        named = [name for values in self.per_column.values() for name in values if name is not None]
        named += [name for names in (self.columns, self.target, *self.together) for name in names]
        return named + (self.recipe.scaling_selectors if self.recipe else [])

    @property
    def reads_keys(self) -> bool:
        """Whether cells are matched as text, for which whole numbers must not become floats."""
        requests = [self, *filter(None, [self.recipe])]
        return any(one.by or one.where or one.encodings for one in requests)

    @property
    def selectors(self) -> list[str]:
        """Those, and all that name a column for another part in the fit."""
        requests = [self, *filter(None, [self.recipe])]
        named = [
            name for one in requests for name in (*one.by, one.weights, *one.encodings) if name
        ]
        named += [
            c.column for one in requests for text in one.where for c in Condition.splits(text)
        ]
        return self.scaling_selectors + named


def _by_selector(keyword: str, value: Any) -> dict[str | None, Any]:
    values = value if isinstance(value, Mapping) else {None: value}
    return {
        None if selector is None else str(selector): FIT_OPTIONS[keyword].checked(keyword, one)
        for selector, one in values.items()
    }


# Every option of `fit` but those on reading, by keyword.
FIT_OPTIONS = declared(
    MethodChoice, Request, EncodingChoice, BeforeMethod, MethodSettings, AfterMethod
)
# Those that `compare` gives to every candidate.
COMPARE_OPTIONS = {
    keyword: FIT_OPTIONS[keyword]
    for keyword in ("columns", "exclude", "where", "first", "categories", "fill", "indicator")
}
