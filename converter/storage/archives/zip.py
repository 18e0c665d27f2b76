"""Zip members as blobs, and a zip writer whose checksums are filled in after streaming.

The standard library reads members in sequence only, and builds its whole index before any limit
can be checked.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import partial

from ...common import limits
from ...common.errors import SourceError, cut_off, damaged
from ...tensors.blobs import Blob, Checked, Deferred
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
        self._blob, self._spool = blob, spool
        count, size, offset, self.comment = self._end_record()
        limits.ENTRIES.check(blob.label, count)
        limits.HEADER.check(blob.label, size)
        expanded = 0
        for stored_name, method, crc, packed, full, at in self._members(blob.read(offset, size)):
            name = stored_name.decode("utf-8", "replace")
            expanded += full
            limits.check_expansion(blob.label, blob.size, expanded)
            label = f"{blob.label} ({name})"
            member: Blob = Deferred(
                full, label, partial(self._open, label, stored_name, method, packed, full, at)
            )
            # torch writes 0 for every checksum after set_crc32_options(False).
            self.add(name, Checked(member, CRC32, crc, label) if crc else member)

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

    def _members(self, directory: bytes) -> Iterator[tuple[bytes, int, int, int, int, int]]:
        """Each file's name, method, checksum, packed size, full size and offset."""
        at = 0
        for _ in range(limits.ENTRIES.most + 1):
            if at >= len(directory):
                return
            fields = _CENTRAL.unpack_from(directory, at)
            if fields[0] != b"PK\x01\x02":
                raise damaged(self.label, "its zip directory is unreadable")
            flags, method, crc, packed, full = fields[3], fields[4], *fields[7:10]
            name_end = at + _CENTRAL.size + fields[10]
            name = directory[at + _CENTRAL.size : name_end]
            full, packed, offset = _widened(
                [full, packed, fields[16]], directory[name_end : name_end + fields[11]]
            )
            at = name_end + fields[11] + fields[12]
            if flags & 1:
                raise SourceError(f"{self.label}: it is encrypted.", "Unpack it first.")
            is_link = (fields[15] >> 28) == 0o12
            if not name.endswith((b"/", b"\\")) and not is_link:
                yield name, method, crc, packed, full, offset
        raise limits.ENTRIES.error(self.label)

    def _open(self, label: str, name: bytes, method: int, packed: int, full: int, at: int) -> Blob:
        start = self._blob.read(at, _LOCAL.size + len(name))
        header = _LOCAL.unpack_from(start)
        if header[0] != b"PK\x03\x04":
            raise damaged(label, "its zip header is unreadable")
        if header[9] != len(name) or not start.endswith(name):
            raise damaged(label, "the zip's directory and the member's header give different names")
        data = self._blob.window(at + _LOCAL.size + header[9] + header[10], packed, label)
        if method == 0:
            return data
        if method == 8:
            return self._spool.keep(inflate(data, "deflate", full), label)
        raise SourceError(f"{label}: zip method {method} is not supported.", "Unpack it first.")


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
        """Stream the tensors, fill in their checksums, and write the directory."""
        self._output.flush()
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
