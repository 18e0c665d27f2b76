"""torch's quantised and sparse tensors, which `--dequantize` reads as plain ones."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

from ...common.errors import damaged
from ...tensors import views
from ...tensors.boxes import Shape
from ...tensors.coded import Codes, Dequantised, Scales
from ...tensors.computed import Scaled, cast
from ...tensors.dtypes import FLOAT32, Rounding
from ...tensors.sparse import Scattered
from ...tensors.tensor import Encoded, InMemory, Tensor, checked_shape


def quantised(codes: Tensor, parameters: Any, label: str) -> Tensor:
    """`parameters` are the scheme, the scales, the zero points and, by channel, their axis."""
    scales, zeros = (
        views.reshape(part, (part.count, 1))
        for part in (n if isinstance(n, Tensor) else InMemory(n) for n in parameters[1:3])
    )
    axis = parameters[3] if len(parameters) > 3 else None
    if scales.shape != zeros.shape or scales.count != (1 if axis is None else codes.shape[axis]):
        raise damaged(label, "the scales of a quantized tensor do not fit its shape")
    return Encoded("a quantized tensor", partial(_dequantised, codes, scales, zeros, axis))


def _dequantised(
    codes: Tensor, scales: Tensor, zeros: Tensor, axis: int | None, rounding: Rounding
) -> Tensor:
    if axis:  # the channels become the rows, and go back
        order = [axis if at == 0 else 0 if at == axis else at for at in range(len(codes.shape))]
        turned = _dequantised(views.permute(codes, order), scales, zeros, 0, rounding)
        return views.permute(turned, order)
    rows = codes.shape[0] if codes.shape else 1
    matrix = views.reshape(codes, (rows, prod(codes.shape[1:])))
    if codes.dtype.size > 1:  # qint32, which only biases are
        values = (matrix.numpy() - zeros.numpy()).astype("f4")
        whole = cast(Scaled(InMemory(values), cast(scales, FLOAT32, "", True)), *rounding)
    else:
        block = (rows if axis is None else 1, matrix.shape[1])
        whole = Dequantised(
            matrix.shape, Codes.of_values(matrix), Scales(scales, block, zeros), rounding
        )
    return views.reshape(whole, codes.shape)


def sparse(layout: str, parts: Any, label: str) -> Tensor:
    """`layout` is torch's name for it, and `parts` are what it pickles for that."""
    make: Callable[[], Tensor]
    if layout == "torch.sparse_coo":
        places, values, size = parts[:3]
        make = partial(Scattered, _shape(size, label), places, values, None, label)
    else:
        starts, places, values, size = parts
        by_columns = layout in ("torch.sparse_csc", "torch.sparse_bsc")
        has_blocks = layout in ("torch.sparse_bsr", "torch.sparse_bsc")
        shape = _shape(size, label)
        make = partial(_compressed, shape, (starts, places, values), by_columns, has_blocks, label)
    return Encoded("a sparse tensor", lambda rounding: make())


def _shape(size: Any, label: str) -> Shape:
    return checked_shape(size.arguments[0] if hasattr(size, "arguments") else size, label)


def _compressed(
    shape: Shape, parts: tuple[Tensor, ...], by_columns: bool, has_blocks: bool, label: str
) -> Tensor:
    starts, places, values = parts
    if len(starts.shape) > 1:  # a batch of matrices
        each = (
            _compressed(
                shape[1:], tuple(views.entry(p, at) for p in parts), by_columns, has_blocks, label
            )
            for at in range(shape[0])
        )
        return views.stack(list(each))
    block = values.shape[1:3] if has_blocks else (1, 1)
    counts, dense = (shape[0] // block[0], shape[1] // block[1]), (*block, *shape[2:])
    blocks = Scattered(
        (*(counts[::-1] if by_columns else counts), *dense),
        views.reshape(places, (1, places.count)),
        views.reshape(values, (places.count, *dense)),
        starts,
        label,
    )
    # (rows of blocks, rows of one, columns of blocks, columns of one, ...)
    order = (*((1, 2, 0, 3) if by_columns else (0, 2, 1, 3)), *range(4, len(blocks.shape)))
    return views.reshape(views.permute(blocks, order), shape)
