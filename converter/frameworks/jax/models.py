"""The three kinds of model that run here: Linen's, transformers' wrappers of those, and NNX's."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from functools import partial
from typing import Any
from unittest.mock import patch

import jax
from flax import core, linen, nnx, traverse_util

from ..child.base import Arguments
from .nodes import Node, Path, Variable, tree_of

_EVALUATING = {"train": False, "training": False, "is_training": False, "deterministic": True,
               "use_running_average": True}  # fmt: skip


class Built:
    """A model, whose variables exist once it has `started`."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.variables: dict[Path, Variable] = {}
        self.nodes: dict[Path, Node] = {}

    def start(self, arguments: Arguments) -> None:
        """Find its variables and its modules, for inputs like these."""
        raise NotImplementedError

    def call(self, arguments: Arguments) -> Any:
        """Run it, with each module's call going through its node."""
        raise NotImplementedError

    def saved(self) -> Any:
        """The tree that its users would save."""
        raise NotImplementedError

    def _in_evaluation(self, keywords: dict[str, Any]) -> dict[str, Any]:
        accepted = inspect.signature(self.module.__call__).parameters
        return {**{k: value for k, value in _EVALUATING.items() if k in accepted}, **keywords}


class Linen(Built):
    """Its sizes follow from its first input."""

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self._collections: dict[str, Any] = {}
        self._bound: dict[Path, Any] = {}  # the modules of the run in progress

    def _initial(self, arguments: Arguments) -> dict[str, Any]:
        keywords = self._in_evaluation(arguments[1])
        found = self.module.init(jax.random.key(0), *arguments[0], **keywords)
        return {
            k: collection
            for k, collection in core.unfreeze(found).items()
            if k in ("params", "batch_stats")
        }

    def _apply(self, collections: dict[str, Any], arguments: Arguments) -> Any:
        return self.module.apply(collections, *arguments[0], **self._in_evaluation(arguments[1]))

    def start(self, arguments: Arguments) -> None:
        self._collections, self.nodes = self._initial(arguments), {}
        self.variables = {
            path[1:]: Variable(value, path[0] == "params", partial(self._put, path))
            for path, value in traverse_util.flatten_dict(self._collections).items()
        }
        with linen.intercept_methods(self._intercept):
            jax.eval_shape(
                lambda collections: self._apply(collections, arguments), self._collections
            )
        self.nodes, self._bound = tree_of(self._bound, self.variables), {}

    def _put(self, path: Path, value: Any) -> None:
        """In place, since it may be in the middle of a run. `setup` may hold the old value too."""
        holder = self._collections
        for key in path[:-1]:
            holder = holder[key]
        attributes = getattr(self._bound.get(path[1:-1]), "__dict__", {})
        attributes.update({k: value for k, held in attributes.items() if held is holder[path[-1]]})
        holder[path[-1]] = value

    def _intercept(
        self, call: Callable[..., Any], arguments: Any, keywords: Any, context: Any
    ) -> Any:
        if context.method_name != "__call__" or context.module.scope is None:
            return call(*arguments, **keywords)
        self._bound[context.module.path] = context.module
        if (node := self.nodes.get(context.module.path)) is None:
            return call(*arguments, **keywords)
        scope = context.module.scope
        declared = deepcopy(scope.reservations)

        def repeatable(*given: Any, **named: Any) -> Any:
            """A search tries a layer with one weight after another, and each call declares it."""
            scope.reservations = deepcopy(declared)
            return call(*given, **named)

        return node.run(repeatable, arguments, keywords)

    def call(self, arguments: Arguments) -> Any:
        get = core.Scope.get_variable

        def reading(scope: Any, collection: str, name: str, default: Any = None) -> Any:
            if node := self.nodes.get(scope.path):
                node.read(name)
            return get(scope, collection, name, default)

        with (
            linen.intercept_methods(self._intercept),
            patch.object(core.Scope, "get_variable", reading),
        ):
            return self._apply(self._collections, arguments)

    def saved(self) -> Any:
        return self._collections


class Pretrained(Linen):
    """transformers' class around a Linen module. It knows its shapes, and prepares its inputs."""

    def _initial(self, arguments: Arguments) -> dict[str, Any]:
        params = (
            self.module.params if self.module._is_initialized else self.module.params_shape_tree
        )
        params = core.unfreeze(params)
        return dict(params) if "batch_stats" in params else {"params": params}

    def start(self, arguments: Arguments) -> None:
        if not self.nodes:  # no input changes its shapes
            super().start(arguments)

    def _own_tree(self, collections: dict[str, Any]) -> Any:
        return collections if "batch_stats" in collections else collections["params"]

    def _apply(self, collections: dict[str, Any], arguments: Arguments) -> Any:
        return self.module(*arguments[0], **arguments[1], params=self._own_tree(collections))

    def saved(self) -> Any:
        return self._own_tree(self._collections)


class Nnx(Built):
    """Its modules are ordinary objects, but Python looks their calls up on their classes."""

    def start(self, arguments: Arguments) -> None:
        self.module.eval()
        self._modules = dict(nnx.iter_modules(self.module))
        self._held = {
            path: node
            for path, node in nnx.iter_graph(self.module)
            if isinstance(node, nnx.Variable) and not isinstance(node, (nnx.RngState, nnx.Cache))
            if hasattr(node.get_value(), "shape")
        }
        self.variables = {
            path: Variable(
                variable.get_value(), isinstance(variable, nnx.Param), variable.set_value
            )
            for path, variable in self._held.items()
        }
        self.nodes = tree_of(self._modules, self.variables)

    @contextmanager
    def _routed(self) -> Iterator[None]:
        nodes = {id(module): self.nodes[path] for path, module in self._modules.items()}

        def calling(original: Callable[..., Any]) -> Callable[..., Any]:
            def call(module: Any, *arguments: Any, **keywords: Any) -> Any:
                is_inherited = inspect.getattr_static(module, "__call__") is not call
                if is_inherited or id(module) not in nodes:
                    return original(module, *arguments, **keywords)
                return nodes[id(module)].run(partial(original, module), arguments, keywords)

            return call

        def reading(module: Any, name: str) -> Any:
            if node := nodes.get(id(module)):
                node.read(name)
            return object.__getattribute__(module, name)

        with ExitStack() as stack:
            calls = {
                type(module): type(module).__call__
                for module in self._modules.values()
                if callable(module)
            }
            for kind, original in calls.items():
                stack.enter_context(patch.object(kind, "__call__", calling(original)))
            stack.enter_context(patch.object(nnx.Module, "__getattribute__", reading))
            yield

    def call(self, arguments: Arguments) -> Any:
        keywords = self._in_evaluation(arguments[1])
        with self._routed():
            return self.module(*arguments[0], **keywords)

    def saved(self) -> Any:
        flat = {
            tuple(map(str, path)): variable.get_value() for path, variable in self._held.items()
        }
        return traverse_util.unflatten_dict(flat)


def built(module: Any) -> Built:
    """The right one for what a user's function returned."""
    if hasattr(module, "params_shape_tree"):
        return Pretrained(module)
    if isinstance(module, (linen.Module, nnx.Module)):
        return Linen(module) if isinstance(module, linen.Module) else Nnx(module)
    raise TypeError(f"it gave a {type(module).__name__}, and not a module of Linen or NNX")
