"""Output that appears whole or not at all."""

import errno
import io
import os
import re
import select
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from normcli.errors import DataError, UsageError, option
from normcli.storage import s3
from normcli.storage.cleanup import cleaning_up, temporary_name
from normcli.storage.os_errors import os_errors_as_data_errors
from normcli.storage.sources import Source, find_sources

_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/\w+/fd/\d+")
_FLUSH_BYTES = 32 << 20


@contextmanager
def scratch_folder(path: str) -> Iterator[str]:
    """A new local folder that lasts as long as the block."""
    with cleaning_up(partial(shutil.rmtree, path, ignore_errors=True)):
        with os_errors_as_data_errors(os.path.dirname(path)):
            os.mkdir(path)
        yield path


class Output(io.RawIOBase):
    """An open file, pipe or device, which takes all the bytes that it is given."""

    def __init__(self, descriptor: int, label: str, durable: bool = False) -> None:
        self.label = label
        self._descriptor = descriptor
        self._durable = durable and hasattr(os, "posix_fadvise")
        self._written = self._flushed = 0

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def tell(self) -> int:
        return self._written

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        with os_errors_as_data_errors(self.label):
            while rest:
                try:
                    rest = rest[os.write(self._descriptor, rest) :]
                except BlockingIOError:  # another process has made the pipe non-blocking
                    select.select([], [self._descriptor], [])
        self._written += size
        if self._durable and self._written - self._flushed > _FLUSH_BYTES:
            # This starts the disk writing, so that the final fsync has little left to wait for.
            os.posix_fadvise(self._descriptor, self._flushed, 0, os.POSIX_FADV_DONTNEED)
            self._flushed = self._written
        return size


def appears_whole(path: str) -> bool:
    """Whether an output is a file, of which a failed run leaves no trace, and no pipe or device."""
    is_device = os.path.exists(path) and not os.path.isfile(path)
    return not (path == "-" or _DESCRIPTOR.fullmatch(path) or is_device)


@contextmanager
def open_output(path: str | None, earlier: Source | None = None) -> Iterator[Output]:
    """Standard output, a device or pipe, or a file that is replaced when all has gone well.

    If the output is made from the `earlier` file under its name, that must still be there.
    """
    if path in (None, "-", "/dev/stdout") and sys.__stdout__ is None:
        raise DataError(f"stdout is closed; open it, or pass {option('output', 'FILE')}")
    if path is None or path == "-":
        with Output(1, "stdout") as output:
            yield output
    elif s3.is_s3(path):
        yield from _upload(path, earlier)
    elif not appears_whole(path):
        with os_errors_as_data_errors(path):
            device = open(path, "ab", buffering=0)  # noqa: SIM115
        with device, Output(device.fileno(), path) as output:
            yield output
    elif scheme := re.match(r"\w+://", path):
        raise UsageError(f"{scheme[0]} addresses are not supported; use a pipe, or s3://")
    else:
        yield from _replace(path, earlier)


def _replace(path: str, earlier: Source | None) -> Iterator[Output]:
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    temporary = temporary_name(folder) + ".tmp"
    if path.endswith("/") or not os.path.isdir(folder):
        raise DataError(f"{path}: the folder {os.path.dirname(path)} does not exist")
    with cleaning_up(partial(os.unlink, temporary)):
        with os_errors_as_data_errors(path):
            file = open(temporary, "xb", buffering=0)  # noqa: SIM115
        with file:
            with os_errors_as_data_errors(path):
                _inherit_permissions(temporary, target)
            with Output(file.fileno(), path, durable=True) as output:
                yield output
            with os_errors_as_data_errors(path):
                os.fsync(file.fileno())
                if earlier:
                    earlier.require_current()
                os.replace(temporary, target)
                _sync_folder(folder)


