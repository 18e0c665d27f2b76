"""A sketch stands for a large array in a reference. Each of the array's values goes into it.

The array's rows lie along its last axis, and each row of the sketch is a random mix of several.
Rounding noise, and a fault in a whole column, are as large in such a mix as in a single row.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from ..common.lazy import Array, np


def unpadded(values: Array, mask: Array | None) -> Array:
    """What a model computes at padding is its own affair."""
    return values[mask] if mask is not None and values.shape[:2] == mask.shape else values


def _pads_rows(shape: tuple[int, ...], mask: Array | None) -> bool:
    return mask is not None and len(shape) > mask.ndim and shape[:2] == mask.shape


def count_of_rows(shape: tuple[int, ...], mask: Array | None) -> int:
    """Of an array of this shape, without those at padding."""
    if mask is not None and _pads_rows(shape, mask):
        return int(mask.sum()) * prod(shape[2:-1])
    return prod(shape[:-1])


def _rows(values: Array, mask: Array | None) -> Array:
    """Where each token has one value, a row holds a whole sequence, with zeros at padding."""
    shape = count_of_rows(values.shape, mask), values.shape[-1] if values.ndim else 1
    if mask is not None and values.shape == mask.shape:
        return np.where(mask, values, 0).reshape(shape)
    return (unpadded(values, mask) if _pads_rows(values.shape, mask) else values).reshape(shape)


def _mixed(rows: Array, count: int) -> Array:
    """So many rows, of float32. Each is a mix of neighbours, with weights of length 1."""
    if count >= len(rows):
        return rows.astype("f4")
    # numpy promises that this generator's numbers never change, and stored files rely on that.
    weights = np.random.RandomState(0).uniform(-1, 1, len(rows))
    weights += np.copysign(0.5, weights)
    starts = np.arange(count) * len(rows) // count
    with np.errstate(all="ignore"):
        sums = np.add.reduceat(rows * weights[:, None], starts)
        mixed: Array = sums / np.sqrt(np.add.reduceat(weights**2, starts))[:, None]
        return mixed.astype("f4")


@dataclass(frozen=True)
class Sketch:
    """An array with few rows stays whole."""

    shape: tuple[int, ...]  # the array's
    rows: Array
    peaks: Array  # the largest size in each of the array's columns

    @classmethod
    def of(cls, values: Array, mask: Array | None, most: int) -> Sketch:
        """With no more than `most` values, or else with one row."""
        rows = _rows(values, mask)
        peaks = np.abs(rows.astype("f4")).max(0, initial=0)
        return cls(values.shape, _mixed(rows, max(1, most // max(1, rows.shape[1]))), peaks)

    @property
    def size(self) -> int:
        """The array's."""
        return prod(self.shape)

    def columns(self, numbers: Array) -> Sketch:
        """The sketch of some of the array's columns."""
        return Sketch((*self.shape[:-1], len(numbers)), self.rows[:, numbers], self.peaks[numbers])

    def rows_of(self, values: Array, mask: Array | None) -> Array:
        """The same mix of another array of that shape."""
        return _mixed(_rows(values, mask), len(self.rows))


def side_by_side(source: Array | Sketch, target: Array, mask: Array | None) -> tuple[Array, Array]:
    """The values to compare of two arrays of one shape."""
    if isinstance(source, Sketch):
        return source.rows.astype("f8"), source.rows_of(target, mask).astype("f8")
    return unpadded(source, mask).astype("f8"), unpadded(target, mask).astype("f8")
