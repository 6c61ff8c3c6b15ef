"""The codes of warnings and the kinds of drift, and `Ignore`, which accepts some of them."""

import difflib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from normcli.columns.names import select
from normcli.errors import Finding, UsageError, option, quoted

WARNING_CODES = (
    "activation", "beyond-range", "binary", "constant", "empty", "empty-rows", "header",
    "identifier", "imprecise", "infinite", "invalid", "lossy", "mixed", "mostly-missing",
    "non-normal", "notes", "one-column", "outliers", "reordered", "scales", "sentinel", "skewed",
    "skipped-data", "skipped-files", "small-batch", "small-groups", "totals", "unknown-column",
    "unseen", "zero-iqr",
)  # fmt: skip
DRIFT_KINDS = ("absent", "refused", "values", "range", "missing")
# The ends of warnings on shape, which are repeated when those are folded into one line.
NO_METHOD = "no other method is likely to help"
SOFT_CLIP = "though --squash soft-clip would rein in the far values"


@dataclass(frozen=True)
class Ignore:
    """The warnings and kinds of drift that a user accepts, everywhere or in some columns."""

    given: Sequence[str] = ()  # each `CODE` or `COLUMN=CODE`

    @property
    def rules(self) -> list[tuple[str | None, str]]:
        """Pairs of a column selector, or None, and a code. A name may hold an equals sign."""
        parts = (text.rpartition("=") for text in self.given)
        return [(selector if equals else None, code) for selector, equals, code in parts]

    def __post_init__(self) -> None:
        known = sorted(WARNING_CODES + DRIFT_KINDS)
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
