"""Which axis of a loose tensor becomes which. Equal shapes never prove that axes mean the same."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, permutations

from ...tensors.boxes import Shape

Axes = tuple[int, ...]


def is_movement(axes: Axes, shape: Shape) -> bool:
    """Whether it changes the order of any values."""
    moved = [axis for axis in axes if shape[axis] != 1]
    return moved != sorted(moved)


def orders(own: Shape, wanted: Shape, to_channels_last: bool | None) -> list[Axes]:
    """The distinct ways to turn one shape into the other, the usual ones first.

    `to_channels_last` is None where both frameworks keep their channels in the same place.
    """
    found: dict[Axes, Axes] = {}
    for axes in _candidates(len(own), to_channels_last):
        long = tuple(axis for axis in axes if own[axis] != 1)
        if [own[axis] for axis in long] == [size for size in wanted if size != 1]:
            found.setdefault(long, axes)
    return list(found.values())


def _candidates(rank: int, to_channels_last: bool | None) -> Iterator[Axes]:
    if to_channels_last and rank > 2:
        yield (*range(2, rank), 1, 0)  # a kernel
        yield (0, *range(2, rank), 1)  # an image
    elif to_channels_last is False and rank > 2:
        yield (rank - 1, rank - 2, *range(rank - 2))
        yield (0, rank - 1, *range(1, rank - 1))
    yield from islice(permutations(range(rank)), 5040)
