"""Lazy rearrangements. None changes a value."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from math import prod

from ..common.lazy import Array, np
from . import boxes, kernel
from .boxes import Box, Shape
from .geometry import permuted
from .tensor import STRIPE, Stored, Tensor


def permute(tensor: Tensor, axes: Sequence[int]) -> Tensor:
    """Output axis n is input axis `axes[n]`."""
    if isinstance(tensor, Stored):
        geometry = permuted(tensor.geometry, tuple(axes))
        return tensor if geometry is tensor.geometry else tensor.viewed(geometry, tensor.offset)
    if list(axes) == sorted(axes):
        return tensor
    if isinstance(tensor, _Permuted):
        return permute(tensor.inputs[0], _pick(tensor.axes, axes))
    return _Permuted(tensor, tuple(axes))


def reshape(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """The same values in the same row-major order."""
    shape = tuple(shape)
    if prod(shape) != tensor.count:
        raise ValueError(f"cannot reshape {tensor!r} to {boxes.show(shape)}")
    if shape == tensor.shape:
        return tensor
    if isinstance(tensor, Stored) and (strides := _reshaped_strides(tensor, shape)) is not None:
        return tensor.restrided(shape, strides)
    if isinstance(tensor, _Reshaped):
        return reshape(tensor.inputs[0], shape)
    return _Reshaped(tensor, shape)


def narrow(tensor: Tensor, axis: int, start: int, size: int) -> Tensor:
    """`size` elements from `start` on, along one axis."""
    shape = (*tensor.shape[:axis], size, *tensor.shape[axis + 1 :])
    if not 0 <= start <= start + size <= tensor.shape[axis]:
        raise ValueError(f"{tensor!r} has no {size} elements from {start} on axis {axis}")
    if shape == tensor.shape:
        return tensor
    if isinstance(tensor, Stored):
        return tensor.restrided(shape, tensor.strides, start * tensor.strides[axis])
    origin = tuple(-start if a == axis else 0 for a in range(len(shape)))
    return Assembled(shape, [(origin, tensor)])


def concatenate(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    """The parts one after the other along an axis."""
    first, pieces, size = parts[0], [], 0
    for part in parts:
        sides = [(t.dtype, t.shape[:axis], t.shape[axis + 1 :]) for t in (first, part)]
        if sides[0] != sides[1]:
            raise ValueError(f"cannot join {first!r} and {part!r} on axis {axis}")
        pieces.append((tuple(size if a == axis else 0 for a in range(len(first.shape))), part))
        size += part.shape[axis]
    return Assembled((*first.shape[:axis], size, *first.shape[axis + 1 :]), pieces)


def entry(tensor: Tensor, at: int) -> Tensor:
    """What lies at one place of the first axis."""
    return reshape(narrow(tensor, 0, at, 1), tensor.shape[1:])


def stack(entries: Sequence[Tensor]) -> Tensor:
    """The entries along a new first axis."""
    return concatenate([reshape(entry, (1, *entry.shape)) for entry in entries])


def _pick(values: Sequence[int], axes: Sequence[int]) -> Shape:
    return tuple([values[axis] for axis in axes])


def _groups(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of old and of new axes that hold the same elements, unit axes aside."""
    olds, news = ([axis for axis, size in enumerate(s) if size != 1] for s in (old, new))
    groups = []
    while olds:
        left, right = [olds.pop(0)], [news.pop(0)]
        while (a := prod(_pick(old, left))) != (b := prod(_pick(new, right))):
            (left if a < b else right).append((olds if a < b else news).pop(0))
        groups.append((left, right))
    return groups


def _reshaped_strides(tensor: Stored, shape: Shape) -> Shape | None:
    if tensor.raw or not tensor.count:
        return boxes.row_major_strides(shape)
    strides = [0] * len(shape)
    for olds, news in _groups(tensor.shape, shape):
        if any(tensor.strides[a] != tensor.strides[b] * tensor.shape[b] for a, b in pairwise(olds)):
            return None
        for axis, step in zip(news, boxes.row_major_strides(_pick(shape, news))):
            strides[axis] = step * tensor.strides[olds[-1]]
    return tuple(strides)


class _Permuted(Tensor):
    """For a tensor that has no strides to reorder."""

    def __init__(self, source: Tensor, axes: Shape) -> None:
        self.inputs, self.axes = (source,), axes
        self.dtype, self.shape = source.dtype, _pick(source.shape, axes)
        self._back = boxes.inverse(axes)

    @property
    def order(self) -> Shape:
        return _pick(self._back, self.inputs[0].order)

    @property
    def identity(self) -> Hashable:
        return "permute", self.axes, self.inputs[0].identity

    @property
    def reads_grids(self) -> bool:
        return self.inputs[0].reads_grids

    def read(self, box: Box, out: Array) -> None:
        self.inputs[0].read(tuple(box[axis] for axis in self._back), out.transpose(self._back))


