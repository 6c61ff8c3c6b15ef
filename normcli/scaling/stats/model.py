"""What a stats file holds. docs/stats-format.md describes each key."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveInt,
    TypeAdapter,
    model_validator,
)

from normcli.columns.names import list_name, position_names
from normcli.columns.roles import CLASSES, FLAG, Role
from normcli.columns.styles import ColumnType, NumberStyle
from normcli.errors import MEND, DataError, Finding, Level, mend_flags, printable
from normcli.options import AfterMethod, BeforeMethod, MethodSettings, ReadOptions, given_flags
from normcli.options.fitting import QUARTILES
from normcli.scaling.stats.category import Category
from normcli.scaling.steps.fields import Counts, Model, Parameter, check, floats
from normcli.scaling.steps.primitives import Fill, Step, join
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.percentiles import Percentiles

FORMAT = "normcli-stats"
VERSION = 4
_SOURCES = ("all", "sample", "merged")


def finite_or_none(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None


def _only_if_given() -> Any:
    return Field(default=None, exclude_if=lambda value: value is None)


def _can_weigh(count: Any, weights: Sequence[Any] | None) -> bool:
    """Whether these can be the sums that `Moments` keeps of the weights of `count` values."""
    return not weights or bool(np.min(weights) >= 0 and np.all((weights[0] > 0) == (count > 0)))


class Note(Model):
    """A finding as it is stored. A stop is stored only once it has been accepted."""

    code: str
    message: str
    level: Level = Field(default="warning", exclude_if=lambda level: level == "warning")
    mend: dict[str, Any] = Field(default={}, exclude_if=lambda mend: not mend)

    @classmethod
    def of(cls, finding: Finding) -> Self:
        mend = dict(finding.mend)
        return cls(code=finding.code, message=finding.message, level=finding.level, mend=mend)

    def finding(self, column: str | None) -> Finding:
        flags = mend_flags(self.mend)
        template = MEND.join(self.message.rsplit(flags, 1)) if flags else self.message
        return Finding(self.code, template, column, level=self.level, mend=self.mend)


@dataclass(frozen=True)
class Distribution(Percentiles):
    """A percentile table, and what it was made from: all the values, a sample, or a merge."""

    source: str

    @classmethod
    def of_table(cls, table: Percentiles, source: str) -> Self:
        return cls(table.values, table.below, table.equal, source)

    @classmethod
    def from_json(cls, given: Any) -> Self:
        if isinstance(given, cls):
            return given
        check(None, isinstance(given, dict) and given.get("source") in _SOURCES, "no valid source")
        lists = [given.get(key) for key in ("values", "below", "equal")]
        values, below, equal = floats(lists, (2,))
        table = cls(values, below, equal, given["source"])
        check(None, len(table.values), "lengths differ")
        counts = np.concatenate([table.below[:1], table.equal, table.gaps])
        rising = (table.values[1:] > table.values[:-1]).all() and counts.min() >= 0
        return check(table, rising and 0 < table.size < 2**62, "values and counts must rise")

    def to_json(self) -> dict[str, Any]:
        below, equal = self.below.astype(np.int64), self.equal.astype(np.int64)
        return {"source": self.source, "values": self.values, "below": below, "equal": equal}


_StoredDistribution = Annotated[
    Distribution,
    PlainValidator(Distribution.from_json),
    PlainSerializer(Distribution.to_json, return_type=Any),
]


class Sums(Model):
    """Moments, of a column or of each of its groups. Without values, everything is 0."""

    count: Parameter
    min: Parameter
    max: Parameter
    mean: Parameter
    sums: tuple[Parameter, Parameter, Parameter, Parameter]
    weights: tuple[Parameter, Parameter, Parameter] | None = _only_if_given()

    @model_validator(mode="after")
    def _usable(self) -> Self:
        rows = self.count, self.min, self.max, self.mean, *self.sums, *(self.weights or ())
        shapes = set(map(np.shape, rows))
        check(self, len(shapes) > 1 or _can_weigh(self.count, self.weights), "bad weights")
        return check(self, len(shapes) == 1 and np.all(self.count >= 0), "lengths or counts differ")

    @classmethod
    def of(cls, moments: Moments) -> "Sums":
        count, _, low, high, mean, *sums = np.nan_to_num(moments.data)
        return cls(
            count=count,
            min=low,
            max=high,
            mean=mean,
            sums=tuple(sums[:4]),
            weights=tuple(sums[4:]) or None,
        )

    @property
    def moments(self) -> Moments:
        ends = [np.where(self.count > 0, end, np.nan) for end in (self.min, self.max)]
        data = [self.count, self.count * 0, *ends, self.mean, *self.sums, *(self.weights or ())]
        return Moments(np.array(data, float))


class Summary(Model):
    count: NonNegativeInt
    missing: NonNegativeInt
    infinite: NonNegativeInt
    mean: float | None
    std: NonNegativeFloat | None
    min: float | None
    max: float | None
    skew: float | None
    kurtosis: float | None
    sums: tuple[float, float, float, float]
    weights: tuple[float, float, float] | None = _only_if_given()
    whole: bool
    percentiles: _StoredDistribution | None

    @model_validator(mode="after")
    def _usable(self) -> Self:
        check(self, _can_weigh(self.count, self.weights), "bad weights")
        present = {value is not None for value in (self.mean, self.min, self.max, self.percentiles)}
        return check(self, present == {self.count > 0}, "count disagrees with the statistics")

    @classmethod
    def of(
        cls,
        moments: Moments,
        cells: Any,
        ddof: int,
        whole: Sequence[bool],
        percentiles: Sequence[Distribution | None],
    ) -> list["Summary"]:
        """The summary of each of many columns, which have so many `cells`, gaps included."""
        figures = {
            "mean": np.where(moments.count > 0, moments.mean, np.nan),
            "std": np.where(
                np.maximum(moments.count, moments.weight * moments.whole_weights) > ddof,
                moments.std(ddof),
                np.nan,
            ),
            "min": moments.low,
            "max": moments.high,
            **dict(zip(("skew", "kurtosis"), moments.shape())),
        }
        counts, shown = moments.data.T.tolist(), np.array([*figures.values()]).T.tolist()
        missing = (cells - moments.count - moments.infinite).tolist()
        each = zip(counts, missing, shown, whole, percentiles)
        return [
            cls(
                count=int(count),
                missing=int(gaps),
                infinite=int(infinite),
                **dict(zip(figures, map(finite_or_none, of_column))),
                sums=sums[:4],
                weights=sums[4:] or None,
                whole=is_whole,
                percentiles=table,
            )
            for (count, infinite, _, _, _, *sums), gaps, of_column, is_whole, table in each
        ]

    @classmethod
    def of_nothing(cls) -> "Summary":
        """The summary of no rows. It stands in where an imported file has none."""
        return cls.of(Moments.empty(1), 0, 0, [False], [None])[0]

    @property
    def moments(self) -> Moments:
        data = [self.count, self.infinite, self.min, self.max, self.mean or 0.0, *self.sums]
        return Moments(np.array([*data, *(self.weights or ())], float))

    @property
    def cells(self) -> int:
        """The number of rows, or for a position of a nested list that of the vectors."""
        return self.count + self.missing + self.infinite

    @property
    def effective_count(self) -> float:
        """The count, or with weights the effective sample size."""
        return float(self.moments.effective_count) if self.weights else self.count

    @property
    def constant(self) -> bool:
        """Whether there are values, and they differ by rounding at most."""
        if self.min is None or self.max is None:
            return False
        close = self.max - self.min <= 1e-6 * abs(self.max) + 1e-37  # a cheap test comes first
        return close and bool(self.moments.constant)

    @property
    def fits_a_flag(self) -> bool:
        """Whether there is no value that a flag lacks. There may be only one, or none."""
        if self.infinite or not {self.min, self.max} <= {-1, 0, 1, None}:
            return False
        if self.min == self.max:
            return True
        # The variance is this large only if no value lies between the extremes.
        moments = self.moments
        largest = (moments.mean - moments.low) * (moments.high - moments.mean)
        return self.max == 1 and bool(largest - moments.std() ** 2 < 1e-12)

    @property
    def most_levels(self) -> float:
        """How many different values a column of whole numbers has, or at most can have."""
        values = self.table.values
        return values[-1] - values[0] + 1 if self.table.gaps.any() else len(values)

    @property
    def table(self) -> Percentiles:
        assert self.percentiles
        return self.percentiles


class Choice(Model):
    """Why `auto` chose a column's method, and the skew before and after it."""

    reason: str
    skew_before: float | None
    skew_after: float | None


