"""Rectangular parts of a tensor, and ways to cut them to a bounded size."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from types import EllipsisType
from typing import TypeAlias

Shape: TypeAlias = tuple[int, ...]
Box: TypeAlias = tuple[tuple[int, int], ...]  # (start, stop) on each axis

_TILE = 64  # cuts at multiples of this keep the kernel's tiles whole


def whole(shape: Shape) -> Box:
    """The box of all of a tensor."""
    return tuple([(0, size) for size in shape])


def extent(box: Box) -> Shape:
    """A box's shape."""
    return tuple([stop - start for start, stop in box])


def count(box: Box) -> int:
    """How many elements it holds."""
    return prod(extent(box))


def within(part: Box, box: Box) -> tuple[slice | EllipsisType, ...]:
    """The index of `part` in an array that holds `box`. It gives a view even at rank 0."""
    return (*(slice(a - base, b - base) for (a, b), (base, _) in zip(part, box)), ...)


def row_major_strides(shape: Shape) -> Shape:
    """In elements, with the last axis innermost."""
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size
    return tuple(reversed(strides))


def inverse(axes: Sequence[int]) -> Shape:
    """The permutation that undoes this one."""
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


def cut(box: Box, most: int, order: Sequence[int] | None = None) -> Iterator[Box]:
    """Cut a box into parts of at most `most` elements, outermost axes (`order`) first.

    In the default order, the parts follow one another in row-major memory.
    """
    sizes = extent(box)
    inner = prod(sizes)
    if inner <= most:
        if inner:
            yield box
        return
    outer: list[int] = []
    for axis in range(len(box)) if order is None else order:
        inner //= sizes[axis]
        if inner <= most:
            break
        outer.append(axis)
    step = most // inner
    step -= step % next(unit for unit in (_TILE, 16, 1) if step >= unit)
    part = list(box)
    for position in product(*(range(*box[a]) for a in outer)):
        for a, index in zip(outer, position):
            part[a] = (index, index + 1)
        for start in range(*box[axis], step):
            part[axis] = (start, min(start + step, box[axis][1]))
            yield tuple(part)


def show(shape: Sequence[int]) -> str:
    """As in "3x4"."""
    return "x".join(map(str, shape)) or "scalar"


def has_orientation(shape: Shape) -> bool:
    """Return whether the order of a tensor's axes decides the order of its values."""
    return sum(size > 1 for size in shape) > 1


def squeezed(shape: Shape) -> Shape:
    """Return the shape without its axes of size 1."""
    return tuple(size for size in shape if size != 1)


def differing_axes(first: Shape, second: Shape) -> list[int]:
    """Return the axes on which two shapes differ. If their ranks differ, that is all of them."""
    if len(first) != len(second):
        return list(range(max(len(first), len(second), 2)))
    return [axis for axis, (a, b) in enumerate(zip(first, second)) if a != b]


def kernel_order(rank: int, to_channels_last: bool) -> Shape:
    """Return the order of axes that turns (out, in, ...) into (..., in, out), or the way back."""
    return (*range(2, rank), 1, 0) if to_channels_last else (rank - 1, rank - 2, *range(rank - 2))
