"""The layout flags that would mend a fault, and warnings on the lines around the data.

The file's first and last lines are kept as they pass, and are studied only when there is cause.
"""

import re
from functools import cached_property
from typing import NamedTuple

from normcli.errors import DataError, Finding, counted, option
from normcli.formats.csv.first_rows import Row, RowShape, is_word, split_lines
from normcli.formats.csv.layout import LAYOUT_LINES, Layout
from normcli.formats.csv.likely_layout import LikelyLayout, likely_layout
from normcli.formats.csv.lines import Lines
from normcli.options import WHITESPACE, ReadOptions

_STUDIED_LINES = 2000
_NOTE = re.compile(r"""["']?(```|[-=_~.]{3,}\W*$|[#*©\x1a]|[^\W\d][\w .]*: |\(?\d+ rows?\b)""")
_PROSE = re.compile(r"[^\W\d]{2} +[^\W\d]{2}")
_SUMMARY = re.compile(r"\W*(.*\b(total|sum|gesamt|mean|average|median|min|max|all\b).*)?", re.I)


class _Notes(NamedTuple):
    line: int  # of the first that is not blank
    length: int  # the value for --skip-footer
    rows: list[Row]
    sure: bool  # they cannot be a row that was cut off


class Hints:
    """Explains the faults of one file. Lines count from 1, as in messages."""

    def __init__(self, label: str, lines: Lines, options: ReadOptions) -> None:
        self._label, self._lines, self._options = label, lines, options
        self._separator, self._width = options.separator or ",", 0
        self._header = self._header_end = self._body = 0
        self._footer = options.skip_footer or 0

    def settle(self, layout: Layout, first_line: int) -> None:
        """Take note of the layout that is in use, which was found in lines from `first_line` on."""
        self._separator = WHITESPACE if layout.dialect.aligned else layout.dialect.separator
        self._width, self._header = layout.width, first_line + layout.header_line
        self._header_end = first_line + layout.header_end
        self._body = first_line + layout.body_line

    def at(self, line: int | None) -> str:
        """The way out, if the layout would explain a fault in this line or (None) in the names."""
        return self._on_the_top(line) or self._on_notes(line)

    def _split(self, text: bytes, most: int = -1) -> list[str]:
        return text.decode("utf-8-sig", "replace").split(self._lines.eol, most)[:-1]

    @cached_property
    def _opening(self) -> list[str]:
        return self._split(self._lines.opening, _STUDIED_LINES)

    def _rows(self, first: int, end: int) -> list[Row]:
        return split_lines(self._opening[first - 1 : end - 1], self._separator)

    @cached_property
    def _shape(self) -> RowShape:
        return RowShape.of(self._rows(self._body, self._body + LAYOUT_LINES), self._width)

    @cached_property
    def _likely(self) -> LikelyLayout | None:
        return likely_layout(self._opening, self._separator)

    def _on_the_top(self, line: int | None) -> str:
        if line and self._width:
            rows = self._rows(line, line + 1)
            if line > len(self._opening) or (line > self._body and any(map(self._is_data, rows))):
                return ""
        if not (likely := self._likely):
            return ""
        options, same_separator = self._options, likely.separator == self._separator
        start = likely.data if likely.header is None else likely.header
        moved = start + 1 != self._header if self._width else start > 0
        if not options.separator and (moved or not self._width):
            same_separator |= likely.separator != WHITESPACE  # it is found below the right line
        if same_separator and line and self._body > likely.data and not moved:
            return ""
        # Above the header, comments and blank lines are passed over without a flag.
        silent = all(above.lstrip()[:1] in "#" for above in self._opening[:start])
        causes, flags = [], []
        if not same_separator:
            aligned = likely.separator == WHITESPACE
            causes.append("spaces align the columns" if aligned else "the separator is another")
            flags.append(option("separator", likely.separator))
        unaided = silent and options.skip_rows is None and (likely.units or not same_separator)
        if (moved and not unaided) or (start and not silent and options.skip_rows != start):
            what = "starts the data" if likely.header is None else "is the header"
            causes.append(f"line {start + 1} {what}")
            flags.append(option("skip_rows", start))
        if likely.header is None and options.header:
            causes.append("there is no header")
            flags.append(option("header", False))
        if likely.units and likely.units != options.skip_after_header and options.header:
            causes.append(_hold_no_data(start + 2, likely.units))
            flags.append(option("skip_after_header", likely.units))
        if not flags or (same_separator and not moved and len(flags) == 1 and "rows" in flags[0]):
            return ""
        hint = f"if {' and '.join(causes)}, pass {' '.join(flags)}"
        if same_separator and likely.other_header == self._header - 1 and not likely.units:
            units = option("skip_after_header", 1)
            return f"if {_hold_no_data(start + 1, 1)}, pass {units}; {hint}"
        return hint

    def _is_data(self, row: Row) -> bool:
        return self._shape.is_data(row)

    def _notes(self) -> _Notes | None:
        """The lines that follow the last row of data, once the file's end has been read."""
        if not self._width or not (ending := self._lines.ending()):
            return None
        lines = self._split(ending.text)[-_STUDIED_LINES:]
        rows: list[Row] = []
        for at in reversed(range(len(lines))):
            found = [row._replace(line=at) for row in split_lines([lines[at]], self._separator)]
            if found and self._ends_data(found[0], bool(at and not lines[at - 1].strip())):
                break
            rows[:0] = found
        else:
            return None
        first = ending.line - len(lines)
        if not rows or first + at < self._body:
            return None
        figures, words = self._shape.count(rows[0])
        apart = rows[0].line > at + 1 or len(rows) > 1 or words > figures
        prose = 0 in self._shape.figures and _PROSE.search(rows[0].cells[0])
        sure = apart or bool(prose or _NOTE.match(rows[0].text))
        count = len(lines) - at - 1 + self._footer
        return _Notes(first + rows[0].line, count, rows, sure)

    def _ends_data(self, row: Row, after_blank: bool) -> bool:
        """Whether a row near the end is data, if perhaps damaged, and so no part of a footer."""
        if row.text.startswith(("```", "# ")):
            return False
        figures, words = self._shape.count(row)
        if len(row.cells) != self._width:
            return len(row.cells) > self._width and figures > words
        if _NOTE.match(row.text) or after_blank:
            return figures > words
        prose = sum(len(cell.split()) > 2 for cell in row.cells) or self._separator == WHITESPACE
        return figures > words or not (words if prose else row.filled == 1 < self._width)

    def _on_notes(self, line: int | None) -> str:
        notes = self._notes()
        if not notes or (line or notes.line) < notes.line:
            return ""
        if self._likely and self._likely.data + 1 >= notes.line:
            return ""  # these lines are the table, and it is the preamble that was read
        flag = option("skip_footer", notes.length)
        if notes.sure:
            return f"if the lines from {notes.line} on are notes below the data, pass {flag}"
        [row] = notes.rows
        worded = line and is_word(row.cells[0]) and not row.numbers
        return f"is the file cut off? If this line is a note, pass {flag}" if worded else ""

    def footer_length(self) -> int:
        """The value of --skip-footer that leaves out the last row that was read."""
        lines = self._split(ending.text) if (ending := self._lines.ending()) else []
        filler = f" \t\r{self._separator[:1] * (self._separator != WHITESPACE)}"
        blank = next((at for at, line in enumerate(reversed(lines)) if line.strip(filler)), 0)
        return self._footer + blank + 1

    def findings(self) -> list[Finding]:
        """Warnings on notes that were read as data, and on data that was skipped."""
        found = self._skipped_data()
        ending, eol = self._lines.ending(), self._lines.eol.encode()
        text = ending.text.rstrip(b"\r\n,;\t ") if ending else b""
        last = self._split(text.rpartition(eol)[2] + eol)
        padded = self._width > 1 and any(r.filled == 1 for r in split_lines(last, self._separator))
        notes = self._notes() if padded else None
        if notes and _NOTE.match(notes.rows[0].text):
            message = (
                f"notes ({self._label}, line {notes.line} looks like a note below the data and "
                f"was read as a row); leave it out with {option('skip_footer', notes.length)}"
            )
            found.append(Finding("notes", message))
        return found

    def _skipped_data(self) -> list[Finding]:
        options, found = self._options, []
        if options.skip_after_header:
            below = self._rows(self._header_end, self._body)
            if any(self._is_data(row) and not self._shape.count(row)[1] for row in below[-1:]):
                flag = option("skip_after_header", options.skip_after_header)
                found.append(f"({flag} left out a row that looks like data); is it needed here?")
        if options.skip_footer and (rows := self._data_in_footer()):
            flag = option("skip_footer", options.skip_footer)
            found.append(
                f"({flag} left out what looks like {counted(rows, 'row')} of data); "
                "is the file cut off, or its footer shorter?"
            )
        return [Finding("skipped-data", f"skipped-data {text}") for text in found]

    def _data_in_footer(self) -> int:
        """How many rows of data the footer starts with. Fails if the file ends inside one."""
        footer, eol = self._lines.footer, self._lines.eol.encode()
        lines = self._split(footer.removesuffix(eol) + eol)
        rows = split_lines(lines, self._separator)
        count = 0
        for row in rows:
            labelled = 0 not in self._shape.figures or is_word(row.cells[0]) or not row.cells[0]
            summary = labelled and _SUMMARY.fullmatch(row.cells[0])
            if row.line != count or summary or not self._is_data(row):
                break
            count += 1
        if not rows or footer.endswith(eol) or count != len(lines) - 1:
            return count
        figures, words = self._shape.count(last := rows[-1])
        cut = len(last.cells) < self._width and not words and not _NOTE.match(last.text)
        if cut and count:
            raise DataError(
                f"{self._label}: the file ends inside a row, and "
                f"{option('skip_footer', self._options.skip_footer)} would leave out data; "
                "is the file cut off?"
            )
        return count + (cut and figures > 0)


def _hold_no_data(first: int, count: int) -> str:
    lines = f"line {first} holds" if count == 1 else f"lines {first} to {first + count - 1} hold"
    return f"{lines} units or the like"
