"""Which options hold for a column, where some are general and some are its own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from normcli.columns.names import select
from normcli.errors import option
from normcli.options import AfterMethod, BeforeMethod
from normcli.options.fitting import COLUMN_OPTIONS
from normcli.options.methods import UNSCALED

USUAL = {keyword: declared.default for keyword, declared in COLUMN_OPTIONS.items()}
# A model is to learn a target's true values, and to give them back.
_SPARING_TARGETS = ("indicator", "fill", "winsorize", "clip", "squash")


class ColumnOptions(NamedTuple):
    """A column's method, and what comes before and after it."""

    method: str
    before: BeforeMethod
    after: AfterMethod

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "ColumnOptions":
        before, after = (
            {key: values[key] for key in vars(kind())} for kind in (BeforeMethod, AfterMethod)
        )
        return cls(values["method"], BeforeMethod(**before), AfterMethod(**after))

    def values(self) -> dict[str, Any]:
        return {"method": self.method, **vars(self.before), **vars(self.after)}


@dataclass
class Layer:
    """The options that come from one place: the flags, or a recipe."""

    general: dict[str, Any] = field(default_factory=dict)
    by_column: dict[int, dict[str, Any]] = field(default_factory=dict)  # by column
    named: set[int] = field(default_factory=set)  # outright, for anything but being left alone

    @property
    def scaled(self) -> set[int]:
        """The columns that have a method of their own, or another option that changes values."""
        idle = USUAL | {"method": UNSCALED}
        return {
            column
            for column, given in self.by_column.items()
            if any(given[key] != idle[key] for key in given.keys() - {"fill", "indicator"})
        }

    @classmethod
    def of(cls, given: Mapping[str, Mapping[str | None, Any]], names: Sequence[str]) -> "Layer":
        """A name beats a pattern, and a later one an earlier."""
        layer = cls()
        for keyword, assignments in given.items():
            named, matched = by_column(assignments, names, keyword)
            if None in assignments:
                layer.general[keyword] = assignments[None]
            for column, value in (matched | named).items():
                layer.by_column.setdefault(column, {})[keyword] = value
            layer.named |= {c for c, value in named.items() if value not in (UNSCALED, None)}
        return layer


def by_column(
    assignments: Mapping[str | None, Any], names: Sequence[str], keyword: str
) -> tuple[dict[int, Any], dict[int, Any]]:
    """The values of an option for the columns that it names, and for those that it matches."""
    named: dict[int, Any] = {}
    matched: dict[int, Any] = {}
    for selector, value in assignments.items():
        picked = {} if selector is None else select([selector], names, option(keyword))
        for column, outright in picked.items():
            (named if outright else matched)[column] = value
    return named, matched


def resolve(
    layers: Sequence[Layer], column: int, is_target: bool, others_are_scaled: bool = True
) -> dict[str, Any]:
    """A column's value for each key of `USUAL`. A later layer overrules an earlier one.

    Some general options pass a target by, and all of them a column that is singled out as `none`
    where `others_are_scaled`.
    """

    def values(spared: Collection[str]) -> dict[str, Any]:
        found = dict(USUAL)
        for layer in layers:
            found |= {key: value for key, value in layer.general.items() if key not in spared}
            found |= layer.by_column.get(column, {})
        return found

    found = values(_SPARING_TARGETS if is_target else ())
    general = [USUAL["method"], *(la.general["method"] for la in layers if "method" in la.general)]
    is_singled_out = others_are_scaled and found["method"] == UNSCALED != general[-1]
    return values(USUAL.keys() - {"method"}) if is_singled_out else found
