"""FP8 or int8 weights with scales by tensor, channel or block, whichever library wrote them."""

from collections.abc import Iterator

from ....tensors import views
from ....tensors.coded import Codes, Dequantised
from ....tensors.tensor import Tensor
from .blocks import scales_of, with_groups
from .stored import Plain, StoredModel

METHODS = ("fp8", "fbgemm_fp8", "mxfp8", "modelopt")


def weights(model: StoredModel) -> Iterator[Plain]:
    """Each 8-bit matrix, or stack of experts, that has scales beside it."""
    for name, codes in model.tensors.items():
        is_coded = codes.dtype.name.startswith(("float8_e4", "float8_e5", "int8"))
        if not is_coded or len(codes.shape) < 2 or not codes.count:
            continue
        spellings = [f"{name}_scale_inv", f"{name}_scale"]  # despite its name, the first multiplies
        if f".{name}".endswith(".weight"):
            spellings += [name.removesuffix("weight") + leaf for leaf in ("scale_weight", "scale")]
        for scale in model.present(spellings)[:1]:
            if not codes.dtype.is_float and scale != f"{name}_scale":
                raise model.unread(f"'{name}', whose integers may be pairs of four-bit floats")
            extras = model.present(
                [f"{name}_zero_point", f"{name}_g_idx", name.removesuffix("weight") + "comfy_quant"]
            )
            zeros = model.tensors.get(f"{name}_zero_point")
            tensor = _scaled(model, name, scale, (codes, model.need(scale), zeros))
            yield Plain(name, tensor, (name, scale, *extras))


def _scaled(
    model: StoredModel, name: str, scale_name: str, parts: tuple[Tensor, Tensor, Tensor | None]
) -> Tensor:
    codes, stored, zeros = parts
    if zeros and zeros.shape != stored.shape:
        raise model.fault(f"{name}_zero_point", f"does not have the shape of '{scale_name}'")
    if len(codes.shape) > 2 and stored.count == 1:  # a convolution
        matrix = views.reshape(codes, (codes.shape[0], codes.count // codes.shape[0]))
        return views.reshape(_scaled(model, name, scale_name, (matrix, stored, zeros)), codes.shape)
    if len(codes.shape) > 2:
        if stored.shape[0] != codes.shape[0]:
            raise model.fault(scale_name, f"has no scales for each of {codes.shape[0]} matrices")
        experts = []
        for at in range(codes.shape[0]):
            expert = (
                views.entry(codes, at),
                views.entry(stored, at),
                zeros and views.entry(zeros, at),
            )
            experts.append(_scaled(model, name, scale_name, expert))
        return views.stack(experts)
    scales = scales_of(model, scale_name, stored, codes.shape)
    if zeros:
        scales = scales._replace(zeros=views.reshape(zeros, scales.values.shape))
    if f"{name}_g_idx" in model.tensors:
        scales = with_groups(model, scales, f"{name}_g_idx", codes.shape[1])
    return Dequantised(codes.shape, Codes.of_values(codes), scales, model.rounding(name))
