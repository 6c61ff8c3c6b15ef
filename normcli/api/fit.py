"""`fit`: a table and options in, a `Stats` out."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar, cast

from normcli.api.stats import Path, Stats
from normcli.errors import needs_extra
from normcli.findings import Ignore
from normcli.fitting.fit import fit as fit_table
from normcli.fitting.plan import validate
from normcli.formats.frames.conversion import as_paths, to_polars
from normcli.options import (
    Assignments,
    FillWith,
    ReadOptions,
    Recipe,
    Request,
    Settings,
    SquashKind,
    require,
)
from normcli.storage.sources import Source, find_sources
from normcli.tables.table import Progress, Table

T = TypeVar("T")
# One value for every column, or values by column selector; the selector None means the rest.
PerColumn: TypeAlias = T | Mapping[str, T] | Mapping[str | None, T]


def fit(
    source: Any,
    *,
    method: PerColumn[str] | None = None,
    columns: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    together: str | Sequence[str] | Sequence[Sequence[str]] = (),
    target: str | Sequence[str] = (),
    fill: PerColumn[FillWith | None] = None,
    indicator: bool | None = None,
    winsorize: PerColumn[tuple[float, float] | None] = None,
    ddof: int | None = None,
    eps: float | None = None,
    range: tuple[float, float] | None = None,
    quantile_range: tuple[float, float] | None = None,
    knots: int | None = None,
    clip: bool | None = None,
    gamma: PerColumn[float] | None = None,
    beta: PerColumn[float] | None = None,
    squash: SquashKind | None = None,
    for_activation: str | None = None,
    recipe: Stats | Path | None = None,
    ignore: str | Sequence[str] = (),
    read: ReadOptions = ReadOptions(),
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Stats:
    """Learn how to scale a table: paths, a Polars or pandas frame, or an Arrow table.

    The options are those of `normcli fit`, and one that is None comes from the `recipe`, or has
    its usual value. Nothing is printed: see `Stats.warnings`.

    >>> normcli.fit(train, method={"income": "minmax", None: "robust"}).columns
    {'age': 'robust', 'income': 'minmax'}
    """
    earlier = _read_recipe(recipe)
    settings: dict[str, Any] = {
        "ddof": ddof,
        "eps": None if eps is None else float(eps),
        "range": _pair(range),
        "quantile_range": _pair(quantile_range),
        "knots": knots,
    }
    settings = {key: value for key, value in settings.items() if value is not None}
    request = Request(
        columns=as_selectors(columns),
        exclude=as_selectors(exclude),
        by=as_selectors(by),
        together=as_sets(together),
        target=as_selectors(target),
        methods=as_assignments(method),
        fill=[(at, _fill(value)) for at, value in as_assignments(fill)],
        indicator=indicator,
        winsorize=[(at, _pair(ends)) for at, ends in as_assignments(winsorize)],
        gamma=as_assignments(gamma),
        beta=as_assignments(beta),
        clip=clip,
        squash=squash,
        activation=for_activation,
        settings=replace(earlier.settings if earlier else Settings(), **settings),
        ignore=sorted({*Ignore.of(ignore).given, *(earlier.ignore if earlier else ())}),
        recipe=earlier,
    )
    read = earlier.read.overruled_by(read) if earlier else read
    validate(request)
    paths = as_paths(source)
    if cluster:
        require(paths, "cluster goes with paths, not frames")
        with needs_extra("cluster"):
            from normcli.cluster.fit import fit_on_cluster
        return Stats(fit_on_cluster(cluster, find_sources(paths or []), request, read))
    keys = request.by or (request.recipe.by if request.recipe else ())
    data = find_sources(paths) if paths else to_polars(source, keys=keys)
    with Table(data, read, progress=progress) as table:
        return Stats(fit_table(table, request))


def as_selectors(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else [str(name) for name in given]


def as_assignments(given: Any) -> Assignments:
    if isinstance(given, Mapping):
        return [(None if key is None else str(key), value) for key, value in given.items()]
    return [] if given is None else [(None, given)]


def as_sets(given: str | Sequence[str] | Sequence[Sequence[str]]) -> list[list[str]]:
    """Sets of selectors, from a list of such lists or from a single one."""
    if isinstance(given, str) or (given and all(isinstance(item, str) for item in given)):
        return [as_selectors(cast(Sequence[str], given))]
    return [as_selectors(one) for one in given]


def _fill(given: Any) -> Any:
    return given if given is None or isinstance(given, str) else float(given)


def _pair(given: tuple[float, float] | None) -> tuple[float, float] | None:
    if given is None:
        return None
    low, high = given
    return float(low), float(high)


def _read_recipe(given: Stats | Path | None) -> Recipe | None:
    if given is None:
        return None
    from normcli.recipes.reading import from_toml, read_recipe

    if isinstance(given, Stats):
        return from_toml(given.to_recipe(), "the recipe")
    return read_recipe(Source(os.fspath(given)))
