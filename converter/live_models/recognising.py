"""Tells from a model's code, without running it, which framework it is written in."""

import ast
from collections.abc import Iterator
from contextlib import suppress

from ..common.names import is_library
from ..frameworks import own_process
from ..registry import conventions
from ..registry.conventions import Convention


def convention_of_model(reference: str | None) -> str | None:
    """By what its function imports, or else its file; or by the library that it names."""
    return next((min(found) for found in _conventions_in(reference) if len(found) == 1), None)


def convention_for(reference: str, stored_by: Convention, stated: str | None) -> Convention:
    """Return the convention of a model whose file counts as `stored_by`'s, as MLX's may as torch's.

    `stated` is the one that --to or the file's tag names. What the function imports comes first.
    """
    scopes = list(_conventions_in(reference))
    named = {name for name in conventions.names() if name == stated}
    found = next(filter(None, (*scopes[:1], named, *scopes[1:2])), named)
    candidates = map(conventions.convention, sorted(found))
    return next((own for own in candidates if stored_by.name in own.also_loads), stored_by)


def imports_of(held: object) -> list[str]:
    """Return the name that a file would import for an object's class, if a framework has that."""
    for kind in (held if isinstance(held, type) else type(held)).__mro__:
        levels = kind.__module__.split(".")
        for name in (f"{levels[0]}:{kind.__name__}", f"{'.'.join(levels[:2])}:"):
            if _convention_of(name) not in (None, _convention_of(levels[0])):
                return [name]
        if _convention_of(levels[0]):
            return [levels[0]]
    return []


def convention_of_object(held: object) -> str | None:
    """Return the convention of the framework that a model or a tensor belongs to."""
    return next(map(_convention_of, imports_of(held)), None)


def _conventions_in(reference: str | None) -> Iterator[set[str]]:
    for names in _imports(reference) if reference else ():
        yield set(filter(None, map(_convention_of, names)))


def _imports(reference: str) -> Iterator[list[str]]:
    """Yield what is imported in the function, at the top of its file, and anywhere in that."""
    place, _, function = reference.rpartition(":")
    if is_library(reference):
        yield [reference]
        return
    if held := own_process.held_for(reference):
        yield list(held.imports)
        return
    with suppress(SyntaxError, ValueError), open(place, "rb") as file:
        module = ast.parse(file.read())
        definitions = [node for node in module.body if getattr(node, "name", "") == function]
        inside = [node for definition in definitions for node in ast.walk(definition)]
        for nodes in (inside, module.body, list(ast.walk(module))):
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
