"""`merge`: the statistics of several fits as one, without their data."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from normcli.columns.keys import distinct_groups
from normcli.columns.names import match
from normcli.errors import DataError, listed, quoted
from normcli.fitting.assemble import Facts, assemble, left_alone, notes, small_groups
from normcli.methods.linear import Basis, robust_levels
from normcli.methods.registry import METHODS
from normcli.options import Settings
from normcli.stats.model import Column, Distribution, Groups, Reading, StatsFile, Summary
from normcli.steps.primitives import Step
from normcli.summaries.groups import GroupMoments
from normcli.summaries.moments import Moments
from normcli.summaries.percentiles import Percentiles


def merge(files: Sequence[StatsFile], labels: Sequence[str]) -> StatsFile:
    first = files[0]
    if len(files) == 1:
        return first
    aligned = [_aligned(first, file, labels[0], label) for file, label in zip(files, labels)]
    rows = sum(file.rows for file in files)
    groups, places = _merge_keys(files)
    columns = {}
    for name, column in first.columns.items():
        if column.numeric:
            parts = [columns_of[name] for columns_of in aligned]
            columns[name] = _merge_column(name, parts, rows, first.options, groups, places)
        else:
            columns[name] = left_alone(column.warnings, rows)
    return StatsFile(
        rows=rows,
        options=first.options,
        reading=_merge_reading(files, labels),
        columns=columns,
        warnings=notes(small_groups(groups)),
        groups=groups,
    )


def _aligned(first: StatsFile, other: StatsFile, first_label: str, label: str) -> dict[str, Column]:
    """The other file's columns under the first one's names, if the two can be merged."""

    def same(what: str, mine: Any, theirs: Any) -> None:
        if mine != theirs:
            raise DataError(
                f"cannot merge {first_label} with {label}: different {what} ({mine} and {theirs}); "
                "fit both with the same options"
            )

    for option, value in vars(first.options).items():
        same(f"--{option.replace('_', '-')}", value, getattr(other.options, option))
    same("--na", first.reading.na, other.reading.na)
    same("--by", *(file.groups.by if file.groups else [] for file in (first, other)))
    mine, theirs = list(first.numeric), list(other.numeric)
    found = match(mine, theirs)
    odd = [name for name, at in zip(mine, found) if at is None]
    odd += [theirs[at] for at in sorted(set(range(len(theirs))) - set(found))]
    if odd:
        raise DataError(
            f"cannot merge {first_label} with {label}: different columns, only one has "
            f"{listed(odd)}; choose the same ones with -c"
        )
    columns = {name: other.columns[theirs[at]] for name, at in zip(mine, found) if at is not None}
    for name, column in columns.items():
        same(f"methods for {quoted(name)}", first.columns[name].method, column.method)
        for option, value in vars(first.columns[name].after).items():
            same(f"--{option} for {quoted(name)}", value, getattr(column.after, option))
    return columns


def _merge_reading(files: Sequence[StatsFile], labels: Sequence[str]) -> Reading:
    doubtful = [label for label, file in zip(labels, files) if file.reading.doubtful_points]
    commas = [label for label, file in zip(labels, files) if file.reading.decimal == ","]
    if doubtful and commas:
        raise DataError(
            f"cannot merge {doubtful[0]} with {commas[0]}: one read numbers such as 2.000 as "
            "fractions, and the other has decimal commas; fit the first again with --thousands . "
            "if its dots group digits, or --thousands , if they are decimal points"
        )
    reading = next((file.reading for file in files if file.reading.decimal), files[0].reading)
    return reading.model_copy(update={"doubtful_points": bool(doubtful) and not reading.decimal})


def _merge_keys(files: Sequence[StatsFile]) -> tuple[Groups | None, list[Any]]:
    """The groups of all files, and where each file's own stand among them."""
    parts = [file.groups for file in files if file.groups]
    if not parts:
        return None, []
    keys, numbers = distinct_groups([key for part in parts for key in part.keys])
    rows = np.bincount(numbers, np.concatenate([part.rows for part in parts]))
    places = np.split(numbers, np.cumsum([len(part.keys) for part in parts])[:-1])
    return Groups(by=parts[0].by, keys=keys, rows=rows), places


def _total(parts: Sequence[Moments]) -> Moments:
    return reduce(Moments.merge, parts, Moments.empty()).settled()


def _merge_column(
    name: str,
    parts: list[Column],
    rows: int,
    settings: Settings,
    groups: Groups | None,
    places: list[Any],
) -> Column:
    method, after = parts[0].method, parts[0].after
    if (kind := METHODS.get(method)) is None:
        raise DataError(f"cannot merge {quoted(name)}: its method {quoted(method)} is not known")
    if groups and (kind.quantiles or kind.learns):
        raise DataError(
            f"cannot merge {quoted(name)}: {method} with --by needs each group's distribution, "
            "which a stats file does not keep; fit the data together"
        )
    filled = [part for part in parts if part.summary.count]
    raw, distribution = _total([part.summary.moments for part in parts]), None
    quantiles, reshaping, reshaped = np.full(3, np.nan), [], raw
    if filled:
        tables, counts = [p.summary.table for p in filled], [p.summary.count for p in filled]
        table = Percentiles.mixture(tables, counts, settings.knots if kind.by_rank else 0)
        distribution = Distribution(source="merged", **vars(table))
        quantiles = table.quantiles(robust_levels(settings))
        if kind.reshape and kind.by_rank:
            levels = np.linspace(0, 1, min(settings.knots, int(raw.count)))
            reshaping = kind.reshape(np.maximum.accumulate(table.quantiles(levels)), settings)
        elif reshaping := _shared_reshaping(name, filled, raw):
            reshaped = _total([part.reshaped.moments for part in filled if part.reshaped])
    whole = all(part.summary.whole for part in parts)
    summary = Summary.of(raw, rows, settings.ddof, whole, distribution)
    facts = Facts(raw, reshaping, Basis(reshaped, quantiles))
    of_groups = _merge_groups(parts, places, len(groups.keys), reshaping) if groups else None
    reason = parts[0].auto.reason if parts[0].auto else None
    column = assemble(name, method, after, summary, facts, of_groups, settings, reason)
    column.approximate = bool(filled) and (kind.quantiles or kind.by_rank)
    column.sampled = any(part.sampled for part in parts)
    return column


def _shared_reshaping(name: str, parts: list[Column], raw: Moments) -> list[Step]:
    reshaping = parts[0].reshaping
    unlearned = METHODS[parts[0].method].learns and not reshaping and not raw.constant
    if unlearned or any(part.reshaping != reshaping for part in parts):
        raise DataError(
            f"cannot merge {quoted(name)}: each fit chose its own {parts[0].method} power; fit the "
            "data together, or use log or asinh, which merge exactly"
        )
    return reshaping


def _merge_groups(
    parts: list[Column], places: list[Any], count: int, reshaping: list[Step]
) -> Facts:
    total = GroupMoments.empty(2, count)  # the plain values, and the reshaped ones
    for part, at in zip(parts, places):
        if groups := part.groups:
            pair = [groups.summary.moments.data, (groups.reshaped or groups.summary).moments.data]
            own = GroupMoments(at, np.zeros_like(at), Moments(np.stack(pair, axis=1)))
            total.merge(own.regrouped(at))
    moments = total.moments.settled()
    return Facts(moments[0], reshaping, Basis(moments[1], np.full((count, 3), np.nan)))