class Asked(Model):
    """The options that a column which could be a label gets, if a merge shows that it is none."""

    method: str
    before: BeforeMethod = Field(
        default=BeforeMethod(), exclude_if=lambda before: before == BeforeMethod()
    )
    after: AfterMethod = Field(
        default=AfterMethod(), exclude_if=lambda after: after == AfterMethod()
    )


class ColumnGroups(Model):
    """One column's steps and moments in each group, in the order of the file's group keys."""

    steps: list[Step]
    summary: Sums
    reshaped: Sums | None = None
    zero_iqr: NonNegativeInt = 0


class Column(Model):
    method: str
    numeric: bool = True
    target: bool = False
    auto: Choice | None = None
    asked: Asked | None = None
    before: BeforeMethod = BeforeMethod()
    after: AfterMethod = AfterMethod()
    indicator: str | None = None  # the name of the added column that marks the gaps
    sampled: bool = False
    approximate: bool = False
    steps: list[Step]
    summary: Summary = Field(default_factory=Summary.of_nothing)
    reshaped: Sums | None = None
    warnings: list[Note]
    groups: ColumnGroups | None = None
    no_spread: bool = Field(default=False, exclude=True)  # by the method's measure; not stored

    @property
    def label(self) -> str | None:
        """`FLAG` or `CLASSES`, if it was left as it is for holding the values of a label."""
        if self.asked is None or self.method != "none" or self.auto:
            return None
        return (
            FLAG if self.summary.fits_a_flag and self.summary.min != self.summary.max else CLASSES
        )

    @property
    def fills(self) -> bool:
        """Whether a missing value gets a result."""
        return any(isinstance(step, Fill) for step in self.steps)

    @property
    def reshaping(self) -> list[Step]:
        """The method's steps, from the first to the last that changes the column's shape."""
        unsquashed = self.steps[:-1] if self.after.squash else self.steps
        bending = [at for at, step in enumerate(unsquashed) if step.bends]
        return unsquashed[bending[0] : bending[-1] + 1] if bending else []

    @property
    def chain(self) -> list[Step]:
        """The steps to run. With groups, the global parameters follow the last group's."""
        return join([self.groups.steps, self.steps]) if self.groups else self.steps

    @model_validator(mode="after")
    def _usable(self) -> Self:
        check(self, all(step.group_counts() <= {None} for step in self.steps), "expected numbers")
        check(self, not self.reshaped or not np.ndim(self.reshaped.count), "expected numbers")
        ops = [step.op for step in self.steps]
        alike = not self.groups or [step.op for step in self.groups.steps] == ops
        return check(self, alike, "the groups have other steps than the column")


