"""Reporting a failure of the operating system, or of S3, by the file that it concerns."""

from collections.abc import Iterator
from contextlib import contextmanager

from normcli.errors import DataError


@contextmanager
def os_errors_as_data_errors(label: str) -> Iterator[None]:
    """Raise a `DataError` that begins with `label` for any OSError but a closed pipe."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"{label}: {error.strerror or error}") from None
