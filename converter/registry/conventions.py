"""Layer kinds, and how each framework stores them."""

from __future__ import annotations

import os
from functools import cache
from typing import Any, NamedTuple

from ..common.errors import UsageError, nearest
from ..common.names import matches
from ..common.records import Config
from ..tensors.boxes import Shape
from . import documents, patterns
from .sections import Section
from .storage_recipes import Recipe

_FOLDER = os.path.join(documents.BUILT_IN, "conventions")


class Role(NamedTuple):
    """One of a kind's tensors, as the reference framework would store it."""

    shape: tuple[Any, ...]
    optional: bool
    default: int | None  # what comes back where a framework does not store it
    dtype: str
    reason: str  # why it can be dropped


class Kind(NamedTuple):
    """A kind of layer, such as `linear`, and the tensors that it has."""

    name: str
    roles: dict[str, Role]
    hint: str  # words in a layer's name that speak for this kind
    presumed: bool  # taken where other kinds would differ only in their names
    declared_only: bool  # never guessed, since files of other kinds look the same

    def role(self, name: str) -> Role:
        """The role of this name. A composite layer's `query.weight` may be listed as `weight`."""
        return self.roles.get(name) or self.roles[name.rpartition(".")[2]]

    def fits(self, role: str, shape: Shape, sizes: dict[str, int]) -> bool:
        """Whether `shape` agrees with the sizes seen so far, which it adds to."""
        return bind(self.role(role).shape, shape, sizes)


