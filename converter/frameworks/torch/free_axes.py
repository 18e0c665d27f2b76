"""Which axes of a model's inputs may be free, and other sizes to try for them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..child.base import Array

KINDS = ("batch", "length", "decoder_length", "frames", "image")  # of axis, the most wanted first
Batch = dict[str, Array]


def axes_of(name: str, values: Array) -> dict[int, tuple[str, str]]:
    """Return the kind and the name of each axis of an input that may be free."""
    rank = values.ndim
    words = ["batch", "decoder_length" if "decoder" in name else "length", "frames"][:rank]
    axes = {axis: (word, word) for axis, word in enumerate(words)}
    if rank > 3 or (rank == 3 and "pixel" in name):
        return {0: axes[0], rank - 2: ("image", "height"), rank - 1: ("image", "width")}
    return axes


def at_other_sizes(example: Batch, kind: str) -> Iterator[Batch]:
    """Yield the example with one kind of axis at other sizes, if it has such an axis."""
    for step in range(3):
        batch, is_other = dict(example), False
        for name, values in example.items():
            for axis, (own_kind, word) in axes_of(name, values).items():
                if own_kind == kind and (old := values.shape[axis]):
                    repeating = np.arange(_other_size(word, old, step)) % old
                    batch[name], is_other = batch[name].take(repeating, axis), True
        if is_other:
            yield batch


def _other_size(word: str, size: int, step: int) -> int:
    """Return a smaller size, a larger one, or one that few strides divide."""
    if word == "batch":
        return (1 + (size == 1), size + 1, size + 3)[step]
    if word in ("height", "width"):
        change = min(32, max(size // 2, 1))
        return (size - change, size + change * (1 + (word == "width")), size + 5)[step]
    shortest = 1 if word == "decoder_length" else max(size // 2, 1)
    return (shortest + 2 * (shortest == size), size + 3, 5 * size + 1)[step]


def make_traceable(root: Any, keeps_attention: bool = False) -> None:
    """transformers' cache and its loop over experts do not trace, and its fused attention
    decides by the length whether to mask.
    """
    for module in root.modules():
        if hasattr(module, "can_generate"):
            module.config.use_cache = False
            if not keeps_attention:
                module.config._attn_implementation = "eager"
            module.config._experts_implementation = "batched_mm"
