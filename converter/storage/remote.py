"""Files behind an fsspec URL. Only the parts that are read are fetched."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from ..common.errors import (
    ConverterError,
    NotInstalledError,
    OutputError,
    SourceError,
    UsageError,
)
from ..common.lazy import optional, tenacity
from ..common.records import Json
from ..common.stamps import Stamps
from ..tensors import kernel
from ..tensors.blobs import Blob
from .folders import Folder
from .stalling import Stalled, Watch

T = TypeVar("T")
_PAGE, _MOST_AHEAD = 1 << 14, 16 << 20
_ATTEMPTS = 5
_PATIENCE = 10  # seconds; the clients also retry by themselves
_VERSION_KEYS = (
    "size",
    "ETag",
    "etag",
    "generation",
    "blob_id",
    "mtime",
    "LastModified",
    "created",
)


class Denied(SourceError):
    """The store is sound, but does not let us do that."""


def filesystem(url: str) -> tuple[Any, str]:
    """The file system of a URL, and the path in it."""
    fsspec = optional("fsspec", f"{url.partition(':')[0]}://", "remote")
    try:
        system, path = fsspec.core.url_to_fs(url, use_listings_cache=False)
    except ImportError as error:
        raise NotInstalledError(
            f"{url}: {error}.", "The 'remote' extra has s3:// and gs://."
        ) from None
    except ValueError as error:
        raise UsageError(f"{url}: {error}.", "Use s3://, gs://, hf:// or a local path.") from None
    if "s3" in system.protocol:
        system.retries = 1  # its own, botocore's and ours would multiply into minutes
    return system, str(path).rstrip("/")


def retried(
    label: str,
    action: Callable[[], T],
    failure: type[ConverterError] = SourceError,
    watch: Watch | None = None,
) -> T:
    """The action's result. A dropped connection is tried again, and then raises `failure`."""
    # One upload may itself outlast the patience, so there is always a second attempt.
    out_of_patience = tenacity.stop_after_attempt(2) & tenacity.stop_after_delay(_PATIENCE)
    attempts = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        wait=tenacity.wait_exponential(multiplier=0.1),
        stop=tenacity.stop_after_attempt(_ATTEMPTS) | out_of_patience,
        reraise=True,
    )
    try:
        return attempts(lambda: (watch or Watch()).run(action))
    except (ConverterError, FileNotFoundError):
        raise
    except Exception as error:
        verb = "write" if failure is OutputError else "read"
        raise (Denied if failure is SourceError and _is_denied(error) else failure)(
            f"{label}: cannot {verb} it: {str(error) or type(error).__name__:.300}.",
            "Check the address, the credentials and the connection.",
        ) from None


def reporting_to(watch: Watch) -> Any:
    """Return a callback for a transfer, which tells the watch of each part that arrives."""
    callbacks = optional("fsspec.callbacks", "A URL", "remote")
    return callbacks.Callback(hooks={"progress": watch.note_progress})


def _is_denied(error: BaseException) -> bool:
    status = getattr(error, "status", None) or getattr(error, "code", None)
    return isinstance(error, (PermissionError, NotImplementedError)) or status in (401, 403, 405)


def _may_pass(error: BaseException) -> bool:
    """Every client has its own errors for a dropped connection, so the others are listed."""
    final = (ConverterError, FileNotFoundError, ValueError, Stalled)
    is_final = (
        isinstance(error, final) or _is_denied(error) or "Credentials" in type(error).__name__
    )
    return isinstance(error, Exception) and not is_final


def info(system: Any, path: str, label: str) -> Json | None:
    """What the store says of a path now, or None if nothing is there."""
    system.invalidate_cache()
    try:
        return dict(retried(label, lambda: system.info(path)))
    except FileNotFoundError:
        return None


def listing(system: Any, path: str, label: str) -> dict[str, Json]:
    """A folder's entries by name. A store has no empty folders, so a missing one is empty."""
    system.invalidate_cache()
    try:
        entries = retried(label, lambda: system.ls(path, detail=True))
    except FileNotFoundError:
        return {}
    matching = (entry for entry in entries if entry["name"].rstrip("/") != path)
    return {entry["name"].rstrip("/").rpartition("/")[2]: entry for entry in matching}


def version(entry: Json) -> list[Any]:
    """The stamp of a stored file: its size, and the best mark of change that the store has."""
    return [
        entry["size"],
        next((str(entry[key]) for key in _VERSION_KEYS[1:] if entry.get(key)), ""),
    ]


