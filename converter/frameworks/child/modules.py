"""For frameworks whose models are modules with `state_dict`, `to` and forward hooks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from .base import Array, Framework, Model, Named, Record
from .messages import ModelSpec, Reply


class ModuleFramework(Framework):
    """A runner sets `library`, and adds how its files are read."""

    library: Any
    dtypes = ("float32", "bfloat16", "float16")

    def hello(self) -> Reply:
        return {
            "version": str(self.library.__version__),
            "cuda": bool(self.library.cuda.is_available()),
        }

    def release(self) -> bool:
        self.library.cuda.empty_cache()
        return True

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, self.library.Tensor)

    def prepare(self, model: Model, inputs: dict[str, Array]) -> None:
        if model.dtype == "float32":
            model.module.float()
        else:  # what a model does not save, such as its rotary frequencies, keeps its precision
            for variable in self.state(model).values():
                if variable.is_floating_point():
                    variable.data = variable.data.to(getattr(self.library, model.dtype))
        self.move(model)
        model.module.eval()

    def move(self, model: Model) -> None:
        """`to` takes parameters and buffers along, but no tensor that is a plain attribute."""
        model.module.to(model.device)
        for module in self.modules(model.module):
            attributes = vars(module)
            for name in [name for name, value in attributes.items() if self.is_tensor(value)]:
                attributes[name] = attributes[name].to(model.device)

    def assign(self, variable: Any, values: Array) -> None:
        with self.library.no_grad():
            variable.copy_(self.library.tensor(values).to(variable.dtype).to(variable.device))

    def state(self, model: Model) -> Named:
        state = model.module.state_dict(keep_vars=True)
        return {
            name: value for name, value in state.items() if isinstance(value, self.library.Tensor)
        }

    def store(self, held: Any, path: str, format: str) -> str:
        self.library.save(held.state_dict() if hasattr(held, "state_dict") else held, path)
        return path

    def module_classes(self, spec: ModelSpec) -> list[Any]:
        return [self.library.nn.Module]

    def overwrite(self, tensor: Any, values: Array) -> None:
        with suppress(RuntimeError):  # its values may overlap, as after `expand`
            self.assign(tensor, values)

    @contextmanager
    def borrowed(self, model: Model) -> Iterator[None]:
        """The model works on copies meanwhile, so its dtypes and its device may change too."""
        modules = self.modules(model.module)
        holders = [holder for module in modules for holder in (vars(module), module._buffers)]
        held = [(holder, dict(holder)) for holder in holders]
        tensors = [
            (t, t.data, t.grad) for t in (*model.module.parameters(), *model.module.buffers())
        ]
        try:
            for tensor, data, _ in tensors:
                tensor.grad, tensor.data = None, data.clone()
            yield
        finally:
            for holder, before in held:
                holder.update(before)
            for tensor, data, gradient in tensors:
                tensor.grad, tensor.data = None, data
                tensor.grad = gradient

    def tensor(self, values: Array, model: Model) -> Any:
        tensor = self.library.tensor(np.ascontiguousarray(values)).to(model.device)
        is_narrowed = values.dtype.kind == "f" and model.dtype != "float32"
        return tensor.to(getattr(self.library, model.dtype)) if is_narrowed else tensor

    def hook(self, layer: Any, record: Record) -> Callable[[], object]:
        key = object()
        layer._forward_hooks[key] = lambda _, inputs, output: record(inputs, output)
        return lambda: layer._forward_hooks.pop(key)

    def call(self, model: Model, arguments: list[Any], keywords: Named) -> Any:
        with self.library.no_grad():
            return model.module(*arguments, **keywords)

    def device_of(self, model: Model, output: Any) -> str:
        return "cpu" if output is None else str(output.device).replace("cpu:0", "cpu")
