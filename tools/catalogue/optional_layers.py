"""The layers that a class makes under other configs than the default, read from its source."""

from __future__ import annotations

import ast
import inspect
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from torch import nn

from .kinds import kind_of_class

_DEEPEST = 6
Made = tuple[str, Any]  # an attribute's path, and the class of what is put there


def possible_layers(module_class: type, depth: int = 0) -> Iterator[tuple[str, str]]:
    """The path and kind of each layer and bare tensor that some branch of `__init__` makes."""
    for path, made in _assignments(module_class):
        if made is nn.Parameter:
            yield path, "parameter"
        elif kind := kind_of_class(made):
            yield path, kind
        elif "RMSNorm" in made.__name__:
            yield path, "rms_norm"
        elif depth < _DEEPEST:
            for below, kind in possible_layers(made, depth + 1):
                yield f"{path}.{below}", kind


@cache
def _assignments(module_class: type) -> list[Made]:
    found: list[Made] = []
    for owner in module_class.__mro__:
        if owner.__module__.startswith("torch.") or "__init__" not in vars(owner):
            continue
        with suppress(OSError, TypeError, AttributeError):
            function = inspect.unwrap(vars(owner)["__init__"])
            for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))):
                for path, value in _stored(node):
                    found += _made(path, value, function.__globals__)
    return found


def _stored(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """What `self.NAME = VALUE` and `self.NAME.append(VALUE)` put where."""
    match node:
        case ast.Assign([ast.Attribute(ast.Name("self"), name)], value):
            yield name, value
        case ast.Call(ast.Attribute(ast.Attribute(ast.Name("self"), name), "append"), [value]):
            yield f"{name}.0", value


def _made(path: str, value: ast.expr, names: dict[str, Any]) -> list[Made]:
    match value:
        case ast.IfExp(_, first, second):
            return _made(path, first, names) + _made(path, second, names)
        case ast.List(items):
            return [made for item in items for made in _made(path, item, names)]
        case ast.ListComp(item) | ast.GeneratorExp(item) | ast.Starred(item):
            return _made(path, item, names)
        case ast.Call(function, arguments):
            called = _named(function, names)
            if called in (nn.ModuleList, nn.Sequential, nn.ParameterList):
                return [made for item in arguments for made in _made(f"{path}.0", item, names)]
            if isinstance(called, type) and issubclass(called, (nn.Module, nn.Parameter)):
                return [(path, called)]
    return []


def _named(node: ast.expr, names: dict[str, Any]) -> Any:
    """What a dotted name stands for. `Class._from_config` counts as the class."""
    match node:
        case ast.Name(name):
            return names.get(name)
        case ast.Attribute(owner, "_from_config"):
            return _named(owner, names)
        case ast.Attribute(owner, name):
            with suppress(Exception):  # a lazy module may fail in any way
                return getattr(_named(owner, names), name)
    return None
