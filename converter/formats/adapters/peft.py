"""PEFT's LoRA: an adapter's own file, or a whole model that was saved with its wrappers on."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...common.errors import SourceError
from ...common.records import Config
from ...tensors.tensor import Tensor
from .adapter import Adapter, Update, half_missing, refuse_options, scale_of, unimplemented

CONVENTION = "torch"
_KNOWN = (
    # Merging follows these.
    "peft_type", "r", "lora_alpha", "rank_pattern", "alpha_pattern", "use_rslora", "use_dora",
    "fan_in_fan_out", "modules_to_save", "init_lora_weights", "lora_bias",
    # The tensors show what these did.
    "target_modules", "exclude_modules", "layers_to_transform", "layers_pattern", "bias",
    # These are about training or loading, or count only beside an option that is refused.
    "task_type", "auto_mapping", "peft_version", "base_model_name_or_path", "revision",
    "inference_mode", "lora_dropout", "megatron_core", "qalora_group_size", "eva_config",
    "runtime_config", "merge_weights",
)  # fmt: skip
_LEAVE_THE_BASE_ALONE = (True, False, None, "gaussian", "eva", "orthogonal")
_PART = re.compile(
    r"(?P<layer>.+)\.lora_(?P<part>A|B|embedding_A|embedding_B|magnitude_vector)"
    r"(?:\.(?!weight$|bias$)(?P<adapter>[^.]+))?(?:\.weight|\.(?P<bias>bias))?"
)
_COPY = re.compile(r"(?P<layer>.+)\.modules_to_save\.(?P<adapter>[^.]+)\.(?P<leaf>.+)")
_WRAPPER = re.compile(r"(?<![^.])(?:base_model\.model|base_layer|original_module)\.")


def read(tensors: Mapping[str, Tensor], config: Config, label: str, has_base: bool) -> Adapter:
    """With `has_base`, the tensors are a whole wrapped model's."""
    _check(config, label, has_base)
    name = _adapter_name(tensors, label)
    layers: dict[str, dict[str, Tensor]] = {}
    shared, copies, unused = {}, {}, {}
    for stored, tensor in tensors.items():
        plain = _WRAPPER.sub("", stored)
        found = _PART.fullmatch(plain) or _COPY.fullmatch(plain)
        if found and found["adapter"] not in (None, name):
            unused[stored] = f"it belongs to the adapter '{found['adapter']}'"
        elif found and found.re is _COPY:
            copies[f"{found['layer']}.{found['leaf']}"] = tensor
        elif found:
            layers.setdefault(found["layer"], {})[found["bias"] or found["part"]] = tensor
        elif re.search(r"(^|\.)(lora_|ia3_|trainable_tokens)", plain):
            raise unimplemented(label, "a tensor", stored)
        elif not has_base and _is_copied(plain, config):
            copies[plain] = tensor
        else:
            shared[plain] = tensor
    updates = [_update(layer, parts, config, label) for layer, parts in layers.items()]
    targets = config.get("target_modules")
    is_partial = config.get("layers_to_transform") is not None or config.get("exclude_modules")
    everywhere = tuple(targets) if isinstance(targets, list) and not is_partial else ()
    return Adapter(updates, shared, copies, unused, bool(config.get("fan_in_fan_out")), everywhere)


def _check(config: Config, label: str, has_base: bool) -> None:
    if config.get("peft_type", "LORA") != "LORA":
        raise unimplemented(label, "peft_type", config["peft_type"])
    # PiSSA and its like change the base as they start. A whole model holds the changed one.
    start = config.get("init_lora_weights")
    if start not in _LEAVE_THE_BASE_ALONE and not has_base:
        raise unimplemented(label, "init_lora_weights", start)
    refuse_options(config, _KNOWN, label)


def _adapter_name(tensors: Mapping[str, Tensor], label: str) -> str | None:
    names = {found["adapter"] for name in tensors if (found := _PART.fullmatch(name))}
    if len(names) > 1 and "default" not in names:
        raise SourceError(
            f"{label}: it holds the adapters {', '.join(sorted(map(str, names)))}.",
            "Save the one that you mean with save_pretrained, and merge that.",
        )
    return "default" if "default" in names else next(iter(names), None)


def _is_copied(name: str, config: Config) -> bool:
    """An adapter's file lists the copies of `modules_to_save` under the plain modules' names."""
    return any(f"{module}." in name for module in config.get("modules_to_save") or ())


def _for_layer(config: Config, key: str, patterns: str, layer: str) -> Any:
    for pattern, value in (config.get(patterns) or {}).items():
        if re.fullmatch(rf"(.*\.)?({pattern})", layer):
            return value
    return config.get(key)


def _update(layer: str, parts: Mapping[str, Tensor], config: Config, label: str) -> Update:
    kind = "embedding_" if {"embedding_A", "embedding_B"} & parts.keys() else ""
    for part in (f"{kind}A", f"{kind}B", *["magnitude_vector"] * bool(config.get("use_dora"))):
        if part not in parts:
            raise half_missing(label, layer, f"lora_{part}")
    down, up = parts[f"{kind}A"], parts[f"{kind}B"]
    stated = (
        _for_layer(config, "r", "rank_pattern", layer),
        _for_layer(config, "lora_alpha", "alpha_pattern", layer),
    )
    scale = scale_of(layer, down, stated, bool(config.get("use_rslora")), label)
    is_turned = True if kind else False if len(down.shape) > 2 else None
    return Update(
        layer, down, up, scale, is_turned, parts.get("magnitude_vector"), parts.get("bias")
    )
