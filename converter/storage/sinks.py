"""An output file that several threads write into, each at its own offsets."""

from __future__ import annotations

import errno
import os

_WRITE = 1 << 17  # larger writes take larger pages of cache, which are slower to come by


class Sink:
    """One thread's own descriptor of the file."""

    def __init__(self, path: str) -> None:
        flags = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)
        self._descriptor = os.open(path, flags, 0o666)

    def __enter__(self) -> Sink:
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self._descriptor)

    def reserve(self, size: int) -> None:
        """A full disk shows at once, and writes into reserved space are a third faster."""
        try:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(self._descriptor, 0, size)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise

    def write(self, offset: int, data: memoryview) -> None:
        """All of `data`, at `offset`."""
        os.lseek(self._descriptor, offset, os.SEEK_SET)
        while len(data):  # pieces that end on round offsets fill whole pages of the cache
            count = os.write(self._descriptor, data[: _WRITE - offset % _WRITE])
            offset, data = offset + count, data[count:]
