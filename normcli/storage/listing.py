"""Which files a folder or a pattern stands for, by the same rules on disk and in S3."""

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from normcli.errors import DataError, UsageError
from normcli.storage import s3
from normcli.storage.extensions import format_of, is_unread_data, may_hold_rows

# What tells one content of a file from the next. It starts with the size.
Version = tuple[Any, ...]

_WILDCARD = re.compile(r"[*?\[]")
# The folder that each table format keeps its log in, and how a file's name there ends.
_LOGS: dict[str, tuple[str, str | tuple[str, ...]]] = {
    "a Delta Lake": ("_delta_log", ""),
    "a Hudi": (".hoodie", ""),
    "an Iceberg": ("metadata", (".metadata.json", ".metadata.json.gz")),
}


class _File(NamedTuple):
    path: str
    version: Version | None
    matched: bool = False  # by a pattern itself, and not as one of a folder's files

    @property
    def is_wanted(self) -> bool:
        return self.matched or may_hold_rows(self.path, self.version[0] if self.version else 0)


def version_of(path: str) -> Version | None:
    """A file's version, or None for a pipe or a device. `-` is standard input."""
    if s3.is_s3(path):
        return s3.version_of(path)
    status = os.stat(0 if path == "-" else path)
    regular = stat.S_ISREG(status.st_mode)
    return (status.st_size, status.st_mtime_ns, status.st_ino) if regular else None


def expand(given: str) -> tuple[str, dict[str, Version | None], list[str]]:
    """The folder that an input starts from, its files in name order, and data that is skipped.

    A name that exists is never taken for a pattern.
    """
    if not s3.is_s3(given) and (scheme := re.match(r"\w+://", given)):
        raise UsageError(f"{scheme[0]} addresses are not supported; pipe the file in, or use s3://")
    folder = given.rstrip("/") + "/"
    wildcard = _WILDCARD.search(given)
    if _may_be_file(given):
        try:
            return given[: given.rfind("/") + 1], {given: version_of(given)}, []
        except FileNotFoundError:
            if not (wildcard or s3.is_s3(given)):
                raise
    files = _files_under(folder)
    what = "no such key, and this prefix" if s3.is_s3(given) else "this folder"
    problem = f"{what} holds no .csv, .tsv or .parquet file"
    if wildcard and not os.path.isdir(given) and not any(file.is_wanted for file in files):
        folder = given[: given.rfind("/", 0, wildcard.start()) + 1]
        pattern = folder + given.removeprefix(folder).replace("[^", "[!")
        matches = _match_objects(pattern, folder) if s3.is_s3(given) else _match_files(pattern)
        files = [file for file in matches if not _hidden(file.path, folder)]
        problem = "no file has this name or matches this pattern"
    if not (found := {file.path: file.version for file in files if file.is_wanted}):
        raise DataError(f"{given}: {problem}")
    skipped = sorted(filter(is_unread_data, {file.path for file in files} - found.keys()))
    return folder, dict(sorted(found.items())), [path.removeprefix(folder) for path in skipped]


def _may_be_file(given: str) -> bool:
    if s3.is_s3(given):
        return bool(s3.locate(given)[1]) and not given.endswith("/")
    return given == "-" or not os.path.isdir(given)


def _files_under(folder: str) -> list[_File]:
    def fail(error: OSError) -> None:
        raise error  # a subfolder that cannot be listed would be rows silently left out

    if s3.is_s3(folder):
        return [_File(*item) for item in s3.objects(folder) if not _hidden(item[0], folder)]
    tree = os.walk(folder, onerror=fail, followlinks=True) if os.path.isdir(folder) else ()
    paths = (os.path.join(root, name) for root, _, names in tree for name in names)
    return [
        _File(path, _listed_version(path) if may_hold_rows(path, 1) else None)
        for path in paths
        if not _hidden(path, folder)
    ]


def _listed_version(path: str) -> Version | None:
    try:
        return version_of(path)
    except OSError as error:  # such as a broken link, which the folder's name would not reveal
        raise DataError(f"{path}: {error.strerror}") from None


def _match_files(pattern: str) -> Iterator[_File]:
    for path in glob.glob(pattern, recursive=True):
        if os.path.isdir(path):
            yield from _files_under(path)
        elif version := _listed_version(path):
            yield _File(path, version, matched=True)


def _match_objects(pattern: str, folder: str) -> Iterator[_File]:
    wanted = pattern.removeprefix(folder).split("/")
    for path, version in s3.objects(_WILDCARD.split(pattern)[0]):
        if _matches(names := path.removeprefix(folder).split("/"), wanted, True):
            yield _File(path, version, _matches(names, wanted, False))


def _matches(names: Sequence[str], wanted: Sequence[str], or_folder: bool) -> bool:
    """Whether a pattern matches a path or, with `or_folder`, one of the folders on that path."""
    if not names:
        return not wanted
    if not any(wanted):
        return or_folder
    if wanted[0] == "**":
        return len(wanted) == 1 or any(
            _matches(names[start:], wanted[1:], or_folder) for start in range(len(names))
        )
    return fnmatchcase(names[0], wanted[0]) and _matches(names[1:], wanted[1:], or_folder)


def _hidden(path: str, base: str) -> bool:
    """Markers such as _SUCCESS and .crc files, and the work folders of other writers."""
    parts = path.removeprefix(base).split("/")
    marked = parts[:-1] if format_of(path) else parts  # _2020.csv is a table like any other
    working = any(part.startswith("_") and "=" not in part for part in marked)
    return working or any(part.startswith(".") for part in parts)


def refuse_table_formats(paths: Iterable[str]) -> None:
    """Stop at files of a Delta, Iceberg or Hudi table, whose log alone says which are current."""
    folders = {os.path.dirname(path) for path in paths}
    roots = set()
    for folder in folders:
        names = (folder if s3.is_s3(folder) else os.path.realpath(folder)).split("/")
        ends = range(3 if s3.is_s3(folder) else 1, len(names) + 1)
        roots |= {"/".join(names[:end]) for end in ends if "=" not in names[end - 1]}
    for root in sorted(roots):
        for kind, (log, ending) in _LOGS.items():
            if _holds(f"{root}/{log}/", ending):
                raise DataError(
                    f"{root} is {kind} table, whose files also hold replaced and deleted rows; "
                    "export its current rows to Parquet or CSV (with Spark, DuckDB or Polars) "
                    "and pass those"
                )


def _holds(folder: str, ending: str | tuple[str, ...]) -> bool:
    # It may be absent, or lie above what this user may list.
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        names = (url for url, _ in s3.objects(folder)) if s3.is_s3(folder) else os.listdir(folder)
        return any(name.endswith(ending) for name in names)
    return False
