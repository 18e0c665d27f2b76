"""An Orbax checkpoint's arrays, read with TensorStore, as Orbax itself does."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import prod
from typing import Any

from ...common import limits
from ...common.errors import SourceError
from ...common.lazy import np, optional
from ...storage.folders import Folder, levels
from ...tensors import boxes
from ...tensors.blobs import CHUNK, Blob, Deferred
from ...tensors.dtypes import DTYPES
from ...tensors.tensor import Stored, Tensor, Unreadable, checked_shape
from ..source import Source


class Stores:
    """A chunk is compressed as a whole, so each array is unpacked to a temporary file once."""

    def __init__(
        self, source: Source, is_zarr3: bool, is_database: bool | None, keeps_zeros: bool
    ) -> None:
        self._library = optional("tensorstore", "Reading an Orbax checkpoint", "orbax")
        self._label, self._spool = source.label, source.spool
        self._driver, self._keeps_zeros = "zarr3" if is_zarr3 else "zarr", keeps_zeros
        files = dict(_files(source.members, ""))
        self._stored = sum(blob.size for blob in files.values())
        self._is_database = "manifest.ocdbt" in files if is_database is None else is_database
        self._folder = source.path if source.blob is None else ""
        if not self._folder:  # the library reads only from a disk
            self._folder = tempfile.mkdtemp(prefix="weightferry-")
            weakref.finalize(self, shutil.rmtree, self._folder, True)
            for name, blob in files.items():
                os.makedirs(
                    os.path.dirname(path := os.path.join(self._folder, name)), exist_ok=True
                )
                with open(path, "wb") as copy:
                    copy.writelines(blob.chunks())
                blob.check()
        self._context = self._library.Context()

    def tensor(self, name: str) -> Tensor:
        """Only its description is read."""
        files = {"driver": "file", "path": f"{self._folder}/"}
        spec = {
            "driver": self._driver,
            "kvstore": {"driver": "ocdbt", "base": files} if self._is_database else files,
            "path": "/".join(levels(name, self._label)),
            # An older save leaves out a chunk of zeros. In any other, such a chunk is lost.
            "fill_missing_data_reads": not self._keeps_zeros,
        }
        with self._naming(name):
            store = self._library.open(spec, read=True, context=self._context).result()
        if (dtype := DTYPES.get(store.dtype.name)) is None:
            return Unreadable(f"of the type {store.dtype.name}")
        shape = checked_shape(store.shape, self._label)
        size = boxes.count(boxes.whole(shape)) * dtype.size
        limits.check_expansion(self._label, self._stored, size)
        # The library sets aside a whole chunk, however small the array, and aborts if it cannot.
        for chunk in (store.chunk_layout.read_chunk, store.chunk_layout.write_chunk):
            limits.check_expansion(self._label, self._stored, prod(chunk.shape or ()) * dtype.size)
        unpacked = Deferred(size, self._label, partial(self._unpacked, store, name))
        return Stored(unpacked, dtype, shape)

    def _unpacked(self, store: Any, name: str) -> Blob:
        return self._spool.keep(self._pieces(store, name), self._label)

    def _pieces(self, store: Any, name: str) -> Iterator[bytes]:
        """One row of chunks at a time."""
        step = store.chunk_layout.read_chunk.shape[0] if store.shape else 1
        for start in range(0, store.shape[0] if store.shape else 1, step):
            rows = store[start : min(start + step, store.shape[0])] if store.shape else store
            with self._naming(name):
                data = np.asarray(rows.read().result()).reshape(-1).view("u1")
            for at in range(0, len(data), CHUNK):
                yield data[at : at + CHUNK].tobytes()

    @contextmanager
    def _naming(self, name: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            cause = str(error).partition(" [")[0]
            raise SourceError(
                f"{self._label}: '{name}' cannot be read: {cause:.200}.",
                "The checkpoint is damaged or incomplete. Get a fresh copy of all its files.",
            ) from None


def _files(folder: Folder, start: str) -> Iterator[tuple[str, Blob]]:
    """Every file below it. Asking for one also keeps a conversion from replacing it."""
    limits.NESTING.check(folder.label, 10 * start.count("/"))  # a link may lead back up
    for name in folder.names():
        child = folder.child(name)
        if isinstance(child, Folder):
            yield from _files(child, f"{start}{name}/")
        elif child:
            yield start + name, child
