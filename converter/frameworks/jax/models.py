"""The three kinds of model that run here: Linen's, transformers' wrappers of those, and NNX's."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from copy import deepcopy
from functools import partial, reduce
from operator import getitem
from typing import Any
from unittest.mock import patch

import jax
from flax import core, linen, nnx, traverse_util

from ..child.base import Arguments
from ..child.trainable import RANDOM_MODULE, DropoutWatcher, LossOf
from .nodes import Node, Path, Variable, tree_of

_EVALUATING = {"train": False, "training": False, "is_training": False, "deterministic": True,
               "use_running_average": True}  # fmt: skip
_STORED = ("params", "batch_stats")  # the collections that a checkpoint holds


class Built:
    """A model, whose variables exist once it has `started`."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.variables: dict[Path, Variable] = {}
        self.nodes: dict[Path, Node] = {}
        self.is_training = False

    def start(self, arguments: Arguments) -> None:
        """Find its variables and its modules, for inputs like these."""
        raise NotImplementedError

    def call(self, arguments: Arguments) -> Any:
        """Run it, with each module's call going through its node."""
        raise NotImplementedError

    def saved(self) -> Any:
        """The tree that its users would save."""
        raise NotImplementedError

    def gradients(self, arguments: Arguments, loss_of: LossOf) -> tuple[Any, dict[Path, Any]]:
        """The loss, and the gradient of each parameter. Its statistics are updated."""
        raise NotImplementedError

    def replacing_random_modules(self, watcher: DropoutWatcher) -> AbstractContextManager[Any]:
        """Meanwhile, a watcher makes their calls, also while JAX traces them."""
        raise NotImplementedError

    def set_mode(self, is_training: bool) -> None:
        """Have later runs train or evaluate."""
        self.is_training = is_training

    def _mode(self, accepted: Collection[str]) -> dict[str, bool]:
        return {k: value != self.is_training for k, value in _EVALUATING.items() if k in accepted}

    def _in_its_mode(self, keywords: dict[str, Any]) -> dict[str, Any]:
        mode = self._mode(inspect.signature(self.module.__call__).parameters)
        return {**keywords, **mode}


class Linen(Built):
    """Its sizes follow from its first input, unless the user's function gives its variables too."""

    def __init__(self, module: Any, given: Any = None) -> None:
        super().__init__(module)
        self.given = given
        self._collections: dict[str, Any] = {} if given is None else self._as_collections(given)
        self._statistics: dict[str, Any] = {}  # as the last run in training mode left them
        self._bound: dict[Path, Any] = {}  # the modules of the run in progress

    @staticmethod
    def _as_collections(tree: Any) -> dict[str, Any]:
        copied = jax.tree.map(jax.numpy.asarray, core.unfreeze(core.meta.unbox(tree)))
        return dict(copied) if "params" in copied else {"params": copied}

    def _initial(self, arguments: Arguments) -> dict[str, Any]:
        if self.given is not None:
            return self._collections
        # A model may have an `init` of its own, which takes something else.
        keywords, key = self._in_its_mode(arguments[1]), jax.random.key(0)
        found = linen.Module.init(self._module_in_its_mode(), key, *arguments[0], **keywords)
        return {k: v for k, v in self._as_collections(found).items() if k != "intermediates"}

    def _module_in_its_mode(self) -> Any:
        mode = self._mode(self.module.__dataclass_fields__)
        return self.module.clone(**mode) if mode else self.module

    def _apply(self, collections: dict[str, Any], arguments: Arguments) -> Any:
        apply = partial(linen.Module.apply, self._module_in_its_mode(), collections, *arguments[0])
        keywords = self._in_its_mode(arguments[1])
        if not self.is_training:
            return apply(**keywords)
        keys = dict.fromkeys(("params", "dropout"), jax.random.key(0))
        result, self._statistics = apply(**keywords, mutable=["batch_stats"], rngs=keys)
        return result

    def start(self, arguments: Arguments) -> None:
        self._collections, self.nodes, self._bound = self._initial(arguments), {}, {}
        self.variables = {
            path[1:]: Variable(
                partial(self._get, path), partial(self._put, path), path[0] == "params"
            )
            for path in traverse_util.flatten_dict(self._collections)
            if path[0] in _STORED
        }
        with linen.intercept_methods(self._intercept):
            jax.eval_shape(
                lambda collections: self._apply(collections, arguments), self._collections
            )
        self.nodes, self._bound = tree_of(self._bound, self.variables), {}

    def _get(self, path: Path) -> Any:
        return reduce(getitem, path, self._collections)

    def _put(self, path: Path, value: Any) -> None:
        """In place, since it may be in the middle of a run. `setup` may hold the old value too."""
        holder = self._get(path[:-1])
        attributes = getattr(self._bound.get(path[1:-1]), "__dict__", {})
        attributes.update({k: value for k, held in attributes.items() if held is holder[path[-1]]})
        holder[path[-1]] = value

    def gradients(self, arguments: Arguments, loss_of: LossOf) -> tuple[Any, dict[Path, Any]]:
        def forward(params: Any) -> tuple[Any, Any]:
            result = self._apply({**self._collections, "params": params}, arguments)
            return loss_of(result), self._statistics

        differentiate = jax.value_and_grad(forward, has_aux=True)
        (loss, statistics), gradients = differentiate(self._collections["params"])
        for path, value in traverse_util.flatten_dict(core.unfreeze(statistics)).items():
            self._put(path, value)
        return loss, traverse_util.flatten_dict(gradients)

    def replacing_random_modules(self, watcher: DropoutWatcher) -> AbstractContextManager[Any]:
        def intercept(call: Any, arguments: Any, keywords: Any, context: Any) -> Any:
            bound = partial(call, *arguments, **keywords)
            is_random = RANDOM_MODULE.search(type(context.module).__name__)
            is_its_call = is_random and context.method_name == "__call__"
            return watcher.instead_of(context.module, bound) if is_its_call else bound()

        manager: AbstractContextManager[Any] = linen.intercept_methods(intercept)
        return manager

    def _intercept(
        self, call: Callable[..., Any], arguments: Any, keywords: Any, context: Any
    ) -> Any:
        if context.method_name != "__call__" or context.module.scope is None:
            return call(*arguments, **keywords)
        self._bound[context.module.path] = context.module
        if (node := self.nodes.get(context.module.path)) is None:
            return call(*arguments, **keywords)
        scope, node.module = context.module.scope, context.module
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
        return {name: tree for name, tree in self._collections.items() if name in _STORED}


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
        call = partial(self.module, *arguments[0], params=self._own_tree(collections))
        if not self.is_training:
            return call(**arguments[1])
        accepted = inspect.signature(self.module.__call__).parameters
        key = {"dropout_rng": jax.random.key(0)} if "dropout_rng" in accepted else {}
        result = call(**arguments[1], **key, train=True)
        if "batch_stats" in collections:
            result, self._statistics = result
        return result

    def saved(self) -> Any:
        return self._own_tree(self._collections)


