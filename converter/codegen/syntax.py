"""Small tools for Python's syntax trees, and the filling of a table's templates."""

from __future__ import annotations

import ast
import keyword
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from itertools import count
from typing import Any, TypeVar

from ..frameworks.child.operator_rules import Operand, evaluated
from ..frameworks.child.traces import DType, Nest, Ref

Tree = TypeVar("Tree", bound=ast.AST)
_VALUE = "$"  # starts the name of a value that has no variable yet


@cache
def parsed(code: str) -> ast.expr:
    """Return the tree of an expression. It is shared, so it must not be changed."""
    return ast.parse(code.strip(), mode="eval").body


def rewritten(tree: Tree, rewrite: Callable[[Any], Any]) -> Tree:
    """Return a copy in which `rewrite` has replaced each node for which it gives one."""
    replaced: Tree | None = rewrite(tree)
    return mapped(tree, lambda child: rewritten(child, rewrite)) if replaced is None else replaced


def mapped(tree: Tree, change: Callable[[Any], Any]) -> Tree:
    """Return a copy of one node, with each of its children changed."""
    copy = type(tree).__new__(type(tree))
    for name, value in vars(tree).items():
        if isinstance(value, list):
            value = [change(item) if isinstance(item, ast.AST) else item for item in value]
        elif isinstance(value, ast.AST) and not isinstance(value, ast.expr_context):
            value = change(value)
        setattr(copy, name, value)
    return copy


def renamed(tree: Tree, names: Mapping[str, ast.expr]) -> Tree:
    """Return a copy with these expressions in place of names."""
    return rewritten(tree, lambda node: names.get(node.id) if isinstance(node, ast.Name) else None)


def text_of(tree: ast.AST) -> str:
    """Return a tree's code."""
    return ast.unparse(tree)


def name(identifier: str) -> ast.Name:
    """Return the reading of a variable."""
    return ast.Name(identifier, ast.Load())


def assignment(targets: list[str], value: ast.expr, unpacks: bool = False) -> ast.Assign:
    """Return the statement that gives variables a value."""
    names: list[ast.expr] = [ast.Name(target, ast.Store()) for target in targets]
    target = ast.Tuple(names, ast.Store()) if unpacks or len(names) > 1 else names[0]
    return ast.Assign([target], value, lineno=0)


def placeholder(value: int) -> ast.Name:
    """Return what stands for a node's result until that has a variable."""
    return name(f"{_VALUE}{value}")


def values_in(tree: ast.AST) -> Iterator[int]:
    """Yield the node of each placeholder, from left to right."""
    if isinstance(tree, ast.Name) and tree.id.startswith(_VALUE):
        yield int(tree.id[1:])
    for child in ast.iter_child_nodes(tree):
        yield from values_in(child)


def names_in(tree: ast.AST, context: type = ast.Load) -> set[str]:
    """Return the variables that are read, or with `ast.Store` those that are assigned."""
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, context)}


def is_identifier(word: str) -> bool:
    """Return whether a word can follow a dot. Python would mangle one with two underscores."""
    is_plain = word.isidentifier() and word.isascii() and not word.startswith("__")
    return is_plain and not keyword.iskeyword(word)


def snake_case(word: str) -> str:
    """Return any word as a variable's name, or "" if it has no letter."""
    word = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", word).lower()
    word = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "_", word)).strip("_")
    return f"{word}_" if keyword.iskeyword(word) or word == "l" else word


def unused(stem: str, taken: Collection[str], joint: str = "_") -> str:
    """Return the stem, or else the stem with the first number that makes it new."""
    names = (f"{stem}{joint}{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)


def label_of(tree: ast.AST) -> str:
    """Return the name of the argument that a literal was given for."""
    return str(getattr(tree, "label", ""))


class Templates:
    """Fills a table's templates. `dtypes` says how the target writes a dtype."""

    def __init__(self, dtypes: str) -> None:
        self._dtypes = dtypes

    def filled(self, code: str, values: Mapping[str, Any]) -> ast.expr:
        """Return a template's tree. What stands in braces is worked out now, from `values`."""

        def fill(node: ast.AST) -> ast.expr | None:
            if isinstance(node, ast.Set):
                names = (own.id for own in ast.walk(node) if isinstance(own, ast.Name))
                label = next((own for own in names if own in values), "")
                return self.literal(evaluated(text_of(node.elts[0]), values), label)
            if isinstance(node, ast.Name) and node.id in values:
                return self.literal(values[node.id], node.id)
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                filled = mapped(node, lambda child: rewritten(child, fill))
                if not isinstance(values.get(node.func.id), (Operand, ast.expr)):
                    filled.func = node.func  # a function may share its name with an argument
                return filled
            return None

        return rewritten(parsed(code), fill)

    def literal(self, value: Any, label: str = "") -> ast.expr:
        """Return the code for a value. Its constants remember `label`."""
        tree = self._literal(value, label)
        tree.label = label  # type: ignore[attr-defined]
        return tree

    def _literal(self, value: Any, label: str) -> ast.expr:
        def each(items: Any) -> list[ast.expr]:
            return [self.literal(item, label) for item in items]

        if isinstance(value, ast.expr):
            return mapped(value, lambda child: child)
        if isinstance(value, (Operand, Ref)):
            return placeholder(value.id if isinstance(value, Ref) else value.ref.id)
        if isinstance(value, DType):
            code = evaluated(self._dtypes, {"name": value.name})
            return mapped(parsed(code), lambda child: child)
        if isinstance(value, Nest) and value.keys is not None:
            return ast.Dict(list(each(value.keys)), each(value.items))
        if isinstance(value, (tuple, Nest)):
            return ast.Tuple(each(getattr(value, "items", value)), ast.Load())
        if isinstance(value, list):
            return ast.List(each(value), ast.Load())
        if isinstance(value, dict):  # the ends and the step of a slice
            parts = (value.get(part) for part in ("start", "end", "step"))
            return ast.Slice(*(None if n is None else self.literal(n, label) for n in parts))
        if isinstance(value, float) and not math.isfinite(value):
            return ast.Call(name("float"), [ast.Constant(str(value))], [])
        return ast.Constant(value)
