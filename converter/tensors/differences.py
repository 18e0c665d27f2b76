"""Compares two tensors block by block, within the engine's memory bound."""

import threading
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from math import prod

from ..common.lazy import Array, np
from ..common.parallel import run_all
from . import boxes
from .boxes import Box
from .scratch import scratch
from .tensor import PLAIN_BLOCK, REORDERED_BLOCK, Tensor

Allowance = tuple[float, float]  # rtol, atol


class Difference:
    """How two tensors differ, summed up over the blocks that threads compare."""

    def __init__(self) -> None:
        self.count = 0  # elements that differ
        self.largest = 0.0  # over all elements; infinite where only one side is NaN
        self.at: tuple[int, ...] = ()  # the worst element that differs
        self.nans = 0  # in the second tensor alone
        self._worst = -1.0
        self._lock = threading.Lock()

    def add(self, box: Box, first: Array, second: Array, tolerance: Allowance | None) -> None:
        """Count in the values of one box."""
        error, wrong = _errors(first, second, tolerance)
        worst = int(np.where(wrong, error, -1).argmax())
        with self._lock:
            self.count += int(wrong.sum())
            self.largest = max(self.largest, float(error.max()))
            self.nans += int(((second != second) & (first == first)).sum())
            if wrong[worst] and error[worst] > self._worst:
                self._worst = float(error[worst])
                offsets = np.unravel_index(worst, boxes.extent(box))
                self.at = tuple(int(start + offset) for (start, _), offset in zip(box, offsets))


def _errors(first: Array, second: Array, tolerance: Allowance | None) -> tuple[Array, Array]:
    wide = "c16" if "c" in (first.dtype.kind, second.dtype.kind) else "f8"
    with np.errstate(all="ignore"):
        a, b = first.astype(wide), second.astype(wide)
        are_integers = first.dtype.kind in "iu" and second.dtype.kind in "iu"
        same = first == second if are_integers else (a == b) | (np.isnan(a) & np.isnan(b))
        error = np.where(same, 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))
        if are_integers:
            error = np.where(same, 0, np.maximum(error, 1))  # float64 cannot tell large ones apart
        if tolerance is None:
            bits = [side.view("u1").reshape(len(side), -1) for side in (first, second)]
            return error, (bits[0] != bits[1]).any(axis=1)
        allowed = tolerance[1] + tolerance[0] * np.nan_to_num(np.abs(a), posinf=0)
        return error, error > allowed


def compare_all(
    pairs: Mapping[str, tuple[Tensor, Tensor]], tolerance: Callable[[str], Allowance | None]
) -> dict[str, Difference]:
    """For tensors of equal shapes. With no tolerance the bits must match; with one, NaN is NaN."""
    differences = {name: Difference() for name in pairs}

    def tasks() -> Iterator[Callable[[], None]]:
        for name, (first, second) in pairs.items():
            held = [tensor for tensor in (first, second) if _is_reordered(tensor)]
            most = REORDERED_BLOCK // sum(tensor.dtype.size for tensor in held or [first])
            for box in boxes.cut(boxes.whole(first.shape), most):
                yield partial(_compare, first, second, box, tolerance(name), differences[name])

    run_all(tasks())
    run_all(tensor.check for pair in pairs.values() for tensor in pair)
    return differences


def _is_reordered(tensor: Tensor) -> bool:
    return tensor.block_size * tensor.dtype.size > PLAIN_BLOCK


def _read(tensor: Tensor, box: Box, purpose: str) -> Array:
    shape = boxes.extent(box)
    out = np.ndarray(shape, tensor.dtype.carrier, scratch(prod(shape) * tensor.dtype.size, purpose))
    tensor.read(box, out)
    return out


def _compare(
    first: Tensor, second: Tensor, box: Box, tolerance: Allowance | None, difference: Difference
) -> None:
    """A side that lies in order is read piece by piece, so that it stays in the cache."""
    held = [
        _read(tensor, box, purpose) if _is_reordered(tensor) else None
        for tensor, purpose in ((first, "block"), (second, "other block"))
    ]
    for part in boxes.cut(box, PLAIN_BLOCK // max(4, first.dtype.size)):
        a, b = (
            (
                _read(tensor, part, purpose) if block is None else block[boxes.within(part, box)]
            ).reshape(-1)
            for tensor, block, purpose in zip((first, second), held, ("piece", "other piece"))
        )
        word = "u8" if a.nbytes % 8 == 0 else "u1"
        if first.dtype != second.dtype or not np.array_equal(a.view(word), b.view(word)):
            difference.add(part, a.view(first.dtype.numpy), b.view(second.dtype.numpy), tolerance)


def are_equal(first: Tensor, second: Tensor) -> bool:
    """Bit for bit. Tensors that are known to be one are not read."""
    if (first.dtype, first.shape) != (second.dtype, second.shape):
        return False
    if first.identity == second.identity:
        return True
    return not compare_all({"": (first, second)}, lambda name: None)[""].count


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
