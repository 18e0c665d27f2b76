"""The things that are paired: a layer, one part of a composite layer, or a loose tensor."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from ...common.names import natural, split_leaf
from ...planning.layers.layer_finder import Layer, Reading, default_settings
from ...planning.layers.model import FileModel
from ...planning.links.pairs import PARAMETER, split_role
from ...registry import words
from ...tensors.boxes import Shape, squeezed
from ..units import BaseUnit

Shapes: TypeAlias = tuple[tuple[str, Shape], ...]  # by role, as the reference framework stores them


@dataclass(eq=False)
class NamedUnit(BaseUnit):
    """One thing to be paired, with all that the file says of it."""

    module: str  # or a loose tensor's name
    part: str  # "query", "0.forward", "2/3" of a fused layer, or ""
    label: str  # its most telling name
    kinds: dict[str, Shapes]  # what it may be
    names: tuple[str, ...]  # its tensors
    position: float
    is_placed: bool  # its position is where the model declares it
    path: str = ""  # in Keras 3, whose counts follow the graph, where its labels follow creation
    shares: tuple[int, ...] = ()  # of a fused layer's rows
    sizes: dict[str, dict[str, int]] = field(default_factory=dict)  # such as heads, by kind
    stored_shape: Shape = ()  # of a loose tensor, whose `shape` ignores the order of its axes

    def __str__(self) -> str:
        return f"{self.module}[{self.part}]" if self.part else self.module

    @cached_property
    def name(self) -> words.Name:
        """The unit's label, parsed into words and numbers."""
        return words.parse(self.label)

    @cached_property
    def signature(self) -> frozenset[tuple[str, Shapes]]:
        """The unit's kinds with their shapes. Two units can pair only if they share one."""
        return frozenset(self.kinds.items())

    @property
    def kind(self) -> str:
        """The likeliest of the unit's kinds."""
        return next(iter(self.kinds))

    @property
    def shape(self) -> Shape:
        """The shape of the unit's weight, as the reference framework stores it."""
        shapes = dict(self.kinds[self.kind])
        return shapes.get("weight") or next(iter(shapes.values()))

    @property
    def is_norm(self) -> bool:
        """Whether it holds a value for each channel of the layer before it."""
        return "norm" in self.kind or self.kind == "prelu"


def units_of(model: FileModel) -> list[NamedUnit]:
    """Return a model's units in declaration order, or by name if the file hides that."""
    places = {name: at for at, name in enumerate(model.values)}
    parts_by_signature: dict[object, list[tuple[Reading, dict[str, Shapes], dict[str, int]]]] = {}
    units: list[NamedUnit] = []
    for layer in model.layers:
        if layer.signature not in parts_by_signature:
            parts_by_signature[layer.signature] = [
                (reading, *_parts(model, layer, reading)) for reading in layer.readings
            ]
        position = min(places[name] for name in layer.names.values())
        units += _layer_units(model, layer, parts_by_signature[layer.signature], position)
    units += [loose_unit(model, name, places[name]) for name in model.loose]
    if model.convention.channels_last:
        labels, paths = (
            _counted([getattr(u, field) for u in units]) for field in ("label", "path")
        )
        for unit, label, path in zip(units, labels, paths):
            unit.label, unit.path = label, path
    if not model.is_ordered:
        for at, unit in enumerate(
            sorted(units, key=lambda u: (natural(u.path or u.module), u.position))
        ):
            unit.position = at
    return sorted(units, key=lambda unit: unit.position)


def _counted(names: list[str]) -> list[str]:
    """Add the count 0 that Keras leaves off, so that `dense` sorts before `dense_1`."""
    split = [name.replace(".", "/.").split("/") for name in names]
    counted = {
        (*levels[:at], level.rpartition("_")[0])
        for levels in split
        for at, level in enumerate(levels)
        if level.rpartition("_")[2].isdecimal()
    }
    spelled = (
        [
            f"{level}_0" if tuple(levels[: at + 1]) in counted else level
            for at, level in enumerate(levels)
        ]
        for levels in split
    )
    return ["/".join(levels).replace("/.", ".") for levels in spelled]


def _parts(
    model: FileModel, layer: Layer, reading: Reading
) -> tuple[dict[str, Shapes], dict[str, int]]:
    settings = default_settings()
    parts: dict[str, list[tuple[str, Shape]]] = {}
    for role, value in layer.roles(reading, model.values, settings).items():
        if reading.kind.role(role).default is None:
            part, role_name = split_role(role)
            parts.setdefault(part, []).append((role_name, value.tensor.shape))
    return {part: tuple(sorted(shapes)) for part, shapes in parts.items()}, dict(settings.measured)


def _layer_units(
    model: FileModel,
    layer: Layer,
    readings: list[tuple[Reading, dict[str, Shapes], dict[str, int]]],
    position: float,
) -> Iterator[NamedUnit]:
    """Yield one unit for a plain layer, and one for each part of a composite one."""
    names = tuple(layer.names.values())
    stated = words.vocabulary()["classes"].get(model.layer_class(layer), ())
    readings = [r for r in readings if r[0].kind.name in stated] or readings
    label = _label(model, layer)
    parts = list(readings[0][1])
    for at, part in enumerate(parts):
        kinds = {
            "linear" if reading.kind.name == "attention" else reading.kind.name: shapes[part]
            for reading, shapes, _ in readings
        }
        sizes = {reading.kind.name: found for reading, _, found in readings if found}
        yield NamedUnit(
            layer.module,
            part,
            f"{label}.{part}" if part else label,
            kinds,
            names,
            position + at / len(parts),
            model.is_ordered,
            path=layer.module if model.convention.classes else "",
            sizes=sizes,
        )


def _label(model: FileModel, layer: Layer) -> str:
    """Return a layer's most telling name, which a file that counts layers may also hold."""
    below, name = next(iter(layer.names.items()))
    own_name = model.own_names.get(name, "")
    if model.convention.classes:
        return own_name.removesuffix(f"/{below}") or layer.module
    if re.search(r"(layer_with_weights|_operations|_layers)[-/]\d+$", layer.module):
        return f"{layer.module}/{re.sub(r'_?[0-9]+', '', split_leaf(own_name)[0])}"
    return layer.module


def loose_unit(model: FileModel, name: str, position: float) -> NamedUnit:
    """Return the unit for a tensor that is in no layer."""
    tensor = model.values[name].tensor
    shape = squeezed(tensor.shape)
    # Its axes may lie in any order. Buffers of integers pair only with their namesakes.
    role = "weight" if tensor.dtype.is_float else split_leaf(name)[1]
    shapes = ((role, tuple(sorted(shape))),)
    unit = NamedUnit(name, "", name, {PARAMETER: shapes}, (name,), position, model.is_ordered)
    unit.stored_shape = tensor.shape
    return unit
