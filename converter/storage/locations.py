"""Paths and URLs alike: joining, listing, and stamps that change when a file does."""

import glob
import os
import posixpath

from ..common.names import is_url
from ..common.stamps import Stamp, stamp_of
from ..common.system import with_slashes
from . import remote


def normal(path: str) -> str:
    """One spelling for each place."""
    return path.rstrip("/") if is_url(path) else with_slashes(os.path.abspath(path))


def join(base: str, path: str) -> str:
    """`path` from `base`, unless it is absolute or a URL."""
    if is_url(path) or os.path.isabs(path := os.path.expanduser(path)):
        return path
    return posixpath.join(base, path) if is_url(base) else os.path.join(base, path)


def located(home: str, path: str) -> str:
    """A path from a manifest. One that was written on Windows has backslashes."""
    return join(home, path if os.path.lexists(join(home, path)) else path.replace("\\", "/"))


def relative(path: str, base: str) -> str:
    """The way from `base` to `path`."""
    return posixpath.relpath(_rooted(path), _rooted(base))


def _rooted(place: str) -> str:
    """An absolute path, in which a URL's scheme is the first folder."""
    return "/" + normal(place).replace("://", "/").lstrip("/")


def is_inside(path: str, folder: str) -> bool:
    """Whether `path` lies below `folder`."""
    return normal(path).startswith(normal(folder).rstrip("/") + "/")


def entries(folder: str) -> dict[str, bool]:
    """Whether each entry is a folder. Empty for what is no folder."""
    if is_url(folder):
        found = remote.listing(*remote.filesystem(folder), folder)
        return {name: entry["type"] == "directory" for name, entry in found.items()}
    try:
        with os.scandir(folder or ".") as listing:
            return {entry.name: entry.is_dir() for entry in listing}
    except (OSError, ValueError):
        return {}


def expand(pattern: str) -> list[str]:
    """What a glob matches."""
    if not is_url(pattern):
        return [with_slashes(hit) for hit in glob.glob(pattern, recursive=True)]

    system, path = remote.filesystem(pattern)
    system.invalidate_cache()
    scheme = pattern.partition("://")[0]
    return [f"{scheme}://{hit}" for hit in remote.retried(pattern, lambda: system.glob(path))]


def stamp(path: str) -> Stamp | None:
    """None for anything but a file."""
    if not is_url(path):
        return stamp_of(path)

    entry = remote.info(*remote.filesystem(path), path)
    return remote.version(entry) if entry and entry["type"] != "directory" else None


def stamps(path: str) -> dict[str, Stamp]:
    """Of a file, or of every file below a folder. Empty if it does not exist."""
    if is_url(path):
        system, filesystem = remote.filesystem(path)
        if (entry := remote.info(system, filesystem, path)) is None:
            return {}
        if entry["type"] != "directory":
            return {path: remote.version(entry)}
        found = remote.retried(path, lambda: system.find(filesystem, detail=True))
        return {
            path.rstrip("/") + name[len(filesystem) :]: remote.version(e)
            for name, e in found.items()
        }
    if own_stamp := stamp_of(path):
        return {path: own_stamp}
    if not os.path.isdir(path):
        return {}
    files = (os.path.join(parent, name) for parent, _, names in os.walk(path) for name in names)
    return {file: found for file in files if (found := stamp_of(file))}
