"""`hf://[OWNER/]MODEL[@REVISION][/PATH]`: fetches the weights, and each file that they ask for."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..common.errors import SourceError
from ..common.stamps import Stamps
from ..tensors.blobs import Blob, Bytes
from ..tensors.files import File
from .folders import DiskFolder, Folder
from .repository import Repository, find
from .shards import Parts, Shard

_SMALL_FILE = 64 << 20  # a tokenizer is smaller


class HubFolder(DiskFolder):
    """A folder in the hub's cache. A file of the repository is fetched when it is asked for."""

    def __init__(
        self, repository: Repository, prefix: str, path: str, label: str, seen: Stamps
    ) -> None:
        super().__init__(path, label, seen)
        self._repository, self._prefix = repository, prefix

    def names(self) -> list[str]:
        return self._repository.names_in(self._prefix)

    def child(self, name: str) -> Blob | Folder | None:
        repository, inner = self._repository, self._prefix + name
        if inner in repository.files:
            repository.fetch(inner)
        elif repository.names_in(f"{inner}/"):
            path, label = os.path.join(self.path, name), os.path.join(self.label, name)
            return HubFolder(repository, f"{inner}/", path, label, self._seen)
        return super().child(name)

    def above(self, name: str) -> Folder | None:
        if not f"/{self._prefix}".endswith(f"/{name}/"):
            return None
        path, label = os.path.dirname(self.path), os.path.dirname(self.label)
        return HubFolder(self._repository, self._prefix[: -len(name) - 1], path, label, self._seen)


class _StreamedFiles:
    """A repository's files, none of which stays on this machine. Small ones are kept in memory."""

    def __init__(self, repository: Repository, holds_weights: Callable[[str], bool]) -> None:
        self.repository, self._holds_weights = repository, holds_weights
        self._sizes, self._parts = repository.sizes(), Parts(repository)
        self._blobs: dict[str, Blob] = {}

    def get(self, path: str, label: str) -> Blob | None:
        """Return the same blob each time."""
        if path in self._sizes and path not in self._blobs:
            self._blobs[path] = self._blob(path, label)
        return self._blobs.get(path)

    def _blob(self, path: str, label: str) -> Blob:
        if cached := self.repository.cached(path):
            return File(cached, label)
        if self._holds_weights(path) or self._sizes[path] > _SMALL_FILE:
            return Shard(self._parts, path, self._sizes[path], label)
        with tempfile.TemporaryDirectory(prefix="weightferry-") as folder:
            return Bytes(Path(self.repository.download(path, folder)).read_bytes(), label)


class _StreamedFolder(Folder):
    """A folder of a repository, for --stream."""

    def __init__(self, files: _StreamedFiles, prefix: str, label: str) -> None:
        self._files, self._prefix, self.label = files, prefix, label

    def names(self) -> list[str]:
        return self._files.repository.names_in(self._prefix)

    def child(self, name: str) -> Blob | Folder | None:
        inner, label = self._prefix + name, os.path.join(self.label, name)
        if blob := self._files.get(inner, label):
            return blob
        is_folder = self._files.repository.names_in(f"{inner}/")
        return _StreamedFolder(self._files, f"{inner}/", label) if is_folder else None

    def above(self, name: str) -> Folder | None:
        if not f"/{self._prefix}".endswith(f"/{name}/"):
            return None
        prefix = self._prefix[: -len(name) - 1]
        return _StreamedFolder(self._files, prefix, os.path.dirname(self.label))


class Fetched(NamedTuple):
    """Weights that can be read."""

    folder: Folder
    name: str  # of the weights there
    is_whole: bool  # the URL names the folder, and not the file
    is_from_cache: bool


def locate(
    url: str, usual: Sequence[str], seen: Stamps, streamed: Callable[[str], bool] | None = None
) -> Fetched | str:
    """Fetch the weights, which have one of the `usual` names unless the URL names a file.

    In the client's offline mode, it may give the path of what another program has cached.
    With `streamed`, nothing goes into the hub's cache, and the files that it picks come as shards.
    """
    repository = find(url)
    if isinstance(repository, str):
        return repository
    path, files = repository.address.path, repository.files
    named = next((path + end for end in ("", ".index", ".index.json") if path + end in files), "")
    prefix = f"{os.path.dirname(named) if named else path}/".lstrip("/")
    weights = named or next((prefix + name for name in usual if prefix + name in files), "")
    if not weights:
        raise SourceError(
            f"{url}: it holds no weights under a usual name.",
            f"Name the file: hf://{repository.address.model}/FILE. It holds: "
            f"{', '.join(files[:20])}",
        )
    name = os.path.basename(weights)
    below = os.path.dirname(weights.removeprefix(prefix))
    label = os.path.dirname(url) if named else f"{url.rstrip('/')}/{below}".rstrip("/")
    folder: Folder
    if streamed and not repository.is_from_cache:
        files_there = _StreamedFiles(repository, streamed)
        folder = _StreamedFolder(files_there, weights.removesuffix(name), label)
    else:
        repository.remember(fetched := repository.fetch(weights), weights)
        home = os.path.dirname(fetched)
        folder = HubFolder(repository, weights.removesuffix(name), home, label, seen)
    return Fetched(folder, name, not named, repository.is_from_cache)
