"""The lazy tensor: a dtype, a shape, and a way to read any box of it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from math import prod
from typing import Any

from ..common import limits
from ..common.errors import SourceError, UsageError, damaged
from ..common.lazy import Array, np
from . import boxes, kernel
from .blobs import Blob
from .boxes import Box, Shape
from .dtypes import DTYPES, DType, Rounding
from .geometry import IMPOSSIBLE_STRIDES, MOST, Geometry, checked_geometry, geometry_of, span
from .grids import Grid, Target, is_packed, packed_bytes
from .scratch import scratch

STRIPE = 2 << 20  # bytes in flight inside one read
PLAIN_BLOCK = 1 << 20  # stays in the cache between reading and writing
REORDERED_BLOCK = limits.BLOCK_MEMORY // limits.THREADS  # each is a pass over the source
_SKIPPABLE_GAP = 2048  # reading this many unwanted bytes costs about one more system call


class Tensor:
    """A kind of tensor fills in `read`. Making one reads nothing."""

    __slots__ = ()

    dtype: DType
    shape: Shape
    inputs: tuple[Tensor, ...] = ()

    @property
    def reads_grids(self) -> bool:
        """Whether `read` also takes a Grid for `out`."""
        return False

    def read(self, box: Box, out: Array) -> None:
        """Fill `out`, a carrier array of the box's shape that may have any strides."""
        raise NotImplementedError

    @property
    def count(self) -> int:
        """Of its elements."""
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of its elements together."""
        return self.count * self.dtype.size

    @property
    def order(self) -> Shape:
        """The axes as the stored bytes lie, outermost first."""
        return self.inputs[0].order if self.inputs else tuple(range(len(self.shape)))

    @property
    def largest_update(self) -> float:
        """A bound on what a matrix product added to it, whose rounding varies by run."""
        return max((input.largest_update for input in self.inputs), default=0.0)

    @property
    def identity(self) -> Hashable:
        """Equal for tensors that are known to be the same without reading them."""
        return self

    @property
    def raw(self) -> tuple[Blob, int] | None:
        """Where the row-major little-endian bytes lie, if they do."""
        return None

    @property
    def block_size(self) -> int:
        """How many elements to read at a time when going through in row-major order."""
        order = [axis for axis in self.order if self.shape[axis] > 1]
        return (PLAIN_BLOCK if order == sorted(order) else REORDERED_BLOCK) // self.dtype.size

    def check(self) -> None:
        """Finish checking the stored checksums behind this tensor."""
        for tensor in self.inputs:
            tensor.check()

    def fill(self, box: Box, block: memoryview) -> None:
        """Put a box's row-major bytes into `block`."""
        shape = boxes.extent(box)
        out: Any = (
            Grid.packed(block, shape, self.dtype.size)
            if self.reads_grids
            else np.ndarray(shape, self.dtype.carrier, block)
        )
        self.read(box, out)

    def fill_all(self, block: memoryview) -> None:
        """As `fill`, for all of a tensor that is not empty."""
        self.fill(boxes.whole(self.shape), block)

    def part(self, box: Box) -> Array:
        """One box, as a carrier array."""
        out = np.empty(boxes.extent(box), self.dtype.carrier)
        if out.size:
            self.read(box, out)
        return out

    def numpy(self) -> Array:
        """All of it, in its own dtype and with its checksum checked."""
        values = self.part(boxes.whole(self.shape))
        self.check()
        return values.view(self.dtype.numpy)

    def blocks(self) -> Iterator[memoryview]:
        """The row-major bytes in bounded blocks, checked by the time they end."""
        if raw := self.raw:
            for start in range(0, self.nbytes, PLAIN_BLOCK):
                block = memoryview(bytearray(min(PLAIN_BLOCK, self.nbytes - start)))
                raw[0].read_into(raw[1] + start, block)
                yield block
        else:
            for box in boxes.cut(boxes.whole(self.shape), self.block_size):
                block = memoryview(bytearray(boxes.count(box) * self.dtype.size))
                self.fill(box, block)
                yield block
        self.check()

    def __repr__(self) -> str:
        return f"<{self.dtype} {boxes.show(self.shape)}>"


