"""Whether stats files agree enough to be merged, and the file that they make together."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from normcli.columns.names import compare, match
from normcli.columns.roles import FLAG, TEXT
from normcli.columns.styles import ColumnType
from normcli.errors import DataError, listed, option, quoted
from normcli.findings import Ignore
from normcli.jobs.fitting.categories import category_findings, refuse_taken_names
from normcli.jobs.fitting.entries import (
    fill_empty_column,
    notes,
    roles_of,
    small_groups,
    text_entry,
)
from normcli.jobs.fitting.labels import as_if_reshaped, blank_markers, leave_if_label
from normcli.jobs.merging.categories import merge_categories
from normcli.jobs.merging.parts import parts_of
from normcli.jobs.merging.refit import group_moments, mixed_percentiles, refit, total_moments
from normcli.options import BeforeMethod, MethodSettings
from normcli.options.methods import AUTO, METHODS, UNSCALED
from normcli.scaling.diagnostics.advice import PLAIN
from normcli.scaling.diagnostics.missing_codes import shared_codes
from normcli.scaling.diagnostics.warnings import diagnose
from normcli.scaling.stats.model import (
    Asked,
    Choice,
    Column,
    Distribution,
    Groups,
    Reading,
    StatsFile,
    Summary,
)
from normcli.tables.cells.amounts import add_units
from normcli.tables.cells.column_types import common_type
from normcli.tables.cells.keys import distinct_groups, other_spellings


def merge(files: Sequence[StatsFile], labels: Sequence[str], ignore: Ignore) -> StatsFile:
    """One stats file for all the data of several. `labels` name them in errors."""
    first = files[0]
    if len(files) == 1:
        return first
    aligned = [_aligned(first, file, labels[0], label) for file, label in zip(files, labels)]
    rows = sum(file.rows for file in files)
    groups, places = _merge_keys(files)
    fits = {name: [columns_of[name] for columns_of in aligned] for name in first.numeric}
    columns = {
        name: _summarised(name, fits[name], labels, first.options)
        if column.numeric
        else text_entry(column.warnings, rows)
        for name, column in first.columns.items()
    }
    shared = {name for names in first.together for name in names}
    for names in [*first.together, *([name] for name in fits if name not in shared)]:
        if filled := {name: columns[name] for name in names if columns[name].summary.count}:
            known = {name: _reshaped_alike(fits[name], columns[name]) for name in names}
            refit(filled, known, first.options, places)
    for name in fits:
        column = columns[name]
        if not column.summary.count:
            empty = group_moments([[fit] for fit in fits[name]], places) if groups else None
            fill_empty_column(column, empty)
        if first.reading.na:
            blank_markers(column)
        has_gaps = column.summary.missing and column.summary.count
        if column.before.indicator and (has_gaps or any(fit.indicator for fit in fits[name])):
            column.indicator = f"{name}_missing"
    scaled = {name: columns[name].summary for name in fits if columns[name].method != UNSCALED}
    diagnose({name: columns[name] for name in fits}, first.together, shared_codes(scaled))
    categories = merge_categories(files, labels)
    for name, category in categories.items():
        columns.pop(name, None)
        if findings := category_findings(name, category):
            columns[name] = text_entry(notes(findings), rows)
    reasons = {name: why for file in files for name, why in file.left_alone.items()}
    reasons |= {name: TEXT for name in categories if name not in reasons}
    encoded = {name for name, category in categories.items() if category.is_encoded}
    left_alone = {name: why for name, why in reasons.items() if name not in encoded}
    indicators = [column.indicator for column in columns.values() if column.indicator]
    refuse_taken_names("the merge", [*fits, *reasons], indicators, categories)
    accepted = {*ignore.given, *(rule for file in files for rule in file.ignore)}
    merged = StatsFile(
        rows=rows,
        parts=[part for file in files for part in parts_of(file)],
        options=first.options,
        reading=_merge_reading(files, labels, _merge_types(files, columns)),
        where=first.where,
        first=first.first,
        together=first.together,
        weights=first.weights,
        excluded=list(dict.fromkeys(name for file in files for name in file.excluded)),
        left_alone=left_alone,
        roles=roles_of((name for file in files for name in file.roles), columns, reasons),
        lists=first.lists,
        columns=columns,
        categories=categories,
        warnings=notes(small_groups(groups)),
        groups=groups,
        ignore=sorted(accepted - {"already-merged"}),
    )
    Ignore(merged.ignore).enforce(merged.findings("stop"))
    return merged


def _require_same(labels: Sequence[str], what: str, mine: Any, theirs: Any) -> None:
    if mine != theirs:
        raise DataError(
            f"cannot merge {' with '.join(labels)}: different {what} ({mine} and {theirs}); "
            "fit both with the same options"
        )


def _aligned(first: StatsFile, other: StatsFile, first_label: str, label: str) -> dict[str, Column]:
    """The other file's columns under the first one's names, if the two can be merged."""
    same = partial(_require_same, [first_label, label])
    for keyword, value in vars(first.options).items():
        theirs = getattr(other.options, keyword)
        if keyword == "center":  # its flag turns it off
            same(option(keyword, False), not value, not theirs)
        same(option(keyword), value, theirs)
    same(option("na"), first.reading.na, other.reading.na)
    same(option("weights"), first.weights, other.weights)
    same(option("where"), sorted(first.where), sorted(other.where))
    same(option("first"), first.first, other.first)
    same(option("by"), first.by, other.by)
    same("lengths of lists", first.lists, other.lists)
    mine, theirs = list(first.numeric), list(other.numeric)
    positions, absent, extra = compare(mine, theirs)
    if odd := absent + extra:
        raise DataError(
            f"cannot merge {first_label} with {label}: different columns, only one has "
            f"{listed(odd)}; choose the same ones with {option('columns')}"
        )
    columns = {name: other.columns[theirs[at]] for name, at in zip(mine, positions)}
    renamed = {theirs[at]: name for name, at in zip(mine, positions)}
    sets = [[renamed[name] for name in names] for names in other.together]
    same(option("together"), *(sorted(map(sorted, each)) for each in (first.together, sets)))
    return columns


def _options(column: Column, given: Column | Asked) -> dict[str, Any]:
    """A column's options by keyword: those in use, or those that were asked for."""
    return {
        "method": given.method,
        "target": column.target,
        **vars(given.before),
        **vars(given.after),
    }


