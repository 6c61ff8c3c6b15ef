"""Choosing and opening the reader for a file, a pipe or a frame."""

from collections.abc import Sequence

import polars as pl

from normcli.columns.marks import MarkCounts, count_marks, count_with_amounts, find_style
from normcli.columns.names import require_usable
from normcli.columns.numbers import PLAIN, NumberStyle
from normcli.errors import DataError
from normcli.formats.batch import slot
from normcli.formats.csv.reader import CsvReader
from normcli.formats.frames.reader import Frame, FrameReader
from normcli.formats.reader import Reader
from normcli.formats.registry import DEFAULT_FORMAT, FORMATS, import_class
from normcli.options import ReadOptions
from normcli.storage.extensions import format_of
from normcli.storage.sources import Source
from normcli.storage.streams import OpenSource


def open_reader(
    source: Source | Frame, options: ReadOptions, usual: NumberStyle | None, live: bool
) -> Reader:
    """`usual` settles numbers that the source leaves in doubt; `live` delivers rows early."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return _typed(FrameReader(source), options, usual)
    opened = OpenSource(source)
    try:
        if not opened.start:
            raise DataError(f"{source.label}: the file is empty")
        name = options.format or _sniffed(opened.start) or format_of(source.path) or DEFAULT_FORMAT
        reader: Reader = import_class(FORMATS[name].reader)(opened, options, usual, live)
        reader.format = name
        if isinstance(reader, CsvReader) and not reader.dialect.aligned:
            reader.separator = reader.dialect.separator
        return reader if reader.is_text else _typed(reader, options, usual)
    except BaseException:
        opened.close()
        raise


def _sniffed(start: bytes) -> str | None:
    """The format whose files begin with these bytes."""
    return next((name for name, form in FORMATS.items() if start.startswith(form.magic)), None)


def expect_amounts(
    reader: Reader, columns: Sequence[int], options: ReadOptions, usual: NumberStyle | None
) -> None:
    """Let the amounts in these columns, such as 1,5%, have a say in the reader's number style."""
    if not (texts := [column for column in columns if reader.kinds[column] == "text"]):
        return
    if isinstance(reader, CsvReader):
        reader.expect_amounts(texts)
    elif counts := count_with_amounts(reader.head(texts).frame, list(map(slot, texts))):
        reader.style_to_keep = find_style(counts, options, usual)
        reader.style = reader.style_to_keep or reader.style


def _typed(reader: Reader, options: ReadOptions, usual: NumberStyle | None) -> Reader:
    """Check the names of a table with types, and settle how its text columns write numbers."""
    require_usable(reader.names, reader.label)
    style = reader.style_to_keep = find_style(MarkCounts(), options, None)  # by the options alone
    texts = [column for column, kind in enumerate(reader.kinds) if kind == "text"]
    if usual and texts and not style:
        style = find_style(count_marks(reader.head(texts).frame), options, usual) or usual
    reader.style = style or usual or PLAIN  # without text, it still reads the missing markers
    return reader
