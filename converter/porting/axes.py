"""The ways in which a tensor of one shape can be laid out in another, as patterns of axes."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, chain, islice, pairwise, permutations
from math import prod
from operator import mul
from string import ascii_lowercase
from typing import NamedTuple

from ..planning.links.link import Sizes
from ..tensors import boxes
from ..tensors.boxes import Shape, squeezed

_MOST_AXES = 5  # beyond that, only the expected order is tried
_MOST_ORDERS = 5040  # all the orders of seven axes
_EACH_TURNED = (0, 2, 1)  # transposes each matrix of a stack


class Pattern(NamedTuple):
    """Such as `(heads a) b -> b heads a`, with the sizes that it names. It is "" for no change."""

    text: str = ""
    sizes: Sizes = ()


class Facing(NamedTuple):
    """A tensor seen as a matrix that has a row for each of its layer's outputs."""

    shape: Shape
    rows: int
    cut: int  # how many of its axes, less those of size 1, make the first of the matrix's two
    is_turned: bool  # its rows are stored last
    is_stacked: bool = False  # it is one matrix for each expert, each with its rows last

    @property
    def columns(self) -> int:
        """The number of the layer's inputs."""
        return prod(self.shape) // self.rows

    @property
    def _matrix(self) -> Shape:
        return (self.rows, self.columns) if self.columns > 1 else (self.rows,)

    @property
    def read(self) -> str:
        """The pattern from the tensor to the matrix."""
        axes = tuple(range(len(squeezed(self.shape))))
        order = (*axes[self.cut :], *axes[: self.cut]) if self.is_turned else axes
        order = _EACH_TURNED if self.is_stacked else order
        return (pattern(self.shape, order, self._matrix) or Pattern()).text

    @property
    def write(self) -> Pattern:
        """The pattern from the matrix to the tensor."""
        if self.is_stacked:
            return split_first(self._matrix, _EACH_TURNED, self.shape) or Pattern()
        axes = tuple(range(len(squeezed(self._matrix))))
        return pattern(self._matrix, axes[:: -1 if self.is_turned else 1], self.shape) or Pattern()


def flat(shape: Shape) -> Facing:
    """Return the facing of a bias, which has a row for each value whatever its shape."""
    return Facing(shape, prod(shape), len(squeezed(shape)), False)


def facings(shape: Shape) -> list[Facing]:
    """Return each way to see a tensor as a matrix, with its first or last axes as rows."""
    sizes = squeezed(shape)
    if len(sizes) < 2:
        return [flat(shape)]
    stacked = (
        [Facing(shape, sizes[0] * sizes[2], 1, True, True)] if len(shape) == len(sizes) == 3 else []
    )
    return stacked + [
        Facing(shape, prod(sizes[cut:] if is_turned else sizes[:cut]), cut, is_turned)
        for cut in range(1, len(sizes))
        for is_turned in (False, True)
    ]


