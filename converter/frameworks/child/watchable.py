"""How to look into a framework's modules, and watch them as they run. `porting` needs it."""

from __future__ import annotations

import ctypes
import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

Around = Callable[[Any, Callable[[], Any]], Any]  # a module's arguments, and what makes its call
_ACTIVATION = "act"  # a module inside a layer, as timm's norms have one
_TRAINED = ("requires_grad", "trainable")
DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout")


def _switched_off(dropout: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        if inspect.isbuiltin(dropout):  # it has no signature
            return dropout(*arguments[:2], **{**keywords, "training": False})
        given = inspect.signature(dropout).bind(*arguments, **keywords)
        given.arguments["training"] = False
        return dropout(*given.args, **given.kwargs)

    return call


class Watchable:
    """The defaults suit any framework whose modules are built like torch's."""

    children = "_modules"  # the attribute in which a module keeps those below it
    holders: tuple[str, ...] = ("_parameters", "_buffers")  # those that hold its own variables
    forward = "forward"  # the method that a module's call runs
    mode = "training"  # the attribute that is true in training mode
    functional: Any = None  # the Python module that has its dropout functions
    packages: tuple[str, ...] = ()  # the framework's own, whose lines are not a model's code

    def below(self, module: Any) -> dict[str, Any]:
        """The modules just below one."""
        found = getattr(module, self.children, {})
        return {name: inner for name, inner in found.items() if inner is not None}

    def modules(self, root: Any) -> list[Any]:
        """A module and all below it, each once, in the order that they are declared."""
        found, waiting = {}, [root]
        while waiting:
            if id(module := waiting.pop()) not in found:
                found[id(module)] = module
                waiting += reversed(self.below(module).values())
        return list(found.values())

    def held_variables(self, module: Any) -> dict[str, Any]:
        """The variables that a module holds itself."""
        held = (vars(module).get(holder, {}).items() for holder in self.holders)
        return {name: value for items in held for name, value in items if value is not None}

    def is_trained(self, variable: Any) -> bool:
        """Whether training gives a variable a gradient."""
        return any(getattr(variable, name, False) is True for name in _TRAINED)

    def _norm_hooks(self, module: Any) -> list[Any]:
        hooks = vars(module).get("_forward_pre_hooks", {}).values()
        return [hook for hook in hooks if type(hook).__name__ in ("WeightNorm", "SpectralNorm")]

    def norm_axis(self, module: Any) -> int | None:
        """The axis that a module's weight norm keeps, or along which its spectral norm's u lies."""
        return next((hook.dim for hook in self._norm_hooks(module)), None)

    def recompute_weights(self, layer: Any) -> None:
        """Make a layer's weight from its parts again, if it did so before its call began."""
        for hook in self._norm_hooks(layer):
            hook(layer, ())

    def overwrite(self, tensor: Any, values: Any) -> None:
        """Change a tensor that a run has made, so that all who hold it see these values."""
        shared = np.asarray(tensor)  # it may call itself read-only
        ctypes.memmove(shared.ctypes.data, values.astype(shared.dtype).tobytes(), shared.nbytes)

    def configured(self, layer: Any) -> Any:
        """The object whose attributes are a running layer's settings."""
        return layer

    def layer_name(self, path: str, variables: list[str]) -> str:
        """The name by which `layer` finds the module at `path`, which holds these variables."""
        return path

    def zeroed_row(self, module: Any) -> int | None:
        """The row for which an embedding gives zeros, whatever it holds."""
        return None

    def fused_steps(self, module: Any) -> list[str]:
        """The name of an activation that a module applies itself."""
        activation = self.below(module).get(_ACTIVATION)
        return [] if activation is None else [type(activation).__name__]

    def results(self, layer: Any, call: Callable[[], Any]) -> list[Any]:
        """What a layer's call gives, preceded by what enters an activation of its own."""
        activation = self.below(layer).get(_ACTIVATION)
        entering: list[Any] = []
        if activation is None:
            return [call()]

        def around(given: Any, activate: Callable[[], Any]) -> Any:
            # A copy, since the activation may work in place.
            entering.extend(value * 1 for value in given[0][:1])
            return activate()

        with ExitStack() as stack:
            stack.callback(self.wrap(activation, around))
            result = call()
        return [*entering[-1:], result]

    @contextmanager
    def in_training(self, root: Any, modules: list[Any]) -> Iterator[None]:
        """Meanwhile these modules take their paths for training, but nothing is dropped out.

        Layers stay in evaluation mode, so that batch norms keep their statistics.
        """
        with ExitStack() as stack:
            for module in modules:
                stack.callback(setattr, module, self.mode, False)
                setattr(module, self.mode, True)
            for name in DROPOUTS:
                if dropout := getattr(self.functional, name, None):
                    stack.enter_context(patch.object(self.functional, name, _switched_off(dropout)))
            yield

    def wrap(self, module: Any, around: Around) -> Callable[[], object]:
        """Have `around` make each call of a module, until the result is called."""
        attributes, method = vars(module), self.forward
        original, earlier = getattr(module, method, None), attributes.get(method)
        if original is None:  # a list of modules, or of variables
            return lambda: None

        def wrapped(*arguments: Any, **keywords: Any) -> Any:
            return around([arguments, keywords], partial(original, *arguments, **keywords))

        attributes[method] = wrapped
        return lambda: attributes.update({method: earlier}) if earlier else attributes.pop(method)

    def hook_before_activation(
        self, layer: Any, record: Callable[[Any, Any], None]
    ) -> Callable[[], object]:
        """Have `record` given each call's first argument, and the first of its `results`."""

        def around(given: Any, call: Callable[[], Any]) -> Any:
            (arguments, keywords), results = given, self.results(layer, call)
            record(arguments[:1] or list(keywords.values())[:1], results[0])
            return results[-1]

        return self.wrap(layer, around)

    @contextmanager
    def watching_reads(self, modules: list[Any], on_read: Callable[[Any], None]) -> Iterator[None]:
        """Meanwhile, `on_read` gets each variable just before code takes it from its module."""

        class Watched(dict[str, Any]):
            def __getitem__(self, name: str) -> Any:
                on_read(super().__getitem__(name))
                return super().__getitem__(name)

        held = [
            (vars(m), key, vars(m)[key]) for m in modules for key in self.holders if key in vars(m)
        ]
        try:
            for attributes, holder, variables in held:
                attributes[holder] = Watched(variables)
            yield
        finally:
            for attributes, holder, variables in held:
                attributes[holder] = variables
