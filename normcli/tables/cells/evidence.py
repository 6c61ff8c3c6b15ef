"""Whether a column of text holds numbers, codes or words, by counting its kinds of cell."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normcli.arrays import Floats
from normcli.columns.styles import NumberStyle
from normcli.errors import Place
from normcli.tables.cells import amounts, numbers

Verdict = Literal["numeric", "empty", "code", "mixed", "text"]
_DIGITS = r"[+-]?[0-9][0-9.,' \u00a0\u202f]*"
# Letters that touch the digits must be a known unit: 1Fam and 2nd are words.
KNOWN_UNITS = (
    "[kmµnc]?[glm]|[kMGT]?(?:B|Wh?|Hz|Pa|V|J|bps)|[mµn]?s|[kKM]|bn|mn|t|oz|lbs?|in|ft|mi|yd|min|"
    "h|hrs?|d|yrs?|mph|kph|ppm|ppb|psi|bar|rpm|bpm|k?cal|px|pt|cc|hp|ha|mL|mAh?|USD|EUR|GBP"
)
_UNIT = rf"\s?[\p{{Sc}}%‰°]\p{{L}}?|(\s[\p{{L}}µ]{{1,4}}|{KNOWN_UNITS})[²³]?(/\p{{L}}{{1,3}})?"
# What may stand around a number: 12%, $5, (1,200), 3.5 kg, USD 7, <0.1, '15
BEFORE_NUMBER = r"^[-+(<>~'\x22=]*\s*(?:\p{Lu}{0,2}\p{Sc}\s?|\p{Lu}{3} )?"
AFTER_NUMBER = rf"(?:{_UNIT})?[-)*\x22]?$"
FLAGGED_GAP = r"^:(?: ?[@a-zA-Z]{1,3})?$"  # Eurostat's missing value
_ALIGNED = r"[^ ] {2,}-?[0-9]*\.[0-9]+$"  # several columns that were taken for one
_DRESSED = f"{BEFORE_NUMBER}{_DIGITS}{AFTER_NUMBER}|{FLAGGED_GAP}|{_ALIGNED}"
_DATE_OR_ADDRESS = r"^[0-9]+(\.[0-9]+)*\.[0-9]{1,2}\.[0-9]+$|^([0-9]+\.){3}[0-9]+$|^[0-9]+\p{Lu}$"
_FEW_CELLS = 20
_FEW_CLASSES = 10
MANY_VALUES = 5


class Evidence(NamedTuple):
    """How many of a column's examined cells are of each kind. Missing ones are not counted."""

    numbers: int = 0
    text: int = 0
    dressed: int = 0  # text that is a number with a sign or a unit
    labels: int = 0  # other text with a digit in it, such as a ticket number
    markers: int = 0  # other text that seems to stand for a missing number
    padded: int = 0  # numbers with a leading zero
    unpadded: int = 0  # numbers that a column of padded codes would not hold
    fractions: int = 0  # numbers that are not whole, and so no labels
    first_text: tuple[Place, str] | None = None  # its place and itself

    def merge(self, other: "Evidence") -> "Evidence":
        counts = (mine + theirs for mine, theirs in zip(self[:-1], other[:-1]))
        return Evidence._make([*counts, self.first_text or other.first_text])

    @property
    def is_blind(self) -> bool:
        """Whether the cells say nothing of their column: all are missing, or markers of that."""
        return not self.numbers and self.markers == self.text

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
        # A spreadsheet turns some decimals into dates, and people write ranges among them.
        if self.numbers >= 0.6 * cells and 3 * self.fractions >= self.numbers:
            return "mixed"
        # Where most of the text is labels, the numbers beside them are labels too.
        figures = self.numbers + self.dressed
        mostly = figures > 0 and 2 * figures >= cells - self.markers
        return "mixed" if mostly and 2 * self.labels <= self.text - self.markers else "text"


