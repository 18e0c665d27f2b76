"""Runs tasks on a few threads. The kernel, checksums and file I/O all release the GIL."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable

from ..core.lazy import Array, np

_MOST_THREADS = 4  # each holds one block, and a disk is saturated by then
_scratch = threading.local()


def scratch(size: int, purpose: str = "block") -> Array:
    """This thread's reusable bytes. Fresh memory would cost a page fault every 4 kB."""
    buffer: Array | None = getattr(_scratch, purpose, None)
    if buffer is None or len(buffer) < size:
        buffer = np.empty(size, "u1")
        setattr(_scratch, purpose, buffer)
    return buffer[:size]


def run_all(tasks: Iterable[Callable[[], object]]) -> None:
    """Raises the first error, or Ctrl-C, once every thread has put down its work."""
    pending, lock = iter(tasks), threading.Lock()
    errors: list[BaseException] = []
    finished = threading.Semaphore(0)

    def work() -> None:
        try:
            while not errors:
                with lock:
                    task = next(pending, None)
                if task is None:
                    return
                task()
        except BaseException as error:
            errors.append(error)
        finally:
            finished.release()

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = [
        threading.Thread(target=work, daemon=True)
        for _ in range(min(_MOST_THREADS, max(2, cores or 1)))
    ]
    try:
        for thread in threads:
            thread.start()
        for _ in threads:
            finished.acquire()  # an interrupted join() would mark a live thread as ended
    except BaseException as interruption:
        errors.insert(0, interruption)
    for thread in threads:
        if thread.ident is not None:
            thread.join()
    if errors:
        raise errors[0]
