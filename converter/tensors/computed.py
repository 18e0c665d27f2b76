"""Lazy tensors whose values are computed: casts, constants, products and sums."""

import threading
from collections.abc import Callable, Hashable
from functools import cached_property

from ..common.errors import OutputError
from ..common.lazy import Array, np
from ..common.questions import question
from . import boxes, kernel, views
from .boxes import Box, Shape
from .dtypes import FLOAT32, FLOAT64, DType
from .grids import Grid, Target, packed_bytes
from .scratch import scratch
from .tensor import STRIPE, InMemory, Tensor

_POWER_STEPS = 20


class Filled(Tensor):
    """A default: one value throughout, or 0, 1, 2... along the last axis for "range"."""

    def __init__(self, dtype: DType, shape: Shape, value: float | str = 0) -> None:
        self.dtype, self.shape, self.value = dtype, shape, value

    @property
    def reads_grids(self) -> bool:
        return self.value == 0

    def read(self, box: Box, out: Target) -> None:
        if isinstance(out, Grid):
            zero = memoryview(bytes(out.itemsize))
            kernel.copy(out, Grid(zero, out.shape, (0,) * len(out.shape), out.itemsize))
            return
        values = np.arange(*box[-1]) if self.value == "range" else np.array(self.value)
        out[...] = values.astype(self.dtype.numpy).view(self.dtype.carrier)


