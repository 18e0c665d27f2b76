"""What is known of a layer before the conventions look at it."""

from __future__ import annotations

from typing import NamedTuple


class KnownLayer(NamedTuple):
    """For one of a layer's tensors, from the registry or the catalogue."""

    kinds: frozenset[str]  # it is one of these; none, for a tensor that its model holds directly
    heads: int | None = None  # of an attention layer
    may_flatten: bool = False  # a linear layer that could read a convolution's flattened image
