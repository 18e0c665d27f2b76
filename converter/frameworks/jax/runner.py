"""Runs under the interpreter that has JAX and Flax; `child/base.py` says what each method does."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np
from flax import serialization, traverse_util

from ..child.base import Arguments, Array, Framework, Model, Named, Record
from ..child.folders import Opened
from ..child.messages import ModelSpec, Reply
from .models import Built, Pretrained, built


class Jax(Framework):
    """A model's `module` is the root of its stand-ins, and `layers["built"]` the model itself."""

    def __init__(self) -> None:
        super().__init__()
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the other side needs room
        jax.config.update("jax_default_matmul_precision", "highest")
        jax.numpy.clip = partial(_with_old_names, jax.numpy.clip)

    def hello(self) -> Reply:
        return {"version": jax.__version__, "cuda": jax.default_backend() == "gpu"}

    def use_device(self, device: str) -> None:
        jax.config.update(
            "jax_default_device", jax.devices("gpu" if device == "cuda" else "cpu")[0]
        )

    def device_of(self, model: Model, output: Any) -> str:
        device = None if output is None else next(iter(output.devices()))
        return f"cuda:{device.id}" if device and device.platform == "gpu" else "cpu"

    def read(self, path: str, format: str) -> Any:
        if format == "flax":
            with open(path, "rb") as file:
                return jax.tree.map(np.asarray, serialization.msgpack_restore(file.read()))
        orbax = importlib.import_module("orbax.checkpoint")
        tree = orbax.StandardCheckpointer().restore(os.path.abspath(path))
        return _without_values(tree) if format == "nnx" else tree

    def bits(self, value: Any) -> tuple[str, Array] | None:
        if not isinstance(value, jax.Array):
            return None
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        array = np.asarray(jax.random.key_data(value) if is_key else value)
        return array.dtype.name, array

    def build(self, side: str, spec: ModelSpec, device: str) -> Reply:
        reply = super().build(side, spec, device)
        own = self.models[side].layers["built"] = built(self.models[side].module)
        return {**reply, "takes_channels_first": isinstance(own, Pretrained)}

    def prepare(self, model: Model, inputs: dict[str, Array]) -> None:
        if not model.variables:  # once it is loaded, its shapes are settled
            own: Built = model.layers["built"]
            own.start(self.arguments(model, inputs))
            model.module = own.nodes[()]

    def arguments(self, model: Model, inputs: dict[str, Array]) -> Arguments:
        called = SimpleNamespace(forward=model.layers["built"].module.__call__)
        return super().arguments(Model(called, model.spec, model.device), inputs)

    def state(self, model: Model) -> Named:
        variables = model.layers["built"].variables.items()
        return {".".join(map(str, path)): variable for path, variable in variables}

    def assign(self, variable: Any, values: Array) -> None:
        variable.put(jax.numpy.asarray(np.asarray(values, variable.dtype)))

    def save(self, side: str, path: str, format: str) -> Reply:
        with open(f"{path}.msgpack", "wb") as file:
            file.write(serialization.to_bytes(self.models[side].layers["built"].saved()))
        return {"path": f"{path}.msgpack"}

    def tensor(self, values: Array, model: Model) -> Any:
        return jax.numpy.asarray(values)

    def hook(self, layer: Any, record: Record) -> Callable[[], object]:
        return self.hook_before_activation(layer, record)

    def call(self, model: Model, arguments: list[Any], keywords: Named) -> Any:
        return model.layers["built"].call((arguments, keywords))

    def opened(self, load: Callable[..., Any], folder: str) -> Opened:
        """Its loader only logs what did not fit, so the file is compared with the model."""
        model, _ = load(_do_init=False)
        with open(os.path.join(folder, "flax_model.msgpack"), "rb") as file:
            stored = set(traverse_util.flatten_dict(serialization.msgpack_restore(file.read())))
        prefix = (model.base_model_prefix,)
        stored, needed = (
            {".".join(path[path[:1] == prefix :]) for path in paths}
            for paths in (stored, model.required_params)
        )
        return model, list(needed - stored), list(stored - needed)


def _with_old_names(clip: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """transformers 4's T5 calls its bounds `a_min` and `a_max`, which JAX no longer takes."""
    return clip(*arguments, **{key.removeprefix("a_"): own for key, own in keywords.items()})


def _without_values(node: Any) -> Any:
    """NNX saves each array below a key of its own, which weightferry's names leave off."""
    if not isinstance(node, dict):
        return node
    return node["value"] if _is_variable(node) else {k: _without_values(v) for k, v in node.items()}


def _is_variable(node: dict[str, Any]) -> bool:
    return list(node) == ["value"] and not isinstance(node["value"], dict)


RUNNER = Jax
