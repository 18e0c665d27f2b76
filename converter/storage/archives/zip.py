"""Zip members as blobs, and a zip writer whose checksums are filled in after streaming.

The standard library reads members in sequence only, and builds its whole index before any limit
can be checked.
"""

from __future__ import annotations

import struct
import threading
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ...common import limits
from ...common.errors import SourceError, cut_off, damaged
from ...tensors.blobs import Blob, Checked, Deferred, mismatch
from ...tensors.checksums import CRC32
from ...tensors.tensor import Tensor
from ..folders import ListedFolder
from ..output import Output, Slot
from ..spool import Spool
from .compression import inflate

_LOCAL = struct.Struct("<4s5H3I2H")
_CENTRAL = struct.Struct("<4s6H3I5H2I")
_END = struct.Struct("<4s4H2IH")
_END64 = struct.Struct("<4sQ2H2I4Q")
_LOCATOR = struct.Struct("<4sIQI")
_FULL = 0xFFFFFFFF
_UTF8, _JANUARY_1980 = 0x800, 0x21


class ZipFolder(ListedFolder):
    """Reads only the directory. A member is located, and checked, when it is first read."""

    def __init__(self, blob: Blob, spool: Spool) -> None:
        super().__init__(blob.label)
        self._blob = blob
        count, size, offset, self.comment = self._end_record()
        limits.ENTRIES.check(blob.label, count)
        limits.HEADER.check(blob.label, size)
        archive, expanded = _Archive(blob, spool, threading.Lock()), 0
        for member in self._members(archive, blob.read(offset, size)):
            expanded += member.size
            self.add(member.name.decode("utf-8", "replace"), member)
        limits.check_expansion(blob.label, blob.size, expanded)

    def _end_record(self) -> tuple[int, int, int, bytes]:
        length = min(self._blob.size, 65_535 + _END.size + _LOCATOR.size)
        tail = self._blob.read(self._blob.size - length, length)
        at = tail.rfind(b"PK\x05\x06", 0, max(0, length - _END.size + 4))
        if at < 0:
            raise cut_off(self.label, "the zip archive has no directory at its end")
        count, size, offset = _END.unpack_from(tail, at)[4:7]
        if at >= _LOCATOR.size and tail.startswith(b"PK\x06\x07", at - _LOCATOR.size):
            record = self._blob.read(_LOCATOR.unpack_from(tail, at - _LOCATOR.size)[2], _END64.size)
            count, size, offset = _END64.unpack(record)[7:]
        return count, size, offset, tail[at + _END.size :]

    def _members(self, archive: _Archive, directory: bytes) -> Iterator[_Member]:
        """The files, without folders and links."""
        at, end = 0, len(directory)
        for _ in range(limits.ENTRIES.most + 1):
            if at >= end:
                return
            (magic, _, _, flags, method, _, _, crc, packed, full, name_size, extra_size,
             comment_size, _, _, mode, offset) = _CENTRAL.unpack_from(directory, at)  # fmt: skip
            if magic != b"PK\x01\x02":
                raise damaged(self.label, "its zip directory is unreadable")
            name_end = at + _CENTRAL.size + name_size
            name = directory[at + _CENTRAL.size : name_end]
            if extra_size:
                extra = directory[name_end : name_end + extra_size]
                full, packed, offset = _widened([full, packed, offset], extra)
            at = name_end + extra_size + comment_size
            if flags & 1:
                raise SourceError(f"{self.label}: it is encrypted.", "Unpack it first.")
            is_link = (mode >> 28) == 0o12
            if not name.endswith((b"/", b"\\")) and not is_link:
                yield _Member(archive, name, method, crc, packed, full, offset)
        raise limits.ENTRIES.error(self.label)


class _Archive(NamedTuple):
    """What the members of one zip share."""

    blob: Blob
    spool: Spool
    lock: threading.Lock


