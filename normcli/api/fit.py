"""`fit`: a table and options in, a `Stats` out."""

import os
from collections.abc import Sequence
from typing import Any

from normcli.api.stats import Path, Stats
from normcli.errors import needs_extra
from normcli.findings import Ignore
from normcli.fitting.fit import fit as fit_table
from normcli.formats.frames.conversion import as_paths, as_sources, to_polars
from normcli.options import FillWith, PerColumn, ReadOptions, Request, SquashKind, require
from normcli.options.declaration import given
from normcli.options.fitting import FIT_OPTIONS
from normcli.storage.sources import Source, find_sources
from normcli.tables.table import Progress, Table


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
    fill: PerColumn[FillWith | None] = None,
    indicator: bool | None = None,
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
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Stats:
    """Learn how to scale a table: paths, a Polars or pandas frame, or an Arrow table.

    The options are those of `normcli fit`, and one that is None comes from the `recipe`, or has
    its usual value. Nothing is printed: see `Stats.warnings`.

    >>> normcli.fit(train, method={"income": "minmax", None: "robust"}).columns
    {'age': 'robust', 'income': 'minmax'}
    """
    request = Request.of(read_recipe(recipe), read=read, **given(locals(), FIT_OPTIONS))
    return fit_request(source, request, cluster, progress)


def fit_request(
    source: Any, request: Request, cluster: str | None = None, progress: Progress | None = None
) -> Stats:
    """`fit`, with its options in one record."""
    Ignore(request.ignore)  # refuses an unknown code before any input is read
    paths = as_paths(source)
    if cluster:
        require(paths, "cluster goes with paths, not frames")
        with needs_extra("cluster"):
            from normcli.cluster.fit import fit_on_cluster
        return Stats(fit_on_cluster(cluster, find_sources(paths or []), request, request.read))
    keys = request.by or (request.recipe.by if request.recipe else ())
    data = as_sources(source) or to_polars(source, keys=keys)
    with Table(data, request.read, progress=progress) as table:
        return Stats(fit_table(table, request))


def read_recipe(recipe: Stats | Path | None) -> Request | None:
    """The choices of an earlier fit, or of a file in TOML or JSON."""
    if recipe is None:
        return None
    from normcli.recipes import reading

    if isinstance(recipe, Stats):
        return reading.from_toml(recipe.to_recipe(), "the recipe")
    return reading.read_recipe(Source(os.fspath(recipe)))
