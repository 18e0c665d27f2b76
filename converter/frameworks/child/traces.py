"""A traced model as plain data: its modules, their calls, and the operations in those.

The runner that traces writes it, and `codegen` reads it. Both sides import this.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

Size = int | str  # a fixed size, or the formula of a free one


@dataclass(frozen=True)
class Ref:
    """The result of the node with this id."""

    id: int


@dataclass(frozen=True)
class DType:
    """A dtype as an argument, by numpy's name."""

    name: str


@dataclass
class Nest:
    """A tuple or a dict among a model's arguments or results. Lists stand for themselves."""

    items: list[Any]
    keys: list[Any] | None = None  # of a dict


@dataclass
class Node:
    """One operation. Its arguments have the names of the operator's schema."""

    id: int
    operator: str
    arguments: dict[str, Any]
    call: int = 0  # the module call in which it ran
    dtype: str = ""  # of a tensor; "" for a size, or for a list of tensors
    shape: list[Size] = field(default_factory=list)
    formula: str = ""  # of a size
    is_fraction: bool = False  # a size that is a float
    count: int = 0  # of a list of tensors
    stated: list[str] = field(default_factory=list)  # the arguments that differ from their defaults
    place: str = ""  # the source's file and line
    statement: int = 0  # the same for the nodes of one run of a statement
    names: list[str] = field(default_factory=list)  # the variables that the statement assigns


@dataclass
class Call:
    """One call of a module. Call 0 is the model's own."""

    module: str
    parent: int
    arguments: dict[str, Any]
    result: Any = None
    place: str = ""


@dataclass
class HeldTensor:
    """A parameter or a buffer that the weights' file holds."""

    paths: list[str]  # in the live model; a tied tensor has several
    stored: list[str]  # the file's names for it
    is_parameter: bool
    is_frozen: bool
    dtype: str


@dataclass
class Module:
    """A module of the source's model."""

    name: str  # of its class
    layer: str  # the standard layer that it is, or derives from
    has_own_forward: bool  # it does not compute as that layer does
    settings: dict[str, Any]  # its plain attributes
    is_generic: bool = False  # its class is a container of the framework's own


@dataclass
class Gap:
    """A module whose code could not be traced."""

    place: str
    cause: str


@dataclass
class Trace:
    """All that is known of a model's computation."""

    modules: dict[str, Module]  # by their paths, parents first
    tensors: list[HeldTensor]
    calls: list[Call]
    nodes: list[Node]
    constants: dict[str, Any]  # nested lists of values, by name
    axes: dict[str, list[Size]]  # the shape of each input
    conditions: list[str]  # on the free sizes, under which the trace holds
    gaps: dict[str, Gap]  # by the module's path
    only_in_training: list[str]  # the places of what the source does in training mode alone

    def save(self, path: str) -> None:
        """Write it as JSON."""
        with open(path, "w", encoding="utf-8") as file:
            file.write(json.dumps(self, default=lambda own: {"": type(own).__name__, **vars(own)}))

    @staticmethod
    def load(path: str) -> Trace:
        """Read what `save` wrote."""
        with open(path, encoding="utf-8") as file:
            trace: Trace = json.load(file, object_hook=_record)
        return trace


_RECORDS = {
    record.__name__: record
    for record in (Ref, DType, Nest, Node, Call, HeldTensor, Module, Gap, Trace)
}


def _record(fields: dict[str, Any]) -> Any:
    # The model's own module has the path "" too.
    return _RECORDS[fields.pop("")](**fields) if isinstance(fields.get(""), str) else fields


def refs_in(value: Any) -> Iterator[Ref]:
    """Yield the references in an argument or a result, in order."""
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, Nest):
        yield from refs_in(value.items)
    elif isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from refs_in(item)


def replacing(value: Any, replace: Callable[[Ref], Any]) -> Any:
    """Return an argument or a result with each reference replaced."""
    if isinstance(value, Ref):
        return replace(value)
    if isinstance(value, list):
        return [replacing(item, replace) for item in value]
    if isinstance(value, dict):
        return {key: replacing(item, replace) for key, item in value.items()}
    if isinstance(value, Nest):
        return Nest(replacing(value.items, replace), value.keys)
    return value
