"""A model on the hub at one commit: finding it, listing it, and fetching its files."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..common.errors import ConverterError, SourceError, UsageError
from ..common.lazy import optional
from .shards import Unreachable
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
        raise Unreachable(
            f"{url}: cannot download it: {' '.join(str(error).split()):.900}",
            "Check the name and the connection. A private or gated model needs HF_TOKEN.",
        ) from None


def _listing_path(home: Path, commit: str) -> Path:
    return home / ".weightferry" / f"{commit}.json"


class Repository(NamedTuple):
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

    def cached(self, path: str) -> str | None:
        """Return a file's path in the hub's cache, if it is there."""
        found = self.hub.try_to_load_from_cache(self.address.model, path, revision=self.commit)
        return found if isinstance(found, str) else None

    def address_of(self, path: str) -> str:
        """See `Store`, as for the next two."""
        return f"{self.address.model}@{self.commit}/{path}"

    def download(self, path: str, folder: str) -> str:
        """Past the hub's cache."""
        with _explained(self.url):
            model, commit = self.address.model, self.commit
            return str(self.hub.hf_hub_download(model, path, revision=commit, local_dir=folder))

    def cat_file(self, path: str, start: int, end: int) -> bytes:
        """Its caller tries again if need be."""
        hub = self.hub
        asked = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        response = hub.utils.http_backoff(
            "GET",
            hub.hf_hub_url(self.address.model, path, revision=self.commit),
            headers={**hub.utils.build_hf_headers(), **asked},
            timeout=hub.constants.HF_HUB_DOWNLOAD_TIMEOUT,
            max_retries=1,
        )
        hub.utils.hf_raise_for_status(response)
        if len(response.content) > end - start:
            problem = f"{self.url}: its server gives no parts of files, which --stream needs."
            raise SourceError(problem, "Leave out --stream.")
        return bytes(response.content)

    def sizes(self) -> dict[str, int]:
        """Of its files, by their paths."""
        listing = self.hub.HfApi().list_repo_tree(
            self.address.model, recursive=True, revision=self.commit
        )
        with _explained(self.url):
            return Watch().run(lambda: {e.path: e.size for e in listing if hasattr(e, "size")})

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


def find(url: str) -> Repository | str:
    """In the client's offline mode, it may give the path of what another program has cached."""
    meanings = addresses(url)
    hub = optional("huggingface_hub", "An hf:// source", "hub")
    with _explained(url):
        return _find(hub, url, meanings)


def _find(hub: Any, url: str, meanings: list[Address]) -> Repository | str:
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


def _listed(hub: Any, url: str, address: Address) -> Repository:
    """A branch may move at any time, so its commit is asked for once, and serves for all files."""
    api = hub.HfApi()
    commit = api.repo_info(address.model, revision=address.revision).sha
    return Repository(
        hub, url, address, commit, list(api.list_repo_files(address.model, revision=commit))
    )


def _cached(hub: Any, url: str, meanings: list[Address], cause: Exception) -> Repository | str:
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
            return Repository(hub, url, address, snapshot.name, files, is_from_cache=True)
        if hub.constants.HF_HUB_OFFLINE:
            return str(snapshot / address.path)
        raise SourceError(
            f"{url}: the hub cannot be reached, and its cache may hold only some of the files.",
            "Check the connection. To read just what the cache holds, set HF_HUB_OFFLINE=1.",
        )
    raise cause
