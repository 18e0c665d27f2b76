"""The plan: for each output tensor, its inputs and operations; for each dropped one, why."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.errors import MappingError
from ..core.tensor import Tensor
from .operations import Recipe
from .settings import Settings

if TYPE_CHECKING:
    from .layouts import Variant


class Value(NamedTuple):
    """A tensor, with the stored names that it came from and what has been done to it."""

    tensor: Tensor
    sources: tuple[str, ...]
    operations: tuple[str, ...] = ()

    def then(self, tensor: Tensor, *operations: str) -> Value:
        return Value(tensor, self.sources, (*self.operations, *operations))


def merged(values: Iterable[Value], tensor: Tensor, operations: Iterable[str]) -> Value:
    values = list(values)
    sources = dict.fromkeys(source for value in values for source in value.sources)
    earlier = dict.fromkeys(operation for value in values for operation in value.operations)
    return Value(tensor, tuple(sources), (*earlier, *operations))


def add_value(values: dict[str, Value], name: str, value: Value) -> None:
    if name in values:
        first, second = (", ".join(v.sources) or "a default" for v in (values[name], value))
        raise MappingError(
            f"Both '{first}' and '{second}' would be written as '{name}'.",
            "Change the renames or prefixes, or --drop one of them.",
        )
    values[name] = value


class Probe(NamedTuple):
    """Where a model computes a layer: a module, or one part of a fused module's output."""

    module: str
    part: int = 0
    parts: int = 1
    recipe: Recipe = Recipe()


class LayerPair(NamedTuple):
    kind: str
    source: Probe
    target: Probe
    tensors: tuple[str, ...]  # the output tensors that feed it


class Equality(NamedTuple):
    """Two source tensors of which the output keeps one, so they should be the same."""

    first: Value
    second: Value
    is_read: bool = True  # False where the source's model never reads the second


class Plan:
    def __init__(self, method: str, description: str, convention: str | None) -> None:
        self.method = method  # registry, same, conventions, template, file or none
        self.description = description
        self.convention = convention  # of the output's tensors
        self.outputs: dict[str, Value] = {}
        self.dropped: dict[str, str] = {}
        self.made_by_model: set[str] = set()  # dropped tensors that no training changes
        self.equalities: list[Equality] = []
        self.layers: list[LayerPair] = []
        self.layer_names: dict[str, str] = {}  # see Output.layer_names
        # In a whole checkpoint: where each model lies, and its outputs by their names inside it.
        self.models: dict[tuple[str, ...], dict[str, str]] = {}
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.settings = Settings()
        # Where the registry applied: both layouts, and the config that fits the source.
        self.source: Variant | None = None
        self.target: Variant | None = None
        self.config: dict[str, Any] = {}
        self.options: dict[str, Any] = {}  # what the source computes with; see behaviour.py
        self.source_convention: str | None = None
        self.source_values: dict[str, Value] = {}  # under the names of the source's model
        self.prefix = self.source_prefix = ""  # of each side's trunk
        self.second_names: set[str] = set()  # tensors that either model lists under two names
        self.quantised = ""  # the scheme of the layers that are carried as they are
        self.no_parity = ""  # why the two libraries' models cannot agree
        # Where a template applied: how many pairs rest on what, and those that rest on order.
        self.evidence: dict[str, int] = {}
        self.by_order: dict[str, str] = {}

    def add(self, name: str, value: Value) -> None:
        add_value(self.outputs, name, value)

    def drop(self, value: Value, reason: str) -> None:
        self.dropped.update(dict.fromkeys(value.sources, reason))

    def include(self, other: Plan) -> None:
        for name, value in other.outputs.items():
            self.add(name, value)
        self.dropped.update(other.dropped)
        self.made_by_model |= other.made_by_model
        self.equalities += other.equalities
        self.layers += other.layers
        self.notes += other.notes
        self.warnings += other.warnings

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: value.tensor for name, value in self.outputs.items()}
