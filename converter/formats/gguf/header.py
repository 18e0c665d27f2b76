"""Walks a file's header. The `gguf` package's own reader maps the file, and makes two arrays of
each token, so that it needs a local path, and 190 MB for a vocabulary of 49,000."""

import struct
from typing import Any, NamedTuple

from ...common import limits
from ...common.errors import SourceError, cut_off, damaged
from ...tensors.blobs import Blob
from ...tensors.boxes import Shape
from ...tensors.tensor import checked_shape

UINT32, INT32, FLOAT32, BOOL, STRING, ARRAY = 4, 5, 6, 7, 8, 9
_NUMBERS = {**dict(enumerate("BbHhIif?")), 10: "Q", 11: "q", 12: "d"}  # struct's codes, by type


class MetadataEntry(NamedTuple):
    """One value of the metadata, with GGUF's number for its type and, in an array, its items'."""

    value: Any
    type: int
    item_type: int | None = None


class TensorPlace(NamedTuple):
    """One tensor. `offset` counts from the start of the file."""

    shape: Shape  # outermost axis first, which is the reverse of how it is stored
    type: int
    offset: int


class Header:
    """A file's metadata, and where its tensors lie."""

    def __init__(self, blob: Blob) -> None:
        self._blob, self._file, self._most = blob, blob.stream(), limits.HEADER.most
        self._at, self._values = 0, 0
        _, version, tensor_count, entry_count = struct.unpack("<4sIQQ", self._bytes(24))
        if version not in (2, 3):
            kind = "big-endian" if version > 0xFFFF else f"of version {version}"
            raise SourceError(
                f"{blob.label}: it is a GGUF file that is {kind}, which weightferry does not read.",
                "Convert the original model again with today's llama.cpp.",
            )
        limits.ENTRIES.check(blob.label, tensor_count + entry_count)
        self.metadata = {self._text(): self._entry() for _ in range(entry_count)}
        places = {self._text(): self._place() for _ in range(tensor_count)}
        if len(places) + len(self.metadata) != tensor_count + entry_count:
            raise damaged(blob.label, "its header has a name twice")
        alignment = self.metadata.get("general.alignment", MetadataEntry(32, UINT32)).value
        if type(alignment) is not int or alignment < 1 or alignment & alignment - 1:
            raise damaged(blob.label, "its alignment is no power of two")
        self.alignment, self.start = alignment, self._at + -self._at % alignment
        self.places = {
            name: place._replace(offset=self.start + place.offset) for name, place in places.items()
        }

    def _bytes(self, size: int) -> bytes:
        self._at += size
        if self._at > self._blob.size:
            raise cut_off(self._blob.label, "it ends inside its header")
        if self._at > self._most:
            raise limits.HEADER.error(self._blob.label)
        return self._file.read(size)

    def _numbers(self, code: str, count: int = 1) -> tuple[Any, ...]:
        data = self._bytes(count * struct.calcsize(code))
        return struct.unpack(f"<{count}{code}", data)

    def _text(self) -> str:
        return self._bytes(int.from_bytes(self._bytes(8), "little")).decode(errors="replace")

    def _entry(self) -> MetadataEntry:
        (kind,) = self._numbers("I")
        if kind != ARRAY:
            return MetadataEntry(
                self._text() if kind == STRING else self._numbers(_NUMBERS[kind])[0], kind
            )
        item_type, count = struct.unpack("<IQ", self._bytes(12))
        self._values += count
        limits.VALUES.check(self._blob.label, self._values)
        if item_type == STRING:
            return MetadataEntry([self._text() for _ in range(count)], ARRAY, STRING)
        return MetadataEntry(list(self._numbers(_NUMBERS[item_type], count)), ARRAY, item_type)

    def _place(self) -> TensorPlace:
        sizes = self._numbers("Q", min(self._numbers("I")[0], limits.MAX_RANK + 1))
        kind, offset = struct.unpack("<IQ", self._bytes(12))
        return TensorPlace(checked_shape(sizes[::-1], self._blob.label), kind, offset)
