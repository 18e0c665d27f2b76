"""Runs under the interpreter that has MindSpore; `child/base.py` says what each method does."""

from __future__ import annotations

import glob
import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

import mindspore
import numpy as np

from ..child.base import Array, Framework, Model, Named, Record, listed
from ..child.building import executed, resolve
from ..child.folders import Opened
from ..child.messages import IS_ALONE, ModelSpec, Reply
from ..child.trainable import Gradients, LossOf


class MindSpore(Framework):
    """On the CPU only: its current wheels have no CUDA build."""

    children = "_cells"
    holders = ("_params",)
    forward = "construct"
    functional = mindspore.ops
    packages = ("mindspore",)

    def __init__(self) -> None:
        super().__init__()
        if IS_ALONE:
            mindspore.set_context(mode=mindspore.PYNATIVE_MODE)
            self._add_cpu_operators()

    def _add_cpu_operators(self) -> None:
        """`mindspore.mint` has these for Ascend only; `mindspore.ops` has them for a CPU."""
        mint, ops = mindspore.mint, mindspore.ops

        def layer_norm(layer: Any, x: Any) -> Any:
            return ops.LayerNorm(-1, -1, layer.eps)(x, layer.weight, layer.bias)[0]

        def padded(x: Any, pad: Any, *more: Any, **named: Any) -> Any:
            return ops.pad(x, pad, *more, **named) if any(pad) else x

        self._stand_in(mint, "arange", ops.arange)
        self._stand_in(mint, "addmm", lambda bias, left, right: bias + ops.matmul(left, right))
        self._stand_in(
            mint.nn.Embedding, "construct", lambda layer, ids: ops.gather(layer.weight, ids, 0)
        )
        self._stand_in(mint.nn.LayerNorm, "construct", layer_norm)
        self._stand_in(mint.nn.functional, "pad", padded)
        self._stand_in(mint.nn.functional, "gelu", ops.gelu)

    def _stand_in(self, holder: Any, name: str, function: Callable[..., Any]) -> None:
        def noted(*arguments: Any, **keywords: Any) -> Any:
            self.stand_ins.add(holder.__name__ if isinstance(holder, type) else name)
            return function(*arguments, **keywords)

        setattr(holder, name, noted)

    def build(self, side: str, spec: ModelSpec, device: str, dtype: str) -> Reply:
        """A library's initialisers lack CPU kernels too, and the weights replace their work."""
        with ExitStack() as stack:
            if "config" in spec:
                for name in ("normal_", "zero_", "fill_"):
                    stack.enter_context(patch.object(mindspore.Tensor, name, lambda x, *_, **__: x))
            return super().build(side, spec, device, dtype)

    def hello(self) -> Reply:
        return {"version": mindspore.__version__, "cuda": False}

    def read(self, path: str, format: str) -> Any:
        return mindspore.load_checkpoint(path)

    def bits(self, value: Any) -> tuple[str, Array] | None:
        if not isinstance(value, mindspore.Tensor):
            return None
        if value.dtype == mindspore.bfloat16:
            return "bfloat16", np.frombuffer(value.get_bytes(), "u2").reshape(value.shape)
        array = value.asnumpy()
        return array.dtype.name, array

    def prepare(self, model: Model, inputs: dict[str, Array]) -> None:
        model.module.init_parameters_data()  # some have no values until a file is loaded
        model.module.set_train(False)

    def state(self, model: Model) -> Named:
        """By path in the model; a tied parameter has several."""
        return {
            f"{path}.{name}".lstrip("."): parameter
            for path, cell in model.module.cells_and_names()
            for name, parameter in cell._params.items()
            if parameter is not None
        }

    def variable_for(self, name: str, state: Named) -> Any:
        # load_param_into_net goes by a parameter's own name, which is usually its path.
        return (
            state[name]
            if name in state
            else next((p for p in state.values() if p.name == name), None)
        )

    def load_weights(self, model: Model, path: str) -> Reply:
        if not model.spec.get("converts_on_load"):
            return super().load_weights(model, path)
        with tempfile.TemporaryDirectory() as folder:  # mindone renames and ties as it loads
            model.module.config.save_pretrained(folder)
            os.symlink(path, os.path.join(folder, "model.safetensors"))
            load = partial(type(model.module).from_pretrained, folder)
            model.module, missing, unexpected = self.opened(load, folder)
        executed(model.spec["finish"], model=model.module)
        return {
            "missing": [name for name in missing if not listed(name, model.spec["may_lack"])],
            "unexpected": [name for name in unexpected if not listed(name, model.spec["may_skip"])],
            "mismatched": [],
        }

    def opened(self, load: Callable[..., Any], folder: str) -> Opened:
        """mindone lists tied and renamed tensors as missing, so the values must show what is."""
        module, stored = load(), {}
        read = resolve("mindone.transformers.modeling_utils:load_state_dict")
        for path in glob.glob(os.path.join(glob.escape(folder), "*.safetensors")):
            for name, tensor in read(path).items():
                stored[name] = self._digest(tensor)
        held = {name: self._digest(value) for name, value in module.parameters_and_names()}
        missing = [name for name, digest in held.items() if digest not in stored.values()]
        return module, missing, [name for name in stored if stored[name] not in held.values()]

    def _digest(self, tensor: Any) -> bytes:
        return hashlib.sha256(np.ascontiguousarray(self.values(tensor), "f4").data).digest()

    def assign(self, variable: Any, values: Array) -> None:
        variable.set_data(mindspore.Tensor(values, variable.dtype))

    def store(self, held: Any, path: str, format: str) -> str:
        if isinstance(held, dict):
            held = [{"name": name, "data": mindspore.Tensor(value)} for name, value in held.items()]
        mindspore.save_checkpoint(held, f"{path}.ckpt")
        return f"{path}.ckpt"

    def module_classes(self, spec: ModelSpec) -> list[Any]:
        return [mindspore.nn.Cell]

    def overwrite(self, tensor: Any, values: Array) -> None:
        tensor.assign_value(mindspore.Tensor(values, tensor.dtype))

    def set_mode(self, model: Model) -> None:
        model.module.set_train(model.is_training)

    def dropout_holders(self) -> list[Any]:
        return [mindspore.ops, mindspore.mint.nn.functional]

    def gradients(self, model: Model, arguments: Any, loss_of: LossOf) -> tuple[Any, Gradients]:
        trained = model.module.trainable_params()

        def forward() -> Any:
            return loss_of(model.module(*arguments[0], **arguments[1]))

        loss, gradients = mindspore.value_and_grad(forward, None, trained)()
        return loss, dict(zip(map(id, trained), gradients))

    def step(self, model: Model, optimizer: Any, gradients: Gradients) -> None:
        optimizer(tuple(gradients[id(variable)] for variable in optimizer.parameters))

    def tensor(self, values: Array, model: Model) -> Any:
        return mindspore.Tensor(values)

    def hook(self, layer: Any, record: Record) -> Callable[[], object]:
        handle = layer.register_forward_hook(lambda _, inputs, output: record(inputs, output))
        return lambda: handle.remove()


RUNNER = MindSpore
