"""Runs under the interpreter that has MLX; `child/base.py` says what each method does."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import mlx.core as mx
import numpy as np
from mlx import nn
from mlx.utils import tree_flatten, tree_unflatten

from ..child.base import Array, Framework, Model, Named, Record
from ..child.messages import IS_ALONE, ModelSpec, Reply
from ..child.trainable import Gradients, LossOf
from ..child.watchable import Around


class Variable:
    """One array of a model, by its place in a module, list or dict. MLX replaces its arrays."""

    def __init__(self, holder: Any, key: str | int, trainable: bool) -> None:
        self.holder, self.key, self.trainable = holder, key, trainable
        self.shape, self.dtype = holder[key].shape, holder[key].dtype


def _items(node: Any) -> Any:
    if isinstance(node, dict):
        return [(key, value) for key, value in node.items() if not str(key).startswith("_")]
    return enumerate(node) if isinstance(node, list) else ()


def _inside(node: Any, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yield the name, holder and key of each array and module in a module's lists and dicts."""
    for key, value in _items(node):
        if isinstance(value, (mx.array, nn.Module)):
            yield f"{prefix}{key}", node, key
        else:
            yield from _inside(value, f"{prefix}{key}.")


class Mlx(Framework):
    """On the CPU. A module is a dict of its arrays and of the modules below it."""

    packages = ("mlx",)
    mode = "_training"
    dtypes = ("float32", "bfloat16", "float16")

    def __init__(self) -> None:
        super().__init__()
        if IS_ALONE:
            mx.set_default_device(mx.cpu)

    def hello(self) -> Reply:
        return {"version": mx.__version__, "cuda": False}

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, mx.array)

    def read(self, path: str, format: str) -> Any:
        return mx.load(path)

    def bits(self, value: Any) -> tuple[str, Array] | None:
        if not isinstance(value, mx.array):
            return None
        if value.dtype == mx.bfloat16:
            return "bfloat16", np.array(value.view(mx.uint16))
        array = np.array(value)
        return array.dtype.name, array

    def module_classes(self, spec: ModelSpec) -> list[Any]:
        return [nn.Module]

    def prepare(self, model: Model, inputs: dict[str, Array]) -> None:
        model.module.set_dtype(getattr(mx, model.dtype))
        model.module.eval()
        mx.eval(model.module.state)

    def below(self, module: Any) -> Named:
        held = ((name, holder[key]) for name, holder, key in _inside(module))
        return {name: inner for name, inner in held if isinstance(inner, nn.Module)}

    def held_variables(self, module: Any) -> Named:
        frozen = getattr(module, "_no_grad", ())
        return {
            name: Variable(holder, key, name.partition(".")[0] not in frozen)
            for name, holder, key in _inside(module)
            if isinstance(holder[key], mx.array)
        }

    def _named(self, module: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
        yield prefix, module
        for name, inner in self.below(module).items():
            yield from self._named(inner, f"{prefix}{name}.")

    def state(self, model: Model) -> Named:
        return {
            prefix + name: variable
            for prefix, module in self._named(model.module)
            for name, variable in self.held_variables(module).items()
        }

    def layer(self, model: Model, name: str) -> Any:
        model.layers = model.layers or dict(self._named(model.module))
        return model.layers.get(f"{name}.".lstrip("."))

    def identity(self, variable: Any) -> Any:
        return id(variable.holder), variable.key

    def held_by(self, variable: Any) -> Any:
        return variable.holder[variable.key]

    def assign(self, variable: Any, values: Array) -> None:
        variable.holder[variable.key] = mx.array(values).astype(self.held_by(variable).dtype)

    def overwrite(self, tensor: Any, values: Array) -> None:
        tensor[...] = mx.array(values)

    def tensor(self, values: Array, model: Model) -> Any:
        tensor = mx.array(values.astype("i4") if values.dtype == "i8" else values)
        return tensor.astype(getattr(mx, model.dtype)) if values.dtype.kind == "f" else tensor

    def store(self, held: Any, path: str, format: str) -> str:
        tree = held.parameters() if isinstance(held, nn.Module) else held
        arrays = {name: mx.array(value) for name, value in tree_flatten(tree)}
        mx.save_safetensors(f"{path}.safetensors", arrays, {"format": "mlx"})
        return f"{path}.safetensors"

    @contextmanager
    def borrowed(self, model: Model) -> Iterator[None]:
        arrays = model.module.parameters()
        with super().borrowed(model):
            try:
                yield
            finally:
                model.module.update(arrays)  # in their own dtypes

    def wrap(self, module: Any, around: Around) -> Callable[[], object]:
        """Python looks a call up on the class, so the module gets a class of its own."""
        kind = type(module)
        if not callable(module):
            return lambda: None

        def call(_: Any, *arguments: Any, **keywords: Any) -> Any:
            bound = partial(kind.__call__.__get__(module), *arguments, **keywords)
            return around([arguments, keywords], bound)

        module.__class__ = type(kind.__name__, (kind,), {"__call__": call})
        return partial(object.__setattr__, module, "__class__", kind)

    def hook(self, layer: Any, record: Record) -> Callable[[], object]:
        return self.hook_before_activation(layer, record)

    def watching_reads(self, modules: list[Any], on_read: Callable[[Any], None]) -> Any:
        held = {id(module): self.held_variables(module) for module in modules}

        def get(module: Any, key: str, default: Any = None) -> Any:
            for name, variable in held.get(id(module), {}).items():
                if name.partition(".")[0] == key:
                    on_read(variable)
            return dict.get(module, key, default)

        return patch.object(nn.Module, "get", get)

    def gradients(self, model: Model, arguments: Any, loss_of: LossOf) -> tuple[Any, Gradients]:
        def forward() -> Any:
            return loss_of(model.module(*arguments[0], **arguments[1]))

        loss, tree = nn.value_and_grad(model.module, forward)()
        state, gradients = self.state(model), dict[Any, Any]()
        for name, gradient in tree_flatten(tree):  # a module that is used twice is listed twice
            identity = self.identity(state[name])
            gradients[identity] = gradient + gradients.get(identity, 0)
        return loss, gradients

    def step(self, model: Model, optimizer: Any, gradients: Gradients) -> None:
        state = self.state(model).items()
        named = [(name, gradients[self.identity(v)]) for name, v in state if v.trainable]
        optimizer.update(model.module, tree_unflatten(named))
        mx.eval(model.module.parameters(), optimizer.state)


RUNNER = Mlx
