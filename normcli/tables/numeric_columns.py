"""Choosing the columns of a table that hold numbers."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from normcli.arrays import STRIP_CELLS, Floats, strip_slices
from normcli.columns.amounts import split
from normcli.columns.evidence import Evidence, add_evidence, examine
from normcli.columns.names import select
from normcli.columns.non_measurements import (
    DATE,
    FLAG,
    are_dates,
    fit_a_flag,
    has_telling_name,
    kind_by_name,
)
from normcli.columns.numbers import NumberStyle, parse, placeholders, stacked
from normcli.errors import (
    MEND,
    DataError,
    Finding,
    Hint,
    Mend,
    Place,
    UsageError,
    listed,
    option,
    shown,
)
from normcli.formats.batch import slot
from normcli.tables.list_columns import holds_vectors
from normcli.tables.mixed_columns import mixed_finding
from normcli.tables.parsing import as_floats
from normcli.tables.table import Table
from normcli.tables.table_pass import ReadLog

_NAMED_AT_ONCE = 20


def by_column(frame: pl.DataFrame, columns: Sequence[int]) -> dict[int, pl.Series]:
    """Some columns of a batch's frame, by their numbers."""
    return {column: frame.get_column(slot(column)) for column in columns}


def numbers_of(cells: pl.Series, style: NumberStyle, na: Sequence[str]) -> Floats:
    """A column of text or numbers as floats, with NaN for each cell that is no number."""
    if not cells.dtype.is_numeric():
        cells = parse(cells.cast(pl.String), style, na)[0]
    return as_floats(cells, placeholders(na, style).to_list() if na else []).to_numpy()


def _first_numbers(table: Table, columns: Sequence[int], full: bool = False) -> dict[int, Floats]:
    """The numbers in the first rows of those `columns` that can hold any."""
    kinds = ("number", "text") if table.is_text else ("number",)
    if not (columns := [column for column in columns if table.kinds[column] in kinds]):
        return {}
    head = table.first.full_head(columns) if full else table.head(columns)
    cells, style = by_column(head.frame, columns), table.first_style
    found: dict[int, Floats] = {}
    # Short columns of text are parsed as one, since a call to Polars costs more than their cells.
    for which in strip_slices(len(columns), head.frame.height if table.is_text else STRIP_CELLS):
        some = columns[which]
        numbers = numbers_of(stacked(cells[column] for column in some), style, table.options.na)
        found |= zip(some, np.split(numbers, len(some)))
    return {column: values[~np.isnan(values)] for column, values in found.items()}


def _not_in_recipe(name: str) -> Finding:
    message = (
        f"unknown-column (not in the recipe), left alone; scale it with {MEND}, "
        f"or pass {option('exclude', [name])}"
    )
    return Finding("unknown-column", message, name, mend={"method": {name: "standard"}})


def _vector_finding(name: str) -> Finding:
    message = (
        f"list-column (a list of floats), left alone; scale its positions with {MEND}, "
        f"or pass {option('exclude', [name])}"
    )
    return Finding("list-column", message, name, mend={"columns": ["*", name]})