@lru_cache(maxsize=4096)
def pattern(before: Shape, order: Shape, after: Shape) -> Pattern | None:
    """Put the axes that are longer than 1 in `order`, and merge or split them to get `after`."""
    if before == after and list(order) == sorted(order):
        return Pattern()
    moved = [squeezed(before)[axis] for axis in order]
    edges = sorted({1, *accumulate(moved, mul), *accumulate(after, mul)})
    if prod(before) != prod(after) or any(high % low for low, high in pairwise(edges)):
        return None
    # Each stretch between two edges is an axis of the pattern, and is known by its upper edge.
    own_edges = dict(zip(order, _stretches(moved, edges)))
    names: dict[int, str] = {}
    sizes: list[tuple[str, int]] = []
    for letter, (_, group) in zip(ascii_lowercase, sorted(own_edges.items())):
        names[group[-1]] = letter
        for edge in group[:-1]:
            names[edge] = "heads" + "_" * len(sizes)
            sizes.append((names[edge], edge // edges[edges.index(edge) - 1]))
    in_turn = iter(group for _, group in sorted(own_edges.items()))
    sides = [next(in_turn) if size > 1 else [] for size in before], _stretches(after, edges)
    left, right = (" ".join(_group(names[e] for e in group) for group in side) for side in sides)
    return Pattern(f"{left} -> {right}".strip(), tuple(sizes))


def _stretches(sizes: Sequence[int], edges: list[int]) -> list[list[int]]:
    ends = [1, *accumulate(sizes, mul)]
    return [[edge for edge in edges if low < edge <= high] for low, high in pairwise(ends)]


def _group(axes: Iterable[str]) -> str:
    names = list(axes) or ["1"]
    return names[0] if len(names) == 1 else f"({' '.join(names)})"


@lru_cache(maxsize=4096)
def rearrangements(before: Shape, after: Shape, expected: Shape) -> tuple[Pattern, ...]:
    """Return the patterns from `before` to `after`, starting with the order `expected`."""
    long_axes = [axis for axis, size in enumerate(before) if size > 1]
    usual = tuple(long_axes.index(axis) for axis in expected if axis in long_axes)
    orders = [usual, *(permutations(sorted(usual)) if len(usual) <= _MOST_AXES else ())]
    found = {
        order: moved for order in orders if (moved := pattern(before, order, after)) is not None
    }

    def is_regrouped(order: Shape) -> bool:
        return tuple(squeezed(before)[axis] for axis in order) != squeezed(after)

    if len(squeezed(before)) == len(squeezed(after)):  # or any order of the axes would do
        return tuple(moved for order, moved in found.items() if not is_regrouped(order))
    if len(squeezed(before)) < len(squeezed(after)) <= _MOST_AXES:
        splits = (
            split_first(before, order, after) for order in permutations(range(len(squeezed(after))))
        )
        return _likeliest([*found.values(), *filter(None, splits)])
    return _likeliest(found.values())


def split_first(before: Shape, order: Shape, after: Shape) -> Pattern | None:
    """Return the inverse of putting the axes of `after` in `order` and merging them."""
    merging = pattern(after, order, before)
    if merging is None or merging.sizes or not merging.text:
        return None
    right, left = merging.text.split(" -> ")
    text, sizes = f"{left} -> {right}", list[tuple[str, int]]()
    for group in re.findall(r"\((.*?)\)", left):
        for letter in group.split()[:-1]:
            name = "heads" + "_" * len(sizes)
            sizes.append((name, squeezed(after)[ascii_lowercase.index(letter)]))
            text = re.sub(rf"\b{letter}\b", name, text)
    return Pattern(text, tuple(sizes))


def _likeliest(patterns: Iterable[Pattern]) -> tuple[Pattern, ...]:
    """Sort patterns so that those which keep merged axes in their order come first."""

    def swaps(candidate: Pattern) -> int:
        sides = candidate.text.split(" -> ")
        return sum(
            other.index(a) > other.index(b)
            for side, other in zip(sides, (re.findall(r"\w+", text) for text in sides[::-1]))
            for group in re.findall(r"\((.*?)\)", side)
            for a, b in pairwise(group.split())
        )

    return tuple(sorted(patterns, key=lambda candidate: (swaps(candidate), len(candidate.sizes))))


def is_movement(axes: Shape, shape: Shape) -> bool:
    """Return whether this order of axes changes the order of any values."""
    moved = [axis for axis in axes if shape[axis] != 1]
    return moved != sorted(moved)


def axis_orders(before: Shape, after: Shape, to_channels_last: bool | None) -> list[Shape]:
    """Return the distinct orders of axes that turn one shape into the other, the usual ones first.

    `to_channels_last` is None where both frameworks keep their channels in the same place.
    """
    rank, usual = len(before), []
    if to_channels_last is not None and rank > 2:
        image = (0, *range(2, rank), 1) if to_channels_last else (0, rank - 1, *range(1, rank - 1))
        usual = [boxes.kernel_order(rank, to_channels_last), image]
    found: dict[Shape, Shape] = {}
    for order in chain(usual, islice(permutations(range(rank)), _MOST_ORDERS)):
        long_axes = tuple(axis for axis in order if before[axis] != 1)
        if tuple(before[axis] for axis in long_axes) == squeezed(after):
            found.setdefault(long_axes, order)
    return list(found.values())
