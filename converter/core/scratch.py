"""Buffers that each thread keeps."""

from __future__ import annotations

import threading

from .lazy import Array, np

_LINE = 64  # the kernel writes whole cache lines fastest
_scratch = threading.local()


def scratch(size: int, purpose: str = "block") -> Array:
    """This thread's reusable bytes. Fresh memory would cost a page fault every 4 kB."""
    buffer: Array | None = getattr(_scratch, purpose, None)
    if buffer is None or len(buffer) < size:
        setattr(_scratch, purpose, buffer := None)  # never hold the old and the new together
        buffer = np.empty(size + _LINE, "u1")
        buffer = buffer[-buffer.ctypes.data % _LINE :]
        setattr(_scratch, purpose, buffer)
    return buffer[:size]
