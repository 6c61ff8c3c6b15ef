"""The plan of a fit: which columns of a table are scaled, and with which method and options."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from normcli.columns.names import select
from normcli.errors import Finding, UsageError, listed, option, quoted
from normcli.methods.registry import ACTIVATIONS, AUTO, METHODS, UNSCALED
from normcli.options import After, Assignments, Request, Settings, require, require_choice
from normcli.tables.numeric_columns import NumericColumns
from normcli.tables.table import Table


@dataclass(frozen=True)
class ColumnPlan:
    """How one column is to be scaled."""

    position: int  # in the table
    name: str
    method: str
    after: After


@dataclass(frozen=True)
class Plan:
    """The columns that may be numeric, each with its options, and the group keys."""

    choice: NumericColumns
    columns: list[ColumnPlan]
    lists: list[ColumnPlan]  # list columns, which only the row norms take
    keys: list[int]
    settings: Settings
    findings: list[Finding]

    @property
    def positions(self) -> list[int]:
        return [column.position for column in self.columns]


def validate(request: Request) -> None:
    """Refuse an unknown method or activation, before any input is read."""
    for _, method in request.methods:
        require_choice("method", method, [*METHODS, AUTO])
    require_choice("for_activation", request.activation, ACTIVATIONS)


def _resolve(
    assignments: Assignments, names: Sequence[str], keyword: str, default: Any
) -> tuple[Any, dict[int, Any], set[int]]:
    """The general value, the columns' own, and the columns that were named outright."""
    matched: dict[int, Any] = {}
    named: dict[int, Any] = {}
    for selector, value in assignments:
        if selector is None:
            default = value
        else:
            for column, outright in select([selector], names, option(keyword)).items():
                (named if outright else matched)[column] = value
    return default, matched | named, set(named)


def make_plan(table: Table, request: Request, lists: Sequence[int] = ()) -> Plan:
    """Match a request to a table's columns.

    Where `lists` are chosen without -c, the numbers beside them are labels, and left alone.
    """
    names = table.names
    suited = ACTIVATIONS.get(request.activation or "", "standard")
    method, methods, named = _resolve(request.methods, names, "method", suited)
    gamma, gammas, named_gamma = _resolve(request.gamma, names, "gamma", 1.0)
    beta, betas, named_beta = _resolve(request.beta, names, "beta", 0.0)
    keys = list(select(request.by, names, option("by")))
    named = {c for c in named if methods[c] != UNSCALED} | named_gamma | named_beta
    included = select(request.columns, names, option("columns"))
    for column in keys:
        clash = f"{quoted(names[column])} cannot be both a {option('by')} key and scaled"
        require(column not in named and not included.get(column), clash)
    for column in sorted(named.intersection(select(request.exclude, names, option("exclude")))):
        raise UsageError(
            f"{quoted(names[column])} is both excluded by {option('exclude')} and given its "
            "own option"
        )
    skipped = set(range(len(names))) - named if lists and not request.columns else set()
    choice = NumericColumns(
        table, request.columns, request.exclude, [*keys, *lists, *skipped], sorted(named)
    )
    if not lists:
        choice.require_numbers(table)
    columns = list(choice.candidates)

    def after(column: int) -> After:
        if methods.get(column, method) == UNSCALED != method:  # singled out to stay as it is
            return After(gamma=gammas.get(column, 1.0), beta=betas.get(column, 0.0))
        own = {"gamma": float(gammas.get(column, gamma)), "beta": float(betas.get(column, beta))}
        return After(clip=request.clip, squash=request.squash, **own)

    findings = []
    others = [names[c] for c in columns if methods.get(c, method) not in (suited, UNSCALED)]
    if request.activation and others:
        message = (
            f"activation ({request.activation} suits {suited}, but {option('method')} gives "
            f"another method to {listed(others)}); drop it or {option('for_activation')}"
        )
        findings.append(Finding("activation", message))
    scalars, vectors = (
        [ColumnPlan(c, names[c], methods.get(c, method), after(c)) for c in some]
        for some in (columns, lists)
    )
    return Plan(choice, scalars, vectors, keys, request.settings, findings)
