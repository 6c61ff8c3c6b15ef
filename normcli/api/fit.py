"""`fit`: a table and options in, a `Stats` out."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from normcli.api.stats import Stats
from normcli.errors import needs_extra
from normcli.fitting.fit import fit as fit_table
from normcli.fitting.plan import validate
from normcli.formats.frames.conversion import as_paths, to_polars
from normcli.options import Assignments, ReadOptions, Request, Settings, SquashKind, require
from normcli.storage.sources import find_sources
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
    ddof: int = 0,
    eps: float = 0.0,
    range: tuple[float, float] = (0.0, 1.0),
    quantile_range: tuple[float, float] = (25.0, 75.0),
    knots: int = 1000,
    clip: bool = False,
    gamma: PerColumn[float] | None = None,
    beta: PerColumn[float] | None = None,
    squash: SquashKind | None = None,
    for_activation: str | None = None,
    read: ReadOptions = ReadOptions(),
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Stats:
    """Learn how to scale a table: paths, a Polars or pandas frame, or an Arrow table.

    The options are those of `normcli fit`. Nothing is printed: see `Stats.warnings`.

    >>> normcli.fit(train, method={"income": "minmax", None: "robust"}).columns
    {'age': 'robust', 'income': 'minmax'}
    """
    request = Request(
        columns=as_selectors(columns),
        exclude=as_selectors(exclude),
        by=as_selectors(by),
        methods=as_assignments(method),
        gamma=as_assignments(gamma),
        beta=as_assignments(beta),
        clip=clip,
        squash=squash,
        activation=for_activation,
        settings=Settings(
            ddof=ddof,
            eps=float(eps),
            range=_pair(range),
            quantile_range=_pair(quantile_range),
            knots=knots,
        ),
    )
    validate(request)
    paths = as_paths(source)
    if cluster:
        require(paths, "cluster goes with paths, not frames")
        with needs_extra("cluster"):
            from normcli.cluster.fit import fit_on_cluster
        return Stats(fit_on_cluster(cluster, find_sources(paths or []), request, read))
    data = find_sources(paths) if paths else to_polars(source)
    with Table(data, read, progress=progress) as table:
        return Stats(fit_table(table, request))


def as_selectors(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else [str(name) for name in given]


def as_assignments(given: Any) -> Assignments:
    if isinstance(given, Mapping):
        return [(None if key is None else str(key), value) for key, value in given.items()]
    return [] if given is None else [(None, given)]


def _pair(given: tuple[float, float]) -> tuple[float, float]:
    low, high = given
    return float(low), float(high)
