"""Reads any HDF5 file's structure with h5py. Contiguous datasets are still streamed directly."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import Any

from ...common import limits
from ...common.errors import SourceError, cut_off, damaged
from ...common.lazy import Array, h5py, np
from ...tensors import boxes, dtypes
from ...tensors.blobs import Blob
from ...tensors.boxes import Box
from ...tensors.tensor import Stored, Tensor, checked_shape
from .parts import Attribute, Attributes, Contents


def read_any(blob: Blob) -> Contents:
    """Datasets that hold no numbers are left out."""
    found = Contents({}, {})
    try:
        file = h5py.File(blob.stream(), "r")
        found.groups[""] = _attributes(file)
        for path, item in _walk(file, "", set(), blob.label):
            if not hasattr(item, "shape"):
                found.groups[path] = _attributes(item)
            elif tensor := _tensor(item, blob):
                found.tensors[path] = tensor
    except (OSError, RuntimeError) as error:
        if "truncated" in str(error):
            raise cut_off(blob.label, "the HDF5 file ends early") from None
        raise damaged(blob.label, f"HDF5 cannot read it ({error})") from None
    return found


def _attributes(group: Any) -> Attributes:
    return {name: _attribute(group, name) for name in group.attrs}


def _attribute(group: Any, name: str) -> Attribute:
    stored = group.attrs.get_id(name)
    text, kind, shape = h5py.check_string_dtype(stored.dtype), stored.get_type(), stored.shape
    if text and text.length is None:
        values = () if shape is None else np.ravel(np.array(group.attrs[name], object))
        strings = tuple(value.encode("utf-8", "surrogateescape") for value in values)
        return Attribute.of_strings(strings, shape, text.encoding == "utf-8")
    if stored.dtype.hasobject:  # it points to other places in its own file
        return Attribute(b"", shape, b"")
    data = np.zeros((0,) if shape is None else shape, f"V{kind.get_size()}")
    if data.size:
        stored.read(data, mtype=kind)
    return Attribute(kind.encode()[2:], shape, data.tobytes())  # two bytes precede the message


def _walk(group: Any, path: str, seen: set[Any], label: str) -> Iterator[tuple[str, Any]]:
    """Hard links only: the other kinds may lead to other files."""
    limits.NESTING.check(label, path.count("/"))
    for name in group:
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise SourceError(
                f"{label}: '{path}{name}' is a link, which may lead outside the file."
            )
        item = group[name]
        yield path + name, item
        if isinstance(item, h5py.Group) and item.id not in seen:
            seen.add(item.id)
            limits.ENTRIES.check(label, len(seen))
            yield from _walk(item, f"{path}{name}/", seen, label)


def _tensor(dataset: Any, blob: Blob) -> Tensor | None:
    if dataset.external or dataset.is_virtual:
        raise SourceError(f"{blob.label}: '{dataset.name}' keeps its data outside the file.")
    is_bfloat16 = dataset.dtype.str == "|V2"
    dtype = dtypes.BFLOAT16 if is_bfloat16 else dtypes.DTYPES.get(dataset.dtype.name)
    if dtype is None or dataset.shape is None:
        return None
    offset = dataset.id.get_offset()
    if offset is None:
        return _Chunked(dataset, dtype, blob)
    return Stored(blob, dtype, dataset.shape, offset, big_endian=dataset.dtype.byteorder == ">")


class _Chunked(Tensor):
    """A compressed, chunked or compact dataset, which only HDF5 can decode."""

    _lock = threading.Lock()

    def __init__(self, dataset: Any, dtype: dtypes.DType, blob: Blob) -> None:
        self._dataset, self._blob = dataset, blob
        self.dtype, self.shape = dtype, checked_shape(dataset.shape, blob.label)
        limits.check_expansion(blob.label, dataset.id.get_storage_size(), self.nbytes)

    def read(self, box: Box, out: Array) -> None:
        try:
            with self._lock:
                values = self._dataset[boxes.within(box, boxes.whole(self.shape))]
        except OSError as error:
            raise damaged(self._blob.label, f"HDF5 cannot read it ({error})") from None
        out[...] = values if self.dtype.code else values.view(out.dtype)
