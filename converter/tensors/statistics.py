"""Figures about a tensor's values, read in bounded blocks."""

from typing import NamedTuple

from ..common.lazy import hashlib, np
from . import boxes
from .tensor import Tensor


def sha256(tensor: Tensor) -> str:
    """Of its row-major bytes."""

    digest = hashlib.sha256()
    for block in tensor.blocks():
        digest.update(block)
    return digest.hexdigest()


class Statistics(NamedTuple):
    """The range and mean are over finite values, and over magnitudes for complex ones."""

    nan: int
    inf: int
    zeros: int
    min: float | None  # None where no value is finite
    max: float | None
    mean: float | None


def statistics(tensor: Tensor) -> Statistics:
    """Read the whole tensor, and check its checksum."""
    nan = inf = zeros = 0
    low, high, total = np.inf, -np.inf, 0.0
    for box in boxes.cut(boxes.whole(tensor.shape), 1 << 18, tensor.order):
        values = tensor.part(box).view(tensor.dtype.numpy)
        with np.errstate(all="ignore"):
            values = (np.abs(values) if values.dtype.kind == "c" else values).astype("f8")
            finite = values[np.isfinite(values)]
            total += float(finite.sum())
        nan += int(np.isnan(values).sum())
        inf += int(np.isinf(values).sum())
        zeros += int((values == 0).sum())
        low, high = min(low, finite.min(initial=low)), max(high, finite.max(initial=high))
    tensor.check()
    count = tensor.count - nan - inf
    if not count:
        return Statistics(nan, inf, zeros, None, None, None)
    return Statistics(nan, inf, zeros, float(low), float(high), total / count)


def corner_of(tensor: Tensor) -> bytes:
    """The first few values along each axis: enough to tell which tensor it probably is."""
    return tensor.part(tuple((0, min(size, 16)) for size in tensor.shape)).tobytes()