class Groups(Model):
    by: list[str]
    keys: list[tuple[str, ...]]
    # Other ways in which training wrote some of the keys, such as 1.0 beside 1.
    spellings: list[tuple[str, ...]] = Field(default=[], exclude_if=lambda keys: not keys)
    rows: Counts


def _read_flags(flags: dict[str, Any]) -> dict[str, Any]:
    return flags and given_flags(TypeAdapter(ReadOptions).validate_python(flags))


class Reading(Model):
    """The training file's layout and its way with numbers, where they were not plain."""

    na: list[str]
    decimal: Literal[".", ","] | None = None
    thousands: str | None = None
    separator: str | None = None  # of the file that the marks were inferred from
    doubtful_points: bool = False  # every dotted value, such as 2.000, could have been thousands
    units: dict[str, str] = Field(default={})  # of the columns that held amounts
    # Of the columns that are not scaled.
    types: dict[str, ColumnType] = Field(default={}, exclude_if=lambda types: not types)
    # The fit's other read options. A recipe repeats them, and `apply` only recalls them.
    flags: Annotated[dict[str, Any], AfterValidator(_read_flags)] = Field(default={})

    def options(self) -> dict[str, Any]:
        """The read options that the fit was given, by keyword."""
        return self.flags | ({"na": self.na} if self.na else {})

    @property
    def style(self) -> NumberStyle | None:
        return NumberStyle(self.decimal, self.thousands, self.separator) if self.decimal else None


