"""An output file that several threads write into, each at its own offsets."""

from __future__ import annotations

import os

from ..common import system
from ..tensors import kernel

_WRITE = 1 << 17  # larger writes take larger pages of cache, which are slower to come by


class Sink:
    """One thread's own descriptor of the file."""

    def __init__(self, path: str) -> None:
        self._descriptor = system.open_to_write(path)

    def __enter__(self) -> Sink:
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self._descriptor)

    def reserve(self, size: int) -> None:
        """Claim the room for the whole file."""
        system.reserve(self._descriptor, size)

    def write(self, offset: int, data: memoryview) -> None:
        """All of `data`, at `offset`."""
        if len(data):  # pieces that end on round offsets fill whole pages of the cache
            kernel.write(self._descriptor, offset, data, _WRITE)
