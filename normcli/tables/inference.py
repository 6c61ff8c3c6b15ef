"""The one place that decides what each column of a table is.

The user's options come first, then the stats file, then what the file declares, and last a
column's name together with its first values.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from normcli.columns import roles
from normcli.columns.styles import NumberStyle
from normcli.errors import Contradiction
from normcli.storage.sources import Source
from normcli.tables.cells.evidence import Evidence
from normcli.tables.cells.marks import MarkEvidence
from normcli.tables.cells.times import is_date
from normcli.tables.chosen_rows import pass_over
from normcli.tables.file_style import file_style
from normcli.tables.profiles import Profile, profiles_of
from normcli.tables.schema import Field, Schema
from normcli.tables.table import Data, Table

T = TypeVar("T")

_MEASUREMENT = Field()
_RARE_LABEL_ROWS = 50  # of only 0 or only 1, and no gap: a flag whose other value is to come
_REASON_OF_KIND = {"vector": roles.LIST, "time": roles.DATE, "boolean": roles.BOOLEAN}


@dataclass(frozen=True)
class Given:
    """What the options and a stats file have settled before any cell is looked at."""

    fields: Mapping[int, Field] = field(default_factory=dict)  # whole entries
    named: Collection[int] = ()  # these must be numeric, and may hold amounts
    wanted: Collection[int] = ()  # if these are numeric, they are measurements
    targets: Collection[int] = ()
    or_words: Collection[int] = ()  # those of the named that may be categories instead
    known: Collection[int] | None = None  # a recipe's columns, beyond which none is scaled
    # Without it, flags and classes count as measurements. A fit tells them by all their values.
    finds_labels: bool = False
    style: NumberStyle | None = None  # of the training data
    marks: MarkEvidence = field(default_factory=MarkEvidence)
    is_trained: bool = False
    time: tuple[int, ...] = ()  # the columns that order the rows


def infer_schema(table: Table, given: Given) -> Schema:
    """The schema by the table's first rows, or on a second attempt by all its rows."""
    amounts = [*given.named, *(at for at, one in given.fields.items() if one.unit is not None)]
    first_file = file_style(table.first, table.stored(amounts), table.options, given.style)
    fields = {at: _declared(table, given, at) for at in range(len(table.names))}
    unknown = [column for column, one in fields.items() if one is None]
    profiles = _first_profiles(table, unknown, first_file.style)

    def schema(is_final: bool) -> Schema:
        found = {at: _inferred(table, given, at, profiles[at], is_final) for at in unknown}
        return Schema(
            tuple(one or found[column] for column, one in fields.items()),
            first_file,
            given.style or first_file.lasting,
            given.marks,
            given.is_trained,
            given.time,
        )

    found = schema(is_final=False)
    open_columns = [column for column in unknown if found[column].is_open]
    if table.is_second_attempt:
        profiles |= _survey(table, found, open_columns)
        return schema(is_final=True)
    if table.is_live and table.is_text:  # its head is short, so that a pipe starts to flow
        doubtful = [at for at in open_columns if found[at].role != "time" and at not in given.named]
        if given.finds_labels:  # classes take more rows to recur
            doubtful += [at for at in unknown if roles.most_classes(table.names[at], False)]
        profiles |= _first_profiles(table, sorted({*doubtful}), first_file.style, full=True)
        found = schema(is_final=False)
    if any(one.evidence and one.is_open for one in found.fields):
        can_reread(table.data)  # an empty column may come to life at any row
    return found


def _first_profiles(
    table: Table, columns: list[int], style: NumberStyle, full: bool = False
) -> dict[int, Profile]:
    return (
        profiles_of(table.head(columns, style, full), columns, table.options.na) if columns else {}
    )


def can_reread(data: Data) -> bool:
    """Whether the data can be read again. From now on, the copy of a pipe is kept whole."""
    return not isinstance(data, Sequence) or all(map(Source.keep_for_rereading, data))


def with_second_attempt(data: Data, attempt: Callable[[bool], T]) -> T:
    """The result of `attempt(False)`, or after a `Contradiction` that of `attempt(True)`.

    An attempt must leave nothing behind if it fails. Data that can be read only once stops.
    """
    try:
        return attempt(False)
    except Contradiction:
        if not can_reread(data):
            raise
    return attempt(True)


