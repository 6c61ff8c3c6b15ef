"""Which files a folder or a pattern stands for, by the same rules on disk and in S3."""

import glob
import heapq
import os
import re
import stat
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from normcli.errors import DataError, UsageError
from normcli.options.formats import FORMATS, usual_extensions
from normcli.storage import s3
from normcli.storage.extensions import format_of, has_usual_format, is_unread_data, may_hold_rows

# What tells one content of a file from the next. It starts with the size.
Version = tuple[Any, ...]

_WILDCARD = re.compile(r"[*?\[]")
_MAY_BE_HIDDEN = re.compile(r"(^|/)[._~]")
_ANY_DEPTH = re.compile(r"(?<![^/])\*\*(?:/|$)")


class Listing(NamedTuple):
    """What one input stands for."""

    folder: str  # where it starts: itself, a file's folder, or the fixed part of a pattern
    files: dict[str, Version | None]  # in name order
    skipped: Sequence[str] = ()  # data files in formats that are not read
    others: Sequence[str] = ()  # all else that the listing showed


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


def lies_in(path: str, folder: str) -> bool:
    """Whether a path is this folder, or below it."""
    path, folder = (one if s3.is_s3(one) else os.path.realpath(one) for one in (path, folder))
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def expand(given: str, output: str | None = None) -> Listing:
    """The files of a file, folder or pattern. A name that exists is never taken for a pattern.

    An `output` folder below it is left out.
    """
    if not s3.is_s3(given) and (scheme := re.match(r"\w+://", given)):
        raise UsageError(f"{scheme[0]} addresses are not supported; pipe the file in, or use s3://")
    folder = given.rstrip("/") + "/"
    wildcard = _WILDCARD.search(given)
    denied = None
    if _may_be_file(given):
        try:
            return Listing(given[: given.rfind("/") + 1], {given: version_of(given)})
        except FileNotFoundError:
            if not (wildcard or s3.is_s3(given)):
                raise
        except PermissionError as error:
            if not s3.is_s3(given):
                raise
            denied = error  # a policy that allows `train/` denies the key `train`
    listed = _files_under(folder)
    files = _visible(listed, folder, output)
    what = "no such key, and this prefix" if s3.is_s3(given) else "this folder"
    problem = f"{what} holds no {usual_extensions(list(FORMATS))} file"
    if wildcard and not os.path.isdir(given) and not any(file.is_wanted for file in files):
        folder = given[: given.rfind("/", 0, wildcard.start()) + 1]
        pattern = folder + given.removeprefix(folder).replace("[^", "[!")
        if s3.is_s3(given):
            listed = _objects(_WILDCARD.split(pattern)[0])
            matches = _match_objects(pattern, folder, listed)
        else:
            matches = _match_files(pattern)
        files = _visible(matches, folder, output)
        problem = "no file has this name or matches this pattern"
    if not (found := {file.path: file.version for file in _table_files(files)}):
        raise denied or DataError(f"{given}: {problem}")
    skipped = sorted(filter(is_unread_data, {file.path for file in files} - found.keys()))
    return Listing(
        folder,
        dict(sorted(found.items())),
        [path.removeprefix(folder) for path in skipped],
        [file.path for file in listed if file.path not in found],
    )


def _visible(files: Iterable[_File], folder: str, output: str | None) -> list[_File]:
    visible = [file for file in files if not _hidden(file.path, folder)]
    if output is None or lies_in(folder, output):
        return visible
    is_output = cache(lambda parent: lies_in(parent, output))
    return [file for file in visible if not is_output(os.path.dirname(file.path))]


def _table_files(files: Sequence[_File]) -> list[_File]:
    """The wanted files, without a workbook or the like that a folder holds beside its table."""
    wanted = [file for file in files if file.is_wanted]
    if not any(has_usual_format(file.path) for file in wanted):
        return wanted
    return [file for file in wanted if file.matched or has_usual_format(file.path) is not False]


