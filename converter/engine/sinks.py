"""Where a tensor's blocks land: in the output file's own pages, or in a buffer that is then written.

A file system takes one write to a file at a time, but lets every thread fill mapped pages at once,
which also saves a copy. That pays only where files are cached in large pages.
"""

from __future__ import annotations

import errno
import mmap
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..core import kernel
from ..core.scratch import scratch

LARGE_PAGE = 2 << 20
_WRITE = 1 << 20
_LARGE_PAGES_SINCE = {0xEF53: (6, 16)}  # ext4, the one that was measured


class Sink:
    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
        self._size = 0  # of what may be mapped

    def __enter__(self) -> Sink:
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self._descriptor)

    def reserve(self, size: int) -> bool:
        """A full disk shows at once, and writes into reserved space are a third faster."""
        try:
            os.posix_fallocate(self._descriptor, 0, size)
        except AttributeError:
            return False
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            return False
        return size > 2 * LARGE_PAGE and self._has_large_pages()

    def _has_large_pages(self) -> bool:
        if (wanted := os.environ.get("WEIGHTFERRY_MAPPED_WRITES")) is not None:
            return wanted == "1"
        release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
        return release >= _LARGE_PAGES_SINCE.get(kernel.file_system(self._descriptor), (999,))

    def allow_mapping(self, size: int) -> None:
        self._size = size

    def write(self, offset: int, data: memoryview) -> None:
        os.lseek(self._descriptor, offset, os.SEEK_SET)
        while len(data):  # pieces that end on round offsets fill whole pages of the cache
            count = os.write(self._descriptor, data[: _WRITE - offset % _WRITE])
            offset, data = offset + count, data[count:]

    @contextmanager
    def block(self, offset: int, size: int) -> Iterator[memoryview]:
        """Bytes to fill, which are the file's once the block ends."""
        if (pages := self._mapped(offset, size)) is not None:
            yield pages  # they are unmapped when the last view of them has gone
        else:
            yield (buffer := scratch(size))
            self.write(offset, buffer)

    def _mapped(self, offset: int, size: int) -> memoryview | None:
        if offset + size > self._size:
            return None
        start = offset - offset % LARGE_PAGE
        stop = min(self._size, offset + size + -(offset + size) % LARGE_PAGE)
        try:
            pages = memoryview(mmap.mmap(self._descriptor, stop - start, offset=start))
        except (OSError, ValueError):
            return None
        return pages[offset - start :][:size] if kernel.populate(pages) else None
