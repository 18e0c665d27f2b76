"""Work in progress lies in a hidden folder that its process keeps locked, so litter can be told."""

from __future__ import annotations

import errno
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

PARTIAL = ".weightferry-partial-"


def try_lock(descriptor: int) -> bool:
    """False only if another process holds it. Some systems have no locks at all."""
    try:
        import fcntl  # noqa: PLC0415 - POSIX only

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except (ImportError, OSError):
        pass
    return True


@contextmanager
def locked(folder: str) -> Iterator[int | None]:
    """The descriptor that holds the lock, or None if it cannot be had."""
    descriptor = None
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor if descriptor is not None and try_lock(descriptor) else None
    finally:
        if descriptor is not None:
            os.close(descriptor)


def sweep(folder: str, older_than: float = 0) -> None:
    """Remove the partial outputs of processes that no longer run."""
    with suppress(OSError, ValueError):
        for name in [name for name in os.listdir(folder) if name.startswith(PARTIAL)]:
            path = os.path.join(folder, name)
            if not older_than or time.time() - os.path.getmtime(path) > older_than:
                with locked(path) as held:
                    if held is not None:
                        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def exclusively(folder: str) -> Iterator[None]:
    """One process at a time moves its output into a folder. Where there are no locks, any may."""
    marker = os.path.join(folder, f"{PARTIAL}lock")
    deadline = time.monotonic() + 60
    while True:
        with suppress(FileExistsError):
            os.mkdir(marker)
        with locked(marker) as descriptor:
            if os.name == "nt" or (descriptor is not None and _is_at(descriptor, marker)):
                try:
                    yield
                finally:
                    with suppress(OSError):
                        os.rmdir(marker)
                return
        if time.monotonic() > deadline:
            raise FileExistsError(errno.EEXIST, f"{marker} stays locked")
        time.sleep(0.002)


def _is_at(descriptor: int, path: str) -> bool:
    """A holder removes its marker as it leaves, so a lock may be won on one that is gone."""
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    return False
