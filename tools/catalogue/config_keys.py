"""Finds the keys of a config that transformers' code reads, for each model type.

It errs towards "read": a key that is missing here is taken to change nothing.
"""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .libraries import transformers

_CONFIG = re.compile(r"config|cfg", re.IGNORECASE)
# The code that every model runs through.
_SHARED = (
    "configuration_utils.py", "modeling_*.py", "masking_utils.py", "cache_utils.py",
    "backbone_utils.py", "integrations/*attention*.py", "integrations/moe.py",
)  # fmt: skip


def keys_by_type() -> dict[str, Any]:
    """Return the keys that all types read, and each type's own, with spaces between them."""
    home = Path(inspect.getfile(transformers)).parent
    shared = _keys_in(path for glob in _SHARED for path in home.glob(glob))
    types = {}
    for model_type, config_class in transformers.CONFIG_MAPPING.items():
        folder = Path(inspect.getfile(config_class)).parent
        files = [*folder.glob("modeling_*.py"), *folder.glob("configuration_*.py")]
        types[model_type] = " ".join(sorted(_keys_in(files) - shared))
    return {"shared": " ".join(sorted(shared)), "types": types}


def _keys_in(files: Iterable[Path]) -> set[str]:
    keys: set[str] = set()
    for file in files:
        is_of_configs = file.name.startswith("configuration_") or "rope" in file.name
        for node in ast.walk(ast.parse(file.read_bytes())):
            keys.update(_read_by_model(node), _read_by_config_class(node) if is_of_configs else ())
    return {key for key in keys if key.isidentifier()}


def _read_by_model(node: ast.AST) -> Iterator[str]:
    """Yield the key of `config.key`, `config["key"]` or a call such as `getattr(config, "key")`."""
    if isinstance(node, ast.Attribute) and _is_config(node.value):
        yield node.attr
    elif isinstance(node, ast.Subscript) and _is_config(node.value):
        yield from _strings([node.slice])
    elif isinstance(node, ast.Call) and any(map(_is_config, [node.func, *node.args[:1]])):
        yield from _strings(node.args)


def _read_by_config_class(node: ast.AST) -> Iterator[str]:
    """Yield the keys from which a config class may work out other settings."""
    match node:
        case ast.Attribute(ast.Name("self"), key, ast.Load()):
            yield key
        case ast.Call(ast.Name("getattr" | "hasattr") | ast.Attribute(_, "get" | "pop"), arguments):
            yield from _strings(arguments[:2])
        case ast.Subscript(_, looked_up) | ast.Compare(looked_up, [ast.In() | ast.NotIn()]):
            yield from _strings([looked_up])
        case ast.Assign([ast.Name("attribute_map")], ast.Dict(aliases, keys)):
            yield from _strings([*filter(None, aliases), *keys])
        case ast.FunctionDef("__init__" | "__post_init__", parameters):
            yield from (parameter.arg for parameter in parameters.args)


def _is_config(node: ast.AST) -> bool:
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        if isinstance(node, ast.Attribute) and _CONFIG.search(node.attr):
            return True
        node = node.func if isinstance(node, ast.Call) else node.value
    return isinstance(node, ast.Name) and bool(_CONFIG.search(node.id))


def _strings(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
