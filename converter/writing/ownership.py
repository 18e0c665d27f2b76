"""The one rule on what may be written, for conversions, batches, reports and the service.

All that an output may write is known beforehand, as its footprint. No footprint may meet an input
or another footprint, whatever the flags. What already lies in it goes only if `Rights` allow.
"""

from __future__ import annotations

import filecmp
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from ..common.errors import OutputError
from ..common.names import is_url
from ..common.stamps import Stamp, files_below, stamp_of
from ..common.system import with_slashes
from ..formats.file_names import whole_of


class Footprint(NamedTuple):
    """The entries of one folder that an output may write or remove, with all below them."""

    label: str
    folder: str
    names: tuple[str, ...]
    sets: tuple[str, ...] = ()  # each stands for a file, its shards, its index and its data

    @classmethod
    def of_file(cls, path: str, label: str) -> Footprint:
        """Return the footprint of an output that is one file."""
        folder, name = os.path.split(os.path.realpath(as_path(path)))
        return cls(label, folder, (name,))

    def covers(self, name: str) -> bool:
        """Return whether an entry of the footprint's folder belongs to the output."""
        return name in self.names or name in self.sets or whole_of(name) in self.sets


class Rights(NamedTuple):
    """What an output may replace. By default, nothing."""

    force: bool = False
    written_earlier: Mapping[str, Stamp | None] = {}  # by an earlier run, as it left them
    may_repeat: bool = False  # a file of doubtful origin may be replaced by the very same bytes
    may_enter: bool = False  # a folder may already hold other things

    def allow(self, path: str) -> bool:
        """Return whether a file, or a folder with all in it, may be replaced."""
        return self.force or all(map(self._is_own, files_below(path)))

    def _is_own(self, file: str) -> bool:
        stamp = self.written_earlier.get(with_slashes(file))
        return stamp is not None and stamp == stamp_of(file)

    def allow_instead(self, path: str, new: str) -> bool:
        """Return whether `path` may give way to the staged file or folder `new`."""
        if self.allow(path):
            return True
        return self.may_repeat and all(
            self._is_own(file) or _have_same_bytes(file, new + file[len(path) :])
            for file in files_below(path)
        )


def _have_same_bytes(first: str, second: str) -> bool:
    return (
        os.path.isfile(first)
        and os.path.isfile(second)
        and filecmp.cmp(first, second, shallow=False)
    )


def already_exists(path: str) -> OutputError:
    """Return the error for something that only --force may replace."""
    return OutputError(
        f"{path}: it already exists.", "Pass --force to replace it, or pick another name."
    )


def is_a_source(label: str) -> OutputError:
    """Return the error for something that nothing may replace."""
    return OutputError(
        f"{label}: it is the source, or holds it. A source is never changed.",
        "Pick another name for the output.",
    )


def as_path(path: str) -> str:
    """Return an absolute path, or for a URL a made-up one that compares as the URL does."""
    path = path.removeprefix("file://")
    return os.path.abspath("/" + path.replace("://", ":/") if is_url(path) else path)


def clashes(outputs: Sequence[Footprint], inputs: Iterable[str]) -> list[str]:
    """Return a line for each footprint that meets another, or an input."""
    real = cache(os.path.realpath)
    index: dict[tuple[str, str], list[Footprint]] = {}
    for output in outputs:
        for whole in {whole_of(name) for name in (*output.names, *output.sets)}:
            index.setdefault((real(output.folder), whole), []).append(output)

    def covering(path: str) -> Iterator[Footprint]:
        folder, name = os.path.split(path)
        folder = real(folder)
        while name:
            yield from (
                output for output in index.get((folder, whole_of(name)), ()) if output.covers(name)
            )
            folder, name = os.path.split(folder)

    found: dict[object, str] = {}
    for output in outputs:
        for name in (*output.sets, *output.names):
            for other in covering(os.path.join(output.folder, name)):
                if other is not output:
                    both = frozenset((output, other))
                    found.setdefault(both, f"{output.label} and {other.label} overlap")
    for path in inputs:
        named = as_path(path)
        for spelling in (named, real(named)) if os.path.islink(named) else (named,):
            for output in covering(spelling):
                problem = f"{output.label} would replace {path}, and a source is never changed"
                found.setdefault(output, problem)
    return list(found.values())


def refuse_sources(label: str, paths: Iterable[str], sources: Iterable[str]) -> None:
    """Raise if an existing path is a source or directly holds one, under any of its links."""
    paths = list(paths)
    doomed = {_inode(path) for path in paths} - {None}
    files = set(sources) if doomed else set()
    if any(map(os.path.isdir, paths)):
        files |= set(map(os.path.dirname, files))
    if any(_inode(path) in doomed for path in files):
        raise is_a_source(label)


def _inode(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
