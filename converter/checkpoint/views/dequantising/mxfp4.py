"""MXFP4 as gpt-oss stores its experts: blocks of 32 four-bit floats, each with a power of two."""

from collections.abc import Iterator

from ....tensors import views
from ....tensors.coded import Codes, Dequantised, Scales, as_bytes
from ....tensors.dtypes import DTYPES
from .stored import Plain, StoredModel

METHODS = ("mxfp4",)


def weights(model: StoredModel) -> Iterator[Plain]:
    """transformers calls the parts `NAME_blocks` and `NAME_scales`, and the original has a dot."""
    for stored, blocks in model.tensors.items():
        if not stored.endswith(("_blocks", ".blocks")) or blocks.dtype.name != "uint8":
            continue
        name, scale_name = stored[: -len("_blocks")], stored.removesuffix("blocks") + "scales"
        if len(blocks.shape) < 3 or blocks.shape[-1] != 16 or not blocks.count:
            raise model.fault(stored, "does not hold blocks of 16 bytes")
        model.require_shape(scale_name, blocks.shape[:-1])
        *leading, groups, _ = blocks.shape
        rows = blocks.count // (16 * groups)
        powers = as_bytes(model.need(scale_name, "uint8"), DTYPES["float8_e8m0fnu"])
        matrix = Dequantised(
            (rows, 32 * groups),
            Codes.of_e2m1(views.reshape(blocks, (rows, 16 * groups))),
            Scales(views.reshape(powers, (rows, groups)), (1, 32)),
            model.rounding(name),
        )
        tensor = views.reshape(matrix, (*leading, 32 * groups))
        if stored.endswith("_blocks") and len(tensor.shape) == 3:
            tensor = views.permute(tensor, (0, 2, 1))  # transformers' experts compute x @ W
        yield Plain(name, tensor, (stored, scale_name))
