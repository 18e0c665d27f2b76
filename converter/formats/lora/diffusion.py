"""The LoRA files of diffusers and of kohya's scripts, which have no config beside them.

One file may change several models of a pipeline. A layer's alpha is a tensor, or is recorded in
the file's header, or else is its rank.
"""

import re
from collections.abc import Mapping

from ...common.errors import SourceError
from ...common.json_data import typed
from ...common.records import Config
from ...tensors.tensor import Tensor
from . import peft
from .adapter import Adapter, unimplemented

CONVENTION = "torch"
IS_FOR_PIPELINES = True
_COMPONENT = re.compile(
    r"(?P<dotted>unet|transformer(?:_2)?|diffusion_model|text_encoder(?:_\d)?)\."
    r"|lora_(?P<flat>unet|transformer|te\d?)_|"
)
_OF_KOHYA = {
    "te": "text_encoder",
    "te1": "text_encoder",
    "te2": "text_encoder_2",
    "te3": "text_encoder_3",
}
_PART = re.compile(
    r"(?P<layer>.+?)(?:[._]lora(?:_linear_layer)?[._](?P<matrix>A|B|down|up)\.(?P<leaf>weight|bias)"
    r"|\.(?:lora_)?(?P<other>alpha|magnitude_vector)(?:\.weight)?)"
)
_AS_IN_PEFT = {"down": "A", "up": "B"}


def read(tensors: Mapping[str, Tensor], config: Config, label: str, has_base: bool) -> Adapter:
    """`config` is what the header records, with each key below its component's name."""
    layers: dict[tuple[str, str], dict[str, Tensor]] = {}
    for name, tensor in tensors.items():
        start = _COMPONENT.match(name)
        if start is None or not (found := _PART.fullmatch(name, start.end())):
            raise unimplemented(label, "a tensor", name)
        component = start["dotted"] or _OF_KOHYA.get(start["flat"], start["flat"]) or ""
        part = "bias" if found["leaf"] == "bias" else found["matrix"] or found["other"]
        parts = layers.setdefault((component, _layer(found["layer"])), {})
        parts[_AS_IN_PEFT.get(part, part)] = tensor
    options = {name: _options(config, name, label) for name in {name for name, _ in layers}}
    updates = []
    for (component, layer), parts in layers.items():
        if (alpha := options[component].lora_alpha) is None:
            alpha = _alpha(layer, parts, label)
        update = peft.update_of(layer, parts, options[component], alpha, label)
        updates.append(update._replace(component=component, is_turned=False))
    return Adapter(updates, {})


def _layer(name: str) -> str:
    """Before it used PEFT, diffusers kept the matrices in an attention's processor."""
    name = re.sub(r"([._]lora(\.down\.weight)?)$", "", name).replace(".processor.", ".")
    if ".self_attn." in name:
        return re.sub(r"\.to_(q|k|v|out)$", r".\1_proj", name)
    return re.sub(r"\.to_out$", ".to_out.0", name)


def _options(config: Config, component: str, label: str) -> peft.PeftOptions:
    start = f"{component}." if component else ""
    component_config = {
        key[len(start) :]: value for key, value in config.items() if key.startswith(start)
    }
    peft.check_options(component_config, label, has_base=False)
    return typed(peft.PeftOptions, component_config, label)


def _alpha(layer: str, parts: Mapping[str, Tensor], label: str) -> float:
    if "alpha" not in parts:
        return parts["A"].shape[0] if "A" in parts and parts["A"].shape else 0
    if parts["alpha"].count != 1:
        raise SourceError(f"{label}: the alpha of '{layer}' is not one number.")
    return float(parts["alpha"].numpy().item())
