"""Prepares a trace's nodes for writing: layers in place of their insides, and no dead code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..frameworks.child.traces import DType, Node, Ref, Trace, refs_in, replacing
from .parts import Parts

_OF_ARITHMETIC = ("x", "other", "exponent", "min", "max")


class Graph:
    """The nodes in their order. `result` is what the model returns."""

    def __init__(self, trace: Trace) -> None:
        self.calls = [replace(call) for call in trace.calls]
        self.order = [replace(node) for node in trace.nodes]
        self.by_id = {node.id: node for node in self.order}

    @property
    def result(self) -> Any:
        """What the model returns."""
        return self.calls[0].result

    def new(self, like: Node, operator: str, arguments: dict[str, Any], **fields: Any) -> Node:
        """Return a new node from the same place as `like`. It is in no order yet."""
        fields = {"stated": [], "count": 0, "formula": "", **fields}
        node = replace(like, id=len(self.by_id), operator=operator, arguments=arguments, **fields)
        self.by_id[node.id] = node
        return node

    def substitute(self, others: dict[int, Ref]) -> None:
        """Use other values in place of some nodes' results."""

        def other(ref: Ref) -> Ref:
            return other(others[ref.id]) if ref.id in others else ref

        for node in self.order:
            node.arguments = replacing(node.arguments, other)
        for call in self.calls:
            call.arguments, call.result = replacing([call.arguments, call.result], other)

    def use_counts(self) -> Counter[int]:
        """Return how often each node's result is used."""
        return Counter(ref.id for ref in refs_in([[n.arguments for n in self.order], self.result]))

    def drop_dead_code(self) -> None:
        """Keep only the nodes that the result needs, and the inputs."""
        live = {ref.id for ref in refs_in(self.result)}
        for node in reversed(self.order):
            if node.id in live or node.operator == "input":
                live.update([node.id], (ref.id for ref in refs_in(node.arguments)))
        self.order = [node for node in self.order if node.id in live]


def is_a_size(node: Node) -> bool:
    """Return whether a node gives what any tensor of the right shape could tell."""
    return node.operator.partition(".")[0] in ("size", "device")


def collapse_layers(graph: Graph, parts: Parts, gaps: Iterable[str]) -> None:
    """Replace all that runs inside a real layer, or inside a gap, by one node."""
    gaps, outermost = set(gaps), dict[int, int]()
    for number, call in enumerate(graph.calls):
        if call.parent in outermost:
            outermost[number] = outermost[call.parent]
        elif call.module in gaps or parts.is_layer(call.module):
            outermost[number] = number
    insides: dict[int, list[Node]] = {}
    for node in graph.order:
        if node.call in outermost and not is_a_size(node) and node.operator != "input":
            insides.setdefault(outermost[node.call], []).append(node)
    order, others = [], dict[int, Ref]()
    last = {nodes[-1].id: number for number, nodes in insides.items()}
    for node in graph.order:
        order.append(node)
        if node.id not in last:
            continue
        number = last[node.id]
        call, made = graph.calls[number], {own.id for own in insides[number]}
        results = [graph.by_id[ref.id] for ref in refs_in(call.result) if ref.id in made]
        if call.module in gaps:
            operator, arguments = "gap", dict(call.arguments)
        else:
            operator, arguments = "layer", {**call.arguments, "module": call.module}
        fields = {"call": number if operator == "gap" else call.parent, "place": call.place}
        whole = graph.new(results[0] if results else node, operator, arguments, **fields)
        order.append(whole)
        if len(results) == 1:
            others[results[0].id] = Ref(whole.id)
            continue
        whole.count = len(results)
        for index, result in enumerate(results):
            order.append(
                graph.new(result, "part", {"whole": Ref(whole.id), "index": index}, **fields)
            )
            others[result.id] = Ref(order[-1].id)
    graph.order = order
    graph.substitute(others)


def cast_sizes(graph: Graph) -> None:
    """Make a tensor of each size that meets floats, for a target whose graphs promote nothing."""
    order = []
    for node in graph.order:
        operands = {
            name: graph.by_id[own.id]
            for name, own in node.arguments.items()
            if name in _OF_ARITHMETIC and isinstance(own, Ref)
        }
        dtype = next((own.dtype for own in operands.values() if "float" in own.dtype), "")
        for name, size in operands.items():
            if dtype and not size.dtype:
                arguments = {"size": Ref(size.id), "dtype": DType(dtype)}
                fields = {"dtype": dtype, "shape": [], "names": []}
                order.append(graph.new(node, "size_as_tensor", arguments, **fields))
                node.arguments = {**node.arguments, name: Ref(order[-1].id)}
        order.append(node)
    graph.order = order


def pass_lists_whole(graph: Graph) -> None:
    """Have a module that only joins a list of tensors take that list, whatever its length."""
    first: dict[int, int] = {}  # the first node of each call
    for node in graph.order:
        number = -1 if is_a_size(node) else node.call
        while number >= 0 and number not in first:
            first[number], number = node.id, graph.calls[number].parent
    lists: dict[int, list[Node]] = {}  # by the node before which they are made
    for node in graph.order:
        tensors, call = node.arguments.get("tensors"), graph.calls[node.call]
        name = next((name for name, own in call.arguments.items() if own == tensors), None)
        if node.call and node.operator in ("cat", "stack") and name:
            made = graph.new(
                node, "list", {"tensors": tensors}, call=call.parent, dtype="", shape=[]
            )
            made.names, made.statement = [], -1
            node.arguments["tensors"] = Ref(made.id)
            call.arguments = {**call.arguments, name: Ref(made.id)}
            lists.setdefault(first[node.call], []).append(made)
    graph.order = [own for node in graph.order for own in (*lists.get(node.id, ()), node)]
