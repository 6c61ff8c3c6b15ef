"""`fit`, `load` and the statistics that they return."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar, Unpack, overload

import polars as pl

from normcli.api.apply import ApplyOptions, apply_stats
from normcli.errors import Finding, needs_extra
from normcli.formats.frames.conversion import as_paths, to_polars
from normcli.options import (
    Assignments,
    ReadOptions,
    Request,
    Settings,
    SquashKind,
    require,
)
from normcli.stats.file import read_stats, to_bytes
from normcli.stats.model import StatsFile
from normcli.storage.output import write_bytes
from normcli.storage.sources import Source, find_sources
from normcli.tables.table import Progress, Table

Path = str | os.PathLike[str]
Paths = Path | Sequence[Path]
T = TypeVar("T")
P = TypeVar("P", bound=Path)
# One value for every column, or values by column selector; the selector None means the rest.
PerColumn: TypeAlias = T | Mapping[str, T] | Mapping[str | None, T]
_PLAIN_READING = ReadOptions()


class Stats:
    """A fitted transform. Get one from `fit` or `load`."""

    def __init__(self, file: StatsFile) -> None:
        self._file = file

    def __repr__(self) -> str:
        return f"<normcli.Stats: {len(self.columns)} columns fitted on {self.rows} rows>"

    @property
    def rows(self) -> int:
        return self._file.rows

    @property
    def columns(self) -> dict[str, str]:
        """The fitted columns in order, each with its method."""
        return {name: column.method for name, column in self._file.numeric.items()}

    @property
    def warnings(self) -> list[Finding]:
        return self._file.findings()

    def save(self, path: Path) -> None:
        """Write the stats file, whole or not at all."""
        write_bytes(os.fspath(path), to_bytes(self._file))

    @overload
    def apply(self, source: Paths, output: P, **options: Unpack[ApplyOptions]) -> P: ...
    @overload
    def apply(self, source: Paths, **options: Unpack[ApplyOptions]) -> pl.DataFrame: ...
    @overload
    def apply(self, source: T, **options: Unpack[ApplyOptions]) -> T: ...
    def apply(self, source: Any, output: Any = None, **options: Unpack[ApplyOptions]) -> Any:
        """Scale a table. A frame gives a frame of its own kind, and a lazy one stays lazy.

        Paths stream into `output`, which is returned; without one they give a Polars frame.
        """
        return apply_stats(self._file, source, output, options, inverse=False)

    @overload
    def inverse(self, source: Paths, output: P, **options: Unpack[ApplyOptions]) -> P: ...
    @overload
    def inverse(self, source: Paths, **options: Unpack[ApplyOptions]) -> pl.DataFrame: ...
    @overload
    def inverse(self, source: T, **options: Unpack[ApplyOptions]) -> T: ...
    def inverse(self, source: Any, output: Any = None, **options: Unpack[ApplyOptions]) -> Any:
        """Undo `apply`, on the same kinds of table."""
        return apply_stats(self._file, source, output, options, inverse=True)


def load(path: Path) -> Stats:
    """Read and validate a stats file."""
    return Stats(read_stats(Source(os.fspath(path))))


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
    read: ReadOptions = _PLAIN_READING,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Stats:
    """Learn how to scale a table: paths, a Polars or pandas frame, or an Arrow table.

    The options are those of `normcli fit`. Nothing is printed: see `Stats.warnings`.
    """
    from normcli.fitting.fit import fit as fit_table
    from normcli.fitting.plan import validate

    request = Request(
        columns=_selectors(columns),
        exclude=_selectors(exclude),
        by=_selectors(by),
        methods=_assignments(method),
        gamma=_assignments(gamma),
        beta=_assignments(beta),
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
    with Table(
        find_sources(paths) if paths else to_polars(source), read, progress=progress
    ) as table:
        return Stats(fit_table(table, request))


def _selectors(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else [str(name) for name in given]


def _assignments(given: Any) -> Assignments:
    if isinstance(given, Mapping):
        return [(None if key is None else str(key), value) for key, value in given.items()]
    return [] if given is None else [(None, given)]


def _pair(given: tuple[float, float]) -> tuple[float, float]:
    low, high = given
    return float(low), float(high)
