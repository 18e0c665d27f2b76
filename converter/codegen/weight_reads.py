"""Has the code read each tensor as the output's file holds it, and undo what differs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..common.errors import MappingError
from ..frameworks.child.traces import Node, Ref, refs_in, replacing
from ..tensors import boxes
from ..tensors.operations import Fold, ReorderPixels, Reshape, Reverse, Split, Transpose
from .graph import Graph, is_a_size
from .stored import Piece, Stored


def read_weights(graph: Graph, stored: Sequence[Stored]) -> None:
    """Put the nodes that read a tensor just before each node that uses it."""
    reader = _Reader(graph, stored)
    for node in graph.order:
        reader.add(node)
    graph.order = reader.order
    graph.substitute(reader.others)
    graph.drop_dead_code()


class _Reader:
    def __init__(self, graph: Graph, stored: Sequence[Stored]) -> None:
        self._graph, self._stored = graph, stored
        self.order: list[Node] = []
        self.others: dict[int, Ref] = {}
        self._results = {ref.id for ref in refs_in(graph.result)}

    def add(self, node: Node) -> None:
        if node.operator == "held" and node.id not in self._results:
            return
        if node.operator == "held":
            self.others[node.id] = self._read(Ref(node.id), node)
            return
        if folded := self._folded(node):
            self.others[node.id] = self._undone(folded, node, node)
            return
        node.arguments = replacing(node.arguments, lambda ref: self._read(ref, node))
        if node.operator == "part":
            self._skip_joining(node)
        elif node.operator == "linear":
            weight = self._node(node.arguments["weight"])
            if weight.operator == "permute" and weight.arguments["dims"] == [1, 0]:
                node.operator, node.arguments["weight"] = "linear_in_out", weight.arguments["x"]
        self.order.append(node)

    def _node(self, ref: Ref) -> Node:
        return self._graph.by_id[self.others.get(ref.id, ref).id]

    def _pieces(self, ref: Ref) -> Sequence[Piece]:
        node = self._graph.by_id[ref.id]
        return self._stored[node.arguments["index"]].pieces if node.operator == "held" else ()

    def _folded(self, node: Node) -> Piece | None:
        """Return the tensor that the file holds in place of this node's work on a weight's parts.

        The parts of a norm or a mask come to the layer's weight, whose shape the result has.
        """
        parts: set[Piece] = set()
        for ref in refs_in(node.arguments):
            parts.update(piece for piece in self._pieces(ref) if piece.has(Fold))
        return parts.pop() if parts and node.operator in ("_weight_norm", "mul") else None

    def _skip_joining(self, part: Node) -> None:
        """A fused weight that the file holds apart is not joined only to be cut again."""
        whole = self._node(part.arguments["whole"])
        if whole.operator == "chunk" and (joined := self._node(whole.arguments["x"])).names == []:
            pieces = joined.arguments.get("tensors", ()) if joined.operator == "cat" else ()
            is_alike = all(self._node(piece).shape == part.shape for piece in pieces)
            if len(pieces) == whole.count and is_alike and joined.arguments["dim"] == 0:
                self.others[part.id] = pieces[part.arguments["index"]]

    def _read(self, ref: Ref, user: Node) -> Ref:
        held = self._graph.by_id[ref.id]
        if held.operator != "held" or is_a_size(user):
            return ref
        pieces = self._pieces(ref)
        if not pieces or any(piece.has(Fold) for piece in pieces):
            name = self._stored[held.arguments["index"]].held.stored[0]
            raise MappingError(
                f"{user.place}: the model reads '{name}', which the output would not hold.",
                "Leave out any --drop of it, or pass --no-fold.",
            )
        if not pieces[0].has(Split):
            return self._undone(pieces[0], held, user)
        parts = {step.part: own for own in pieces for step in own.steps if isinstance(step, Split)}
        tensors = [self._undone(parts[at], held, user) for at in sorted(parts)]
        return self._append(held, user, "cat", {"tensors": tensors, "dim": 0}, held.shape)

    def _undone(self, piece: Piece, held: Node, user: Node) -> Ref:
        shape: list[Any] = list(piece.shape)
        value = self._append(held, user, "attribute", {"path": list(piece.path)}, shape)
        for step in reversed(piece.steps):
            if isinstance(step, Transpose):
                order = list(boxes.inverse(step.axes))
                shape = [shape[axis] for axis in order]
                value = self._append(held, user, "permute", {"x": value, "dims": order}, shape)
            elif isinstance(step, Reshape):
                shape = list(step.before)
                value = self._append(held, user, "reshape", {"x": value, "size": shape}, shape)
            elif isinstance(step, Reverse):
                arguments = {"x": value, "dims": list(step.axes)}
                value = self._append(held, user, "flip", arguments, shape)
            elif not isinstance(step, (Split, Fold, ReorderPixels)):  # the last: see flattened.py
                raise MappingError(f"No model can be written for '{piece.name}': {step}.")
        return value

    def _append(self, held: Node, user: Node, operator: str, arguments: Any, shape: Any) -> Ref:
        fields = {"dtype": held.dtype, "shape": shape, "names": []}
        self.order.append(self._graph.new(user, operator, arguments, **fields))
        return Ref(self.order[-1].id)
