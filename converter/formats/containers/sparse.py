"""A file in memory that stores only the pages written to it.

HDF5 lays out its structure in one, so that a full disk is met by the engine and not inside HDF5.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

from ...storage.output import OutputFile

_PAGE = 4096


class SparseImage(io.RawIOBase):
    """A file object that keeps only what is written to it, and not the gaps."""

    def __init__(self) -> None:
        self._pages: dict[int, bytearray] = {}
        self._position = self._size = 0

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self._size = self._position if size is None else size
        return self._size

    def _pieces(self, buffer: Any) -> Iterator[tuple[memoryview, memoryview]]:
        """Each part of `buffer`, with the part of a page that lies under it."""
        rest = memoryview(buffer).cast("B")
        while len(rest):
            number, start = divmod(self._position, _PAGE)
            page = memoryview(self._pages.setdefault(number, bytearray(_PAGE)))[
                start : start + len(rest)
            ]
            yield rest[: len(page)], page
            rest, self._position = rest[len(page) :], self._position + len(page)

    def readinto(self, buffer: Any) -> int:
        """A gap reads as zeros."""
        for piece, page in self._pieces(buffer):
            piece[:] = page
        return len(buffer)

    def write(self, buffer: Any) -> int:
        for piece, page in self._pieces(buffer):
            page[:] = piece
        self._size = max(self._size, self._position)
        return len(buffer)

    def copy_to(self, file: OutputFile) -> None:
        """Tensors hide whatever these pages hold in their places."""
        self._pages.setdefault((self._size - 1) // _PAGE, bytearray(_PAGE))
        for number, page in sorted(self._pages.items()):
            if number * _PAGE < self._size:
                file.position = number * _PAGE
                file.write(bytes(page[: self._size - file.position]))
