"""Gives the written classes what a target hands down to them: random generators, and the mode."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence

from . import syntax
from .table import Table


def pass_down(classes: Sequence[ast.ClassDef], table: Table) -> None:
    """Complete the classes, each of which comes after those that it uses."""
    takers: set[str] = set()  # the classes whose constructors have got the keyword
    for definition in classes:
        _assign_what_is_read(definition, table)
        for method in methods_of(definition):
            if method.name != "__init__":
                _pass_to_method(method, table, is_root=definition is classes[-1])
            elif keyword := table.syntax.get("passed_to_constructors"):
                _pass_on(method, keyword, lambda called: called in takers)
                if keyword in syntax.names_in(method) or definition is classes[-1]:
                    method.args.kwonlyargs.append(ast.arg(keyword))
                    method.args.kw_defaults.append(None)
                    takers.add(definition.name)


def methods_of(definition: ast.ClassDef) -> Iterator[ast.FunctionDef]:
    """Yield a class's methods."""
    return (own for own in definition.body if isinstance(own, ast.FunctionDef))


def constructor_of(definition: ast.ClassDef) -> ast.FunctionDef:
    """Return a class's `__init__`, which is added if it has none."""
    if not any(method.name == "__init__" for method in methods_of(definition)):
        definition.body[:0] = ast.parse("def __init__(self): super().__init__()").body
    return next(method for method in methods_of(definition) if method.name == "__init__")


def _assign_what_is_read(definition: ast.ClassDef, table: Table) -> None:
    read = {syntax.text_of(own) for own in ast.walk(definition) if isinstance(own, ast.Attribute)}
    for name, value in table.attributes.items():
        if f"self.{name}" in read:
            constructor_of(definition).body += ast.parse(f"self.{name} = {value}").body


def _pass_to_method(method: ast.FunctionDef, table: Table, is_root: bool) -> None:
    """The target hands the mode down through its layers' own calls, but through no other method.

    Its trainer may also bypass the model's own call, and passes the mode only if that takes it.
    """
    if not (passed := table.syntax.get("passed_to_methods")):
        return
    name, _, default = passed.partition("=")
    further = f"{table.syntax['forward']}_"
    is_outside = is_root or method.name.startswith(further)

    def takes_it(called: str) -> bool:
        is_a_layer = called == "layer" or called.startswith(("self", "getattr(self"))
        return called.rpartition(".")[2].startswith(further) or (is_outside and is_a_layer)

    _pass_on(method, name, takes_it)
    parameters = [own.arg for own in method.args.args[1:]]
    # The target refuses a call that has no parameter at all.
    is_needed = name in syntax.names_in(method) or is_outside or not parameters
    if is_needed and name not in parameters:
        method.args.args.append(ast.arg(name))
        method.args.defaults.append(syntax.parsed(default))


def _pass_on(method: ast.FunctionDef, name: str, takes_it: Callable[[str], bool]) -> None:
    """Add a keyword to the calls in a method that take it."""

    def with_keyword(node: ast.AST) -> ast.AST | None:
        if not (isinstance(node, ast.Call) and takes_it(syntax.text_of(node.func))):
            return None
        call = syntax.mapped(node, lambda child: syntax.rewritten(child, with_keyword))
        call.keywords.append(ast.keyword(name, syntax.name(name)))
        return call

    method.body = [syntax.rewritten(statement, with_keyword) for statement in method.body]
