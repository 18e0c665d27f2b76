"""A model as a run showed it: its units, when each was used, and what went in and came out."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, NamedTuple

from ...common.names import split_leaf
from ...common.records import Json
from ...live_models.fingerprints import Fingerprint
from ...registry.conventions import Convention
from ...tensors.boxes import Shape, squeezed
from ..units import BaseUnit

WEIGHT, BIAS, MEAN, VARIANCE = "weight", "bias", "mean", "variance"
_ROLES = {
    "bias": BIAS, "biases": BIAS, "beta": BIAS, "offset": BIAS, "b": BIAS,
    "mean": MEAN, "var": VARIANCE, "variance": VARIANCE,
}  # fmt: skip
_WEIGHT_NORM = ("g", "v", "original0", "original1")  # the bias follows neither of its parts
_LAYER = re.compile(r"Linear|Dense|Conv|Embed(ding)?$|Norm|PReLU")  # in a class's name
_FILLERS = {"", "weight", "weights", "kernel", "gamma", "scale", "w", "running", "moving"}


class Owner(NamedTuple):
    """A module that holds variables. `frameworks/child/structure.py` describes it."""

    module: str
    kind: str  # its class
    variables: Mapping[str, str]  # the file's names, by the module's own
    trained: Collection[str]
    epsilon: float | None
    zeroed_row: int | None
    sizes: Collection[int]  # numbers of heads, and the like, of it and of the modules around it
    settings: Mapping[str, Any]  # such as its stride
    norm_axis: int | None
    is_layer: bool  # no module below it holds variables


class LayerCall(NamedTuple):
    """One call of a layer."""

    input: Fingerprint | None
    outputs: tuple[Fingerprint, ...]  # the second is after an activation of its own

    @classmethod
    def of(cls, event: Json) -> LayerCall:
        """Make a call from a runner's event."""
        given = event.get("input")
        outputs = tuple(map(Fingerprint.of, event.get("outputs", ())))
        return cls(given and Fingerprint.of(given), outputs)


@dataclass(eq=False)
class Unit(BaseUnit):
    """Tensors that move together: a matrix with its bias, a norm's vectors, or one by itself."""

    owner: Owner
    names: dict[str, str]  # by role
    shapes: dict[str, Shape]
    is_alone: bool = True  # the only unit of its module, so that the module's output is its own
    twin: Unit | None = None  # the other matrix of a recurrent cell
    is_recurrent: bool = False  # of a cell's two matrices, the one that reads its state
    calls: list[LayerCall] = field(default_factory=list)
    time: int | None = None  # of its first use; None if it had none

    def __str__(self) -> str:
        return (self.owner.module if self.is_alone and self.calls else "") or self.name

    @property
    def name(self) -> str:
        """The name of the unit's first tensor."""
        return next(iter(self.names.values()))

    @property
    def shape(self) -> Shape:
        """The shape of the unit's first tensor."""
        return next(iter(self.shapes.values()))

    @property
    def is_norm(self) -> bool:
        """Whether each of the unit's tensors holds one value for each channel."""
        if len(self.names) == 1:
            return len(squeezed(self.shape)) < 2
        return len({squeezed(shape) for shape in self.shapes.values()}) == 1

    @property
    def is_seen(self) -> bool:
        """Whether a run shows the output of this unit alone."""
        return self.is_alone and bool(self.calls)

    @property
    def is_table(self) -> bool:
        """Whether the unit is an embedding: by its integer inputs, or else by its class."""
        if self.time is None:
            return self.owner.kind.endswith(("Embedding", "Embed"))
        return any(call.input and not call.input.is_float for call in self.calls)

    @property
    def is_a_layer(self) -> bool:
        """Whether the unit is a whole layer, and not a parameter that the model's code reads."""
        return self.is_alone and (len(self.names) > 1 or bool(_LAYER.search(self.owner.kind)))

    @property
    def address(self) -> str:
        """The name by which a flag refers to the unit: its layer's, or else its tensor's."""
        return (
            split_leaf(self.name)[0].removesuffix("/vars") if self.is_a_layer else ""
        ) or self.name

    @property
    def dotted(self) -> str:
        """The address with dots between its levels, as every framework can spell it."""
        return self.address.replace("/", ".")

    @property
    def is_stack(self) -> bool:
        """Whether the unit may hold one matrix for each expert, or for each head."""
        is_kernel = "conv" in self.owner.kind.lower()
        return len(self.shape) == 3 and min(self.shape) > 1 and not is_kernel

    def count(self, role: str) -> int:
        """Return the number of values in the tensor of this role, or 0 if there is none."""
        return prod(self.shapes[role]) if role in self.shapes else 0

    def only(self, role: str) -> Unit:
        """Return the tensor of this role as a unit by itself."""
        return replace(self, names={WEIGHT: self.names[role]}, shapes={WEIGHT: self.shapes[role]})


