"""Stamps: what tells a file as it is now from any earlier or later state of it."""

import os
import stat
from collections.abc import Iterator
from typing import Any, TypeAlias

Stamp: TypeAlias = list[Any]  # the first entry is the size
Stamps: TypeAlias = dict[str, Stamp | None]  # by path or URL; None where no file was found


def stamp_of(path: str) -> Stamp | None:
    """None for anything but a file. The time of change cannot be set back, as mtime can."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def files_below(path: str) -> Iterator[str]:
    """Every file and link in a folder, at any depth; for anything else, the path itself."""
    if os.path.islink(path) or not os.path.isdir(path):
        yield path
        return
    for name in os.listdir(path):
        yield from files_below(os.path.join(path, name))


def present(stamps: Stamps) -> set[str]:
    """The paths at which a file was found."""
    return {path for path, stamp in stamps.items() if stamp}