def _declared(table: Table, given: Given, column: int) -> Field | None:
    """A column's field, unless its values have to be looked at."""
    if column in given.fields:
        return given.fields[column]
    name, kind = table.names[column], table.kinds[column]
    if column in given.or_words and table.declared.get(column) == roles.CATEGORY and kind == "text":
        return Field(roles.CATEGORY)
    if column in given.named and (column in given.wanted or column not in table.declared):
        return None if kind == "text" else _MEASUREMENT
    if column in table.declared and column not in given.wanted:
        is_label = column in given.targets and kind == "integer"
        return Field(roles.CLASSES if is_label else table.declared[column])
    if column >= len(table.first.names) and column not in table.lists.by_position:
        return Field(roles.FOLDER)
    if not name and column == 0 and len(table.names) > 1:  # the row labels that pandas and R write
        return Field(roles.INDEX)
    if kind not in ("integer", "float", "text"):
        return Field(_REASON_OF_KIND.get(kind, roles.OTHER_TYPE))
    if kind != "text" and (column in given.wanted or column in table.lists.by_position):
        return _measurement(given, column)
    if kind == "float" and not (given.finds_labels or roles.has_telling_name(name)):
        return _measurement(given, column)
    return None


def _measurement(given: Given, column: int) -> Field:
    return _MEASUREMENT if given.known is None or column in given.known else Field(roles.UNKNOWN)


def _inferred(table: Table, given: Given, column: int, profile: Profile, is_final: bool) -> Field:
    """A column's field by its name and its values."""
    evidence = profile.evidence
    if column in given.named and not (column in given.or_words and _holds_words(evidence)):
        return Field(unit=profile.unit, is_guess=not (is_final or profile.unit))
    if evidence and not (table.is_text and evidence.verdict in ("numeric", "empty")):
        why = _reason_of_text(evidence)
        is_guess = table.is_text and why != roles.DATE and not (is_final and evidence.is_blind)
        return Field(why, evidence=evidence, is_guess=is_guess)
    name, may_change = table.names[column], not is_final
    if column not in given.wanted:
        if reason := roles.non_measurement(name, profile.numbers):
            return Field(reason, is_guess=may_change and reason == roles.DATE)
        if given.finds_labels and (reason := _label(name, profile)):
            return Field(reason, levels=tuple(np.unique(profile.numbers)), is_guess=may_change)
    found = _measurement(given, column)
    if not evidence or not evidence.is_blind:
        return found
    # Markers such as NA may be words, which a run that writes as it reads must not blank.
    if found.reason or (table.is_live and profile.filled):
        found = Field(roles.EMPTY)
    return replace(found, evidence=evidence, is_guess=may_change)


def _holds_words(evidence: Evidence | None) -> bool:
    if not evidence or evidence.is_blind or evidence.verdict not in ("text", "code"):
        return False
    return _reason_of_text(evidence) != roles.DATE


def _reason_of_text(evidence: Evidence) -> str:
    if evidence.verdict in ("mixed", "numeric"):
        return roles.MIXED
    if evidence.verdict == "code":
        return roles.CODE
    cell = evidence.first_text[1] if evidence.first_text else ""
    if cell.lower() in ("true", "false"):
        return roles.BOOLEAN
    return roles.DATE if 2 * evidence.labels > evidence.text and is_date(cell) else roles.TEXT


def _label(name: str, profile: Profile) -> str | None:
    values = profile.numbers
    if not len(values) or (values != np.rint(values)).any():
        return None
    levels = len(np.unique(values))
    may_be_rare = profile.count_of_numbers == profile.rows >= _RARE_LABEL_ROWS
    if roles.fit_a_flag(values) and (levels > 1 or may_be_rare):
        return roles.FLAG
    return (
        roles.CLASSES if roles.are_classes(name, False, levels, profile.count_of_numbers) else None
    )


def _survey(table: Table, schema: Schema, columns: list[int]) -> dict[int, Profile]:
    """The profiles of some columns over all rows."""
    profiles: dict[int, Profile] = {}
    if not columns:
        return profiles
    with table.reopened() as again:
        for batch in pass_over(again, schema, [], columns):
            for column, found in profiles_of(batch, columns, table.options.na).items():
                profiles[column] = profiles[column].merge(found) if column in profiles else found
    return profiles
