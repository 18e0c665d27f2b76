"""Turns a graph of torch's into nodes that a table can write.

Constants are folded. An operator that the table lacks is replaced by torch's own decomposition.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from ...child.operator_rules import Rule, values_of
from ...child.traces import Ref, refs_in
from .mutations import Values
from .nodes import Known, Nodes
from .rewrites import REWRITES
from .simplifying import Operation, Simplifier, operation_of

_DEEPEST = 8  # decompositions inside one another
_LARGEST_FOLDED = 1 << 16  # values of a constant, unless it comes from one that is as large
_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool)


class Lowering:
    """Appends to `nodes`. `rules` say which operators the table has."""

    def __init__(self, nodes: Nodes, rules: Mapping[str, Sequence[Rule]]) -> None:
        self._nodes, self._rules = nodes, rules
        self._simplifier = Simplifier(nodes)
        self._depth = 0

    def of_node(self, node: Any, values: Values, arguments: list[Any] | None = None) -> None:
        """Lower one node of a graph, with other `arguments` if given, and keep its value."""
        fake, target = node.meta.get("val"), node.target
        if target is operator.getitem:
            values.take_part(node)
        elif target is torch.ops.aten.size.default:
            values[node] = self._nodes.sizes_of(values.resolved(node.args[0]))
        elif isinstance(fake, _NUMBERS):
            values[node] = self._number(target, values.resolved(node.args), fake)
        elif isinstance(target, torch._ops.OpOverload) and fake is not None:
            values.run(node, arguments)
        elif fake is not None:  # such as `torch.cond`
            inputs = values.resolved(node.all_input_nodes)
            name = getattr(target, "__name__", str(target))
            values[node] = self._nodes.add(name, {"inputs": inputs}, fake)

    def _number(self, target: Any, arguments: list[Any], fake: Any) -> Any:
        if isinstance(fake, torch.SymBool):
            return None  # its branch is taken, and the conditions hold its guard
        if fake.node.expr.is_number:
            return (int if isinstance(fake, torch.SymInt) else float)(fake.node.expr)
        name = getattr(target, "overloadpacket", target).__name__
        if name == "sym_size":
            return self._nodes.add("size", dict(zip(("x", "dim"), arguments)), fake)
        if name in ("item", "_local_scalar_dense"):
            [tensor] = arguments
            is_known = isinstance(tensor, Known)
            return (
                tensor.values.item() if is_known else self._nodes.add("item", {"x": tensor}, fake)
            )
        if all(isinstance(a, (int, float)) for a in arguments):
            return target(*arguments)
        return self._nodes.add(f"size.{name}", dict(zip("abc", arguments)), fake)

    def apply(self, target: Any, arguments: list[Any], keywords: Any, fake: Any = None) -> Any:
        """Lower one call of an operator that changes none of its arguments. Returns its value."""
        nodes = self._nodes
        if fake is None:
            with nodes.fake_mode:
                named = {name: nodes.fake(value) for name, value in keywords.items()}
                fake = target(*nodes.fake(arguments), **named)
        if (known := self._folded(target, arguments, keywords, fake)) is not None:
            return known
        operation = self._simplifier.simplified(operation_of(target, arguments, keywords), fake)
        if not isinstance(operation, Operation):
            return operation
        node = nodes.draft(operation.name, operation.arguments, fake)
        node.stated = operation.stated
        values = values_of(node, nodes.by_id)
        if not any(
            rule.applies(values, node.stated) for rule in self._rules.get(node.operator, ())
        ):
            graph = self._decomposition(target, operation.name, arguments, keywords)
            if graph is not None:
                return self._inlined(graph, _tensors_in([arguments, keywords]))
        return nodes.append(node, fake)

    def _folded(self, target: Any, arguments: list[Any], keywords: Any, fake: Any) -> Any:
        """Return the result of an operator on constants alone, or None."""
        is_random = torch.Tag.nondeterministic_seeded in target.tags
        if is_random or any(refs_in([arguments, keywords])):
            return None
        operands = _tensors_in([arguments, keywords])
        largest = max((known.values.numel() for known in operands), default=0)
        count = fake.numel() if isinstance(fake, torch.Tensor) else 0
        if isinstance(count, int) and count > max(largest, _LARGEST_FOLDED):
            return None
        if "empty" in target.__name__:
            return Known(torch.zeros(fake.shape, dtype=fake.dtype))
        real = {name: _real(value) for name, value in keywords.items()}
        with torch.no_grad():
            result = target(*_real(arguments), **real)
        names = [*self._nodes.origin.names, *(known.name for known in operands)]
        name = next(filter(None, names), "")
        if isinstance(result, (list, tuple)):
            return [Known(part, name) for part in result]
        return Known(result, name) if isinstance(result, torch.Tensor) else result

    def _decomposition(self, target: Any, name: str, arguments: list[Any], keywords: Any) -> Any:
        """Return the graph of an operator's decomposition, or None if it has none that traces."""
        operands = _tensors_in([arguments, keywords])
        for decompose in _decompositions(target, name) if self._depth < _DEEPEST else ():

            def run(*fakes: Any, decompose: Callable[..., Any] = decompose) -> Any:
                given, named = _filled([arguments, keywords], dict(zip(operands, fakes)))
                return decompose(*given, **named)

            try:
                with self._nodes.fake_mode, torch.no_grad():
                    fakes = [_fresh(self._nodes.fake(operand)) for operand in operands]
                    traced = make_fx(run, pre_dispatch=decompose is not target)(*fakes)
            except Exception:  # the node stays, and is reported if anything needs it
                continue
            *steps, output = traced.graph.nodes
            is_circular = any(step.target is target for step in steps) and name not in REWRITES
            if not is_circular and output.args[0] not in (None, NotImplemented):
                return traced
        return None

    def _inlined(self, traced: Any, operands: list[Any]) -> Any:
        values, remaining = Values(self._nodes, self.apply), iter(operands)
        *steps, output = traced.graph.nodes
        self._depth += 1
        for node in steps:
            if node.op == "placeholder":
                values[node] = next(remaining)
            elif node.op == "get_attr":
                values[node] = Known(getattr(traced, node.target))
            else:
                self.of_node(node, values)
        self._depth -= 1
        return values.resolved(output.args[0])


@cache
def _decompositions(target: Any, name: str) -> list[Callable[..., Any]]:
    """A composite operator is its own decomposition, once it is traced below the dispatcher."""
    found = [REWRITES.get(name), target if target._can_decompose() else None]
    return [*filter(None, [*found, torch._decomp.decomposition_table.get(target)])]


def _fresh(fake: Any) -> Any:
    """The tracer tells its inputs apart by their identity."""
    return fake.detach() if isinstance(fake, torch.Tensor) else fake


def _tensors_in(value: Any) -> list[Any]:
    """Return the distinct references and constants in arguments."""
    if isinstance(value, (Ref, Known)):
        return [value]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return list(dict.fromkeys(found for item in items for found in _tensors_in(item)))


def _filled(value: Any, fakes: Mapping[Any, Any]) -> Any:
    if isinstance(value, dict):
        return {name: _filled(item, fakes) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, fakes) for item in value]
    return fakes[value] if isinstance(value, (Ref, Known)) else value


def _real(value: Any) -> Any:
    return _filled(value, {known: known.values for known in _tensors_in(value)})