class Nnx(Built):
    """Its modules are ordinary objects, but Python looks their calls up on their classes."""

    def start(self, arguments: Arguments) -> None:
        self.module.eval()
        self._modules = dict(nnx.iter_modules(self.module))
        self.variables = {
            path: Variable(variable.get_value, variable.set_value, isinstance(variable, nnx.Param))
            for path, variable in _held_by(self.module).items()
        }
        self.nodes = tree_of(self._modules, self.variables)
        for path, module in self._modules.items():
            self.nodes[path].module = module

    def set_mode(self, is_training: bool) -> None:
        super().set_mode(is_training)
        self.module.train() if is_training else self.module.eval()

    def gradients(self, arguments: Arguments, loss_of: LossOf) -> tuple[Any, dict[Path, Any]]:
        keywords = self._in_its_mode(arguments[1])
        differentiate = nnx.value_and_grad(
            lambda module: loss_of(module(*arguments[0], **keywords))
        )
        loss, gradients = differentiate(self.module)
        return loss, {path: held.get_value() for path, held in nnx.to_flat_state(gradients)}

    def replacing_random_modules(self, watcher: DropoutWatcher) -> AbstractContextManager[Any]:
        def instead_of(original: Callable[..., Any]) -> Callable[..., Any]:
            def call(module: Any, *arguments: Any, **keywords: Any) -> Any:
                return watcher.instead_of(module, partial(original, module, *arguments, **keywords))

            return call

        stack = ExitStack()
        for kind in set(map(type, self._modules.values())):
            if RANDOM_MODULE.search(kind.__name__):
                stack.enter_context(patch.object(kind, "__call__", instead_of(kind.__call__)))
        return stack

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
        keywords = self._in_its_mode(arguments[1])
        with self._routed():
            return self.module(*arguments[0], **keywords)

    def saved(self) -> Any:
        held = _held_by(self.module).items()
        flat = {tuple(map(str, path)): variable.get_value() for path, variable in held}
        return traverse_util.unflatten_dict(flat)


def _held_by(module: Any) -> dict[Path, Any]:
    """The variables of an NNX model that a checkpoint holds."""
    return {
        path: node
        for path, node in nnx.iter_graph(module)
        if isinstance(node, nnx.Variable) and not isinstance(node, (nnx.RngState, nnx.Cache))
        if hasattr(node.get_value(), "shape")
    }


def built(module: Any) -> Built:
    """The right one for what a user's function returned."""
    if isinstance(module, tuple) and len(module) == 2 and isinstance(module[0], linen.Module):
        return Linen(*module)
    if isinstance(module, linen.Module) and module.scope is not None:
        return Linen(*module.unbind())
    if hasattr(module, "params_shape_tree"):
        return Pretrained(module)
    if isinstance(module, (linen.Module, nnx.Module)):
        return Linen(module) if isinstance(module, linen.Module) else Nnx(module)
    raise TypeError(f"it gave a {type(module).__name__}, and not a module of Linen or NNX")
