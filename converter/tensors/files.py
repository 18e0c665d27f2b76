"""A file of this machine as a blob."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..common import system
from ..common.errors import SourceError
from ..common.stamps import Stamp
from . import kernel
from .blobs import Blob

_WORTH_HOLDING = 1 << 16
_MOST_HELD = 8
_SMALL_READ = 1 << 12  # up to here, a system call costs more than the bytes do
_PAGE = 1 << 14
_MOST_PAGES = 16


class _Opened:
    """A descriptor, and the last pages that small reads needed. It closes when no read uses it."""

    descriptor = -1

    def __init__(self, path: str) -> None:
        self.pages: dict[int, memoryview] = {}
        self.descriptor = system.open_to_read(path)

    def __del__(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)


_held: dict[File, _Opened] = {}
_holders: list[object] = []


@contextmanager
def files_held_open() -> Iterator[None]:
    """Meanwhile, the last few files stay open between reads, and small reads share pages."""
    _holders.append(None)
    try:
        yield
    finally:
        _holders.pop()
        _held.clear()


class File(Blob):
    """Opened for each read, since a save may hold more files than a process can keep open."""

    __slots__ = ("_times", "label", "path", "size")

    def __init__(self, path: str, label: str, stamp: Stamp | None = None) -> None:
        """A `stamp` that has just been taken of an absolute path spares a second look at it."""
        if stamp is None:
            path, status = os.path.abspath(path), os.stat(path)
            stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        self.path, self.label = path, label
        self.size, self._times = stamp[0], (stamp[1], stamp[2])

    def read_into(self, offset: int, out: memoryview) -> None:
        size = len(out)
        if size <= _SMALL_READ and (opened := _held.get(self)):
            number, start = divmod(offset, _PAGE)
            page = opened.pages.get(number) or self._page(opened, number)
            out[:] = page[start : start + size]
        else:
            self.gather(offset, 0, size, out)

    def read(self, offset: int, size: int) -> bytes:
        number, start = divmod(offset, _PAGE)
        opened = _held.get(self)
        page = opened.pages.get(number) if opened else None
        if page and 0 <= size <= len(page) - start:
            return page[start : start + size].tobytes()
        return super().read(offset, size)

    def _page(self, opened: _Opened, number: int) -> memoryview:
        """Pages overlap, so that a small read lies within one."""
        if len(opened.pages) >= _MOST_PAGES:
            opened.pages.clear()
        page = memoryview(bytearray(min(_PAGE + _SMALL_READ, self.size - number * _PAGE)))
        self.gather(number * _PAGE, 0, len(page), page)
        opened.pages[number] = page
        return page

    def gather(self, offset: int, stride: int, run: int, out: memoryview) -> None:
        try:
            opened = _held.get(self) or self._open()
            is_whole = not run or kernel.gather(opened.descriptor, offset, stride, run, out)
            status = os.fstat(opened.descriptor)
        except OSError as error:
            raise SourceError(f"{self.label}: cannot read it: {error.strerror}.") from None
        # A copy may keep the size and the time of modification, but not the time of change.
        times = status.st_mtime_ns, status.st_ctime_ns
        if not is_whole or status.st_size != self.size or times != self._times:
            raise SourceError(
                f"{self.label}: the file changed while it was being read.",
                "Wait until whatever writes it has finished, then try again.",
            )

    def _open(self) -> _Opened:
        opened = _Opened(self.path)
        if _holders and self.size > _WORTH_HOLDING:
            if len(_held) >= _MOST_HELD:
                _held.clear()
            _held[self] = opened
        return opened
