"""Runs under the interpreter that has JAX and Flax; `child/base.py` says what each method does."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import jax
import numpy as np
from flax import nnx, serialization, traverse_util

from ..child.base import IS_FOR_A_GPU, Array, Framework, Model, Named, Record
from ..child.folders import Opened
from ..child.messages import IS_ALONE, ModelSpec, Reply
from ..child.trainable import DropoutWatcher, Gradients, LossOf
from .models import Built, Pretrained, built


class Jax(Framework):
    """A model's `module` is the root of its stand-ins, and `layers["built"]` the model itself."""

    packages = ("jax", "jaxlib", "flax")
    dtypes = ("float32", "bfloat16", "float16")

    def __init__(self) -> None:
        super().__init__()
        if not IS_ALONE:
            return
        if IS_FOR_A_GPU:  # XLA reads these at its first use
            # Its usual allocator takes most of the GPU at once, and never gives any back.
            os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"
            os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
            flags = os.environ.get("XLA_FLAGS", "")
            os.environ["XLA_FLAGS"] = f"--xla_gpu_exclude_nondeterministic_ops=true {flags}"
        else:
            jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_default_matmul_precision", "highest")

    def hello(self) -> Reply:
        """Asking JAX for its devices would take hold of every GPU."""
        has_plugin = any(map(importlib.util.find_spec, ("jax_cuda12_plugin", "jax_cuda13_plugin")))
        reply = {"version": jax.__version__, "cuda": has_plugin and _has_a_driver()}
        if has_plugin and not reply["cuda"]:
            reply["cuda_problem"] = "its build is for CUDA, but finds no driver"
        return reply

    def release(self) -> bool:
        jax.clear_caches()
        return True

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, jax.Array)

    def use_device(self, device: str) -> None:
        if IS_ALONE:
            first = jax.devices("gpu" if device == "cuda" else "cpu")[0]
            jax.config.update("jax_default_device", first)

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

    def build(self, side: str, spec: ModelSpec, device: str, dtype: str) -> Reply:
        if dtype != "float32":  # transformers' models cast to this; others follow their variables
            optional = {**spec["optional_arguments"], "dtype": jax.numpy.dtype(dtype)}
            spec = {**spec, "optional_arguments": optional}
        reply = super().build(side, spec, device, dtype)
        built_model = self.models[side].layers["built"] = built(self.models[side].module)
        name = type(built_model.module).__name__
        is_like_torch = reply["takes_channels_first"] or isinstance(built_model, Pretrained)
        return {**reply, "class": name, "takes_channels_first": is_like_torch}

    def prepare(self, model: Model, inputs: dict[str, Array]) -> None:
        if not model.variables:  # once it is loaded, its shapes are settled
            built_model: Built = model.layers["built"]
            built_model.start(self.arguments(model, inputs))
            model.module = built_model.nodes[()]
            for variable in built_model.variables.values():
                if variable.dtype == "float32":
                    variable.dtype = jax.numpy.dtype(model.dtype)

    def forward_of(self, model: Model) -> Callable[..., Any]:
        call: Callable[..., Any] = model.layers["built"].module.__call__
        return call

    def state(self, model: Model) -> Named:
        variables = model.layers["built"].variables.items()
        return {".".join(map(str, path)): variable for path, variable in variables}

    def assign(self, variable: Any, values: Array) -> None:
        variable.put(jax.numpy.asarray(np.asarray(values, variable.dtype)))

    def save(self, side: str, path: str, format: str) -> Reply:
        return {"path": self.store(self.models[side].layers["built"].saved(), path, format)}

    def store(self, held: Any, path: str, format: str) -> str:
        if isinstance(held, nnx.State):
            held = nnx.to_pure_dict(held)
        elif not isinstance(held, Mapping) and not (held := built(held).saved()):
            raise ValueError("a Linen module holds no weights; pass (module, variables)")
        with open(f"{path}.msgpack", "wb") as file:
            file.write(serialization.to_bytes(held))
        return f"{path}.msgpack"

    @contextmanager
    def borrowed(self, model: Model) -> Iterator[None]:
        """Only NNX's modules hold anything that a run changes."""
        module = model.module
        if not isinstance(module, nnx.Module):
            yield
            return
        state = jax.tree.map(lambda array: array, nnx.state(module))
        settings = [
            (vars(inner), {name: flag for name, flag in vars(inner).items() if type(flag) is bool})
            for _, inner in nnx.iter_modules(module)
        ]
        try:
            yield
        finally:
            nnx.update(module, state)
            for attributes, before in settings:
                attributes.update(before)

    def keep_weights(self, model: Model) -> Any:
        super().keep_weights(model)
        built_model = model.layers["built"]
        if isinstance(built_model, Pretrained):
            built_model.module.params = built_model.saved()
        elif isinstance(given := getattr(built_model, "given", None), dict):
            saved = built_model.saved()
            given.update(saved if "params" in given else saved["params"])
        return built_model.saved()

    def configured(self, layer: Any) -> Any:
        return layer.module

    def held_by(self, variable: Any) -> Any:
        return variable.get()

    def set_mode(self, model: Model) -> None:
        model.layers["built"].set_mode(model.is_training)

    def gradients(self, model: Model, arguments: Any, loss_of: LossOf) -> tuple[Any, Gradients]:
        built_model: Built = model.layers["built"]
        loss, gradients = built_model.gradients(arguments, loss_of)
        return loss, {id(built_model.variables[path]): own for path, own in gradients.items()}

    def optimizer_from(self, make: Callable[[Any], Any], model: Model) -> Any:
        """The user's function gives one of optax's transformations, which keeps no state."""
        return SimpleNamespace(rule=make(model.layers["built"].module), state=None)

    def step(self, model: Model, optimizer: Any, gradients: Gradients) -> None:
        held = model.layers["built"].variables.items()
        trained = {path: variable for path, variable in held if variable.trainable}
        params = traverse_util.unflatten_dict({path: v.get() for path, v in trained.items()})
        tree = traverse_util.unflatten_dict({path: gradients[id(v)] for path, v in trained.items()})
        state = optimizer.rule.init(params) if optimizer.state is None else optimizer.state
        updates, optimizer.state = optimizer.rule.update(tree, state, params)
        for path, update in traverse_util.flatten_dict(updates).items():
            trained[path].put(trained[path].get() + update)

    @contextmanager
    def replacing_dropouts(self, model: Model, watcher: DropoutWatcher) -> Iterator[None]:
        def bernoulli(key: Any, kept: float, shape: tuple[int, ...]) -> Any:
            """Flax's attention divides this mask by `kept`."""
            watcher.note_rate("attention", 1 - kept)
            return jax.numpy.full(shape, kept)

        with ExitStack() as stack:
            for name in ("flax.linen.attention", "flax.nnx.nn.attention"):
                random = SimpleNamespace(**{**vars(jax.random), "bernoulli": bernoulli})
                stack.enter_context(patch.object(importlib.import_module(name), "random", random))
            stack.enter_context(model.layers["built"].replacing_random_modules(watcher))
            yield

    def tensor(self, values: Array, model: Model) -> Any:
        return jax.numpy.asarray(values, model.dtype if values.dtype.kind == "f" else None)

    def hook(self, layer: Any, record: Record) -> Callable[[], object]:
        return self.hook_before_activation(layer, record)

    def call(self, model: Model, arguments: list[Any], keywords: Named) -> Any:
        if "lines" in model.spec:  # it has its own weights
            return model.module(*arguments, **keywords)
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


def _has_a_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _without_values(node: Any) -> Any:
    """NNX saves each array below a key of its own, which weightferry's names leave off."""
    if not isinstance(node, dict):
        return node
    return node["value"] if _is_variable(node) else {k: _without_values(v) for k, v in node.items()}


def _is_variable(node: dict[str, Any]) -> bool:
    return list(node) == ["value"] and not isinstance(node["value"], dict)


RUNNER = Jax
