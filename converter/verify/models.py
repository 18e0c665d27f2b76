"""One side of a forward check: a model built in its framework, strictly loaded, ready to run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ..core import dtypes, tree
from ..core.computed import cast
from ..core.errors import UsageError
from ..core.lazy import Array, np
from ..core.names import Rename
from ..core.output import Output
from ..core.tensor import Tensor
from ..engine.streaming import Streamer
from ..formats import keras, safetensors
from ..mapping import conventions, files
from ..mapping.configs import model_config, trial_settings
from ..mapping.layouts import Variant
from ..mapping.plan import Plan
from ..mapping.settings import MissingSetting
from . import processes
from .results import CannotRun, finding

# Both models compute in float32. The rest would have a library fetch or read something.
_LEFT_OUT = re.compile(
    r"^(torch_)?dtype$|^transformers_version$|^quantization_config$"
    r"|implementation|auto_map|name_or_path|^backbone|remote_code|kernels"
)


class Run(NamedTuple):
    """What one batch gave."""

    arrays: Mapping[str, Array]
    calls: list[str]
    outputs: int
    epsilons: dict[str, float | None]
    device: str
    classes: Mapping[str, str] = {}


def check_reference(flag: str, reference: str) -> None:
    place, _, function = reference.rpartition(":")
    if not place or not function.replace(".", "_").isidentifier():
        raise UsageError(f"{flag} {reference}: it names no function.", "Write FILE.py:FUNCTION.")
    if place.endswith(".py") and not os.path.isfile(place):
        raise UsageError(f"{flag}: there is no file {place}.")


def _refuse_code(value: Any, name: str) -> None:
    """A runner imports what a mapping marks so. A config or --set must never pass for that."""
    if (isinstance(value, str) and value.startswith("@")) or (
        isinstance(value, dict) and "call" in value
    ):
        raise UsageError(f"The setting '{name}' names code, which only a mapping file may.")
    for key, item in tree.children(value):
        _refuse_code(item, key)


def _registry_spec(plan: Plan, variant: Variant, carried: dict[str, Any] | None) -> dict[str, Any]:
    document, settings = variant.document, plan.settings
    _refuse_code([settings.given, plan.config, carried], "config")
    if not document.get("writes_config"):  # the library has no config, so it is the source's copy
        carried = None
    with trial_settings(plan, variant):
        config = model_config(plan, variant) if carried is None else dict(carried)
        attributes = settings.filled(document.section("config"))
        for key, value in variant.architecture.document.section("trial_config").items():
            config[key] = value if config.get(key) is None else config[key]
        config = {key: value for key, value in config.items() if not _LEFT_OUT.search(key)}
        settings.measured["config"] = config
        model = variant.worded(document["model"])
        for name in variant.architecture.setting_names:
            if f"{{{name}}}" in model:
                if not re.fullmatch(r"\w+", word := str(settings[name])):
                    raise UsageError(f"The setting '{name}' is '{word}', which names no model.")
                model = model.replace(f"{{{name}}}", word)
        optional = {}
        for key, value in document.section("optional_arguments").items():
            with suppress(MissingSetting):
                optional[key] = settings.filled(value)
        return {
            "model": model,
            "config_class": variant.worded(document.get("config_class", "")),
            "config": config,
            "config_attributes": {key: config[key] for key in attributes if key in config},
            "arguments": settings.filled(document.section("arguments")),
            "optional_arguments": optional,
            "attributes": settings.filled(document.section("attributes")),
            "setup": document.get("setup"),
            "loads_into": document.get("loads_into"),
            "call": document.section("call"),
            "inputs_as_dict": bool(document.get("loads_into"))
            or variant.convention.name == "keras3",
            "transposed": document.get("load_transposed", []),
        }


class Side:
    def __init__(
        self, name: str, plan: Plan, variant: Variant | None, reference: str | None,
        convention: str, weights: Mapping[str, Tensor], config: dict[str, Any] | None = None,
    ) -> None:  # fmt: skip
        self.name, self.weights, self._plan = name, weights, plan
        self.variant = None if reference else variant
        self.convention = variant.convention if variant else conventions.convention(convention)
        self.framework = self.convention.framework
        self.channels_last = self.convention.channels_last
        self._renames: list[Rename] = []
        self.spec: dict[str, Any] = {
            "model": reference,
            "arguments": {},
            "optional_arguments": {},
            "call": {},
            "transposed": [],
            "inputs_as_dict": False,
            "may_lack": ["*num_batches_tracked"],
            "may_skip": [],
            "absent": [],
            "second_names": sorted(plan.second_names),
            "load_names": {},
        }
        if variant and reference:  # buffers that the mapping drops, since a model makes them
            self.spec["may_lack"] += list(variant.document.section("ignore"))
        if self.variant:
            self._from_registry(self.variant, config)
        elif not reference:
            raise CannotRun(
                f"The {name}'s model is not in the registry.",
                "Pass --source-model and --target-model, each as FILE.py:FUNCTION.",
            )

    def _from_registry(self, variant: Variant, config: dict[str, Any] | None) -> None:
        document, plan = variant.document, self._plan
        if files.is_untrusted(variant.layout.document.place):
            raise CannotRun(
                "Only the registry's own layouts are run here, and not an uploaded one."
            )
        if not document.get("model"):
            raise CannotRun(
                f"No library that installs has a model for {variant} ({variant.head}).",
                f"Pass your own with --{self.name}-model FILE.py:FUNCTION.",
            )
        self.spec.update(_registry_spec(plan, variant, config))
        self.framework = document.get("runs_in", self.framework)
        self.channels_last = document.get("channels_last", self.channels_last)
        self._renames = [Rename(old, new) for old, new in document.section("load_names").items()]
        self.spec["may_lack"] += document.get("may_lack", [])
        self.spec["may_skip"] += document.get("may_skip", [])
        # The library's model is built with one prefix, and a file may have another or none.
        own = plan.prefix if self.name == "target" else plan.source_prefix
        own, usual = variant.scoped(own), variant.scoped(variant.prefix)
        if own != usual:
            self._renames.insert(0, Rename(f"{own}*", f"{usual}*"))
        for binding in variant.bindings:
            module = binding.modules[0]
            name = variant.scoped(variant.prefixed(binding, binding.rule.name, usual))
            if module.name in variant.unused:
                self.spec["may_skip"] += [name, own + name.removeprefix(usual)]
            if module.optional and "{" not in name:
                self.spec["absent"] += [name, self.spelled(name, 1 if own != usual else 0)]
        self.spec["load_names"] = (
            {name: self.spelled(name) for name in self.weights} if self._renames else {}
        )

    def spelled(self, name: str, skip: int = 0) -> str:
        for rename in self._renames[skip:]:
            name = rename(name)
        return name

    def build(self, device: str) -> None:
        self.runner = processes.runner(self.framework)
        self._key = f"{self.name} {id(self)}"
        on = "cuda" if device != "cpu" and self.runner.has_cuda else "cpu"
        built = self.runner.ask("build", side=self._key, spec=self.spec, device=on)
        self.model, self.library = built["class"], built["library"]

    def load(self, folder: str, inputs: Mapping[str, Array]) -> list[dict[str, str]]:
        """Findings of the strict load."""
        is_positional = self.convention.name == "keras3"
        name = f"{self.name}.weights.h5" if is_positional else f"{self.name}.safetensors"
        output = Output(folder, name, Streamer(0, None).flush)
        widened = {own: cast(t, dtypes.FLOAT32, own, True) for own, t in self.weights.items()}
        (keras if is_positional else safetensors).write(widened, output)
        output.flush()
        reply = self.runner.ask(
            "fill", side=self._key, weights=f"{folder}/{name}", inputs=self.feed(folder, inputs)
        )
        os.unlink(f"{folder}/{name}")
        model = f"the {self.name}'s {self.model}"
        return [
            *(finding(own, f"{model} needs it, but it is missing") for own in reply["missing"]),
            *(finding(own, f"{model} has no such tensor") for own in reply["unexpected"]),
            *(finding(f"loading {model}", problem) for problem in reply["mismatched"]),
        ]

    def feed(self, folder: str, inputs: Mapping[str, Array]) -> str:
        """Save a batch as this model takes it. Batches hold images with their channels first."""
        document = self.variant.document if self.variant else {}
        spelled = document.get("feeds", {})
        fed: dict[str, Any] = {}
        for name, values in inputs.items():
            if name == "attention_mask" and document.get("mask") == "additive":
                values = (1 - values[:, None, None, :]).astype("f4") * -1e9
            if self.channels_last and is_image(values, self._plan):
                values = np.moveaxis(values, 1, -1)
            if spelled.get(name, name) is not False:
                fed[str(spelled.get(name, name))] = values
        np.savez(path := f"{folder}/{self.name}-inputs.npz", **fed)
        return path

    def run(
        self,
        folder: str,
        inputs: Mapping[str, Array],
        layers: Iterable[str],
        keep_inputs: bool = False,
    ) -> Run:
        result = f"{folder}/{self.name}-result.npz"
        reply = self._ask_run(
            inputs=self.feed(folder, inputs), result=result, keep_inputs=keep_inputs,
            layers={name: self.spelled(name) for name in layers},
        )  # fmt: skip
        outputs = min(
            reply["outputs"], self.variant.document.get("outputs", 99) if self.variant else 99
        )
        with np.load(result) as arrays:
            return Run(
                dict(arrays),
                reply["calls"],
                outputs,
                reply["epsilons"],
                reply["device"],
                reply.get("classes", {}),
            )

    def _ask_run(self, **request: Any) -> dict[str, Any]:
        return self.runner.ask("run", side=self._key, **request)

    def export(self, folder: str, inputs: Mapping[str, Array], path: str) -> None:
        self.runner.ask("export", side=self._key, inputs=self.feed(folder, inputs), path=path)

    def close(self) -> None:
        if hasattr(self, "runner") and self.runner.is_alive:
            size = sum(tensor.nbytes for tensor in self.weights.values())
            self.runner.ask("forget", side=self._key, is_large=size > 10_000_000)


class OnnxSide(Side):
    """An exported graph, run by onnxruntime beside torch. Only its outputs can be seen."""

    def __init__(self, plan: Plan, path: str, source: Side) -> None:
        super().__init__("target", plan, None, path, "torch", {})
        self.variant, self._path = source.variant, os.path.abspath(path)

    def build(self, device: str) -> None:
        self.runner, self._key = processes.runner("torch"), ""
        self._device = "cpu" if device == "cpu" else "cuda"
        self.library = f"onnxruntime {self._ask_run()['version']}"
        self.model = f"the graph under {self.library}"

    def load(self, folder: str, inputs: Mapping[str, Array]) -> list[dict[str, str]]:
        return []

    def _ask_run(self, **request: Any) -> dict[str, Any]:
        return self.runner.ask("run_onnx", path=self._path, device=self._device, **request)


def is_image(values: Array, plan: Plan) -> bool:
    """Whether an input has a channel axis. One of three axes has, only if convolutions read it."""
    if values.dtype.kind != "f" or values.ndim < 3:
        return False
    return values.ndim > 3 or (bool(plan.layers) and "conv" in plan.layers[0].kind)
