"""Runs under the interpreter that has TensorFlow; `child/base.py` says what each method does."""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import inspect
import os
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch
from weakref import WeakValueDictionary

import numpy as np

from ..child.arrays import StoredArrays
from ..child.base import IS_FOR_A_GPU, Arguments, Array, Framework, Model, Named, Record, listed
from ..child.folders import Opened
from ..child.messages import IS_ALONE, ModelSpec, Reply
from ..child.trainable import Gradients, LossOf
from . import packaging
from .loading import (
    HEAD_FILE,
    TASK,
    at_attributes,
    at_object_path,
    load_by_position,
    variables_by_attributes,
    without_escapes,
)

if IS_ALONE:  # TensorFlow reads these as it is imported
    os.environ.update(USE_TORCH="0", KERAS_BACKEND="tensorflow")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
tf = importlib.import_module("tensorflow")

# The usual name of each input, and its value where the batch lacks it.
_INPUTS = {
    "padding_mask": ("attention_mask", 1),
    "encoder_padding_mask": ("attention_mask", 1),
    "decoder_padding_mask": ("decoder_attention_mask", 1),
    "decoder_token_ids": ("decoder_input_ids", None),
    "encoder_features": ("input_features", None),
    "images": ("pixel_values", None),
    "segment_ids": ("token_type_ids", 0),
}


def _uncounted(name: str) -> str:
    """Without what differs between Keras's versions, and its counts of inner layers."""
    inner = r"((?:forward|backward)_[a-z_]+?|_cell)_\d+(?=/)"
    return re.sub(inner, r"\1", name).replace("/depthwise_kernel", "/kernel")


def _is_cell(levels: list[str]) -> bool:
    """Such a tail fits any recurrent layer, so it identifies none."""
    return levels[0].startswith(("forward_", "backward_")) or levels[0].endswith("_cell")


def _activation(layer: Any) -> Any:
    """The function that a layer applies last. A recurrent layer's belongs to its cell."""
    return None if hasattr(layer, "cell") else vars(layer).get("activation")


def _weights(layer: Any) -> list[Any]:
    """Keras 2 refuses to list those of an inner model that was never called."""
    try:
        return list(layer.weights)
    except ValueError:
        return []


def _is_by_attributes(model: Model) -> bool:
    return model.spec.get("convention") == "keras_subclass"


def _in_files_order(layer: Any) -> list[Any]:
    return [*layer.trainable_weights, *layer.non_trainable_weights]


def _flattened(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}/")
        else:
            yield f"{prefix}{name}".removesuffix(":0"), tf.convert_to_tensor(value)


