"""Divides the nodes among the calls of the written modules, and finds what each takes and gives.

A size or a weight is fetched in the call that uses it, if it can be had there. Anything else
that comes from outside becomes an argument.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..frameworks.child.traces import Call, Node, Ref, refs_in, replacing
from .graph import Graph, is_a_size
from .parts import Part, Parts
from .syntax import snake_case, unused


@dataclass(eq=False)
class Scope:
    """One call of a written module. `inputs` and `outputs` are nodes, by their ids."""

    part: Part
    call: Call
    parent: Scope | None
    steps: list[Node | Scope] = field(default_factory=list)
    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    callee: int = -1  # the node that gives its module to the caller
    tensors: list[int] = field(default_factory=list)  # those whose sizes it can ask
    fetched: dict[object, Ref] = field(default_factory=dict)  # sizes and attributes

    def walk(self) -> Iterator[Scope]:
        """Yield the scope and all inside it."""
        yield self
        for step in self.steps:
            if isinstance(step, Scope):
                yield from step.walk()

    def chain(self) -> list[Scope]:
        """Return the scope and those around it, the innermost first."""
        return [self, *(self.parent.chain() if self.parent else ())]


def scopes_of(graph: Graph, parts: Parts) -> Scope:
    """Return the scope of the model's own call."""
    return _Divider(graph, parts).divide()


