"""How a stored tensor's elements lie. A model has few such ways, so its tensors share them."""

from functools import lru_cache
from math import prod
from operator import mul
from typing import Any

from ..common import limits
from .boxes import Shape, row_major_strides
from .grids import is_packed

IMPOSSIBLE_SHAPE = "a tensor has an impossible shape"
IMPOSSIBLE_STRIDES = "a tensor has impossible strides"
MOST = 1 << 60  # of any size, stride or offset
_INT = frozenset({int})


class Geometry:
    """`strides` count elements, and `steps` bytes. Use `geometry_of` to get one."""

    def __init__(self, itemsize: int, shape: Shape, strides: Shape) -> None:
        self.itemsize, self.shape, self.strides = itemsize, shape, strides
        self.nbytes = prod(shape) * itemsize
        self.span = span(shape, strides) * itemsize if self.nbytes else 0  # from first byte to last
        self.order = tuple(sorted(range(len(shape)), key=lambda axis: -strides[axis]))
        self.is_packed = is_packed(shape, strides, 1, range(len(shape)))
        self.steps = tuple([stride * itemsize for stride in strides])
        self.packed_steps = tuple([stride * itemsize for stride in row_major_strides(shape)])


def span(shape: Shape, strides: Shape) -> int:
    """How many elements lie from the first to the last, both included."""
    return 1 + sum(map(mul, shape, strides)) - sum(strides)


@lru_cache(maxsize=4096)
def geometry_of(itemsize: int, shape: Shape, strides: Shape) -> Geometry:
    """For numbers that need no checking."""
    return Geometry(itemsize, shape, strides)


@lru_cache(maxsize=4096)
def permuted(geometry: Geometry, axes: Shape) -> Geometry:
    """Axis n of the result is axis `axes[n]`."""
    shape, strides = (
        [sizes[axis] for axis in axes] for sizes in (geometry.shape, geometry.strides)
    )
    return geometry_of(geometry.itemsize, tuple(shape), tuple(strides))


def checked_geometry(itemsize: int, shape: Any, strides: Any = None) -> Geometry:
    """For what a file says. With no strides it is row-major. Raises ValueError."""
    # The types come first: hashing whatever else a pickle may put here could take for ever.
    if not isinstance(shape, (list, tuple)) or not _INT.issuperset(map(type, shape)):
        raise ValueError(IMPOSSIBLE_SHAPE)
    if strides is not None:
        strides = tuple(strides)
        if not _INT.issuperset(map(type, strides)):
            raise ValueError(IMPOSSIBLE_STRIDES)
    return _in_range(itemsize, tuple(shape), strides)


@lru_cache(maxsize=4096)
def _in_range(itemsize: int, shape: Shape, strides: Shape | None) -> Geometry:
    if (
        len(shape) > limits.MAX_RANK
        or not _are_counts(shape)
        or prod(filter(None, shape)) >= 1 << 58
    ):
        raise ValueError(IMPOSSIBLE_SHAPE)
    strides = row_major_strides(shape) if strides is None else strides
    if len(strides) != len(shape) or not _are_counts(strides):
        raise ValueError(IMPOSSIBLE_STRIDES)
    return geometry_of(itemsize, shape, strides)


def _are_counts(numbers: Shape) -> bool:
    return all(0 <= number < MOST for number in numbers)
