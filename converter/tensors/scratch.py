"""Buffers that each thread keeps."""

import threading

from ..common.system import fresh_pages

_scratch = threading.local()


def scratch(size: int, purpose: str = "block") -> memoryview:
    """This thread's reusable bytes. They start on a page, which suits the kernel's whole lines."""
    buffer: memoryview | None = getattr(_scratch, purpose, None)
    if buffer is None or len(buffer) < size:
        buffer = None  # never hold the old and the new together
        setattr(_scratch, purpose, None)
        try:  # a transposition runs across all of a large one
            buffer = fresh_pages(max(size, 1 << 20), wants_huge=size > 16 << 20)
        except OSError:
            raise MemoryError from None
        setattr(_scratch, purpose, buffer)
    return buffer[:size]
