"""One CSV file or pipe, cut into runs of whole rows that Polars parses side by side."""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import polars as pl

from normcli.columns.marks import MarkEvidence, find_style
from normcli.columns.numbers import PLAIN, NumberStyle
from normcli.errors import DataError
from normcli.formats.batch import Batch, Kind, slot
from normcli.formats.csv.empty_rows import EmptyRows
from normcli.formats.csv.layout import find_layout
from normcli.formats.csv.records import NOT_UTF8, Malformed, decoded
from normcli.limits import LONGEST_ROW
from normcli.options import ReadOptions
from normcli.storage.streams import Opened, TextStream

_LAYOUT_LINES = 50
_HEAD_LINES = 10_000
_HEAD_BYTES = 4 << 20
_BLOCK_BYTES = 8 << 20
_PATIENCE = 0.2
_TOO_LONG = f"this row is over the limit of {LONGEST_ROW >> 20} MB; is a quote left open?"


class CsvReader:
    def __init__(
        self,
        opened: Opened,
        options: ReadOptions,
        separator: str | None,
        usual_style: NumberStyle | None,
        live: bool,
    ) -> None:
        """`usual_style` settles what the file leaves in doubt. `live` delivers rows early."""
        self.label = opened.source.label
        self._stream = TextStream(opened, options.encoding)
        self._patience = _PATIENCE if live else None
        self._buffer = b""
        self._line = 1  # of the buffer's first byte
        self.hint = ""  # for errors that a title above the header would explain
        self._typed = True
        self._keep_empty = options.keep_empty_rows
        with self._located(1):
            self._find_line_end()
        self._skip(options.skip_rows or 0)
        with self._located(self._line):
            text = decoded(self._first_lines(_LAYOUT_LINES), self._eol)
            self.layout = layout = find_layout(text, self._eol, options, separator)
        self.dialect = layout.dialect
        self.names = layout.names
        self.kinds: list[Kind] = ["text"] * len(self.names)
        self.header_line = self._line + layout.header_line
        if layout.other_header is not None:
            line = self._line + layout.other_header
            self.hint = f" If line {line} is the header, pass --skip-rows {line - 1}"
        self._check_header(layout.header_line, layout.body_line)
        self._skip(layout.body_line)
        self._find_style(options, usual_style)

    @contextmanager
    def _located(self, line: int) -> Iterator[None]:
        try:
            yield
        except Malformed as fault:
            hint = self.hint if "field" in str(fault) else ""
            raise DataError(f"{self.label}, line {line + fault.line}: {fault}{hint}") from None

    def _fill(self) -> bool:
        """Read on, and say whether the input kept up."""
        wanted = max(1 << 16, len(self._buffer))
        self._buffer += (more := self._stream.read(wanted, _PATIENCE))
        return len(more) >= wanted or self._stream.ended or not self._stream.opened.is_pipe

    def _find_line_end(self) -> None:
        unquoted = re.compile(rb'(?:"[^"]*+"(?=[,;|\t\r\n"])|[^\r\n])*+(\r*\n|\r+[^\r\n])')
        while not (found := unquoted.match(self._buffer)) and not self._stream.ended:
            if len(self._buffer) > LONGEST_ROW:
                raise Malformed(0, _TOO_LONG)
            self._fill()
        lone_cr = not found[1].endswith(b"\n") if found else self._buffer.endswith(b"\r")
        self._eol = "\r" if lone_cr else "\n"
        if b"\0" in (found[0] if found else self._buffer):
            raise Malformed(0, NOT_UTF8)
        self._buffer = self._buffer.removeprefix(codecs.BOM_UTF8)

    def _first_lines(self, count: int, wait: bool = True) -> bytes:
        """The next lines, without consuming them.

        There are fewer if they are very long, or if a pipe falls silent and `wait` is false.
        """
        eol, flowing = self._eol.encode(), True
        end = lines = 0
        while lines < count and (end < _HEAD_BYTES or lines < 3):
            if (found := self._buffer.find(eol, end)) >= 0:
                end, lines = found + 1, lines + 1
            elif len(self._buffer) - end > LONGEST_ROW:
                raise Malformed(lines, _TOO_LONG)
            elif not self._stream.ended:
                if not (wait or flowing):
                    break
                flowing = self._fill()
            elif end < len(self._buffer):
                self._buffer += eol
            else:
                break
        return self._buffer[:end]

    def _skip(self, count: int) -> None:
        with self._located(self._line):
            while count > 0 and (lines := self._first_lines(count)):
                skipped = lines.count(self._eol.encode())
                self._buffer = self._buffer[len(lines) :]
                self._line, count = self._line + skipped, count - skipped

    def _check_header(self, start: int, end: int) -> None:
        with self._located(self.header_line):
            header = self._first_lines(end)[len(self._first_lines(start)) :]
            if self.dialect.whole_rows(header)[1]:
                raise Malformed(0, "a quote opens in this row and never closes")

    def _find_style(self, options: ReadOptions, usual: NumberStyle | None) -> None:
        commas_separate, marks = self.dialect.separator == ",", ""
        for lines in (_LAYOUT_LINES, _HEAD_LINES)[self._patience is None :]:
            with self._located(self._line):
                # Whole numbers read the same under any marks, so a pipe of them need not wait.
                wait = self._patience is None or lines == _LAYOUT_LINES or bool(marks)
                rows = self.dialect.whole_rows(self._first_lines(lines, wait))[0]
            self._head = self._parse(rows, self._line, dict.fromkeys(self._all, pl.String()))
            style, marks = find_style(self._head.frame, options, usual)
            if style or (commas_separate and b'"' not in rows and not usual):
                break
        self._marks = MarkEvidence(point=bool(style and style.decimal == "."))
        if style and style.decimal == ",":
            self._marks = MarkEvidence(
                comma=MarkEvidence.of(self._head.frame, set(), self._head.place).comma
            )
        elif not style and usual and usual.decimal == "," and commas_separate and "," not in marks:
            if usual.separator not in (None, ",") and marks:
                raise DataError(
                    f"{self.label}: its numbers have dots, as in 2.000, and those of the training "
                    "data had decimal commas; pass --thousands . if the dots group digits, or "
                    "--thousands , if they are decimal points"
                )
            # Decimal commas would have to be quoted here, so they need a reason.
            usual = usual if marks or usual.separator == "," else None
        # Evidence is gathered row by row only where the marks are merely assumed.
        self._assumed = not style and not usual
        self.style = style or usual or PLAIN
        # A plain file says nothing on how the next one writes its numbers.
        plain = self.style.decimal == "." and not (options.thousands or marks.strip("."))
        self.notable_style = None if plain else style

    @property
    def _all(self) -> list[str]:
        return [slot(column) for column in range(len(self.names))]

    def head(self, columns: Sequence[int]) -> Batch:
        return self._head

    def loaders(self, slots: dict[int, str], numeric: set[int]) -> Iterator[Callable[[], Batch]]:
        # Every column is parsed: under a projection Polars overlooks a row that is too long.
        typed = numeric if self.style.decimal == "." else set()
        schema: dict[str, pl.DataType] = {
            slots.get(column, f"unused{column}"): pl.Float64() if column in typed else pl.String()
            for column in range(len(self.names))
        }

        as_text: dict[str, pl.DataType] = dict.fromkeys(schema, pl.String())
        scaled = {slots[column] for column in numeric if column in slots}

        def load(rows: bytes, line: int, size: int, pause: bool) -> Batch:
            watch = self._assumed and not self._marks.point
            batch = self._parse(rows, line, as_text if watch and b"." in rows else schema)
            batch.size, batch.pause, batch.marks = size, pause, self._marks
            if watch:
                batch.marks = MarkEvidence.of(batch.frame, scaled, batch.place)
                if batch.marks.point:
                    self._marks = MarkEvidence(point=True)
            return batch

        for block in self._blocks():
            yield partial(load, *block)

    def _blocks(self) -> Iterator[tuple[bytes, int, int, bool]]:
        eol = self._eol.encode()
        # Work per block grows with the columns, so a wide file gets larger blocks.
        size = min(max(_BLOCK_BYTES, len(self.names) << 13), 5 * _BLOCK_BYTES)
        rest, line, consumed, paused = self._buffer, self._line, 0, True
        wanted = max(0, size - len(rest)) if self._patience is None else 0
        ended = False
        while not ended:
            data = self._stream.read(self._stream.to_line_end(wanted, eol), self._patience)
            ended = self._stream.ended
            pause = self._patience is not None and not ended and len(data) < max(1, wanted)
            wanted = max(size, len(rest))
            if eol not in data or ended:
                rest, data = b"", rest + data
            if ended and data and not data.endswith(eol):
                data += eol
            end = data.rfind(eol) + 1
            with self._located(line):
                lines = b"".join([rest, memoryview(data)[:end]]) if rest else data[:end]
                rows, unclosed = self.dialect.whole_rows(lines)
            rest = unclosed + data[end:]
            if self.layout.width == 1:  # blank lines are values, unless they end the file
                filled = rows.rstrip(b"\r\n")
                end = rows.find(eol, len(filled)) + 1 if filled else 0
                rows, rest = rows[:end], rows[end:] + rest
            if rows or (pause and not paused) or (ended and not consumed):
                yield rows, line, self._stream.opened.consumed - consumed, pause
                consumed, paused = self._stream.opened.consumed, pause
            line += self.dialect.count(rows, self._eol)
            with self._located(line):
                if ended and unclosed:
                    raise Malformed(0, "a quote opens in this row and never closes")
                if len(rest) > LONGEST_ROW:
                    raise Malformed(0, _TOO_LONG)

    def _parse(self, rows: bytes, line: int, schema: dict[str, pl.DataType]) -> Batch:
        width, dialect = self.layout.width, self.dialect
        surplus = [f"surplus{column}" for column in range(len(schema), width)]
        schema = schema | dict.fromkeys(surplus, pl.String())
        kept, empty = None, None
        with self._located(line):
            frame = self._read(rows, schema)
            if frame is None or not self._rows_are_whole(rows, frame):
                decoded(rows, self._eol)
                filled, kept, dropped = dialect.filled_rows(rows, width, self._keep_empty)
                if len(dropped):
                    place = f"{self.label}, line {line + dialect.line_of(rows, dropped[0])}"
                    trailing = int((dropped > kept.max(initial=-1)).sum())
                    empty = EmptyRows(place, len(dropped), trailing)
                if frame is None or len(filled) < len(rows):
                    frame = self._read(filled, schema)
                if frame is None or frame.height != len(kept):
                    raise Malformed(0, "the rows from here on are not valid CSV")

            def offset(row: int) -> int:
                return dialect.line_of(rows, row if kept is None else int(kept[row]))

            for name in surplus:
                for row in (frame[name].str.strip_chars() != "").arg_true()[:1]:
                    raise Malformed(offset(row), "this row has a field that the header lacks.")
        frame = frame.drop(surplus) if surplus else frame
        return Batch(
            frame, lambda row: f"{self.label}, line {line + offset(row)}", empty_rows=empty
        )

    def _rows_are_whole(self, rows: bytes, frame: pl.DataFrame) -> bool:
        """Polars refuses a long row, and a short or blank one leaves the last column null."""
        last = frame.to_series(frame.width - 1)
        if not last.has_nulls():
            return True
        if (last.is_null() & frame.to_series(0).is_null()).any() or b'"' in rows:
            return False
        return self.dialect.count(rows, self.dialect.separator) == frame.height * (frame.width - 1)

    def _read(self, rows: bytes, schema: dict[str, pl.DataType]) -> pl.DataFrame | None:
        if not rows:
            return pl.DataFrame(schema=schema)
        # Polars takes a leading "x^" for a zlib header, and drops a leading U+FEFF.
        shield = rows.startswith((b"x", codecs.BOM_UTF8))
        read = partial(
            pl.read_csv,
            self._eol.encode() + rows if shield else rows,
            skip_lines=int(shield),
            has_header=False,
            separator=self.dialect.separator,
            eol_char=self._eol,
        )
        typed = self._typed and any(dtype.is_float() for dtype in schema.values())
        if typed:
            with suppress(pl.exceptions.PolarsError):
                return read(schema=schema)
        with suppress(pl.exceptions.PolarsError):
            frame = read(schema=dict.fromkeys(schema, pl.String))
            if typed:  # a marker such as NA will come again: the same result, without two tries
                self._typed = False
            return frame
        return None

    def close(self) -> None:
        self._stream.opened.close()
