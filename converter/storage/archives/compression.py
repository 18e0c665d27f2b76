"""Decompression in bounded chunks, under the limit on expansion."""

import bz2
import lzma
from collections.abc import Iterator
from typing import Any

from ...common import limits
from ...common.errors import cut_off, damaged
from ...common.lazy import zlib_ng
from ...tensors.blobs import CHUNK, Blob

_MAGIC = {b"\x1f\x8b\x08": "gzip", b"BZh": "bzip2", b"\xfd7z": "xz"}


def compression_of(head: bytes) -> str | None:
    """The method that a file's first bytes name, if any."""
    method = _MAGIC.get(head[:3])
    return None if method == "bzip2" and head[4:10] != b"1AY&SY" else method


def _decompressor(method: str) -> tuple[Any, Any]:
    if method == "bzip2":
        return bz2.BZ2Decompressor(), OSError
    if method == "xz":
        return lzma.LZMADecompressor(memlimit=1 << 27), lzma.LZMAError

    return zlib_ng.decompressobj(31 if method == "gzip" else -15), zlib_ng.error


def inflate(blob: Blob, method: str, size: int | None = None) -> Iterator[bytes]:
    """The decompressed bytes. `size` is the length that a container promised."""
    position = produced = 0
    while True:
        decompressor, failure = _decompressor(method)
        data = chunk = b""
        while not decompressor.eof:
            if not data and len(chunk) < CHUNK:
                if position == blob.size:
                    raise cut_off(blob.label, f"its {method} stream ends early")
                data = blob.read(position, min(CHUNK // 4, blob.size - position))
                position += len(data)
            try:
                chunk = decompressor.decompress(data, CHUNK)
            except failure as error:
                raise damaged(blob.label, f"its {method} stream is corrupt ({error})") from None
            data = getattr(decompressor, "unconsumed_tail", b"")
            produced += len(chunk)
            if size is None:
                limits.check_expansion(blob.label, position - len(data), produced)
            elif produced > size:
                raise damaged(blob.label, "it unpacks to more than its stated size")
            yield chunk
        position -= len(decompressor.unused_data)
        if size is not None or not compression_of(
            blob.read(position, min(10, blob.size - position))
        ):
            return
