"""What `apply` and `norm` share: paths or a frame go in, and a file or the same kind comes out."""

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from normcli.api.keywords import OutputOptions, warner, write_options
from normcli.api.preview import Preview
from normcli.errors import option
from normcli.options import WriteOptions, require
from normcli.storage.output import appears_whole
from normcli.tables.formats.frames.conversion import (
    as_sources,
    put_back,
    read_parquet,
    rows_of,
    to_polars,
    with_only,
)
from normcli.tables.inference import with_second_attempt
from normcli.tables.rewrite import Rewrite
from normcli.tables.runner import changed_frames, write_table
from normcli.tables.table import Data

# Opens the data as a table, and gives the change to make to it. It is told of a second attempt.
Start = Callable[[Data, bool], AbstractContextManager[Rewrite]]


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

        def change(is_second: bool) -> tuple[Rewrite, pl.DataFrame]:
            with start(frame, is_second) as rewrite:
                return rewrite, pl.concat(changed_frames(rewrite, write, warn))

        rewrite, changed = with_second_attempt(frame, change)
        if rewrite.source_rows:
            source = rows_of(source, np.concatenate(rewrite.source_rows))
        result = put_back(
            source, changed, [rewrite.table.names[at] for at in rewrite.output.dropped]
        )
        if rewrite.output.selected is None:
            return result
        return with_only(result, list(rewrite.output.names().values()))

    def to_file(path: str, write: WriteOptions, is_second: bool) -> None:
        with start(sources, is_second) as rewrite:
            write_table(rewrite, path, write, warn)

    if isinstance(output, Preview):
        return with_second_attempt(
            sources, lambda is_second: output.fill(lambda: start(sources, is_second), write, warn)
        )
    if output is None:
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "scaled")
            with_second_attempt(sources, partial(to_file, path, replace(write, to="parquet")))
            return read_parquet(path)
    if appears_whole(path := os.fspath(output)):
        with_second_attempt(sources, partial(to_file, path, write))
    else:  # rows that have gone down a pipe cannot be taken back
        to_file(path, write, False)
    return output
