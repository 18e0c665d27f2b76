"""Writes one node as an expression, by the first entry of the table that applies to it."""

from __future__ import annotations

import ast
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..frameworks.child.operator_rules import values_of
from ..frameworks.child.traces import Gap, Node, refs_in
from . import syntax
from .graph import Graph
from .parts import Part, Parts
from .syntax import Templates
from .table import Table

_UNSTORED = "the file holds this weight in no form that the written model could read"


class Omission(NamedTuple):
    """A place where the written model raises, in place of what the source does there."""

    place: str
    cause: str


def drop_unused_arguments(graph: Graph, table: Table) -> None:
    """Leave each node only the arguments that its entry writes, so that no other is computed."""
    for node in graph.order:
        if "device" in node.arguments and node.operator not in ("layer", "gap"):
            entry = table.for_operator(node.operator, values_of(node, graph.by_id), node.stated)
            if entry and "device" not in entry.rule.uses:
                node.arguments = {k: v for k, v in node.arguments.items() if k != "device"}
    graph.drop_dead_code()


class Expressions:
    """`omissions` collects what could not be written."""

    def __init__(self, graph: Graph, parts: Parts, table: Table, gaps: Mapping[str, Gap]) -> None:
        self._graph, self._parts, self._table, self._gaps = graph, parts, table, gaps
        self.templates = Templates(table.syntax["dtype"])
        self.omissions: dict[Omission, None] = {}
        self.lengths: dict[str, int] = {}  # of the lists that the last method read, by their code
        self._statistics = {  # a batch norm gets the variables themselves, to update them
            tuple(graph.by_id[node.arguments[name].id].arguments.get("path", ()))
            for node in graph.order
            if node.operator == "running_batch_norm"
            for name in ("running_mean", "running_var")
        }

    def of(self, node: Node, holder: Part) -> ast.expr:
        """Return the code of a node in a method of `holder`."""
        if node.operator == "attribute":
            return self._attribute(holder, node.arguments["path"])
        if node.operator == "variable":
            return syntax.name(node.arguments["name"])
        if node.operator == "unstored":
            return self._omitted(node, Omission(node.arguments["name"], _UNSTORED))
        if node.operator == "gap":
            gap = self._gaps[self._graph.calls[node.call].module]
            return self._omitted(node, Omission(gap.place, gap.cause))
        values = values_of(node, self._graph.by_id)
        if node.operator == "layer":
            part = self._parts.of(node.arguments["module"])
            assert part and part.layer and part.module
            first = next(iter(values.values()))
            given = {**part.module.settings, "hx": None, **values, "input": first}
            return self.templates.filled(part.layer.call, given)
        if node.operator in ("subscript", "assign"):
            index = values["index"]
            values["index"] = index[0] if len(index) == 1 else tuple(index)
        if entry := self._table.for_operator(node.operator, values, node.stated):
            return self.templates.filled(entry.code, values)
        return self._omitted(node, Omission(node.place, self._lack(node, values)))

    def _lack(self, node: Node, values: dict[str, Any]) -> str:
        plain = (name for name in node.stated if not any(refs_in(node.arguments[name])))
        stated = ", ".join(f"{name}={values[name]}" for name in plain)
        with_these = f" with {stated}" if stated and node.operator in self._table.operators else ""
        return f"the table for {self._table.title} lacks {node.operator}{with_these}"

    def _omitted(self, node: Node, omission: Omission) -> ast.expr:
        self.omissions[omission] = None
        text = f"{os.path.basename(omission.place)}: {omission.cause}"
        given = [self.templates.literal(ref) for ref in dict.fromkeys(refs_in(node.arguments))]
        return ast.Call(syntax.name("gap"), [ast.Constant(text), *given], [])

    def _attribute(self, holder: Part, path: list[str]) -> ast.expr:
        tree: ast.expr = syntax.name("self")
        part: Part | None = holder
        for level in path[len(holder.path) :]:
            if part and part.is_numbered and level in part.children:
                self.lengths[syntax.text_of(tree)] = 1 + max(map(int, part.children))
                tree = ast.Subscript(tree, ast.Constant(int(level)), ast.Load())
            else:
                tree = attribute_of(tree, level)
            part = part.children.get(level) if part else None
        if part is None and tuple(path) not in self._statistics:
            return self.templates.filled(self._table.syntax["values"], {"variable": tree})
        return tree


def attribute_of(tree: ast.expr, name: str) -> ast.expr:
    """Return the reading of an attribute, whose name may be any text."""
    if syntax.is_identifier(name):
        return ast.Attribute(tree, name, ast.Load())
    return ast.Call(syntax.name("getattr"), [tree, ast.Constant(name)], [])
