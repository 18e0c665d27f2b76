"""MLX's layers: a `weight` of 32-bit words, with `scales` and perhaps `biases` for each group."""

from collections.abc import Iterator

from ....common.json_data import typed
from ....common.lazy import np
from ....tensors import views
from ....tensors.coded import Codes, Dequantised, Scales, as_bytes
from ....tensors.computed import Combined
from ....tensors.dtypes import DTYPES
from ....tensors.tensor import Tensor
from .settings import QuantisationSettings
from .stored import Plain, StoredModel

METHODS = ()  # its config names none
_BITS, _GROUP_SIZES = (2, 3, 4, 5, 6, 8), (32, 64, 128)
_E8M0, _E4M3 = DTYPES["float8_e8m0fnu"], DTYPES["float8_e4m3fn"]
# The modes of floats, by the bits of a code and the size of a group, with the type of their scales.
_FLOATS = {(4, 32): _E8M0, (8, 32): _E8M0, (4, 16): _E4M3}


def weights(model: StoredModel) -> Iterator[Plain]:
    """Linear layers, embeddings and stacks of experts are all packed along their last axis."""
    for start in model.starts_of("scales"):
        name = f"{start}weight"
        words = model.tensors.get(name)
        if words is None or words.dtype.name != "uint32" or len(words.shape) < 2:
            continue
        rows, groups = (
            words.count // model.need(name).shape[-1],
            model.need(f"{start}scales").shape[-1],
        )
        parts = model.present(start + leaf for leaf in ("scales", "biases"))
        for part in parts:
            model.require_shape(part, (*words.shape[:-1], groups))
        packed = views.reshape(words, (rows, words.shape[-1]))
        scales, *biases = (views.reshape(model.tensors[part], (rows, groups)) for part in parts)
        bits, size = _sizes(model, start, 32 * words.shape[-1], groups)
        shape = (rows, groups * size)
        if scales.dtype.is_float:
            model.need(f"{start}biases", "float")
            codes = Codes.of_fields(packed, bits, shape[1])
            matrix = _shifted(
                Dequantised(shape, codes, Scales(scales, (1, size)), model.unrounded(name)),
                biases[0],
            )
        else:
            codes = Codes.of_e2m1(packed) if bits == 4 else Codes.of_values(as_bytes(packed, _E4M3))
            model.need(f"{start}scales", "uint8")
            powers = as_bytes(scales, _FLOATS[bits, size])
            matrix = Dequantised(shape, codes, Scales(powers, (1, size)), model.unrounded(name))
        weight = views.reshape(model.rounded(matrix, name), (*words.shape[:-1], shape[1]))
        yield Plain(name, weight, (name, *parts))


def _sizes(model: StoredModel, start: str, row_bits: int, groups: int) -> tuple[int, int]:
    """Return the bits of a code, and the size of a group. A layer may have settings of its own."""
    settings, layer_settings = model.settings, model.stated.get(start[:-1])
    if isinstance(layer_settings, dict):
        settings = typed(
            QuantisationSettings, layer_settings, f"{model.label}'s quantization_config"
        )
    has_integers = model.tensors[f"{start}scales"].dtype.is_float
    possible = [(b, size) for b in _BITS for size in _GROUP_SIZES] if has_integers else _FLOATS
    fitting = [
        (bits, size)
        for bits, size in possible
        if bits * size * groups == row_bits
        if settings.bits in (None, bits) and settings.group_size in (None, size)
    ]
    if len(fitting) != 1:
        problem = "fits several sizes of codes and groups, and no config.json says which"
        raise model.fault(
            f"{start}weight", problem if fitting else "does not fit its scales and its config"
        )
    return fitting[0]


def _shifted(matrix: Tensor, biases: Tensor) -> Tensor:
    rows, groups = biases.shape
    by_group = (rows, groups, matrix.shape[1] // groups)
    repeated = views.Broadcast(views.reshape(biases, (rows, groups, 1)), by_group)
    return views.reshape(Combined(np.add, views.reshape(matrix, by_group), repeated), matrix.shape)
