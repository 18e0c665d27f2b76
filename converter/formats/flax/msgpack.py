"""`flax.serialization`: nested msgpack maps, whose arrays are an extension type of Flax's."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import Any

from ...common import limits
from ...common.errors import SourceError, cut_off
from ...common.lazy import on_first_use
from ...storage.output import Output, OutputFile
from ...tensors import dtypes, views
from ...tensors.blobs import Blob, Joined
from ...tensors.tensor import Stored, Tensor, Unreadable, checked_shape
from ..checkpoint import Checkpoint
from ..source import Source
from . import variables

_msgpack = on_first_use("msgpack")

DTYPES = tuple(own for own in dtypes.DTYPES.values() if not own.name.startswith("float8"))
_ARRAY, _SCALAR = 1, 3  # Flax's extension types
_CHUNKED, _CHUNK = "__msgpack_chunked_array__", 1 << 30  # msgpack holds no array of 4 GB
_MAPS, _LISTS = (*range(0x80, 0x90), 0xDE, 0xDF), (*range(0x90, 0xA0), 0xDC, 0xDD)
_TEXTS = (*range(0xA1, 0xC0), 0xD9)
# By an extension's first byte: how many bytes give its size, or else what that size is.
_SIZED, _FIXED = {0xC7: 1, 0xC8: 2, 0xC9: 4}, {0xD4: 1, 0xD5: 2, 0xD6: 4, 0xD7: 8, 0xD8: 16}


def sniff(source: Source) -> bool:
    """Whether it starts as a map whose first key is a word."""
    head = source.head.ljust(8, b"\0")
    start = {0xDE: 3, 0xDF: 5}.get(head[0], 1)
    return head[0] in _MAPS[1:] and head[start] in _TEXTS and head[start + 2] < 0xE0


def read(source: Source) -> Checkpoint:
    """The arrays stay in the file."""
    parser = _Parser(source.file)
    root = parser.value(0)
    if parser.at != source.file.size:
        raise ValueError("more follows its tree")
    return variables.checkpoint_of("flax", root, source.label)


class _Parser:
    """Has the library decode all but the arrays, which it would read whole."""

    def __init__(self, blob: Blob) -> None:
        self._blob, self._file, self.at = blob, blob.stream(), 0
        self._count, self._most = 0, (limits.VALUES.most, limits.HEADER.most)

    def _next(self, method: str = "unpack") -> Any:
        self._file.seek(self.at)
        reader = _msgpack.Unpacker(self._file, read_size=256, max_buffer_size=self._most[1])
        try:
            value = getattr(reader, method)()
        except _msgpack.OutOfData:
            raise cut_off(self._blob.label, "it ends inside its tree") from None
        except _msgpack.UnpackException:
            raise ValueError("its tree makes no sense") from None
        self.at += reader.tell()
        return value

    def value(self, depth: int) -> Any:
        """The node that starts at `at`."""
        limits.NESTING.check(self._blob.label, depth)
        self._count += 1
        if self._count > self._most[0]:
            raise limits.VALUES.error(self._blob.label)
        first = self._blob.read(self.at, 1)[0]
        if first in _MAPS:
            node = {
                self._next(): self.value(depth + 1) for _ in range(self._next("read_map_header"))
            }
            return self._unchunked(node) if _CHUNKED in node else node
        if first in _LISTS:
            return [self.value(depth + 1) for _ in range(self._next("read_array_header"))]
        if first in _SIZED or first in _FIXED:
            return self._extension(first)
        value = self._next()
        if isinstance(value, str) and value.startswith("PLACEHOLDER://"):
            raise SourceError(
                f"{self._blob.label}: it belongs to an Orbax checkpoint that has no _METADATA.",
                "Restore it with Orbax, and save it again.",
            )
        return value

    def _extension(self, first: int) -> Any:
        width = _SIZED.get(first, 0)
        *size, kind = self._blob.read(self.at + 1, width + 1)
        self.at += width + 2
        end = self.at + (int.from_bytes(bytes(size), "big") if width else _FIXED[first])
        self._blob.require(self.at, end - self.at)
        tensor = self._array(end) if kind in (_ARRAY, _SCALAR) else None
        self.at = end
        return tensor

    def _array(self, end: int) -> Tensor:
        """Its shape, the name of its dtype, and its bytes."""
        self._next("read_array_header")
        shape, name = self._next(), self._next()
        start = self.at + 1 + {0xC4: 1, 0xC5: 2, 0xC6: 4}[self._blob.read(self.at, 1)[0]]
        if name not in dtypes.DTYPES:
            return Unreadable(f"of the type {name!s:.40}")
        return Stored.filling(self._blob.window(start, end - start), dtypes.DTYPES[name], shape)

    def _unchunked(self, node: dict[str, Any]) -> Tensor:
        chunks = list(node["chunks"].values())
        if isinstance(chunks[0], Unreadable):
            return chunks[0]
        whole = Joined([chunk.blob for chunk in chunks], self._blob.label)
        shape = checked_shape(list(node["shape"].values()), whole.label)
        return Stored.filling(whole, chunks[0].dtype, shape)


def write(tensors: Mapping[str, Tensor], output: Output) -> None:
    """As `flax.serialization.to_bytes` would."""
    _write(variables.nested(variables.placed(tensors, output)), output.file())


def _write(node: Any, file: OutputFile) -> None:
    if isinstance(node, Tensor) and node.nbytes > _CHUNK:
        node = _chunked(node)
    if isinstance(node, dict):
        file.write(_msgpack.Packer().pack_map_header(len(node)))
        for key, value in node.items():
            file.write(_msgpack.packb(key))
            _write(value, file)
    elif isinstance(node, Tensor):
        start = _msgpack.packb([node.shape, node.dtype.name, None])[:-1]
        start += struct.pack(">BI", 0xC6, node.nbytes)
        file.write(struct.pack(">BIB", 0xC9, len(start) + node.nbytes, _ARRAY) + start)
        file.tensor(node)
    else:
        file.write(_msgpack.packb(node))


def _chunked(tensor: Tensor) -> dict[str, Any]:
    flat, step = views.reshape(tensor, (tensor.count,)), _CHUNK // tensor.dtype.size
    chunks = (
        views.narrow(flat, 0, at, min(step, flat.count - at)) for at in range(0, flat.count, step)
    )
    return {
        _CHUNKED: True,
        "shape": {str(axis): size for axis, size in enumerate(tensor.shape)},
        "chunks": {str(number): chunk for number, chunk in enumerate(chunks)},
    }