class Elementwise(Tensor):
    """Computed stripe by stripe in the order that the first input lies on disk."""

    def __init__(self, dtype: DType, *inputs: Tensor) -> None:
        self.dtype, self.inputs, self.shape = dtype, inputs, inputs[0].shape

    def compute(self, box: Box, order: Shape, *values: Array) -> Array:
        """The values at `box`. All arrays are contiguous carriers with their axes in `order`."""
        raise NotImplementedError

    def read(self, box: Box, out: Array) -> None:
        order = self.order
        back = boxes.inverse(order)
        for stripe in boxes.cut(box, STRIPE // self.inputs[0].dtype.size, order):
            sizes = boxes.extent(stripe)
            values = [np.empty([sizes[a] for a in order], t.dtype.carrier) for t in self.inputs]
            for tensor, array in zip(self.inputs, values):
                tensor.read(stripe, array.transpose(back))
            with np.errstate(all="ignore"):
                result = self.compute(stripe, order, *values)
            kernel.copy(out[boxes.within(stripe, box)], result.transpose(back))


class Cast(Tensor):
    """Each stripe is read, cast and, if need be, transposed while it is in the cache."""

    def __init__(self, source: Tensor, dtype: DType, name: str, allow_overflow: bool) -> None:
        self.inputs, self.dtype, self.shape = (source,), dtype, source.shape
        self._name, self._allow_overflow = name, allow_overflow
        self._buffer = f"cast {_depth(source)}"  # a cast of a cast needs buffers of its own

    @property
    def identity(self) -> Hashable:
        return self.dtype, self.inputs[0].identity

    @property
    def reads_grids(self) -> bool:
        return True

    def read(self, box: Box, out: Target) -> None:
        source, order = self.inputs[0], self.order
        stored = views.permute(source, order)
        for stripe in boxes.cut(box, STRIPE // max(source.dtype.size, self.dtype.size), order):
            count, part = boxes.count(stripe), out[boxes.within(stripe, box)]
            values = scratch(count * source.dtype.size, self._buffer)
            stored.fill(tuple(stripe[axis] for axis in order), values)
            packed = packed_bytes(part, order)
            result = scratch(count * self.dtype.size, "cast result") if packed is None else packed
            if (
                kernel.cast_into(result, self.dtype, values, source.dtype)
                and not self._allow_overflow
            ):
                raise overflow_error(self._name, self.dtype)
            if packed is None:
                kernel.copy(part, Grid.packed(result, part.shape, self.dtype.size, order))


def overflow_error(name: str, dtype: DType) -> OutputError:
    """The error for a tensor with a finite value that `dtype` cannot hold."""
    answers = ("--dtype float32", "--allow-overflow")
    return OutputError(
        f"'{name}' has values too large for {dtype}: they would overflow to infinity.",
        "Choose a wider --dtype (bfloat16 has float32's range), or pass --allow-overflow.",
    ).asking(question(name, f"it has values too large for {dtype}", answers))


def _depth(tensor: Tensor) -> int:
    return isinstance(tensor, Cast) + max(map(_depth, tensor.inputs), default=0)


def cast(tensor: Tensor, dtype: DType | None, name: str, allow_overflow: bool) -> Tensor:
    """Floats only. Anything else stays as it is."""
    is_cast = tensor.dtype.is_float and tensor.dtype != dtype
    return Cast(tensor, dtype, name, allow_overflow) if dtype and is_cast else tensor


class Combined(Elementwise):
    """`operation` of several tensors of one shape, in the dtype of the first."""

    def __init__(self, operation: Callable[..., Array], *inputs: Tensor) -> None:
        super().__init__(inputs[0].dtype, *inputs)
        self._operation = operation

    def compute(self, box: Box, order: Shape, *values: Array) -> Array:
        wide = FLOAT32 if self.dtype.is_float and self.dtype.size < 4 else self.dtype
        operands = [v.view(t.dtype.numpy).astype(wide.numpy) for t, v in zip(self.inputs, values)]
        return kernel.cast(np.asarray(self._operation(*operands)), wide, self.dtype)[0]


class Scaled(Elementwise):
    """v * g, where `g` is broadcast over each axis on which it has size 1."""

    def __init__(self, v: Tensor, g: Tensor) -> None:
        super().__init__(v.dtype, v)
        self._g = g
        self._scale: Array | None = None
        self._lock = threading.Lock()

    def _scales(self) -> Array:
        scales: Array = self._g.numpy().astype("f8")
        return scales

    def compute(self, box: Box, order: Shape, *values: Array) -> Array:
        with self._lock:
            if self._scale is None:
                self._scale = self._scales()
        scale = self._scale[_broadcast_at(box, self._g.shape)].transpose(order)
        weight = np.ascontiguousarray(values[0].view(self.dtype.numpy).astype("f8") * scale)
        return kernel.cast(weight, FLOAT64, self.dtype)[0]


class WeightNorm(Scaled):
    """g * v / |v|, with the norm taken over each axis on which `g` has size 1."""

    def _scales(self) -> Array:
        v, squares = self.inputs[0], np.zeros(self._g.shape)
        summed = tuple(axis for axis, size in enumerate(self._g.shape) if size == 1)
        for box in boxes.cut(boxes.whole(v.shape), STRIPE // 8, v.order):
            values = v.part(box).view(v.dtype.numpy).astype("f8")
            squares[_broadcast_at(box, squares.shape)] += (values**2).sum(summed, keepdims=True)
        scales: Array = super()._scales() / np.sqrt(squares)
        return scales


class SpectralNorm(Elementwise):
    """W / (u . W v), where `u` runs along one axis of W and `v` over all the others."""

    def __init__(self, weight: Tensor, u: Tensor, v: Tensor, axis: int) -> None:
        super().__init__(weight.dtype, weight)
        self._vectors, self._axis = (u, v), axis
        self._found: tuple[float, float] | None = None
        self._lock = threading.Lock()

    def _sigma_and_alignment(self) -> tuple[float, float]:
        with self._lock:
            if self._found is None:
                self._found = self._measure()
            return self._found

    def _measure(self) -> tuple[float, float]:
        weight, axis = self.inputs[0], self._axis
        others = tuple(a for a in range(len(self.shape)) if a != axis)
        u, v = (vector.numpy().astype("f8") for vector in self._vectors)
        u = u.reshape([size if a == axis else 1 for a, size in enumerate(self.shape)])
        v = v.reshape([1 if a == axis else size for a, size in enumerate(self.shape)])
        along_u, along_v = np.zeros(u.shape), np.zeros(v.shape)  # W v, and u W
        for box in boxes.cut(boxes.whole(self.shape), STRIPE // 8, weight.order):
            values = weight.part(box).view(weight.dtype.numpy).astype("f8")
            rows, columns = _broadcast_at(box, u.shape), _broadcast_at(box, v.shape)
            along_u[rows] += (values * v[columns]).sum(others, keepdims=True)
            along_v[columns] += (values * u[rows]).sum(axis, keepdims=True)
        sigma = float((along_u * u).sum())
        lengths = [np.linalg.norm(a) * np.linalg.norm(b) for a, b in ((along_u, u), (along_v, v))]
        return sigma, sigma / float(min(lengths) or 1)

    def alignment(self) -> float:
        """1 where a step of the power iteration made u from v, or v from u, along this axis."""
        return self._sigma_and_alignment()[1]

    def compute(self, box: Box, order: Shape, *values: Array) -> Array:
        weight = values[0].view(self.dtype.numpy).astype("f8") / self._sigma_and_alignment()[0]
        return kernel.cast(weight, FLOAT64, self.dtype)[0]


class PartOfANorm(Tensor):
    """A vector with which a weight norm or a spectral norm gives a weight back as it is.

    The lengths lie along `axis`, or with -1 there is one. The left and the right singular vectors
    have a product of 1 with the weight.
    """

    def __init__(self, weight: Tensor, part: str, axis: int) -> None:
        rows = weight.shape[axis]
        shapes = {
            "length": tuple(n if at == axis else 1 for at, n in enumerate(weight.shape)),
            "flat_length": (rows,) * (axis >= 0),
            "left": (rows,),
            "right": (weight.count // rows,),
        }
        self.dtype, self.shape = weight.dtype, shapes[part]
        self._weight, self._part, self._axis = weight, part, axis

    @cached_property
    def _whole(self) -> Tensor:
        values = np.moveaxis(self._weight.numpy().astype("f8"), self._axis, 0)
        matrix = values.reshape(len(values) if self._axis >= 0 else 1, -1)
        made = np.linalg.norm(matrix, axis=1)
        if self._part in ("left", "right"):
            for _ in range(_POWER_STEPS):
                right = made @ matrix
                made = matrix @ right
                made /= np.linalg.norm(made)
            made = made if self._part == "left" else right / (made @ matrix @ right)
        return InMemory(made.reshape(self.shape).astype(self.dtype.numpy))

    def read(self, box: Box, out: Array) -> None:
        self._whole.read(box, out)


def _broadcast_at(box: Box, shape: Shape) -> tuple[slice, ...]:
    """The part of an array of `shape` that is broadcast over `box`."""
    return tuple(slice(*side) if size > 1 else slice(1) for side, size in zip(box, shape))
