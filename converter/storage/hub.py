"""`hf://[OWNER/]MODEL[@REVISION][/PATH]`: fetches the weights, and each file that they ask for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..common.errors import ConverterError, SourceError, UsageError
from ..common.lazy import optional
from ..common.stamps import Stamps
from ..tensors.blobs import Blob
from .folders import DiskFolder, Folder

# A revision with a slash of its own is written with %2F, except for the hub's own refs.
_REVISION = r"(?:@(refs/(?:pr/\d+|(?:convert|heads|tags)/[\w.-]+)|[\w.%+-]+))?"
_FORMS = [
    re.compile(rf"hf://({model}){_REVISION}(?:/(.*))?", re.DOTALL)
    for model in (r"[\w.-]+/[\w.-]+", r"[\w.-]+")
]


class Address(NamedTuple):
    """A model, a revision and a path inside it."""

    model: str
    revision: str | None
    path: str


def addresses(url: str) -> list[Address]:
    """What a URL may mean, likeliest first: `gpt2/onnx` is a model, or a folder of `gpt2`."""
    matches = filter(None, (form.fullmatch(url) for form in _FORMS))
    found = [Address(m[1], m[2] and unquote(m[2]), (m[3] or "").strip("/")) for m in matches]
    if not found or ".." in url.split("/"):
        raise UsageError(f"{url}: it does not name a model.", "Write hf://OWNER/MODEL.")
    return found


@contextmanager
def _explained(url: str) -> Iterator[None]:
    try:
        yield
    except ConverterError:
        raise
    except Exception as error:  # the hub client passes on its HTTP library's own errors
        raise SourceError(
            f"{url}: cannot download it: {' '.join(str(error).split()):.900}",
            "Check the name and the connection. A private or gated model needs HF_TOKEN.",
        ) from None


class _Repository(NamedTuple):
    """One revision of one model, with the paths of its files."""

    hub: Any
    url: str
    address: Address
    files: list[str]

    def fetch(self, path: str) -> str:
        """Download a file into the hub's cache, and give its path there."""
        with _explained(self.url):
            model, revision, _ = self.address
            return str(self.hub.hf_hub_download(model, path, revision=revision))

    def names_in(self, prefix: str) -> list[str]:
        """The entries directly below a prefix."""
        below = (file.removeprefix(prefix) for file in self.files if file.startswith(prefix))
        return sorted({path.partition("/")[0] for path in below})


class HubFolder(DiskFolder):
    """A folder in the hub's cache. A file of the repository is fetched when it is asked for."""

    def __init__(
        self, repository: _Repository, prefix: str, path: str, label: str, seen: Stamps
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


class Fetched(NamedTuple):
    """Weights that have been downloaded."""

    folder: DiskFolder
    name: str  # of the weights there
    is_whole: bool  # the URL names the folder, and not the file


def locate(url: str, usual: Sequence[str], seen: Stamps) -> Fetched | str:
    """Fetch the weights, which have one of the `usual` names unless the URL names a file.

    Offline, it gives the path of what the cache holds.
    """
    meanings = addresses(url)
    hub = optional("huggingface_hub", "An hf:// source", "hub")
    with _explained(url):
        repository = _find(hub, url, meanings)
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
    home, name = os.path.split(repository.fetch(weights))
    label = os.path.dirname(url) if named else url.rstrip("/")
    return Fetched(HubFolder(repository, prefix, home, label, seen), name, not named)


def _find(hub: Any, url: str, meanings: list[Address]) -> _Repository | str:
    """The first meaning that the hub knows; offline, the path of one that its cache holds."""
    errors = []
    for address in meanings:
        try:
            files = hub.HfApi().list_repo_files(address.model, revision=address.revision)
            return _Repository(hub, url, address, list(files))
        except Exception as error:
            errors.append(error)
    for model, revision, path in meanings:
        try:
            cached = hub.snapshot_download(
                model, revision=revision, local_files_only=True, allow_patterns=[]
            )
            return os.path.join(cached, path)
        except Exception as error:
            errors.append(error)
    raise errors[0]
