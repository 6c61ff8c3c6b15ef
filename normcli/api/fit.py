"""`fit`: a table and options in, a `Stats` out."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from normcli.api.keywords import warner
from normcli.api.stats import Path, Stats
from normcli.errors import Finding, Progress, Warn, needs_extra, option
from normcli.findings import Ignore
from normcli.jobs.fitting.fit import fit_data
from normcli.limits import SIZES
from normcli.options import (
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
from normcli.storage.output import open_output, refuse_overwriting
from normcli.storage.sources import Source
from normcli.tables.formats.frames.conversion import as_matrix, as_paths, as_sources, to_polars
from normcli.tables.formats.frames.matrix import Matrix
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
    scaled: Path | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Stats:
    """Learn how to scale a table: paths, a Polars or pandas frame, or an Arrow table.

    The options are those of `normcli fit`, and one that is None comes from the `recipe`, or has
    its usual value. Nothing is printed: see `Stats.warnings`. The whole input, if it is given as
    paths, is also written to the file `scaled`, as `Stats.apply` would write it.

    >>> normcli.fit(train, method={"income": "minmax", None: "robust"}).columns
    {'age': 'robust', 'income': 'minmax'}
    """
    request = Request.of(read_recipe(recipe), read=read, **given(locals(), FIT_OPTIONS))
    with fitting(source, request, scaled, cluster, progress) as fitted:
        fitted.write_scaled()
        return fitted.stats


class Fitted(NamedTuple):
    """A finished fit, whose input can still be written to the file `scaled`."""

    stats: Stats
    data: Data
    read: ReadOptions
    scaled: str | None

    def write_scaled(self, warn: Warn | None = None, progress: Progress | None = None) -> None:
        """Write the scaled input, if that was asked. `warn` gets what the fit has not said."""
        if self.scaled is None:
            return
        from normcli.jobs.applying.reading import open_table
        from normcli.jobs.applying.table_scaler import TableScaler
        from normcli.tables.runner import write_table

        file = self.stats._file
        said = {(finding.code, finding.column) for finding in self.stats.warnings}
        report = warner({"ignore": file.ignore, "warn": warn} if warn else {"ignore": file.ignore})

        def judge(findings: list[Finding]) -> None:
            # `fit` has no option for groups that only the other rows have, so they are a stop.
            findings = [replace(f, level="stop") if f.code == "unseen" else f for f in findings]
            report([f for f in findings if f.level == "stop" or (f.code, f.column) not in said])

        with open_table(self.stats._transform, self.data, self.read, progress) as table:
            scaler = TableScaler(self.stats._transform, table, ApplyOptions(unseen="global"))
            write_table(scaler, self.scaled, WriteOptions(), judge)

    def save(self, path: str, warn: Warn, progress: Progress | None = None) -> None:
        """Write the stats file and the scaled input. A failure leaves both as they were."""
        with open_output(path) as output:
            output.write(to_bytes(self.stats._file))
            self.write_scaled(warn, progress)


@contextmanager
def fitting(
    source: Any,
    request: Request,
    scaled: Path | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Iterator[Fitted]:
    """`fit`, with its options in one record. The copy of a pipe lasts as long as the context."""
    Ignore(request.ignore)  # refuses an unknown code before any input is read
    paths, scaled = as_paths(source), None if scaled is None else os.fspath(scaled)
    require(paths or not cluster, f"{option('cluster')} goes with paths, not frames")
    require(paths or not scaled, f"{option('scaled')} goes with paths; for a frame, use apply")
    keys = request.by or (request.recipe.by if request.recipe else ())
    # Keys and conditions need whole numbers to stay exact, which floats do not promise.
    if isinstance(source, Matrix):
        matrix: Matrix | None = source
    else:
        matrix = None if keys or request.where else as_matrix(source)
    data: Data = matrix or as_sources(source) or to_polars(source, keys=keys)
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
        yield Fitted(
            Stats(fit_on_cluster(cluster, data, request, request.read)), data, request.read, None
        )
        return
    is_read_twice = (
        scaled or isinstance(request.first, str) or (request.where and isinstance(data, Sequence))
    )
    with rereadable(data, math.inf if is_read_twice else SIZES.pipe_copy_bytes) as data:
        stats = fit_data(data, request, request.read, progress, dict.fromkeys(request.selectors))
        yield Fitted(Stats(stats), data, request.read, scaled)


def fit_request(source: Any, request: Request) -> Stats:
    """`fit`, with its options in one record."""
    with fitting(source, request) as fitted:
        return fitted.stats


def read_recipe(recipe: Stats | Path | None) -> Request | None:
    """The choices of an earlier fit, or of a file in TOML or JSON."""
    if recipe is None:
        return None
    from normcli.jobs.recipes import reading

    if isinstance(recipe, Stats):
        return reading.from_toml(recipe.to_recipe(), "the recipe")
    return reading.read_recipe(Source(os.fspath(recipe)))
