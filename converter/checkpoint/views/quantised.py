"""Finds quantised layers. Their codes mean nothing without their scales, so none may change."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ...common.errors import MappingError, listed
from ...common.questions import question
from ...registry import words
from ...tensors.operations import CASTS
from ...tensors.tensor import Tensor
from ...tensors.values import Value

_SCALE = re.compile(r"(.*[._])?(scales?|scale_inv|scale_weight|scale_2|zero_point)", re.DOTALL)
_COUNTED_CODES = re.compile(r"(^|/)vars/[01]$")
CONFIG_KEYS = ("quantization_config", "compression_config", "quantization")
_METHOD_KEYS = ("quant_method", "weight_quantize_algo", "quant_type", "quant_algo", "bits",
                "load_in_4bit", "load_in_8bit", "config_groups")  # fmt: skip
_REMEDY = (
    "Pass --dequantize to read it as a plain model. A conversion that changes only the container "
    "(--mapping none, with no --dtype) carries it as it is."
)


class Quantised(NamedTuple):
    """The quantised layers of a model."""

    scheme: str
    layers: dict[str, list[str]]  # each layer's tensors; none, where only the config says so

    def refusal(self, label: str, harm: str) -> MappingError:
        """The error for a conversion that would do this `harm`."""
        answers = ("--dequantize", "--mapping none")
        asked = question("The source", f"it is quantised ({self.scheme})", answers)
        if not self.layers:
            return MappingError(
                f"{label}: its config has a quantization_config ({self.scheme}), and {harm}.",
                f"{_REMEDY} If the weights are plain already, remove that entry from the config.",
            ).asking(asked)
        return MappingError(
            f"{label}: these layers are quantised ({self.scheme}), and {harm}:\n"
            f"{listed(self.layers, 6)}",
            _REMEDY,
        ).asking(asked)

    def among(self, values: Mapping[str, Value]) -> bool:
        """Whether any of it is left for a mapping to work on."""
        left = {source for value in values.values() for source in value.sources}
        return not self.layers or any(
            left.intersection(layer_names) for layer_names in self.layers.values()
        )

    def check(self, outputs: Mapping[str, Value], label: str) -> None:
        """Each layer must arrive whole and unchanged, or not at all."""
        made = {source: (n, v) for n, v in outputs.items() for source in v.sources}
        if not self.layers and any(value.has(CASTS) for value in outputs.values()):
            raise self.refusal(label, "a cast would ignore it")
        for layer, names in self.layers.items():
            kept = [name for name in names if name in made]
            if kept and len(kept) < len(names):
                raise self.refusal(label, f"'{layer}' would lose a part")
            for name in kept:
                output, value = made[name]
                if value.has(CASTS):
                    raise self.refusal(label, "a cast would treat codes and scales as weights")
                if value.history or not output.endswith(name.removeprefix(layer).lstrip(".")):
                    raise self.refusal(label, f"'{name}' would not stay as it is")


def stated_settings(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """PaddleNLP writes a quantization_config for plain models too, with no method in it."""
    for holder in (config, config.get("text_config")):
        for key in CONFIG_KEYS if isinstance(holder, Mapping) else ():
            entry = holder.get(key) if holder else None
            if isinstance(entry, Mapping) and entry:
                has_method = any(entry.get(name) for name in _METHOD_KEYS)
                if has_method or "weight_quantize_algo" not in entry:
                    return entry
    return {}


def stated_method(config: Mapping[str, Any]) -> str:
    """What a config calls its way of quantising; "" for a plain model."""
    settings = stated_settings(config)
    for key in _METHOD_KEYS:
        if said := settings.get(key):
            return f"{said if isinstance(said, str) else key:.40}"
    return "an unknown method" if settings else ""


def _holds_codes(tensor: Tensor) -> bool:
    is_narrow_float = tensor.dtype.name.startswith("float8")
    is_packed = "int" in tensor.dtype.name and tensor.dtype.size < 8
    return len(tensor.shape) > 1 and (is_narrow_float or is_packed)


def _named_schemes(names: Iterable[str]) -> dict[str, str]:
    """The scheme of each layer that holds a tensor which only that scheme has."""
    signs: Mapping[str, str] = words.vocabulary()["quantised"]
    any_sign = re.compile(rf"(?:(.*?)\.)??({'|'.join(signs.values())})", re.DOTALL)
    schemes = {}
    for match in filter(None, map(any_sign.fullmatch, names)):
        layer, leaf = match[1] or "", match[2]
        schemes[layer] = next(name for name, sign in signs.items() if re.fullmatch(sign, leaf))
    return schemes


def find(tensors: Mapping[str, Tensor], config: Mapping[str, Any]) -> Quantised | None:
    """By the tensors' names and dtypes, and by the config. None for a plain model."""
    method, schemes = stated_method(config), {}
    types = {tensor.dtype for tensor in tensors.values()}
    if all(dtype.is_float and dtype.size > 1 for dtype in types):
        return Quantised(method, {}) if method else None
    coded = [name for name, tensor in tensors.items() if _holds_codes(tensor)]
    scaled = {n.rpartition(".")[0] for n in tensors if _SCALE.fullmatch(n)} if coded else set()
    for name in coded:
        layer, _, leaf = name.rpartition(".")
        is_weight = not re.search("mask|ind(ex|ices)|ids|bias", leaf)
        if is_weight and (method or scaled & {layer, name}):
            is_fp8 = tensors[name].dtype.is_float
            schemes[layer] = "FP8 with scales" if is_fp8 else "integers with scales"
    # Where variables are numbered, a layer's codes come first, or after its bias.
    narrow = (name for name in coded if tensors[name].dtype.size == 1)
    counted = (name.rpartition("/")[0] for name in narrow if _COUNTED_CODES.search(name))
    schemes.update((layer, "integers with scales") for layer in counted if f"{layer}/1" in tensors)
    if coded or any(not dtype.is_float for dtype in types):
        schemes.update(_named_schemes(tensors))
    if not schemes:
        return Quantised(method, {}) if method else None
    layers: dict[str, list[str]] = {layer: [] for layer in schemes}
    for name in tensors:
        layer = re.sub(r"(^|\.)(weight|_packed_params)\..*|(^|\.)[^.]*$", "", name, count=1)
        layers.get(name.rpartition("/")[0] if "vars/" in name else layer, []).append(name)
    return Quantised(method or ", ".join(dict.fromkeys(schemes.values())), layers)
