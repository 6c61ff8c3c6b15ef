"""What a file's name says about its content."""

import os
import re

from normcli.options.formats import FORMATS

_CODECS = {".gz": "gzip", ".zst": "zstd"}
_COMPRESSED = re.compile(r"\.(gz|zst|bz2|xz|lz4|lzo|snappy|deflate)$")
_UNREAD = re.compile(
    r".*\.(orc|avro|jsonl|ndjson|feather|arrows?|ipc|xls[xmb]?|ods|dta|sav|sas7bdat)|part-.*\.json"
)
# Hive writes 000000_0, and Spark writes part-00000-ID.c000 into a Hive table.
_BARE = re.compile(r"(?!(readme|licen[cs]e|notice|makefile)$)[^.]+(\.c\d+)?")


def _suffixes(path: str) -> tuple[str, str | None]:
    """A name's extension in lower case, looking past .gz or .zst, and the codec of those."""
    stem, last = os.path.splitext(path.lower())
    if last in _CODECS:
        return os.path.splitext(stem)[1], _CODECS[last]
    return last, None


def extension_of(path: str) -> str:
    return _suffixes(path)[0]


def codec_of(path: str) -> str | None:
    return _suffixes(path)[1]


def format_of(path: str) -> str | None:
    """The name of the format that a file's extension stands for."""
    extension = extension_of(path)
    for name, form in FORMATS.items():
        if extension in form.extensions:
            return name
    return None


def in_format(path: str, name: str | None) -> str:
    """A path with the usual extension of a format in place of its own, if a format is given."""
    if name is None:
        return path
    stem = os.path.splitext(path)[0] if codec_of(path) else path
    return (os.path.splitext(stem)[0] if format_of(stem) else stem) + FORMATS[name].extensions[0]


def is_unread_data(path: str) -> bool:
    """Whether a file is a table in a format that a folder may leave out."""
    return bool(_UNREAD.fullmatch(_COMPRESSED.sub("", os.path.basename(path).lower())))


def has_usual_format(path: str) -> bool | None:
    """Whether a file's format is a usual one for a folder's table, or None if it has no format."""
    return FORMATS[name].is_usual if (name := format_of(path)) else None


def may_hold_rows(path: str, size: int) -> bool:
    """Whether a file in a folder belongs to its table, and so must be read or refused by name."""
    name = _COMPRESSED.sub("", os.path.basename(path).lower())
    return bool(format_of(name.removesuffix(".zip")) or (size and _BARE.fullmatch(name)))
