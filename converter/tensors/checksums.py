"""CRC32 and CRC32C over blocks that may arrive in any order."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from ..common.lazy import ctypes, google_crc32c, zlib_ng
from . import kernel

_ONE = 1 << 31  # the polynomial 1, in reflected bit order


class Crc(NamedTuple):
    """One kind of checksum. `of` sums a block."""

    name: str
    polynomial: int
    of: Callable[[bytes | memoryview], int]

    def join(self, first: int, second: int, second_size: int) -> int:
        """The checksum of two blocks laid end to end, from the checksum of each."""
        if not first:
            return second
        return _multiply(first, _shift(second_size, self.polynomial), self.polynomial) ^ second


def _multiply(a: int, b: int, polynomial: int) -> int:
    product = 0
    while a:
        if a & _ONE:
            product ^= b
        a = (a << 1) & 0xFFFFFFFF
        b = (b >> 1) ^ (polynomial if b & 1 else 0)
    return product


@lru_cache(maxsize=1024)
def _shift(size: int, polynomial: int) -> int:
    """x to the power of 8 * size, modulo the polynomial."""
    if size <= 1:
        return _ONE >> (8 * size)
    half = _shift(size // 2, polynomial)
    return _multiply(_multiply(half, half, polynomial), _shift(size % 2, polynomial), polynomial)


def _crc32(data: bytes | memoryview) -> int:
    return zlib_ng.crc32(data)


def _crc32c(data: bytes | memoryview) -> int:
    if (checksum := kernel.crc32c(data)) is not None:
        return checksum
    # The library keeps the GIL meanwhile. It takes bytes and ctypes arrays, but no memoryview.
    is_copied = isinstance(data, bytes) or data.readonly or len(data) < 1 << 16
    accepted = bytes(data) if is_copied else (ctypes.c_char * len(data)).from_buffer(data)
    return int(google_crc32c.value(accepted))


CRC32 = Crc("CRC32", 0xEDB88320, _crc32)
CRC32C = Crc("CRC32C", 0x82F63B78, _crc32c)
