"""Experts that a layout stores as one tensor, with a first axis that counts them."""

from __future__ import annotations

from collections.abc import Sequence

from ..tensors.operations import Join, Split
from ..tensors.values import Value


def stacked(parts: Sequence[Value]) -> Value:
    """One tensor of them all."""
    shape = parts[0].tensor.shape
    whole = Value.made(Join((shape[0],) * len(parts)), *parts) if parts[1:] else parts[0]
    return whole.reshaped((len(parts), *shape))


def unstacked(whole: Value, number: int) -> Value:
    """One expert's part."""
    count, rows, *rest = whole.tensor.shape
    return whole.reshaped((count * rows, *rest)).then(Split((rows,) * count, 1, number))
