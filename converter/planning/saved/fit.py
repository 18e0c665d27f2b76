"""What a saved plan remembers of the files that it was made for, and whether others fit that."""

import json
from collections.abc import Mapping

from ...checkpoint.views.quantised import stated_method
from ...checkpoint.weights import Weights
from ...common.records import Config, Json
from ...formats.checkpoint import Checkpoint
from ...registry import conventions
from ...registry.model_options import is_harmless
from ...tensors import boxes
from ...tensors.tensor import Tensor
from ...tensors.values import Value
from ..plan import Equality, Plan


def described(weights: Weights) -> Json:
    """Return a file's convention and its tensors' types, on which a plan depends."""
    checkpoint = weights.checkpoint
    tensors = {name: _type_of(tensor) for name, tensor in weights.selection.tensors.items()}
    return {"convention": _convention_of(checkpoint), "tensors": tensors}


def _type_of(tensor: Tensor) -> str:
    return f"{tensor.dtype} {boxes.show(tensor.shape)}"


def _convention_of(checkpoint: Checkpoint) -> str:
    return checkpoint.convention or checkpoint.usual_convention or conventions.reference()


def misfits(weights: Weights, saved: Json) -> list[str]:
    """Return each difference between a file and the one that was `described`."""
    now, then = described(weights)["tensors"], saved["tensors"]
    found = [f"'{name}' is missing" for name in then if name not in now]
    found += [f"'{name}' is not in the plan" for name in now if name not in then]
    for name, tensor_type in now.items():
        if then.get(name, tensor_type) != tensor_type:
            found.append(f"'{name}' is {tensor_type}, but the plan has {then[name]}")
    # Square matrices have the same shape in every framework, and need not lie the same way round.
    convention = _convention_of(weights.checkpoint)
    if not conventions.alike(convention, saved["convention"]):
        found.append(
            f"it is stored as {convention} does, but the plan is for {saved['convention']}"
        )
    return found


def telling_settings(config: Config) -> Json:
    """Return the entries of a config that may change what the model computes."""
    settings = {k: v for k, v in config.items() if k == "model_type" or not is_harmless(k, v)}
    if method := stated_method(config):
        settings["quantisation"] = method
    return settings


def config_misfits(config: Config, saved: Config) -> list[str]:
    """Return each difference between a config and its saved `telling_settings`."""
    now = telling_settings(config)
    return [
        f"its config has {key} = {json.dumps(now.get(key)):.60}, but the plan has "
        f"{json.dumps(saved.get(key)):.60}"
        for key in {**saved, **now}
        if json.dumps(now.get(key), sort_keys=True) != json.dumps(saved.get(key), sort_keys=True)
    ]


def ties_relied_on(plan: Plan, tensors: Mapping[str, Tensor]) -> list[Equality]:
    """Return the pairs that the plan took for one tensor, which another source may untie."""
    used = {name for value in plan.outputs.values() for name in value.sources}
    kept = {tensor.identity: name for name, tensor in tensors.items() if name in used}
    pairs = list(plan.taken_as_tied)
    for name in plan.losses.dropped:
        is_a_choice = name in plan.losses.by_user or name in used or name not in tensors
        if not is_a_choice and (original := kept.get(tensors[name].identity)):
            first, second = (
                Value.stored(tensor_name, tensors[tensor_name]) for tensor_name in (original, name)
            )
            pairs.append(Equality(first, second))
    return pairs
