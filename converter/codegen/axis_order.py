"""Rewrites a graph for a target whose images have their channels last.

Each value is held either as the source has it, or with its second axis moved to the end. It stays
that way until an operation needs the other, and a transposition that undoes another is left out.
Afterwards each node's shape and arguments are those that the written model really has.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from ..frameworks.child.operator_rules import to_first, to_last
from ..frameworks.child.traces import Node, Ref, Size, refs_in, replacing
from .forms import Forms, keeps_channels, moves_no_value, order_of
from .graph import Graph
from .images import ALONG_AXES, POINTWISE, is_sized_like_a_picture, works_on_pixels
from .parts import Parts

_REDUCTIONS = ("sum", "mean", "amax", "amin", "any", "all", "prod")
_OF_PIXELS = ("Conv", "BatchNorm", "GroupNorm")  # starts of layers' names
_OF_THE_LAST_AXIS = ("Linear", "Embedding", "LayerNorm", "LSTM", "GRU", "RNN")


def put_channels_last(
    graph: Graph, parts: Parts, images: Collection[int], by_pixel: Collection[int]
) -> None:
    """`images` are inputs. `by_pixel` are the nodes that flatten an image as it is held."""
    _Pass(graph, parts, images, by_pixel).run()
    graph.drop_dead_code()


class _Pass:
    """Each method for a kind of node returns None if its operands must be as in the source."""

    def __init__(
        self, graph: Graph, parts: Parts, images: Collection[int], by_pixel: Collection[int]
    ) -> None:
        self._graph, self._parts, self._images, self._by_pixel = graph, parts, images, by_pixel
        self._forms = Forms(graph)
        self._shapes = {node.id: node.shape for node in graph.by_id.values()}  # the source's

    def run(self) -> None:
        graph, forms = self._graph, self._forms
        for node in graph.order:
            if node.id in self._images:
                self._take_image(node)
            else:
                self._rewrite(node)
        for call in graph.calls[1:]:
            call.arguments = replacing(call.arguments, forms.as_passed)
            call.result = replacing(call.result, forms.as_passed)
        end = graph.new(graph.order[-1], "end", {}, call=0, statement=-1)
        graph.calls[0].result = replacing(graph.result, lambda ref: self._returned(ref, end))
        graph.order = [own for node in (*graph.order, end) for own in forms.with_added(node)]

    def _take_image(self, node: Node) -> None:
        shape = _channels_last(node.shape)
        given = self._forms.add(node, None, "given_image", {"x": Ref(node.id)}, shape)
        self._forms.note(node, given, True)
        node.shape = ["?"] * len(shape)  # the caller chooses its order, so it tells no size

    def _returned(self, ref: Ref, end: Node) -> Ref:
        forms, node = self._forms, self._graph.by_id[ref.id]
        shape = self._shapes[ref.id]
        is_like_an_input = any(len(self._shapes[own]) == len(shape) for own in self._images)
        is_image = forms.is_last(ref) and (len(shape) > 3 or is_like_an_input)
        if is_image or (not forms.is_last(ref) and is_sized_like_a_picture(node)):
            return forms.add(
                node, end, "returned_image", {"x": forms.last(ref)}, ["?"] * len(shape)
            )
        return forms.plain(ref, end)

    def _rewrite(self, node: Node) -> None:
        forms, operands = self._forms, [*refs_in(node.arguments)]
        if (dims := order_of(node)) is not None and forms.is_last(x := node.arguments["x"]):
            order = [to_first(len(node.shape))[axis] for axis in dims]
            forms.note(node, forms.permuted(forms.made(x), order, node), False)
            return
        is_last: bool | None = None
        if node.id in self._by_pixel:
            node.arguments = self._with_x(node, forms.last(node.arguments["x"]))
            is_last = False
        elif works_on_pixels(node) or self._layer_of(node).startswith(_OF_PIXELS):
            is_last = self._on_pixels(node)
        elif any(map(forms.is_last, operands)):
            is_last = self._rule_for(node)(node)
        if is_last is None:
            node.arguments = replacing(node.arguments, lambda ref: forms.plain(ref, node))
        elif is_last and not node.count:
            node.shape = _channels_last(node.shape)
        forms.note(node, Ref(node.id), bool(is_last))

    def _layer_of(self, node: Node) -> str:
        part = self._parts.of(node.arguments["module"]) if node.operator == "layer" else None
        return part.module.layer if part and part.module else ""

    def _rule_for(self, node: Node) -> Callable[[Node], bool | None]:
        layer, operator = self._layer_of(node), node.operator
        if operator in POINTWISE or (layer and not layer.endswith(_OF_THE_LAST_AXIS)):
            return self._pointwise
        if operator in ALONG_AXES:
            return self._along_axes
        if operator in (*_REDUCTIONS, "select", "squeeze"):
            return self._reduction
        rules: dict[str, Callable[[Node], bool | None]] = {
            "size": self._size,
            "part": lambda _: True,
            "unsqueeze": self._unsqueeze,
            "flatten": self._reshape,
            "reshape": self._reshape,
            "expand": self._by_sizes,
            "repeat": self._by_sizes,
        }
        return rules.get(operator, lambda _: None)

    def _with_x(self, node: Node, x: Ref, name: str = "x", **others: Any) -> dict[str, Any]:
        """Return a node's arguments with these, and with its other tensors as in the source."""
        rest = {key: own for key, own in node.arguments.items() if key != name}
        plain = replacing({**rest, **others}, lambda ref: self._forms.plain(ref, node))
        return {key: x if key == name else plain[key] for key in node.arguments}

    def _rank(self, ref: Ref) -> int:
        return len(self._shapes[ref.id])

    def _on_pixels(self, node: Node) -> bool | None:
        name, x = next(iter(node.arguments.items()))
        if self._rank(x) < 3:
            return None
        node.arguments = self._with_x(node, self._forms.last(x), name)
        if node.operator.startswith("conv"):
            order = [*range(2, self._rank(x)), 1, 0]
            node.arguments["weight"] = self._forms.permuted(node.arguments["weight"], order, node)
        return True

    def _pointwise(self, node: Node) -> bool | None:
        rank, forms = len(node.shape), self._forms
        if not any(
            forms.is_last(own) and self._rank(own) == rank for own in refs_in(node.arguments)
        ):
            return None
        node.arguments = replacing(node.arguments, lambda ref: self._broadcast(ref, node))
        return True

    def _broadcast(self, ref: Ref, user: Node) -> Ref:
        """Return an operand so that it meets an image whose channels are last."""
        forms, rank, shape = self._forms, len(user.shape), self._shapes[ref.id]
        if forms.is_last(ref) and len(shape) == rank:
            return forms.made(ref)
        shape = [*[1] * (rank - len(shape)), *shape]
        if {shape[0], *shape[2:]} == {1}:
            return self._as_vector(forms.plain(ref, user), shape[1], user)
        if self._rank(ref) == rank:
            return forms.last(ref)
        value = forms.plain(ref, user)
        for count in range(self._rank(ref) + 1, rank + 1):
            arguments = {"x": value, "dim": 0}
            value = forms.add(
                self._graph.by_id[ref.id], user, "unsqueeze", arguments, shape[-count:]
            )
        return forms.permuted(value, to_last(rank), user)

    def _as_vector(self, ref: Ref, channels: Size, user: Node) -> Ref:
        node = self._graph.by_id[ref.id]
        while len(node.shape) > 1 and node.operator in ("reshape", "unsqueeze"):
            node = self._graph.by_id[node.arguments["x"].id]
        if len(node.shape) < 2 or channels == 1:
            return Ref(node.id) if len(node.shape) < 2 else ref
        return self._forms.add(node, user, "reshape", {"x": Ref(node.id), "size": [-1]}, [channels])

    def _along_axes(self, node: Node) -> bool | None:
        arguments = dict(node.arguments)
        tensors = {
            name: arguments.pop(name) for name in ("x", "src", "tensors") if name in arguments
        }
        rank = self._rank(next(refs_in(tensors)))
        if not any(map(self._forms.is_last, refs_in(tensors))):
            return None
        if "pad" in arguments:  # it lists the last axis first
            sides = [*arguments["pad"], *[0] * (2 * rank - len(arguments["pad"]))]
            arguments["pad"] = [*sides[-4:-2], *sides[:-4], *sides[-2:]]
        arguments = replacing(
            _with_axes_moved(arguments, rank), lambda r: self._forms.plain(r, node)
        )
        node.arguments = {**replacing(tensors, self._forms.last), **arguments}
        return True

    def _reduction(self, node: Node) -> bool | None:
        x, dim = node.arguments["x"], node.arguments["dim"]
        rank = self._rank(x)
        gone = {axis % rank for axis in (dim if isinstance(dim, list) else [dim])}
        gone = set() if len(node.shape) == rank else gone
        is_last = not gone & {0, 1} and len(node.shape) > 2
        if not self._forms.is_last(x) or (gone & {0, 1} == {0} and len(node.shape) > 1):
            return None
        node.arguments = _with_axes_moved(self._with_x(node, self._forms.made(x)), rank)
        return is_last

    def _size(self, node: Node) -> bool:
        x = node.arguments["x"]
        node.arguments = _with_axes_moved(self._with_x(node, self._forms.made(x)), self._rank(x))
        return False

    def _unsqueeze(self, node: Node) -> bool | None:
        if (dim := node.arguments["dim"] % len(node.shape)) < 2:
            return None
        node.arguments = self._with_x(node, self._forms.made(node.arguments["x"]), dim=dim - 1)
        return True

    def _by_sizes(self, node: Node) -> bool | None:
        x, name = node.arguments["x"], "size" if "size" in node.arguments else "repeats"
        if len(node.shape) != self._rank(x):
            return None
        sizes = _channels_last(node.arguments[name])
        node.arguments = self._with_x(node, self._forms.made(x), "x", **{name: sizes})
        return True

    def _reshape(self, node: Node) -> bool | None:
        x, arguments = node.arguments["x"], node.arguments
        before, rank = self._shapes[x.id], self._rank(x)
        ends = [arguments[name] % rank for name in ("start_dim", "end_dim") if name in arguments]
        if keeps_channels(before, node.shape) and min(ends, default=2) > 1:
            sizes = arguments.get("size")
            changed: dict[str, Any] = dict(zip(("start_dim", "end_dim"), (end - 1 for end in ends)))
            changed |= {"size": _channels_last(sizes)} if sizes else {}
            node.arguments = self._with_x(node, self._forms.made(x), **changed)
            return True
        if moves_no_value(before, to_last(rank)) and ends in ([], [1, rank - 1]):
            node.arguments = self._with_x(node, self._forms.made(x))
            return False
        return None


def _channels_last(by_axis: list[Any]) -> list[Any]:
    """Return an image's sizes, or other values for its axes, with the channels' last."""
    return [by_axis[axis] for axis in to_last(len(by_axis))]


def _with_axes_moved(arguments: dict[str, Any], rank: int) -> dict[str, Any]:
    """Return arguments whose `dim` or `dims` count the axes of an image with its channels last."""
    places = [0, -1, *range(1, rank - 1)]

    def moved(axes: Any) -> Any:
        return [places[axis] for axis in axes] if isinstance(axes, list) else places[axes]

    return {key: moved(own) if key in ("dim", "dims") else own for key, own in arguments.items()}
