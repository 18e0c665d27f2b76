"""Keras 3's int8 layers, whose variables are the codes, any bias, and then the scales.

A weight is its code over its scale. The file does not say along which axes the scales lie, but the
codes do: the largest of those that share a scale is 127.
"""

from collections.abc import Iterator
from math import prod

from ....common.lazy import np
from ....tensors import boxes, views
from ....tensors.boxes import Shape
from ....tensors.coded import Codes, Dequantised, Scales
from ....tensors.computed import Combined, Filled
from ....tensors.dtypes import FLOAT32
from ....tensors.tensor import Tensor
from .stored import Plain, StoredModel

METHODS = ()
_SAMPLE = 32  # of the scales whose codes are looked at


def weights(model: StoredModel) -> Iterator[Plain]:
    """An embedding with an output layer of its own holds two weights."""
    for name, codes in model.tensors.items():
        if not name.endswith("vars/0") or codes.dtype.name != "int8" or len(codes.shape) < 2:
            continue
        names = model.present(f"{name[:-1]}{number}" for number in range(8))
        is_coded = [model.tensors[name].dtype.name == "int8" for name in names]
        if is_coded == [True, False, True, False]:
            yield _plain(model, name, names[0], names[1])
            yield _plain(model, names[1], names[2], names[3])
        elif is_coded in ([True, False], [True, False, False]):
            yield _plain(model, name, name, names[-1])
        else:
            raise model.unread(f"the layer of '{name}', which is not in the mode int8")


def _plain(model: StoredModel, name: str, codes_name: str, scales_name: str) -> Plain:
    codes, scales = model.need(codes_name), model.need(scales_name, "float")
    shapes = [
        shape for shape in _possible_shapes(codes.shape, scales.count) if _is_full(codes, shape)
    ]
    if "embedding" in codes_name.split("/")[-3:][0] and codes_name.endswith("/0"):
        shapes = [shape for shape in shapes if shape[0] > 1]  # each token has a scale
    if not shapes:
        raise model.unread(f"'{codes_name}', whose codes are not those of the mode int8")
    matrix = views.reshape(codes, (codes.shape[0], codes.count // codes.shape[0]))
    unscaled = Scales(Filled(FLOAT32, (1, 1), 1), matrix.shape)
    floats = Dequantised(matrix.shape, Codes.of_values(matrix), unscaled, model.unrounded(name))
    divisors = views.Broadcast(views.reshape(scales, shapes[0]), codes.shape)
    weight = Combined(np.divide, views.reshape(floats, codes.shape), divisors)
    return Plain(name, model.rounded(weight, name), (codes_name, scales_name))


def _possible_shapes(shape: Shape, count: int) -> Iterator[Shape]:
    """Yield each way to lay so many scales along some of the axes, those of the outputs first."""
    for kept in sorted(range(1 << len(shape)), key=lambda bits: (bits & 1, -bits)):
        laid = tuple(size if kept >> axis & 1 else 1 for axis, size in enumerate(shape))
        if prod(laid) == count:
            yield laid


def _is_full(codes: Tensor, scales: Shape) -> bool:
    """Return whether the codes of each of the first scales reach 127, or are all 0."""
    first = next(iter(boxes.cut(boxes.whole(scales), _SAMPLE)))
    box = tuple(
        side if count > 1 else (0, size) for side, count, size in zip(first, scales, codes.shape)
    )
    shared = tuple(axis for axis, count in enumerate(scales) if count == 1)
    largest = np.abs(codes.part(box).astype("i2")).max(shared)
    return bool(np.isin(largest, (0, 127)).all())
