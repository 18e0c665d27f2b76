"""A file of this machine as a blob."""

import os

from ..common import system
from ..common.errors import SourceError
from ..common.stamps import Stamp
from . import kernel
from .blobs import Blob

_SMALL_READ = 1 << 12  # up to here, a system call costs more than the bytes do
_PAGE = 1 << 14


class File(Blob):
    """Opened for each read, since a save may hold more files than a process can keep open."""

    __slots__ = ("_page", "_times", "label", "path", "size")

    def __init__(self, path: str, label: str, stamp: Stamp | None = None) -> None:
        """A `stamp` that has just been taken of an absolute path spares a second look at it."""
        if stamp is None:
            path, status = os.path.abspath(path), os.stat(path)
            stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        self.path, self.label = path, label
        self.size, self._times = stamp[0], (stamp[1], stamp[2])
        self._page = 0, memoryview(b"")  # the offset and the bytes that small reads last needed

    @property
    def on_disk(self) -> tuple[str, int]:
        return self.path, 0

    def read_into(self, offset: int, out: memoryview) -> None:
        if len(out) > _SMALL_READ or self.size <= 4 * _PAGE:
            self.gather(offset, 0, len(out), out)
            return
        start, page = self._page
        if not start <= offset <= start + len(page) - len(out):
            start, page = offset, memoryview(bytearray(min(_PAGE, self.size - offset)))
            self.gather(start, 0, len(page), page)
            self._page = start, page
        out[:] = page[offset - start :][: len(out)]

    def gather(self, offset: int, stride: int, run: int, out: memoryview) -> None:
        try:
            descriptor = system.open_to_read(self.path)
            try:
                is_whole = not run or kernel.gather(descriptor, offset, stride, run, out)
                status = os.fstat(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise SourceError(f"{self.label}: cannot read it: {error.strerror}.") from None
        # A copy may keep the size and the time of modification, but not the time of change.
        times = status.st_mtime_ns, status.st_ctime_ns
        if not is_whole or status.st_size != self.size or times != self._times:
            raise SourceError(
                f"{self.label}: the file changed while it was being read.",
                "Wait until whatever writes it has finished, then try again.",
            )
