"""Choosing and opening the reader for a file, a pipe or a frame."""

import polars as pl

from normcli.columns.names import require_usable
from normcli.errors import PLACE, DataError, Place
from normcli.formats.frames.reader import Frame, FrameReader
from normcli.formats.reader import Reader
from normcli.formats.registry import DEFAULT_FORMAT, FORMATS, import_class
from normcli.options import ReadOptions
from normcli.storage.extensions import format_of
from normcli.storage.sources import Source
from normcli.storage.streams import OpenSource


def open_reader(source: Source | Frame, options: ReadOptions, live: bool) -> Reader:
    """The reader for a source's format. A `live` one delivers rows early."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        frames = FrameReader(source)
        require_usable(frames.names, frames.label)
        return frames
    opened = OpenSource(source)
    try:
        if not opened.start:
            raise DataError(f"{PLACE}: the file is empty", place=Place(source.label))
        name = options.format or _sniffed(opened.start) or format_of(source.path) or DEFAULT_FORMAT
        reader: Reader = import_class(FORMATS[name].reader)(opened, options, live)
        reader.format = name
        if not reader.is_text:
            require_usable(reader.names, reader.label)
        return reader
    except BaseException:
        opened.close()
        raise


def _sniffed(start: bytes) -> str | None:
    """The format whose files begin with these bytes."""
    return next((name for name, form in FORMATS.items() if start.startswith(form.magic)), None)
