"""A GraphDef, in which a frozen model's weights are constants."""

import re
from math import prod

from ...common import limits
from ...common.errors import damaged
from ...tensors import views
from ...tensors.blobs import Blob, Bytes
from ...tensors.computed import Filled
from ...tensors.tensor import Stored, Tensor, Unreadable, checked_shape
from ..checkpoint import Checkpoint
from ..containers.protobuf import Message, packed_integers
from .types import CODES, STRING, VARIANT

# A graph starts with a node, and that with its name and its operation.
_START = re.compile(rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x0a[\x01-\x7f][ -~]+\x12[\x02-\x40][A-Z_]\w")
# The fields in which a tensor may list its values: floats by their width, and then integers.
_FLOAT_FIELDS, _INTEGER_FIELDS = {5: 4, 6: 8, 9: 4, 12: 8}, (7, 10, 11, 13, 16, 17)
_BATCH_NORM = ("gamma", "beta", "moving_mean", "moving_variance")
# What each operation's inputs after the first are called in a checkpoint.
_INPUTS = {
    **dict.fromkeys(("MatMul", "Conv2D", "Conv3D", "Conv2DBackpropInput"), ("kernel",)),
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"), _BATCH_NORM),
    "DepthwiseConv2dNative": ("depthwise_kernel",),
    "BiasAdd": ("bias",),
}


def starts_as_a_graph(head: bytes) -> bool:
    """Return whether a file's first bytes are those of a GraphDef."""
    return bool(_START.match(head))


def read_frozen(graph: Message, label: str) -> Checkpoint:
    """Return every constant under its node's name. The graph's own plumbing is marked as such."""
    limits.ENTRIES.check(label, len(graph.all(1)))
    nodes = {node.text(1): node for node in graph.messages(1)}
    checkpoint = Checkpoint("tensorflow", {}, "tensorflow")
    for name, node in nodes.items():
        if (tensor := constant(node, label)) is not None:
            checkpoint.tree[name] = tensor
            was_variable = f"{name}/read" in nodes or name.endswith("/resource")
            is_plumbing = not tensor.shape or tensor.dtype.name in ("int32", "int64", "bool")
            if is_plumbing and not was_variable:
                checkpoint.training_state[name] = "a constant of the graph"
    for name, node in nodes.items():
        if _attribute(node, "transpose_b").integer(5):
            continue
        for source, leaf in zip(node.texts(3)[1:], _INPUTS.get(node.text(2), ())):
            # TensorFlow 2 names a frozen variable after the operation that reads it.
            if f"{source}/resource" in checkpoint.tree:
                checkpoint.readable_names[f"{source}/resource"] = (
                    f"{name.rpartition('/')[0]}/{leaf}"
                )
    return checkpoint


def _attribute(node: Message, key: str) -> Message:
    entries = (entry.message(2) for entry in node.messages(5) if entry.text(1) == key)
    return next(entries, Message(None))


def constant(node: Message, label: str) -> Tensor | None:
    """Return the numbers of a node, if it is a constant that holds any."""
    if node.text(2) != "Const":
        return None
    stored = _attribute(node, "value").message(8)
    if (code := stored.integer(1)) in (STRING, VARIANT):
        return None
    if code not in CODES:
        return Unreadable(f"of TensorFlow's type {code}")
    dtype = CODES[code]
    shape = checked_shape([axis.integer(1) for axis in stored.message(2).messages(2)], label)
    if content := stored.last(4):
        return Stored.filling(content, dtype, shape)
    listed: Blob = Bytes(b"", label)
    if numbers := [n for field in _INTEGER_FIELDS for n in stored.integers(field)]:
        listed = packed_integers(numbers, dtype.size, label)
    for field, width in _FLOAT_FIELDS.items():
        listed = stored.fixed(field, width, label) or listed
    count, wanted = listed.size // dtype.size, prod(shape)
    if count > wanted:
        raise damaged(label, f"'{node.text(1)}' has more values than its shape")
    limits.check_expansion(label, listed.size, wanted * dtype.size)
    if not count:
        return Filled(dtype, shape)
    # The last value that is listed fills the rest.
    rest = Stored(listed, dtype, (wanted - count,), listed.size - dtype.size, (0,))
    return views.reshape(views.concatenate([Stored(listed, dtype, (count,)), rest]), shape)
