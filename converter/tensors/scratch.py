"""Buffers that each thread keeps."""

from __future__ import annotations

import mmap
import threading
from contextlib import suppress

_scratch = threading.local()


def scratch(size: int, purpose: str = "block") -> memoryview:
    """This thread's reusable bytes. They start on a page, which suits the kernel's whole lines."""
    buffer: memoryview | None = getattr(_scratch, purpose, None)
    if buffer is None or len(buffer) < size:
        buffer = None  # never hold the old and the new together
        setattr(_scratch, purpose, None)
        private = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
        try:
            pages = mmap.mmap(-1, max(size, 1 << 20), **private)
        except OSError:
            raise MemoryError from None
        if size > 16 << 20:  # a transposition runs across all of it
            with suppress(AttributeError, OSError):
                pages.madvise(mmap.MADV_HUGEPAGE)
        buffer = memoryview(pages)
        setattr(_scratch, purpose, buffer)
    return buffer[:size]
