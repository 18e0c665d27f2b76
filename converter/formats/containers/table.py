"""The sorted table of LevelDB, which TensorFlow uses as a checkpoint's index."""

import struct
from collections.abc import Iterator

from ...common import limits
from ...common.errors import cut_off, damaged
from ...common.lazy import cramjam
from ...tensors.blobs import Blob
from ...tensors.checksums import CRC32C
from .protobuf import read_varint, varint

MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER, _BLOCK = 48, 1 << 18
_SNAPPY = 1
_MASK_DELTA = 0xA282EAD8


def mask(crc: int) -> int:
    """A checksum as LevelDB stores it."""
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFFFFFF


def unmask(masked: int) -> int:
    """The inverse of `mask`."""
    rotated = (masked - _MASK_DELTA) & 0xFFFFFFFF
    return (rotated >> 17 | rotated << 15) & 0xFFFFFFFF


def is_table(blob: Blob) -> bool:
    """By the magic number at its end."""
    return blob.size >= _FOOTER and blob.read(blob.size - 8, 8) == MAGIC


def read_table(blob: Blob) -> dict[bytes, bytes]:
    """Its keys and values."""
    if not is_table(blob):
        raise cut_off(blob.label, "the index has no footer")
    data = blob.read_all()
    _, at = read_varint(data, len(data) - _FOOTER)
    _, at = read_varint(data, at)
    entries: dict[bytes, bytes] = {}
    index, size = _block(data, data[at : at + 20], blob.label), 0
    for handle in dict.fromkeys(value for _, value in _entries(index, blob.label)):
        block = _block(data, handle, blob.label)
        limits.HEADER.check(blob.label, size := size + len(block))
        entries.update(_entries(block, blob.label))
        limits.ENTRIES.check(blob.label, len(entries))
    return entries


def _block(data: bytes, handle: bytes, label: str) -> bytes:
    """Return the block that a handle points to, checked and decompressed."""
    start, at = read_varint(handle, 0)
    end = start + read_varint(handle, at)[0]
    compression, checksum = struct.unpack_from("<BI", data, end)
    if CRC32C.of(data[start : end + 1]) != unmask(checksum):
        raise damaged(label, "a checksum in the index does not match")
    if compression not in (0, _SNAPPY):
        raise damaged(label, "its index is compressed in an unknown way")
    if not compression:
        return data[start:end]
    limits.HEADER.check(label, read_varint(data, start)[0])
    try:
        return bytes(cramjam.snappy.decompress_raw(data[start:end]))
    except cramjam.DecompressionError:
        raise damaged(label, "a block of its index cannot be decompressed") from None


def _entries(data: bytes, label: str) -> Iterator[tuple[bytes, bytes]]:
    """Yield the keys and values of one block."""
    end = len(data) - 4 - 4 * int.from_bytes(data[-4:], "little")  # the restart points follow
    key, at = b"", 0
    while at < end:
        shared, at = read_varint(data, at)
        fresh, at = read_varint(data, at)
        size, at = read_varint(data, at)
        key, at = key[:shared] + data[at : at + fresh], at + fresh + size
        if len(key) > 1 << 14:
            raise damaged(label, "a name is impossibly long")
        yield key, data[at - size : at]


def build_table(entries: dict[bytes, bytes]) -> bytes:
    """The bytes of a table that holds these entries."""
    table = bytearray()

    def add_block(pairs: list[tuple[bytes, bytes]]) -> bytes:
        block, restarts = bytearray(), []
        for key, value in pairs:
            restarts.append(len(block))
            block += b"\0" + varint(len(key)) + varint(len(value)) + key + value
        restarts = restarts or [0]
        block += struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
        handle = varint(len(table)) + varint(len(block))
        table.extend(block + b"\0" + struct.pack("<I", mask(CRC32C.of(bytes(block) + b"\0"))))
        return handle

    index, pending, size = [], [], 0
    for count, (key, value) in enumerate(sorted(entries.items()), 1):
        pending.append((key, value))
        size += len(key) + len(value)
        if size >= _BLOCK or count == len(entries):
            index.append((key, add_block(pending)))
            pending, size = [], 0
    handles = add_block([]) + add_block(index)
    return bytes(table) + handles.ljust(_FOOTER - 8, b"\0") + MAGIC
