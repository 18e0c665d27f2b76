"""The last pass over the classes: it leaves out what a person would not have typed."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any

from . import syntax
from .syntax import text_of


def tidied(
    definition: ast.ClassDef,
    usual: Mapping[str, Any],
    of_classes: Mapping[str, Mapping[str, ast.expr]],
) -> ast.ClassDef:
    """`usual` are the defaults of the target's keywords, and `of_classes` those of the written."""

    def defaults_of(function: ast.expr) -> Mapping[str, str]:
        name = text_of(function)
        if name in of_classes:
            return {key: text_of(value) for key, value in of_classes[name].items()}
        name = text_of(definition.bases[0]) if name == "super().__init__" else name
        own = {key: usual.get(f"{name}.{key}", value) for key, value in usual.items()}
        return {key: repr(value) for key, value in own.items()}

    def tidy(node: Any, is_index: bool = False) -> Any:
        if isinstance(node, ast.Subscript):
            return ast.Subscript(tidy(node.value), tidy(node.slice, True), node.ctx)
        node = syntax.mapped(
            node, lambda child: tidy(child, is_index and isinstance(node, ast.Tuple))
        )
        if isinstance(node, ast.Slice) and not is_index:
            ends = [own or ast.Constant(None) for own in (node.lower, node.upper)]
            return ast.Call(syntax.name("slice"), [*ends, *filter(None, [node.step])], [])
        if isinstance(number := getattr(node, "value", None), (int, float)) and number < 0:
            return ast.UnaryOp(ast.USub(), ast.Constant(-number))  # it may need brackets
        if isinstance(node, (ast.FunctionDef, ast.If)):
            node.body = _returning_at_once(node.body)
        if isinstance(node, ast.If):
            node.orelse = _returning_at_once(node.orelse)
        if isinstance(node, ast.List):
            node.elts = _spread(node.elts)
            is_one_run = len(node.elts) == 1 and isinstance(node.elts[0], ast.Starred)
            return node.elts[0].value if is_one_run else node  # type: ignore[attr-defined]
        if isinstance(node, ast.Call):
            defaults = defaults_of(node.func) if node.keywords else {}
            node.args = _spread(node.args)
            # A written class gets all its parameters, in order, so `a=a` can be just `a`.
            while text_of(node.func) in of_classes and _is_passed_on(node.keywords[:1]):
                node.args.append(node.keywords.pop(0).value)
            node.keywords = [
                k for k in node.keywords if defaults.get(k.arg or "") != text_of(k.value)
            ]
        return node

    tidy_class: ast.ClassDef = tidy(definition)
    return tidy_class


def _returning_at_once(body: list[ast.stmt]) -> list[ast.stmt]:
    """Write `x = f(); return x` as `return f()`."""
    if len(body) < 2 or not isinstance(before := body[-2], ast.Assign):
        return body
    is_returned = text_of(body[-1]) == f"return {text_of(before.targets[0])}"
    return [*body[:-2], ast.Return(before.value)] if is_returned else body


def _is_passed_on(keywords: list[ast.keyword]) -> bool:
    return any(keyword.arg == text_of(keyword.value) for keyword in keywords)


def _spread(items: list[ast.expr]) -> list[ast.expr]:
    """Write `*[a, b]` as `a, b`, and a run of one as its item."""
    spread: list[ast.expr] = []
    for item in items:
        inner = item.value if isinstance(item, ast.Starred) else None
        if isinstance(inner, ast.List):
            spread += inner.elts
        elif isinstance(inner, ast.ListComp) and text_of(inner.generators[0].iter) == "range(1)":
            spread.append(inner.elt)
        else:
            spread.append(item)
    return spread
