"""What the graph says of images: which operations need one, and which values are one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..frameworks.child.traces import Node, Trace, refs_in

# These give each value from those at the same place, after broadcasting.
POINTWISE = frozenset(
    """abs acos add asin atan atan2 cast ceil clamp cos detach div dropout elu eq erf exp expm1
    floor floor_divide ge gelu gt hardsigmoid hardswish hardtanh isinf isnan le leaky_relu log log1p
    log2 logical_and logical_not logical_or logical_xor lt masked_fill maximum minimum mish mul ne
    neg pow reciprocal relu relu6 remainder round rsqrt selu sigmoid sign silu sin softplus sqrt
    square sub tan tanh where""".split()  # noqa: SIM905
)
# These keep the axes, and work along those that their arguments name.
ALONG_AXES = frozenset(
    """cat chunk cumprod cumsum flip index_select log_softmax pad roll slice slice_scatter softmax
    split""".split()  # noqa: SIM905
)
_ON_PIXELS = re.compile(
    r"conv\dd|\w+_pool2d|_?upsample_\w+|grid_sampler|running_batch_norm|feature_dropout"
)


def works_on_pixels(node: Node) -> bool:
    """Return whether an operation takes its `x` for an image, or for a sequence of channels."""
    return len(node.shape) > 2 and bool(_ON_PIXELS.fullmatch(node.operator))


def is_sized_like_a_picture(node: Node) -> bool:
    """Return whether the last two of a tensor's four axes follow the input's height and width."""
    sides = [str(size) for size in node.shape[2:]]
    named = [("height" in size, "width" in size) for size in sides]
    return "float" in node.dtype and named == [(True, False), (False, True)]


def image_inputs(nodes: Sequence[Node]) -> set[int]:
    """Return the inputs that are pictures, or that a convolution reads with their axes unmoved."""
    ranks, wanted = {node.id: len(node.shape) for node in nodes}, set[int]()
    for node in reversed(nodes):
        if works_on_pixels(node):
            wanted.add(node.arguments["x"].id)
        elif node.id in wanted and node.operator in (*POINTWISE, *ALONG_AXES):
            operands = (ref.id for ref in refs_in(node.arguments))
            wanted.update(own for own in operands if ranks[own] == ranks[node.id])
    inputs = (node for node in nodes if node.operator == "input" and "float" in node.dtype)
    return {node.id for node in inputs if node.id in wanted or _is_a_picture(node)}


def _is_a_picture(node: Node) -> bool:
    has_colours = len(node.shape) == 4 and node.shape[1] == 3 and node.shape[3] != 3
    return has_colours or is_sized_like_a_picture(node)


class FlattenedImage(NamedTuple):
    """An image that is flattened only for a linear layer, which could take it pixel by pixel."""

    node: int  # which flattens it
    channels: int
    weight: int  # of that layer, by its place among the trace's tensors


def flattened_images(trace: Trace) -> list[FlattenedImage]:
    """Find them. A tensor that anything else reads must keep its order."""
    by_id = {node.id: node for node in trace.nodes}
    users: dict[int, list[Node | None]] = {ref.id: [None] for ref in refs_in(trace.calls[0].result)}
    images: set[int] = set()
    for node in trace.nodes:
        operands = [ref.id for ref in refs_in(node.arguments)]
        for operand in operands if node.operator != "size" else ():
            users.setdefault(operand, []).append(node)
        keeps_axes = node.operator in (*POINTWISE, *ALONG_AXES)
        if works_on_pixels(node) or (keeps_axes and images.intersection(operands)):
            images.add(node.id)
    found = []
    for node in trace.nodes:
        if node.operator in ("flatten", "reshape") and node.arguments["x"].id in images:
            batch, channels, *pixels = by_id[node.arguments["x"].id].shape
            is_flat = node.shape[:-1] == [batch] and {*pixels} != {1} and channels != 1
            weights = [*_weights_after(node, users, by_id)] if is_flat else []
            if len(weights) == 1 and weights[0] is not None and isinstance(channels, int):
                found.append(FlattenedImage(node.id, channels, weights[0]))
    return found


def _weights_after(
    node: Node, users: Mapping[int, Sequence[Node | None]], by_id: Mapping[int, Node]
) -> Iterable[int | None]:
    """Yield the weight of each linear layer that reads a value, and None for any other reader."""
    for user in users.get(node.id, ()):
        if user and user.operator in POINTWISE and len([*refs_in(user.arguments)]) == 1:
            yield from _weights_after(user, users, by_id)
        elif user and user.operator == "linear" and user.arguments["x"].id == node.id:
            weight = by_id[user.arguments["weight"].id]
            is_its_own = weight.operator == "held" and len(users[weight.id]) == 1
            yield weight.arguments["index"] if is_its_own else None
        else:
            yield None
