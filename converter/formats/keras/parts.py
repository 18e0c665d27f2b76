"""Names for the parts of Keras's composite layers, under which each is an ordinary layer."""

import re

from ..checkpoint import Checkpoint

# A separable convolution is a depthwise one, and then a pointwise one that has the bias.
_BY_NAME = {
    "depthwise_kernel": "depthwise/depthwise_kernel",
    "pointwise_kernel": "pointwise/kernel",
    "bias": "pointwise/bias",
}
_BY_POSITION = {"0": "depthwise/vars/0", "1": "pointwise/vars/0", "2": "pointwise/vars/1"}
_SEPARABLE = re.compile(r"(.*/)?separable_conv[12]d(_\d+)?/vars/[012]")
_PRIVATE_DENSE = re.compile(r"(?<=/)_(?=(query|key|value|output)_dense/vars/)")  # in Keras 2


def name_parts(checkpoint: Checkpoint) -> None:
    """Fill in a checkpoint's `part_names`. Its layers' own names get the same parts."""
    readable = {name: checkpoint.readable_names.get(name, name) for name in checkpoint.tree}
    separable = {n.rpartition("/")[0] for n in readable.values() if n.endswith("/pointwise_kernel")}
    for stored, name in readable.items():
        layer, _, leaf = name.rpartition("/")
        if layer in separable and leaf in _BY_NAME:
            checkpoint.part_names[name] = f"{layer}/{_BY_NAME[leaf]}"
        elif "/vars/" in stored and _part_path(stored, stored) != stored:
            checkpoint.part_names.update(
                {spelling: _part_path(spelling, stored) for spelling in (stored, name)}
            )
            if label := checkpoint.own_names.get(checkpoint.tree[stored]):
                checkpoint.own_names[checkpoint.tree[stored]] = _part_path(label, stored)


def _part_path(name: str, stored: str) -> str:
    if _SEPARABLE.fullmatch(stored):
        return name.removesuffix(stored[-len("vars/0") :]) + _BY_POSITION[stored[-1]]
    return _PRIVATE_DENSE.sub("", name)
