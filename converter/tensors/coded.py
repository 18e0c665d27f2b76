"""Lazy tensors over quantised codes: their bytes, their fields, and their floats."""

from __future__ import annotations

from math import lcm
from typing import NamedTuple

from ..common.lazy import Array, np
from . import boxes, kernel
from .boxes import Box, Shape
from .computed import overflow_error
from .dtypes import DTYPES, FLOAT32, DType, Rounding
from .grids import packed_bytes
from .tensor import REORDERED_BLOCK, InMemory, Stored, Tensor

UINT8 = DTYPES["uint8"]
# The four-bit float of MXFP4 and NVFP4. Its highest bit is the sign.
E2M1 = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, -0.0, -0.5, -1.0, -1.5, -2.0, -3.0, -4.0, -6.0)
_BLOCK = 4 << 20  # bytes; a smaller block would spend its time in Python


def as_bytes(tensor: Tensor, dtype: DType = UINT8) -> Tensor:
    """Its little-endian bytes, which lengthen its last axis. `dtype` is one byte wide."""
    if tensor.dtype == dtype:
        return tensor
    shape = (*tensor.shape[:-1], tensor.shape[-1] * tensor.dtype.size)
    if raw := tensor.raw:
        return Stored(raw[0], dtype, shape, raw[1])
    return _Bytes(tensor, dtype, shape)


