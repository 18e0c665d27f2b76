"""PaddleNLP's LoRA: `lora_A` and `lora_B` beside a layer's weight, stored as that is."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...common.json_data import typed
from ...common.records import Config
from ...tensors import views
from ...tensors.tensor import Tensor
from .adapter import Adapter, Update, half_missing, rank_of, refuse_options, scale_of, unimplemented

CONVENTION = "paddle"
IS_FOR_PIPELINES = False
_KNOWN = (
    "r", "lora_alpha", "rslora",  # merging follows these
    "scaling", "target_modules", "trainable_modules", "trainable_bias", "lora_dropout", "dtype",
    "merge_weights", "head_dim", "lora_plus_scale", "base_model_name_or_path", "use_quick_lora",
    "tensor_parallel_degree",
)  # fmt: skip


@dataclass(frozen=True)
class _Options:
    r: int | None = None
    lora_alpha: float | None = None
    rslora: bool | None = False


def read(tensors: Mapping[str, Tensor], config: Config, label: str, has_base: bool) -> Adapter:
    """A whole model names its tensors as an adapter does, so `has_base` changes nothing."""
    refuse_options(config, _KNOWN, label)
    options, updates, shared = typed(_Options, config, label), [], {}
    for name, tensor in tensors.items():
        layer, _, leaf = name.rpartition(".")
        if leaf in ("lora_A", "lora_B"):
            other = "lora_B" if leaf == "lora_A" else "lora_A"
            if f"{layer}.{other}" not in tensors:
                raise half_missing(label, layer, other)
        elif leaf.startswith("lora_"):
            raise unimplemented(label, "a tensor", name)
        else:
            shared[name] = tensor
        if leaf == "lora_A":
            updates.append(_update(layer, tensor, tensors[f"{layer}.lora_B"], options, label))
    return Adapter(updates, shared)


def _update(layer: str, down: Tensor, up: Tensor, options: _Options, label: str) -> Update:
    is_linear = len(down.shape) == len(up.shape) == 2
    if is_linear:
        down, up = views.permute(down, (1, 0)), views.permute(up, (1, 0))
    is_rs = is_linear and bool(options.rslora)  # its convolutions ignore that option
    scale = scale_of(
        layer, rank_of(layer, down, options.r, label), options.lora_alpha, is_rs, label
    )
    return Update(layer, down, up, scale, is_linear)
