"""The codes of findings, and the one rule on what a finding does to a run."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from normcli.columns.names import select
from normcli.errors import DataError, Finding, Mend, UsageError, listed, option, quoted

CODES = (
    "absent",
    "activation",
    "all-missing",
    "already-merged",
    "already-scaled",
    "beyond-range",
    "binary",
    "constant",
    "empty",
    "empty-rows",
    "eps",
    "formula",
    "header",
    "held-out",
    "identifier",
    "imprecise",
    "infinite",
    "invalid",
    "list-column",
    "lossy",
    "many-levels",
    "maybe-codes",
    "mixed",
    "mixed-marks",
    "mostly-missing",
    "new-level",
    "no-end-mark",
    "no-rows",
    "non-normal",
    "not-done",
    "notes",
    "off-scale",
    "one-column",
    "other-stats",
    "outliers",
    "reordered",
    "repeated-hour",
    "scales",
    "sentinel",
    "several-series",
    "skewed",
    "skipped-data",
    "skipped-files",
    "small-batch",
    "small-groups",
    "time-order",
    "totals",
    "type-changed",
    "unknown-column",
    "unread-time",
    "unseen",
    "unused-option",
    "zero-iqr",
)
DRIFT_KINDS = ("absent", "refused", "values", "magnitude", "range", "levels", "missing")
SHAPE_CODES = ("skewed", "outliers", "non-normal")
# The way out of a warning on shape for which no rule has a method.
ASK_COMPARE = "normcli compare can tell whether another scaling would help"


def joint_mend(findings: Iterable[Finding]) -> Mend:
    """The options that mend all of these findings at once."""
    joint: dict[str, Any] = {}
    for finding in findings:
        for keyword, value in finding.mend.items():
            if isinstance(value, dict):
                joint.setdefault(keyword, {}).update(value)
            elif isinstance(value, list):
                joint[keyword] = list(dict.fromkeys([*joint.get(keyword, []), *value]))
            else:
                joint.setdefault(keyword, value)
    return joint


@dataclass(frozen=True)
class Ignore:
    """The findings and kinds of drift that a user accepts, everywhere or in some columns."""

    given: Sequence[str] = ()  # each `CODE` or `COLUMN=CODE`

    @classmethod
    def of(cls, given: str | Iterable[str]) -> Self:
        """From the value of an `ignore=` keyword."""
        return cls((given,) if isinstance(given, str) else tuple(given))

    @property
    def rules(self) -> list[tuple[str | None, str]]:
        """Pairs of a column selector, or None, and a code. A name may hold an equals sign."""
        parts = (text.rpartition("=") for text in self.given)
        return [(selector if equals else None, code) for selector, equals, code in parts]

    def __post_init__(self) -> None:
        known = sorted({*CODES, *DRIFT_KINDS})
        for _, code in self.rules:
            if code not in known:
                close = difflib.get_close_matches(code, known, cutoff=0.5)
                raise UsageError(
                    f"{option('ignore')}: {quoted(code)} is no warning code or kind of drift; "
                    f"{'nearest:' if close else 'they are'} {', '.join(close or known)}"
                )

    def require_columns(self, names: Sequence[str]) -> None:
        """Refuse a selector that matches none of these names."""
        select([column for column, _ in self.rules if column is not None], names, option("ignore"))

    def codes_by_column(self, names: Sequence[str]) -> dict[str | None, set[str]]:
        """The codes that are ignored in each of these columns, and (None) in the whole table."""
        codes: dict[str | None, set[str]] = defaultdict(set)
        for selector, code in self.rules:
            # A selector may well match nothing, since only columns with a warning are named.
            picked = (
                [] if selector is None else [names[at] for at in select([selector], names, None)]
            )
            for name in [None, *names] if selector is None else picked:
                codes[name].add(code)
        return codes

    def remaining(self, findings: Sequence[Finding]) -> list[Finding]:
        """The findings that are not ignored."""
        if not self.given:
            return list(findings)
        codes = self.codes_by_column(list({f.column for f in findings if f.column is not None}))
        return [finding for finding in findings if finding.code not in codes[finding.column]]

    def enforce(self, findings: Sequence[Finding]) -> list[Finding]:
        """The warnings that are not ignored. Raises `DataError` for a stop that is not."""
        remaining = self.remaining(findings)
        if stops := [finding for finding in remaining if finding.level == "stop"]:
            raise refusal([stop for stop in stops if stop.code == stops[0].code])
        return remaining


def refusal(stops: Sequence[Finding], kind: type[DataError] = DataError) -> DataError:
    """The error for stops of one code: the first in full, with the mend for all of them."""
    first = stops[0]
    others = dict.fromkeys(s.column for s in stops if s.column and s.column != first.column)
    likewise = f" (likewise in {listed(others)})" if others else ""
    accept = f"to go on as it is, pass {option('ignore', first.code)}"
    template = f"{first.heading}{first.template}{likewise}; {accept}"
    return kind(template, place=first.place, mend=joint_mend(stops), code=first.code)
