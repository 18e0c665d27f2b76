"""Runs under the interpreter that has Paddle; `child/base.py` says what each method does."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

from ..child.messages import IS_ALONE, THREADS, ModelSpec, Reply

if IS_ALONE:  # it would compute on one core, where the other frameworks take all
    os.environ.setdefault("OMP_NUM_THREADS", os.environ.get(THREADS, "1"))

import paddle

from ..child.arrays import are_equal
from ..child.base import Array, Framework, Model, Named, Record
from ..child.folders import Opened
from ..child.trainable import Gradients, LossOf


class Paddle(Framework):
    """In dynamic mode. The device is a global setting, so each request sets it again."""

    children = "_sub_layers"
    functional = paddle.nn.functional
    packages = ("paddle",)
    dtypes = ("float32", "bfloat16", "float16")

    def hello(self) -> Reply:
        is_built = paddle.device.is_compiled_with_cuda()
        has_cuda = is_built and paddle.device.cuda.device_count() > 0
        reply = {"version": paddle.__version__, "cuda": has_cuda}
        if is_built and not has_cuda:
            reply["cuda_problem"] = (
                f"its build is for CUDA {paddle.version.cuda()}, and finds no GPU"
            )
        return reply

    def release(self) -> bool:
        paddle.device.cuda.empty_cache()
        return True

    @contextmanager
    def making(self, dtype: str) -> Iterator[None]:
        before = paddle.get_default_dtype()
        paddle.set_default_dtype(dtype)
        try:
            yield
        finally:
            paddle.set_default_dtype(before)

    def build(self, side: str, spec: ModelSpec, device: str, dtype: str) -> Reply:
        """A name that `ParamAttr` gives a parameter may be used only once in a scope."""
        with ExitStack() as stack:
            if spec.get("is_own"):
                stack.enter_context(paddle.utils.unique_name.guard())
            elif not spec.get("is_library"):  # a named model's first values may serve --reinit
                stack.enter_context(_drawing_little())
            return super().build(side, spec, device, dtype)

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, paddle.Tensor)

    def read(self, path: str, format: str) -> Any:
        self.use_device("cpu")
        return paddle.load(path)

    def bits(self, value: Any) -> tuple[str, Array] | None:
        if not isinstance(value, paddle.Tensor):
            return None
        array = value.numpy()
        return "bfloat16" if value.dtype == paddle.bfloat16 else array.dtype.name, array

    def use_device(self, device: str) -> None:
        if not IS_ALONE:  # the user has chosen one, and has a model there
            return
        paddle.set_device("gpu" if device == "cuda" else "cpu")
        if device == "cuda":
            paddle.set_flags({"FLAGS_cudnn_deterministic": True})
            paddle.base.core.set_cublas_switch(False)  # these two allow TF32
            paddle.base.core.set_cudnn_switch(False)

    def opened(self, load: Callable[..., Any], folder: str) -> Opened:
        """Its libraries only log what did not fit, so the values are compared with the file's."""
        with _drawing_little():
            model, stored = load(), {}
        for name in sorted(os.listdir(folder)):
            if name.startswith("model_state") and name.endswith(".pdparams"):
                state = paddle.load(os.path.join(folder, name), return_numpy=True)
                stored.update({key: np.asarray(values) for key, values in state.items()})
        state, prefix = model.state_dict(), f"{model.base_model_prefix}."
        loaded, unexpected = set(), []
        for name, values in stored.items():
            names = (name, prefix + name, name.removeprefix(prefix))
            variable = next((state[name] for name in names if name in state), None)
            if variable is not None and _holds(variable, values):
                loaded.add(id(variable))
            else:
                unexpected.append(name)
        return (
            model,
            [name for name, variable in state.items() if id(variable) not in loaded],
            unexpected,
        )

    def continued(self, module: Any, inputs: Any, count: int, keywords: Named) -> Any:
        """Its libraries give only the new tokens, and then their scores."""
        return module.generate(**inputs, max_new_tokens=count, **keywords)[0][0]

    def prepare(self, model: Model, inputs: dict[str, Array]) -> None:
        model.module.eval()

    def state(self, model: Model) -> Named:
        return dict(model.module.state_dict())

    def assign(self, variable: Any, values: Array) -> None:
        variable.set_value(_as_held_by(variable, values))

    def store(self, held: Any, path: str, format: str) -> str:
        paddle.save(held.state_dict() if hasattr(held, "state_dict") else held, f"{path}.pdparams")
        return f"{path}.pdparams"

    def module_classes(self, spec: ModelSpec) -> list[Any]:
        return [paddle.nn.Layer]

    def overwrite(self, tensor: Any, values: Array) -> None:
        paddle.assign(paddle.to_tensor(values).astype(tensor.dtype), tensor)

    def clear_gradient(self, variable: Any) -> None:
        variable.clear_gradient(False)

    def gradients(self, model: Model, arguments: Any, loss_of: LossOf) -> tuple[Any, Gradients]:
        with paddle.enable_grad():
            return super().gradients(model, arguments, loss_of)

    @contextmanager
    def borrowed(self, model: Model) -> Iterator[None]:
        """A model of a narrow dtype computes in float32 meanwhile."""
        state = {id(variable): variable for variable in self.state(model).values()}.values()
        narrow = [(v, v.dtype) for v in state if v.dtype in (paddle.bfloat16, paddle.float16)]
        gradients = [(v, v.grad if v.grad is None else v.grad.clone()) for v in state]
        with super().borrowed(model):
            try:
                for variable, _ in narrow:
                    variable.data = variable.detach().astype("float32")
                yield
            finally:
                for variable, dtype in narrow:
                    variable.data = variable.detach().astype(dtype)
                for variable, gradient in gradients:
                    self.clear_gradient(variable)
                    if gradient is not None:
                        variable.grad = gradient

    def zeroed_row(self, module: Any) -> int | None:
        row = getattr(module, "_padding_idx", None)
        return row if isinstance(row, int) else None

    def fused_steps(self, module: Any) -> list[str]:
        name = vars(module).get("_act")
        return [name] if isinstance(name, str) else []

    def results(self, layer: Any, call: Callable[[], Any]) -> list[Any]:
        """The older `BatchNorm` may apply an activation, which other frameworks keep apart."""
        if not self.fused_steps(layer):
            return [call()]
        with patch.dict(vars(layer), _act=None):
            entering = call()
        return [entering, call()]

    def tensor(self, values: Array, model: Model) -> Any:
        tensor = paddle.to_tensor(values)
        is_narrowed = values.dtype.kind == "f" and model.dtype != "float32"
        return tensor.astype(model.dtype) if is_narrowed else tensor

    def hook(self, layer: Any, record: Record) -> Callable[[], object]:
        if self.fused_steps(layer):
            return self.hook_before_activation(layer, record)
        handle = layer.register_forward_post_hook(lambda _, inputs, output: record(inputs, output))
        return lambda: handle.remove()

    def call(self, model: Model, arguments: list[Any], keywords: Named) -> Any:
        with paddle.no_grad(), self.making(model.dtype):  # its libraries make their masks in that
            return model.module(*arguments, **keywords)

    def device_of(self, model: Model, output: Any) -> str:
        on_gpu = output is not None and output.place.is_gpu_place()
        return f"cuda:{output.place.gpu_device_id()}" if on_gpu else "cpu"


