"""A vision transformer's table of positions, resized for another number of patches."""

from functools import cached_property
from math import isqrt

from ..common.lazy import Array, np
from .boxes import Box
from .dtypes import FLOAT32
from .tensor import Tensor

_SHARPNESS = -0.75  # of torch's bicubic kernel; TensorFlow and JAX have -0.5
_MOST_PATCHES = 256  # on a side


class ResizedPositions(Tensor):
    """The class token's row, and then the square grid as torch's bicubic `interpolate` gives it."""

    def __init__(self, table: Tensor, side: int) -> None:
        rows = table.shape[1] - 1 if len(table.shape) == 3 and table.shape[0] == 1 else 0
        if rows < 1 or isqrt(rows) ** 2 != rows or not 0 < side <= _MOST_PATCHES:
            raise ValueError(f"{table!r} cannot be resized for {side} x {side} patches")
        self.inputs, self.dtype, self.shape = (table,), FLOAT32, (1, 1 + side**2, table.shape[2])
        self._old_side, self._side = isqrt(rows), side

    @cached_property
    def _values(self) -> Array:
        table = self.inputs[0].numpy()[0].astype("f8")
        grid = table[1:].reshape(self._old_side, self._old_side, -1)
        weights = _bicubic_weights(self._old_side, self._side)
        resized = weights @ np.tensordot(weights, grid, 1)
        values: Array = np.concatenate([table[:1], resized.reshape(self._side**2, -1)])[None]
        return values.astype("f4").view(FLOAT32.carrier)

    def read(self, box: Box, out: Array) -> None:
        out[...] = self._values[tuple(slice(*span) for span in box)]


def _bicubic_weights(old: int, new: int) -> Array:
    """Return the matrix that resizes one axis. Beyond the edge, the last value repeats."""
    weights: Array = np.zeros((new, old))
    for row in range(new):
        centre = (row + 0.5) * old / new - 0.5
        for tap in range(int(centre // 1) - 1, int(centre // 1) + 3):
            weights[row, min(max(tap, 0), old - 1)] += _cubic(abs(centre - tap))
    return weights


def _cubic(distance: float) -> float:
    if distance <= 1:
        return ((_SHARPNESS + 2) * distance - (_SHARPNESS + 3)) * distance**2 + 1
    return _SHARPNESS * (((distance - 5) * distance + 8) * distance - 4)