class _Reshaped(Tensor):
    """For a tensor whose strides cannot express the new shape."""

    def __init__(self, source: Tensor, shape: Shape) -> None:
        self.inputs, self.dtype, self.shape = (source,), source.dtype, shape
        self._groups = _groups(source.shape, shape) if source.count else []

    @property
    def order(self) -> Shape:
        place = boxes.inverse(self.inputs[0].order)
        groups = sorted(self._groups, key=lambda group: place[group[0][0]])
        moved = [axis for _, news in groups for axis in news]
        return (*(axis for axis in range(len(self.shape)) if axis not in moved), *moved)

    @property
    def identity(self) -> Hashable:
        return "reshape", self.shape, self.inputs[0].identity

    def read(self, box: Box, out: Array) -> None:
        """Read the smallest box of the source that holds this one, then index into it."""
        source = self.inputs[0]
        hull, strides = list(boxes.whole(source.shape)), [0] * len(self.shape)
        skip, held = 0, 1
        for olds, news in reversed(self._groups):
            steps = boxes.row_major_strides(_pick(self.shape, news))
            first = sum(box[axis][0] * step for axis, step in zip(news, steps))
            last = sum((box[axis][1] - 1) * step for axis, step in zip(news, steps))
            for axis, step in zip(olds, boxes.row_major_strides(_pick(source.shape, olds))):
                (low, first), (high, last) = divmod(first, step), divmod(last, step)
                hull[axis] = (low, high + 1)
                if low != high:
                    break
            skip += first * held
            for axis, step in zip(news, steps):
                strides[axis] = step * held * self.dtype.size
            held *= prod(hull[axis][1] - hull[axis][0] for axis in olds)
        if held == out.size and out.flags.c_contiguous:
            source.read(tuple(hull), out.reshape(boxes.extent(tuple(hull))))
        elif held * self.dtype.size > 4 * STRIPE:
            for half in boxes.cut(box, (out.size + 1) // 2, self.order):
                self.read(half, out[boxes.within(half, box)])
        else:
            values = source.part(tuple(hull))
            kernel.copy(out, np.ndarray(out.shape, out.dtype, values, skip * out.itemsize, strides))


class Broadcast(Tensor):
    """A tensor repeated along its axes of size 1, as numpy broadcasts it."""

    def __init__(self, source: Tensor, shape: Shape) -> None:
        if len(source.shape) != len(shape) or any(
            a not in (1, b) for a, b in zip(source.shape, shape)
        ):
            raise ValueError(f"cannot broadcast {source!r} to {boxes.show(shape)}")
        self.inputs, self.dtype, self.shape = (source,), source.dtype, shape

    def read(self, box: Box, out: Array) -> None:
        source = self.inputs[0]
        out[...] = source.part(
            tuple(side if n > 1 else (0, 1) for side, n in zip(box, source.shape))
        )


class Reversed(Tensor):
    """Back to front along some axes."""

    def __init__(self, source: Tensor, axes: Shape) -> None:
        self.inputs, self.dtype, self.shape, self._axes = (
            (source,),
            source.dtype,
            source.shape,
            axes,
        )

    @property
    def identity(self) -> Hashable:
        return "reverse", self._axes, self.inputs[0].identity

    def read(self, box: Box, out: Array) -> None:
        for stripe in boxes.cut(box, STRIPE // self.dtype.size, self.order):
            mirrored = list(stripe)
            for axis in self._axes:
                mirrored[axis] = (
                    self.shape[axis] - stripe[axis][1],
                    self.shape[axis] - stripe[axis][0],
                )
            out[boxes.within(stripe, box)] = np.flip(
                self.inputs[0].part(tuple(mirrored)), self._axes
            )


class Assembled(Tensor):
    """Pieces, each placed with its first element at an origin. Together they cover the shape."""

    def __init__(self, shape: Shape, pieces: Sequence[tuple[Shape, Tensor]]) -> None:
        self.shape, self.dtype, self._pieces = shape, pieces[0][1].dtype, pieces
        self.inputs = tuple(piece for _, piece in pieces)

    @property
    def identity(self) -> Hashable:
        return self.shape, tuple((origin, piece.identity) for origin, piece in self._pieces)

    @property
    def reads_grids(self) -> bool:
        return all(piece.reads_grids for piece in self.inputs)

    def read(self, box: Box, out: Array) -> None:
        for origin, piece in self._pieces:
            shared = tuple(
                (max(start, at), min(stop, at + size))
                for (start, stop), at, size in zip(box, origin, piece.shape)
            )
            if all(start < stop for start, stop in shared):
                shifted = tuple(
                    (start - at, stop - at) for (start, stop), at in zip(shared, origin)
                )
                piece.read(shifted, out[boxes.within(shared, box)])


def tile(shape: Shape, pieces: Sequence[tuple[Shape, Tensor]]) -> Tensor:
    """Assemble pieces that a file lists, which must cover the shape exactly once."""
    if len(pieces) == 1 and pieces[0][1].shape == shape and not any(pieces[0][0]):
        return pieces[0][1]
    # Inclusion and exclusion: boxes tile another exactly when their signed corners cancel to its.
    corners: dict[Shape, int] = {}
    for origin, size, weight in [
        ((0,) * len(shape), shape, -1),
        *((o, t.shape, 1) for o, t in pieces),
    ]:
        if not len(origin) == len(size) == len(shape) <= 8:
            raise ValueError("the slices of a tensor do not fit its shape")
        signed: list[tuple[Shape, int]] = [((), weight)]
        for start, length in zip(origin, size):
            ends = ((start, 1), (start + length, -1))
            signed = [((*at, end), sign * flip) for at, sign in signed for end, flip in ends]
        for corner, sign in signed:
            corners[corner] = corners.get(corner, 0) + sign
    if any(corners.values()) or len({piece.dtype for _, piece in pieces}) != 1:
        raise ValueError("the slices of a tensor do not cover it")
    return Assembled(shape, pieces)
