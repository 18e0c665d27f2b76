"""The hub's files of weights under --stream. Each is on this machine only for its turn."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterable
from typing import Protocol

from ..common.errors import SourceError
from ..tensors.blobs import Blob
from ..tensors.tensor import Stored, Tensor
from .remote import PageCache, RemoteFile


class Unreachable(SourceError):
    """A download has failed, which another attempt may not."""


class Store(Protocol):
    """Files that never change."""

    def address_of(self, path: str) -> str:
        """Return what tells a file from any other, and from its other versions."""

    def download(self, path: str, folder: str) -> str:
        """Put a whole file somewhere in `folder`, and return its path."""

    def cat_file(self, path: str, start: int, end: int) -> bytes:
        """Return a part of a file, as fsspec's method of this name does."""


class Parts:
    """What has been read of a store's files outside their turns, which is mostly their indexes."""

    def __init__(self, store: Store) -> None:
        self.store, self._lock = store, threading.Lock()
        self.forget()

    def forget(self) -> None:
        """Free the room that they take."""
        self._cache, self._files = PageCache(), dict[str, RemoteFile]()

    def of(self, shard: Shard) -> Blob:
        """Return the blob that fetches a shard's parts as they are read."""
        with self._lock:
            if shard.name not in self._files:
                entry = {"name": shard.name, "size": shard.size}
                self._files[shard.name] = RemoteFile(self.store, entry, shard.label, self._cache)
            return self._files[shard.name]


class Shard(Blob):
    """It can be read at any time. That is only quick while it has a `local` copy."""

    def __init__(self, parts: Parts, name: str, size: int, label: str) -> None:
        self.parts, self.name, self.size, self.label = parts, name, size, label
        self.address = parts.store.address_of(name)
        self.local: Blob | None = None

    def read_into(self, offset: int, out: memoryview) -> None:
        self.gather(offset, 0, len(out), out)

    def gather(self, offset: int, stride: int, run: int, out: memoryview) -> None:
        if local := self.local:
            local.gather(offset, stride, run, out)
            return
        try:
            self.parts.of(self).gather(offset, stride, run, out)
        except SourceError as error:
            raise Unreachable(error.problem, error.remedy) from None


def bytes_by_shard(tensor: Tensor) -> Counter[Shard]:
    """Return about how much of each shard a tensor reads."""
    if isinstance(tensor, Stored):
        shards = dict.fromkeys(_shards_beneath(tensor.blob))
        return Counter(
            {shard: -(-tensor.nbytes // len(shards)) for shard in shards if tensor.nbytes}
        )
    total: Counter[Shard] = Counter()
    for source in tensor.inputs:
        total.update(bytes_by_shard(source))
    return total


def _shards_beneath(blob: Blob) -> Iterable[Shard]:
    if isinstance(blob, Shard):
        return (blob,)
    return [shard for other in blob.beneath for shard in _shards_beneath(other)]