class PageCache:
    """One unnamed sparse file for all that is fetched, so nothing is left behind."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.lock, self.size = threading.Lock(), 0


class RemoteFile(Blob):
    """Fetches pages as they are read, and keeps them in a temporary file."""

    def __init__(self, system: Any, entry: Json, label: str, cache: PageCache) -> None:
        self._system, self._entry, self._cache = system, entry, cache
        self.label, self.size = label, int(entry["size"] or 0)
        self._start, cache.size = cache.size, cache.size + self.size
        self._held = bytearray(-(-self.size // _PAGE))
        self._lock = threading.Lock()
        self._is_checked = False
        self._failure: SourceError | None = None

    def read_into(self, offset: int, out: memoryview) -> None:
        self.gather(offset, 0, len(out), out)

    def gather(self, offset: int, stride: int, run: int, out: memoryview) -> None:
        if run:
            end = offset + (len(out) // run - 1) * stride + run
            with self._lock:
                if self._failure:  # the other threads need not wait for it all over again
                    raise self._failure
                try:
                    self._fetch(offset // _PAGE, -(-end // _PAGE))
                except SourceError as error:
                    self._failure = error
                    raise
            with self._cache.lock:
                kernel.gather(self._cache.file.fileno(), self._start + offset, stride, run, out)

    def _fetch(self, first: int, last: int) -> None:
        while (first := self._held.find(0, first, last)) >= 0:
            # Reading on from what is held earns as much again, so a stream takes few requests.
            behind = first - 1 - self._held.rfind(0, max(0, first - _MOST_AHEAD // _PAGE), first)
            stop = min(max(last, first + behind), first + _MOST_AHEAD // _PAGE, len(self._held))
            if (held := self._held.find(1, first, stop)) >= 0:
                stop = held
            self._store(first * _PAGE, min(stop * _PAGE, self.size))
            self._held[first:stop] = b"\1" * (stop - first)
            self._is_checked = False

    def _store(self, start: int, stop: int) -> None:
        """Fetch one range of bytes into the cache."""

        def fetch() -> bytes:
            data = self._system.cat_file(self._entry["name"], start=start, end=stop)
            if len(data) != stop - start:
                raise ConnectionError(
                    f"{len(data):,} bytes came where {stop - start:,} were asked for"
                )
            return bytes(data)

        try:
            data = memoryview(retried(self.label, fetch, watch=Watch(stop - start)))
            with self._cache.lock:
                self._cache.file.seek(self._start + start)
                while len(data):
                    data = data[self._cache.file.write(data) :]
        except FileNotFoundError:
            raise self._changed() from None
        except OSError as error:
            raise OutputError(
                f"{self.label}: cannot keep it in {tempfile.gettempdir()}: {error.strerror}.",
                "Free some space there, or point TMPDIR at a larger disk.",
            ) from None

    def check(self) -> None:
        """Parts of two versions of a file must never make one output."""
        with self._lock:
            if not self._is_checked:
                now = info(self._system, self._entry["name"], self.label)
                if now is None or version(now) != version(self._entry):
                    raise self._changed()
                self._is_checked = True

    def _changed(self) -> SourceError:
        return SourceError(
            f"{self.label}: the file changed while it was being read.",
            "Wait until whatever writes it has finished, then try again.",
        )


class RemoteFolder(Folder):
    """Listed once, when an entry is first asked for."""

    def __init__(
        self, system: Any, path: str, label: str, seen: Stamps, cache: PageCache | None = None
    ) -> None:
        self._system, self._path, self.label, self._seen = system, path, label, seen
        self._cache = cache or PageCache()
        self._entries: dict[str, Json] | None = None
        self._children: dict[str, Blob | Folder] = {}
        self._asked: set[str] = set()

    def _listing(self) -> dict[str, Json]:
        if self._entries is None:
            try:
                self._entries = listing(self._system, self._path, self.label)
            except Denied:
                if not self._children:
                    raise
                self._entries = {}
        return self._entries

    def names(self) -> list[str]:
        return sorted(self._listing() or self._children)

    def child(self, name: str) -> Blob | Folder | None:
        if name not in self._children and (entry := self._entry(name)):
            self.adopt(name, entry)
        self._seen.setdefault(f"{self.label}/{name}", None)
        return self._children.get(name)

    def _entry(self, name: str) -> Json | None:
        """Files may be readable in a folder that cannot be listed. There each is asked for."""
        if (entries := self._listing()) or not self._children or name in self._asked:
            return entries.get(name)
        self._asked.add(name)
        try:
            return info(self._system, f"{self._path}/{name}", f"{self.label}/{name}")
        except Denied:  # such a store does not say that a file is missing
            return None

    def above(self, name: str) -> Folder | None:
        path, _, entry_name = self._path.rpartition("/")
        label = os.path.dirname(self.label)
        return (
            RemoteFolder(self._system, path, label, self._seen, self._cache)
            if entry_name == name and path
            else None
        )

    def adopt(self, name: str, entry: Json) -> None:
        """Add an entry that is known without a listing."""
        label = f"{self.label}/{name}"
        if entry["type"] == "directory":
            path = entry["name"].rstrip("/")
            self._children[name] = RemoteFolder(self._system, path, label, self._seen, self._cache)
        else:
            self._children[name] = RemoteFile(self._system, entry, label, self._cache)
            self._seen[label] = version(entry)


def locate(url: str, seen: Stamps) -> tuple[Blob | Folder, str, Folder | None]:
    """What a URL names, its name, and the folder that holds it."""
    system, path = filesystem(url)
    for suffix in ("", ".index", ".index.json"):  # TensorFlow's prefix, or a set of shards
        if entry := info(system, path + suffix, url):
            folder, _, name = (path + suffix).rpartition("/")
            if entry["type"] == "directory":
                return RemoteFolder(system, path, url.rstrip("/"), seen), name, None
            parent = RemoteFolder(system, folder, os.path.dirname(url), seen)
            parent.adopt(name, entry)
            return parent.need(name, url), name, parent
    raise SourceError(f"{url}: no such file or folder.", "Check the address.")
