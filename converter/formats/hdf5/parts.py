"""What the reader and the writer share: the structures of version 0 of HDF5's file format."""

from __future__ import annotations

import struct
from typing import NamedTuple, TypeAlias

from ...tensors import dtypes
from ...tensors.boxes import Shape
from ...tensors.dtypes import DType
from ...tensors.tensor import Tensor

MAGIC = b"\x89HDF\r\n\x1a\n"
# All versions are 0, and addresses and lengths take 8 bytes.
SUPERBLOCK_START = MAGIC + bytes([0, 0, 0, 0, 0, 8, 8, 0])
NOWHERE = (1 << 64) - 1  # an address that is not set

# After its start: half the room of a leaf and of a node, flags, and the addresses of the base, the
# free space, the end of the file and the driver's block. The root's entry follows.
SUPERBLOCK = struct.Struct("<16s2HI4Q")
ENTRY = struct.Struct("<QQI4xQQ")  # name, object header, what is cached; a group's tree and heap
OBJECT = struct.Struct("<BxHII4x")  # version, messages, links to it, size
MESSAGE = struct.Struct("<HHB3x")  # kind, size, flags
NODE = struct.Struct("<5sBHQQ")  # signature, level, children, left and right neighbours
LEAF = struct.Struct("<6sH")  # signature, entries
HEAP = struct.Struct("<8s3Q")  # signature, size, first free place, address
COLLECTION = struct.Struct("<8sQ")  # of strings: signature, size
STRING = struct.Struct("<H6xQ")  # in a collection: number, size
STRING_PLACE = struct.Struct("<IQI")  # size, collection, number
ATTRIBUTE = struct.Struct("<Bx3H")  # version, and the sizes of its name, datatype and dataspace
CONTIGUOUS = struct.Struct("<2sQQ")  # version and class, address, size
PAIR = struct.Struct("<QQ")

NODE_START, LEAF_START, CONTIGUOUS_START = b"TREE\0", b"SNOD\1\0", b"\3\1"
HEAP_START, COLLECTION_START = b"HEAP\0\0\0\0", b"GCOL\1\0\0\0"

# The kinds of messages.
DATASPACE, DATATYPE, FILL, LAYOUT, ATTRIBUTE_OF, CONTINUATION, SYMBOLS = 1, 3, 5, 8, 12, 16, 17

_FIXED_TEXT, _ANY_LENGTH = 0x13, 0x19  # a datatype's first byte: its version, and then its class
_EXPONENT_BITS = {2: 5, 4: 8, 8: 11}


def padded(data: bytes) -> bytes:
    """To a multiple of 8 bytes."""
    return data + bytes(-len(data) % 8)


def datatype(dtype: DType) -> bytes:
    """As h5py describes a little-endian one. bfloat16 is two opaque bytes, as Keras has it."""
    size, bits = dtype.size, 8 * dtype.size
    if dtype == dtypes.BFLOAT16:
        return struct.pack("<B3xI", 0x15, size)
    if dtype.name == "bool":  # an enumeration of two names
        names = padded(b"FALSE\0") + padded(b"TRUE\0")
        return struct.pack("<BB2xI", 0x18, 2, 1) + datatype(dtypes.DTYPES["int8"]) + names + b"\0\1"
    if not dtype.is_float:
        return struct.pack("<BB2xI2H", 0x10, 0 if dtype.name[0] == "u" else 8, size, 0, bits)
    exponent = _EXPONENT_BITS[size]
    mantissa, bias = bits - 1 - exponent, (1 << exponent - 1) - 1
    fields = (0x11, 0x20, bits - 1, size, 0, bits, mantissa, exponent, 0, mantissa, bias)
    return struct.pack("<3BxI2H4BI", *fields)


class Attribute(NamedTuple):
    """It keeps its datatype as stored, so that any kind can be written again."""

    datatype: bytes  # empty where it cannot be
    shape: Shape | None  # None: it holds nothing
    data: bytes | tuple[bytes, ...]  # the second for strings of any length

    @classmethod
    def of_strings(
        cls, strings: tuple[bytes, ...], shape: Shape | None, is_utf8: bool
    ) -> Attribute:
        """Strings of any length."""
        start = struct.pack("<3BxI", _ANY_LENGTH, 1, is_utf8, STRING_PLACE.size)
        return cls(start + datatype(dtypes.DTYPES["uint8"]), shape, strings)

    @classmethod
    def of_text(cls, text: str) -> Attribute:
        """As h5py stores a `str`."""
        return cls.of_strings((text.encode("utf-8", "replace"),), (), is_utf8=True)

    @classmethod
    def of_names(cls, names: list[bytes]) -> Attribute:
        """As h5py stores an array of bytes: all are padded to the longest."""
        size = max([1, *map(len, names)])
        data = b"".join(name.ljust(size, b"\0") for name in names)
        return cls(struct.pack("<BB2xI", _FIXED_TEXT, 1, size), (len(names),), data)

    @property
    def is_sound(self) -> bool:
        """Whether it can be written, and its strings are UTF-8, as Keras reads them."""
        if isinstance(self.data, tuple):
            return all(string.decode("utf-8", "replace").encode() == string for string in self.data)
        return bool(self.datatype)

    @property
    def texts(self) -> list[str]:
        """The strings that it holds, if it is of strings."""
        strings: tuple[bytes, ...] | list[bytes] = ()
        if isinstance(self.data, tuple):
            strings = self.data
        elif self.datatype and self.datatype[0] & 15 == _FIXED_TEXT & 15:
            size, filler = size_of(self.datatype), b" " if self.datatype[1] & 15 == 2 else b""
            places = range(0, len(self.data), size)
            strings = [
                self.data[at : at + size].partition(b"\0")[0].rstrip(filler) for at in places
            ]
        return [string.decode("utf-8", "surrogateescape") for string in strings]


def size_of(described: bytes) -> int:
    """Of one element of a datatype."""
    return int.from_bytes(described[4:8], "little")


Attributes: TypeAlias = dict[str, Attribute]


class Dataset(NamedTuple):
    """What the HDF5 library says of a dataset."""

    dtype: str  # numpy's name for it; "" for text, or where it holds nothing
    shape: Shape
    offset: int | None  # None where only the library can decode it
    stored_size: int
    is_big_endian: bool


class Hdf5Listing(NamedTuple):
    """A file's groups and datasets by their paths, as the HDF5 library lists them."""

    groups: dict[str, Attributes]
    datasets: dict[str, Dataset]


class Hdf5Contents(NamedTuple):
    """A file's groups and datasets by their paths, depth first. The root's path is empty."""

    groups: dict[str, Attributes]
    tensors: dict[str, Tensor]
