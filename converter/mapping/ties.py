"""Whether a model's tied tensors, such as its embedding and its output layer, are tied here."""

from __future__ import annotations

from ..core.tensor import Tensor
from .recognition import Match


def looks_equal(first: Tensor, second: Tensor) -> bool:
    """From a few values alone. Nothing is dropped on this evidence: an Equality checks all."""
    if (first.dtype, first.shape) != (second.dtype, second.shape):
        return False
    return first.identity == second.identity or _last_values(first) == _last_values(second)


def _last_values(tensor: Tensor) -> bytes:
    count = min(64, *tensor.shape[-1:], tensor.count)
    if raw := tensor.raw:  # spares a plain copy the import of numpy
        size = count * tensor.dtype.size
        return raw[0].read(raw[1] + tensor.nbytes - size, size)
    box = [(size - 1, size) for size in tensor.shape[:-1]]
    return tensor.part((*box, *((size - count, size) for size in tensor.shape[-1:]))).tobytes()


def settle_ties(match: Match) -> None:
    ties, roles = match.variant.architecture.ties, match.roles
    match.settings.measured["tied"] = match.settings.configured.get("tied") is not False and all(
        role not in roles
        or original not in roles
        or looks_equal(roles[role].tensor, roles[original].tensor)
        for role, original in ties.items()
    )