class Traced:
    """One model's units, in the order in which it declares them."""

    def __init__(
        self,
        described: Json,
        shapes: Mapping[str, Shape],
        convention: Convention,
        buffers: Collection[str],
        norm_sizes: Collection[int],
    ) -> None:
        """List the units. `shapes` has the tensors to pair, and `buffers` the computed ones.

        Loose vectors may stand for a norm layer of the other model only if it has `norm_sizes`.
        """
        self.convention = convention
        self.first_names: Mapping[str, str] = described["first_names"]
        self.by_owner = [
            [part for unit in _units(Owner(**owner), shapes) for part in _parts(unit, norm_sizes)]
            for owner in described["owners"]
        ]
        self.units = [unit for units in self.by_owner for unit in units]
        self._numbers = {id(u.owner): at for at, units in enumerate(self.by_owner) for u in units}
        self.by_name = {unit.name: unit for unit in reversed(self.units)}
        self.holders = {name: unit for unit in reversed(self.units) for name in unit.names.values()}
        self.buffers = [unit for unit in self.units if unit.name in buffers]
        self.stack_sizes = sorted({unit.shape[0] for unit in self.units if unit.is_stack})
        self.values: list[Fingerprint] = []  # all that entered or left a layer
        self._readers: dict[Fingerprint | None, list[Unit]] = {}
        self._clock = 0

    def add_run(self, events: Sequence[Json]) -> None:
        """Take in a run's events. Calls of earlier runs are forgotten, but not that they were."""
        self.values, self._readers = [], {}
        for unit in self.units:
            unit.calls.clear()
        called = {event["owner"] for event in events if "owner" in event}
        in_calls = {n for at in called for unit in self.by_owner[at] for n in unit.names.values()}
        for event in events:
            if "owner" in event:
                self._add_call(self.by_owner[event["owner"]], LayerCall.of(event))
            elif event["read"] in self.holders and event["read"] not in in_calls:
                self._use(self.holders[event["read"]])

    def number_of(self, unit: Unit) -> int:
        """Return the number by which the runner knows a unit's module."""
        return self._numbers[id(unit.owner)]

    def siblings(self, unit: Unit) -> list[Unit]:
        """Return the units that read this unit's first input, in the order in which they ran."""
        entering = unit.calls[0].input if unit.calls else None
        return list(dict.fromkeys(self._readers[entering])) if entering else []

    def _add_call(self, units: list[Unit], call: LayerCall) -> None:
        self._readers.setdefault(call.input, []).extend(units)
        self.values += filter(None, (call.input, *call.outputs))
        for unit in units:
            unit.calls.append(call)
            self._use(unit)

    def _use(self, unit: Unit) -> None:
        if unit.time is None:
            self._clock += 1
            unit.time = self._clock


def _role_and_stem(leaf: str) -> tuple[str, str]:
    """Return a variable's role, and the stem that `bias_ih_l0` shares with `weight_ih_l0`."""
    words = re.split(r"[_\W]", leaf.lower())
    role = next((_ROLES[word] for word in words if word in _ROLES), WEIGHT)
    return role, " ".join(word for word in words if word not in _ROLES and word not in _FILLERS)


def _units(owner: Owner, shapes: Mapping[str, Shape]) -> list[Unit]:
    groups: dict[str, dict[str, str]] = {}
    for leaf, name in owner.variables.items():
        if name in shapes:
            role, stem = _role_and_stem(leaf)
            groups.setdefault(leaf if role in groups.get(stem, ()) else stem, {})[role] = name
    others = [group for stem, group in groups.items() if stem not in ("", *_WEIGHT_NORM)]
    if others and groups.get("", {}).keys() == {BIAS} and others[-1].keys() == {WEIGHT}:
        others[-1].update(groups.pop(""))  # as after a separable convolution's two kernels
    units = {stem: _unit(owner, group, shapes, len(groups) == 1) for stem, group in groups.items()}
    ordered: list[Unit] = []
    for stem, unit in units.items():
        twin = units.get(stem.replace("ih", "hh") if stem else "recurrent")
        if twin and twin is not unit:
            unit.twin, twin.twin, twin.is_recurrent = twin, unit, True
        ordered += [
            cell_unit for cell_unit in (unit, unit.twin) if cell_unit and cell_unit not in ordered
        ]
    return ordered


def _parts(unit: Unit, norm_sizes: Collection[int]) -> list[Unit]:
    """Names such as `gain` and `offset` do not make two loose parameters belong together."""
    is_loose_pair = not unit.owner.is_layer and len(unit.names) == 2 and unit.is_norm
    if is_loose_pair and unit.size not in norm_sizes:
        return [replace(unit.only(role), is_alone=False) for role in unit.names]
    return [unit]


def _unit(owner: Owner, group: dict[str, str], shapes: Mapping[str, Shape], is_alone: bool) -> Unit:
    if len(group) == 1:
        group = {WEIGHT: next(iter(group.values()))}
    names = {role: group[role] for role in (WEIGHT, BIAS, MEAN, VARIANCE) if role in group}
    return Unit(owner, names, {role: shapes[name] for role, name in names.items()}, is_alone)
