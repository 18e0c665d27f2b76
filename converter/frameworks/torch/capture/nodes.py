"""The growing list of a trace's nodes, with the fake tensor or the free size that each gives."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from ...child.traces import DType, Nest, Node, Ref, Size
from .source_lines import Origin

_LONGEST_LITERAL = 8  # values of a constant that is spelled out in the code


@dataclass(eq=False)
class Known:
    """A tensor that depends on no input and no weight. It becomes a node only where it is used."""

    values: Any
    name: str = ""


class Nodes:
    """New nodes belong to the last of `open_calls`, and come from `origin`."""

    def __init__(self, fake_mode: Any, symbols: Mapping[str, str]) -> None:
        """`symbols` are our names for the tracer's free sizes."""
        self.fake_mode, self._symbols = fake_mode, symbols
        self.by_id: dict[int, Node] = {}
        self.constants: dict[str, Any] = {}
        self.open_calls: list[int] = []
        self.origin = Origin()
        self._fakes: dict[int, Any] = {}
        self._statements: dict[object, int] = {}
        self._made: dict[Known, Ref] = {}

    def add(self, operator: str, arguments: dict[str, Any], fake: Any) -> Any:
        """Append a node. Returns its reference, or a list of such if it gives several tensors."""
        return self.append(self.draft(operator, arguments, fake), fake)

    def draft(self, operator: str, arguments: dict[str, Any], fake: Any) -> Node:
        """Return a node that is in no list yet."""
        arguments = {name: self.plain(value) for name, value in arguments.items()}
        node = Node(-1, operator, arguments, self.open_calls[-1] if self.open_calls else 0)
        node.place, node.names = self.origin.place, list(self.origin.names)
        node.statement = self._statements.setdefault(self.origin.statement, len(self._statements))
        if isinstance(fake, torch.Tensor):
            node.dtype, node.shape = dtype_name(fake.dtype), [self.size(n) for n in fake.shape]
        elif isinstance(fake, (list, tuple)):
            node.count = len(fake)
        elif isinstance(fake, (torch.SymInt, torch.SymFloat)):
            node.formula = self.named(str(fake.node.expr))
            node.is_fraction = isinstance(fake, torch.SymFloat)
        return node

    def append(self, node: Node, fake: Any) -> Any:
        """Like `add`, for a draft."""
        node.id = len(self.by_id)
        self.by_id[node.id], self._fakes[node.id] = node, fake
        if not node.count:
            return Ref(node.id)
        parts = enumerate(fake)
        return [self.add("part", {"whole": Ref(node.id), "index": at}, part) for at, part in parts]

    def size(self, size: Any) -> Size:
        """Return a size as a number, or as its formula."""
        if isinstance(size, int) or size.node.expr.is_number:
            return int(size)
        return self.named(str(size.node.expr))

    def named(self, formula: str) -> str:
        """Return a formula with our names for its sizes."""
        return re.sub(r"\bs\d+\b", lambda found: self._symbols.get(found[0], found[0]), formula)

    def fake(self, value: Any) -> Any:
        """Return an argument as an operator takes it under the fake mode."""
        if isinstance(value, Ref):
            return self._fakes[value.id]
        if isinstance(value, Known):
            return self.fake_mode.from_tensor(value.values, static_shapes=True)
        return [self.fake(item) for item in value] if isinstance(value, list) else value

    def sizes_of(self, tensor: Any) -> list[Any]:
        """Return a tensor's shape as an argument."""
        sizes = []
        for axis, size in enumerate(self.fake(tensor).shape):
            fixed = self.size(size)
            is_fixed = isinstance(fixed, int)
            sizes.append(fixed if is_fixed else self.add("size", {"x": tensor, "dim": axis}, size))
        return sizes

    def plain(self, value: Any) -> Any:
        """Return an argument as a node holds it."""
        if isinstance(value, Known):
            made = self._made.get(value)
            if made is None or self.by_id[made.id].call not in self.open_calls:
                made = self._made[value] = self._constant(value)
            return made
        if isinstance(value, (list, tuple)):
            return [self.plain(item) for item in value]
        if isinstance(value, Nest):
            return Nest(self.plain(value.items), value.keys)
        return DType(dtype_name(value)) if isinstance(value, torch.dtype) else value

    def factory(self, operator: str, arguments: dict[str, Any], fake: Any) -> Any:
        """Append a node that makes a tensor from no other."""
        return self.add(operator, self.placed(arguments, fake), fake)

    def placed(self, arguments: dict[str, Any], fake: Any) -> dict[str, Any]:
        """Return a factory's arguments with its dtype, and with the device of the inputs."""
        device = self.add("device", {}, None)
        self.by_id[device.id].formula = "device"
        return {**arguments, "dtype": fake.dtype, "device": device}

    def _constant(self, known: Known) -> Ref:
        """Append the shortest code that gives a constant, or else keep its values apart."""
        values, fake = known.values, self.fake(known)
        flat, shape = values.flatten(), list(values.shape)
        if bool((flat == flat[:1]).all()):
            fill = flat[0].item() if len(flat) else 0
            ref = self.factory("full", {"size": shape, "fill_value": fill}, fake)
        elif values.dtype != torch.bool and torch.equal(flat.double(), _counting(flat)):
            counted = {"start": int(flat[0]), "end": int(flat[0]) + len(flat), "step": 1}
            ref = self.factory("arange", counted, self.fake(Known(flat)))
            if len(shape) > 1:
                ref = self.add("reshape", {"x": ref, "size": shape}, fake)
        elif len(flat) <= _LONGEST_LITERAL:
            ref = self.factory("literal", {"values": values.tolist()}, fake)
        elif len(shape) > 1 and torch.equal(values, torch.ones_like(values).tril()):
            ones = self.factory("full", {"size": shape, "fill_value": 1}, fake.float())
            ref = self.add("tril", {"x": ones, "diagonal": 0}, fake.float())
            if values.dtype != torch.float32:
                ref = self.add("cast", {"x": ref, "dtype": values.dtype}, fake)
        else:
            ref = self.add("constant", {"name": self._stored(known)}, fake)
        self.by_id[ref.id].names, self.by_id[ref.id].statement = [known.name], -1
        return Ref(ref.id)

    def _stored(self, known: Known) -> str:
        """Return the name of a constant's values. Equal ones share a name."""
        values = known.values
        for name, other in self.constants.items():
            if other.dtype == values.dtype and torch.equal(other, values):
                return name
        stem = known.name or "constant"
        names = (f"{stem}_{count + 1}" if count else stem for count in range(1 << 30))
        name = next(name for name in names if name not in self.constants)
        self.constants[name] = values
        return name


def _counting(flat: Any) -> Any:
    start = flat[0].double().nan_to_num(0, 0, 0).floor()
    return start + torch.arange(len(flat), dtype=torch.float64)


def dtype_name(dtype: Any) -> str:
    """Return numpy's name for a dtype of torch's."""
    return str(dtype).removeprefix("torch.")