class _Member(Blob):
    """One that is stored as it is and read in one piece is checked there and then.

    Any other use goes through a blob that sums its pieces, and is made when it is first needed.
    """

    __slots__ = (
        "_archive",
        "_at",
        "_crc",
        "_method",
        "_packed",
        "_passed",
        "_pieces",
        "name",
        "size",
    )

    def __init__(
        self, archive: _Archive, name: bytes, method: int, crc: int, packed: int, size: int, at: int
    ) -> None:
        self._archive, self.name, self.size, self._at = archive, name, size, at
        self._method, self._crc, self._packed = method, crc, packed
        # torch writes 0 for every checksum after set_crc32_options(False).
        self._passed: bool | None = None if crc else True
        self._pieces: Blob | None = None

    @property
    def label(self) -> str:  # type: ignore[override]
        return f"{self._archive.blob.label} ({self.name.decode('utf-8', 'replace')})"

    @property
    def is_summed(self) -> bool:  # type: ignore[override]
        return bool(self._crc)

    def read_into(self, offset: int, out: memoryview) -> None:
        if not len(out) == self.size == self._packed or self._method:
            self._in_pieces().read_into(offset, out)
            return
        self._archive.blob.read_into(self._start(), out)
        if self._crc and self._passed is not False:
            self._passed = CRC32.of(out) == self._crc

    def gather(self, offset: int, stride: int, run: int, out: memoryview) -> None:
        self._in_pieces().gather(offset, stride, run, out)

    def check(self) -> None:
        if self._passed is False:
            raise mismatch(self.label, CRC32)
        if self._passed and not self._pieces:
            self._archive.blob.check()
        else:
            self._in_pieces().check()

    @property
    def beneath(self) -> tuple[Blob]:
        return (self._archive.blob,)

    @property
    def on_disk(self) -> tuple[str, int] | None:
        return None if self._method else self._contents().on_disk

    def _in_pieces(self) -> Blob:
        with self._archive.lock:
            if self._pieces is None:
                data = Deferred(self.size, self.label, self._contents)
                self._pieces = Checked(data, CRC32, self._crc, self.label) if self._crc else data
            return self._pieces

    def _start(self) -> int:
        """Of its bytes, which follow a header of its own."""
        blob = self._archive.blob
        header = blob.read(self._at, _LOCAL.size + len(self.name))
        magic, *_, name_size, extra_size = _LOCAL.unpack_from(header)
        if magic != b"PK\x03\x04":
            raise damaged(self.label, "its zip header is unreadable")
        if name_size != len(self.name) or not header.endswith(self.name):
            problem = "the zip's directory and the member's header give different names"
            raise damaged(self.label, problem)
        start: int = self._at + _LOCAL.size + name_size + extra_size
        blob.require(start, self._packed)
        return start

    def _contents(self) -> Blob:
        data = self._archive.blob.window(self._start(), self._packed, self.label)
        if self._method == 0:
            return data
        if self._method == 8:
            return self._archive.spool.keep(inflate(data, "deflate", self.size), self.label)
        problem = f"{self.label}: zip method {self._method} is not supported."
        raise SourceError(problem, "Unpack it first.")


def _widened(values: list[int], extra: bytes) -> list[int]:
    """Fields too large for 32 bits follow, in this order, in the zip64 extra field."""
    while _FULL in values and len(extra) >= 4:
        kind, size = struct.unpack_from("<2H", extra)
        if kind == 1:
            wide = list(struct.unpack_from(f"<{size // 8}Q", extra, 4))
            return [wide.pop(0) if value == _FULL else value for value in values]
        extra = extra[4 + size :]
    return values


class ZipWriter:
    """Stored members, each aligned to 64 bytes so that it can be memory-mapped."""

    def __init__(self, output: Output) -> None:
        self._output, self._file = output, output.file()
        self._members: list[tuple[bytes, int, int, bytes, Slot | None]] = []

    def add(self, name: str, data: bytes = b"", tensor: Tensor | None = None) -> None:
        """A member holding `data`, followed by the bytes of `tensor`."""
        path, at = name.encode("utf-8", "replace"), self._file.position
        size = len(data) + (tensor.nbytes if tensor else 0)
        extra = struct.pack("<2H2Q", 1, 16, size, size) if size >= _FULL else b""
        padding = -(at + _LOCAL.size + len(path) + len(extra) + 4) % 64
        extra += b"FB" + struct.pack("<H", padding) + b"Z" * padding
        fields = (45, _UTF8, 0, 0, _JANUARY_1980, 0, *[min(size, _FULL)] * 2, len(path), len(extra))
        self._file.write(_LOCAL.pack(b"PK\x03\x04", *fields) + path + extra + data)
        slot = self._file.tensor(tensor, CRC32) if tensor else None
        self._members.append((path, at, size, data, slot))

    def close(self, comment: bytes = b"") -> None:
        """The checksums and the directory follow once the tensors have streamed."""
        self._output.afterwards(partial(self._finish, comment))

    def _finish(self, comment: bytes) -> None:
        file, start, directory = self._file, self._file.position, bytearray()
        for path, at, size, data, slot in self._members:
            crc = CRC32.of(data)
            if slot:
                crc = CRC32.join(crc, slot.checksum, slot.tensor.nbytes)
            file.position = at + 14
            file.write(struct.pack("<I", crc))
            wide = [value for value in (size, size, at) if value >= _FULL]
            extra = struct.pack(f"<2H{len(wide)}Q", 1, 8 * len(wide), *wide) if wide else b""
            directory += _CENTRAL.pack(
                b"PK\x01\x02", 45, 45, _UTF8, 0, 0, _JANUARY_1980, crc, *[min(size, _FULL)] * 2,
                len(path), len(extra), 0, 0, 0, 0, min(at, _FULL),
            ) + path + extra  # fmt: skip
        count, size = len(self._members), len(directory)
        file.position = start
        file.write(bytes(directory))
        file.write(_END64.pack(b"PK\x06\x06", 44, 45, 45, 0, 0, count, count, size, start))
        file.write(_LOCATOR.pack(b"PK\x06\x07", 0, start + size, 1))
        counts = [min(count, 0xFFFF)] * 2
        file.write(_END.pack(b"PK\x05\x06", 0, 0, *counts, size, min(start, _FULL), len(comment)))
        file.write(comment)