class StatsFile(Model):
    format: str = FORMAT
    version: int = VERSION
    imported: str | None = None  # the library that did the fit, of which only the steps are known
    rows: NonNegativeInt = 0
    parts: list[str] = Field(default=[], exclude_if=lambda parts: not parts)  # digests, if merged
    options: MethodSettings = MethodSettings()
    reading: Reading
    where: list[str] = Field(default=[])  # the conditions that the rows met
    first: int | str | None = None  # how many of those were taken, or what share
    together: list[list[str]] = Field(default=[])  # columns that share statistics
    weights: str | None = _only_if_given()  # the column that held them
    excluded: list[str] = Field(default=[])  # for a recipe to know them
    ignore: list[str] = Field(default=[])  # the findings that were accepted
    left_alone: dict[str, str] = Field(default={})  # why each of these columns is not scaled
    roles: dict[str, Role] = Field(default={}, exclude_if=lambda roles: not roles)
    # The length of each list column's last axis. Its positions are columns, such as `action[3]`.
    lists: dict[str, PositiveInt] = Field(default={}, exclude_if=lambda lists: not lists)
    outputs: list[str] | None = None  # the only columns that `apply` gives, in their order
    columns: dict[str, Column]
    categories: dict[str, Category] = Field(default={}, exclude_if=lambda entries: not entries)
    warnings: list[Note]
    groups: Groups | None = None

    @model_validator(mode="after")
    def _usable(self) -> Self:
        check(self, self.numeric or self.encoded, "there is no column")
        check(self, self.numeric.keys().isdisjoint(self.categories), "a column is listed twice")
        fitted = self.rows > 0 and "options" in self.model_fields_set
        check(self, not self.rows if self.imported else fitted, "wrong or absent rows or options")
        numeric = self.numeric
        shared = [name for names in self.together for name in names]
        distinct = len(set(shared)) == len(shared) and all(self.together)
        check(self, distinct and numeric.keys() >= set(shared), "bad sets of columns")
        added = [column.indicator for column in numeric.values() if column.indicator]
        check(self, len({*added, *numeric}) == len(added) + len(numeric), "bad indicator names")
        if self.outputs is not None:
            distinct = len(set(self.outputs)) == len(self.outputs) > 0
            check(self, distinct and {*added, *numeric} >= set(self.outputs), "bad outputs")
        keys = self.groups.keys if self.groups else []
        if self.groups:
            whole = len(set(keys)) == len(keys) == len(self.groups.rows) > 0
            lengths = {len(key) for key in (*keys, *self.groups.spellings)}
            check(self, whole and lengths == {len(self.groups.by)}, "bad group keys")
        for name, column in self.numeric.items():
            summary, groups = column.summary, column.groups
            adds_up = summary.cells == self.rows or list_name(name) in self.lists
            check(self, adds_up, f"the counts of {name!r} do not add up to the rows")
            grouped = keys and (column.steps or column.label)
            check(self, bool(groups) == bool(grouped), f"{name!r} lacks its groups")
            if groups:
                sums = [groups.summary, groups.reshaped or groups.summary]
                sizes = {np.size(one.count) if np.ndim(one.count) else None for one in sums}
                sizes = sizes.union(*(step.group_counts() for step in groups.steps))
                check(self, sizes == {len(keys)}, f"{name!r} has the wrong number of groups")
        return self

    @model_validator(mode="after")
    def _with_quartiles(self) -> Self:
        """The file spells out the default percentiles, unless its methods differ on them."""
        if not self.options.quantile_range and not self.uses("robust-minmax"):
            vars(self)["options"] = replace(self.options, quantile_range=QUARTILES)
        return self

    def uses(self, method: str) -> bool:
        """Whether any column has this method, or would have it if it were no label."""
        return any((column.asked or column).method == method for column in self.columns.values())

    @property
    def by(self) -> list[str]:
        """The names of the group key columns."""
        return self.groups.by if self.groups else []

    @property
    def numeric(self) -> dict[str, Column]:
        return {name: column for name, column in self.columns.items() if column.numeric}

    @property
    def encoded(self) -> dict[str, Category]:
        return {name: one for name, one in self.categories.items() if one.is_encoded}

    def require_statistics(self, task: str) -> None:
        """Refuse a task, such as "merge a.json", if the training data's statistics are unknown."""
        if self.imported:
            raise DataError(
                f"cannot {task}: a scaler imported from {printable(self.imported)} has only its "
                "transform, and no record of the training data; run normcli fit on that data"
            )

    @property
    def features(self) -> dict[str, Column]:
        """The fitted columns that are not targets."""
        return {name: column for name, column in self.numeric.items() if not column.target}

    @property
    def output_names(self) -> list[str]:
        """The columns of a scaled row, in order. Indicators come last, unless `outputs` says."""
        return self.outputs or [*self.numeric, *self.indicators.values()]

    def positions(self, name: str) -> list[str]:
        """The names of a list column's positions, whether or not they were fitted."""
        return position_names(name, self.lists[name])

    @property
    def list_of_position(self) -> dict[str, str]:
        """The list column of each position, by their names."""
        return {position: name for name in self.lists for position in self.positions(name)}

    @property
    def indicators(self) -> dict[str, str]:
        """The name of each added indicator column, by the column whose gaps it marks."""
        return {name: column.indicator for name, column in self.columns.items() if column.indicator}

    def findings(self, level: Level | None = None) -> list[Finding]:
        """Every finding, or those of one level. Of each column's, the most useful comes first."""
        notes = [(None, self.warnings), *((n, c.warnings) for n, c in self.columns.items())]
        return [n.finding(name) for name, some in notes for n in some if level in (None, n.level)]
