"""`flax.serialization`: nested msgpack maps, whose arrays are an extension type of Flax's."""

import struct
from collections.abc import Callable, Mapping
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

DTYPES = tuple(
    known_dtype
    for known_dtype in dtypes.DTYPES.values()
    if not known_dtype.name.startswith("float8")
)
_ARRAY, _COMPLEX, _SCALAR, _TUPLE = 1, 2, 3, 4  # Flax's extension types, and Orbax's last
_PLACEHOLDER, _NIL = "PLACEHOLDER://", 0xC0
_LENGTH_BYTES = {0xDC: 2, 0xDD: 4, 0xDE: 2, 0xDF: 4}  # by the first byte of a long list or map
_CHUNKED, _CHUNK = "__msgpack_chunked_array__", 1 << 30  # msgpack holds no array of 4 GB
_MAPS, _LISTS = {*range(0x80, 0x90), 0xDE, 0xDF}, {*range(0x90, 0xA0), 0xDC, 0xDD}
_TEXTS = (*range(0xA1, 0xC0), 0xD9)
# By an extension's first byte: how many bytes give its size, or else what that size is.
_SIZED, _FIXED = {0xC7: 1, 0xC8: 2, 0xC9: 4}, {0xD4: 1, 0xD5: 2, 0xD6: 4, 0xD7: 8, 0xD8: 16}


def sniff(source: Source) -> bool:
    """Whether it starts as a map whose first key is a word."""
    return starts_as_a_tree(source.head)


def starts_as_a_tree(head: bytes) -> bool:
    """Return whether a file's first bytes are those of such a map."""
    head = head.ljust(8, b"\0")
    start = {0xDE: 3, 0xDF: 5}.get(head[0], 1)
    return head[0] in _MAPS and head[0] != 0x80 and head[start] in _TEXTS and head[start + 2] < 0xE0


def read(source: Source) -> Checkpoint:
    """The arrays stay in the file."""
    return variables.checkpoint_of("flax", tree_of(source.file), source.label)


def tree_of(blob: Blob, elsewhere: Callable[[str], Tensor] | None = None) -> Any:
    """Parse a file. `elsewhere` gives an array for which Orbax has left only a name there."""
    parser = _MsgpackParser(blob, elsewhere)
    root = parser.value(0)
    if parser.at != blob.size:
        raise ValueError("more follows its tree")
    return root


class _MsgpackParser:
    """Has the library decode all but the arrays, which it would read whole."""

    def __init__(self, blob: Blob, elsewhere: Callable[[str], Tensor] | None) -> None:
        self._blob, self._file, self.at = blob, blob.stream(), 0
        self._elsewhere, self._most_bytes = elsewhere, limits.HEADER.most
        self._values_left, self._arrays_left = limits.VALUES.most, limits.ENTRIES.most
        self._most_depth = limits.NESTING.most

    def _next(self, method: str = "unpack") -> Any:
        self._file.seek(self.at)
        reader = _msgpack.Unpacker(
            self._file,
            read_size=256,
            max_buffer_size=self._most_bytes,
            max_array_len=limits.MAX_RANK,
            max_map_len=0,
        )
        try:
            value = getattr(reader, method)()
        except _msgpack.OutOfData:
            raise cut_off(self._blob.label, "it ends inside its tree") from None
        except _msgpack.BufferFull:
            raise limits.HEADER.error(self._blob.label) from None
        except _msgpack.UnpackException:
            raise ValueError("its tree makes no sense") from None
        self.at += reader.tell()
        return value

    def _length(self, first: int) -> int:
        """Read the start of a map or a list, and count its values before any is read."""
        width = _LENGTH_BYTES.get(first, 0)
        length = int.from_bytes(self._blob.read(self.at + 1, width), "big") if width else first & 15
        self.at += 1 + width
        self._values_left -= length
        if self._values_left < 0:
            raise limits.VALUES.error(self._blob.label)
        return length

    def value(self, depth: int) -> Any:
        """The node that starts at `at`."""
        if depth > self._most_depth:
            raise limits.NESTING.error(self._blob.label)
        first = self._blob.read(self.at, 1)[0]
        if first < 0x80 or first == _NIL:
            self.at += 1
            return None if first == _NIL else first
        if first in _MAPS:
            node = {self._next(): self.value(depth + 1) for _ in range(self._length(first))}
            if node.get("driver") == "zarr" and "kvstore" in node:  # as T5X and early Orbax have it
                return self._stored_apart(node["kvstore"]["path"])
            return self._unchunked(node) if _CHUNKED in node else node
        if first in _LISTS:
            return [self.value(depth + 1) for _ in range(self._length(first))]
        if first in _SIZED or first in _FIXED:
            return self._extension(first, depth)
        value = self._next()
        if isinstance(value, str) and value.startswith(_PLACEHOLDER):
            return self._stored_apart(value.removeprefix(_PLACEHOLDER))
        return value

    def _stored_apart(self, name: str) -> Tensor:
        if self._elsewhere is None:
            raise SourceError(
                f"{self._blob.label}: it is one part of an Orbax checkpoint.",
                "Name the checkpoint's folder, in which this file must be called `checkpoint`.",
            )
        self._count_array()
        return self._elsewhere(name)

    def _count_array(self) -> None:
        self._arrays_left -= 1
        if self._arrays_left < 0:
            raise limits.ENTRIES.error(self._blob.label)

    def _extension(self, first: int, depth: int) -> Any:
        width = _SIZED.get(first, 0)
        *size, kind = self._blob.read(self.at + 1, width + 1)
        self.at += width + 2
        end = self.at + (int.from_bytes(bytes(size), "big") if width else _FIXED[first])
        self._blob.require(self.at, end - self.at)
        value: Any = Unreadable(f"of msgpack's extension type {kind}")
        if kind in (_ARRAY, _SCALAR):
            self._count_array()
            value = self._array(end)
        elif kind == _COMPLEX:
            value = complex(*self._next())
        elif kind == _TUPLE:
            value = self.value(depth + 1)
        self.at = end
        return value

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