def _agreed_options(name: str, fits: Sequence[Column], labels: Sequence[str]) -> Column | Asked:
    """The options of a merged column. What could be a flag may agree by those that were asked."""
    at = next((at for at, fit in enumerate(fits) if not fit.asked), 0)
    agreed = fits[at].asked or fits[at]
    wanted = _options(fits[at], agreed)
    for fit, label in zip(fits, labels):
        if _options(fit, fit) == wanted:
            continue
        of_file = _options(fit, fit.asked or fit)
        if of_file["method"] == AUTO and fits[at].auto:
            of_file["method"] = agreed.method
        for keyword, value in wanted.items():
            what = "methods" if keyword == "method" else option(keyword)
            _require_same(
                [labels[at], label], f"{what} for {quoted(name)}", value, of_file[keyword]
            )
    return agreed


def _reshaped_alike(fits: list[Column], merged: Column) -> list[Column]:
    """The fits of a column, in which those that took it for a flag get the others' logarithm."""
    steps = next((fit.reshaping for fit in fits if fit.reshaping), [])
    if merged.label:
        return [fit.model_copy(update={"steps": []}) for fit in fits]
    if not steps or any(step.parameters for step in steps):
        return fits
    return [as_if_reshaped(fit, steps) if fit.label == FLAG else fit for fit in fits]


def _merge_reading(
    files: Sequence[StatsFile], labels: Sequence[str], types: dict[str, ColumnType]
) -> Reading:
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
        file_units = {
            names[aligned[n]]: unit for n, unit in file.reading.units.items() if n in aligned
        }
        add_units(units, file_units, f"cannot merge {label} with the files before it")
    given = [file.reading.flags for file in files]
    flags = {key: x for key, x in given[0].items() if all(other.get(key) == x for other in given)}
    in_doubt = bool(doubtful) and not reading.decimal
    merged = {"doubtful_points": in_doubt, "units": units, "types": types, "flags": flags}
    return reading.model_copy(update=merged)


def _merge_types(files: Sequence[StatsFile], columns: dict[str, Column]) -> dict[str, ColumnType]:
    """For each column that stays unscaled, the type that holds it in every file."""
    seen: dict[str, list[ColumnType]] = {}
    for file in files:
        known, types = list(seen), file.reading.types
        for (name, kind), at in zip(types.items(), match(list(types), known)):
            seen.setdefault(name if at is None else known[at], []).append(kind)
    scaled = {name for name, column in columns.items() if column.steps}
    return {name: common_type(kinds) for name, kinds in seen.items() if name not in scaled}


def _merge_keys(files: Sequence[StatsFile]) -> tuple[Groups | None, list[Any]]:
    """The groups of all files, and where each file's own stand among them."""
    grouped = [file.groups for file in files if file.groups]
    if not grouped:
        return None, []
    keys, numbers = distinct_groups([key for groups in grouped for key in groups.keys])
    rows = np.bincount(numbers, np.concatenate([groups.rows for groups in grouped]))
    places = np.split(numbers, np.cumsum([len(groups.keys) for groups in grouped])[:-1])
    spellings = other_spellings((key for g in grouped for key in (*g.keys, *g.spellings)), keys)
    return Groups(by=grouped[0].by, keys=keys, spellings=spellings, rows=rows), places


def _summarised(
    name: str, fits: list[Column], labels: Sequence[str], settings: MethodSettings
) -> Column:
    """The merged entry of a column, still without steps."""
    agreed = _agreed_options(name, fits, labels)
    method = PLAIN if agreed.method == AUTO else agreed.method
    if method not in METHODS:
        raise DataError(f"cannot merge {quoted(name)}: no method {quoted(method)}")
    raw, distribution = total_moments([fit.summary.moments for fit in fits]), None
    if raw.count:
        distribution = Distribution.of_table(mixed_percentiles(fits, method, settings), "merged")
    whole = all(fit.summary.whole for fit in fits)
    cells = sum(fit.summary.cells for fit in fits)
    [summary] = Summary.of(raw[None], cells, settings.ddof, [whole], [distribution])
    options = {key: getattr(agreed, key) for key in ("method", "before", "after")}
    column = Column(**options, target=fits[0].target, steps=[], summary=summary, warnings=[])
    if all(fit.asked for fit in fits):
        treated = any(fit.label and fit.before != BeforeMethod() for fit in fits)
        leave_if_label(name, column, treat_gaps=treated or summary.missing > 0)
    if not column.label:
        column.method, column.sampled = method, any(fit.sampled for fit in fits)
        if reason := next((fit.auto.reason for fit in fits if fit.auto), None):
            column.auto = Choice(reason=reason, skew_before=summary.skew, skew_after=None)
    return column
