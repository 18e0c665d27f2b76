"""A quantised model as a plain one: its weights, and its config without the quantisation."""

import re
from collections import Counter
from collections.abc import Mapping

from ....common.errors import SourceError
from ....common.json_data import json_record
from ....common.records import Config, Json
from ....common.remarks import Code, Remark
from ....common.text import plural
from ....formats.checkpoint import Checkpoint
from ....formats.config_claims import stated_dtype
from ....formats.file_names import QUANTISATION_FILES
from ....registry import words
from ....tensors import views
from ....tensors.dtypes import COMPUTED, FLOAT32, DType, Rounding
from ....tensors.tensor import Encoded, Tensor
from ...weights import Weights
from .. import quantised
from ..replacing import replaced
from . import bitsandbytes, compressed, encoded, gptq, grouped, mxfp4, positional, scaled
from .stored import Plain, StoredModel

_SCHEMES = (encoded, scaled, compressed, gptq, bitsandbytes, mxfp4, grouped, positional)
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)
_OF_ACTIVATIONS = "it quantises activations, which a plain model does not"
_MARKER = "it marks the file as quantised"
_ADDED_BIAS = "the quantiser added these zeros, and the model has no such bias"


def dequantised(source: Weights, dtype: DType | None, allow_overflow: bool) -> Weights:
    """With each quantised or sparse weight as a lazy plain one. A plain model stays as it is."""
    checkpoint, stored = source.checkpoint, source.selection.tensors
    if not is_needed(source):
        checkpoint.remarks.append(Remark(Code.SOURCE, "Nothing in it is quantised or sparse."))
        return source
    rounding = Rounding(
        dtype if dtype in COMPUTED else _own_dtype(stored, checkpoint.config), "", allow_overflow
    )
    model = StoredModel(stored, _settings(checkpoint), checkpoint.label, rounding)
    found = _read(model)
    tensors = _in_place(model, found, checkpoint.config)
    dropped = dict.fromkeys(_activation_scales(tensors, stored), _OF_ACTIVATIONS)
    dropped.update((name, _MARKER) for name in tensors if f".{name}".endswith(".scaled_fp8"))
    dropped.update(dict.fromkeys(_added_biases(tensors, found, checkpoint.config), _ADDED_BIAS))
    tensors = {name: tensor for name, tensor in tensors.items() if name not in dropped}
    for weight in found:
        if own_name := checkpoint.own_names.get(stored[weight.parts[0]]):
            checkpoint.own_names[weight.tensor] = own_name
    _require_plain(model, found, tensors)
    text = f"It is read as a plain model, with {plural(len(found), 'weight')} decoded."
    checkpoint.remarks += [Remark(Code.SOURCE, text), *model.remarks]
    checkpoint.change_files(dict.fromkeys(QUANTISATION_FILES))
    checkpoint.change_config(_without_quantisation(checkpoint.config))
    return replaced(source, tensors, dropped, "--dequantize")


def is_needed(source: Weights) -> bool:
    """Whether anything in the model is quantised or sparse."""
    tensors = source.selection.tensors
    is_encoded = any(isinstance(tensor, Encoded) for tensor in tensors.values())
    return is_encoded or quantised.find(tensors, source.checkpoint.config) is not None


def _own_dtype(tensors: Mapping[str, Tensor], config: Config) -> DType:
    """That of the weights which stayed plain, so that the model has one dtype."""
    counts = Counter(
        tensor.dtype
        for name, tensor in tensors.items()
        if tensor.dtype in COMPUTED and name.endswith(("weight", "bias")) and "scale" not in name
    )
    if (stated := stated_dtype(config)) in COMPUTED and (stated in counts or not counts):
        return stated
    return max(counts, key=counts.__getitem__, default=FLOAT32)


def _settings(checkpoint: Checkpoint) -> Config:
    """The config's entry, over what an older save keeps in a file of its own."""
    settings: Json = {}
    for name in QUANTISATION_FILES:
        if checkpoint.folder and (blob := checkpoint.folder.file(name)):
            settings.update(json_record(Json, blob.read_all(), blob.label))
    return {**settings, **quantised.stated_settings(checkpoint.config)}


