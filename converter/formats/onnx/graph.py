"""The nodes of an ONNX graph, and the module of the original model that each came from."""

import re
from collections.abc import Iterator
from functools import cached_property

from ...common import limits
from ..containers.protobuf import Message

_SCOPES = "pkg.torch.onnx.name_scopes"
_SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"
_ORIGINAL = re.compile(r"(?:PARAMETER|BUFFER) target='([^']+)'(?: persistent=(\w+))?")


class GraphNode:
    """One operation."""

    def __init__(self, message: Message) -> None:
        self._message = message
        self.operation, self.name = message.text(4), message.text(3)
        self.inputs, self.outputs = message.texts(1), message.texts(2)

    @cached_property
    def _attributes(self) -> dict[str, Message]:
        return {attribute.text(1): attribute for attribute in self._message.messages(5)}

    @cached_property
    def notes(self) -> dict[str, str]:
        """What the exporter has recorded of it."""
        return {entry.text(1): entry.text(2) for entry in self._message.messages(9)}

    def has(self, attribute: str) -> bool:
        """Return whether an attribute is stated."""
        return attribute in self._attributes

    def integer(self, attribute: str, default: int = 0) -> int:
        """Return an attribute that is a whole number."""
        return self._attributes[attribute].integer(3) if self.has(attribute) else default

    def integers(self, attribute: str) -> list[int]:
        """Return an attribute that is a list of whole numbers."""
        return self._attributes[attribute].integers(8) if self.has(attribute) else []

    def is_one(self, attribute: str) -> bool:
        """Return whether an attribute that is a float is 1, as it is by default."""
        return not self.has(attribute) or self._attributes[attribute].last(2) == 0x3F800000

    def texts(self, attribute: str) -> list[str]:
        """Return an attribute that is one word, or several."""
        found = self._attributes.get(attribute)
        return found.texts(4) + found.texts(9) if found else []

    def input(self, place: int) -> str:
        """Return the name of an input; "" where it is left out."""
        return self.inputs[place] if place < len(self.inputs) else ""

    @cached_property
    def module(self) -> str:
        """The path of the module that ran it, as torch's two exporters record that; else ""."""
        if scopes := re.findall(r"'([^']*)'", self.notes.get(_SCOPES, "")):
            return str(scopes[-2]) if scopes[1:] else ""
        path: list[str] = []
        for level in self.name.split("/")[1:-1] if self.name.startswith("/") else ():
            # A level for a numbered child starts with its parent's name once more.
            if path and level.startswith(f"{path[-1]}."):
                path.pop()
            path.append(level)
        return ".".join(path)

    def subgraphs(self) -> list[Message]:
        """Return the graphs of its branches and loops."""
        return [
            attribute.message(6) for attribute in self._attributes.values() if attribute.last(6)
        ]


class Graph:
    """A graph's nodes in their order, with those of the graphs inside them."""

    def __init__(self, message: Message) -> None:
        self.nodes = list(_nodes(message, 0))
        notes = {entry.text(1): entry.text(2) for entry in message.messages(16)}
        # The model's own names for its weights, which only torch's newer exporter records.
        found = _ORIGINAL.findall(notes.get(_SIGNATURE, ""))
        self.original_names = [name for name, is_saved in found if is_saved != "False"]
        self._readers: dict[str, list[GraphNode]] = {}
        self._makers = {name: node for node in self.nodes for name in node.outputs}
        for node in self.nodes:
            for name in node.inputs:
                self._readers.setdefault(name, []).append(node)

    def readers(self, name: str, operation: str = "") -> list[GraphNode]:
        """Return the nodes that take a value, or those of them that do one operation."""
        return [node for node in self._readers.get(name, ()) if operation in ("", node.operation)]

    def flattens_by_pixel(self, node: GraphNode) -> bool:
        """Return whether a node's input is an image that was flattened with its channels last."""
        flattening = self._makers.get(node.input(0))
        if flattening is None or flattening.operation not in ("Reshape", "Flatten"):
            return False
        moving = self._makers.get(flattening.input(0))
        order = moving.integers("perm") if moving and moving.operation == "Transpose" else []
        return len(order) > 2 and order == [0, *range(2, len(order)), 1]

    def after(self, node: GraphNode, operation: str) -> GraphNode | None:
        """Return the node that does this operation, if nothing else takes a node's result."""
        readers = self.readers(node.outputs[0]) if node.outputs else []
        readers = [reader for reader in readers if reader.operation != "Shape"]
        return readers[0] if len(readers) == 1 and readers[0].operation == operation else None


def _nodes(graph: Message, depth: int) -> Iterator[GraphNode]:
    limits.NESTING.check("The ONNX graph", depth)
    for node in map(GraphNode, graph.messages(1)):
        yield node
        for inner in node.subgraphs() if node.operation in ("If", "Loop", "Scan") else ():
            yield from _nodes(inner, depth + 1)
