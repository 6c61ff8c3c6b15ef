"""A copy of a pipe on disk, which grows as the pipe is read, so that it can be read again."""

import io
import math
from threading import Lock
from typing import Any

from normcli.storage.scratch import ScratchFile

_PIECE_BYTES = 1 << 20


class PipeCopy:
    """Keeps what has been read of a pipe, up to `limit` bytes. Any thread may read from it."""

    def __init__(self, pipe: Any, limit: float = math.inf) -> None:
        self._pipe, self._limit, self._lock = pipe, limit, Lock()
        self._file = ScratchFile(in_memory=_PIECE_BYTES)
        self._kept = self._file.reserve((0,), "uint8")
        self._drawn = 0  # from the pipe
        self.is_whole = True  # nothing that was read has been lost

    def open(self) -> io.RawIOBase:
        """A file that starts at the pipe's first byte."""
        return _Reader(self)

    def read(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes from this offset on, which is no further than the pipe has come."""
        with self._lock:
            if self.is_whole and offset < self._kept.nbytes:
                stop = min(offset + size, self._kept.nbytes)
                return self._file.read(self._kept.rows(offset, stop)).tobytes()
            if offset != self._drawn:
                raise OSError("the pipe cannot be read again; pass the input as a file")
            data: bytes = self._pipe.read(min(size, _PIECE_BYTES))
            self._drawn += len(data)
            self.is_whole &= self._drawn <= self._limit
            if self.is_whole:
                self._file.append(data)
                self._kept = self._kept._replace(shape=(self._drawn,))
            return data

    def keep_the_rest(self) -> bool:
        """Lift the limit. Returns whether the copy is still whole."""
        self._limit = math.inf
        return self.is_whole

    def path(self) -> str:
        """A name for the whole copy, for a library that jumps about in a file."""
        self.keep_the_rest()
        while self.read(self._drawn, _PIECE_BYTES):
            pass
        return f"/dev/fd/{self._file.fileno()}"

    def close(self) -> None:
        self._file.close()
        self._pipe.close()


class _Reader(io.RawIOBase):
    def __init__(self, copy: PipeCopy) -> None:
        self._copy, self._offset = copy, 0

    def read(self, size: int = -1) -> bytes:
        data = self._copy.read(self._offset, size)
        self._offset += len(data)
        return data
