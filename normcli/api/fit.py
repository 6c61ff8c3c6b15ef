"""`fit`: a table and options in, a `Stats` out."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from normcli.api.keywords import warner
from normcli.api.stats import Path, Stats, report
from normcli.errors import Finding, Progress, Warn, needs_extra, option
from normcli.findings import Ignore
from normcli.jobs.fitting.fit import fit_data
from normcli.limits import SIZES
from normcli.options import (
    Encoding,
    FillWith,
    PerColumn,
    ReadOptions,
    Request,
    SquashKind,
    WriteOptions,
    require,
)
from normcli.options.applying import ApplyOptions
from normcli.options.declaration import given
from normcli.options.fitting import FIT_OPTIONS
from normcli.scaling.stats.file import to_bytes
from normcli.storage.output import (
    appears_whole,
    refuse_overwriting,
    refuse_overwriting_inputs,
    undone_on_failure,
)
from normcli.storage.sources import Source, as_paths, held_out_findings
from normcli.tables.formats.frames.conversion import as_matrix, as_sources, to_polars
from normcli.tables.formats.frames.matrix import Matrix
from normcli.tables.inference import with_second_attempt
from normcli.tables.table import Data, rereadable


def fit(
    source: Any,
    *,
    method: PerColumn[str] | None = None,
    columns: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    together: str | Sequence[str] | Sequence[Sequence[str]] | None = None,
    target: str | Sequence[str] | None = None,
    weights: str | None = None,
    where: str | Sequence[str] | None = None,
    first: int | str | None = None,
    fill: PerColumn[FillWith | None] = None,
    indicator: bool | None = None,
    categories: PerColumn[Encoding] | None = None,
    winsorize: PerColumn[tuple[float, float] | None] = None,
    ddof: int | None = None,
    eps: float | None = None,
    range: tuple[float, float] | None = None,
    quantile_range: tuple[float, float] | None = None,
    knots: int | None = None,
    center: bool | None = None,
    clip: bool | None = None,
    gamma: PerColumn[float] | None = None,
    beta: PerColumn[float] | None = None,
    squash: SquashKind | None = None,
    for_activation: str | None = None,
    recipe: Stats | Path | None = None,
    ignore: str | Sequence[str] | None = None,
    read: ReadOptions | None = None,
    output: Path | None = None,
    scaled: Path | None = None,
    cluster: str | None = None,
    warn: Warn | None = None,
    progress: Progress | None = None,
) -> Stats:
    """Learn how to scale a table: paths, a Polars or pandas frame, or an Arrow table.

    The options are those of `normcli fit`, and one that is None comes from the `recipe`, or has
    its usual value. The stats file is saved to `output`, and input that is given as paths is
    written to `scaled`, as `Stats.apply` would write it. Nothing is printed: see `Stats.warnings`,
    or pass `warn`, which gets the warnings before any file counts.

    >>> normcli.fit(train, method={"income": "minmax", None: "robust"}).columns
    {'age': 'robust', 'income': 'minmax'}
    """
    request = Request.of(read_recipe(recipe), read=read, **given(locals(), FIT_OPTIONS))
    scaled = None if scaled is None else os.fspath(scaled)
    _refuse_lost_files(as_paths(source) or [], recipe, output, scaled)
    with _fitting(source, request, scaled, cluster, progress) as (stats, data):
        report(stats, warn)
        if scaled:
            _write_scaled(stats, data, request.read, scaled, output, warn, progress)
        elif output is not None:
            stats.save(output)
        return stats


def fit_request(source: Any, request: Request) -> Stats:
    """`fit`, with its options in one record."""
    with _fitting(source, request) as (stats, _):
        return stats


def _refuse_lost_files(
    inputs: list[str], recipe: Stats | Path | None, output: Path | None, scaled: str | None
) -> None:
    """Refuse to write over the training data, over the recipe, or twice to one file."""
    recipes = [] if recipe is None or isinstance(recipe, Stats) else [os.fspath(recipe)]
    if output is not None:
        output = os.fspath(output)
        # A refit may well replace the stats file that it takes as its recipe.
        refuse_overwriting(output, [r for r in recipes if not r.endswith(".json")], "the recipe")
        refuse_overwriting_inputs(output, inputs, "the training data")
    if scaled:
        is_same = output is not None and os.path.realpath(scaled) == os.path.realpath(output)
        require(not is_same, f"{option('scaled')} and {option('output')} need two different files")
        refuse_overwriting(scaled, recipes, "the recipe")


@contextmanager
def _fitting(
    source: Any,
    request: Request,
    scaled: str | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Iterator[tuple[Stats, Data]]:
    """A fit, and its input. A pipe can be read again for as long as the context lasts."""
    paths = as_paths(source)
    require(paths or not cluster, f"{option('cluster')} goes with paths, not frames")
    require(paths or not scaled, f"{option('scaled')} goes with paths; for a frame, use apply")
    data = training_data(source, request)
    if scaled and isinstance(data, Sequence):
        refuse_overwriting(scaled, [one.path for one in data], "the training data")
    if cluster and isinstance(data, Sequence):
        require(
            not scaled,
            f"{option('scaled')} writes one file, and a cluster writes parts; fit, and then apply "
            f"with {option('cluster')}",
        )
        with needs_extra("cluster"):
            from normcli.jobs.cluster.fit import fit_on_cluster
        yield Stats(fit_on_cluster(cluster, data, request, request.read)), data
        return
    is_read_twice = (
        scaled or isinstance(request.first, str) or (request.where and isinstance(data, Sequence))
    )
    with rereadable(data, math.inf if is_read_twice else SIZES.pipe_copy_bytes) as data:
        lists = dict.fromkeys(request.selectors)
        yield Stats(fit_data(data, request, request.read, progress, lists)), data


def training_data(source: Any, request: Request) -> Data:
    """Paths or a frame in the form that a fit reads. Refuses files that hold test rows."""
    ignore = Ignore(request.ignore)  # refuses an unknown code before any input is read
    if isinstance(source, Matrix):
        return source
    if sources := as_sources(source):
        ignore.enforce(list(held_out_findings(sources, bool(request.where))))
        return sources
    keys = request.by or (request.recipe.by if request.recipe else ())
    matrix = None if request.reads_keys else as_matrix(source)
    return matrix or to_polars(source, keys=keys)


def _write_scaled(
    stats: Stats,
    data: Data,
    read: ReadOptions,
    path: str,
    output: Path | None,
    warn: Warn | None,
    progress: Progress | None,
) -> None:
    """Write the training input, scaled, and the stats file: both, or neither.

    `warn` gets what the fit has not said.
    """
    from normcli.jobs.applying.reading import open_table
    from normcli.jobs.applying.table_scaler import TableScaler
    from normcli.tables.runner import write_table

    said = {(finding.code, finding.column) for finding in stats.warnings}
    content = b"" if output is None else to_bytes(stats._file)
    enforce = warner({"ignore": stats.ignored, "warn": warn} if warn else {"ignore": stats.ignored})

    def judge(findings: list[Finding]) -> None:
        # `fit` has no option for groups that only the other rows have, so they are a stop.
        findings = [replace(f, level="stop") if f.code == "unseen" else f for f in findings]
        enforce([f for f in findings if f.level == "stop" or (f.code, f.column) not in said])

    def write(is_second: bool) -> None:
        with open_table(
            stats._transform, data, read, progress, is_second_attempt=is_second
        ) as table:
            scaler = TableScaler(stats._transform, table, ApplyOptions(unseen="global"))
            write_table(scaler, path, WriteOptions(), judge, commit=save_stats)

    def save_stats() -> None:
        if output is not None:
            save(content)

    with undone_on_failure(os.fspath(output or "-")) as save:
        if appears_whole(path):
            with_second_attempt(data, write)
        else:
            write(False)


def read_recipe(recipe: Stats | Path | None) -> Request | None:
    """The choices of an earlier fit, or of a file in TOML or JSON."""
    if recipe is None:
        return None
    from normcli.jobs.recipes import reading

    if isinstance(recipe, Stats):
        return reading.from_toml(recipe.to_recipe(), "the recipe")
    return reading.read_recipe(Source(os.fspath(recipe)))
