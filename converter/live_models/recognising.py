"""Tells from a model's code, without running it, which framework it is written in."""

import ast
from collections.abc import Iterator
from contextlib import suppress

from ..common.names import is_library
from ..registry import conventions


def convention_of_model(reference: str | None) -> str | None:
    """By what its function imports, or else its file; or by the library that it names."""
    for names in _imports(reference) if reference else ():
        if (
            len(
                found := {
                    found_convention for name in names if (found_convention := _convention_of(name))
                }
            )
            == 1
        ):
            return found.pop()
    return None


def _imports(reference: str) -> Iterator[list[str]]:
    place, _, function = reference.rpartition(":")
    if is_library(reference):
        yield [reference]
        return
    with suppress(SyntaxError, ValueError), open(place, "rb") as file:
        module = ast.parse(file.read())
        definitions = [node for node in module.body if getattr(node, "name", "") == function]
        for scope in (*definitions, module):
            nodes = list(ast.walk(scope))
            plain = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
            taken = [
                f"{node.module}:{alias.name}"
                for node in nodes
                if isinstance(node, ast.ImportFrom)
                for alias in node.names
            ]
            yield [*plain, *taken]


def _convention_of(name: str) -> str | None:
    """The longest start of the name that a convention lists under `imports` decides."""
    package = name.replace(":", ".").partition(".")[0]
    starts = [
        (len(start), convention)
        for convention, packages in conventions.stated("imports").items()
        for start in packages
        if start == package or (":" in start and name.startswith(start))
    ]
    return max(starts)[1] if starts else None
