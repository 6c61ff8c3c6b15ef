"""What `apply` and `norm` share: paths or a frame go in, and a file or the same kind comes out."""

import inspect
import os
import tempfile
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
import polars as pl

from normcli.api.preview import Preview
from normcli.errors import Finding, NormWarning, Warn, option
from normcli.findings import Ignore
from normcli.formats.frames.conversion import (
    as_sources,
    put_back,
    read_parquet,
    rows_of,
    to_polars,
    with_only,
)
from normcli.options import Dtype, ReadOptions, WriteOptions, require
from normcli.tables.rewrite import Rewrite
from normcli.tables.runner import changed_frames, write_table
from normcli.tables.table import Data, Progress

# Opens the data as a table, and gives the change to make to it.
Start = Callable[[Data], AbstractContextManager[Rewrite]]


class OutputOptions(TypedDict, total=False):
    """The keywords of all that writes a table. `warn` gets the findings before a file counts."""

    dtype: Dtype | None
    precision: int | None
    to: str | None
    read: ReadOptions
    ignore: str | Sequence[str]
    warn: Warn
    progress: Progress | None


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


def rewrite_source(
    start: Start,
    source: Any,
    output: Any,
    options: OutputOptions,
    keys: Sequence[str],
    used: list[str] | None = None,
) -> Any:
    """Change paths or an eager frame.

    Of a frame, only the `used` columns need to be read, and the group `keys` may be in its index.
    """
    write, warn = write_options(options), warner(options)
    if (sources := as_sources(source)) is None:
        require(output is None, f"{option('output')} goes with paths, not frames")
        frame = to_polars(source, used, keys)
        with start(frame) as rewrite:
            changed = pl.concat(changed_frames(rewrite, write, warn))
        if rewrite.source_rows:
            source = rows_of(source, np.concatenate(rewrite.source_rows))
        result = put_back(source, changed, [rewrite.table.names[at] for at in rewrite.dropped])
        if rewrite.selected is None:
            return result
        return with_only(result, list(rewrite.output_names().values()))
    if isinstance(output, Preview):
        return output.fill(lambda: start(sources), write, warn)
    with start(sources) as rewrite:
        if output is not None:
            write_table(rewrite, os.fspath(output), write, warn)
            return output
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "scaled")
            write_table(rewrite, path, replace(write, to="parquet"), warn)
            return read_parquet(path)
