"""`compare`: which scaling serves models best on a table, and the fit that gives it."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from normcli.api.fit import training_data
from normcli.api.stats import Path, Stats, report
from normcli.errors import Finding, Progress, Warn, needs_extra, option
from normcli.findings import SHAPE_CODES
from normcli.jobs.comparing.candidates import candidates
from normcli.jobs.fitting.fit import fit_data
from normcli.options import Encoding, FillWith, PerColumn, ReadOptions, Request, require
from normcli.options.declaration import given
from normcli.options.fitting import COMPARE_OPTIONS
from normcli.storage.output import refuse_overwriting_inputs
from normcli.storage.sources import as_paths
from normcli.tables.formats.frames.conversion import label_levels, to_polars
from normcli.tables.table import Data, rereadable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from normcli.jobs.comparing.compare import Compared

_ANSWERED = (*SHAPE_CODES, "zero-iqr")  # warnings that would ask for another method
_STEPS = 1000  # of progress, over all the stages


class Comparison:
    """How some scalings of one table compare. Print it to see them.

    `table` has a row for each, the best first: its name in `scaling`, its held-out `error` over
    that of `standard`, how `sure` it is to be below 1, and the `flags` of `fit` that give it.
    `winner` is a name there, and `stats` is its fit of all the rows.
    """

    def __init__(self, found: "Compared", stats: Stats) -> None:
        from normcli.jobs.reports.comparison import flags_of

        self._found, self.stats, self.winner = found, stats, found.verdict.winner
        self.table = pl.DataFrame(
            {"scaling": name, **score._asdict(), "flags": flags_of(found.options[name])}
            for name, score in found.verdict.scores.items()
        )

    def __repr__(self) -> str:
        from normcli.jobs.reports.terminal import plain_text

        return plain_text(self)

    def __rich__(self) -> "RenderableType":
        from normcli.jobs.reports.comparison import comparison_table

        return comparison_table(self._found)

    def to_json(self) -> str:
        """The text that `normcli compare --json` prints."""
        facts = self._found._asdict()
        del facts["verdict"], facts["options"]
        document = {"winner": self.winner, **facts, "table": self.table.to_dicts()}
        return json.dumps(document, indent=2) + "\n"


def compare(
    source: Any,
    *,
    target: str,
    method: PerColumn[str] | Sequence[PerColumn[str]] | None = None,
    columns: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    where: str | Sequence[str] | None = None,
    first: int | str | None = None,
    fill: PerColumn[FillWith | None] = None,
    indicator: bool | None = None,
    categories: PerColumn[Encoding] | None = None,
    time: str | None = None,
    ignore: str | Sequence[str] | None = None,
    read: ReadOptions | None = None,
    output: Path | None = None,
    warn: Warn | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Find the scaling with which models predict `target` best, by cross-validation on a sample.

    `method` adds a candidate, or a list of them. Rows are split in order of `time`, which is by
    default the evident column, and at random if it is "none". The other options are those of
    `fit`. It needs the `sklearn` extra.

    >>> size = np.random.default_rng(0).lognormal(0, 2, 300)
    >>> found = normcli.compare(pl.DataFrame({"size": size, "y": np.log(size)}), target="y")
    >>> found.winner != "standard", found.stats.columns["y"]
    (True, 'standard')
    """
    shared = given(locals(), [*COMPARE_OPTIONS, "target", "ignore", "read"])
    request, tried = Request.of(**shared), candidates(method)
    require(request.target, f"compare needs {option('target')}, the column that models predict")
    if output is not None:
        refuse_overwriting_inputs(os.fspath(output), as_paths(source) or [], "the training data")
    with needs_extra("sklearn"):
        from normcli.jobs.comparing import compare as job

    def stage(start: float, stop: float) -> Progress:
        def tell(done: int, total: int | None) -> None:
            if progress:
                share = start + (stop - start) * min(1, done / total) if total else start
                progress(round(share * _STEPS), _STEPS)

        return tell

    def without_advice(findings: list[Finding]) -> None:
        if warn:
            warn([finding for finding in findings if finding.code not in _ANSWERED])

    with rereadable(training_data(source, request)) as data:
        found = job.compare(
            *_with_index(source, data, request), tried, time, stage(0, 0.2), stage(0.2, 0.8)
        )
        best = Request.of(**shared, **found.options[found.verdict.winner])
        stats = Stats(fit_data(data, best, best.read, stage(0.8, 1), dict.fromkeys(best.selectors)))
    report(stats, without_advice)
    if output is not None:
        stats.save(output)
    return Comparison(found, stats)


def _with_index(source: Any, data: Data, request: Request) -> tuple[Data, Request]:
    """The labels of a pandas frame's rows as further columns: no features, but perhaps the time."""
    if not (labels := [name for name in label_levels(source) if name not in source.columns]):
        return data, request
    return to_polars(source, keys=labels), replace(request, exclude=[*request.exclude, *labels])
