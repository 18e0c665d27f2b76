"""Folders on disk and inside archives, behind one interface that no path can leave."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TypeAlias

from ..common import limits
from ..common.errors import SourceError
from ..common.stamps import Stamps, stamp_of
from ..tensors.blobs import Blob
from ..tensors.files import File
from . import listings

MadeFile: TypeAlias = Callable[[], Blob | None] | None  # None: there is no such file

_PLAIN_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*){0,3}")  # nearly all are, and need no checks


def levels(path: str, label: str) -> list[str]:
    """The levels of a relative path that a file gave us."""
    if _PLAIN_NAME.fullmatch(path):
        return path.split("/")
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts or "\0" in path or re.match(r"[/\\]|[A-Za-z]:[/\\]", path):
        raise SourceError(
            f"{label}: it names the path '{path}', which lies outside its folder.",
            "No real checkpoint does this. Do not trust the file.",
        )
    limits.NESTING.check(label, len(parts))
    return parts


class Folder:
    """A kind of folder fills in `names` and `child`."""

    label: str

    def names(self) -> list[str]:
        """Of its entries, sorted."""
        raise NotImplementedError

    def child(self, name: str) -> Blob | Folder | None:
        """The entry of this name, if there is one."""
        raise NotImplementedError

    def above(self, name: str) -> Folder | None:
        """Return the folder that holds it, if its own name is `name` and that can be reached."""
        return None

    def hidden_names(self) -> Sequence[str]:
        """Those of its names that start with a dot."""
        return [name for name in self.names() if name.startswith(".")]

    def get(self, path: str) -> Blob | Folder | None:
        """What lies at a relative path, if anything."""
        found: Blob | Folder | None = self
        for name in levels(path, self.label or "."):
            found = found.child(name) if isinstance(found, Folder) else None
        return found

    def file(self, path: str) -> Blob | None:
        """As `get`, but only a file."""
        found = self.get(path)
        return found if isinstance(found, Blob) else None

    def need(self, path: str, named_by: str) -> Blob:
        """As `file`, but raises if the file that `named_by` refers to is missing."""
        blob = self.file(path)
        if blob is None:
            raise SourceError(
                f"{named_by}: its part '{path}' is missing.",
                "The checkpoint is incomplete. Put all of its files in one folder.",
            )
        return blob


class DiskFolder(Folder):
    """A folder of this machine."""

    def __init__(self, path: str, label: str, seen: Stamps) -> None:
        """`seen` collects every file that is asked for, found or not."""
        self.path, self.label, self._seen = os.path.abspath(path), label, seen

    def names(self) -> list[str]:
        return sorted(os.listdir(self.path))

    def hidden_names(self) -> Sequence[str]:
        return listings.names_in(self.path, ["."])

    def child(self, name: str) -> Blob | Folder | None:
        return self._at(os.path.join(self.path, name), os.path.join(self.label, name))

    def above(self, name: str) -> Folder | None:
        path, entry = os.path.split(self.path)
        return DiskFolder(path, os.path.dirname(self.label), self._seen) if entry == name else None

    def get(self, path: str) -> Blob | Folder | None:
        """With one look, not one for each level."""
        if "/" not in path or not self.label or not _PLAIN_NAME.fullmatch(path):
            return super().get(path)
        below = os.sep + path.replace("/", os.sep)
        return self._at(self.path.rstrip(os.sep) + below, self.label.rstrip("/") + below)

    def _at(self, path: str, label: str) -> Blob | Folder | None:
        stamp = stamp_of(path)
        self._seen.setdefault(path, stamp)
        if stamp:
            return File(path, label, stamp)
        return DiskFolder(path, label, self._seen) if os.path.isdir(path) else None


class ListedFolder(Folder):
    """The members of an archive."""

    def __init__(self, label: str) -> None:
        self.label = label
        self._children: dict[str, Blob | ListedFolder] = {}
        self._folders: dict[str, ListedFolder] = {}  # by paths that have been checked
        self.paths: dict[str, Blob] = {}  # as they were added, in the archive's order

    def add(self, path: str, blob: Blob) -> None:
        """Add a member, with the folders above it."""
        above, slash, name = path.rpartition("/")
        folder = self._folders.get(above + slash) if name.isalnum() else None
        if folder is None:
            *parents, last = levels(path, self.label) or [""]
            folder = self._made(parents)
            if parents and name.isalnum():
                self._folders[above + slash] = folder
            name = last
        if isinstance(folder._children.get(name), ListedFolder):
            self._folders.clear()  # a file takes a folder's place
        folder._children[name] = self.paths[path] = blob

    def _made(self, parents: list[str]) -> ListedFolder:
        folder = self
        for parent in parents:
            child = folder._children.get(parent)
            if not isinstance(child, ListedFolder):
                child = folder._children[parent] = ListedFolder(f"{folder.label}/{parent}")
            folder = child
        return folder

    def names(self) -> list[str]:
        return sorted(n for n in self._children if n != "__MACOSX" and not n.startswith("._"))

    def child(self, name: str) -> Blob | Folder | None:
        return self._children.get(name)


class Overlaid(Folder):
    """A folder in which some files are made when they are asked for, and some are hidden."""

    def __init__(self, below: Folder | None, files: Mapping[str, MadeFile]) -> None:
        self._below = below or ListedFolder("")
        self.label = self._below.label
        self._files = {name: make and cache(make) for name, make in files.items()}

    def names(self) -> list[str]:
        return sorted(n for n in {*self._below.names(), *self._files} if self._files.get(n, True))

    def child(self, name: str) -> Blob | Folder | None:
        if name not in self._files:
            return self._below.child(name)
        make = self._files[name]
        return make() if make else None