def checked_shape(shape: Any, label: str) -> Shape:
    """A shape taken from a file."""
    try:
        return checked_geometry(1, shape).shape
    except ValueError as error:
        raise damaged(label, str(error)) from None


class Stored(Tensor):
    """Elements in a blob. `offset` counts bytes; `strides` count elements."""

    __slots__ = ("big_endian", "blob", "dtype", "geometry", "nbytes", "offset", "shape")

    nbytes: int

    def __init__(
        self,
        blob: Blob,
        dtype: DType,
        shape: Any,
        offset: int = 0,
        strides: Any = None,
        big_endian: bool = False,
    ) -> None:
        try:
            self.geometry = geometry = checked_geometry(dtype.size, shape, strides)
        except ValueError as error:
            raise damaged(blob.label, str(error)) from None
        if type(offset) is not int or not 0 <= offset < MOST:
            raise damaged(blob.label, IMPOSSIBLE_STRIDES)
        self.blob, self.dtype, self.offset = blob, dtype, offset
        self.shape, self.nbytes = geometry.shape, geometry.nbytes
        self.big_endian = big_endian and dtype.size > 1
        if geometry.nbytes:
            blob.require(offset, geometry.span)
        if geometry.nbytes > geometry.span:
            limits.check_expansion(blob.label, geometry.span, geometry.nbytes)

    @classmethod
    def filling(
        cls, blob: Blob, dtype: DType, shape: Any, fortran: bool = False, big_endian: bool = False
    ) -> Stored:
        """A tensor that must take up the whole blob."""
        strides = None
        if fortran:
            strides = boxes.row_major_strides(checked_shape(shape, blob.label)[::-1])[::-1]
        tensor = cls(blob, dtype, shape, 0, strides, big_endian)
        if tensor.nbytes != blob.size:
            raise tensor.misfit(blob.size)
        return tensor

    def misfit(self, size: int) -> SourceError:
        """The error for a file that gives it another number of bytes than it needs."""
        return damaged(self.blob.label, f"{size:,} bytes are stored for a {self!r} tensor")

    def viewed(self, geometry: Geometry, offset: int) -> Stored:
        """Some of the same elements, which therefore need no checking."""
        view = Stored.__new__(Stored)
        view.blob, view.dtype, view.big_endian = self.blob, self.dtype, self.big_endian
        view.geometry, view.offset = geometry, offset
        view.shape, view.nbytes = geometry.shape, geometry.nbytes
        return view

    def restrided(self, shape: Shape, strides: Shape, skip: int = 0) -> Stored:
        """As `viewed`, leaving out `skip` elements at the start."""
        size = self.dtype.size
        return self.viewed(geometry_of(size, shape, strides), self.offset + skip * size)

    def retyped(self, dtype: DType) -> Stored:
        """The same bytes as another dtype of the same width."""
        return Stored(self.blob, dtype, self.shape, self.offset, self.strides, self.big_endian)

    @property
    def strides(self) -> Shape:
        """In elements."""
        return self.geometry.strides

    @property
    def order(self) -> Shape:
        return self.geometry.order

    @property
    def identity(self) -> Hashable:
        return self.blob, self.offset, self.dtype, self.shape, self.geometry.strides

    @property
    def raw(self) -> tuple[Blob, int] | None:
        return (self.blob, self.offset) if self.geometry.is_packed and not self.big_endian else None

    def check(self) -> None:
        self.blob.check()

    @property
    def reads_grids(self) -> bool:
        return True

    def fill(self, box: Box, block: memoryview) -> None:
        if len(block) == self.nbytes > 0:
            self.fill_all(block)
        else:
            super().fill(box, block)

    def fill_all(self, block: memoryview) -> None:
        geometry = self.geometry
        if geometry.is_packed and not self.big_endian:
            self.blob.read_into(self.offset, block)
        elif geometry.span <= geometry.nbytes <= STRIPE and not self.big_endian:
            stored = scratch(geometry.span, "stripe")
            self.blob.read_into(self.offset, stored)
            kernel.pack(block, stored, geometry)
        else:
            super().fill(boxes.whole(self.shape), block)

    def read(self, box: Box, out: Target) -> None:
        order = self.order
        is_one_run = not self.big_endian and is_packed(out.shape, self.strides, 1, order)
        if is_one_run and (data := packed_bytes(out, order)) is not None:
            self.blob.read_into(self._start(box), data)
            return
        if out.size * self.dtype.size <= STRIPE:
            self._read_stripe(box, order, out)
            return
        for stripe in boxes.cut(box, STRIPE // self.dtype.size, order):
            self._read_stripe(stripe, order, out[boxes.within(stripe, box)])

    def _start(self, box: Box) -> int:
        skip = sum(start * stride for (start, _), stride in zip(box, self.strides))
        return self.offset + skip * self.dtype.size

    def _read_stripe(self, box: Box, order: Shape, out: Target) -> None:
        """Read the stripe as one run of bytes, or one per row if rows lie far apart."""
        size, shape = self.dtype.size, out.shape
        strides = list(self.geometry.steps)
        outer = next((axis for axis in order if shape[axis] > 1), None)
        rows, stride, run = 1, 0, span(shape, self.strides) * size
        if outer is not None:
            row = run - (shape[outer] - 1) * strides[outer]
            # The first block reads whole rows where a checksum would need them anyway.
            is_first = not any(start for axis, (start, _) in enumerate(box) if axis != outer)
            sums = is_first and self.blob.is_summed and strides[outer] * 32 <= STRIPE
            if strides[outer] - row > _SKIPPABLE_GAP and not sums:
                rows, stride, run = shape[outer], strides[outer], row
                strides[outer] = row
            if rows * run > 2 * STRIPE:
                for half in boxes.cut(box, (out.size + 1) // 2, order):
                    self._read_stripe(half, order, out[boxes.within(half, box)])
                return
        buffer = scratch(rows * run, "stripe")
        if rows == 1:
            self.blob.read_into(self._start(box), buffer)
        else:
            self.blob.gather(self._start(box), stride, run, buffer)
        if self.big_endian:
            np.frombuffer(buffer, self.dtype.carrier).byteswap(inplace=True)
        kernel.copy(out, Grid(buffer, shape, tuple(strides), size))


class InMemory(Tensor):
    """An array that a program has handed us."""

    def __init__(self, values: Any) -> None:
        array = np.asarray(values)
        if array.dtype.name not in DTYPES:
            raise UsageError(f"An array of {array.dtype} is not a tensor.", "Pass numbers.")
        self.dtype, self.shape = DTYPES[array.dtype.name], array.shape
        self._array = array.astype(self.dtype.numpy, copy=False).view(self.dtype.carrier)

    def read(self, box: Box, out: Array) -> None:
        kernel.copy(out, self._array[boxes.within(box, boxes.whole(self.shape))])


class Unreadable(Tensor):
    """A tensor of a kind that we do not read. It stops only the work that needs it."""

    dtype = DType("unsupported", 1, "")
    shape: Shape = ()

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def error(self, name: str) -> SourceError:
        """The error for work that needs it. `name` says where it lies."""
        return SourceError(
            f"{name} is {self.kind}, which weightferry does not read.",
            "Save it as a plain dense tensor, or leave it out with --drop.",
        )

    def read(self, box: Box, out: Array) -> None:
        raise self.error("A tensor")


class Encoded(Unreadable):
    """A quantised or sparse tensor. Only `--dequantize` reads it, by way of `decode`."""

    def __init__(self, kind: str, decode: Callable[[Rounding], Tensor]) -> None:
        self.kind, self.decode = kind, decode

    def error(self, name: str) -> SourceError:
        return SourceError(
            f"{name} is {self.kind}, which weightferry does not carry as it is.",
            "Pass --dequantize to read it as a plain dense tensor, or leave it out with --drop.",
        )


class Share(Unreadable):
    """One rank's pieces of a tensor, each with the place of its first element in the whole."""

    def __init__(self, whole: Shape, pieces: Sequence[tuple[Shape, Tensor]], ranks: int) -> None:
        self.whole, self.pieces, self.ranks = whole, pieces, ranks
        self.kind = f"one rank's share of a tensor that {ranks} ranks hold"

    def error(self, name: str) -> SourceError:
        return SourceError(
            f"{name} is {self.kind}.", "Name the folder that holds the files of all ranks."
        )