class TensorFlow(Framework):
    """Keras 2 (tf_keras) and Keras 3 models, run eagerly."""

    forward = "call"
    packages = ("tensorflow", "keras", "tf_keras", "optree")
    dtypes = ("float32", "bfloat16", "float16")

    def __init__(self) -> None:
        super().__init__()
        self._place, self._is_training = "/CPU:0", False
        # A Normalization layer computes with copies of its variables, which go stale.
        self._normalizations: WeakValueDictionary[int, Any] = WeakValueDictionary()
        if not IS_ALONE:
            return
        gpus = tf.config.list_physical_devices("GPU") if IS_FOR_A_GPU else []
        tf.config.set_visible_devices(gpus, "GPU")
        for gpu in gpus:
            tf.config.experimental.set_memory_growth(gpu, True)  # or it takes the whole GPU
        tf.config.experimental.enable_tensor_float_32_execution(False)
        tf.random.set_seed(0)
        tf.config.experimental.enable_op_determinism()

    def hello(self) -> Reply:
        reply = {"version": tf.__version__, "cuda": bool(tf.config.list_physical_devices("GPU"))}
        # The CPU's wheel also says that it is built with CUDA.
        is_for_cpu = any(importlib.metadata.distributions(name="tensorflow-cpu"))
        if tf.test.is_built_with_cuda() and not is_for_cpu and not reply["cuda"]:
            reply["cuda_problem"] = "its build is for CUDA, but finds no GPU or no CUDA libraries"
        return reply

    @contextmanager
    def making(self, dtype: str) -> Iterator[None]:
        names = filter(importlib.util.find_spec, ("keras", "tf_keras") * (dtype != "float32"))
        policies = [importlib.import_module(name).mixed_precision for name in names]
        try:
            for policy in policies:
                policy.set_global_policy(dtype)
            yield
        finally:
            for policy in policies:
                policy.set_global_policy("float32")

    def is_tensor(self, value: Any) -> bool:
        return bool(tf.is_tensor(value))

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
        arrays, start = {}, f"{TASK}/" if os.path.basename(path) == HEAD_FILE else ""

        def visit(name: str, item: Any) -> None:
            if isinstance(item, h5py.Dataset):
                array = np.asarray(item)
                arrays[start + name] = (
                    array.view(tf.bfloat16.as_numpy_dtype) if array.dtype == "V2" else array
                )

        with ExitStack() as stack:
            stored: Any = path
            if path.endswith(".keras") and zipfile.is_zipfile(path):
                archive = stack.enter_context(zipfile.ZipFile(path))
                stored = stack.enter_context(archive.open("model.weights.h5"))
            stack.enter_context(h5py.File(stored, "r")).visititems(visit)
        return arrays

    def bits(self, value: Any) -> tuple[str, Array] | None:
        if not tf.is_tensor(value):
            return None
        array = np.asarray(value)
        return array.dtype.name, array

    def use_device(self, device: str) -> None:
        self._place = "/GPU:0" if device == "cuda" else "/CPU:0"

    def build(self, side: str, spec: ModelSpec, device: str, dtype: str) -> Reply:
        self.use_device(device)
        with tf.device(self._place):
            reply = super().build(side, spec, device, dtype)
        # transformers' models take images and spectrograms as its torch models do.
        is_like_torch = hasattr(self.models[side].module, "main_input_name")
        is_like_torch |= reply["takes_channels_first"]
        return {**reply, "takes_channels_first": is_like_torch}

    def opened(self, load: Callable[..., Any], folder: str) -> Opened:
        """Keras raises where a preset lacks a variable's value, but passes over a spare one."""
        if not os.path.exists(path := os.path.join(folder, "model.weights.h5")):
            model, missing, unexpected = super().opened(load, folder)
            # transformers also lists the layers that have no weights.
            bare = {layer.name for layer in model.layers if not layer.weights}
            missing, unexpected = (
                [n for n in names if n not in bare] for names in (missing, unexpected)
            )
            return model, missing, unexpected
        model, names = load(), []
        with importlib.import_module("h5py").File(path, "r") as file:
            file.visititems(
                lambda name, item: names.append(name) if hasattr(item, "shape") else None
            )
        holder: Any = getattr(model, "backbone", model)
        spare = len(names) - len(holder.weights)
        return model, [], [f"({spare} of its {len(names)} tensors)"] if spare > 0 else []

    def continued(self, module: Any, inputs: Any, count: int, keywords: Named) -> Any:
        """KerasHub takes its sampler in `compile`, and fills the padding of its input."""
        if not hasattr(module, "from_preset"):
            return super().continued(module, inputs, count, keywords)
        prompt, preprocessor, module.preprocessor = inputs["input_ids"], module.preprocessor, None
        module.compile(sampler="greedy", jit_compile=False)
        if "encoder_token_ids" in module.input:
            if preprocessor is None:
                return np.zeros(0, int)
            texts = {"encoder_text": ["a"], "decoder_text": [""]}
            fed = preprocessor.generate_preprocess(texts, decoder_sequence_length=1 + count)
            fed |= {
                "encoder_token_ids": prompt,
                "encoder_padding_mask": np.ones(prompt.shape, bool),
            }
            fed = {name: np.asarray(values) for name, values in fed.items()}
            return np.asarray(module.generate(fed, stop_token_ids=None)["decoder_token_ids"])[0, 1:]
        tokens = np.pad(prompt, [(0, 0), (0, count)])
        mask = np.arange(tokens.shape[1])[None] < prompt.shape[1]
        result = module.generate({"token_ids": tokens, "padding_mask": mask}, stop_token_ids=None)
        return np.asarray(result["token_ids"])[0, prompt.shape[1] :]

    def prepare(self, model: Model, inputs: dict[str, Array]) -> None:
        with tf.device(self._place), self.making(model.dtype):
            if hasattr(model.module, "build_in_name_scope"):  # transformers' way to name variables
                model.module.build_in_name_scope()
            elif not model.module.built:
                self.call(model, *self.arguments(model, inputs))
        for layer in model.module._flatten_layers():
            if hasattr(layer, "adapt_mean"):
                self._normalizations.update(dict.fromkeys(map(id, layer.weights), layer))

    def state(self, model: Model) -> Named:
        if _is_by_attributes(model):
            return dict(variables_by_attributes(model.module))
        state: Named = {}
        for variable in _weights(model.module):
            name = getattr(variable, "path", variable.name).removesuffix(":0")
            state[name if name not in state else f"{name} (again)"] = variable
        return state

    def variable_for(self, name: str, state: Named) -> Any:
        """A variable's name starts with its models' own, which differ from one run to the next."""
        if name in state:
            return state[name]
        if (dotted := without_escapes(name)) in state:
            return state[dotted]
        for spell in (str, _uncounted):
            levels = spell(name).split("/")
            for start in range(max(1, min(3, len(levels) - 1))):
                tail = "/".join(levels[start:])
                found = [
                    v
                    for variable_name, v in state.items()
                    if f"/{spell(variable_name)}".endswith(f"/{tail}")
                ]
                if len(found) == 1 and not (start and _is_cell(levels[start:])):
                    return found[0]
        return state.get(name.rpartition("/")[2]) if name.count("/") == 1 else None  # in no scope

    def assign(self, variable: Any, values: Array) -> None:
        with tf.device(self._place):
            variable.assign(tf.cast(values, variable.dtype))
            if layer := self._normalizations.get(id(variable)):
                layer.finalize_state()

    def identity(self, variable: Any) -> Any:
        return id(getattr(variable, "_value", variable))  # Keras 3 wraps TensorFlow's variables

    def load_weights(self, model: Model, path: str) -> Reply:
        if path.endswith(".weights.h5"):
            holder = getattr(model.module, model.spec.get("loads_into") or "", model.module)
            with tf.device(self._place):
                reply = load_by_position(model.module, holder, path, model.variables, model.dtype)
            for layer in set(self._normalizations.values()):
                layer.finalize_state()
            unexpected = [n for n in reply["unexpected"] if not listed(n, model.spec["may_skip"])]
            return {**reply, "unexpected": unexpected}
        by_identity = {
            self.identity(variable): name for name, variable in self.state(model).items()
        }
        if model.spec.get("is_own") and model.spec["convention"] == "keras":
            model.spec["exact_names"] = self._by_order(model, StoredArrays(path), by_identity)
        for name in StoredArrays(path):
            key = model.spec.get("stored_names", {}).get(name, name)
            if found := by_identity.get(self.identity(at_object_path(model.module, key))):
                model.spec.setdefault("exact_names", {})[name] = found
        return super().load_weights(model, path)

    def _by_order(self, model: Model, arrays: StoredArrays, names: dict[Any, str]) -> Named:
        """Keras 2 loads a file layer by layer, since each new model counts its layers' names on."""
        held = (v for layer in (*model.module.layers, model.module) for v in _in_files_order(layer))
        variables = {names[self.identity(variable)]: variable for variable in held}
        shapes = [tuple(variable.shape) for variable in variables.values()]
        fits = shapes == list(map(arrays.shape_of, arrays)) and arrays.keys() != variables.keys()
        return dict(zip(arrays, variables)) if fits else {}

    def store(self, held: Any, path: str, format: str) -> str:
        if isinstance(held, Mapping):
            names, tensors = zip(*_flattened(held))
            slices = [""] * len(names)
            prefix = f"{path}.ckpt"
            tf.raw_ops.SaveV2(
                prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=tensors
            )
            return prefix
        is_keras_2 = hasattr(held, "_is_layer") or "tf_keras" in str(type(held).__mro__)
        if format == "tensorflow" and not is_keras_2:
            return str(tf.train.Checkpoint(model=held).write(f"{path}.ckpt"))
        suffix = {"tensorflow": ".ckpt", "keras": ".h5"}.get(format, ".weights.h5")
        if suffix == ".h5" and not is_keras_2:
            raise ValueError("Keras 3 loads weights from a .weights.h5 file; give DST that suffix")
        held.save_weights(path + suffix)
        return path + suffix

    def package(self, **request: Any) -> Reply:
        """Save a library's model with its code; see packaging.py."""
        with tf.device("/CPU:0"):
            return packaging.package(**request)

    def below(self, module: Any) -> Named:
        if hasattr(module, "cell"):  # it is called once for each step, with a part of the input
            return {}
        inner = module._flatten_layers(include_self=False, recursive=False)
        return {str(at): layer for at, layer in enumerate(inner)}

    def held_variables(self, module: Any) -> Named:
        below = {id(held) for layer in self.below(module).values() for held in _weights(layer)}
        variables: Named = {}
        for variable in _weights(module):
            if id(variable) not in below:
                leaf = variable.name.removesuffix(":0").rpartition("/")[2]
                variables[leaf if leaf not in variables else f"{leaf} {len(variables)}"] = variable
        return variables

    def layer_name(self, path: str, variables: list[str]) -> str:
        shared = posixpath.commonpath(variables)
        return re.sub(r"/vars(/\d+)?$|/\.ATTRIBUTES/VARIABLE_VALUE$", "", shared)

    def fused_steps(self, module: Any) -> list[str]:
        name = getattr(_activation(module), "__name__", "linear")
        return [] if name == "linear" else [name]

    def results(self, layer: Any, call: Callable[[], Any]) -> list[Any]:
        """Other frameworks keep a layer's activation apart."""
        activation, entering = _activation(layer), []
        if not self.fused_steps(layer):
            return [call()]

        def activate(values: Any) -> Any:
            entering.append(values)
            return activation(values)

        with patch.dict(vars(layer), activation=activate):
            result = call()
        return [*entering[-1:], result]

    @contextmanager
    def watching_reads(self, modules: list[Any], on_read: Callable[[Any], None]) -> Iterator[None]:
        """Every read takes the variable's handle, also one that an operation makes in C++."""
        operations = importlib.import_module("tensorflow.python.ops.resource_variable_ops")

        def get(variable: Any) -> Any:
            if tf.executing_eagerly():
                on_read(variable)
            return vars(variable)["_handle"]

        handle = property(get, lambda variable, value: vars(variable).update(_handle=value))
        with patch.object(operations.BaseResourceVariable, "_handle", handle, create=True):
            yield

    @contextmanager
    def in_training(self, root: Any, modules: list[Any]) -> Iterator[None]:
        """Keras hands the mode down from call to call, so every other layer is told to evaluate."""

        def evaluating(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
            return call(
                *arguments, **keywords | dict.fromkeys(keywords.keys() & {"training"}, False)
            )

        with ExitStack() as stack:
            stack.enter_context(patch.object(self, "_is_training", True))
            for layer in root._flatten_layers():
                if not any(layer is module for module in modules):
                    stack.enter_context(
                        patch.dict(vars(layer), call=partial(evaluating, layer.call))
                    )
            yield

    def tensor(self, values: Array, model: Model) -> Any:
        with tf.device(self._place):
            tensor = tf.identity(values.astype("i4") if values.dtype == "i8" else values)
            is_narrowed = values.dtype.kind == "f" and model.dtype != "float32"
            return tf.cast(tensor, model.dtype) if is_narrowed else tensor

    def layer(self, model: Model, name: str) -> Any:
        """The innermost layer that holds the module's variables, and no others."""
        if _is_by_attributes(model):
            return at_attributes(model.module, name)
        wanted = {
            id(v)
            for variable_name, v in model.variables.items()
            if variable_name == name or variable_name.startswith(f"{name}/")
        }
        if not model.layers:
            for layer in model.module._flatten_layers():
                if not type(layer).__name__.endswith("Cell"):  # a cell is called once for each step
                    model.layers[frozenset(map(id, layer.weights))] = layer
        return model.layers.get(frozenset(wanted)) if wanted else None

    def hook(self, layer: Any, record: Record) -> Callable[[], object]:
        return self.hook_before_activation(layer, record)

    def arguments(self, model: Model, inputs: dict[str, Array]) -> Arguments:
        if model.form:
            return super().arguments(model, inputs)
        named = getattr(model.module, "_inputs_struct", None)
        if isinstance(named, dict) and named.keys() != inputs.keys():
            return [{name: self._input_for(name, inputs, model) for name in named}], {}
        if len(inputs) == 1 and hasattr(named, "shape"):  # its only input is in no dict
            return [self.tensor(next(iter(inputs.values())), model)], {}
        arguments, keywords = super().arguments(model, inputs)
        if not arguments:  # Keras wants its first argument by position
            first = next(iter(inspect.signature(model.module.call).parameters))
            arguments = [keywords.pop(first)] if first in keywords else []
        elif len(arguments) > 1 and len(getattr(model.module, "inputs", None) or ()) > 1:
            arguments = [arguments]
        return arguments, keywords

    def _input_for(self, name: str, inputs: dict[str, Array], model: Model) -> Any:
        """KerasHub's models take a dict under names of their own, and want every entry."""
        tokens = next(iter(inputs.values()))
        if name.startswith("decoder"):
            tokens = inputs.get("decoder_input_ids", tokens)
        if name == "mask_positions":  # those at which a masked language model is asked
            return self.tensor(np.indices(tokens.shape)[1], model)
        other, default = _INPUTS.get(name, (name, None))
        usual = tokens if default is None else np.full_like(tokens, default)
        return self.tensor(inputs.get(name, inputs.get(other, usual)), model)

    def call(self, model: Model, arguments: list[Any], keywords: Named) -> Any:
        with tf.device(self._place):
            is_training = self._is_training or model.is_training
            return model.module(*arguments, **{**keywords, "training": is_training})

    def set_mode(self, model: Model) -> None:
        """Each call says it."""

    def total(self, tensor: Any) -> Any:
        return tf.reduce_sum(tensor)

    def held_by(self, variable: Any) -> Any:
        return tf.convert_to_tensor(variable)

    def dropout_holders(self) -> list[Any]:
        return [tf.nn, importlib.import_module("keras").random]

    def gradients(self, model: Model, arguments: Any, loss_of: LossOf) -> tuple[Any, Gradients]:
        with tf.device(self._place):
            with tf.GradientTape() as tape:
                loss = loss_of(self.call(model, *arguments))
            trained = model.module.trainable_weights
            found = tape.gradient(loss, trained)
            dense = [None if gradient is None else self.held_by(gradient) for gradient in found]
        return loss, dict(zip(map(self.identity, trained), dense))

    def step(self, model: Model, optimizer: Any, gradients: Gradients) -> None:
        pairs = [(gradients[self.identity(v)], v) for v in model.module.trainable_weights]
        with tf.device(self._place):
            optimizer.apply_gradients([pair for pair in pairs if pair[0] is not None])

    def overwrite(self, tensor: Any, values: Array) -> None:
        """`numpy()` would give a copy."""
        if hasattr(tensor, "_numpy"):
            super().overwrite(tensor._numpy(), values)

    def module_classes(self, spec: ModelSpec) -> list[Any]:
        is_keras_2 = spec["convention"] == "keras" and importlib.util.find_spec("tf_keras")
        return [importlib.import_module("tf_keras" if is_keras_2 else "keras").layers.Layer]

    def device_of(self, model: Model, output: Any) -> str:
        kind, _, number = getattr(output, "device", "").rpartition("device:")[2].partition(":")
        return f"cuda:{number}" if kind == "GPU" else "cpu"


RUNNER = TensorFlow
