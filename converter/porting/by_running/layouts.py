"""Lays one model's tensor out as the other model holds its own."""

from collections.abc import Iterator
from itertools import pairwise, product
from math import prod

from ...common.lazy import Array, np
from ...tensors.boxes import Shape

_MOST_BLOCKS = 64  # of a concatenation
_MOST_CUTS = 4096  # ways to place the edges between blocks that are tried


def likeness(first: Array, second: Array) -> float:
    """Return the correlation of two arrays' values; 0 if their shapes differ."""
    if first.shape != second.shape:
        return 0.0
    a, b = (np.nan_to_num(x.astype("f4") - x.mean()).ravel() for x in (first, second))
    return float(a @ b) / (float(np.linalg.norm(a)) * float(np.linalg.norm(b)) or 1.0)


def laid_out_like(values: Array, other: Array, channels: tuple[int, int]) -> Array:
    """Return `values` with the axes of `other`, and with its border of zeros or none.

    `channels` says on which axis each of the two models would hold an image's channels.
    """
    if values.ndim < 3 or values.ndim != other.ndim:
        return values.reshape(other.shape) if values.size == other.size else values
    orders = [np.moveaxis(values, *channels), values, np.moveaxis(values, 1, -1)]
    orders += [np.moveaxis(values, -1, 1), values.swapaxes(0, 1)]
    if fitting := [ordered for ordered in orders if ordered.shape == other.shape]:
        return max(fitting, key=lambda ordered: round(likeness(ordered, other), 1))
    if values.size == other.size:
        return values.reshape(other.shape)
    nearest = max(orders[:2], key=lambda ordered: sum(np.equal(ordered.shape, other.shape)))
    inner, place = nearest[_inside_zeros(nearest, other)], _inside_zeros(other, nearest)
    if other[place].shape != inner.shape:
        return nearest
    padded = np.zeros(other.shape, values.dtype)
    padded[place] = inner
    return padded


def _inside_zeros(values: Array, other: Array) -> tuple[slice, ...]:
    """Return the part within a border of zeros, on each axis on which it is the longer one."""
    sides = []
    for axis, (size, other_size) in enumerate(zip(values.shape, other.shape)):
        filled = np.flatnonzero(np.moveaxis(values, axis, 0).reshape(size, -1).any(1))
        is_longer = size > other_size and filled.size
        sides.append(slice(filled[0], filled[-1] + 1) if is_longer else slice(None))
    return tuple(sides)


def moved_blocks(source: Array, target: Array) -> tuple[Shape, Shape] | None:
    """Return the sizes of the source's blocks of channels, and their order in the target.

    The arrays have one shape. None if no order, or more than one, makes them equal.
    """
    for axis in dict.fromkeys((1 % source.ndim, source.ndim - 1)):
        ours, theirs = (
            np.moveaxis(x, axis, 0).reshape(x.shape[axis], -1) for x in (source, target)
        )
        mix = np.random.default_rng(0).standard_normal((ours.shape[1], 3))
        ours, theirs = ours @ mix, theirs @ mix
        allowed = 1e-4 * np.abs(ours).max()
        matches = np.array([np.abs(ours - channel).max(1) <= allowed for channel in theirs])
        if matches.any(1).all() and len(found := list(_block_orders(matches))) == 1:
            return found[0]
    return None


def _block_orders(matches: Array) -> Iterator[tuple[Shape, Shape]]:
    """`matches` says which of the source's channels each of the target's equals.

    A channel that equals several, as a dead one does, may belong to the block on either side.
    """
    clear = [(at, int(row.argmax()) - at) for at, row in enumerate(matches) if row.sum() == 1]
    edges = [(a, b) for a, b in pairwise(clear) if a[1] != b[1]]
    cuts = [range(before[0] + 1, after[0] + 1) for before, after in edges]
    if not 0 < len(edges) < _MOST_BLOCKS or prod(map(len, cuts)) > _MOST_CUTS:
        return
    shifts = [clear[0][1], *(after[1] for _, after in edges)]
    for chosen in product(*cuts):
        ends = pairwise([0, *chosen, len(matches)])
        blocks = [range(start + shift, stop + shift) for (start, stop), shift in zip(ends, shifts)]
        channels = [channel for block in blocks for channel in block]
        if sorted(channels) == list(range(len(matches))) and matches[:, channels].diagonal().all():
            in_source = sorted(blocks, key=lambda block: block.start)
            yield tuple(map(len, in_source)), tuple(map(in_source.index, blocks))
