"""What a check found, as records, as lines of text and as JSON."""

import json
from dataclasses import dataclass, field
from typing import Any

from normcli.arrays import Floats
from normcli.columns.key_values import Key, describe
from normcli.errors import Finding, counted, option

_SEASONAL = (
    f"; if this is one day or season of a longer series, pass {option('ignore', ['values'])}, "
    "which still fails far values and a change of unit"
)
_SEASON_FACTOR = 5  # values that are all so many times smaller or larger are no season
_NARROWER = 0.75


@dataclass
class GroupDrift:
    """How many groups show one kind of drift in a column, and the figures of the worst."""

    groups: int
    key: Key
    mean: float | None
    training_mean: float | None
    std: float | None
    training_std: float | None
    missing_rate: float
    training_missing_rate: float
    far_count: int
    training_min: float | None
    training_max: float | None

    def describe(self, kind: str) -> str:
        if kind == "magnitude":
            what = "values far smaller than any in training"
        elif kind == "values":
            what = (
                f"mean {self.mean:.6g}, was {self.training_mean:.6g}, "
                f"and deviation {self.std:.3g}, was {self.training_std:.3g},"
            )
        elif kind == "range":
            what = _far_outside(self.far_count, self.training_min, self.training_max)
        else:
            what = f"{self.missing_rate:.1%} missing, was {self.training_missing_rate:.1%},"
        others = f", the worst of {self.groups:,} that drifted" if self.groups > 1 else ""
        return f"{what} in the group {describe(self.key)}{others}"


def _far_outside(count: int, low: float | None, high: float | None) -> str:
    return f"{counted(count, 'value')} far outside the training range of {low:.6g} to {high:.6g}"


@dataclass
class ColumnCheck:
    """One column's verdict and figures. A figure pools all groups, and is None if undefined."""

    drift: list[str] = field(default_factory=list)  # in the order of DRIFT_KINDS
    ignored: list[str] = field(default_factory=list)  # drift that was found and accepted
    absent: bool = False
    count: int = 0
    mean_shift: float | None = None
    spread_ratio: float | None = None
    size_ratio: float | None = None  # only where the values have drifted, or are mostly 0
    psi: float | None = None
    ks: float | None = None
    outside_range: float | None = None
    missing_rate: float | None = None
    missing_change: float | None = None
    far_count: int = 0
    min: float | None = None
    max: float | None = None
    training_min: float | None = None
    training_max: float | None = None
    refused: str | None = None
    worst_groups: dict[str, GroupDrift] = field(default_factory=dict)  # by kind of drift

    def describe(self) -> str:
        """The column's drift, with the figures behind each kind."""
        return "; ".join(
            self.worst_groups[kind].describe(kind) if kind in self.worst_groups else self._say(kind)
            for kind in self.drift
        )

    @property
    def within_training(self) -> bool:
        """Whether only the values have drifted, and are still of the kind that training had."""
        resized = self.size_ratio and not 1 / _SEASON_FACTOR < self.size_ratio < _SEASON_FACTOR
        return self.drift == ["values"] and not resized and (self.outside_range or 0) < 0.25

    @property
    def narrowed(self) -> bool:
        """Whether the values spread clearly less than in training, in the worst group if any."""
        if worst := self.worst_groups.get("values"):
            return (worst.std or 0) < _NARROWER * (worst.training_std or 0)
        return self.spread_ratio is not None and self.spread_ratio < _NARROWER

    def _say(self, kind: str) -> str:
        if kind == "absent":
            allow = option("allow_missing", True)
            return f"absent from the input; if that is expected, pass {allow}"
        if kind == "refused":
            return f"apply would refuse it, since {self.refused}"
        if kind == "range":
            far = _far_outside(self.far_count, self.training_min, self.training_max)
            return f"{far} (now {self.min:.6g} to {self.max:.6g})"
        if kind == "magnitude":
            if not (ratio := self.size_ratio):
                return "every value is 0"
            how = f"{ratio:.3g} times larger" if ratio > 1 else f"{1 / ratio:.3g} times smaller"
            return f"the values are at least {how} than in training, as in another unit"
        if kind == "missing":
            before = (self.missing_rate or 0) - (self.missing_change or 0)
            return f"{self.missing_rate:.1%} missing, was {abs(before):.1%}"
        figures = [f"PSI {self.psi:.2f}, KS {self.ks:.2f}"]
        if self.mean_shift is not None and self.spread_ratio is not None:
            figures.append(f"mean {self.mean_shift:+.3g} deviations")
            figures.append(f"spread x{self.spread_ratio:.3g}")
        return ", ".join([*figures, f"{self.outside_range:.1%} outside the training range"])


@dataclass
class UnseenGroups:
    """The rows in groups that the training data lacks."""

    drift: bool = False
    rows: int = 0
    keys: list[Key] = field(default_factory=list)  # the first few

    def describe(self, refused: bool) -> str:
        outcome = (
            f"apply would refuse them, unless it and check get {option('unseen', 'global')}"
            if refused
            else "they get the global statistics"
        )
        return (
            f"{counted(self.rows, 'row')} in groups that the training data lacks, such as "
            f"{describe(self.keys[0])}; {outcome}"
        )


@dataclass
class Check:
    """The outcome of one check: each column's verdict, the unseen groups and the warnings."""

    source: str  # the name of what was checked
    rows: int
    max_psi: float
    columns: dict[str, ColumnCheck]
    unseen_groups: UnseenGroups | None
    unseen_refused: bool
    warnings: list[Finding]
    samples: dict[str, Floats]  # of the new values, for pictures: ascending, then NaN

    def alarms(self) -> list[Finding]:
        """A finding for each column that drifted, and one for unseen groups."""
        drifted = {name: column for name, column in self.columns.items() if column.drift}
        # The flag is named only where it would pass the table, and that looks like a slice.
        seasonal = (
            all(column.within_training for column in drifted.values())
            and any(column.narrowed for column in drifted.values())
            and not (self.unseen_groups and self.unseen_groups.drift)
        )
        alarms, where = list[Finding](), f"(in {self.source})"
        for name, column in drifted.items():
            hint = _SEASONAL * (seasonal and not alarms)
            alarms.append(Finding("drift", f"{column.describe()} {where}{hint}", name))
        if (unseen := self.unseen_groups) and unseen.drift:
            alarms.append(Finding("drift", f"{unseen.describe(self.unseen_refused)} {where}"))
        return alarms

    def document(self) -> dict[str, Any]:
        """The result as plain dicts, lists and numbers."""
        document = {
            "drift": bool(self.alarms()),
            "rows": self.rows,
            "max_psi": self.max_psi,
            "columns": self.columns,
            "unseen_groups": self.unseen_groups,
            "warnings": [
                {"code": one.code, "message": one.message, "column": one.column}
                for one in self.warnings
            ],
        }
        return dict(json.loads(json.dumps(document, allow_nan=False, default=vars)))
