"""The one way to park data on disk during a run."""

import math
import tempfile
from contextlib import AbstractContextManager
from threading import Lock
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from normcli.storage.os_errors import os_errors_as_data_errors


def _errors_as_data_errors() -> AbstractContextManager[None]:
    folder = tempfile.gettempdir()
    return os_errors_as_data_errors(f"temporary file in {folder} (set TMPDIR to move it)")


class Parked(NamedTuple):
    """Where an array lies in a scratch file. Bytes count as an array of `uint8`."""

    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def rows(self, start: int, stop: int) -> "Parked":
        """The part of the array between two values of its first index."""
        skipped = self._replace(shape=(start, *self.shape[1:])).nbytes
        return Parked(self.offset + skipped, (stop - start, *self.shape[1:]), self.dtype)


class ScratchFile:
    """Arrays or bytes in a temporary file that has no name, and so cannot be left behind.

    Any thread may use it. A full disk is reported as a problem with the temporary folder.
    """

    def __init__(self, in_memory: int = 0) -> None:
        """Nothing goes to disk until there are more than `in_memory` bytes."""
        self._in_memory, self._end, self._lock = in_memory, 0, Lock()
        self._file = tempfile.SpooledTemporaryFile(buffering=0)  # noqa: SIM115

    def reserve(self, shape: tuple[int, ...], dtype: Any = np.float64) -> Parked:
        """Room at the end of the file for an array, which `write` can fill in any order."""
        with self._lock, _errors_as_data_errors():
            parked = Parked(self._end, shape, np.dtype(dtype))
            self._end += parked.nbytes
            if self._end > self._in_memory:
                self._file.rollover()
        return parked

    def write(self, parked: Parked, array: NDArray[Any]) -> None:
        rest = np.ascontiguousarray(array, parked.dtype).reshape(-1).view(np.uint8).data
        assert rest.nbytes == parked.nbytes
        with self._lock, _errors_as_data_errors():
            self._file.seek(parked.offset)
            while rest:
                rest = rest[self._file.write(rest) :]

    def append(self, data: Any) -> Parked:
        """Park an array, or any object that holds bytes."""
        array = data if isinstance(data, np.ndarray) else np.frombuffer(data, np.uint8)
        parked = self.reserve(array.shape, array.dtype)
        self.write(parked, array)
        return parked

    def read(self, parked: Parked) -> NDArray[Any]:
        array = np.empty(parked.shape, parked.dtype)
        rest = array.reshape(-1).view(np.uint8).data
        with self._lock, _errors_as_data_errors():
            self._file.seek(parked.offset)
            while rest:
                if not (count := self._file.readinto(rest)):
                    raise OSError("it was cut short")
                rest = rest[count:]
        return array

    def fileno(self) -> int:
        """The descriptor, for a library that reads or writes the whole as a file."""
        with _errors_as_data_errors():
            return self._file.fileno()

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
