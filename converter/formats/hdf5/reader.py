"""Reads any HDF5 file with h5py, in a process of its own. Contiguous datasets are streamed here."""

import pickle
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from typing import Any

from ...common import limits
from ...common.child_process import python_command
from ...common.errors import damaged
from ...common.lazy import Array
from ...tensors import boxes, dtypes
from ...tensors.blobs import Blob
from ...tensors.boxes import Box
from ...tensors.tensor import Stored, Tensor, Unreadable, checked_shape
from .parts import Dataset, Hdf5Contents, Hdf5Listing

# It needs few of our modules, and the package's own start would import all of the API.
_START = (
    "from importlib.util import find_spec, module_from_spec; "
    "sys.modules['converter'] = module_from_spec(find_spec('converter')); "
    f"from {__package__}.library_process import serve; serve()"
)


def read(blob: Blob) -> Hdf5Contents:
    """Datasets of text are left out."""
    library = _Library(blob)
    listing: Hdf5Listing = library.ask((blob.label, blob.size))
    tensors: dict[str, Tensor] = {}
    for path, dataset in listing.datasets.items():
        if (dtype := dtypes.DTYPES.get(dataset.dtype)) is None:
            if dataset.dtype:
                tensors[path] = Unreadable(f"an HDF5 dataset of the type {dataset.dtype}")
        elif dataset.offset is None:
            tensors[path] = _Chunked(library, path, dataset)
        else:
            shape, offset = dataset.shape, dataset.offset
            tensors[path] = Stored(blob, dtype, shape, offset, big_endian=dataset.is_big_endian)
    return Hdf5Contents(listing.groups, tensors)


class _Library:
    """The process that has one file open. It ends once no tensor needs it."""

    def __init__(self, blob: Blob) -> None:
        self.blob, self._lock = blob, threading.Lock()
        self._process: Any = subprocess.Popen(
            python_command(_START, sys.path),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._end = weakref.finalize(self, _end, self._process)

    def ask(self, request: Any) -> Any:
        """Return the answer to a request, and meanwhile hand over the bytes that are wanted."""
        with self._lock:
            try:
                kind, content = self._exchange(request)
                while kind == "read":
                    kind, content = self._exchange(self.blob.read(*content))
                if kind == "error":
                    raise content
            except BaseException:
                self._end()
                raise
        return content

    def _exchange(self, message: Any) -> Any:
        try:
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            raise damaged(self.blob.label, "the HDF5 library hangs or crashes on it") from None


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:  # leaving closes the pipes, and waits
        process.kill()


class _Chunked(Tensor):
    """A compressed, chunked or compact dataset, which only HDF5 can decode."""

    def __init__(self, library: _Library, path: str, dataset: Dataset) -> None:
        self._library, self._path, label = library, path, library.blob.label
        self.dtype, self.shape = dtypes.DTYPES[dataset.dtype], checked_shape(dataset.shape, label)
        limits.check_expansion(label, dataset.stored_size, self.nbytes)

    def read(self, box: Box, out: Array) -> None:
        values = self._library.ask((self._path, boxes.within(box, boxes.whole(self.shape))))
        out[...] = values if self.dtype.code else values.view(out.dtype)
