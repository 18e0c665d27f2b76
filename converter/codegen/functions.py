"""Writes one scope as the body of a method: expressions, variables and a return."""

from __future__ import annotations

import ast
import builtins
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..frameworks.child.traces import Node, Ref, refs_in
from . import syntax
from .expressions import Expressions
from .graph import Graph, is_a_size
from .loops import with_loops
from .scopes import Scope
from .syntax import placeholder, snake_case, values_in

_LONGEST = 64  # characters of an expression that becomes part of another
_TAKEN = {"self", "_", "index", "layer", *dir(builtins)} - {"input", "id", "filter", "map"}


class Function(NamedTuple):
    """A method's parameters, its body, and the variables that it returns."""

    parameters: list[str]
    body: list[ast.stmt]
    returned: list[str]


class Callee(NamedTuple):
    """How a scope is called."""

    method: str  # "" for the module's own call
    parameters: list[str]  # the names of the scope's inputs
    signature: list[str]  # its class's, which may have more
    returned: list[str]


@dataclass
class _Line:
    targets: list[int | None]
    value: ast.expr
    names: list[str]  # for its targets; "" takes the name of an operand that is used up
    node: Node | None = None  # None for a module's call, which keeps a line to itself
    unpacks: bool = False
    fallback: str = "x"
    reads: list[int] = field(default_factory=list)


class FunctionWriter:
    """`callees` must have each scope that a written one calls."""

    def __init__(self, graph: Graph, expressions: Expressions, reserved: frozenset[str]) -> None:
        self._graph, self._expressions = graph, expressions
        self._taken = {*_TAKEN, *reserved}
        self.callees: dict[Scope, Callee] = {}

    def function(self, scope: Scope, given: Mapping[int, ast.expr] | None = None) -> Function:
        """Return a scope's method. For the model's own, `given` says where each input is."""
        literal = self._expressions.templates.literal
        if given is None:
            outputs = [Ref(value) for value in scope.outputs]
            result = literal(outputs[0] if len(outputs) == 1 else tuple(outputs))
            variables = self._parameters(scope)
            parameters, lines = list(variables.values()), self._lines(scope)
        else:
            result, parameters = literal(scope.call.result), list(scope.call.arguments)
            variables = {value: own.id for value, own in given.items() if isinstance(own, ast.Name)}
            nested = [value for value in given if value not in variables]
            lines = [_Line([value], given[value], [self._own_name(value)]) for value in nested]
            lines += self._lines(scope)
        lines = _inlined([*lines, _Line([], result, [])])
        fixed = {*parameters} - {*variables.values()}
        body = self._statements(lines, variables, self._taken | fixed)
        returned = [variables.get(value, "") for value in scope.outputs]
        return Function(parameters, with_loops(body, self._expressions.lengths), returned)

    def _parameters(self, scope: Scope) -> dict[int, str]:
        named: dict[int, str] = {}
        for value in scope.inputs:
            arguments = scope.call.arguments.items()
            name = next((name for name, own in arguments if own == Ref(value)), "")
            holder = next((name for name, own in arguments if Ref(value) in refs_in(own)), "")
            is_generic = scope.part.module is None or not scope.part.module.has_own_forward
            name = "x" if is_generic and name == "input" else snake_case(name)
            stem = name or self._own_name(value) or snake_case(holder) or "x"
            named[value] = syntax.unused(stem, {*self._taken, *named.values()})
        return named

    def _own_name(self, value: int) -> str:
        node = self._graph.by_id[value]
        if node.operator == "input":
            return snake_case(node.arguments["name"])
        if is_a_size(node):
            symbols = set(re.findall(r"\b[a-z_]+\b(?!\()", node.formula))
            is_plain = node.operator in ("size", "device") and len(symbols) == 1
            return symbols.pop() if is_plain else "size"
        if node.operator == "part":
            whole = self._graph.by_id[node.arguments["whole"].id]
            is_unpacked = len(node.names) == whole.count
            return snake_case(node.names[node.arguments["index"]]) if is_unpacked else ""
        return snake_case(node.names[0]) if len(node.names) == 1 else ""

    def _lines(self, scope: Scope) -> list[_Line]:
        lines, wholes = [], dict[int, _Line]()
        for step in scope.steps:
            if isinstance(step, Scope):
                lines.append(self._call(step))
            elif step.operator == "part":
                line, index = wholes[step.arguments["whole"].id], step.arguments["index"]
                line.targets[index] = step.id
                line.names[index] = self._own_name(step.id) or line.names[index]
            else:
                lines.append(self._operation(step, scope))
                wholes[step.id] = lines[-1]
        return lines

    def _operation(self, node: Node, scope: Scope) -> _Line:
        value = self._expressions.of(node, scope.part)
        line = _Line([node.id], value, [self._own_name(node.id)], node)
        line.fallback = snake_case(node.operator.replace("subscript", "part")) or "x"
        if node.operator == "layer":
            line.node, line.names = None, [self._layer_name(node.arguments["layer"].id)]
        if node.count:
            line.targets, line.unpacks = [None] * node.count, True
            line.names = [line.names[0] if node.operator == "layer" else "part"] * node.count
        return line

    def _layer_name(self, attribute: int) -> str:
        """An item of a list has no name, so that a loop can carry its variable."""
        return snake_case(self._graph.by_id[attribute].arguments["path"][-1].lstrip("0123456789"))

    def _call(self, scope: Scope) -> _Line:
        callee = self.callees[scope]
        given = dict(zip(callee.parameters, map(placeholder, scope.inputs)))
        positional: list[ast.expr] = []
        for parameter in callee.signature:
            if parameter not in given:
                break
            positional.append(given.pop(parameter))
        function: ast.expr = placeholder(scope.callee)
        if callee.method:
            function = ast.Attribute(function, callee.method, ast.Load())
        call = ast.Call(function, positional, [ast.keyword(*item) for item in given.items()])
        names = [self._layer_name(scope.callee), *callee.returned[1:]]
        if len(scope.outputs) > 1 and names[0]:
            names[0] = callee.returned[0] or names[0]
        return _Line([*scope.outputs], call, names, fallback=next(iter(callee.parameters), "x"))

    def _statements(
        self, lines: list[_Line], variables: dict[int, str], taken: set[str]
    ) -> list[ast.stmt]:
        """Give each value a variable. A name is used again once its value is used up."""
        last_use = {value: at for at, line in enumerate(lines) for value in line.reads}
        alive = {name: value for value, name in variables.items()}
        statements: list[ast.stmt] = []
        for at, line in enumerate(lines):
            known = {placeholder(own).id: syntax.name(variables[own]) for own in line.reads}
            value = syntax.renamed(line.value, known)
            if at == len(lines) - 1:
                statements.append(ast.Return(value))
                break
            alive = {name: own for name, own in alive.items() if last_use.get(own, -1) > at}
            tensors = (own for own in line.reads if self._graph.by_id[own].dtype)
            first = [variables[own] for own in tensors][: None if line.node else 1]
            targets = []
            for target, name in zip(line.targets, line.names):
                if target is None or target not in last_use:
                    targets.append("_")
                    continue
                stem = name or next((own for own in first if own not in alive), line.fallback)
                stem = f"{stem}_out" if stem in taken else stem
                variables[target] = syntax.unused(stem, {*alive, *taken})
                alive[variables[target]] = target
                targets.append(variables[target])
            statements.append(syntax.assignment(targets, value, line.unpacks))
        return statements


