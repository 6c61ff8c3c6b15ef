"""Clean-up that also runs when the process ends on a signal."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_pending: list[Callable[[], object]] = []


@contextmanager
def cleaning_up(action: Callable[[], object]) -> Iterator[None]:
    """Run `action` when the block ends, or on a signal. It must be safe to run twice."""
    _pending.append(action)
    try:
        yield
    finally:
        with suppress(OSError):
            action()
        _pending.remove(action)


def discard_unfinished() -> None:
    """Remove this process's temporary files and uploads, as it is about to end on a signal."""
    for action in _pending[::-1]:
        with suppress(OSError):
            action()


def temporary_name(folder: str) -> str:
    """A new hidden path in a folder."""
    return os.path.join(folder, f".normcli-{os.urandom(6).hex()}")
