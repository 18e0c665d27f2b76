"""Runs under the interpreter that has TensorFlow; `child/base.py` says what each method does."""

from __future__ import annotations

import importlib
import inspect
import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ..child.base import Arguments, Array, Framework, Model, Named, Record
from ..child.messages import ModelSpec, Reply

# TensorFlow reads these as it is imported.
os.environ.update(USE_TORCH="0", KERAS_BACKEND="tensorflow")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
tf = importlib.import_module("tensorflow")


def _uncounted(name: str) -> str:
    """Without what differs between Keras's versions, and its counts of inner layers."""
    inner = r"((?:forward|backward)_[a-z_]+?|_cell)_\d+(?=/)"
    return re.sub(inner, r"\1", name).replace("/depthwise_kernel", "/kernel")


def _is_cell(levels: list[str]) -> bool:
    """Such a tail fits any recurrent layer, so it identifies none."""
    return levels[0].startswith(("forward_", "backward_")) or levels[0].endswith("_cell")


class TensorFlow(Framework):
    """Keras 2 (tf_keras) and Keras 3 models, run eagerly."""

    def __init__(self) -> None:
        super().__init__()
        self._place = "/CPU:0"
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)  # the other model needs room too
        tf.config.experimental.enable_tensor_float_32_execution(False)
        tf.random.set_seed(0)
        tf.config.experimental.enable_op_determinism()

    def hello(self) -> Reply:
        return {
            "version": tf.__version__,
            "cuda": bool(tf.config.list_physical_devices("GPU")),
        }

    def read(self, path: str, format: str) -> Any:
        if format == "tensorflow":
            reader = tf.train.load_checkpoint(path)
            dtypes = reader.get_variable_to_dtype_map()
            return {
                name: np.asarray(reader.get_tensor(name))
                for name, d in dtypes.items()
                if d.name not in ("string", "variant")
            }
        # Keras loads weights into a model only, and does so with h5py.
        h5py = importlib.import_module("h5py")
        arrays = {}

        def visit(name: str, item: Any) -> None:
            if isinstance(item, h5py.Dataset):
                array = np.asarray(item)
                arrays[name] = (
                    array.view(tf.bfloat16.as_numpy_dtype) if array.dtype == "V2" else array
                )

        with h5py.File(path, "r") as file:
            file.visititems(visit)
        return arrays

    def bits(self, value: Any) -> tuple[str, Array] | None:
        if not tf.is_tensor(value):
            return None
        array = np.asarray(value)
        return array.dtype.name, array

    def use_device(self, device: str) -> None:
        self._place = "/GPU:0" if device == "cuda" else "/CPU:0"

    def build(self, side: str, spec: ModelSpec, device: str) -> Reply:
        self.use_device(device)
        with tf.device(self._place):
            return super().build(side, spec, device)

    def prepare(self, model: Model, inputs: dict[str, Array]) -> None:
        with tf.device(self._place):
            if hasattr(model.module, "build_in_name_scope"):  # transformers' way to name variables
                model.module.build_in_name_scope()
            elif not model.module.built:
                self.call(model, *self.arguments(model, inputs))

    def state(self, model: Model) -> Named:
        state: Named = {}
        for variable in model.module.weights:
            name = getattr(variable, "path", variable.name).removesuffix(":0")
            state[name if name not in state else f"{name} (again)"] = variable
        return state

    def variable_for(self, name: str, state: Named) -> Any:
        """A variable's name starts with its models' own, which differ from one run to the next."""
        for spell in (str, _uncounted):
            levels = spell(name).split("/")
            for start in range(max(1, min(3, len(levels) - 1))):
                tail = "/".join(levels[start:])
                found = [v for own, v in state.items() if f"/{spell(own)}".endswith(f"/{tail}")]
                if len(found) == 1 and not (start and _is_cell(levels[start:])):
                    return found[0]
        return None

    def assign(self, variable: Any, values: Array) -> None:
        variable.assign(tf.cast(values, variable.dtype))

    def load_weights(self, model: Model, path: str) -> Reply:
        if not path.endswith(".weights.h5"):
            return super().load_weights(model, path)
        # Only Keras knows which position is which variable, so it loads, and values find them.
        holder = getattr(model.module, model.spec.get("loads_into") or "", model.module)
        try:
            holder.load_weights(path)
        except ValueError as error:
            return {"missing": [], "unexpected": [], "mismatched": [str(error)[:600]]}
        by_value: dict[bytes, list[Any]] = {}
        for variable in holder.weights:
            by_value.setdefault(np.asarray(variable, "f4").tobytes(), []).append(variable)
        unexpected = []
        for name, values in self.read(path, "keras").items():
            same = by_value.get(values.astype("f4").tobytes(), [])
            if len(same) == 1:
                model.variables[name] = same[0]
            if not same:
                unexpected.append(name)
        return {"missing": [], "unexpected": unexpected, "mismatched": []}

    def tensor(self, values: Array, model: Model) -> Any:
        return tf.constant(values.astype("i4") if values.dtype == "i8" else values)

    def layer(self, model: Model, name: str) -> Any:
        """The innermost layer that holds the module's variables, and no others."""
        wanted = {
            id(v) for own, v in model.variables.items() if own == name or own.startswith(f"{name}/")
        }
        if not model.layers:
            for layer in model.module._flatten_layers():
                if not type(layer).__name__.endswith("Cell"):  # a cell is called once for each step
                    model.layers[frozenset(map(id, layer.weights))] = layer
        return model.layers.get(frozenset(wanted)) if wanted else None

    def hook(self, layer: Any, record: Record) -> Callable[[], object]:
        """Other frameworks keep a layer's activation apart, so record what goes into it."""
        original, activation = layer.call, getattr(layer, "activation", None)
        before_activation = []

        def activate(values: Any) -> Any:
            before_activation.append(values)
            return activation(values)  # type: ignore[misc]

        def call(*arguments: Any, **keywords: Any) -> Any:
            output = original(*arguments, **keywords)
            first_input = arguments[:1] or list(keywords.values())[:1]
            record(first_input, before_activation.pop() if before_activation else output)
            return output

        own = {key: vars(layer)[key] for key in ("call", "activation") if key in vars(layer)}
        vars(layer)["call"] = call
        if activation and not hasattr(layer, "cell"):
            vars(layer)["activation"] = activate

        def restore() -> None:
            for key in ("call", "activation"):
                vars(layer).pop(key, None)
            vars(layer).update(own)

        return restore

    def arguments(self, model: Model, inputs: dict[str, Array]) -> Arguments:
        arguments, keywords = super().arguments(model, inputs)
        if not arguments:  # Keras wants its first argument by position
            first = next(iter(inspect.signature(model.module.call).parameters))
            arguments = [keywords.pop(first)] if first in keywords else []
        elif len(arguments) > 1 and len(getattr(model.module, "inputs", None) or ()) > 1:
            arguments = [arguments]
        return arguments, keywords

    def call(self, model: Model, arguments: list[Any], keywords: Named) -> Any:
        with tf.device(self._place):
            return model.module(*arguments, **keywords, training=False)

    def device_of(self, model: Model, output: Any) -> str:
        kind, _, number = getattr(output, "device", "").rpartition("device:")[2].partition(":")
        return f"cuda:{number}" if kind == "GPU" else "cpu"


RUNNER = TensorFlow
