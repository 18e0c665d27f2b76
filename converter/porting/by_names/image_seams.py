"""Finds the paired layers that may read or make a flattened image, whose order differs."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...planning.layers.images import fitting_channels, unfed_widths
from ...planning.layers.model import FileModel
from .assignment import Partners

# Keras layers that would change what a Flatten or a Reshape sees.
_REARRANGING = re.compile(r"permut|transpose(?<!d_transpose)|lambda|global|concat|op_layer")


class Seam(NamedTuple):
    """A linear layer that may read a flattened image, or make one."""

    pair: Partners
    field: str  # flatten or unflatten
    channels: list[int]  # the likeliest first
    is_shown: bool  # by a Keras layer with no weights


def width(pair: Partners, kind: str, side: str) -> int:
    """Return how many features or channels a layer has on its `in` or `out` side."""
    shape = dict(pair.source.kinds[kind]).get("weight") or pair.source.shape
    if "conv" not in kind and kind != "linear":
        return shape[0] if len(shape) == 1 else 0
    is_input = side == "in" and "depthwise" not in kind
    inputs, outputs = (0, 1) if "transpose" in kind else (1, 0)  # the weight's axes
    return shape[inputs if is_input else outputs]


def in_order(kinds: dict[Partners, str], source: FileModel, target: FileModel) -> list[Partners]:
    """Return the pairs in declaration order, taken from whichever file shows it."""
    by_target = target.is_ordered and not source.is_ordered
    return sorted(kinds, key=lambda pair: (pair.target if by_target else pair.source).position)


def with_channels_last(source: FileModel, target: FileModel) -> FileModel:
    """Return the model with channels last, whose file may list layers with no weights."""
    return source if source.convention.channels_last else target


def seams(kinds: dict[Partners, str], source: FileModel, target: FileModel) -> Iterator[Seam]:
    """Yield each linear layer whose width fits an image of a neighbouring convolution."""
    if source.convention.channels_last == target.convention.channels_last:
        return
    is_ordered = source.is_ordered or target.is_ordered
    layers = [
        p for p in in_order(kinds, source, target) if "conv" in kinds[p] or kinds[p] == "linear"
    ]
    weightless = " ".join(with_channels_last(source, target).checkpoint.layer_names).lower()
    for field, near, far, word, chain in (
        ("flatten", "in", "out", "flatten", layers),
        ("unflatten", "out", "in", "reshape", layers[::-1]),
    ):
        linear = [pair for pair in chain if kinds[pair] == "linear"]
        widths = [width(pair, kinds[pair], far) for pair in chain if "conv" in kinds[pair]]
        sizes = {side: [width(pair, "linear", side) for pair in linear] for side in (near, far)}
        counts = {side: Counter(of_side) for side, of_side in sizes.items()}
        met: set[int] = set()
        unfed = set() if is_ordered else unfed_widths(zip(sizes[near], sizes[far]), widths, ())
        for before, pair in zip([None, *chain], chain):
            if kinds[pair] != "linear":
                continue
            size = width(pair, "linear", near)
            if is_ordered and before is None and _feeds_image(pair, chain, kinds, near, far):
                continue
            adjacent = (
                width(before, kinds[before], far)
                if is_ordered and before and "conv" in kinds[before]
                else 0
            )
            others = counts[far][size] - (
                counts[near][size] == 1 and width(pair, "linear", far) == size
            )
            is_unexplained = not others or (counts[near][size] > others and size not in met)
            is_unexplained |= size in unfed
            is_unexplained &= (
                (size not in widths[-1:]) if is_ordered else len(set(widths) - {size}) > 0
            )
            met.add(size)
            if field == "flatten" and size == max(widths, default=0) and _only_pools(weightless):
                continue
            fitting = fitting_channels(size, [adjacent, *widths[::-1]])
            if fitting and size != adjacent and (is_unexplained or fitting[0] == adjacent):
                is_shown = word in weightless and not _REARRANGING.search(weightless)
                yield Seam(pair, field, fitting, is_shown and fitting[0] == adjacent)


def _only_pools(layers: str) -> bool:
    """Return whether a Keras file lists a global pool, and no layer that could flatten an image."""
    return "global" in layers and not re.search("flatten|reshape|lambda|op_layer", layers)


def _feeds_image(
    pair: Partners, chain: list[Partners], kinds: dict[Partners, str], near: str, far: str
) -> bool:
    """Return whether the chain's first layer feeds its convolutions, and so reads no image."""
    channels = (
        width(chain[1], kinds[chain[1]], near) if chain[1:] and "conv" in kinds[chain[1]] else 0
    )
    return channels > 3 and width(pair, "linear", far) % channels == 0


def norms_at(
    seam: Partners,
    field: str,
    kinds: dict[Partners, str],
    source: FileModel,
    target: FileModel,
) -> tuple[list[Partners], list[Partners]]:
    """Return the norms between a linear layer and its image, which also hold pixels.

    The second list holds those that may as well belong to another layer of that width.
    """
    size = width(seam, "linear", "in" if field == "flatten" else "out")
    order = in_order(kinds, source, target)[:: -1 if field == "flatten" else 1]
    if not (source.is_ordered or target.is_ordered):
        norms = [pair for pair in order if pair.source.is_norm and pair.source.shape == (size,)]
        layers = (
            p for p in order if p is not seam and ("conv" in kinds[p] or kinds[p] == "linear")
        )
        is_shared = any(width(pair, kinds[pair], "out") == size for pair in layers)
        return ([], norms) if is_shared else (norms, [])
    found = []
    for pair in order[order.index(seam) + 1 :]:
        if not pair.source.is_norm:
            break
        if pair.source.shape == (size,):
            found.append(pair)
    return found, []
