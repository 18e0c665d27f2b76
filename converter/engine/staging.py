"""An output appears whole or not at all: it is built in a hidden folder, then moved into place."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress

from ..core.errors import OutputError
from ..core.locks import PARTIAL, locked, sweep
from ..core.output import Output
from .destination import Destination
from .streaming import Progress, Streamer

_ABANDONED_AFTER = 3600  # seconds; a lock may not show on another machine
INDEXES = (".index", ".index.json", "pickled_data", "snapshot_done")  # these make a set readable


@contextmanager
def staged(
    destination: Destination, sources: Collection[str], total: int, progress: Progress | None = None
) -> Iterator[Output]:
    merges = destination.is_folder and os.path.isdir(destination.location)
    home = destination.location if merges else destination.parent
    created: list[str] = []
    stage = os.path.join(home, PARTIAL + os.urandom(6).hex())
    lock = ExitStack()
    try:
        try:
            _make_folders(home, created)
            sweep(home, _ABANDONED_AFTER)
            os.mkdir(stage)
            lock.enter_context(locked(stage))
            os.mkdir(new := os.path.join(stage, "new"))
            if destination.is_folder:
                os.mkdir(os.path.join(new, destination.entry))
            output = Output(new, destination.name, Streamer(total, progress).flush)
            yield output
            output.flush()
            made = os.path.join(new, destination.entry) if merges else new
            if destination.fsync:
                _sync(made, deep=True)
            destination.written = _publish(destination, made, home, stage, output.optional, sources)
            if destination.fsync:
                _sync(home, deep=False)
            created.clear()
        finally:
            shutil.rmtree(stage, ignore_errors=True)
            lock.close()
            for folder in reversed(created):
                with suppress(OSError):
                    os.rmdir(folder)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        raise OutputError(
            f"{destination.path}: cannot write it: {error.strerror or error}.",
            f"It needs about {total:,} bytes of disk space. Free some, or write elsewhere."
            if is_full
            else "Check the path and its permissions.",
        ) from None


def write_text(path: str, text: str, force: bool) -> None:
    """A small file of text, whole or not at all."""
    if os.path.lexists(path) and not force:
        raise OutputError(f"{path}: it already exists.", "Pass --force to replace it.")
    folder = os.path.dirname(os.path.abspath(path))
    partial = os.path.join(folder, PARTIAL + os.urandom(6).hex())
    try:
        os.makedirs(folder, exist_ok=True)
        with open(partial, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.write(text)
        os.replace(partial, path)
    except OSError as error:
        raise OutputError(f"{path}: cannot write it: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            os.unlink(partial)


def _sync(folder: str, deep: bool) -> None:
    below = os.walk(folder) if deep else ()
    for path in [
        *(os.path.join(p, n) for p, folders, files in below for n in files + folders),
        folder,
    ]:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _make_folders(folder: str, created: list[str]) -> None:
    if not os.path.lexists(folder):
        _make_folders(os.path.dirname(folder), created)
        with suppress(FileExistsError):
            os.mkdir(folder)
            created.append(folder)


def _publish(
    destination: Destination,
    made: str,
    home: str,
    stage: str,
    optional: set[str],
    sources: Collection[str],
) -> list[str]:
    names = [
        name
        for name in sorted(os.listdir(made), key=lambda name: name.endswith(INDEXES))
        if name not in optional or not os.path.lexists(os.path.join(home, name))
    ]
    moves = [(os.path.join(made, name), os.path.join(home, name)) for name in names]
    old = {*destination.replaced(), *(path for _, path in moves if os.path.lexists(path))}
    destination.protect(sources, list(old))
    if old and not destination.force:
        raise destination.exists(min(old))
    is_one_file = len(moves) == 1 and old <= {moves[0][1]} and os.path.isfile(moves[0][0])
    if not is_one_file:  # old indexes leave first and new ones come last, so no mixture opens
        leaving = sorted(old, key=lambda path: not path.endswith(INDEXES))
        moves[:0] = [(path, os.path.join(stage, f"old-{at}")) for at, path in enumerate(leaving)]
    done = []
    try:
        for source, target in moves:
            done.append((target, source))
            os.replace(source, target)
    except BaseException:
        for source, target in reversed(done) if not is_one_file else ():
            if not os.path.lexists(target):
                with suppress(OSError):
                    os.replace(source, target)
        raise
    return [os.path.join(home, name) for name in names if name not in optional]
