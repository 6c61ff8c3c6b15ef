"""What to say of the columns that a schema leaves alone, though a user may expect them scaled."""

from collections.abc import Sequence
from functools import cache

import polars as pl

from normcli.columns import roles
from normcli.columns.styles import NumberStyle
from normcli.errors import (
    MEND,
    PLACE,
    DataError,
    Finding,
    Hint,
    Level,
    Mend,
    NormError,
    UsageError,
    listed,
    option,
    quoted,
    shown,
)
from normcli.tables.cells.amounts import split
from normcli.tables.cells.evidence import Evidence
from normcli.tables.cells.remedies import Remedy, remedy
from normcli.tables.parsing import name_it
from normcli.tables.schema import Schema
from normcli.tables.table import Table

_NAMED_AT_ONCE = 20


def unscaled_findings(table: Table, schema: Schema) -> list[Finding]:
    """A word on each column that is mostly numbers, or numeric and unknown to a recipe."""
    findings, hint_at = [], cache(table.hint)
    for name, field in zip(table.names, schema.fields):
        if field.reason == roles.MIXED and field.evidence:
            first_text = field.evidence.first_text
            hint = hint_at(first_text[0]) if first_text else None
            findings.append(mixed_finding(name, field.evidence, schema.style, hint))
        elif field.reason == roles.UNKNOWN:
            message = (
                f"unknown-column (not in the recipe), left alone; scale it with {MEND}, "
                f"or pass {option('exclude', [name])}"
            )
            mend = {"method": {name: "standard"}}
            findings.append(Finding("unknown-column", message, name, mend=mend))
    return findings


def list_finding(name: str) -> Finding:
    message = (
        f"list-column (a list of floats), left alone; scale its positions with {MEND}, "
        f"or pass {option('exclude', [name])}"
    )
    return Finding("list-column", message, name, mend={"columns": ["*", name]})


def struct_findings(table: Table, schema: Schema) -> list[Finding]:
    """A warning for each struct that holds floats, as Spark's vectors do."""
    message = (
        "list-column (a struct that holds floats), left alone; to scale them, make them columns "
        f"or a list, and else pass {MEND}"
    )
    return [
        Finding("list-column", message, name, mend={"exclude": [name]})
        for name, kind, field in zip(table.names, table.kinds, schema.fields)
        if kind == "struct" and field.reason not in roles.BY_OPTIONS
    ]


def nothing_to_scale(table: Table, schema: Schema, lists: Sequence[int]) -> NormError:
    """The error, with the likely reason, for a table that has no measurement but these `lists`."""
    reasons = {at: one.reason for at, one in enumerate(schema.fields)}
    reasons = {at: why for at, why in reasons.items() if why not in roles.BY_OPTIONS}
    if not reasons:
        choosers = f"{option('columns')}, {option('exclude')} and {option('by')}"
        return UsageError(f"{choosers} leave no column to scale")
    mixed = [(table.names[at], schema[at].evidence) for at in reasons if reasons[at] == roles.MIXED]
    numeric = [
        at
        for at in reasons
        if schema[at].role in ("id", "flag", "class", "time", "category")
        and table.kinds[at] in ("integer", "float", "text")
        and not schema[at].evidence
        and table.names[at]
    ]
    mend: Mend = {}
    why = f"name a column with {option('columns')}"
    if hint := table.hint():
        why, mend = hint
    elif mixed and (evidence := mixed[0][1]):
        texts = {name: one.first_text[1] for name, one in mixed if one and one.first_text}
        figures = split(pl.Series(list(texts.values()), dtype=pl.String)).figures
        amounts = [name for name, figure in zip(texts, figures) if figure][:_NAMED_AT_ONCE]
        hint = table.hint(evidence.first_text[0]) if evidence.first_text else None
        finding = mixed_finding(mixed[0][0], evidence, schema.style, hint, amounts)
        why, mend = finding.heading + finding.unspelled, finding.mend
    elif lists:
        mend = {"columns": [table.names[column] for column in lists]}
        why = f"a list column is scaled only if it is named, as with {MEND}"
    elif numeric:
        name = table.names[numeric[0]]
        mend = {"columns": [name]}
        why = f"{shown(name)} is {reasons[numeric[0]]}, which only {MEND} would scale"
    elif table.is_text:
        why += f", or check {option('separator')} and {option('skip_rows')}"
    problem = "no column to scale" if numeric else "no numeric column"
    names = listed(table.names[column] for column in reasons)
    return DataError(f"{table.label}: {problem} among {names}; {why}", mend=mend)


def mixed_finding(
    name: str,
    evidence: Evidence,
    style: NumberStyle,
    hint: Hint | None = None,
    amounts: Sequence[str] = (),
) -> Finding:
    """The `mixed` finding. `hint` would explain the column's first text by the file's layout.

    `amounts` are the columns that the advice names, if this one holds amounts.
    """
    scale = {"columns": ["*", name]}  # the name alone would drop the other columns
    if evidence.first_text is None:
        message = f"mixed (numbers stored as text), left alone; scale it with {MEND}"
        return Finding("mixed", message, name, mend=scale)
    place, cell = evidence.first_text
    # Plain measurements would pass for scaled ones. Amounts and units are visibly text.
    is_measured = hint or evidence.fractions or (evidence.numbers and evidence.markers)
    level: Level = "stop" if is_measured else "warning"
    problem, way_out, may_blank = remedy(cell, style, name_it(*amounts or [name]))
    blank = f"{option('columns', scale['columns'])} {option('on_invalid', 'missing')}"
    mend: Mend = {}
    if hint:
        advice, mend = f": {hint}", hint.mend
    elif cell.strip() == name.strip():
        advice = ", its own name: if a header or another table starts here, cut it out"
    elif not way_out:
        advice, mend = f": if that means missing, pass {MEND}, or {blank}", {"na": [cell.strip()]}
    elif problem == Remedy().problem:
        advice = f": {way_out}"
    else:
        other = f", blank such cells with {blank}" * (may_blank and evidence.numbers > 0)
        advice, mend = f", which {problem}: {way_out}{other}", {"exclude": [name]}
        advice += f", or leave it out with {MEND}"
    share = evidence.numbers / (evidence.numbers + evidence.text)
    seen = f"mixed ({share:.0%} plain numbers){'' if is_measured else ', left alone'}"
    message = f"{seen}; {PLACE} holds {quoted(cell)}{advice}"
    return Finding("mixed", message, name, level=level, place=place, mend=mend)