def _inherit_permissions(new: str, target: str) -> None:
    """Give a file the mode of the one that it will replace, and its owner where that can be."""
    try:
        earlier = os.stat(target)
    except FileNotFoundError:
        return
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    # Only root may give a file away, and a user namespace refuses ids that it does not map.
    for owner, group in ((-1, earlier.st_gid), (earlier.st_uid, -1)):
        with suppress(OSError):
            os.chown(new, owner, group)
    os.chmod(new, stat.S_IMODE(earlier.st_mode))


def _sync_folder(folder: str) -> None:
    """Make a rename in this folder outlast a power cut."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # A drop folder cannot be opened, and some network file systems cannot sync one.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


def _upload(url: str, earlier: Source | None) -> Iterator[Output]:
    from normcli.storage.scratch import ScratchFile  # it loads NumPy, which --help does without

    if not s3.names_object(url):
        raise UsageError(f"{url} is a folder; add a file's name to {option('output')}")
    with ScratchFile() as scratch, open(scratch.fileno(), "rb", closefd=False) as file:
        with Output(file.fileno(), f"temporary file for {url}") as output:
            yield output
        file.seek(0)
        with os_errors_as_data_errors(url):
            if earlier and earlier.version:
                earlier.require_current()  # some servers overlook the condition of an upload
                s3.upload_over(file, url, s3.Version(*earlier.version))
            else:
                s3.upload(file, url)


def write_bytes(path: str | None, data: bytes, earlier: Source | None = None) -> None:
    """Write a file whole or not at all, or write to standard output for `-`."""
    with open_output(path, earlier) as output:
        output.write(data)


@contextmanager
def undone_on_failure(path: str) -> Iterator[Callable[[bytes], None]]:
    """A function that writes a small file. If the block then fails, the earlier one comes back."""
    undoing: list[Callable[[], None]] = []

    def write(data: bytes) -> None:
        undo: Callable[[], None] = partial(s3.delete if s3.is_s3(path) else os.unlink, path)
        if s3.exists(path) if s3.is_s3(path) else os.path.isfile(path):
            with Source(path).open() as file:
                undo = partial(write_bytes, path, file.read())
        write_bytes(path, data)
        if appears_whole(path):
            undoing.append(undo)

    with cleaning_up(lambda: undoing and undoing.pop()()):
        yield write
        undoing.clear()


def publish(staged: str, path: str) -> None:
    """Give a finished file its name, in one step, and make the folders on the way."""
    with os_errors_as_data_errors(path):
        if s3.is_s3(path):
            return s3.copy(staged, path)
        os.makedirs(folder := os.path.dirname(target := os.path.realpath(path)), exist_ok=True)
        _inherit_permissions(staged, target)
        os.replace(staged, target)
        return _sync_folder(folder)


def is_same_file(output: str | None, other: str) -> bool:
    """Whether writing `output` would change the file `other`. Either may be `-`."""
    with suppress(OSError):
        written = os.stat(1 if output in (None, "-") else str(output))
        read = os.stat(0 if other == "-" else other)
        return stat.S_ISREG(written.st_mode) and os.path.samestat(written, read)
    return other == output != "-"


def refuse_overwriting(path: str | None, others: Iterable[str], what: str) -> None:
    """Stop an output from destroying, or feeding, a file that it is made from."""
    for other in others:
        if is_same_file(path, other):
            raise UsageError(
                f"the output is also {what} ({other}); give {option('output')} another name"
            )


def refuse_overwriting_inputs(output: str, inputs: list[str], what: str) -> None:
    """Refuse an output that is an input, or one of the files in an input folder or pattern."""
    refuse_overwriting(output, inputs, what)
    if not (output == "-" or s3.is_s3(output) or os.path.exists(output)):
        return
    if same_storage := [given for given in inputs if s3.is_s3(given) == s3.is_s3(output)]:
        with suppress(DataError):  # the run reports a missing input itself, after any bad option
            refuse_overwriting(output, [s.path for s in find_sources(same_storage)], what)
