"""Strided views of plain bytes: as much of numpy's arrays as moving tensors needs.

Importing numpy takes longer than converting a small model, so the usual routes do without it.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, TypeAlias

from ..common.lazy import Array
from .boxes import Shape


class Grid:
    """`offset` and `strides` count bytes."""

    __slots__ = ("data", "itemsize", "offset", "shape", "strides")

    def __init__(
        self, data: memoryview, shape: Shape, strides: Shape, itemsize: int, offset: int = 0
    ) -> None:
        self.data, self.shape, self.strides = data, shape, strides
        self.itemsize, self.offset = itemsize, offset

    @classmethod
    def packed(
        cls, data: memoryview, shape: Shape, itemsize: int, order: Sequence[int] | None = None
    ) -> Grid:
        """With no gaps, and its axes in `order`, outermost first."""
        strides, step = [0] * len(shape), itemsize
        for axis in reversed(range(len(shape)) if order is None else order):
            strides[axis], step = step, step * shape[axis]
        return cls(data, shape, tuple(strides), itemsize)

    @property
    def size(self) -> int:
        """In elements."""
        return prod(self.shape)

    def __getitem__(self, index: tuple[Any, ...]) -> Grid:
        """By one slice for each axis, as `boxes.within` gives them."""
        skip = sum(part.start * stride for part, stride in zip(index, self.strides))
        shape = tuple(part.stop - part.start for part in index[:-1])
        return Grid(self.data, shape, self.strides, self.itemsize, self.offset + skip)

    def transpose(self, axes: Sequence[int]) -> Grid:
        """A view with its axes in another order."""
        shape, strides = (
            tuple(sizes[axis] for axis in axes) for sizes in (self.shape, self.strides)
        )
        return Grid(self.data, shape, strides, self.itemsize, self.offset)


Target: TypeAlias = "Array | Grid"


def is_packed(shape: Shape, strides: Sequence[int], step: int, order: Sequence[int]) -> bool:
    """Whether the elements lie in this order of axes with no gaps, `step` apart."""
    for axis in reversed(order):
        if shape[axis] > 1 and strides[axis] != step:
            return False
        step *= shape[axis]
    return True


def packed_bytes(array: Target, order: Sequence[int]) -> memoryview | None:
    """An array's own bytes, if they lie in that order with no gaps."""
    if not is_packed(array.shape, array.strides, array.itemsize, order):
        return None
    if isinstance(array, Grid):
        return array.data[array.offset : array.offset + array.size * array.itemsize]
    return array.transpose(order).reshape(-1).view("u1").data
