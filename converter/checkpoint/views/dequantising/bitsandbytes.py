"""bitsandbytes: NF4 and FP4 by block, whose scales may be quantised in turn, and int8 by row."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import lcm, prod

from ....common import limits
from ....common.json_data import json_record
from ....tensors import views
from ....tensors.coded import Codes, Dequantised, Scales, as_bytes
from ....tensors.computed import Combined, cast
from ....tensors.dtypes import FLOAT32, Rounding
from ....tensors.tensor import Tensor, checked_shape
from .stored import Plain, StoredModel

METHODS = ("bitsandbytes",)
_PARTS = ("absmax", "quant_map", "nested_absmax", "nested_quant_map")


@dataclass(frozen=True)
class _State:
    """A layer's shape and sizes."""

    shape: list[int]
    blocksize: int
    nested_blocksize: int | None = None
    nested_offset: float | None = None


def weights(model: StoredModel) -> Iterator[Plain]:
    """Its layers of four bits, and then those of eight."""
    for kind in ("nf4", "fp4"):
        leaf = f"quant_state.bitsandbytes__{kind}"
        for start in model.starts_of(leaf):
            name = start.removesuffix(".")
            parts = (name, start + leaf, *model.present(start + part for part in _PARTS))
            yield Plain(name, _four_bits(model, name, _state(model, start + leaf)), parts)
    for start in model.starts_of("SCB"):
        parts = model.present(start + leaf for leaf in ("weight", "SCB", "weight_format"))
        yield Plain(f"{start}weight", _eight_bits(model, start), parts)


def _state(model: StoredModel, name: str) -> _State:
    """A layer's shape and sizes are JSON, stored as a tensor of bytes."""
    text = model.need(name, "uint8", 1)
    limits.HEADER.check(model.label, text.nbytes)
    state = json_record(_State, text.numpy().tobytes(), f"{model.label}: '{name}'")
    is_half_nested = (state.nested_blocksize is None) != (state.nested_offset is None)
    nested = 1 if state.nested_blocksize is None else state.nested_blocksize
    if is_half_nested or min(*state.shape, state.blocksize, nested) < 1:
        raise model.fault(name, "does not hold the layer's shape and block size")
    return state


def _flat(tensor: Tensor) -> Tensor:
    return views.reshape(tensor, (1, tensor.count))


def _four_bits(model: StoredModel, name: str, state: _State) -> Tensor:
    """The codes run through all rows. They may be stored as wider words, for FSDP's sake."""
    shape, width = checked_shape(state.shape, model.label), state.blocksize
    packed, count = as_bytes(_flat(model.need(name))), prod(shape)
    if packed.count != (count + 1) // 2:
        raise model.fault(name, f"has {packed.count:,} bytes for {count:,} codes of four bits")
    model.require_shape(f"{name}.quant_map", (16,))
    scales = _block_scales(model, name, state, -(-count // width))
    has_whole_rows = shape[-1] % lcm(width, 2) == 0
    rows = count // shape[-1] if has_whole_rows else 1
    packed, scales = (
        views.reshape(stored, (rows, stored.count // rows)) for stored in (packed, scales)
    )
    codes = Codes(packed, model.tensors[f"{name}.quant_map"], 4, high_first=True)
    matrix = Dequantised(
        (rows, count // rows), codes, Scales(scales, (1, width)), model.rounding(name)
    )
    return views.reshape(matrix, shape)


def _block_scales(model: StoredModel, name: str, state: _State, count: int) -> Tensor:
    model.require_shape(f"{name}.absmax", (count,))
    if state.nested_blocksize is None:
        return model.need(f"{name}.absmax", "float")
    width, offset = state.nested_blocksize, state.nested_offset or 0.0
    model.require_shape(f"{name}.nested_absmax", (-(-count // width),))
    model.require_shape(f"{name}.nested_quant_map", (256,))
    codes = Codes(
        _flat(model.need(f"{name}.absmax", "uint8")), model.tensors[f"{name}.nested_quant_map"]
    )
    scales = Scales(_flat(model.tensors[f"{name}.nested_absmax"]), (1, width))
    centred = Dequantised((1, count), codes, scales, Rounding(FLOAT32, name))
    return Combined(lambda values: values + offset, centred)


def _eight_bits(model: StoredModel, start: str) -> Tensor:
    """`SCB` holds each row's largest magnitude, for which the code is 127."""
    codes = model.need(f"{start}weight", "int8", 2)
    if (order := model.tensors.get(f"{start}weight_format")) and order.numpy().any():
        raise model.unread(f"'{start}weight', which is tiled for one kind of GPU")
    model.require_shape(f"{start}SCB", codes.shape[:1])
    largest = cast(views.reshape(model.need(f"{start}SCB"), (codes.shape[0], 1)), FLOAT32, "", True)
    scales = Scales(Combined(lambda values: values / 127, largest), (1, codes.shape[1]))
    return Dequantised(
        codes.shape, Codes.of_values(codes), scales, model.rounding(f"{start}weight")
    )
