"""A Flax model as a tree of ordinary modules, which `child/watchable.py` can look into and watch.

Linen's modules exist only while they run, and hold no values. Each gets a stand-in here, and its
calls and its reads of variables are routed through that.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import jax

Path = tuple[Any, ...]


class Variable:
    """One array of a model. `put` replaces it where the model will find it."""

    def __init__(self, get: Callable[[], Any], put: Callable[[Any], None], trainable: bool) -> None:
        self.get, self.put, self.trainable = get, put, trainable
        self.shape, self.dtype = get().shape, get().dtype


class Node:
    """Stands for one module. Its class has that module's name."""

    def __init__(self) -> None:
        self._modules: dict[str, Node] = {}
        self._parameters: dict[str, Variable] = {}
        self.module: Any = None  # the one whose call is being made
        self._running: list[Callable[..., Any]] = []

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        """The module's own call. Whoever watches it wraps this."""
        return self._running[-1](*arguments, **keywords)

    def run(self, call: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
        """Make the module's call by way of `forward`, unless JAX is only tracing it."""
        if any(
            isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((arguments, keywords))
        ):
            return call(*arguments, **keywords)
        self._running.append(call)
        try:
            return self.forward(*arguments, **keywords)
        finally:
            self._running.pop()

    def read(self, name: str) -> None:
        """Tell a watcher that a variable is about to be read. A layer's call tells enough."""
        if name in self._parameters and any(layer.holds_any() for layer in self._modules.values()):
            self._parameters[name]

    def holds_any(self) -> bool:
        """Whether a variable lies in it or below it."""
        return bool(self._parameters) or any(layer.holds_any() for layer in self._modules.values())


def tree_of(modules: Mapping[Path, Any], variables: Mapping[Path, Variable]) -> dict[Path, Node]:
    """A node for each module, and for each other level of a variable's path. The root's is ()."""
    nodes: dict[Path, Node] = {}

    def node_at(path: Path) -> Node:
        if path not in nodes:
            module = modules.get(path)
            node = nodes[path] = type(type(module).__name__, (Node,), {})()
            for name, value in getattr(module, "__dict__", {}).items():  # such as `epsilon`
                if type(value) in (int, float, str, tuple) and not name.startswith("_"):
                    vars(node).setdefault(name, value)
            if path:
                node_at(path[:-1])._modules[str(path[-1])] = node
        return nodes[path]

    for path in ((), *modules):
        node_at(path)
    for path, variable in variables.items():
        node_at(path[:-1])._parameters[str(path[-1])] = variable
    return nodes
