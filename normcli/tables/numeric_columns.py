"""Which columns hold numbers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from normcli.columns import numbers
from normcli.columns.names import select
from normcli.errors import DataError, Finding, UsageError, flag, listed, quoted
from normcli.formats.batch import Batch, slot
from normcli.tables.table import Table

Verdict = Literal["numeric", "empty", "code", "mixed", "text"]
_DIGITS = r"[+-]?[0-9][0-9.,' \u00a0\u202f]*"
_UNIT = r"[\p{Sc}%‰°]\p{L}?|[\p{L}µ]{1,4}[²³]?(/\p{L}{1,3})?"
# A number with something around it: 12%, $5, (1,200), 3.5 kg, USD 7, <0.1, '15, 1 234,5
_DRESSED = (
    rf"^[-+(<>~'\x22=]*\s*(\p{{Lu}}{{0,2}}\p{{Sc}}\s?|\p{{Lu}}{{3}} )?{_DIGITS}"
    rf"\s?({_UNIT})?[-)*\x22]?$"
)
_DATE_OR_ADDRESS = r"^[0-9]+(\.[0-9]+)*\.[0-9]{1,2}\.[0-9]+$|^([0-9]+\.){3}[0-9]+$|^[0-9]+\p{Lu}$"
_WATCHED_ROWS = 512
_FEW_CELLS = 20


@dataclass
class Evidence:
    """What the cells that were looked at hold, missing ones aside."""

    numbers: int = 0
    text: int = 0
    dressed: int = 0
    padded: int = 0
    unpadded: int = 0  # numbers that a column of padded codes would not hold
    first_text: tuple[str, str] | None = None  # its place and itself

    def merge(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.numbers + other.numbers,
            self.text + other.text,
            self.dressed + other.dressed,
            self.padded + other.padded,
            self.unpadded + other.unpadded,
            self.first_text or other.first_text,
        )

    @property
    def verdict(self) -> Verdict:
        cells = self.numbers + self.text
        if not cells:
            return "empty"
        # Codes are padded as a rule: all to one width, or many of them.
        uniform = not self.unpadded and (self.padded > 1 or cells <= _FEW_CELLS)
        often = self.padded > 1 and 20 * self.padded >= cells
        if self.padded >= max(1, self.dressed) and (uniform or often):
            return "code"
        if self.numbers > 0.9 * cells:
            return "numeric"
        return "mixed" if 2 * (self.numbers + self.dressed) >= cells else "text"


def examine(
    cells: pl.DataFrame,
    columns: Sequence[int],
    style: numbers.NumberStyle,
    na: Sequence[str],
    place: Callable[[int], str] | None = None,
) -> dict[int, Evidence]:
    if not columns:
        return {}
    stacked = numbers.by_column([cells.get_column(slot(column)) for column in columns])
    values, bad = numbers.parse(stacked["cell"], style, na)
    cell = pl.col("cell").str.strip_chars()
    # 1,200 is a number, if of unknown size: the column then fails and names the flags.
    doubtful = pl.col("bad") & cell.str.contains(numbers.DOUBTFUL % ",")
    text = pl.col("bad") & ~doubtful
    padded, length = cell.str.contains("^0[0-9]+$"), cell.str.len_bytes()
    short = length < pl.when(padded).then(length).min().over("column")
    counts = (
        stacked.with_row_index()
        .with_columns(number=values.is_not_nan(), bad=pl.col("index").is_in(bad.implode()))
        .select(
            "column",
            numbers=pl.col("number").fill_null(False) | doubtful,
            text=text,
            dressed=text & cell.str.contains(_DRESSED) & ~cell.str.contains(_DATE_OR_ADDRESS),
            padded=padded,
            unpadded=pl.col("number") & (~cell.str.contains("^[0-9]+$") | short),
            first=pl.when(text).then("index"),
        )
        .group_by("column")
        .agg(
            pl.col("numbers", "text", "dressed", "padded", "unpadded").sum(), pl.col("first").min()
        )
    )
    found = {column: Evidence() for column in columns}
    for position, *tallies, first in counts.iter_rows():
        evidence = found[columns[position]] = Evidence(*tallies)
        if first is not None and place:
            evidence.first_text = (place(first % cells.height), stacked["cell"][first])
    return found


class NumericColumns:
    """Decides from the first rows, and keeps an eye on columns that may yet turn numeric."""

    def __init__(
        self,
        table: Table,
        include: Sequence[str],
        exclude: Sequence[str],
        keys: Sequence[int] = (),
        named: Sequence[int] = (),
    ) -> None:
        """Columns that `include` names one by one, and those in `named`, must be numeric."""
        self.names, self.na, self.is_text = table.names, table.options.na, table.is_text
        every = dict.fromkeys(range(len(table.names)), False)
        picked = select(include, table.names, "-c") if include else every
        picked |= dict.fromkeys(named, True)
        if len(table.names) > 1 and not table.names[0] and not picked.get(0):
            picked.pop(0, None)  # the row labels that pandas and R write
        for column in (*select(exclude, table.names, "-x"), *keys):
            picked.pop(column, None)
        self.considered = sorted(picked)
        unknown = [c for c in self.considered if not picked[c] and table.kinds[c] == "text"]
        self.evidence: dict[int, Evidence] = {}
        self.style, self.head_rows = table.first.style, 0
        if unknown:
            head = table.first.head(unknown)
            self.head_rows = head.frame.height
            self.evidence = examine(head.frame, unknown, self.style, self.na, head.place)
        verdicts = {c: self.evidence[c].verdict for c in unknown} if self.is_text else {}
        self.undecided = [c for c, verdict in verdicts.items() if verdict == "empty"]
        self.watched = [c for c, verdict in verdicts.items() if verdict in ("text", "mixed")]
        self.candidates = [
            column
            for column in self.considered
            if picked[column]
            or table.kinds[column] == "number"
            or verdicts.get(column) in ("numeric", "empty")
        ]

    def conclude(self, table: Table, evidence: dict[int, Evidence]) -> list[int]:
        """The candidates that have proved numeric, now that everything has been read."""
        add_evidence(self.evidence, evidence)
        dropped = {
            c for c in self.undecided if self.evidence[c].verdict not in ("numeric", "empty")
        }
        for column in self.undecided:
            if column in dropped:
                table.log.invalid.pop(column, None)
            elif column in table.log.invalid and table.options.on_invalid == "error":
                raise table.refusal(table.log.invalid[column])
        self.candidates = [column for column in self.candidates if column not in dropped]
        return self.candidates

    def findings(self) -> list[Finding]:
        """A word on each column that is left alone though it is mostly numbers."""
        scaled = set(self.candidates)
        return [
            Finding("mixed", self._why(self.names[column], evidence), self.names[column])
            for column, evidence in sorted(self.evidence.items())
            if column not in scaled and evidence.verdict in ("mixed", "numeric")
        ]

    def _why(self, name: str, evidence: Evidence) -> str:
        scale = f"-c '*' {flag('-c', name)}"  # -c alone would drop the other columns
        if evidence.first_text is None:
            return f"mixed (numbers stored as text), left alone; scale it with {scale}"
        place, cell = evidence.first_text
        share = evidence.numbers / (evidence.numbers + evidence.text)
        remedy = numbers.remedy(cell, self.style)
        if remedy is None and re.search(r"\d", cell) and evidence.dressed:
            remedy = f"strip the sign or unit, or silence this with {flag('-x', name)}"
        return f"mixed ({share:.0%} plain numbers), left alone; {place} holds {quoted(cell)}: " + (
            remedy or f"try {flag('--na', cell)}, or {scale} --on-invalid missing"
        )

    def require_numbers(self, table: Table) -> None:
        if self.candidates:
            return
        if not self.considered:
            raise UsageError("-c, -x and --by leave no column to scale")
        why = [str(finding) for finding in self.findings()[:1]] or [
            "name a column with -c, or check --separator and --skip-rows"
            if table.is_text
            else "name a column with -c"
        ]
        names = listed(self.names[column] for column in self.considered)
        raise DataError(f"{table.label}: no numeric column among {names}; {why[0]}")


class EvidenceCollector:
    """Gathers evidence on the columns that were empty or text in the first rows."""

    def __init__(self, survey: NumericColumns) -> None:
        self._survey = survey
        self._found: dict[int, Evidence] = {}
        self._cells: list[list[str | None]] = [[] for _ in survey.watched]
        self._stride, self._rows = 1, 0

    def add(self, batch: Batch) -> None:
        survey, text = self._survey, batch.text
        filled = [c for c in survey.undecided if text[slot(c)].null_count() < text.height]
        add_evidence(self._found, examine(text, filled, batch.style, survey.na, batch.place))
        # Text columns are many and dull, so only an ever thinner share of their rows is kept.
        while (self._rows + text.height) // self._stride > _WATCHED_ROWS:
            self._cells, self._stride = [cells[::2] for cells in self._cells], self._stride * 2
        for cells, column in zip(self._cells, survey.watched):
            cells += (
                text[slot(column)].gather_every(self._stride, -self._rows % self._stride).to_list()
            )
        self._rows += text.height

    def evidence(self) -> dict[int, Evidence]:
        watched = self._survey.watched
        if watched and self._rows > self._survey.head_rows:
            kept = pl.DataFrame(
                {
                    slot(c): pl.Series(cells, dtype=pl.String)
                    for c, cells in zip(watched, self._cells)
                }
            )
            for column, seen in examine(kept, watched, self._survey.style, self._survey.na).items():
                # Weighed as the rows that they stand for, beside the first rows.
                counts = (seen.numbers, seen.text, seen.dressed, seen.padded, seen.unpadded)
                self._found[column] = Evidence(*(count * self._stride for count in counts))  # type: ignore[arg-type]
        return self._found


def add_evidence(into: dict[int, Evidence], more: dict[int, Evidence]) -> None:
    for column, evidence in more.items():
        into[column] = into.get(column, Evidence()).merge(evidence)