def _read(model: StoredModel) -> list[Plain]:
    if model.method and not any(model.method in scheme.METHODS for scheme in _SCHEMES):
        raise model.unread(f"the method '{model.method:.40}'")
    try:
        return [weight for scheme in _SCHEMES for weight in scheme.weights(model)]
    except _MALFORMED as error:
        raise SourceError(
            f"{model.label}: its quantised tensors and their settings make no sense together.",
            "Check the quantization_config of its config.json.",
        ) from error


def _in_place(model: StoredModel, found: list[Plain], config: Config) -> dict[str, Tensor]:
    """Each plain weight stands where the first of its parts stood."""
    by_part = {part: weight for weight in found for part in weight.parts}
    tensors = {}
    for name, tensor in model.tensors.items():
        if (weight := by_part.get(name)) is None:
            tensors[name] = tensor
            continue
        if weight.name in model.tensors and weight.name not in by_part:
            raise model.fault(weight.name, f"is stored both plain and as '{name}'")
        tensors[weight.name] = weight.tensor
        # These libraries turn a layer that computes x @ W into an ordinary linear one.
        is_rebuilt = any(part.endswith(("qweight", "absmax", "SCB")) for part in weight.parts)
        if is_rebuilt and words.is_transposed_linear(weight.name, config):
            tensors[weight.name] = views.permute(weight.tensor, (1, 0))
    return tensors


def _activation_scales(tensors: Mapping[str, Tensor], stored: Mapping[str, Tensor]) -> list[str]:
    pattern = re.compile(words.vocabulary()["activation_scales"])
    names = [name for name in tensors if pattern.search(name)]
    if any(isinstance(tensor, Encoded) for tensor in stored.values()):
        for name in tensors:  # each quantised module says how its output is quantised
            scale = name.removesuffix("zero_point") + "scale"
            if name.endswith("zero_point") and scale in tensors and tensors[name].count == 1:
                names += [scale, name]
    return names


def _added_biases(tensors: Mapping[str, Tensor], found: list[Plain], config: Config) -> list[str]:
    """Return the biases of zeros that AutoGPTQ saves for layers which have none."""
    about, added = words.vocabulary()["optional_biases"], []
    if config.get("model_type") not in about["model_types"]:
        return []
    kept = [layers for layers, key in about["keys"].items() if config.get(key)]
    kept += filter(None, [about["always"].get(config["model_type"])])
    for weight in found:
        bias = weight.name.removesuffix("weight") + "bias"
        is_optional = bias in tensors and not any(re.search(layers, bias) for layers in kept)
        if is_optional and not tensors[bias].numpy().any():
            added.append(bias)
    return added


def _require_plain(model: StoredModel, found: list[Plain], tensors: Mapping[str, Tensor]) -> None:
    """Whatever else a quantised layer holds may change its weight, as a smoothing scale does."""
    if left := quantised.find(tensors, {}):
        raise model.unread(f"the layer '{next(iter(left.layers))}' ({left.scheme})")
    layers = {
        weight.name.removesuffix("weight")
        for weight in found
        if len(weight.parts) > 1 and weight.name.endswith(".weight")
    }
    for name, tensor in tensors.items():
        layer, dot, leaf = name.rpartition(".")
        is_stray = layer + dot in layers and leaf not in ("weight", "bias")
        is_stray = is_stray or (leaf == "scales" and model.method == "awq")
        if is_stray or leaf.endswith(("weight_scale", "_scale_inv")):
            raise model.unread(f"'{name}', which may change a weight")
        is_code = tensor.dtype.size == 1 and leaf == "weight" and len(tensor.shape) > 1
        if is_code and (found or model.stated) and name in model.tensors:
            raise model.fault(name, f"is {tensor.dtype}, but its scales are missing")


def _without_quantisation(config: Config) -> Json:
    plain = {key: value for key, value in config.items() if key not in quantised.CONFIG_KEYS}
    if isinstance(inner := plain.get("text_config"), Mapping):
        plain["text_config"] = _without_quantisation(inner)
    return plain
