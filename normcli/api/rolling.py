"""The keywords of `norm("rolling", ...)`, as the settings of a run."""

import operator
import os
from functools import partial
from typing import Any

import polars as pl

from normcli.api.fit import as_selectors, as_sets
from normcli.api.rewriting import Start
from normcli.errors import option
from normcli.findings import Ignore
from normcli.formats.frames.conversion import as_paths
from normcli.norms.rolling.resuming import rolling_norm
from normcli.norms.rolling.settings import RollingSettings, RunOptions, usual_min_rows
from normcli.options import ReadOptions, require
from normcli.storage.output import refuse_overwriting
from normcli.tables.table import Progress


def start_rolling(
    source: Any, output: Any, given: dict[str, Any], read: ReadOptions, progress: Progress | None
) -> Start:
    """`given` has every keyword of the kind. Fails on a combination that cannot work."""
    window, min_rows = (
        None if given[key] is None else operator.index(given[key]) for key in ("window", "min_rows")
    )
    settings = RollingSettings(
        window=window,
        expanding=bool(given["expanding"]),
        halflife=None if given["halflife"] is None else float(given["halflife"]),
        method=given["method"] or "standard",
        min_rows=usual_min_rows(window) if min_rows is None else min_rows,
        include_current=bool(given["include_current"]),
        by=as_selectors(given["by"]),
        time=as_selectors(given["time"]),
        together=as_sets(given["together"]),
        columns=as_selectors(given.get("columns", ())),
        exclude=as_selectors(given.get("exclude", ())),
    )
    run = RunOptions(
        state=None if given["state"] is None else os.fspath(given["state"]),
        sort=bool(given["sort"]),
        skip_done=bool(given["skip_done"]),
        keep_scale=bool(given["keep_scale"]),
        ignore=Ignore.of(given.get("ignore", ())),
    )
    if run.state is not None:
        _require_repeatable(run.state, source, output)
    require(
        run.state or not run.skip_done,
        f"{option('skip_done', True)} needs {option('state')}, which knows the rows that are done",
    )
    return partial(rolling_norm, settings=settings, run=run, read=read, progress=progress)


def _require_repeatable(state: str, source: Any, output: Any) -> None:
    """Refuse a run with a state that could not safely be made again after a failure."""
    name = option("state")
    require(state not in ("", "-") and "://" not in state, f"{name} takes a local file")
    lazy = isinstance(source, pl.LazyFrame)
    require(not lazy, f"{name} needs a collected frame, since a query can run twice or in part")
    if output is not None:
        path = os.fspath(output)
        refuse_overwriting(os.path.realpath(path), [os.path.realpath(state)], "the state")
        refuse_overwriting(path, as_paths(source) or [], "an input, which a second try would need")
