"""The number style of one file, decided once from the options and the file's first rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from normcli.columns.styles import PLAIN, NumberStyle
from normcli.errors import PLACE, DataError, Place
from normcli.options import ReadOptions
from normcli.tables.cells.marks import (
    DOTS_OR_POINTS,
    MarkCounts,
    MarkEvidence,
    count_marks,
    count_with_amounts,
    find_style,
)
from normcli.tables.formats.batch import slot
from normcli.tables.formats.reader import Reader


class FileStyle(NamedTuple):
    """How a file's text cells become numbers."""

    style: NumberStyle
    lasting: NumberStyle | None  # for later files that leave their own in doubt
    # What the first rows prove. It is None where points are only assumed, and batches must tell.
    evidence: MarkEvidence | None


def file_style(
    reader: Reader, amounts: Sequence[int], options: ReadOptions, usual: NumberStyle | None
) -> FileStyle:
    """The options and the first rows decide, else the `usual` style, else points are assumed.

    Cells such as 1,5% have a say if they stand in the columns of `amounts`.
    """
    texts = [column for column, kind in enumerate(reader.kinds) if kind == "text"]
    counts = reader.marks or MarkCounts()
    if usual and texts and not reader.marks:
        counts = count_marks(reader.head(texts).frame, options.na)
    amounts = [column for column in amounts if reader.kinds[column] == "text"]
    with_amounts = None
    if amounts and counts.may_hold_amounts:
        cells = reader.head(amounts).frame
        with_amounts = count_with_amounts(cells, list(map(slot, amounts)), options.na)
    counts = with_amounts or counts
    if not (found := find_style(counts, options, usual)):
        style = _usual_if_fit(reader, counts.marks, usual)
        return FileStyle(style or PLAIN, None, MarkEvidence() if style else None)
    evidence = MarkEvidence(point=found.decimal == ".")
    if found.decimal == "," and reader.is_text:
        head = reader.head(texts)
        evidence = MarkEvidence(
            comma=MarkEvidence.of(head.frame, set(), head.place, options.na).comma
        )
    # A plain file says nothing on how the next one writes its numbers.
    is_marked = options.thousands or counts.marks.strip(".") or (with_amounts and counts.marks)
    lasting = replace(found, separator=reader.separator)
    return FileStyle(found, lasting if is_marked or found.decimal == "," else None, evidence)


def _usual_if_fit(reader: Reader, marks: str, usual: NumberStyle | None) -> NumberStyle | None:
    """The `usual` style, if it can serve a file whose first rows show `marks` and prove nothing."""
    if not usual or usual.decimal == "." or reader.separator != "," or "," in marks:
        return usual
    if marks and usual.separator not in (None, ","):
        raise DataError(
            f"{PLACE}: its numbers have dots, as in 2.000, and those of the training data had "
            f"decimal commas; pass {DOTS_OR_POINTS}",
            place=Place(reader.label),
        )
    # Decimal commas would have to be quoted here, so they need a reason.
    return usual if marks or usual.separator == "," else None
