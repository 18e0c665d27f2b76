"""Work in progress lies in a hidden folder that its process keeps locked, so litter can be told."""

import errno
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..common import system
from ..common.lazy import hashlib

PARTIAL = ".weightferry-partial-"
_MARKER = f"{PARTIAL}turn"  # an empty file: a folder takes a block of the disk, and is far slower
_RESUMABLE = f"{PARTIAL}stream-"
_RESUMABLE_FOR = 7 * 24 * 3600  # seconds
_ATTEMPTS = 5


@contextmanager
def locked(folder: str) -> Iterator[int | None]:
    """The descriptor that holds the lock, or None if it cannot be had."""
    descriptor = None
    with suppress(OSError):
        descriptor = system.lock_folder(folder)
    try:
        yield descriptor
    finally:
        if descriptor is not None:
            os.close(descriptor)


@contextmanager
def hidden_folder(home: str) -> Iterator[str]:
    """Make a locked and empty folder in `home`, and afterwards remove it with all that it holds."""
    for _ in range(_ATTEMPTS):
        folder = os.path.join(home, PARTIAL + os.urandom(6).hex())
        try:
            os.mkdir(folder)
            with locked(folder) as held:
                # A sweep may have come between making it and locking it.
                if held is not None and system.still_locks(held, folder):
                    yield folder
                    return
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    raise OSError(errno.ENOLCK, "no folder could be locked there")


@contextmanager
def resumable_folder(home: str, entry: str, stays_after: tuple[type, ...]) -> Iterator[str]:
    """As `hidden_folder`, but the same for each run that writes `entry`, and perhaps not empty."""
    folder = os.path.join(home, _RESUMABLE + hashlib.sha256(os.fsencode(entry)).hexdigest()[:12])
    os.makedirs(folder, exist_ok=True)
    with locked(folder) as held:
        if held is None or not system.still_locks(held, folder):
            raise FileExistsError(errno.EEXIST, f"{folder} is in use")
        os.utime(folder)
        stays = False
        try:
            yield folder
        except BaseException as error:
            stays = isinstance(error, stays_after)
            raise
        finally:
            if not stays:
                shutil.rmtree(folder, ignore_errors=True)


def sweep(folder: str, older_than: float = 0) -> None:
    """Remove the partial outputs of processes that no longer run."""
    with suppress(OSError, ValueError):
        for name in [name for name in os.listdir(folder) if name.startswith(PARTIAL)]:
            path = os.path.join(folder, name)
            age = _RESUMABLE_FOR if name.startswith(_RESUMABLE) else older_than
            if not age or time.time() - os.path.getmtime(path) > age:
                with locked(path) as held:
                    if held is not None and name == _MARKER:
                        os.unlink(path)
                    elif held is not None:
                        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def exclusively(folder: str) -> Iterator[None]:
    """One process at a time moves its output into a folder. Where there are no locks, any may."""
    marker = os.path.join(folder, _MARKER)
    deadline = time.monotonic() + 60
    while True:
        with suppress(FileExistsError):
            os.close(os.open(marker, os.O_CREAT | os.O_EXCL, 0o666))
        with locked(marker) as descriptor:
            # A holder removes its marker as it leaves.
            if descriptor is not None and system.still_locks(descriptor, marker):
                try:
                    yield
                finally:
                    with suppress(OSError):
                        os.unlink(marker)
                return
        if time.monotonic() > deadline:
            raise FileExistsError(errno.EEXIST, f"{marker} stays locked")
        time.sleep(0.002)
