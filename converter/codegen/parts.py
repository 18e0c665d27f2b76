"""The objects of the written model. They nest as the names of the output's tensors do.

A library may name its modules otherwise than its files do. A module then moves to where its
tensors are, and one whose tensors lie scattered is dissolved into its parent.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from ..frameworks.child.traces import Module, Node
from ..tensors.operations import Transpose
from .stored import Path, Piece, Spelling, Stored
from .syntax import unused
from .table import Entry, Table


@dataclass(eq=False)
class Part:
    """A layer, a list of such, or an instance of a written class."""

    path: Path
    module: Module | None = None  # None for a level that only the tensors' names have
    layer: Entry | None = None  # the real layer that it is, or derives from
    is_layer: bool = False  # it also computes as that layer does
    children: dict[str, Part] = field(default_factory=dict)
    variables: dict[str, tuple[Piece, Stored]] = field(default_factory=dict)  # but the layer's
    constants: dict[str, Node] = field(default_factory=dict)

    def walk(self) -> Iterator[Part]:
        """Yield the part and all below it, children first."""
        for child in self.children.values():
            yield from child.walk()
        yield self

    @property
    def is_numbered(self) -> bool:
        """Whether it holds only numbered children, as a list does."""
        are_numbers = all(name.isdigit() and str(int(name)) == name for name in self.children)
        return bool(self.children) and are_numbers and not (self.variables or self.layer)


class Parts:
    """The tree. A module with no tensors gets its part only when `of` is asked for it."""

    def __init__(
        self,
        modules: Mapping[str, Module],
        stored: Sequence[Stored],
        table: Table,
        spelled: Spelling,
    ) -> None:
        self._modules, self._table, self.spelled = modules, table, spelled
        self.root = Part((), modules[""])
        self._own: dict[str, list[Piece]] = {}
        self._below: dict[str, dict[str, Piece]] = {}
        for tensor in stored:
            owner = tensor.owner.partition(".parametrizations.")[0]
            self._own.setdefault(owner, []).extend(tensor.pieces)
            for path in _with_ancestors(owner):
                self._below.setdefault(path, {}).update({own.name: own for own in tensor.pieces})
        self._lacking: set[str] = set()  # the modules of which another keeps a tensor
        for tensor in stored:
            self._lacking |= {p.rpartition(".")[0] for p in tensor.held.paths} - {tensor.owner}
        pieces = self._below.get("", {}).values()
        self._counts = Counter(own.path[:at] for own in pieces for at in range(len(own.path) + 1))
        self._of_layers = {
            _common(own) for path, own in self._own.items() if self._is_standard(path)
        }
        self._homes: dict[str, Path | None] = {"": ()}
        self._add_layer(self.root, "")
        for path in modules:
            if self._below.get(path):
                self.of(path)
        for tensor in stored:
            self._add_variables(tensor)

    def _is_standard(self, path: str) -> bool:
        return path in self._modules and self._modules[path].layer in self._table.layers

    def is_layer(self, path: str) -> bool:
        """Return whether a module is written as one of the target's own layers."""
        module = self._modules[path]
        is_whole = not module.has_own_forward and self._layer(path) is not None
        return bool(path) and is_whole and self.home(path) is not None

    def of(self, path: str) -> Part | None:
        """Return a module's part, or None if it is dissolved."""
        if (home := self.home(path)) is None:
            return None
        if not path:
            return self.root
        parent = path.rpartition(".")[0]
        while self.of(parent) is None:
            parent = parent.rpartition(".")[0]
        part = self.at(home)
        if part.module is None:
            part.module = self._modules[path]
            self._add_layer(part, path)
        return part

    def _add_layer(self, part: Part, path: str) -> None:
        part.layer = self._layer(path)
        part.is_layer = self.is_layer(path)

    def at(self, home: Path) -> Part:
        """Return the part at a path, which is made if need be."""
        part = self.root
        for level in home:
            part = part.children.setdefault(level, Part((*part.path, level)))
        return part

    def home(self, path: str) -> Path | None:
        """Return where a module lies in the written model; None if it is dissolved."""
        if path not in self._homes:
            self._homes[path] = self._find_home(path)
        return self._homes[path]

    def _find_home(self, path: str) -> Path | None:
        parent, _, name = path.rpartition(".")
        if "parametrizations" in path.split("."):
            return None
        while (above := self.home(parent)) is None:
            parent, _, level = parent.rpartition(".")
            name = f"{level}_{name}" if name[0].isdigit() and path not in self._below else name
        name = self.spelled(name)
        if not (pieces := self._below.get(path)):
            if path in self._lacking and not self._modules[path].has_own_forward:
                return None  # a layer whose weight another keeps
            homes = (home for home in (*self._counts, *self._homes.values()) if home)
            return (*above, unused(name, {home[-1] for home in homes if home[:-1] == above}))
        common, is_standard = _common([*pieces.values()]), self._is_standard(path)
        fitting = [
            common[:at]
            for at in range(len(above) + 1, len(common) + 1)
            if self._counts[common[:at]] == len(pieces)
            and (path in self._own or common[:at] not in self._of_layers)
        ]
        if is_standard:  # a layer may have levels of its own
            module = self._modules[path]
            entry = self._table.for_layer(module.layer, module.settings)
            inside = [*pieces.values()]
            holding = [
                at for at in fitting if entry and all(_is_held(p, at, entry) for p in inside)
            ]
            return next(reversed(holding or fitting), None)
        namesakes = [home for home in fitting if home[-1] == name]
        return next(iter(namesakes or fitting), None)

    def _layer(self, path: str) -> Entry | None:
        """Return the entry of the layer that holds a module's tensors just as the file does."""
        module, home = self._modules[path], self.home(path)
        entry = self._table.for_layer(module.layer, module.settings)
        if entry is None or home is None or path in self._lacking:
            return None
        if not self._table.derives and (module.has_own_forward or not path):
            return None
        if module.has_own_forward and not entry.holds:
            return None
        pieces = self._own.get(path, ())
        held = [piece for piece in pieces if _is_held(piece, home, entry)]
        standard = [own for own in pieces if re.match("weight|bias|running_", own.path[-1])]
        fits = all(own in held for own in (standard if module.has_own_forward else pieces))
        return entry if fits else None

    def _add_variables(self, tensor: Stored) -> None:
        owner = tensor.owner.partition(".parametrizations.")[0]
        part = self.of(owner) if owner in self._modules else None
        for piece in tensor.pieces:
            if not (part and part.layer and _is_held(piece, part.path, part.layer)):
                self.at(piece.path[:-1]).variables[piece.path[-1]] = piece, tensor


def _is_held(piece: Piece, home: Path, layer: Entry) -> bool:
    name = ".".join(piece.path[len(home) :]) + ".T" * piece.has(Transpose)
    is_inside = piece.path[: len(home)] == home
    return is_inside and any(re.fullmatch(pattern, name) for pattern in layer.holds)


def _common(pieces: Sequence[Piece]) -> Path:
    """Return the deepest level that holds all these tensors."""
    levels = zip(*(piece.path[:-1] for piece in pieces))
    return tuple(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))


def _with_ancestors(path: str) -> Iterator[str]:
    yield path
    while path:
        path = path.rpartition(".")[0]
        yield path
