"""Writes a file of HDF5's oldest format: the tensors first, and then all that describes them."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from ...common.errors import OutputError, damaged
from ...storage.output import OutputFile
from ...tensors import dtypes
from ...tensors.boxes import Shape
from ...tensors.tensor import Tensor
from . import parts
from .parts import NOWHERE, Attribute, Attributes, Hdf5Contents, padded

_PER_LEAF, _PER_NODE = 8, 32  # as the library has it; a file states their halves
_LEAF_SIZE = parts.LEAF.size + _PER_LEAF * parts.ENTRY.size
_NODE_SIZE = parts.NODE.size + _PER_NODE * parts.PAIR.size + 8
_NO_FREE_PLACE = 1
_FILL = bytes([2, 1, 1, 1, 0, 0, 0, 0])  # room is given at once, and is never filled
_LEAST_COLLECTION, _MOST_STRINGS = 4096, 60_000
_MOST_IN_A_MESSAGE = 0xFFF8
_ALIGNED_FROM = 1 << 20


class _Object(NamedTuple):
    """What an entry says of it. Only a group has a tree and a heap."""

    header: int
    tree: int = 0
    heap: int = 0

    def entry(self, name: int) -> bytes:
        """`name` is a place in the parent's heap."""
        return parts.ENTRY.pack(name, self.header, bool(self.tree), self.tree, self.heap)