def _inlined(lines: list[_Line]) -> list[_Line]:
    """Write a value where it is used, if it is used once and the source gave it no name."""
    uses = Counter(value for line in lines for value in values_in(line.value))
    users = {value: line for line in lines for value in values_in(line.value)}
    waiting: dict[str, ast.expr] = {}
    of_experts: set[int | None] = set()
    kept = []
    for line in lines:
        reads, line.value = list(values_in(line.value)), syntax.renamed(line.value, waiting)
        node = line.node
        operator = node.operator if node else ""
        is_of_an_expert = operator == "variable" or any(own in of_experts for own in reads)
        if is_of_an_expert and operator != "mix_experts":  # that calls it, in a lambda
            of_experts.update(line.targets)
            waiting.update({placeholder(own).id: line.value for own in line.targets if own})
            continue
        if node and not line.unpacks and (node.operator == "attribute" or uses[node.id] == 1):
            user = users[node.id].node if node.id in users else None
            is_in_passing = user is not None and user.statement == node.statement
            is_nameless = is_in_passing or not line.names[0] or is_a_size(node)
            is_short = (
                len(syntax.text_of(line.value)) + 6 * len([*values_in(line.value)]) < _LONGEST
            )
            if operator == "attribute" or (is_nameless and is_short):
                waiting[placeholder(node.id).id] = line.value
                continue
        line.reads = list(values_in(line.value))
        kept.append(line)
    return kept
