"""Reads a file of the oldest format whose datasets are contiguous numbers, as Keras saves them.

At anything else, damage too, it gives up. The HDF5 library then reads the file, or says why not.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import suppress
from math import prod
from typing import Any

from ...common import limits
from ...common.errors import SourceError
from ...tensors import dtypes
from ...tensors.blobs import Blob
from ...tensors.boxes import Shape
from ...tensors.tensor import Stored, Tensor
from . import parts
from .parts import Attribute, Contents, padded

DTYPES = (*(d for d in dtypes.BY_CODE.values() if "complex" not in d.name), dtypes.BFLOAT16)
_BY_DATATYPE = {padded(parts.datatype(dtype)): dtype for dtype in DTYPES}
# Padding, fill values, a comment and times.
_IGNORED = {0, 4, parts.FILL, 13, 14, 18}
_SHARED = 2  # a message's flag: it lies elsewhere
_Messages = list[tuple[int, bytes]]


class _Unusual(Exception):
    """The file is not of the plain kind."""


def _expect(condition: object) -> None:
    if not condition:
        raise _Unusual


def read_plain(blob: Blob) -> Contents | None:
    """None for any other file."""
    with suppress(_Unusual, SourceError, struct.error, ValueError, LookupError, RecursionError):
        return _Reader(blob).contents()
    return None


class _Reader:
    """Follows the addresses in one file."""

    def __init__(self, blob: Blob) -> None:
        self._blob, self._found = blob, Contents({}, {})
        # Structures that share their bytes could otherwise take any amount of time and memory.
        self._budget = 2 * min(blob.size, limits.HEADER.most) + (1 << 20)
        self._most_depth, self._most_groups = limits.NESTING.most, limits.ENTRIES.most
        self._trees: set[int] = set()
        self._collections: dict[int, dict[int, bytes]] = {}

    def contents(self) -> Contents:
        """Raises where the file is not plain."""
        start, _, _, _, base, _, end, driver = self._unpack(parts.SUPERBLOCK, 0)
        _expect(start == parts.SUPERBLOCK_START and base == 0 and driver == parts.NOWHERE)
        _expect(end <= self._blob.size)
        self._add("", self._unpack(parts.ENTRY, parts.SUPERBLOCK.size)[1])
        _expect("" in self._found.groups)
        return self._found

    def _spend(self, size: int) -> None:
        self._budget -= size
        _expect(self._budget > 0)

    def _read(self, address: int, size: int) -> bytes:
        self._spend(size)
        return self._blob.read(address, size)

    def _unpack(self, structure: struct.Struct, address: int) -> tuple[Any, ...]:
        return structure.unpack(self._read(address, structure.size))

    def _add(self, path: str, address: int) -> None:
        """One object, and all below it."""
        messages = self._messages(address)
        own = {kind: data for kind, data in messages if kind != parts.ATTRIBUTE_OF}
        if own.keys() == {parts.DATASPACE, parts.DATATYPE, parts.LAYOUT}:
            self._found.tensors[path] = self._tensor(own)
            return
        _expect(own.keys() == {parts.SYMBOLS} and path.count("/") < self._most_depth)
        attributes = [self._attribute(data) for kind, data in messages if kind != parts.SYMBOLS]
        self._found.groups[path] = dict(sorted(attributes, key=lambda pair: pair[0]))
        _expect(len(self._found.groups) <= self._most_groups)
        for name, child in self._links(*parts.PAIR.unpack_from(own[parts.SYMBOLS])):
            self._spend(len(path) + len(name))
            self._add(f"{path}/{name}" if path else name, child)

    def _messages(self, address: int) -> _Messages:
        """Those of an object's header that say something."""
        version, left, _, size = self._unpack(parts.OBJECT, address)
        _expect(version == 1)
        blocks, messages = [(address + parts.OBJECT.size, size)], []
        for place in blocks:
            block, at = self._read(*place), 0
            while at < len(block):
                kind, size, flags = parts.MESSAGE.unpack_from(block, at)
                at, left = at + parts.MESSAGE.size + size, left - 1
                _expect(left >= 0 and at <= len(block) and not flags & _SHARED)
                if kind == parts.CONTINUATION:
                    blocks.append(parts.PAIR.unpack_from(block, at - size))
                elif kind not in _IGNORED:
                    messages.append((kind, block[at - size : at]))
        return messages

    def _tensor(self, messages: dict[int, bytes]) -> Tensor:
        start, address, size = parts.CONTIGUOUS.unpack_from(messages[parts.LAYOUT])
        dtype, shape = _BY_DATATYPE[messages[parts.DATATYPE]], _shape(messages[parts.DATASPACE])
        _expect(start == parts.CONTIGUOUS_START and size == prod(shape) * dtype.size)
        _expect(size == 0 or parts.SUPERBLOCK.size < address < parts.NOWHERE)
        return Stored(self._blob, dtype, shape, address if size else 0)

    def _links(self, tree: int, heap: int) -> Iterator[tuple[str, int]]:
        """A group's entries in the order of their names, each with its object's address."""
        start, size, _, address = self._unpack(parts.HEAP, heap)
        _expect(start == parts.HEAP_START)
        names, last = self._read(address, size), b""
        for leaf in self._leaves(tree):
            start, count = self._unpack(parts.LEAF, leaf)
            _expect(start == parts.LEAF_START)
            entries = self._read(leaf + parts.LEAF.size, count * parts.ENTRY.size)
            for at, child, cached, _, _ in parts.ENTRY.iter_unpack(entries):
                name = names[at : names.index(0, at)]
                is_hard_link = cached < 2
                _expect(is_hard_link and name > last and name != b"." and b"/" not in name)
                last = name
                yield name.decode(), child

    def _leaves(self, tree: int) -> Iterator[int]:
        start, level, count, _, _ = self._unpack(parts.NODE, tree)
        _expect(start == parts.NODE_START and tree not in self._trees)
        self._trees.add(tree)
        pairs = self._read(tree + parts.NODE.size, count * parts.PAIR.size)
        for _, child in parts.PAIR.iter_unpack(pairs):
            yield from self._leaves(child) if level else [child]

    def _attribute(self, message: bytes) -> tuple[str, Attribute]:
        version, *sizes = parts.ATTRIBUTE.unpack_from(message)
        _expect(version == 1)
        fields, at = [], parts.ATTRIBUTE.size
        for size in sizes:
            fields.append(message[at : at + size])
            at += size + -size % 8
        name, datatype, shape = fields[0][:-1].decode(), fields[1], _shape(fields[2])
        size = prod(shape) * parts.size_of(datatype)
        data = message[at : at + size]
        _expect(len(data) == size and parts.size_of(datatype))
        if parts.is_any_text(datatype):
            strings = tuple(self._string(*own) for own in parts.STRING_PLACE.iter_unpack(data))
            return name, Attribute.of_strings(strings, shape, bool(datatype[2] & 15))
        _expect(parts.is_fixed_text(datatype) or padded(datatype) in _BY_DATATYPE)
        return name, Attribute(datatype, shape, data)

    def _string(self, size: int, collection: int, number: int) -> bytes:
        if not size:
            return b""
        if collection not in self._collections:
            self._collections[collection] = self._strings(collection)
        string = self._collections[collection][number]
        self._spend(size)
        _expect(len(string) == size)
        return string

    def _strings(self, collection: int) -> dict[int, bytes]:
        start, size = self._unpack(parts.COLLECTION, collection)
        _expect(start == parts.COLLECTION_START)
        block, at, strings = self._read(collection, size), parts.COLLECTION.size, {}
        while at + parts.STRING.size <= len(block):
            number, size = parts.STRING.unpack_from(block, at)
            if not number:  # the free space
                break
            at += parts.STRING.size
            strings[number] = block[at : at + size]
            at += size + -size % 8
        return strings


def _shape(dataspace: bytes) -> Shape:
    version, rank = dataspace[:2]
    _expect(version == 1 and rank <= limits.MAX_RANK)
    return struct.unpack_from(f"<{rank}Q", dataspace, 8)
