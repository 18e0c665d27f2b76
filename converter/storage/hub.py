"""`hf://[OWNER/]MODEL[@REVISION][/PATH]`: fetches the weights, and each file that they ask for."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..common.errors import ConverterError, SourceError, UsageError
from ..common.lazy import optional
from ..common.stamps import Stamps
from ..tensors.blobs import Blob
from .folders import DiskFolder, Folder
from .stalling import Watch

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


def _listing_path(home: Path, commit: str) -> Path:
    return home / ".weightferry" / f"{commit}.json"


class _Repository(NamedTuple):
    """One commit of one model, with the paths of its files."""

    hub: Any
    url: str
    address: Address
    commit: str
    files: list[str]
    is_from_cache: bool = False  # the hub cannot be reached

    def fetch(self, path: str) -> str:
        """Download a file into the hub's cache, and give its path there."""
        with _explained(self.url):
            download = partial(
                self.hub.hf_hub_download, self.address.model, path, revision=self.commit
            )
            return str(download(local_files_only=True) if self.is_from_cache else download())

    def remember(self, fetched: str, path: str) -> None:
        """Note in the cache what the revision and the listing are, for a time with no connection.

        The client notes a revision only if a download names that, and ours name the commit.
        """
        home = Path(fetched).parents[path.count("/") + 2]
        notes = {_listing_path(home, self.commit): json.dumps(self.files)}
        if self.address.revision != self.commit:
            notes[home / "refs" / (self.address.revision or "main")] = self.commit
        with suppress(OSError):  # a cache may be read-only
            for note, text in notes.items():
                if not note.exists() or note.read_text() != text:
                    note.parent.mkdir(parents=True, exist_ok=True)
                    note.write_text(text)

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

    def above(self, name: str) -> Folder | None:
        if not f"/{self._prefix}".endswith(f"/{name}/"):
            return None
        path, label = os.path.dirname(self.path), os.path.dirname(self.label)
        return HubFolder(self._repository, self._prefix[: -len(name) - 1], path, label, self._seen)


class Fetched(NamedTuple):
    """Weights that have been downloaded."""

    folder: DiskFolder
    name: str  # of the weights there
    is_whole: bool  # the URL names the folder, and not the file
    is_from_cache: bool


def locate(url: str, usual: Sequence[str], seen: Stamps) -> Fetched | str:
    """Fetch the weights, which have one of the `usual` names unless the URL names a file.

    In the client's offline mode, it may give the path of what another program has cached.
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
    home, name = os.path.split(fetched := repository.fetch(weights))
    repository.remember(fetched, weights)
    below = os.path.dirname(weights.removeprefix(prefix))
    label = os.path.dirname(url) if named else f"{url.rstrip('/')}/{below}".rstrip("/")
    folder = HubFolder(repository, weights.removesuffix(name), home, label, seen)
    return Fetched(folder, name, not named, repository.is_from_cache)


def _find(hub: Any, url: str, meanings: list[Address]) -> _Repository | str:
    """Return the first meaning that the hub knows, or the cache's if the hub cannot be reached."""
    errors = []
    for address in meanings:
        try:
            return Watch().run(partial(_listed, hub, url, address))
        except Exception as error:
            errors.append(error)
            status = getattr(getattr(error, "response", None), "status_code", None)
            if status is None:
                return _cached(hub, url, meanings, error)
            if status >= 429:  # it may know this meaning, and is only out of order
                raise
    raise errors[0]


def _listed(hub: Any, url: str, address: Address) -> _Repository:
    """A branch may move at any time, so its commit is asked for once, and serves for all files."""
    api = hub.HfApi()
    commit = api.repo_info(address.model, revision=address.revision).sha
    return _Repository(
        hub, url, address, commit, list(api.list_repo_files(address.model, revision=commit))
    )


def _cached(hub: Any, url: str, meanings: list[Address], cause: Exception) -> _Repository | str:
    """A cache holds only the files that were asked for. Our listing shows if one is missing."""
    for address in meanings:
        try:
            snapshot = Path(
                hub.snapshot_download(
                    address.model,
                    revision=address.revision,
                    local_files_only=True,
                    allow_patterns=[],
                )
            )
        except OSError:
            continue
        with suppress(OSError, ValueError):
            files = json.loads(_listing_path(snapshot.parents[1], snapshot.name).read_bytes())
            return _Repository(hub, url, address, snapshot.name, files, is_from_cache=True)
        if hub.constants.HF_HUB_OFFLINE:
            return str(snapshot / address.path)
        raise SourceError(
            f"{url}: the hub cannot be reached, and its cache may hold only some of the files.",
            "Check the connection. To read just what the cache holds, set HF_HUB_OFFLINE=1.",
        )
    raise cause
