"""A value's two forms: as the source has it, and with its channels last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..frameworks.child.operator_rules import swapped, to_first, to_last
from ..frameworks.child.traces import Node, Ref, Size
from .graph import Graph


class Forms:
    """Knows in which form each value is made, and adds the other when that is asked for."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._made: dict[int, Ref] = {}  # by the source's node
        self._other: dict[int, Ref] = {}
        self._are_last: set[int] = set()
        self._before: dict[int, list[Node]] = {}
        self._after: dict[int, list[Node]] = {}

    def note(self, node: Node, made: Ref, is_last: bool) -> None:
        """Take note of how a node's value is held."""
        self._made[node.id] = made
        self._are_last.update([node.id] * is_last)

    def is_last(self, ref: Ref) -> bool:
        """Return whether a value is made with its channels last."""
        return ref.id in self._are_last

    def made(self, ref: Ref) -> Ref:
        """Return a value in the form that it is made in."""
        return self._made.get(ref.id, ref)

    def last(self, ref: Ref) -> Ref:
        """Return a value with its channels last.

        It is moved where it is made, so that the first of several blocks reads like the others.
        """
        if self.is_last(ref):
            return self.made(ref)
        if ref.id not in self._other:
            node = self._graph.by_id[self.made(ref).id]
            self._other[ref.id] = self.permuted(Ref(node.id), to_last(len(node.shape)), None)
        return self._other[ref.id]

    def plain(self, ref: Ref, user: Node) -> Ref:
        """Return a value as the source has it."""
        if not self.is_last(ref):
            return self.made(ref)
        known = self._other.get(ref.id)
        if known is None or self._graph.by_id[known.id].call != user.call:
            order = to_first(len(self._graph.by_id[self.made(ref).id].shape))
            known = self._other[ref.id] = self.permuted(self.made(ref), order, user)
        return known

    def as_passed(self, ref: Ref) -> Ref:
        """Return the form that a module is most likely to be passed."""
        return self.made(ref) if self.is_last(ref) else self._other.get(ref.id, self.made(ref))

    def permuted(self, ref: Ref, order: Sequence[int], user: Node | None) -> Ref:
        """Return a tensor with its axes in an order, by as little work as it takes."""
        node = self._graph.by_id[ref.id]
        if (free := self._undone(node, order)) is not None:
            return free
        shape = [node.shape[axis] for axis in order]
        if node.operator == "reshape":
            x, size = self._graph.by_id[node.arguments["x"].id], node.arguments["size"]
            size = [size[axis] for axis in order]
            if moves_no_value(node.shape, order):
                return self.add(node, user, "reshape", {"x": Ref(x.id), "size": size}, shape)
            only_cuts_pixels = keeps_channels(x.shape, node.shape) and order == to_last(len(order))
            if only_cuts_pixels and (free := self._undone(x, to_last(len(x.shape)))):
                return self.add(node, user, "reshape", {"x": free, "size": size}, shape)
        size = [own if isinstance(own, int) else -1 for own in shape]
        if moves_no_value(node.shape, order) and size.count(-1) < 2:
            return self.add(node, user, "reshape", {"x": ref, "size": size}, shape)
        if (earlier := order_of(node)) is not None:
            ref, order = node.arguments["x"], [earlier[axis] for axis in order]
        return self.add(node, user, "permute", {"x": ref, "dims": list(order)}, shape)

    def _undone(self, node: Node, order: Sequence[int]) -> Ref | None:
        """Return the tensor that a permutation would only restore, if there is one."""
        while sorted(order) != list(order):
            if (earlier := order_of(node)) is None:
                return None
            node, order = self._graph.by_id[node.arguments["x"].id], [earlier[at] for at in order]
        return Ref(node.id)

    def add(
        self, source: Node, user: Node | None, operator: str, arguments: Any, shape: list[Size]
    ) -> Ref:
        """Add a node before its `user`, or else right after its `source`."""
        fields = {"dtype": source.dtype, "shape": shape, "names": []}
        made = self._graph.new(user or source, operator, arguments, **fields)
        (self._before if user else self._after).setdefault((user or source).id, []).append(made)
        return Ref(made.id)

    def with_added(self, node: Node) -> list[Node]:
        """Return a node with those that were added around it, in their order."""
        before, after = (
            [inner for own in added.get(node.id, ()) for inner in self.with_added(own)]
            for added in (self._before, self._after)
        )
        return [*before, node, *after]


def order_of(node: Node) -> list[int] | None:
    """Return the order of axes that a node gives its `x`, if it only permutes."""
    order, arguments = list(range(len(node.shape))), node.arguments
    if node.operator == "transpose" and order:
        return swapped(len(order), arguments["dim0"], arguments["dim1"])
    return [order[axis] for axis in arguments["dims"]] if node.operator == "permute" else None


def moves_no_value(shape: Sequence[Size], order: Sequence[int]) -> bool:
    """Return whether a permutation moves only axes of size 1."""
    others = [axis for axis in order if shape[axis] != 1]
    return others == sorted(others)


def keeps_channels(before: Sequence[Size], after: Sequence[Size]) -> bool:
    """Return whether a new shape only joins or cuts the axes of the pixels."""
    return min(len(before), len(after)) > 2 and before[:2] == after[:2]
