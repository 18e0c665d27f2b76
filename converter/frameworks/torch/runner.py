"""Runs under the interpreter that has torch; `child/base.py` says what each method does."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch

from ..child.arrays import StoredArrays, thinned
from ..child.base import Array, Model, Named
from ..child.messages import IS_ALONE, ModelSpec, Reply
from ..child.modules import ModuleFramework
from ..child.trainable import Gradients, LossOf
from .exporting import Exporter
from .marks import Marks, outline_of

_PARAMETRIZED = "parametrizations"


def _on_its_device(model: Model) -> Any:
    """What the model's code makes with no device, as by `arange`, follows the model too."""
    return nullcontext() if model.device == "cpu" else torch.device(model.device)


class Torch(ModuleFramework):
    """It also exports ONNX graphs, and runs them with onnxruntime."""

    library, functional = torch, torch.nn.functional
    packages = ("torch",)

    def __init__(self) -> None:
        super().__init__()
        if IS_ALONE:
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
            torch.backends.cudnn.benchmark = False
            torch.set_deterministic_debug_mode("warn")  # the other switch imports the compiler

    def hello(self) -> Reply:
        reply = super().hello()
        if torch.version.cuda and not reply["cuda"]:
            try:  # `is_available` keeps the cause to itself, such as a driver that is too old
                torch.cuda.init()
            except RuntimeError as error:
                reply["cuda_problem"] = f"its build is for CUDA {torch.version.cuda}: {error}"
        return reply

    @contextmanager
    def making(self, dtype: str) -> Iterator[None]:
        before = torch.get_default_dtype()
        torch.set_default_dtype(getattr(torch, dtype))
        try:
            yield
        finally:
            torch.set_default_dtype(before)

    def call(self, model: Model, arguments: list[Any], keywords: Named) -> Any:
        with _on_its_device(model):
            return super().call(model, arguments, keywords)

    def gradients(self, model: Model, arguments: Any, loss_of: LossOf) -> tuple[Any, Gradients]:
        with _on_its_device(model), torch.enable_grad():
            return super().gradients(model, arguments, loss_of)

    def below(self, module: Any) -> Named:
        return {n: inner for n, inner in super().below(module).items() if n != _PARAMETRIZED}

    def held_variables(self, module: Any) -> Named:
        """The parts that a parametrisation makes a weight of count as the layer's own."""
        parts = module._modules.get(_PARAMETRIZED)
        named = () if parts is None else (*parts.named_parameters(), *parts.named_buffers())
        return {**dict(named), **super().held_variables(module)}

    def norm_axis(self, module: Any) -> int | None:
        parts = module._modules.get(_PARAMETRIZED, {})
        stated = (getattr(norms[0], "dim", None) for norms in parts.values())
        return next(stated, super().norm_axis(module))

    def read(self, path: str, format: str) -> Any:
        if format == "safetensors":
            return importlib.import_module("safetensors.torch").load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)

    def bits(self, value: Any) -> tuple[str, Array] | None:
        if not isinstance(value, torch.Tensor):
            return None
        value = value.to_dense() if value.is_sparse else value
        value, dtype = value.detach().cpu(), str(value.dtype).removeprefix("torch.")
        if dtype.startswith(("bfloat", "float8")):
            value = value.view(torch.int16 if dtype == "bfloat16" else torch.uint8)
        return dtype, value.resolve_conj().resolve_neg().numpy()

    def build(self, side: str, spec: ModelSpec, device: str, dtype: str) -> Reply:
        library, _, name = spec["model"].rpartition(":")
        if library == "timm":  # its models are found by name, and take these of a hub's config
            known = {key: value for key, value in spec["config"].items() if key == "num_classes"}
            arguments = {**known, **spec["shared_arguments"], **spec["arguments"]}
            spec = {**spec, "model": "timm:create_model"}
            spec["arguments"] = {**arguments, "model_name": name}
        reply = super().build(side, spec, device, dtype)
        module = self.models[side].module
        is_untied = spec.get("config", {}).get("tie_word_embeddings") is False
        # transformers 5 builds some models tied whatever the config, and unties them as it loads.
        if (
            is_untied
            and (output := getattr(module, "get_output_embeddings", lambda: None)()) is not None
        ):
            output.weight = torch.nn.Parameter(output.weight.detach().clone())
        return reply

    def load_weights(self, model: Model, path: str) -> Reply:
        if model.spec.get("converts_on_load"):
            return self._load_by_library(model, StoredArrays(path))
        if model.spec.get("is_library") and hasattr(model.module, "from_pretrained"):
            arrays = StoredArrays(path)
            others = arrays.keys() - self.state(model).keys()
            makes_some = getattr(model.module, "_keys_to_ignore_on_save", None)
            if makes_some or any(".experts.0." in name for name in others):
                return self._load_by_library(model, arrays)
            if not self._ask_library_for_names(model, arrays):
                return self._load_by_library(model, arrays)
        return super().load_weights(model, path)

    def _load_by_library(self, model: Model, arrays: StoredArrays) -> Reply:
        """transformers 5 stacks the experts that a file holds apart, and makes tables of sines."""
        dtype, state = getattr(torch, model.dtype), {}
        model.module.to("meta")  # the library makes another, and there may be no room for two
        for name, values in arrays.items():
            tensor = torch.from_numpy(values)
            state[name] = tensor.to(dtype) if tensor.is_floating_point() else tensor
        outlines = {name: outline_of(tensor) for name, tensor in state.items()}
        module, report = type(model.module).from_pretrained(
            None,
            config=model.module.config,
            state_dict=state,
            dtype=dtype,
            experts_implementation="eager",  # the faster ones need rows of certain lengths
            output_loading_info=True,
        )
        model.module = module.eval()
        model.outlines = outlines
        model.variables = {name: own for name, own in self.state(model).items() if name in outlines}
        self.move(model)
        keys = ("missing", "unexpected", "mismatched")
        return {key: sorted(map(str, report[f"{key}_keys"])) for key in keys}

    def _ask_library_for_names(self, model: Model, arrays: StoredArrays) -> bool:
        """transformers renames as it loads. Returns False if it also joins or cuts tensors."""
        names, module = list(arrays), model.module
        if set(names) <= self.state(model).keys():
            return True
        marks = Marks(module, {name: arrays.shape_of(name) for name in names})
        found: dict[str, str] = {}
        for loaded_name, variable in marks.state.items():
            for name in marks.names_in(variable):
                if math.prod(arrays.shape_of(name)) != variable.numel():
                    return False
                found.setdefault(name, loaded_name)
        model.spec["load_names"] = found
        model.spec["may_skip"] = [name for name in names if name not in found]  # another head's
        return True

    @contextmanager
    def watching_reads(self, modules: list[Any], on_read: Callable[[Any], None]) -> Iterator[None]:
        """The fast path of torch's own transformer would go past its layers."""
        was_fast = torch.backends.mha.get_fastpath_enabled()
        torch.backends.mha.set_fastpath_enabled(False)
        try:
            with super().watching_reads(modules, on_read):
                yield
        finally:
            torch.backends.mha.set_fastpath_enabled(was_fast)

    def export(self, side: str, inputs: str, names: list[str], path: str) -> Reply:
        """Write a model as an ONNX graph, and describe its inputs and outputs."""
        return Exporter(self, self.models[side], dict(np.load(inputs)), names).export(path)

    def trace_model(self, side: str, **request: Any) -> Reply:
        """Write down what a model computes, for `codegen`."""
        from .capture.requests import trace_model

        return trace_model(self, self.models[side], **request)

    def run_onnx(
        self,
        path: str,
        device: str,
        inputs: str = "",
        result: str = "",
        thinning: tuple[int, int] = (0, 1),
        **_: Any,
    ) -> Reply:
        """Load a graph, and with `inputs` run it, saving its outputs as `run` does."""
        onnxruntime = importlib.import_module("onnxruntime")
        providers = onnxruntime.get_available_providers()
        on_gpu = device == "cuda" and "CUDAExecutionProvider" in providers
        provider = ("CUDAExecutionProvider", {"use_tf32": 0}) if on_gpu else "CPUExecutionProvider"
        session = onnxruntime.InferenceSession(path, providers=[provider])
        device = "cuda" if "CUDA" in session.get_providers()[0] else "cpu"
        reply = {"version": onnxruntime.__version__, "device": device, "calls": [], "epsilons": {}}
        if not inputs:
            return reply
        fed = dict(np.load(inputs))
        names = [entry.name for entry in session.get_inputs()]
        feed = (
            {name: fed[name] for name in names}
            if set(names) <= set(fed)
            else dict(zip(names, fed.values()))
        )
        outputs = [thinned(output, *thinning) for output in session.run(None, feed)]
        np.savez(result, **{f"output {at}": output for at, output in enumerate(outputs)})
        return {**reply, "outputs": [[at] for at in range(len(outputs))]}

    def prepare(self, model: Model, inputs: dict[str, Array]) -> None:
        if any(map(torch.nn.parameter.is_lazy, model.module.parameters())):
            self.move(model)
            self.call(model, *self.arguments(model, inputs))
        super().prepare(model, inputs)


RUNNER = Torch
