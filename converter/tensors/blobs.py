"""Runs of bytes that can be read at any offset, from any thread."""

from __future__ import annotations

import io
import json
import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..common import limits
from ..common.errors import SourceError, cut_off
from .checksums import Crc

CHUNK = 1 << 20


class Blob:
    """A kind of blob fills in `read_into`."""

    __slots__ = ()

    label: str  # how errors name it
    size: int
    is_summed = False  # reading in long runs counts towards a checksum

    def read_into(self, offset: int, out: memoryview) -> None:
        """Fill `out` with the bytes from `offset` on."""
        raise NotImplementedError

    def gather(self, offset: int, stride: int, run: int, out: memoryview) -> None:
        """Fill `out` with pieces of `run` bytes that start `stride` bytes apart."""
        for index in range(len(out) // run):
            self.read_into(offset + index * stride, out[index * run : (index + 1) * run])

    def check(self) -> None:
        """Finish checking any stored checksum, reading whatever has not streamed by."""

    @property
    def beneath(self) -> Sequence[Blob]:
        """The blobs that it reads its bytes from, as far as that is known without reading."""
        return ()

    @property
    def on_disk(self) -> tuple[str, int] | None:
        """The local file in which its bytes lie as they are, and from where on, if there is one."""
        return None

    def require(self, offset: int, size: int) -> None:
        """Raise unless this range lies inside it."""
        if offset < 0 or size < 0 or offset + size > self.size:
            raise cut_off(self.label, f"it ends {abs(offset + size - self.size):,} bytes early")

    def read(self, offset: int, size: int) -> bytes:
        """A range of bytes."""
        self.require(offset, size)
        buffer = bytearray(size)
        self.read_into(offset, memoryview(buffer))
        return bytes(buffer)

    def read_all(self) -> bytes:
        """The whole of a header or an index, checked."""
        limits.HEADER.check(self.label, self.size)
        data = self.read(0, self.size)
        self.check()
        return data

    def chunks(self) -> Iterator[bytes]:
        """All of it, in bounded pieces."""
        for offset in range(0, self.size, CHUNK):
            yield self.read(offset, min(CHUNK, self.size - offset))

    def window(self, offset: int, size: int, label: str = "") -> Blob:
        """A range of it, as a blob of its own."""
        self.require(offset, size)
        return _Window(self, offset, size, label or self.label)

    def stream(self) -> io.BufferedReader:
        """A file object, for a library that wants one."""
        return io.BufferedReader(_Stream(self), 1 << 14)


class Bytes(Blob):
    """In memory."""

    __slots__ = ("_data", "label", "size")

    def __init__(self, data: bytes | memoryview, label: str) -> None:
        self._data, self.size, self.label = data, len(data), label

    def read_into(self, offset: int, out: memoryview) -> None:
        is_all = len(out) == self.size
        out[:] = self._data if is_all else memoryview(self._data)[offset : offset + len(out)]


def json_file(name: str, content: Any) -> Blob:
    """A small file, laid out for people to read."""
    return Bytes(json.dumps(content, indent=2).encode() + b"\n", name)


class _Window(Blob):
    """A range of another blob."""

    __slots__ = ("_offset", "_parent", "label", "size")

    def __init__(self, parent: Blob, offset: int, size: int, label: str) -> None:
        self._parent, self._offset, self.size, self.label = parent, offset, size, label

    def read_into(self, offset: int, out: memoryview) -> None:
        self._parent.read_into(self._offset + offset, out)

    def gather(self, offset: int, stride: int, run: int, out: memoryview) -> None:
        self._parent.gather(self._offset + offset, stride, run, out)

    def check(self) -> None:
        self._parent.check()

    @property
    def beneath(self) -> Sequence[Blob]:
        return (self._parent,)

    @property
    def on_disk(self) -> tuple[str, int] | None:
        place = self._parent.on_disk
        return place and (place[0], place[1] + self._offset)


class Deferred(Blob):
    """A blob of known size that is located or decoded only when it is first read."""

    def __init__(self, size: int, label: str, make: Callable[[], Blob]) -> None:
        self.size, self.label, self._make = size, label, make
        self._blob: Blob | None = None
        self._lock = threading.Lock()

    def _resolved(self) -> Blob:
        with self._lock:
            if self._blob is None:
                blob = self._make()
                if blob.size != self.size:
                    raise cut_off(self.label, f"{blob.size:,} bytes where {self.size:,} belong")
                self._blob = blob
            return self._blob

    def read_into(self, offset: int, out: memoryview) -> None:
        self._resolved().read_into(offset, out)

    def gather(self, offset: int, stride: int, run: int, out: memoryview) -> None:
        self._resolved().gather(offset, stride, run, out)

    def check(self) -> None:
        self._resolved().check()

    @property
    def on_disk(self) -> tuple[str, int] | None:
        return self._resolved().on_disk


class Joined(Blob):
    """Several blobs laid end to end."""

    def __init__(self, parts: Sequence[Blob], label: str) -> None:
        self._parts, self.label, self.size = parts, label, 0
        self._ends: list[int] = []
        for part in parts:
            self.size += part.size
            self._ends.append(self.size)

    def read_into(self, offset: int, out: memoryview) -> None:
        index = bisect_left(self._ends, offset + 1)
        while len(out):
            part, count = self._parts[index], min(len(out), self._ends[index] - offset)
            part.read_into(offset - self._ends[index] + part.size, out[:count])
            offset, out, index = offset + count, out[count:], index + 1

    def check(self) -> None:
        for part in self._parts:
            part.check()

    @property
    def beneath(self) -> Sequence[Blob]:
        return self._parts


def mismatch(label: str, crc: Crc) -> SourceError:
    """The error for bytes that do not have their stored checksum."""
    return SourceError(
        f"{label}: the stored {crc.name} checksum does not match its bytes.",
        "The file is corrupt. Get a fresh copy of it.",
    )


class Checked(Blob):
    """Sums the pieces that are read anyway, so that checking rarely costs a second pass."""

    is_summed = True

    def __init__(self, inner: Blob, crc: Crc, expected: int, label: str) -> None:
        self._inner, self._crc, self._expected = inner, crc, expected
        self.size, self.label = inner.size, label
        self._pieces: list[tuple[int, int, int]] = []  # (start, end, checksum), sorted, disjoint
        self._passed = False
        self._lock = threading.Lock()

    def _free_slot(self, start: int, end: int) -> int | None:
        index = bisect_left(self._pieces, (start, 0, 0))
        overlaps = (index > 0 and self._pieces[index - 1][1] > start) or (
            index < len(self._pieces) and self._pieces[index][0] < end
        )
        return None if overlaps or self._passed else index

    def read_into(self, offset: int, out: memoryview) -> None:
        self._inner.read_into(offset, out)
        end = offset + len(out)
        if len(out) < min(self.size, 1 << 15):
            return  # summing crumbs costs more than reading them again
        with self._lock:
            if self._free_slot(offset, end) is None:
                return
        piece = (offset, end, self._crc.of(out))
        with self._lock:
            if (index := self._free_slot(offset, end)) is not None:
                self._pieces.insert(index, piece)

    def gather(self, offset: int, stride: int, run: int, out: memoryview) -> None:
        self._inner.gather(offset, stride, run, out)

    def check(self) -> None:
        with self._lock:
            if self._passed:
                return
            if self._total() != self._expected:
                raise mismatch(self.label, self._crc)
            self._passed, self._pieces = True, []
        self._inner.check()

    @property
    def beneath(self) -> Sequence[Blob]:
        return (self._inner,)

    @property
    def on_disk(self) -> tuple[str, int] | None:
        return self._inner.on_disk

    def _total(self) -> int:
        total = position = 0
        for start, end, checksum in self._pieces:
            total = summed(self._inner, self._crc, position, start, total)
            total, position = self._crc.join(total, checksum, end - start), end
        return summed(self._inner, self._crc, position, self.size, total)


def summed(blob: Blob, crc: Crc, start: int, end: int, before: int = 0) -> int:
    """Return the checksum of a range of bytes, which follow others whose checksum is `before`."""
    total, buffer = before, memoryview(bytearray(min(CHUNK, end - start)))
    for offset in range(start, end, CHUNK):
        blob.read_into(offset, piece := buffer[: end - offset])
        total = crc.join(total, crc.of(piece), len(piece))
    return total


class _Stream(io.RawIOBase):
    """Reads a blob as a file."""

    def __init__(self, blob: Blob) -> None:
        self._blob, self._position = blob, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + (0, self._position, self._blob.size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        out = memoryview(buffer).cast("B")[: max(0, self._blob.size - self._position)]
        if len(out):
            self._blob.read_into(self._position, out)
        self._position += len(out)
        return len(out)