class _Bytes(Tensor):
    """For a tensor whose bytes do not lie in a file as they are."""

    def __init__(self, words: Tensor, dtype: DType, shape: Shape) -> None:
        self.inputs, self.dtype, self.shape = (words,), dtype, shape

    def read(self, box: Box, out: Array) -> None:
        size, (start, stop) = self.inputs[0].dtype.size, box[-1]
        words = self.inputs[0].part((*box[:-1], (start // size, -(-stop // size))))
        kernel.copy(out, words.view("u1")[..., start % size :][..., : stop - start])


class Unpacked(Tensor):
    """The first `count` fields of `bits` bits in each row of bytes, lowest bits first."""

    def __init__(self, packed: Tensor, bits: int, count: int) -> None:
        self.inputs, self.dtype, self.shape = (packed,), UINT8, (packed.shape[0], count)
        self._bits = bits

    def read(self, box: Box, out: Array) -> None:
        bits = self._bits
        for piece in boxes.cut(box, 1 << 19):
            rows, (start, stop) = piece
            data = self.inputs[0].part((rows, (start * bits // 8, -(-stop * bits // 8))))
            digits = np.unpackbits(data, axis=1, bitorder="little")[:, start * bits % 8 :]
            fields = out[boxes.within(piece, box)]
            fields[...] = 0
            for bit in range(bits):
                fields |= digits[:, bit::bits][:, : stop - start] << bit


def values_of_bytes(dtype: DType) -> Array:
    """What each of the 256 bytes stands for in an 8-bit type, as float32."""
    if dtype.name != "float8_e4m3fn":
        return np.arange(256, dtype="u1").view(dtype.numpy).astype("f4")
    # The usual FP8 is a shifted float16. That spares importing ml_dtypes, which can take 0.8 s.
    positive = (np.arange(128, dtype="u2") << 7).view("f2").astype("f4") * 256
    positive[-1] = np.nan
    return np.concatenate([positive, -positive])


class Codes(NamedTuple):
    """A matrix of codes, as rows of bytes, and the value of each code."""

    rows: Tensor
    table: Tensor
    bits: int = 8  # or 4
    high_first: bool = False  # which half of a byte holds the earlier code

    @classmethod
    def of_values(cls, matrix: Tensor) -> Codes:
        """For a matrix of 8-bit integers or floats, each of which stands for itself."""
        return cls(as_bytes(matrix), InMemory(values_of_bytes(matrix.dtype)))

    @classmethod
    def of_fields(cls, words: Tensor, bits: int, count: int, lowest: int = 0) -> Codes:
        """For integers from `lowest` on, of which each row of words holds `count`."""
        table = InMemory(np.arange(16 if bits <= 4 else 256, dtype="f4") + lowest)
        packed = as_bytes(words)
        if bits in (4, 8):
            return cls(packed, table, bits)
        return cls(Unpacked(packed, bits, count), table)

    @classmethod
    def of_e2m1(cls, packed: Tensor) -> Codes:
        """For four-bit floats, two to a byte."""
        return cls(as_bytes(packed), InMemory(np.array(E2M1, "f4")), 4)


class Scales(NamedTuple):
    """A scale, and perhaps a zero point, for each block of a matrix."""

    values: Tensor
    block: Shape  # the rows and columns that share one
    zeros: Tensor | None = None
    groups: Tensor | None = None  # each column's block, where a block's columns lie apart


class Decoded(Tensor):
    """A matrix that is stored as codes, of which `unit` columns are decoded together."""

    def __init__(self, shape: Shape, unit: int, rounding: Rounding) -> None:
        self.shape, self.dtype, self._unit, self._rounding = shape, rounding.dtype, unit, rounding

    def decode(self, box: Box, out: Array) -> bool:
        """Fill a contiguous array with whole units. True if a finite value did not fit."""
        raise NotImplementedError

    @property
    def order(self) -> Shape:
        return 0, 1

    @property
    def block_size(self) -> int:
        is_transposed = self.inputs[0].order != (0, 1)
        return (REORDERED_BLOCK // 4 if is_transposed else _BLOCK) // self.dtype.size

    def read(self, box: Box, out: Array) -> None:
        # Of a few columns, far more is decoded than is kept.
        most = self.block_size * boxes.count(box) // max(1, boxes.count(self._hull(box)))
        for piece in boxes.cut(box, max(1, most)):
            hull = self._hull(piece)
            part = out[boxes.within(piece, box)]
            is_direct = hull == piece and packed_bytes(part, (0, 1)) is not None
            values = part if is_direct else np.empty(boxes.extent(hull), self.dtype.carrier)
            if self.decode(hull, values) and not self._rounding.allow_overflow:
                raise overflow_error(self._rounding.name, self.dtype)
            if not is_direct:
                kernel.copy(part, values[boxes.within(piece, hull)])

    def _hull(self, box: Box) -> Box:
        rows, (left, right) = box
        return rows, (left - left % self._unit, min(right + -right % self._unit, self.shape[1]))


class Dequantised(Decoded):
    """(table[code] - zero) * scale, computed in float32 and rounded once."""

    def __init__(self, shape: Shape, codes: Codes, scales: Scales, rounding: Rounding) -> None:
        self._codes, self._scales = codes, scales
        parts = (codes.rows, codes.table, scales.values, scales.zeros, scales.groups)
        self.inputs = tuple(part for part in parts if part is not None)
        self._is_in_runs = scales.groups is None and scales.block[1] < shape[1]
        super().__init__(shape, lcm(scales.block[1], 2) if self._is_in_runs else 2, rounding)

    def decode(self, box: Box, out: Array) -> bool:
        codes, scales, (rows, (left, right)) = self._codes, self._scales, box
        work = kernel.Coded(
            codes.rows.part((rows, (left * codes.bits // 8, -(-right * codes.bits // 8)))),
            codes.bits,
            codes.high_first,
            _floats(codes.table, boxes.whole(codes.table.shape)),
            self._for_each_row(scales.values, box),
            self._for_each_row(scales.zeros, box) if scales.zeros else None,
            scales.groups.part(box[1:]).astype("i4") if scales.groups else None,
            scales.block[1],
        )
        return kernel.decode(out, self.dtype, work)

    def _for_each_row(self, by_block: Tensor, box: Box) -> Array:
        (top, bottom), (left, right) = box
        height, width = self._scales.block
        columns = (
            (left // width, -(-right // width)) if self._is_in_runs else (0, by_block.shape[1])
        )
        values = _floats(by_block, ((top // height, -(-bottom // height)), columns))
        return values if height == 1 else values[np.arange(top, bottom) // height - top // height]


def _floats(tensor: Tensor, box: Box) -> Array:
    return kernel.cast(tensor.part(box), tensor.dtype, FLOAT32)[0]