class _Group:
    """With its children by name: groups, and the paths of datasets."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.children: dict[bytes, _Group | str] = {}


def write(contents: Hdf5Contents, file: OutputFile) -> None:
    """The groups above each path are made too."""
    _Hdf5Writer(contents, file).write()


def _tree_of(contents: Hdf5Contents) -> _Group:
    groups = {"": _Group("")}

    def parent_of(path: str) -> tuple[_Group, bytes]:
        above, _, name = path.rpartition("/")
        if above not in groups:
            add(above, _Group(above))
        return groups[above], name.encode("utf-8", "surrogateescape")

    def add(path: str, child: _Group | str) -> None:
        parent, name = parent_of(path)
        if name in parent.children:
            problem = (
                f"HDF5 cannot hold the name '{path}': a tensor and a group would both have it."
            )
            raise OutputError(problem, "Use --rename.")
        parent.children[name] = child
        if isinstance(child, _Group):
            groups[path] = child

    for path in contents.groups:
        if path not in groups:
            add(path, _Group(path))
    for path in contents.tensors:
        add(path, path)
    return groups[""]


class _Hdf5Writer:
    """Each structure is written after those that it points to."""

    def __init__(self, contents: Hdf5Contents, file: OutputFile) -> None:
        self._contents, self._file = contents, file
        self._addresses: dict[str, int] = {}  # of each tensor's bytes
        self._strings: dict[bytes, bytes] = {}  # each with its place

    def write(self) -> None:
        """The superblock comes last, into the room that is left for it."""
        file, root = self._file, _tree_of(self._contents)
        file.position = parts.SUPERBLOCK.size + parts.ENTRY.size
        for path, tensor in self._contents.tensors.items():
            if tensor.nbytes >= _ALIGNED_FROM:
                file.write(bytes(-file.position % 64))
            self._addresses[path] = file.tensor(tensor).offset if tensor.nbytes else NOWHERE
        file.write(bytes(-file.position % 8))
        self._write_strings()
        entry, end = self._group(root).entry(0), file.position
        halves = (_PER_LEAF // 2, _PER_NODE // 2)
        start = parts.SUPERBLOCK.pack(parts.SUPERBLOCK_START, *halves, 0, 0, NOWHERE, end, NOWHERE)
        file.position = 0
        file.write(start + entry)

    def _put(self, data: bytes) -> int:
        self._file.write(data)
        return self._file.position - len(data)

    def _write_strings(self) -> None:
        """Those of any length lie in collections, which attributes point into."""
        strings = {b"bfloat16": None}
        for attributes in self._contents.groups.values():
            for attribute in attributes.values():
                if isinstance(attribute.data, tuple):
                    strings.update(dict.fromkeys(attribute.data))
        listed = list(strings)
        for first in range(0, len(listed), _MOST_STRINGS):
            body = bytearray()
            for number, string in enumerate(listed[first : first + _MOST_STRINGS], 1):
                body += parts.STRING.pack(number, len(string)) + padded(string)
                place = parts.STRING_PLACE.pack(len(string), self._file.position, number)
                self._strings[string] = place
            used = parts.COLLECTION.size + len(body)
            free = max(_LEAST_COLLECTION - used, parts.STRING.size)
            body += parts.STRING.pack(0, free).ljust(free, b"\0")
            self._put(parts.COLLECTION.pack(parts.COLLECTION_START, used + free) + body)

    def _header(self, messages: Sequence[tuple[int, bytes]]) -> int:
        pieces = (
            parts.MESSAGE.pack(kind, len(padded(message)), 0) + padded(message)
            for kind, message in messages
        )
        body = b"".join(pieces)
        return self._put(parts.OBJECT.pack(1, len(messages), 1, len(body)) + body)

    def _attributes(self, path: str, attributes: Attributes) -> list[tuple[int, bytes]]:
        messages = []
        for name, attribute in attributes.items():
            datatype, shape, data = attribute
            if isinstance(data, tuple):
                data = b"".join(self._strings[string] for string in data)
            fields = (name.encode("utf-8", "surrogateescape") + b"\0", datatype, _dataspace(shape))
            size = sum(len(field) + 8 for field in fields) + len(data)
            if not attribute.is_sound or max(size, len(attributes)) > _MOST_IN_A_MESSAGE:
                raise damaged("the source", f"the group '/{path}' cannot be copied")
            start = parts.ATTRIBUTE.pack(1, *map(len, fields))
            messages.append((parts.ATTRIBUTE_OF, start + b"".join(map(padded, fields)) + data))
        return messages

    def _dataset(self, path: str, tensor: Tensor) -> _Object:
        layout = parts.CONTIGUOUS.pack(parts.CONTIGUOUS_START, self._addresses[path], tensor.nbytes)
        messages = [
            (parts.DATASPACE, _dataspace(tensor.shape)),
            (parts.DATATYPE, parts.datatype(tensor.dtype)),
            (parts.FILL, _FILL),
            (parts.LAYOUT, layout),
        ]
        if tensor.dtype == dtypes.BFLOAT16:
            messages += self._attributes(path, {"dtype": Attribute.of_text("bfloat16")})
        return _Object(self._header(messages))

    def _group(self, group: _Group) -> _Object:
        names, entries = bytearray(8), []  # the first name is the empty one
        for name, child in sorted(group.children.items()):
            if isinstance(child, str):
                made = self._dataset(child, self._contents.tensors[child])
            else:
                made = self._group(child)
            entries.append((len(names), made))
            names += padded(name + b"\0")
        names_at = self._file.position + parts.HEAP.size
        heap = self._put(
            parts.HEAP.pack(parts.HEAP_START, len(names), _NO_FREE_PLACE, names_at) + names
        )
        tree = self._tree(entries)
        attributes = self._attributes(group.path, self._contents.groups.get(group.path, {}))
        header = self._header([(parts.SYMBOLS, parts.PAIR.pack(tree, heap)), *attributes])
        return _Object(header, tree, heap)

    def _tree(self, entries: list[tuple[int, _Object]]) -> int:
        """A B-tree, from its leaves up. After each child stands the greatest name below it."""
        children = []
        for first in range(0, len(entries), _PER_LEAF):
            leaf_entries = entries[first : first + _PER_LEAF]
            leaf = parts.LEAF.pack(parts.LEAF_START, len(leaf_entries))
            leaf += b"".join(made.entry(name) for name, made in leaf_entries)
            children.append((self._put(leaf.ljust(_LEAF_SIZE, b"\0")), leaf_entries[-1][0]))
        level = 0
        while True:
            children = self._nodes(children, level)
            if len(children) == 1:
                return children[0][0]
            level += 1

    def _nodes(self, children: list[tuple[int, int]], level: int) -> list[tuple[int, int]]:
        """One level's nodes, side by side. An empty group still has one."""
        nodes, name_before = [], 0
        for first in range(0, len(children) or 1, _PER_NODE):
            group, at = children[first : first + _PER_NODE], self._file.position
            left = at - _NODE_SIZE if first else NOWHERE
            right = at + _NODE_SIZE if first + _PER_NODE < len(children) else NOWHERE
            node = parts.NODE.pack(parts.NODE_START, level, len(group), left, right)
            node += struct.pack("<Q", name_before) + b"".join(
                parts.PAIR.pack(*pair) for pair in group
            )
            name_before = group[-1][1] if group else 0
            nodes.append((self._put(node.ljust(_NODE_SIZE, b"\0")), name_before))
        return nodes


def _dataspace(shape: Shape | None) -> bytes:
    if shape is None:
        return bytes([2, 0, 0, 2])  # only the second version has a word for nothing
    return struct.pack(f"<BB6x{len(shape)}Q", 1, len(shape), *shape)
