"""A lock that lets only one run at a time change a file."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from normcli.errors import DataError
from normcli.storage.cleanup import cleaning_up
from normcli.storage.os_errors import os_errors_as_data_errors

_NO_LOCKS = (errno.ENOLCK, errno.ENOTSUP, errno.ENOSYS)


class LockingUnsupported(DataError):
    """The file system has no locks."""


@contextmanager
def locked(path: str, wait: bool = False) -> Iterator[None]:
    """Fails if another run holds the lock, unless it may `wait`. A run's end always frees it.

    The lock is on a hidden file beside `path`, since that is replaced and may not exist yet.
    """
    folder, name = os.path.split(os.path.realpath(path))
    lock = os.path.join(folder, f".{name}.lock")
    with os_errors_as_data_errors(path):
        while (descriptor := _acquire(lock, path, wait)) is None:
            pass
    try:
        with cleaning_up(partial(os.unlink, lock)):
            yield
    finally:
        os.close(descriptor)


def _acquire(lock: str, path: str, wait: bool) -> int | None:
    """The open and locked file, or None if a run that has just ended has removed it."""
    import fcntl  # which Windows lacks

    descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), os.stat(lock)):
                return descriptor
    except OSError as error:
        os.close(descriptor)
        if error.errno in _NO_LOCKS:
            os.unlink(lock)
            raise LockingUnsupported(f"{path}: its file system has no locks") from None
        if isinstance(error, BlockingIOError):
            message = f"{path} is in use by another run; try again when that has ended"
            raise DataError(message) from None
        raise
    os.close(descriptor)
    return None