def bind(symbols: tuple[Any, ...], shape: Shape, sizes: dict[str, int]) -> bool:
    """Symbols are numbers, names, multiples such as `4*hidden`, `_` for any size, or `...`."""
    if symbols and symbols[-1] == "...":
        symbols = (*symbols[:-1], *["_"] * (len(shape) - len(symbols) + 1))
    if len(symbols) != len(shape):
        return False
    for symbol, size in zip(symbols, shape):
        if isinstance(symbol, int):
            if symbol != size:
                return False
        elif "*" in symbol:
            factor, _, name = symbol.rpartition("*")
            if sizes.setdefault(name, size // int(factor or 1)) * int(factor or 1) != size:
                return False
        elif symbol != "_" and sizes.setdefault(symbol, size) != size:
            return False
    return True


@cache
def kinds() -> dict[str, Kind]:
    """Every kind, by name."""
    found = {}
    for name, entry in _file("_kinds")["layers"].items():
        roles = {
            role: Role(
                tuple(r["shape"]),
                r.get("optional", "default" in r),
                r.get("default"),
                r.get("dtype", ""),
                r.get("reason", ""),
            )
            for role, r in entry["roles"].items()
        }
        flags = entry.get("presumed", False), entry.get("declared_only", False)
        found[name] = Kind(name, roles, entry.get("hint", ""), *flags)
    return found


def kind(name: str) -> Kind:
    """The kind of this name. Raises for one that is unknown."""
    if name not in kinds():
        raise UsageError(
            f"'{name}' is not a layer kind.",
            f"{nearest(name, kinds())}Use one of {', '.join(kinds())}.",
        )
    return kinds()[name]


class Rule(NamedTuple):
    """One stored tensor: its name, the roles that it holds, and how."""

    name: str
    roles: tuple[str, ...]
    recipe: Recipe

    @classmethod
    def of(cls, name: str, entry: Any) -> Rule:
        """From an entry of a mapping file."""
        entry = entry if isinstance(entry, dict) else {"from": entry}
        roles = entry["from"] if isinstance(entry["from"], list) else [entry["from"]]
        return cls(name, tuple(roles), Recipe.of(entry))


Form = tuple[Rule, ...]  # one way to store a kind


class Convention:
    """How one framework names and stores each kind of layer."""

    def __init__(self, name: str, document: Section) -> None:
        self.name = name
        self.family: str = document.get("family", name)  # those of a family differ in nothing
        self.framework: str = document.get("framework", name)
        self.separator: str = document.get("separator", ".")
        self.level_separator: str = document.get("level_separator", self.separator)
        self.channels_last: bool = document.get("channels_last", False)
        # Where a file stores a layer under its class and a count: the class of each kind.
        self.classes: dict[str, list[str]] = document.get("classes", {})
        self.title: str = document.get("title", name)
        self.table_of_operators: str = document.get("table", name)  # for --write-model
        self.bfloat16_as: str = document.get("bfloat16_as", "")
        self.may_lack: list[str] = document.get("may_lack", [])
        self.loaded_from: str = document.get("loaded_from", ".safetensors")
        self.also_loads: list[str] = document.get("also_loads", [])
        self.caveats: Section = document.section("caveats")  # by the start of a kind's name
        self._always_float32: Section = document.section("always_float32")
        self.forms: dict[str, list[Form]] = {
            kind: [
                tuple(Rule.of(name, entry) for name, entry in form.items())
                for form in (forms if isinstance(forms, list) else [forms])
            ]
            for kind, forms in document["kinds"].items()
        }
        self.table: patterns.Table[tuple[str, int, Rule]] = patterns.Table()
        for kind, forms in self.forms.items():
            for number, form in enumerate(forms):
                for rule in form:
                    # Read back, each level of a stack of Keras layers is a layer of its own.
                    self.table.add(rule.name.removeprefix("{_n}/"), (kind, number, rule))

    @property
    def has_float32_only(self) -> bool:
        """Whether any tensor can need that."""
        return bool(self._always_float32)

    def needs_float32(self, name: str, shape: Shape) -> bool:
        """Whether its models read this tensor in no other dtype."""
        wide = self._always_float32
        if len(shape) == 1 and wide.get("vectors"):
            return True
        return any(matches(name, glob) for glob in wide.get("names", ()))

    def turns(self, kind: str) -> bool:
        """Whether it stores this kind's weight with other axes than the reference does."""
        return bool(self.forms[kind][0][0].recipe.pattern)

    @property
    def passes_for_reference(self) -> bool:
        """Whether its linear layers have the reference's names, yet lie the other way round."""
        rule, other = (side.forms["linear"][0][0] for side in (self, convention(reference())))
        return rule.name == other.name and self.turns("linear")

    def join(self, module: str, name: str) -> str:
        """The full name of a tensor below a module."""
        if name.startswith("{_n}/"):
            return module + name
        return f"{module}{self.separator}{name}" if module and name else module or name

    def spelled(self, path: str) -> str:
        """A module's path with this framework's separator."""
        return path.replace("/", ".").replace(".", self.level_separator)


@cache
def names() -> list[str]:
    """Every convention."""
    return sorted(name.removesuffix(".yaml") for name in os.listdir(_FOLDER) if name[0] != "_")


def _file(name: str) -> Section:
    return documents.load(os.path.join(_FOLDER, f"{name}.yaml"))


def _document(name: str) -> Section:
    document = _file(name)
    return _document(document["extends"]).merged(document) if "extends" in document else document


def reference() -> str:
    """The convention that layer kinds are described in, and that is assumed where nothing tells."""
    return str(_file("_kinds")["reference"])


def stated(key: str) -> Config:
    """The value of a key in each convention that has it in its own file."""
    return {name: _file(name)[key] for name in names() if key in _file(name)}


def guessable() -> list[str]:
    """The conventions that a file which names none is tried against, in order of preference."""
    ranks = stated("guess_rank")
    return sorted(ranks, key=ranks.__getitem__)


@cache
def convention(name: str) -> Convention:
    """The convention of this name. Raises for one that is unknown."""
    if name not in names():
        raise UsageError(
            f"'{name}' is not a convention.",
            f"{nearest(name, names())}Use one of {', '.join(names())}.",
        )
    return Convention(name, _document(name))


def alike(first: str, second: str) -> bool:
    """Whether two conventions store everything in the same way."""
    return first == second or convention(first).family == convention(second).family


def numbers_layers(name: str | None) -> bool:
    """Whether a file of this convention stores a layer under its class and a count."""
    return bool(name and convention(name).classes)
