"""Finds the tensors and numbers in what a model returns, however they are nested."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from .messages import OutputPath

# What transformers and the libraries that follow it keep for the next token. Each has its own form.
_CACHES = ("past_key_values", "cache_params", "mems")


def outputs_in(result: Any, is_tensor: Callable[[Any], bool]) -> dict[OutputPath, Any]:
    """Return each output by its path. A result that is one tensor counts as a list of one."""

    def walk(node: Any, path: OutputPath, above: set[int]) -> Iterator[tuple[OutputPath, Any]]:
        if is_tensor(node) or _is_numeric(node):
            yield path or (0,), node
        elif id(node) not in above:
            for key, inner in children_of(node):
                yield from walk(inner, (*path, key), above | {id(node)})

    return dict(walk(result, (), set()))


def _is_numeric(node: Any) -> bool:
    if isinstance(node, (np.ndarray, np.generic)):
        return node.dtype.kind in "biufc"
    return isinstance(node, numbers.Real)


def children_of(node: Any) -> Iterable[tuple[str | int, Any]]:
    """Return the parts of a result that may hold outputs, each with its key or its place."""
    if isinstance(node, Mapping):
        left_out = _CACHES if hasattr(node, "to_tuple") else ()
        return [(str(key), child) for key, child in node.items() if key not in left_out]
    if isinstance(node, (list, tuple)):
        return zip(getattr(node, "_fields", None) or range(len(node)), node)
    if callable(node) or isinstance(node, ModuleType) or type(node).__name__.endswith("Cache"):
        return ()
    # A dataclass, or any other object that holds results.
    names = [*getattr(node, "__dict__", ()), *getattr(type(node), "__slots__", ())]
    return [(name, getattr(node, name, None)) for name in names if not name.startswith("__")]
