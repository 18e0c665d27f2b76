"""Work in progress lies in a hidden folder that its process keeps locked, so litter can be told."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

PARTIAL = ".weightferry-partial-"


def try_lock(descriptor: int) -> bool:
    """False only if another process holds it. Some systems have no locks at all."""
    try:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except (ImportError, OSError):
        pass
    return True


@contextmanager
def locked(folder: str) -> Iterator[bool]:
    descriptor = None
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor is not None and try_lock(descriptor)
    finally:
        if descriptor is not None:
            os.close(descriptor)


def sweep(folder: str, older_than: float = 0) -> None:
    """Remove the partial outputs of processes that no longer run."""
    with suppress(OSError, ValueError):
        for name in [name for name in os.listdir(folder) if name.startswith(PARTIAL)]:
            path = os.path.join(folder, name)
            if not older_than or time.time() - os.path.getmtime(path) > older_than:
                with locked(path) as is_abandoned:
                    if is_abandoned:
                        shutil.rmtree(path, ignore_errors=True)
