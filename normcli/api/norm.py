"""`norm`: scaling a table by its own statistics, as the layers of a network do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any, Literal, TypeVar, Unpack, overload

import polars as pl

from normcli.api.rewriting import OutputOptions, Start, rewrite_source, warner, write_options
from normcli.api.stats import Path, Paths, Stats
from normcli.errors import NormError, UsageError, option
from normcli.fitting.fit import fit
from normcli.formats.frames.conversion import as_paths, label_levels, lazily, to_polars
from normcli.methods.registry import UNSCALED
from normcli.norms import rows
from normcli.norms.batches import BatchNorm
from normcli.norms.ranks import rank_norm
from normcli.norms.whole_input import fitted_scaler, restyle
from normcli.options import Order, PerColumn, ReadOptions, Request, require, require_choice
from normcli.options.declaration import SELECTORS
from normcli.stats.file import read_stats
from normcli.stats.model import StatsFile
from normcli.storage.extensions import format_of
from normcli.storage.sources import find_sources
from normcli.tables.rewrite import Rewrite
from normcli.tables.runner import changed_frames
from normcli.tables.table import Data, Table

Kind = Literal["batch", "instance", "layer", "unit", "softmax", "adain", "rolling", "rank"]
BatchMethod = Literal["standard", "minmax", "robust"]
T = TypeVar("T")
P = TypeVar("P", bound=Path)

# The keywords that only some kinds take, with their defaults. `...` stands for a required one.
_AFFINE = {"eps": 1e-5, "gamma": None, "beta": None}
_KEYWORDS: dict[str, dict[str, Any]] = {
    "batch": {"batch_size": None, "method": None, **_AFFINE},
    "instance": {"by": ..., **_AFFINE},
    "layer": _AFFINE,
    "unit": {"order": "l2"},
    "softmax": {},
    "adain": {"style": ..., "by": (), "eps": 0.0},
    "rolling": {
        "window": None, "expanding": False, "halflife": None, "method": None, "by": (), "time": (),
        "min_rows": None, "include_current": False, "together": (), "keep_scale": False,
        "state": None, "sort": False, "skip_done": False,
    },
    "rank": {"by": ()},
}  # fmt: skip


class NormOptions(OutputOptions, total=False):
    """The flags of `normcli norm`."""

    columns: str | Sequence[str]
    exclude: str | Sequence[str]
    by: str | Sequence[str]
    method: BatchMethod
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
    skip_done: bool


@overload
def norm(kind: Kind, source: Paths, output: P, **options: Unpack[NormOptions]) -> P: ...
@overload
def norm(kind: Kind, source: Paths, **options: Unpack[NormOptions]) -> pl.DataFrame: ...
@overload
def norm(kind: Kind, source: T, **options: Unpack[NormOptions]) -> T: ...
def norm(kind: Kind, source: Any, output: Any = None, **options: Unpack[NormOptions]) -> Any:
    """Normalize a table by its own statistics. It takes and returns tables as `Stats.apply` does.

    Every kind takes `columns`, `exclude`, `dtype`, `precision`, `to`, `read`, `warn` and
    `progress`. Each also has keywords of its own:

    - "batch": each column, over each run of rows (`batch_size`, `method`, `eps`, `gamma`, `beta`)
    - "instance": each column, within each sample (`by`, `eps`, `gamma`, `beta`)
    - "layer": each row or list, to mean 0 and deviation 1 (`eps`, `gamma`, `beta`)
    - "unit": each row or list, to length 1 (`order`)
    - "softmax": each row or list, to shares that sum to 1
    - "adain": each column, to the mean and deviation of `style`, which is a path, a frame or a
      `Stats` (`style`, `by`, `eps`)
    - "rolling": each row, by the earlier rows of its group (`window`, `expanding`, `halflife`,
      `method`, `by`, `time`, `min_rows`, `include_current`, `together`, `keep_scale`, `sort`,
      `state`, `skip_done`)
    - "rank": each value, to its rank within its group as a share of 1 (`by`)

    >>> normcli.norm("unit", pl.DataFrame({"x": [3, 0], "y": [4, 2]})).rows()
    [(0.6, 0.8), (0.0, 1.0)]
    """
    given = _with_defaults(kind, options)
    options = {**options, "warn": warner(options)}
    shared = ("columns", "exclude", "by", "method", "gamma", "beta", "eps", "ignore")
    request = Request.of(**{keyword: given.get(keyword) for keyword in shared})
    read, progress = options.get("read", ReadOptions()), options.get("progress")
    formula = {
        "layer": rows.layer(request.settings.eps),
        "unit": rows.unit(given.get("order", "l2")),
        "softmax": rows.softmax,
    }.get(kind)

    @contextmanager
    def in_one_pass(data: Data) -> Iterator[Rewrite]:
        with Table(data, read, live=True, progress=progress) as table:
            if formula:
                yield rows.RowNorm(table, request, formula)
            else:
                yield BatchNorm(table, request, given["batch_size"])

    start: Start = in_one_pass
    if kind == "rolling":
        from normcli.api.rolling import start_rolling

        start = start_rolling(source, output, given, read, progress)
    elif kind == "rank":
        start = partial(rank_norm, request=request, read=read, progress=progress)
    elif not (formula or given.get("batch_size")):
        adjust = partial(restyle, *_style(given["style"], read)) if "style" in given else None
        start = partial(fitted_scaler, request=request, read=read, progress=progress, adjust=adjust)
    if isinstance(source, pl.LazyFrame) and output is None:
        return _norm_lazily(start, source, options)
    keys = [*request.by, *SELECTORS.convert(given.get("time") or ())]
    keys += label_levels(source) if kind == "rolling" else []
    return rewrite_source(start, source, output, options, keys)


def _with_defaults(kind: Kind, options: NormOptions) -> dict[str, Any]:
    """The options with the defaults of this kind. Fails on one that it cannot use."""
    require_choice("kind", kind, Kind)
    if unknown := options.keys() - NormOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    own = _KEYWORDS[kind]
    for keyword in sorted(options.keys() & set().union(*_KEYWORDS.values()) - own.keys()):
        raise UsageError(f"norm {kind} does not take {option(keyword)}")
    given: dict[str, Any] = {**own, **options}
    for keyword in (keyword for keyword, default in own.items() if default is ...):
        value = given[keyword]
        empty = value is ... or value is None or (isinstance(value, list | tuple) and not value)
        require(not empty, f"norm {kind} needs {option(keyword)}")
    require_choice("method", given.get("method"), BatchMethod)
    require_choice("order", given.get("order"), Order)
    size = given.get("batch_size")
    require(size is None or size > 0, f"{option('batch_size')} must be 1 or more")
    return given


def _style(style: Any, read: ReadOptions) -> tuple[StatsFile, str]:
    """The statistics of a `Stats`, a stats file or a table, and a name for it."""
    if isinstance(style, Stats):
        return style._file, "the style"
    data: Data
    if paths := as_paths(style):
        data, label = [source.rereadable() for source in find_sources(paths)], paths[0]
        with data[0].open() as file:
            is_json = file.read(64).lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{")
        if is_json and not format_of(data[0].path):
            return read_stats(data[0]), label
    else:
        data, label = to_polars(style), "the style"
    with Table(data, replace(read, format=None)) as table:
        return fit(table, Request.of(method=UNSCALED, scale_all=True)), label


def _norm_lazily(start: Start, source: pl.LazyFrame, options: NormOptions) -> pl.LazyFrame:
    """A query that runs the norm when it is collected."""
    begun: list[Iterator[pl.DataFrame]] = []

    def frames() -> Iterator[pl.DataFrame]:
        with start(source) as rewrite:
            untouched = sorted(set(range(len(rewrite.table.names))) - {*rewrite.columns})
            yield from changed_frames(rewrite, write_options(options), options["warn"], untouched)

    @cache
    def schema() -> pl.Schema:
        """The values decide which columns are scaled, so this begins the first run."""
        try:
            first = next(rest := frames())
        except NormError:  # Polars would hide its type here, and the run raises it again
            return source.collect_schema()
        begun.append(chain([first], rest))
        return first.schema

    return lazily(lambda *_: begun.pop() if begun else frames(), schema)
