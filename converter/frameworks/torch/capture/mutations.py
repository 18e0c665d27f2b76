"""The current value of each node of a graph in which tensors are changed in place.

A change becomes a new value. If it went through a view, the viewed tensor gets a new value too,
and other views of that are taken again where they are next used.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from ...child.traces import Nest
from .nodes import Nodes

aten = torch.ops.aten
_RESHAPES = {
    "view", "_unsafe_view", "reshape", "view_as", "reshape_as", "flatten", "unflatten", "squeeze",
    "unsqueeze", "contiguous", "to", "type_as", "alias", "detach", "expand", "expand_as",
}  # fmt: skip
_OF_THE_SHAPE = torch.Tag.inplace_view  # such as `unsqueeze_`, which changes no values


class Values:
    """`apply` lowers one call of an operator that changes nothing."""

    def __init__(self, nodes: Nodes, apply: Callable[..., Any]) -> None:
        self._nodes, self._apply = nodes, apply
        self._values: dict[Any, Any] = {}
        self._same: dict[Any, Any] = {}  # the tensor that a change in place returns
        self._viewed: dict[Any, Any] = {}  # by its view
        self._views: dict[Any, list[Any]] = {}  # by the tensor that owns their memory
        self._arguments: dict[Any, list[Any]] = {}  # those of a view, after the viewed tensor
        self.changed: set[Any] = set()  # the owners that were written to

    def __setitem__(self, node: Any, value: Any) -> None:
        self._values[node] = value

    def resolved(self, value: Any) -> Any:
        """Return an argument with the current value for each node."""
        if isinstance(value, (list, tuple)):
            return [self.resolved(item) for item in value]
        if isinstance(value, dict):
            return {name: self.resolved(item) for name, item in value.items()}
        if isinstance(value, Nest):
            return Nest(self.resolved(value.items), value.keys)
        if not isinstance(value, torch.fx.Node):
            return value
        node = self._same.get(value, value)
        if node not in self._values and node in self._viewed:
            self._values[node] = self._taken_again(node)
        return self._values.get(node)

    def take_part(self, node: Any) -> None:
        """Handle a node that takes one of another's results."""
        whole, index = node.args
        parts = self.resolved(whole)
        if not isinstance(parts, list):
            raise ValueError(f"{whole.target} gives results that cannot be traced")
        self._values[node] = parts[index]
        if whole in self._viewed:
            self._add_view(node, whole, [index])

    def run(self, node: Any, arguments: list[Any] | None) -> None:
        """Handle a node that calls an operator, with other `arguments` if given."""
        target, fake = node.target, node.meta["val"]
        arguments, keywords = arguments or self.resolved(node.args), self.resolved(node.kwargs)
        first = next(iter(target._schema.arguments), None)
        alias = first.alias_info if first else None
        is_written = bool(alias and alias.is_write)
        if is_written and _OF_THE_SHAPE not in target.tags:
            value = self._apply(_out_of_place(target), arguments, keywords)
            self._same[node] = changed = self._same.get(node.args[0], node.args[0])
            self._write(changed, self._apply(aten.to.dtype, [value, fake.dtype], {}, fake))
        elif is_written:
            self._values[node] = self._apply(_out_of_place(target), arguments, keywords)
        else:
            self._values[node] = self._apply(target, arguments, keywords, fake)
            if alias and _shares_memory(fake, node.args[0].meta.get("val")):
                self._add_view(node, self._same.get(node.args[0], node.args[0]), arguments[1:])

    def _add_view(self, view: Any, viewed: Any, arguments: list[Any]) -> None:
        self._viewed[view], self._arguments[view] = viewed, arguments
        self._views.setdefault(self._owner(viewed), []).append(view)

    def _owner(self, node: Any) -> Any:
        while node in self._viewed:
            node = self._viewed[node]
        return node

    def _taken_again(self, view: Any) -> Any:
        viewed, arguments = self.resolved(self._viewed[view]), self._arguments[view]
        if isinstance(viewed, list):
            return viewed[arguments[0]]
        return self._apply(view.target, [viewed, *arguments], self.resolved(view.kwargs))

    def _write(self, node: Any, value: Any) -> None:
        written = {node: value}
        while node in self._viewed:
            value = self._put_back(node, value, self.resolved(self._viewed[node]))
            node = self._viewed[node]
            written[node] = value
        for view in self._views.get(node, ()):
            self._values.pop(view, None)
        self._values.update(written)
        self.changed.add(node)

    def _put_back(self, view: Any, value: Any, before: Any) -> Any:
        """Return the viewed tensor, given the view's new value."""
        arguments = self._arguments[view]
        if isinstance(before, list):
            return [value if at == arguments[0] else part for at, part in enumerate(before)]
        name = view.target.overloadpacket.__name__
        if name in ("slice", "select"):
            scatter = getattr(aten, f"{name}_scatter").default
            return self._apply(scatter, [before, value, *arguments], {})
        if name in _RESHAPES:
            return self._apply(aten.reshape.default, [value, self._nodes.sizes_of(before)], {})
        if name in ("transpose", "t"):
            return self._apply(view.target, [value, *arguments], {})
        if name == "permute":
            order = [axis % len(arguments[0]) for axis in arguments[0]]
            return self._apply(view.target, [value, [*map(order.index, range(len(order)))]], {})
        if name in ("split", "split_with_sizes", "chunk", "unbind"):
            join, rest = (aten.stack, arguments) if name == "unbind" else (aten.cat, arguments[1:])
            return self._apply(join.default, [value, *rest], {})
        return self._nodes.add(f"a write through {name}", {"x": value}, self._nodes.fake(before))


def _out_of_place(target: Any) -> Any:
    """Return the operator that gives what this one writes into its first argument."""
    name = target.overloadpacket.__name__
    name = name.replace("__i", "__") if name.startswith("__i") else name.removesuffix("_")
    wanted = [(own.name, str(own.type)) for own in target._schema.arguments][1:]
    packet = getattr(aten, name, None)
    for overload in packet.overloads() if packet else ():
        other = getattr(packet, overload)
        if [(own.name, str(own.type)) for own in other._schema.arguments][1:] == wanted:
            return other
    return target


def _shares_memory(result: Any, operand: Any) -> bool:
    first = result[0] if isinstance(result, (list, tuple)) and result else result
    if not isinstance(first, torch.Tensor) or not isinstance(operand, torch.Tensor):
        return False
    return bool(first.untyped_storage()._cdata == operand.untyped_storage()._cdata)
