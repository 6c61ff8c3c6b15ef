"""`norm`: scaling a table by its own statistics, as the layers of a network do."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar, Unpack, overload

import numpy as np
import polars as pl

from normcli.api.keywords import OutputOptions, warner, write_options
from normcli.api.rewriting import Start, rewrite_source
from normcli.api.stats import Path, Paths, Stats
from normcli.batching import peek
from normcli.columns.cells import as_rows, masked_like
from normcli.errors import NormError, Progress, option
from normcli.jobs.fitting.fit import fit_data
from normcli.jobs.norms import rows
from normcli.jobs.norms.batches import BatchNorm
from normcli.jobs.norms.ranks import rank_norm
from normcli.jobs.norms.whole_input import fitted_scaler, restyle
from normcli.options import PerColumn, ReadOptions, Request, require
from normcli.options.fitting import FIT_OPTIONS
from normcli.options.methods import UNSCALED
from normcli.options.norms import (
    DateOrder,
    NormKind,
    NormMethod,
    Order,
    RollingOptions,
    norm_options,
)
from normcli.scaling.stats.file import read_stats
from normcli.scaling.stats.model import StatsFile
from normcli.storage.extensions import format_of
from normcli.storage.output import appears_whole, refuse_overwriting
from normcli.storage.sources import as_paths
from normcli.tables.formats.frames.conversion import (
    as_sources,
    label_levels,
    lazily,
    to_polars,
)
from normcli.tables.rewrite import Rewrite
from normcli.tables.runner import changed_frames
from normcli.tables.table import Data, Table

_BY_ROW = ("layer", "unit", "softmax")

T = TypeVar("T")
P = TypeVar("P", bound=Path)


class NormOptions(OutputOptions, total=False):
    """The keywords of `norm`, for editors. `options/norms.py` declares them."""

    columns: str | Sequence[str]
    exclude: str | Sequence[str]
    by: str | Sequence[str]
    method: NormMethod
    batch_size: int | None
    eps: float
    gamma: PerColumn[float] | None
    beta: PerColumn[float] | None
    order: Order
    style: Any
    window: int | None
    expanding: bool
    halflife: float | None
    time: str | Sequence[str]
    min_rows: int | None
    include_current: bool
    together: str | Sequence[str] | Sequence[Sequence[str]]
    keep_scale: bool
    state: Path | None
    sort: bool
    date_order: DateOrder | None
    skip_done: bool


@overload
def norm(kind: NormKind, source: Paths, output: P, **options: Unpack[NormOptions]) -> P: ...
@overload
def norm(kind: NormKind, source: Paths, **options: Unpack[NormOptions]) -> pl.DataFrame: ...
@overload
def norm(kind: NormKind, source: T, **options: Unpack[NormOptions]) -> T: ...
def norm(kind: NormKind, source: Any, output: Any = None, **options: Unpack[NormOptions]) -> Any:
    """Normalize a table by its own statistics. It takes and returns tables as `Stats.apply` does.

    Every kind takes `columns`, `exclude`, `dtype`, `precision`, `to`, `read`, `warn` and
    `progress`. Each also has keywords of its own:

    - "batch": each column, over each run of rows (`batch_size`, `method`, `eps`, `gamma`, `beta`)
    - "instance": each column, within each sample (`by`, `eps`, `gamma`, `beta`)
    - "layer": each row or list, less its mean, over sqrt(variance + eps) (`eps`, `gamma`, `beta`)
    - "unit": each row or list, to length 1 (`order`)
    - "softmax": each row or list, to shares that sum to 1
    - "adain": each column, to the mean and deviation of `style`, which is a path, a frame or a
      `Stats` (`style`, `by`, `eps`)
    - "rolling": each row, by the earlier rows of its group (`window`, `expanding`, `halflife`,
      `method`, `by`, `time`, `min_rows`, `include_current`, `together`, `keep_scale`, `sort`,
      `date_order`, `state`, `skip_done`)
    - "rank": each value, to its rank within its group as a share of 1 (`by`)

    >>> normcli.norm("unit", pl.DataFrame({"x": [3, 0], "y": [4, 2]})).rows()
    [(0.6, 0.8), (0.0, 1.0)]
    """
    if unknown := options.keys() - NormOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = norm_options(kind, options)
    options = {**options, "warn": warner(options)}
    if given.get("state"):
        _require_repeatable(given["state"], source, output)
    start = _start(kind, given, options.get("read", ReadOptions()), options.get("progress"), output)
    if isinstance(source, np.ndarray):
        return _norm_array(start, source, output, options, is_by_row=kind in _BY_ROW)
    if isinstance(source, pl.LazyFrame) and output is None:
        return _norm_lazily(start, source, options)
    keys = [*given.get("by", ()), *given.get("time", ())]
    keys += label_levels(source) if kind == "rolling" else []
    return rewrite_source(start, source, output, options, keys)


def _start(
    kind: str, given: dict[str, Any], read: ReadOptions, progress: Progress | None, output: Any
) -> Start:
    """How a kind of norm, with its checked options, begins on some data."""
    if kind == "rolling":
        from normcli.jobs.norms.rolling.resuming import rolling_norm

        path = os.fspath(output) if output and appears_whole(os.fspath(output)) else None
        options = RollingOptions(**given)
        return partial(rolling_norm, options=options, read=read, progress=progress, output=path)
    request = Request.of(**{key: value for key, value in given.items() if key in FIT_OPTIONS})

    @contextmanager
    def in_one_pass(data: Data, is_second: bool) -> Iterator[Rewrite]:
        with Table(data, read, live=True, progress=progress, is_second_attempt=is_second) as table:
            if kind in _BY_ROW:
                yield rows.RowNorm(table, request, kind, given.get("order", "l2"))
            else:
                yield BatchNorm(table, request, given["batch_size"])

    if kind in _BY_ROW or given.get("batch_size"):
        return in_one_pass
    if kind == "rank":
        return partial(rank_norm, request=request, read=read, progress=progress)
    adjust = partial(restyle, *_style(given["style"], read)) if "style" in given else None
    return partial(fitted_scaler, request=request, read=read, progress=progress, adjust=adjust)


def _require_repeatable(state: str, source: Any, output: Any) -> None:
    """Refuse a run with a state that could not safely be made again after a failure."""
    require(
        not isinstance(source, pl.LazyFrame),
        f"{option('state')} needs a collected frame, since a query can run twice or in part",
    )
    if output is not None:
        path = os.fspath(output)
        refuse_overwriting(os.path.realpath(path), [os.path.realpath(state)], "the state")
        refuse_overwriting(path, as_paths(source) or [], "an input, which a second try would need")


def _style(style: Any, read: ReadOptions) -> tuple[StatsFile, str]:
    """The statistics of a `Stats`, a stats file or a table, and a name for it."""
    if isinstance(style, Stats):
        return style._file, "the style"
    data: Data
    if sources := as_sources(style):
        data, label = [source.rereadable() for source in sources], sources[0].label
        with data[0].open() as file:
            is_json = file.read(64).lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{")
        if is_json and not format_of(data[0].path):
            return read_stats(data[0]), label
    else:
        data, label = to_polars(style), "the style"
    request = Request.of(method=UNSCALED, scale_all=True)
    return fit_data(data, request, replace(read, format=None)).file, label


def _norm_array(
    start: Start, array: Any, output: Any, options: NormOptions, is_by_row: bool
) -> Any:
    """An array's columns lie along its last axis. One axis is a row for a norm of rows."""
    rows = as_rows(array, is_one_column=not is_by_row)
    result = rewrite_source(start, to_polars(rows), output, options, ()).to_numpy(writable=True)
    return masked_like(array, result.reshape(array.shape) if result.shape == rows.shape else result)


def _norm_lazily(start: Start, source: pl.LazyFrame, options: NormOptions) -> pl.LazyFrame:
    """A query that runs the norm when it is collected."""
    begun: list[Iterator[pl.DataFrame]] = []

    def frames() -> Iterator[pl.DataFrame]:
        with start(source, False) as rewrite:
            yield from changed_frames(rewrite, write_options(options), options["warn"], whole=True)

    @cache
    def schema() -> pl.Schema:
        """The values decide which columns are scaled, so this begins the first run."""
        try:
            first, run = peek(frames())
        except NormError:  # Polars would hide its type here, and the run raises it again
            return source.collect_schema()
        begun.append(run)
        return first.schema

    return lazily(lambda *_: begun.pop() if begun else frames(), schema)
