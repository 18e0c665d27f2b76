"""Writes the classes of a whole model, from the innermost to the model's own."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from typing import Any

from ..frameworks.child.traces import Nest, Ref, Trace
from . import syntax
from .classes import ClassWriter, WrittenClass, families
from .expressions import Expressions
from .functions import Callee, Function, FunctionWriter
from .graph import Graph
from .instances import Constructors, Instance, class_name, is_a_chain
from .parts import Part, Parts
from .scopes import Scope, scopes_of
from .table import Table
from .tidying import tidied


class Assembler:
    """`named_sizes` are the config's, by their values."""

    def __init__(
        self, trace: Trace, graph: Graph, parts: Parts, table: Table, named_sizes: Mapping[int, str]
    ) -> None:
        self._graph, self._root, self._table, self._sizes = graph, parts.root, table, named_sizes
        self._spelled = parts.spelled
        self._scopes: dict[Part, list[Scope]] = {}
        for scope in scopes_of(graph, parts).walk():
            self._scopes.setdefault(scope.part, []).append(scope)
        self.expressions = Expressions(graph, parts, table, trace.gaps)
        self._functions = FunctionWriter(graph, self.expressions, table.reserved)
        self._constructors = Constructors(table, self.expressions.templates)
        self._classes: dict[str, WrittenClass] = {}
        places = {id(module): at for at, module in enumerate(trace.modules.values())}
        self._order = {
            part: min(places.get(id(own.module), len(places)) for own in part.walk())
            for part in parts.root.walk()
        }
        self.inputs = _inputs_in(graph.calls[0].arguments)  # where each is among the arguments

    def classes(self) -> list[ast.ClassDef]:
        """Return the classes, each after those that it uses."""
        waiting = list(self._root.walk())
        while waiting := [part for part in waiting if not self._is_finished(part)]:
            by_name: dict[str, list[Part]] = {}
            for part in filter(self._needs_a_class, waiting):
                by_name.setdefault(class_name(part), []).append(part)
            ready = {name: list(filter(self._is_ready, own)) for name, own in by_name.items()}
            # A class that is nested in itself is never ready as a whole.
            name = max(ready, key=lambda own: len(ready[own]) / len(by_name[own]))
            instances = {part: self._instance(part) for part in ready[name] or by_name[name][:1]}
            for family in families(instances):
                self._add_class(name, family)
        defaults = {name: own.defaults for name, own in self._classes.items()}
        definitions = (own.definition for own in self._classes.values())
        return [tidied(definition, self._table.defaults, defaults) for definition in definitions]

    def _is_a_chain(self, part: Part) -> bool:
        scopes = self._scopes.get(part, ())
        is_plain = is_a_chain(part, scopes, self._graph)
        children = (own for scope in scopes for own in scope.steps if isinstance(own, Scope))
        return is_plain and all(len(self._scopes[own.part]) == len(scopes) == 1 for own in children)

    def _needs_a_class(self, part: Part) -> bool:
        if part.is_layer:
            return False
        is_generic = part.module is None or part.module.is_generic
        is_plain = part not in self._scopes or self._is_a_chain(part)
        return not (part.path and part.is_numbered and is_generic and is_plain)

    def _is_ready(self, part: Part) -> bool:
        steps = (step for scope in self._scopes.get(part, ()) for step in scope.steps)
        called = [step.part for step in steps if isinstance(step, Scope)]
        return all(own in self._constructors.of for own in (*part.children.values(), *called))

    def _is_finished(self, part: Part) -> bool:
        """A layer or a container is finished as soon as it is ready."""
        made = self._constructors
        if part not in made.of and not self._needs_a_class(part) and self._is_ready(part):
            is_chain = part in self._scopes
            made.of[part] = made.layer(part) if part.is_layer else made.container(part, is_chain)
            self._call_as_chain(part)
        return part in made.of

    def _call_as_chain(self, part: Part) -> None:
        for scope in self._scopes.get(part, ()):
            self._functions.callees[scope] = Callee("", ["x"], ["x"], [""] * len(scope.outputs))

    def _instance(self, part: Part) -> Instance:
        made, is_chain = self._constructors, self._is_a_chain(part)
        base = made.container(part, is_chain) if part.is_numbered else None
        base = made.layer(part) if part.layer else base
        assert base is None or isinstance(base, ast.Call)
        methods: dict[str, Function] = {}
        if is_chain:
            self._call_as_chain(part)
        for scope in () if is_chain else self._scopes.get(part, ()):
            function = self._functions.function(scope, None if part.path else self.inputs)
            forward = self._table.syntax["forward"]
            same = (name for name, own in methods.items() if _code_of(own) == _code_of(function))
            name = next(same, "") or syntax.unused(forward, methods)
            methods[name] = function
            self._functions.callees[scope] = Callee(
                name, function.parameters, [], function.returned
            )
        return Instance(base, made.attributes(part, self._order), methods)

    def _add_class(self, stem: str, family: dict[Part, Instance]) -> None:
        is_root, forward = self._root in family, self._table.syntax["forward"]
        own_name = "" if is_root else class_name(self._root)
        taken = {*self._classes, *self._table.reserved, own_name}
        name = syntax.unused(stem, taken, "_" if re.search(r"\d.?$", stem) else "")
        written = ClassWriter(family, self._table, self._sizes, self._spelled).write(name, is_root)
        self._classes[name] = written
        self._constructors.of.update(written.calls)
        callees = self._functions.callees
        for scope in (scope for part in family for scope in self._scopes.get(part, ())):
            if method := callees[scope].method:
                called, signature = method * (method != forward), written.signatures[method]
                callees[scope] = callees[scope]._replace(method=called, signature=signature)


def _code_of(function: Function) -> list[str]:
    return [*function.parameters, *map(syntax.text_of, function.body)]


def _inputs_in(arguments: Mapping[str, Any]) -> dict[int, ast.expr]:
    """Return the expression that takes each input from the model's arguments."""
    found: dict[int, ast.expr] = {}

    def search(value: Any, place: ast.expr) -> None:
        if isinstance(value, Ref):
            found.setdefault(value.id, place)
        elif isinstance(value, (list, Nest)):
            items = value.items if isinstance(value, Nest) else value
            for key, item in zip(getattr(value, "keys", None) or range(len(items)), items):
                search(item, ast.Subscript(place, ast.Constant(key), ast.Load()))

    for name, value in arguments.items():
        search(value, syntax.name(name))
    return found