class _Divider:
    def __init__(self, graph: Graph, parts: Parts) -> None:
        self._graph, self._parts = graph, parts
        self._live = {node.id for node in graph.order}
        self._owners: dict[int, Scope] = {}
        self._root = self._current = self._opened(parts.root, graph.calls[0], None)
        self._scopes = {0: self._root}

    def divide(self) -> Scope:
        graph, root = self._graph, self._root
        for node in graph.order:
            if node.operator == "input":
                self._owners[node.id] = root
            elif not is_a_size(node) and node.operator not in ("attribute", "constant"):
                self._place(node)
        self._close_up_to(root)
        root.call.result = self._localised(graph.result, root, ())
        for ref in refs_in(root.call.result):
            self._connect(ref.id, root)
        for scope in root.walk():
            for step in scope.steps:
                used = refs_in(step.arguments) if isinstance(step, Node) else [Ref(step.callee)]
                for ref in used:
                    self._connect(ref.id, scope)
        for scope in root.walk():
            self._keep_first_result(scope)
            _sort_like(scope.inputs, scope.call.arguments)
            _sort_like(scope.outputs, scope.call.result)
        return root

    def _opened(self, part: Part, call: Call, parent: Scope | None) -> Scope:
        return Scope(part, call, parent, tensors=self._tensors_in(call.arguments))

    def _tensors_in(self, value: Any) -> list[int]:
        nodes = (self._graph.by_id[ref.id] for ref in refs_in(value) if ref.id in self._live)
        return [node.id for node in nodes if node.dtype and node.operator != "constant"]

    def _scope_of(self, number: int, first: Node) -> Scope:
        """Return the scope of a call, which is opened if `first` is its first node."""
        if number not in self._scopes:
            call = self._graph.calls[number]
            parent, part = self._scope_of(call.parent, first), self._parts.of(call.module)
            self._scopes[number] = parent
            if part and not part.is_layer and all(part is not own.part for own in parent.chain()):
                self._close_up_to(parent)
                scope = self._scopes[number] = self._opened(part, call, parent)
                scope.callee = self._attribute(part.path, parent, first).id
                parent.steps.append(scope)
                self._current = scope
        return self._scopes[number]

    def _close_up_to(self, scope: Scope) -> None:
        while self._current is not scope and self._current.parent:
            closed, self._current = self._current, self._current.parent
            results = self._tensors_in(closed.call.result)
            self._current.tensors += [own for own in results if own in self._owners]

    def _place(self, node: Node) -> None:
        scope = self._scope_of(node.call, node)
        self._close_up_to(scope)
        if node.operator == "layer":
            part = self._parts.of(node.arguments["module"])
            assert part is not None
            node.arguments["layer"] = self._attribute(part.path, scope, node)
        node.arguments = self._localised(node.arguments, scope, self._tensors_in(node.arguments))
        self._add(node, scope)
        scope.tensors += [node.id] if node.dtype and not node.count else []

    def _add(self, node: Node, scope: Scope, at_the_start: bool = False) -> Ref:
        """Append a node, or put it before the call that is open in the scope."""
        at = len(scope.steps) - (scope is not self._current)
        if at_the_start:
            are_sizes = (isinstance(step, Node) and is_a_size(step) for step in scope.steps)
            at = next((at for at, is_one in enumerate(are_sizes) if not is_one), at)
        scope.steps.insert(at, node)
        self._owners[node.id] = scope
        return Ref(node.id)

    def _localised(self, value: Any, scope: Scope, operands: Any) -> Any:
        def local(ref: Ref) -> Ref:
            node = self._graph.by_id[ref.id]
            if node.operator == "attribute":
                return self._attribute(tuple(node.arguments["path"]), scope, node)
            if node.operator == "constant":
                return self._constant(node, scope)
            return self._size(node, scope, operands) if is_a_size(node) else ref

        return replacing(value, local)

    def _attribute(self, path: tuple[str, ...], scope: Scope, like: Node) -> Ref:
        """Return a weight or a module, from the innermost scope whose module holds it."""
        holder = next(own for own in scope.chain() if path[: len(own.part.path)] == own.part.path)
        if path not in holder.fetched:
            names = [snake_case("_".join(path[-1 - (like.operator == "attribute") :]))]
            node = self._graph.new(like, "attribute", {"path": list(path)}, names=names)
            holder.fetched[path] = self._add(node, holder)
        return holder.fetched[path]

    def _constant(self, node: Node, scope: Scope) -> Ref:
        part, stored = scope.part, node.arguments["name"]
        known = (name for name, own in part.constants.items() if own.arguments["name"] == stored)
        stem = self._parts.spelled(snake_case(next(iter(node.names), "")) or "constant")
        name = next(known, "") or unused(stem, {*part.constants, *part.children, *part.variables})
        part.constants[name] = node
        return self._attribute((*part.path, name), scope, node)

    def _size(self, size: Node, scope: Scope, operands: Any) -> Ref:
        if size.formula not in scope.fetched:
            scope.fetched[size.formula] = self._new_size(size, scope, operands)
        return scope.fetched[size.formula]

    def _new_size(self, size: Node, scope: Scope, operands: Any) -> Ref:
        graph, arguments = self._graph, self._tensors_in(scope.call.arguments)
        for tensor in (*arguments, *operands, *reversed(scope.tensors)):
            shape = graph.by_id[tensor].shape
            if tensor in self._owners and (size.operator == "device" or size.formula in shape):
                asked: dict[str, Any] = {"x": Ref(tensor)}
                asked |= {"dim": shape.index(size.formula)} if size.formula in shape else {}
                operator = "size" if "dim" in asked else "device"
                node = graph.new(size, operator, asked, formula=size.formula)
                return self._add(node, scope, at_the_start=tensor in arguments)
        if (
            size.operator in ("size", "device")
            and scope.parent
            and self._is_known(size, scope.parent)
        ):
            return self._size(size, scope.parent, ())
        asked = self._localised(size.arguments, scope, operands)
        return self._add(graph.new(size, size.operator, asked, formula=size.formula), scope)

    def _is_known(self, size: Node, scope: Scope) -> bool:
        """Return whether a scope, or one around it, has a tensor that tells the size."""
        shapes = (self._graph.by_id[own].shape for outer in scope.chain() for own in outer.tensors)
        return size.operator == "device" or any(size.formula in shape for shape in shapes)

    def _keep_first_result(self, scope: Scope) -> None:
        """`verify` compares what each module with tensors of its own gives first."""
        first = next(refs_in(scope.call.result), None)
        owner = self._owners.get(first.id) if first else None
        if first and scope.parent and scope.part.variables and owner is scope:
            self._connect(first.id, scope.parent)

    def _connect(self, value: int, user: Scope) -> None:
        """Pass a value out of the scopes around its node, and into those around its user."""
        around_owner, around_user = self._owners[value].chain(), user.chain()
        for scope in around_owner:
            if scope not in around_user and value not in scope.outputs:
                scope.outputs.append(value)
        for scope in around_user:
            if scope not in around_owner and value not in scope.inputs:
                scope.inputs.append(value)


def _sort_like(values: list[int], source: Any) -> None:
    """Put values in the order that they have in the source's arguments or result."""
    order = [ref.id for ref in refs_in(source)]
    values.sort(key=lambda value: order.index(value) if value in order else len(order))
