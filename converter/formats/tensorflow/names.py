"""Tells a TensorFlow checkpoint's training state from its weights, by structure and not by the
optimizer's name."""

import re

from ...common.names import natural
from ...common.remarks import Code, Remark
from ...tensors.blobs import Blob
from ...tensors.tensor import Tensor
from ..checkpoint import Checkpoint, Selection
from ..containers.protobuf import Message

VALUE_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"
_OPTIMIZER = "optimizer state"
_AVERAGE = "ExponentialMovingAverage"
_COUNTER = re.compile(r"(.*/)?(global_step|save_counter|good_steps|(current_)?loss_scale)(_\d+)?")
_OPTIMIZER_SCALAR = re.compile(
    r"(.*/)?(beta_?[12](_power)?|iter(ations?)?|learning_rate|decay|momentum|rho)(_\d+)?"
)
_COUNTED = re.compile(r"(.*/)?(_all_|trainable_|non_trainable_)?variables/\d+")
_FIRST_OF_A_LAYER = ("kernel", "depthwise_kernel", "embeddings", "gamma", "alpha")
_OPTIMIZER_FIELDS = {"iter", "iterations", "_iterations", "_learning_rate"}
_WEIGHT_NAMES = {
    "kernel",
    "bias",
    "biases",
    "weight",
    "weights",
    "w",
    "b",
    "g",
    "gamma",
    "beta",
    "scale",
    "offset",
    "alpha",
    "embeddings",
    "mask",
    "moving_mean",
    "moving_variance",
}


def training_state(tensors: dict[str, Tensor], graph: Blob | None) -> dict[str, str]:
    """Why each tensor that is no weight is none."""
    owned = _optimizer_keys(graph) if graph else set()
    reasons = {}
    for name, tensor in tensors.items():
        plain = name.removesuffix(VALUE_SUFFIX)
        if not tensor.shape and _COUNTER.fullmatch(plain):
            reasons[name] = "a training counter"
        elif graph:
            if name in owned or "/.OPTIMIZER_SLOT/" in name:
                reasons[name] = _OPTIMIZER
            elif re.match(r"(keras_api/)?_?metrics/", name) or "seed_generator" in name:
                reasons[name] = "the state of a metric or a random generator"
        elif _is_slot(name, tensors):
            is_average = name.endswith(f"/{_AVERAGE}")
            reasons[name] = "a moving average of a weight" if is_average else _OPTIMIZER
    if _OPTIMIZER in reasons.values():
        for name, tensor in tensors.items():
            if not tensor.shape and _OPTIMIZER_SCALAR.fullmatch(name):
                reasons[name] = _OPTIMIZER
    return reasons


def add_averaged_model(checkpoint: Checkpoint) -> None:
    """Let --select reach the model in which each weight is its moving average, if it has one."""
    tensors, averages = checkpoint.tree, {}
    for name in tensors:
        *levels, leaf = name.split("/")[-32:]
        if leaf == _AVERAGE:  # the scope in which the averages were made may stand before it
            owners = ("/".join(levels[start:]) for start in range(len(levels)))
            averages[next((owner for owner in owners if owner in tensors), "")] = name
    weights = [name for name in tensors if name not in checkpoint.training_state]
    if averages.keys().isdisjoint(weights):
        return
    model = {name: tensors[averages.get(name, name)] for name in weights}
    used = {averages.get(name, name) for name in weights}
    reasons = {**dict.fromkeys(weights, "its moving average is taken"), **checkpoint.training_state}
    others = {name: reason for name, reason in reasons.items() if name not in used}
    for key in (_AVERAGE, "ema"):
        checkpoint.other_models[key] = Selection(key, model, model, others)
    text = (
        "It holds two models: the weights as they were last trained, and their moving averages, "
        f"which are often the ones to run. The averages are read only with --select {_AVERAGE}"
    )
    checkpoint.remarks.append(Remark(Code.LEFT_OUT, text, [_AVERAGE]))


def variable_names(graph: Blob | None) -> dict[str, str]:
    """What the model calls each variable, by its key in an object-based checkpoint."""
    nodes = Message(graph).messages(1) if graph else ()
    return {saved.text(3): saved.text(2) for node in nodes for saved in node.messages(2)}


def name_counted_variables(checkpoint: Checkpoint, sums: dict[str, int]) -> None:
    """Keras 3 exports `variables/N`. Only a variable's own name says what it is, and so its axes.

    `sums` holds the stored checksums, by which the copies under `_all_variables` are known.
    """
    tensors = checkpoint.tree
    counted = [key for key in tensors if _COUNTED.fullmatch(key.removesuffix(VALUE_SUFFIX))]
    counted.sort(key=lambda key: ("_all_variables/" in key, natural(key)))
    originals: dict[object, list[str]] = {}
    layers: dict[str, list[dict[str, str]]] = {}  # by scope: each layer's keys, by their leaves
    for key in counted:
        tensor = tensors[key] = tensors.pop(key)  # into the model's order
        stored_name = checkpoint.own_names.get(tensor, "").removesuffix(":0")
        scope, _, leaf = stored_name.rpartition("/")
        alike = originals.setdefault((stored_name, tensor.dtype, tensor.shape, sums[key]), [])
        if leaf == "seed_generator_state":
            checkpoint.training_state[key] = "the state of a random generator"
        elif alike and "_all_variables/" in key:
            checkpoint.training_state[key] = "a second copy of a variable"
            checkpoint.copies[key] = alike[0] if len(alike) == 1 else None
        elif leaf and key not in checkpoint.training_state:
            if "_all_variables/" not in key:
                alike.append(key)
            # The layers of a subclassed model may all have the model's name.
            group = layers.setdefault(scope, [])
            if not group or leaf in group[-1] or leaf in _FIRST_OF_A_LAYER:
                group.append({})
            group[-1][leaf] = key
    for scope, group in layers.items():
        for number, layer in enumerate(group):
            levels = [scope, str(number) if len(group) > 1 else ""]
            for leaf, key in layer.items():
                checkpoint.readable_names[key] = "/".join(filter(None, (*levels, leaf)))


def _is_slot(name: str, tensors: dict[str, Tensor]) -> bool:
    """A slot is named below its variable: VARIABLE/Adam, or SCOPE/VARIABLE/m under Keras."""
    levels = name.split("/")[:32]
    if levels[-1] in _WEIGHT_NAMES:
        return False
    owners = (
        tensors.get("/".join(levels[start:end]))
        for end in range(max(1, len(levels) - 2), len(levels))
        for start in range(min(3, end))
    )
    is_reduced = re.search(r"adafactor|^v[rc]$|local_step", levels[-1], re.IGNORECASE)
    return any(owner and (is_reduced or owner.shape == tensors[name].shape) for owner in owners)


def _optimizer_keys(graph: Blob) -> set[str]:
    """Checkpoint keys that can be reached only through an optimizer."""
    nodes = list(Message(graph).messages(1))
    keys = [[attribute.text(3) for attribute in node.messages(2)] for node in nodes]
    reached, pending = {0}, [0]
    while pending:
        node = nodes[pending.pop()]
        children = {child.text(2): child.integer(1) for child in node.messages(1)}
        fields = _OPTIMIZER_FIELDS & set(children)
        is_optimizer = node.all(3) or len(fields) > 1 or (fields and "learning_rate" in children)
        if node is nodes[0] or not is_optimizer:
            pending += set(children.values()) - reached
            reached.update(children.values())
    return {key for index, key_name in enumerate(keys) if index not in reached for key in key_name}