class NumericColumns:
    """The `candidates` for scaling, chosen by the first rows.

    Among them, the `undecided` were empty there. The `watched` were text, and may earn a warning.
    `left_alone` has the numbers that measure nothing, each with what it was taken for.
    """

    def __init__(
        self,
        table: Table,
        include: Sequence[str],
        exclude: Sequence[str],
        keys: Sequence[int] = (),
        named: Sequence[int] = (),
        wanted: Collection[int] = (),
    ) -> None:
        """Columns that `include` names one by one, and those in `named`, must be numeric.

        They may hold amounts, such as $1,200.00. These, and the `wanted` ones, are never taken for
        an id, an index or a date.
        """
        self.names, self.na, self.is_text = table.names, table.options.na, table.is_text
        self._hints: dict[Place, Hint | None] = {}
        every = dict.fromkeys(range(len(table.names)), False)
        picked = select(include, table.names, option("columns")) if include else every
        picked |= dict.fromkeys(named, True)
        if len(table.names) > 1 and not table.names[0] and not picked.get(0):
            picked.pop(0, None)  # the row labels that pandas and R write
        fixed = [column for column in table.fixed if not picked.get(column)]
        for column in (*fixed, *select(exclude, table.names, option("exclude")), *keys):
            picked.pop(column, None)
        self.considered = sorted(picked)
        self._wanted = {*wanted, *(column for column in picked if picked[column])}
        self.amounts: dict[int, None] = dict.fromkeys(c for c in self.considered if picked[c])
        table.expect_amounts(self.amounts)
        self.left_alone: dict[int, str] = {}
        free = [c for c in self.considered if c not in self._wanted]
        telling = [c for c in free if has_telling_name(self.names[c])]
        for column, values in _first_numbers(table, telling).items():
            if kind := kind_by_name(self.names[column], values):
                self.left_alone[column] = kind
        rest = [column for column in self.considered if column not in self.left_alone]
        unknown = [c for c in rest if not picked[c] and table.kinds[c] == "text"]
        self.evidence: dict[int, Evidence] = {}
        self.style, self.head_rows = table.first_style, 0
        if unknown:
            head = table.head(unknown)
            self.head_rows = head.frame.height
            self.evidence = examine(by_column(head.frame, unknown), self.style, self.na, head.place)
        verdicts = {c: self.evidence[c].verdict for c in unknown} if self.is_text else {}
        self.undecided = [c for c, verdict in verdicts.items() if verdict == "empty"]
        self.watched = [c for c, verdict in verdicts.items() if verdict in ("text", "mixed")]
        self.candidates = [
            column
            for column in rest
            if picked[column]
            or table.kinds[column] == "number"
            or verdicts.get(column) in ("numeric", "empty")
        ]
        self._unknown: list[int] = []
        self._vectors: list[int] = []
        self.flags: dict[int, Floats] = {}  # their two values, by the first rows alone
        self.false_flags: dict[int, Finding] = {}

    def leave_dates(self, values: Mapping[int, Floats]) -> None:
        """Drop the candidates of which these `values` are all dates written as digits."""
        dates = [c for c in values if c not in self._wanted and are_dates(self.names[c], values[c])]
        self._leave(dict.fromkeys(dates, DATE))

    def leave_by_first_rows(self, table: Table, flags: Collection[int]) -> None:
        """Drop the dates, and those of `flags` that are flags, for a run that reads only once."""
        values = _first_numbers(table, self.candidates)
        self.leave_dates(values)
        maybe = [column for column in values.keys() & flags if fit_a_flag(values[column])]
        values = _first_numbers(table, maybe, full=True)
        for column in maybe:
            if fit_a_flag(values[column]) and len(levels := np.unique(values[column])) == 2:
                self.flags[column] = levels
        self._leave(dict.fromkeys(self.flags, FLAG))

    def _leave(self, kinds: dict[int, str]) -> None:
        self.left_alone |= kinds
        self.candidates = [column for column in self.candidates if column not in kinds]

    def leave_unknown(self, table: Table, known: Collection[int]) -> None:
        """Keep only the candidates that a recipe knows. `findings` names the others."""
        self.leave_dates(_first_numbers(table, [c for c in self.candidates if c not in known]))
        self._unknown = [column for column in self.candidates if column not in known]
        self.watched += [column for column in self.undecided if column not in known]
        self.undecided = [column for column in self.undecided if column in known]
        self.candidates = [column for column in self.candidates if column in known]

    def notice_vectors(self, table: Table, every: bool) -> None:
        """Have `findings` name `every` list of floats, or those that no option speaks of."""
        own = (c for c in self.considered if c < len(table.first.dtypes))
        free = (
            c for c in own if c not in table.lists.by_column and (every or c not in self._wanted)
        )
        self._vectors = [column for column in free if holds_vectors(table.first, column)]

    def conclude(self, table: Table, log: ReadLog, evidence: dict[int, Evidence]) -> ReadLog:
        """Keep the candidates that have proved numeric in a pass. Returns their part of its log."""
        add_evidence(self.evidence, evidence)
        dropped = {
            c for c in self.undecided if self.evidence[c].verdict not in ("numeric", "empty")
        }
        log = log.without(dropped)
        for column in self.undecided:
            if column in log.invalid and table.options.on_invalid == "error":
                raise table.refusal(log.invalid[column])
        self.candidates = [column for column in self.candidates if column not in dropped]
        self._find_hints(table)
        return log

    def _find_hints(self, table: Table) -> None:
        texts = (self.evidence[column].first_text for column in self._mixed())
        self._hints = {place: table.hint(place) for place in {text[0] for text in texts if text}}

    def findings(self) -> list[Finding]:
        """A word on each column that is left alone though it is mostly numbers."""
        found = {column: self._mixed_finding(column) for column in self._mixed()}
        found |= {column: _vector_finding(self.names[column]) for column in self._vectors}
        for column in self._unknown:
            if column not in self.evidence or self.evidence[column].verdict == "numeric":
                found[column] = _not_in_recipe(self.names[column])
        return [*self.false_flags.values(), *(found[column] for column in sorted(found))]

    def _mixed(self) -> list[int]:
        left = self.evidence.keys() - {*self.candidates, *self.left_alone}
        return [c for c in sorted(left) if self.evidence[c].verdict in ("mixed", "numeric")]

    def _mixed_finding(self, column: int, amounts: Sequence[str] = ()) -> Finding:
        evidence = self.evidence[column]
        hint = self._hints.get(evidence.first_text[0]) if evidence.first_text else None
        return mixed_finding(self.names[column], evidence, self.style, hint, amounts)

    def require_numbers(self, table: Table) -> None:
        """Fail, with the likely reason, if there is no column to scale."""
        if self.candidates:
            return
        if not self.considered:
            choosers = f"{option('columns')}, {option('exclude')} and {option('by')}"
            raise UsageError(f"{choosers} leave no column to scale")
        mend: Mend = {}
        why = f"name a column with {option('columns')}"
        if hint := table.hint():
            why, mend = hint
        elif mixed := self._mixed():
            self._find_hints(table)
            texts = {self.names[c]: text for c in mixed if (text := self.evidence[c].first_text)}
            cells = pl.Series([cell for _, cell in texts.values()], dtype=pl.String)
            amounts = [name for name, figure in zip(texts, split(cells).figures) if figure]
            finding = self._mixed_finding(mixed[0], amounts[:_NAMED_AT_ONCE])
            why, mend = finding.heading + finding.unspelled, finding.mend
        elif self._vectors:
            mend = {"columns": [self.names[column] for column in self._vectors]}
            why = f"a list column is scaled only if it is named, as with {MEND}"
        elif self.left_alone:
            column, kind = min(self.left_alone.items())
            mend = {"columns": [self.names[column]]}
            why = f"{shown(self.names[column])} is {kind}, which only {MEND} would scale"
        elif table.is_text:
            why += f", or check {option('separator')} and {option('skip_rows')}"
        names = listed(self.names[column] for column in self.considered)
        problem = "no column to scale" if self.left_alone else "no numeric column"
        raise DataError(f"{table.label}: {problem} among {names}; {why}", mend=mend)