def aliases(files: Mapping[str, Version | None]) -> set[str]:
    """The paths that are only a second name, through a link, for another of these files."""
    counts = Counter(files.values())
    # Only files of one version can be the same, and resolving every path would be slow.
    alike = [p for p, version in files.items() if version and counts[version] > 1]
    local = sorted((path for path in alike if not s3.is_s3(path)), key=_directness)
    best = {os.path.realpath(path): path for path in reversed(local)}
    return set(local) - set(best.values())


def _directness(path: str) -> tuple[int, int, str]:
    """Sorts the names of one file: first the one with most Hive keys, then with fewest links."""
    names = path.split("/")
    links = sum(os.path.islink("/".join(names[: end + 1])) for end in range(len(names)))
    return -sum("=" in name for name in names[:-1]), links, path


def _may_be_file(given: str) -> bool:
    return s3.names_object(given) if s3.is_s3(given) else given == "-" or not os.path.isdir(given)


def _objects(prefix: str) -> list[_File]:
    return [_File(*item) for item in s3.objects(prefix)]


def _files_under(folder: str) -> list[_File]:
    if s3.is_s3(folder):
        return _objects(folder)
    tree = _walk(folder) if os.path.isdir(folder) else ()
    paths = (root + name for root, names in tree for name in names)
    return [
        _File(path, _listed_version(path) if may_hold_rows(path, 1) else None)
        for path in paths
        if not _hidden(path, folder)
    ]


def _walk(top: str) -> Iterator[tuple[str, list[str]]]:
    """Each visible local folder from `top` down, with a closing slash, and the files in it.

    Links are followed, but a folder comes once, by its most direct name.
    """
    top = top and os.path.join(top, "")
    waiting, seen = [(_directness(top), top)], set()
    while waiting:
        folder = heapq.heappop(waiting)[1]
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        # A subfolder that cannot be listed raises, since its rows would be left out in silence.
        _, subfolders, names = next(os.walk(folder or ".", onerror=_raise))
        yield folder, names
        for path in (f"{folder}{name}/" for name in subfolders):
            if not (_hidden(path, folder) or _leads_back(path)):
                heapq.heappush(waiting, (_directness(path), path))


def _raise(error: OSError) -> None:
    raise DataError(f"{error.filename}: {error.strerror}")


def _leads_back(folder: str) -> bool:
    """Whether a folder is a link to one that it lies in."""
    link = Path(folder)
    return link.is_symlink() and link.parent.resolve().is_relative_to(link.resolve())


def _listed_version(path: str) -> Version | None:
    try:
        return version_of(path)
    except OSError as error:  # such as a broken link, which the folder's name would not reveal
        raise DataError(f"{path}: {error.strerror}") from None


def _glob(pattern: str) -> Iterator[str]:
    """Like a recursive `glob.iglob`, which would follow a cycle of links round and round."""
    if not (stars := _ANY_DEPTH.search(pattern)):
        yield from glob.iglob(pattern)
        return
    start, rest = pattern[: stars.start()], pattern[stars.end() :] if "/" in stars[0] else "*"
    for top in glob.iglob(start) if start else [""]:
        for folder, _ in _walk(top):
            yield from _glob(glob.escape(folder) + rest)


def _match_files(pattern: str) -> Iterator[_File]:
    for path in _glob(pattern):
        if os.path.isdir(path):
            yield from () if _leads_back(path) else _files_under(path)
        elif version := _listed_version(path):
            yield _File(path, version, matched=True)


def _match_objects(pattern: str, folder: str, listed: Sequence[_File]) -> Iterator[_File]:
    wanted = pattern.removeprefix(folder).split("/")
    for path, version, _ in listed:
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
    """Whether a path below `base` is a marker, a lock file or in a writer's work folder."""
    if not _MAY_BE_HIDDEN.search(below := path.removeprefix(base)):
        return False
    parts = below.split("/")
    marked = parts[:-1] if format_of(path) else parts  # _2020.csv is a table like any other
    working = any(part.startswith("_") and "=" not in part for part in marked)
    return working or any(part.startswith((".", "~$")) for part in parts)
