"""compressed-tensors' packed weights: integers in words, and NVFP4 or MXFP4 in bytes."""

from collections.abc import Iterator

from ....tensors import views
from ....tensors.boxes import Shape
from ....tensors.coded import Codes, Dequantised, Scales, Unpacked, as_bytes
from ....tensors.computed import Combined, cast
from ....tensors.dtypes import FLOAT32
from ....tensors.tensor import Tensor
from .blocks import scales_of, with_groups
from .stored import Plain, StoredModel

METHODS = ("compressed-tensors",)
_PARTS = ("packed", "scale", "shape", "zero_point", "g_idx", "global_scale")


def weights(model: StoredModel) -> Iterator[Plain]:
    """Its 8-bit weights are not packed, and `scaled.py` reads those."""
    if model.settings.transform_config:
        raise model.unread("a model whose transform_config rotates its activations")
    if (sparsity := model.settings.sparsity_config) and sparsity.format != "dense":
        raise model.unread("compressed-tensors' bitmasks")
    for start in model.starts_of("weight_packed"):
        name = f"{start}weight"
        is_integer = model.tensors[f"{name}_packed"].dtype.name == "int32"
        tensor = _integers(model, name) if is_integer else _floats(model, name)
        yield Plain(name, tensor, model.present(f"{name}_{part}" for part in _PARTS))


def _scales(model: StoredModel, name: str, shape: Shape) -> Scales:
    return scales_of(model, f"{name}_scale", model.need(f"{name}_scale"), shape)


def _floats(model: StoredModel, name: str) -> Tensor:
    packed = model.need(f"{name}_packed", "uint8", 2)
    stated = [
        (weight_scheme.type, weight_scheme.num_bits)
        for weight_scheme in model.settings.weight_schemes
    ]
    if any(
        kind != "int" and (kind, bits) not in (("float", 4), ("float", 8)) for kind, bits in stated
    ):
        raise model.unread(f"'{name}_packed', which may hold other codes than four-bit floats")
    shape = (packed.shape[0], 2 * packed.shape[1])
    scales = _scales(model, name, shape)
    if model.tensors[f"{name}_scale"].dtype.is_float:  # NVFP4's are relative to one more
        divisor = model.need(f"{name}_global_scale", "float")
        if divisor.count != 1:
            raise model.fault(f"{name}_global_scale", "is more than one number")
        by, wide = divisor.numpy().astype("f4").item(), cast(scales.values, FLOAT32, name, True)
        scales = scales._replace(values=Combined(lambda values: values / by, wide))
    return Dequantised(shape, Codes.of_e2m1(packed), scales, model.rounding(name))


def _integers(model: StoredModel, name: str) -> Tensor:
    packed = model.need(f"{name}_packed", "int32", 2)
    model.require_shape(f"{name}_shape", (2,))
    rows, columns = map(int, model.need(f"{name}_shape", "int").numpy())
    stated = {
        weight_scheme.num_bits or 0 for weight_scheme in model.settings.weight_schemes
    }.intersection(range(1, 9)) or {4, 8}
    fitting = [bits for bits in stated if packed.shape == (rows, -(-columns * bits // 32))]
    if len(fitting) != 1:
        widths = " or ".join(map(str, sorted(stated)))
        raise model.fault(f"{name}_packed", f"is not {rows}x{columns} codes of {widths} bits")
    bits, scales = fitting[0], _scales(model, name, (rows, columns))
    lowest = -(1 << bits - 1)
    if zeros := model.tensors.get(f"{name}_zero_point"):
        count, groups = scales.values.shape
        if zeros.dtype.name == "int32":  # packed down the rows, and shifted as the codes are
            model.require_shape(f"{name}_zero_point", (-(-count * bits // 32), groups))
            fields = Unpacked(as_bytes(views.permute(zeros, (1, 0))), bits, count)
            zeros, lowest = views.permute(fields, (1, 0)), 0
        else:
            model.require_shape(f"{name}_zero_point", model.tensors[f"{name}_scale"].shape)
        scales = scales._replace(zeros=views.reshape(zeros, (count, groups)))
    elif {weight_scheme.symmetric for weight_scheme in model.settings.weight_schemes} == {False}:
        model.need(f"{name}_zero_point")
    if f"{name}_g_idx" in model.tensors:
        scales = with_groups(model, scales, f"{name}_g_idx", columns)
    codes = Codes.of_fields(packed, bits, columns, lowest)
    return Dequantised((rows, columns), codes, scales, model.rounding(name))
