"""The files, pipes and objects that a run reads."""

import io
import math
import os
import re
import select
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, takewhile
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from normcli.errors import DataError, Finding, UsageError, counted, listed, printable
from normcli.storage import s3
from normcli.storage.datasets import splits_beside, with_listed_files
from normcli.storage.listing import Version, aliases, expand, version_of
from normcli.storage.os_errors import os_errors_as_data_errors
from normcli.storage.table_formats import refuse_table_formats

if TYPE_CHECKING:
    from normcli.storage.pipe_copy import PipeCopy

PIPE_BYTES = 1 << 20
_DESCRIPTION_BYTES = 16 << 20
# What Spark and Hadoop leave beside the data, and so a shell's `*` passes along with it.
_JOB_MARKER = re.compile(r"_(SUCCESS|temporary|(common_)?metadata|(started|committed)_\w+)")


class _BlockingFile(io.FileIO):
    """Waits for data even where another process has made the pipe non-blocking."""

    def widened(self) -> "_BlockingFile":
        """A wider pipe is faster, where the system has such a thing and allows it."""
        with suppress(ImportError, AttributeError, OSError):
            import fcntl

            fcntl.fcntl(self, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        return self

    def read(self, size: int | None = -1) -> bytes:
        while (data := super().read(size)) is None:
            select.select([self], [], [])
        return data


@dataclass(frozen=True)
class Source:
    """One file, pipe or object; `-` is standard input."""

    path: str
    partitions: dict[str, str | None] = field(default_factory=dict)
    row_groups: range | None = None
    copy: "PipeCopy | None" = None  # of a pipe, to be read in its place
    version: Version | None = None  # as the run found it
    alone: bool = True  # the run's only input, given by its own name
    skipped: Sequence[str] = ()  # on the first source: data files that the folders also hold
    root: str = ""  # where its input starts: a folder, a file's folder, a pattern's fixed part
    is_in_folder: bool = False  # that input is a folder
    # The types of its columns, once it has had to be read to its end to find them all.
    surveyed: dict[str, Any] = field(default_factory=dict, compare=False)

    @property
    def label(self) -> str:
        return "stdin" if self.path == "-" else self.path

    @cached_property
    def size(self) -> int | None:
        """In bytes, where it is a local regular file."""
        if self.path == "-" or s3.is_s3(self.path):
            return None
        with os_errors_as_data_errors(self.label):
            version = self.version or version_of(self.path)
        return version[0] if version else None

    @property
    def is_pipe(self) -> bool:
        return self.size is None and not s3.is_s3(self.path)

    def keep_for_rereading(self) -> bool:
        """See that it can be read from its start once more. Returns whether that is possible."""
        return self.copy.keep_the_rest() if self.copy else not self.is_pipe

    def open(self) -> Any:
        """An unbuffered binary file, at its start."""
        self.require_unchanged()
        with os_errors_as_data_errors(self.label):
            if self.copy is not None:
                return self.copy.open()
            if s3.is_s3(self.path):
                version = s3.Version(*self.version or s3.version_of(self.path))
                return s3.S3File(self.path, version)
            if self.path == "-":
                return _BlockingFile(0, closefd=False).widened()
            return _BlockingFile(self.path).widened() if self.is_pipe else io.FileIO(self.path)

    def read_whole(self) -> bytes:
        """A small local file. The caller must then `require_unchanged`."""
        with os_errors_as_data_errors(self.label), io.FileIO(self.path) as file:
            return file.read(self.size)

    def require_unchanged(self) -> None:
        """Fail if the file is no longer the one that this run began with."""
        if not s3.is_s3(self.path):  # which checks the version at every read
            self.require_current()

    def require_current(self) -> None:
        """`require_unchanged`, also of an object in S3 that has been read to its end."""
        if self.version is None:
            return
        with os_errors_as_data_errors(self.label):
            now = version_of(self.path) or ()
        if now[: len(self.version)] != self.version:
            raise DataError(f"{self.label}: {s3.CHANGED}")

    def rereadable(self, limit: float = math.inf) -> "Source":
        """The source itself, or for a pipe one that keeps a copy of up to `limit` bytes."""
        from normcli.storage.pipe_copy import PipeCopy  # it loads NumPy, which --help does without

        if self.copy or not self.is_pipe:
            return self
        return replace(self, copy=PipeCopy(self.open(), limit))


def as_paths(given: Any) -> list[str] | None:
    """One path or several as a list, or None for anything else."""
    items = given if isinstance(given, list | tuple) else [given]
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return [os.fspath(item) for item in items]
    return None


def find_sources(inputs: Sequence[str], output: str | None = None) -> list[Source]:
    """The files of the table, with folders and patterns expanded. Links repeat no file.

    Those in an `output` folder below an input are left out.
    """
    if list(inputs).count("-") > 1:
        raise UsageError("standard input (-) can be read only once")
    wanted = [given for given in inputs if not _JOB_MARKER.fullmatch(os.path.basename(given))]
    wanted = wanted or list(inputs) or ["-"]
    files: list[tuple[str, Version | None]] = []
    listings, seen, origins = [], set(wanted), dict[str, tuple[str, bool]]()
    for given in wanted:
        with os_errors_as_data_errors(given):
            listings.append(with_listed_files(expand(given, output), _content))
        found = listings[-1].files
        # A shell's `**` names both a folder and the files in it.
        files += [item for item in found.items() if item[0] == given or item[0] not in seen]
        seen.update(found)
        root = listings[-1].folder
        is_folder = root == given.rstrip("/") + "/"
        for path in found:
            if path not in origins or len(root) < len(origins[path][0]):
                origins[path] = root, is_folder
    repeats = aliases(dict(files))
    files = [(path, version) for path, version in files if path not in repeats]
    alone = [path for path, _ in files] == list(inputs or ["-"])[:1]
    if not alone:
        refuse_table_formats(listings)
    skipped = [name for listing in listings for name in listing.skipped]
    # Where a shell has expanded a pattern, its fixed part is what the inputs have in common.
    levels = zip(*(listing.folder.split("/")[:-1] for listing in listings))
    base = "".join(f"{names[0]}/" for names in takewhile(lambda n: len(set(n)) == 1, levels))
    first, *rest = (
        Source(
            path,
            partitions_of(path, base),
            version=version,
            alone=alone,
            root=origins[path][0],
            is_in_folder=origins[path][1],
        )
        for path, version in files
    )
    return [replace(first, skipped=skipped), *rest]


def _content(path: str) -> bytes:
    """The start of a file that describes a folder."""
    with os_errors_as_data_errors(path), Source(path).open() as file:
        return bytes(file.read(_DESCRIPTION_BYTES))


def skipped_findings(sources: Sequence[Source]) -> list[Finding]:
    """A warning if the inputs' folders also hold data in another format."""
    if not (skipped := [name for source in sources for name in source.skipped]):
        return []
    message = (
        f"skipped-files ({counted(len(skipped), 'file')} in another format: "
        f"{listed(skipped)}); convert to CSV or Parquet what belongs to the table"
    )
    return [Finding("skipped-files", message)]


def held_out_findings(sources: Sequence[Source], picks_rows: bool) -> Iterator[Finding]:
    """A stop for each folder that holds test data beside its training data.

    A fit that `picks_rows` may well tell them apart by a Hive key.
    """
    in_folders = (source for source in sources if source.is_in_folder)
    for folder, files in groupby(in_folders, lambda source: source.root):
        names = [source.path.removeprefix(folder) for source in files]
        if found := splits_beside(folder, names, keys_count=not picks_rows):
            message = (
                f"held-out ({printable(found[1])} lies beside the training data, and would leak "
                f"into the statistics); fit {found[0]} alone"
            )
            yield Finding("held-out", message, level="stop")


def partitions_of(path: str, base: str) -> dict[str, str | None]:
    """The keys and values of the Hive folders between `base` and the file."""
    folders = path.removeprefix(base).split("/")[:-1]
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, value in pairs
    }
