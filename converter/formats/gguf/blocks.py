"""Tensors of GGUF's quantised types, of which the `gguf` package decodes the rare ones."""

from collections.abc import Mapping
from functools import partial
from math import prod
from typing import Any

import gguf

from ...common.errors import damaged
from ...common.lazy import Array, np
from ...tensors import kernel, views
from ...tensors.blobs import Blob
from ...tensors.boxes import Box, Shape
from ...tensors.coded import Decoded
from ...tensors.dtypes import DTYPES, FLOAT32, Rounding
from ...tensors.tensor import STRIPE, Encoded, Stored, Tensor, Unreadable
from .header import TensorPlace


def size_of(place: TensorPlace) -> int | None:
    """Return how many bytes a tensor takes, if the package knows its type."""
    sizes: Mapping[Any, tuple[int, int]] = gguf.GGML_QUANT_SIZES  # its keys are an IntEnum's
    width, size = sizes.get(place.type, (0, 0))
    return prod(place.shape) // width * size if width else None


def encoded(blob: Blob, place: TensorPlace) -> Tensor:
    """A tensor that `--dequantize` can read, if the package knows its type."""
    try:
        kind = gguf.GGMLQuantizationType(place.type)
        width, size = gguf.GGML_QUANT_SIZES[kind]
        gguf.dequantize(np.zeros((1, size), "u1"), kind)
    except (ValueError, NotImplementedError):
        return Unreadable(f"of GGUF's type {place.type}")
    if not place.shape or place.shape[-1] % width:
        raise damaged(blob.label, f"a {kind.name} tensor's rows are not whole blocks")
    shape = (prod(place.shape[:-1]), place.shape[-1] // width * size)
    rows = Stored(blob, DTYPES["uint8"], shape, place.offset)
    tensor = Encoded(f"a quantized tensor ({kind.name})", partial(_plain, rows, kind, place.shape))
    tensor.shape = place.shape
    return tensor


def _plain(
    rows: Tensor, kind: gguf.GGMLQuantizationType, shape: Shape, rounding: Rounding
) -> Tensor:
    return views.reshape(_Blocks(rows, kind, rounding), shape)


class _Blocks(Decoded):
    """A matrix whose rows are runs of blocks."""

    def __init__(self, rows: Tensor, kind: gguf.GGMLQuantizationType, rounding: Rounding) -> None:
        self._kind, (width, self._size) = kind, gguf.GGML_QUANT_SIZES[kind]
        self.inputs = (rows,)
        super().__init__((rows.shape[0], rows.shape[1] // self._size * width), width, rounding)

    @property
    def block_size(self) -> int:
        return STRIPE // 2  # the package makes several arrays of so many floats

    def decode(self, box: Box, out: Array) -> bool:
        rows, (left, right) = box
        stored = left // self._unit * self._size, right // self._unit * self._size
        data = self.inputs[0].part((rows, stored))
        overflowed = kernel.decode_blocks(out, self.dtype, data, self._kind.name)
        if overflowed is None:
            with np.errstate(all="ignore"):  # as one row, since it loops over groups of rows
                values = gguf.dequantize(data.reshape(1, -1), self._kind).reshape(out.shape)
            out[...], overflowed = kernel.cast(values, FLOAT32, self.dtype)
        return overflowed