def _holds(variable: Any, values: Array) -> bool:
    """Whether it has these values, as far as its dtype can."""
    return are_equal(np.asarray(_as_held_by(variable, values)), variable.numpy())


def _as_held_by(variable: Any, values: Array) -> Any:
    """The values in the variable's dtype: the array itself if it has that, or else a tensor."""
    if variable.dtype == paddle.float32 and values.dtype == "f4":
        return values
    return paddle.to_tensor(values).astype(variable.dtype)


@contextmanager
def _drawing_little() -> Iterator[None]:
    """Meanwhile a large random matrix repeats one row.

    A library draws each weight twice before it loads any, which takes most of its time.
    """

    def one_row(draw: Callable[..., Any], shape: Any, *arguments: Any, **keywords: Any) -> Any:
        is_plain = isinstance(shape, (list, tuple)) and keywords.get("out") is None
        if not (is_plain and len(shape) == 2 and all(type(n) is int and n > 255 for n in shape)):
            return draw(shape, *arguments, **keywords)
        return draw([1, shape[1]], *arguments, **keywords).expand(shape).contiguous()

    with ExitStack() as stack:
        for name in ("uniform", "gaussian", "truncated_gaussian_random") if IS_ALONE else ():
            cheaper = partial(one_row, getattr(paddle._C_ops, name))
            stack.enter_context(patch.object(paddle._C_ops, name, cheaper))
        yield


RUNNER = Paddle
