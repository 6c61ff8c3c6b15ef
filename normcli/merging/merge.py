"""Whether stats files agree enough to be merged, and the file that they make together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from normcli.columns.amounts import add_units
from normcli.columns.keys import distinct_groups
from normcli.columns.names import compare
from normcli.diagnostics.warnings import diagnose
from normcli.errors import DataError, listed, option, quoted
from normcli.findings import Ignore
from normcli.fitting.entries import left_alone, notes, small_groups
from normcli.merging.refit import mixed_percentiles, refit, total_moments
from normcli.methods.registry import METHODS
from normcli.options import Settings
from normcli.stats.model import Choice, Column, Distribution, Groups, Reading, StatsFile, Summary


def merge(files: Sequence[StatsFile], labels: Sequence[str], ignore: Ignore) -> StatsFile:
    """One stats file for all the data of several. `labels` name them in errors."""
    first = files[0]
    for file, label in zip(files, labels):
        file.require_statistics(f"merge {label}")
    if len(files) == 1:
        return first
    aligned = [_aligned(first, file, labels[0], label) for file, label in zip(files, labels)]
    rows = sum(file.rows for file in files)
    groups, places = _merge_keys(files)
    fits = {name: [columns_of[name] for columns_of in aligned] for name in first.numeric}
    columns = {
        name: _summarised(name, fits[name], rows, first.options)
        if column.numeric
        else left_alone(column.warnings, rows)
        for name, column in first.columns.items()
    }
    shared = {name: names for names in first.together for name in names}
    for name in fits:
        if columns[name].summary.count:
            pooled = [fits[member] for member in shared.get(name, [name])]
            refit(name, columns[name], pooled, fits[name], first.options, places)
    diagnose({name: columns[name] for name in fits}, first.together)
    merged = StatsFile(
        rows=rows,
        options=first.options,
        reading=_merge_reading(files, labels),
        together=first.together,
        excluded=list(dict.fromkeys(name for file in files for name in file.excluded)),
        columns=columns,
        warnings=notes(small_groups(groups)),
        groups=groups,
        ignore=sorted({*ignore.given, *(rule for file in files for rule in file.ignore)}),
    )
    Ignore(merged.ignore).enforce(merged.findings())
    return merged


def _aligned(first: StatsFile, other: StatsFile, first_label: str, label: str) -> dict[str, Column]:
    """The other file's columns under the first one's names, if the two can be merged."""

    def same(what: str, mine: Any, theirs: Any) -> None:
        if mine != theirs:
            raise DataError(
                f"cannot merge {first_label} with {label}: different {what} ({mine} and {theirs}); "
                "fit both with the same options"
            )

    for keyword, value in vars(first.options).items():
        same(option(keyword), value, getattr(other.options, keyword))
    same(option("na"), first.reading.na, other.reading.na)
    same(option("by"), first.by, other.by)
    mine, theirs = list(first.numeric), list(other.numeric)
    positions, absent, extra = compare(mine, theirs)
    if odd := absent + extra:
        raise DataError(
            f"cannot merge {first_label} with {label}: different columns, only one has "
            f"{listed(odd)}; choose the same ones with {option('columns')}"
        )
    columns = {name: other.columns[theirs[at]] for name, at in zip(mine, positions)}
    for name, column in columns.items():
        same(f"methods for {quoted(name)}", first.columns[name].method, column.method)
        own, given = (_options(one) for one in (first.columns[name], column))
        for keyword, value in own.items():
            same(f"{option(keyword)} for {quoted(name)}", value, given[keyword])
    renamed = {theirs[at]: name for name, at in zip(mine, positions)}
    sets = [[renamed[name] for name in names] for names in other.together]
    same(option("together"), *(sorted(map(sorted, each)) for each in (first.together, sets)))
    return columns


def _options(column: Column) -> dict[str, Any]:
    return {"target": column.target, **vars(column.before), **vars(column.after)}


def _merge_reading(files: Sequence[StatsFile], labels: Sequence[str]) -> Reading:
    doubtful = [label for label, file in zip(labels, files) if file.reading.doubtful_points]
    commas = [label for label, file in zip(labels, files) if file.reading.decimal == ","]
    if doubtful and commas:
        raise DataError(
            f"cannot merge {doubtful[0]} with {commas[0]}: one read numbers such as 2.000 as "
            "fractions, and the other has decimal commas; fit the first again with "
            f"{option('thousands', '.')} if its dots group digits, or {option('thousands', ',')}"
            " if they are decimal points"
        )
    reading = next((file.reading for file in files if file.reading.decimal), files[0].reading)
    names = list(files[0].numeric)
    units: dict[str, str] = {}
    for file, label in zip(files, labels):
        aligned = dict(zip(file.numeric, compare(list(file.numeric), names)[0]))
        own = {names[aligned[n]]: unit for n, unit in file.reading.units.items() if n in aligned}
        add_units(units, own, f"cannot merge {label} with the files before it")
    given = [file.reading.flags for file in files]
    flags = {key: x for key, x in given[0].items() if all(own.get(key) == x for own in given)}
    in_doubt = bool(doubtful) and not reading.decimal
    return reading.model_copy(update={"doubtful_points": in_doubt, "units": units, "flags": flags})


def _merge_keys(files: Sequence[StatsFile]) -> tuple[Groups | None, list[Any]]:
    """The groups of all files, and where each file's own stand among them."""
    grouped = [file.groups for file in files if file.groups]
    if not grouped:
        return None, []
    keys, numbers = distinct_groups([key for groups in grouped for key in groups.keys])
    rows = np.bincount(numbers, np.concatenate([groups.rows for groups in grouped]))
    places = np.split(numbers, np.cumsum([len(groups.keys) for groups in grouped])[:-1])
    return Groups(by=grouped[0].by, keys=keys, rows=rows), places


def _summarised(name: str, fits: list[Column], rows: int, settings: Settings) -> Column:
    """The merged entry of a column, still without steps."""
    first = fits[0]
    if first.method not in METHODS:
        raise DataError(f"cannot merge {quoted(name)}: no method {quoted(first.method)}")
    raw, distribution = total_moments([fit.summary.moments for fit in fits]), None
    if raw.count:
        distribution = Distribution.of_table(mixed_percentiles(fits, settings), "merged")
    whole = all(fit.summary.whole for fit in fits)
    [summary] = Summary.of(raw[None], rows, settings.ddof, [whole], [distribution])
    options = {key: getattr(first, key) for key in ("method", "target", "before", "after")}
    column = Column(**options, steps=[], summary=summary, warnings=[])
    column.sampled = any(fit.sampled for fit in fits)
    if first.auto:
        column.auto = Choice(reason=first.auto.reason, skew_before=summary.skew, skew_after=None)
    return column