def examine(
    columns: dict[int, pl.Series],
    style: NumberStyle,
    na: Sequence[str],
    place: Callable[[int], Place],
) -> tuple[dict[int, Evidence], Floats]:
    """The evidence on each of some equally long columns, and a line of numbers for each.

    `place` names a row's file and line.
    """
    cells = numbers.stacked(columns.values())
    shape = len(columns), len(cells) // len(columns)
    values, bad = numbers.parse(cells, style, na)
    cell = pl.col("cell").str.strip_chars()
    forms = cells.to_frame("cell").select(
        digits=cell.str.contains("^[0-9]+$").fill_null(False),
        zero=cell.str.starts_with("0").fill_null(False),
        length=cell.str.len_bytes().fill_null(0),
    )
    digits, zero, length = (form.to_numpy().reshape(shape) for form in forms)
    padded = digits & zero & (length > 1)
    width = length.min(axis=1, where=padded, initial=np.iinfo(length.dtype).max, keepdims=True)
    short = (length < width) & padded.any(axis=1, keepdims=True)
    parsed = numbers.without_markers(values, na, style).to_numpy().reshape(shape)
    number = ~np.isnan(values.to_numpy()).reshape(shape)
    marks = np.zeros((6, len(cells)), bool)
    if len(bad):
        marks[:, bad.to_numpy()] = [np.ones(len(bad), bool), *_kinds_of_text(cells.gather(bad))]
    text, doubtful, dressed, rough, digit, marker = marks.reshape(6, *shape)
    text &= ~doubtful
    # With no number beside them, a few values such as >50K or 5k that recur name classes.
    for at in np.flatnonzero(rough.any(axis=1) & ~number.any(axis=1)).tolist():
        distinct = cells.slice(at * shape[1], shape[1]).n_unique()
        if distinct <= min(_FEW_CLASSES, shape[1] // 2):
            dressed[at] &= ~rough[at]
    # One word among many different numbers stands for a missing one, however often it comes.
    for at in np.flatnonzero(text.any(axis=1) & (number.sum(axis=1) >= MANY_VALUES)).tolist():
        of_column = cells.slice(at * shape[1], shape[1])
        has_one_word = of_column.filter(text[at] & ~marker[at]).n_unique() == 1
        if has_one_word and of_column.filter(number[at]).n_unique() >= MANY_VALUES:
            marker[at] |= text[at] & ~digit[at]
    labels, marker = text & digit & ~dressed, marker & ~dressed
    unpadded = number & (~digits | short)
    fraction = number & (values != values.round()).fill_null(False).to_numpy().reshape(shape)
    kinds = number | doubtful, text, dressed & text, labels, marker, padded, unpadded, fraction
    counts = np.sum(kinds, axis=2).T.tolist()
    for at in np.flatnonzero(text.any(axis=1)).tolist():
        row = int(text[at].argmax())
        counts[at].append((place(row), cells[at * shape[1] + row]))
    return {column: Evidence(*counted) for column, counted in zip(columns, counts)}, parsed


def _kinds_of_text(cells: pl.Series) -> NDArray[np.bool_]:
    """A row of flags for each kind, on cells that are no numbers."""
    cell = numbers.respelled(pl.col("cell"))
    dressed = cell.str.contains(_DRESSED) | amounts.is_amount(cell)
    kinds = cells.to_frame("cell").select(
        # 1,200 is a number, if of unknown size: the column then fails and names the flags.
        doubtful=cell.str.contains(numbers.DOUBTFUL % ","),
        dressed=dressed & ~cell.str.contains(_DATE_OR_ADDRESS),
        rough=cell.str.contains("^[<>]|^[0-9.]+[kKM]$"),
        digit=cell.str.contains("[0-9]") & ~cell.str.contains(numbers.LIKE_MISSING),
        marker=cell.str.contains(numbers.LIKE_MISSING),
    )
    return kinds.to_numpy().T
