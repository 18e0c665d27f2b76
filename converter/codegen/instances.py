"""What one part of the model would be as a class of its own: its attributes and its methods."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from ..frameworks.child.traces import DType, Node
from . import syntax
from .functions import Function
from .graph import Graph
from .parts import Part
from .scopes import Scope
from .syntax import Templates
from .table import Table


class Instance(NamedTuple):
    """`attributes` have the kind of their statement, and their value."""

    base: ast.Call | None  # what its base class is made with
    attributes: dict[str, tuple[str, ast.expr]]
    methods: dict[str, Function]


def class_name(part: Part) -> str:
    """Return the source's name for a part's class, or else one from where it lies."""
    if part.module and not part.module.is_generic:
        name = part.module.name
    else:
        level = next((own for own in reversed(part.path) if syntax.snake_case(own)), "model")
        name = syntax.snake_case(level).title().replace("_", "")
    name = name.lstrip("_")
    return name if syntax.is_identifier(name) else "Module"


def is_a_chain(part: Part, scopes: Sequence[Scope], graph: Graph) -> bool:
    """Return whether each call of a numbered part only passes one value through its children."""
    if not scopes or not part.is_numbered or part.constants or not part.path:
        return False
    wanted = [[*part.path, name] for name in sorted(part.children, key=int)]
    for scope in scopes:
        value, called = scope.inputs, []
        for step in scope.steps:
            if isinstance(step, Scope):
                taken, callee, made = step.inputs, step.callee, step.outputs
            elif step.operator == "layer" and not step.count:
                taken, callee, made = _taken_by(step), step.arguments["layer"].id, [step.id]
            elif step.operator == "attribute":
                continue
            else:
                return False
            if taken != value or len(value) != 1:
                return False
            value = made
            called.append(graph.by_id[callee].arguments["path"])
        if called != wanted or value != scope.outputs:
            return False
    return True


def _taken_by(layer: Node) -> list[int]:
    given = (own for name, own in layer.arguments.items() if name != "layer")
    return [own.id for own in given if hasattr(own, "id")]


class Constructors:
    """Writes the expressions that make a part's children, layers and tensors."""

    def __init__(self, table: Table, templates: Templates) -> None:
        self._syntax, self._templates = table.syntax, templates
        self.of: dict[Part, ast.expr] = {}  # how each finished part is made

    def layer(self, part: Part) -> ast.expr:
        """Return the call that makes the real layer which a part is, or derives from."""
        assert part.layer and part.module
        return self._templates.filled(part.layer.code, part.module.settings)

    def container(self, part: Part, is_chain: bool) -> ast.expr:
        """Return a list or a sequence. Equal neighbours become one comprehension."""
        identity = syntax.parsed(self._syntax["identity"])
        children = (part.children.get(str(at)) for at in range(1 + max(map(int, part.children))))
        made = [self.of[child] if child else identity for child in children]
        runs: list[ast.expr] = []
        for _, equal in groupby(made, syntax.text_of):
            first, *others = equal
            values = {"item": first, "depth": 1 + len(others)}
            run = self._templates.filled("[item for _ in range(depth)]", values)
            runs.append(ast.Starred(run, ast.Load()))
        code = self._syntax["sequence" if is_chain else "list"]
        return self._templates.filled(code, {"items": ast.List(runs, ast.Load())})

    def attributes(self, part: Part, order: Mapping[Part, int]) -> dict[str, tuple[str, ast.expr]]:
        """Return what a part's constructor assigns. `order` is the source's."""
        found: dict[str, tuple[str, ast.expr]] = {}
        for name, (piece, tensor) in part.variables.items():
            held = tensor.held
            dtype = "float32" if "float" in held.dtype else held.dtype
            is_scale = len(piece.shape) < 2 and any(word in name for word in _SCALES)
            values = {"shape": list(piece.shape), "dtype": DType(dtype), "value": int(is_scale)}
            values["label"] = piece.name.rpartition(".")[2]
            is_trained = held.is_parameter and dtype == "float32"
            kind = ("matrix" if len(piece.shape) > 1 else "vector") if is_trained else "buffer"
            code = self._syntax[kind].replace("$start", "ones" if is_scale else "zeros")
            value = self._templates.filled(code, values)
            found[name] = "register_buffer" if kind == "buffer" else "", value
        for name, node in part.constants.items():
            values = {"name": node.arguments["name"], "dtype": DType(node.dtype)}
            found[name] = (
                "register_constant",
                self._templates.filled(self._syntax["constant"], values),
            )
        if not part.is_numbered:
            for name, child in sorted(part.children.items(), key=lambda own: order[own[1]]):
                found[name] = "", self.of[child]
        return found


_SCALES = ("weight", "gamma", "scale", "var")  # words in the names of tensors that start as ones
