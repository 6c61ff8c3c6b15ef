"""What to say of a column that is left unscaled although it holds many numbers."""

from collections.abc import Sequence

from normcli.columns.evidence import Evidence
from normcli.columns.numbers import NumberStyle
from normcli.columns.remedies import Remedy, remedy
from normcli.errors import MEND, PLACE, Finding, Hint, Level, Mend, option, quoted
from normcli.tables.parsing import name_it


def mixed_finding(
    name: str,
    evidence: Evidence,
    style: NumberStyle,
    hint: Hint | None,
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
