"""A lock that lets only one run at a time change a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from normcli.errors import DataError
from normcli.storage.os_errors import os_errors_as_data_errors


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Fails at once if another run holds the lock. The system frees it however a run ends.

    The lock is on a hidden file beside `path`, since that is replaced and may not exist yet.
    """
    import fcntl  # which Windows lacks

    folder, name = os.path.split(os.path.realpath(path))
    lock = os.path.join(folder, f".{name}.lock")
    with os_errors_as_data_errors(path):
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        with os_errors_as_data_errors(path):
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # A run that has just ended may have removed the file since it was opened.
                held = os.path.samestat(os.fstat(descriptor), os.stat(lock))
            except (BlockingIOError, FileNotFoundError):
                held = False
        if not held:
            raise DataError(f"{path} is in use by another run; try again when that has ended")
        try:
            yield
        finally:
            with suppress(OSError):
                os.unlink(lock)
    finally:
        os.close(descriptor)
