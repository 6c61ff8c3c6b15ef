"""The keywords of the verbs that write a table, and how they become options and warnings."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from typing import TypedDict

from normcli.errors import Finding, NormWarning, Progress, Warn
from normcli.findings import Ignore
from normcli.options import Dtype, ReadOptions, Unseen, WriteOptions
from normcli.options.applying import ApplyOptions
from normcli.options.declaration import declared, given


class OutputOptions(TypedDict, total=False):
    """The keywords of all that writes a table. `warn` gets the findings before a file counts."""

    dtype: Dtype | None
    precision: int | None
    to: str | None
    read: ReadOptions
    ignore: str | Sequence[str]
    warn: Warn
    progress: Progress | None


class ApplyKeywords(OutputOptions, total=False):
    """The flags of `normcli apply`."""

    allow_missing: bool
    unseen: Unseen
    cluster: str | None
    skip_done: bool
    as_: Mapping[str, str]
    only_fitted: bool
    keep: str | Sequence[str]
    suffix: str | None


def apply_options(options: ApplyKeywords, inverse: bool) -> ApplyOptions:
    """Those of the keywords that decide what is computed. An unknown one is refused."""
    if unknown := options.keys() - ApplyKeywords.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return ApplyOptions(inverse=inverse, **given(options, declared(ApplyOptions)))


def write_options(options: OutputOptions) -> WriteOptions:
    return WriteOptions(
        to=options.get("to"), dtype=options.get("dtype"), precision=options.get("precision")
    )


def warner(options: OutputOptions) -> Warn:
    """A function that fails at a stop among some findings, and else reports the warnings."""
    ignore, warn = Ignore.of(options.get("ignore", ())), options.get("warn") or _python_warnings()
    return lambda findings: warn(ignore.enforce(findings))


def _python_warnings() -> Warn:
    """A function that issues a `NormWarning` for each finding, at the line now calling normcli.

    That line is noted at once, since a lazy query runs later and on another thread.
    """
    frame = inspect.currentframe()
    assert frame
    # scikit-learn stands between its user and `NormScaler`.
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("normcli.", "sklearn.")):
        frame = frame.f_back
    file, line, scope = frame.f_code.co_filename, frame.f_lineno, frame.f_globals

    def warn(findings: list[Finding]) -> None:
        module, seen = scope.get("__name__", ""), scope.setdefault("__warningregistry__", {})
        for finding in findings:
            warnings.warn_explicit(str(finding), NormWarning, file, line, module, seen)

    return warn
