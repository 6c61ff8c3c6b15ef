"""Choosing the reader of a file, a pipe or a frame, and the writer of an output."""

import os
import re
from collections.abc import Sequence
from contextlib import closing, suppress

from normcli.columns.names import require_usable
from normcli.errors import PLACE, DataError, NormError, Place, UsageError, option
from normcli.options import ReadOptions, WriteOptions, given_flags, require
from normcli.options.formats import (
    DEFAULT_FORMAT,
    FORMATS,
    LAYOUT_OPTIONS,
    import_class,
    usual_extensions,
    written_formats,
)
from normcli.storage import s3
from normcli.storage.extensions import codec_of, extension_of, format_of
from normcli.storage.sources import Source
from normcli.storage.streams import OpenSource
from normcli.tables.formats.frames.matrix import Matrix, MatrixReader
from normcli.tables.formats.frames.reader import Frame, FrameReader
from normcli.tables.formats.reader import Reader
from normcli.tables.formats.writer import FileSchema, Writer

# Under one of these names, another format would mislead whatever opens it next.
_NOT_WRITTEN = (
    ".xls", ".ods", ".json", ".orc", ".avro", ".npy", ".npz", ".pkl", ".h5",
    ".zip", ".bz2", ".xz", ".lz4", ".7z",
)  # fmt: skip


_JSON_OBJECT = re.compile(rb'\s*\{ *"[^"\r\n]*" *:')


def open_reader(source: Source | Frame | Matrix, options: ReadOptions, live: bool) -> Reader:
    """The reader for a source's format. A `live` one delivers rows early."""
    if not isinstance(source, Source):
        require(options.sheet is None, f"{option('sheet')} goes with a workbook, not a frame")
        frames = MatrixReader(source) if isinstance(source, Matrix) else FrameReader(source)
        require_usable(frames.names, frames.label)
        return frames
    opened = OpenSource(source)
    try:
        if not opened.start:
            raise DataError(f"{PLACE}: the file is empty", place=Place(source.label))
        name = options.format or _format_of(opened, options)
        _require_suited(options, FORMATS[name].options, f"{source.label} is {name}")
        reader: Reader = import_class(FORMATS[name].reader)(opened, options, live)
        reader.format = name
        if not reader.is_text:
            require_usable(reader.names, reader.label)
        return reader
    except BaseException:
        opened.close()
        raise


def _format_of(opened: OpenSource, options: ReadOptions) -> str:
    """By the first bytes, else by the extension."""
    for name, form in FORMATS.items():
        if opened.start.startswith(form.magic):
            return name
    name = format_of(opened.source.path) or DEFAULT_FORMAT
    if not FORMATS[name].binary and _JSON_OBJECT.match(opened.text(options.encoding).first_line()):
        return "jsonl"
    return name


def _require_suited(options: ReadOptions, suited: Sequence[str], why: str) -> None:
    """Refuse a flag on the layout that an input has no use for."""
    for keyword, value in given_flags(options).items():
        if keyword in LAYOUT_OPTIONS and keyword not in (*suited, *options.inherited):
            takers = [name for name, form in FORMATS.items() if keyword in form.options]
            what = "a workbook" if keyword == "sheet" else ", ".join(takers)
            raise UsageError(f"{option(keyword, value)} goes with {what}, and {why}")


def schema_of_file(path: str) -> FileSchema:
    """The columns of a file that normcli has written, and their Arrow types if it has any."""
    with closing(open_reader(Source(path), ReadOptions(), live=True)) as reader:
        return FileSchema(path, list(reader.names), reader.schema and reader.schema.types)


def has_rows(path: str, options: ReadOptions) -> bool:
    """Whether an earlier output is there and has a row. One that cannot be read may have some."""
    if not (s3.exists(path) if s3.is_s3(path) else os.path.isfile(path) and os.path.getsize(path)):
        return False
    read = ReadOptions(header=options.header or format_of(path) not in (None, "csv", "tsv"))
    with suppress(NormError), closing(open_reader(Source(path), read, live=True)) as reader:
        return bool(reader.head([0]).frame.height)
    return True


def choose_writer(source: Reader, path: str, options: WriteOptions) -> type[Writer]:
    """The class that writes a table to this path, given the reader of its first file."""
    writer: type[Writer] = import_class(FORMATS[_output_format(source, path, options)].writer or "")
    return writer


def _output_format(source: Reader, path: str, options: WriteOptions) -> str:
    """By --to, else by extension, else as the input, but a terminal gets only text."""
    name, written = options.to or format_of(path), written_formats()
    if name not in written and (name or extension_of(path) in _NOT_WRITTEN):
        raise UsageError(
            f"{path}: normcli writes {usual_extensions(written)}, and text also with .gz or .zst; "
            f"choose one, or pass {option('to')} to apply or norm to keep this name"
        )
    if path == "-" and os.isatty(1) and FORMATS[name or source.format].binary:
        require(
            not name,
            f"{name} cannot be shown on a terminal; pass {option('output', 'FILE')}, "
            f"or {option('to', DEFAULT_FORMAT)}",
        )
        return DEFAULT_FORMAT
    name = name or source.format
    require(
        name in written,
        f"normcli does not write {name}; choose a format, as with {option('to', DEFAULT_FORMAT)}",
    )
    require(
        not (FORMATS[name].binary and codec_of(path)),
        f"{path}: only text is packed as a whole, and not {name}; drop the last extension",
    )
    return name
