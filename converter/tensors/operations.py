"""What a plan can do to tensors. Each operation is a frozen value, with its inverse.

An operation holds only numbers and names, so that a saved plan can hold it too. `apply` reads no
data: it gives a lazy tensor, or raises ValueError if its inputs do not fit.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import ClassVar, Literal, TypeAlias

from ..common.lazy import Array
from . import boxes, views
from .boxes import Shape
from .computed import Cast, Combined, Filled, PartOfANorm, Scaled, SpectralNorm, WeightNorm, cast
from .dtypes import FLOAT32, DType
from .interpolation import ResizedPositions
from .tensor import InMemory, Stored, Tensor

Origin: TypeAlias = Literal["source", "mask", "template"]


@dataclass(frozen=True)
class Operation:
    """One step from input tensors to an output tensor."""

    word: ClassVar[str] = ""  # what a report calls it; "" if it changes nothing worth telling
    only_moves: ClassVar[bool] = True  # each output value is one of the inputs' values
    rounds: ClassVar[bool] = False  # another program may compute it to slightly other bits
    is_default: ClassVar[bool] = False  # the model's own initial value would do as well

    def apply(self, *tensors: Tensor) -> Tensor:
        """The lazy result."""
        raise NotImplementedError

    def inverse(self, part: int = 0) -> Operation | None:
        """The operation that gives input number `part` back; None where that is lost."""
        return None

    def __str__(self) -> str:
        """What it does, as in "take part 2 of 3"."""
        raise NotImplementedError


# Where values come from


@dataclass(frozen=True)
class Read(Operation):
    """A tensor as a file stores it. Whoever runs the plan hands it in as the only input."""

    name: str
    origin: ClassVar[Origin] = "source"

    def apply(self, *tensors: Tensor) -> Tensor:
        return tensors[0]

    def __str__(self) -> str:
        return f"read '{self.name}' from the {self.origin}"


class ReadMask(Read):
    """A pruning mask from the file of --mask."""

    origin = "mask"


class ReadTemplate(Read):
    """A tensor of the template."""

    origin = "template"


class Reinit(ReadTemplate):
    """The template's fresh values, in place of trained ones."""

    word = "reinit"


class KeepBuffer(ReadTemplate):
    """The template's values, for a buffer that the source does not list."""

    word = "default"
    is_default = True


@dataclass(frozen=True)
class Fill(Operation):
    """A tensor that only the target stores: one value throughout, or "range" for 0, 1, 2..."""

    dtype: DType
    shape: Shape
    value: float | str = 0
    word = "default"
    is_default = True

    def apply(self, *tensors: Tensor) -> Tensor:
        if isinstance(self.value, str) and (self.value != "range" or not self.shape):
            raise ValueError(f"a tensor cannot be filled with '{self.value}'")
        return Filled(self.dtype, self.shape, self.value)

    def __str__(self) -> str:
        return f"fill a {boxes.show(self.shape)} tensor with {self.value}"


class ZeroBias(Fill):
    """A bias that the source's layer lacks. Unlike a default, it must be zero."""

    word = "zeros"
    is_default = False


class Constant(Fill):
    """A value that makes a part of the target's layer, which the source's lacks, change nothing."""

    word = "constant"
    is_default = False


# Rearrangements


class Tie(Operation):
    """The same tensor again, under the name of a layer that shares it."""

    word = "tie"

    def apply(self, *tensors: Tensor) -> Tensor:
        return tensors[0]

    def inverse(self, part: int = 0) -> Operation:
        return self

    def __str__(self) -> str:
        return "share it with a tied layer"


@dataclass(frozen=True)
class Transpose(Operation):
    """Output axis n is input axis `axes[n]`."""

    axes: Shape = (1, 0)
    word = "transpose"

    def apply(self, *tensors: Tensor) -> Tensor:
        if not _is_order(tuple(self.axes), len(tensors[0].shape)):
            raise ValueError(f"{list(self.axes)} is no order of its axes")
        return views.permute(tensors[0], self.axes)

    def inverse(self, part: int = 0) -> Operation:
        return Transpose(boxes.inverse(self.axes))

    def __str__(self) -> str:
        return f"put its axes in the order {', '.join(map(str, self.axes))}"


@lru_cache(maxsize=256)
def _is_order(axes: Shape, rank: int) -> bool:
    return sorted(axes) == list(range(rank))


@dataclass(frozen=True)
class Reshape(Operation):
    """The same values in the same order, under another shape."""

    before: Shape
    after: Shape
    word = "reshape"

    def apply(self, *tensors: Tensor) -> Tensor:
        return views.reshape(tensors[0], self.after)

    def inverse(self, part: int = 0) -> Operation:
        return Reshape(self.after, self.before)

    def __str__(self) -> str:
        return f"reshape {boxes.show(self.before)} to {boxes.show(self.after)}"


@dataclass(frozen=True)
class Reverse(Operation):
    """Back to front along some axes, as the kernel of a transposed convolution may be stored."""

    axes: Shape
    word = "reverse"

    def apply(self, *tensors: Tensor) -> Tensor:
        if not set(self.axes) <= set(range(len(tensors[0].shape))):
            raise ValueError(f"{tensors[0]!r} has no axes {list(self.axes)}")
        return views.Reversed(tensors[0], self.axes)

    def inverse(self, part: int = 0) -> Operation:
        return self

    def __str__(self) -> str:
        return f"reverse it along the axes {', '.join(map(str, self.axes))}"


@dataclass(frozen=True)
class ReorderGates(Operation):
    """A recurrent layer's rows hold its gates. Output gate n is input gate `gates[n]`."""

    gates: Shape
    word = "reorder gates"

    def apply(self, *tensors: Tensor) -> Tensor:
        grouped = _grouped(tensors[0], len(self.gates))
        moved = [views.narrow(grouped, 0, gate, 1) for gate in self.gates]
        return _ungrouped(views.concatenate(moved))

    def inverse(self, part: int = 0) -> Operation:
        return ReorderGates(boxes.inverse(self.gates))

    def __str__(self) -> str:
        return f"put its gates in the order {', '.join(map(str, self.gates))}"


@dataclass(frozen=True)
class ReorderBlocks(Operation):
    """Cuts one axis into blocks of these sizes, and takes them in another order."""

    axis: int
    sizes: Shape
    order: Shape
    word = "reorder"

    def apply(self, *tensors: Tensor) -> Tensor:
        [tensor] = tensors
        has_axis = 0 <= self.axis < len(tensor.shape) and tensor.shape[self.axis] == sum(self.sizes)
        if not has_axis or not _is_order(self.order, len(self.sizes)):
            raise ValueError(f"{tensor!r} has no such blocks on axis {self.axis}")
        starts = [0, *accumulate(self.sizes)]
        blocks = [views.narrow(tensor, self.axis, starts[at], self.sizes[at]) for at in self.order]
        return views.concatenate(blocks, self.axis)

    def inverse(self, part: int = 0) -> Operation:
        sizes = tuple(self.sizes[at] for at in self.order)
        return ReorderBlocks(self.axis, sizes, tuple(map(self.order.index, range(len(sizes)))))

    def __str__(self) -> str:
        order = ", ".join(str(at + 1) for at in self.order)
        return f"take the blocks of axis {self.axis} in the order {order}"


@dataclass(frozen=True)
class ReorderPixels(Operation):
    """One axis lists a flattened image, by channel in one framework and by pixel in the other."""

    axis: int
    channels: int
    to_channels_last: bool
    word = "reorder pixels"

    def apply(self, *tensors: Tensor) -> Tensor:
        shape, axis = tensors[0].shape, self.axis
        pixels = shape[axis] // self.channels
        image = (self.channels, pixels) if self.to_channels_last else (pixels, self.channels)
        unflattened = views.reshape(tensors[0], (*shape[:axis], *image, *shape[axis + 1 :]))
        swapped = (*range(axis), axis + 1, axis, *range(axis + 2, len(shape) + 1))
        return views.reshape(views.permute(unflattened, swapped), shape)

    def inverse(self, part: int = 0) -> Operation:
        return ReorderPixels(self.axis, self.channels, not self.to_channels_last)

    def __str__(self) -> str:
        order = "pixel" if self.to_channels_last else "channel"
        return f"list the image of {self.channels} channels on axis {self.axis} by {order}"


@dataclass(frozen=True)
class Join(Operation):
    """Stacks parts of so many `rows` each. They alternate `groups` times, as heads do."""

    rows: Shape
    groups: int = 1
    word = "join"

    def apply(self, *tensors: Tensor) -> Tensor:
        return _ungrouped(views.concatenate([_grouped(part, self.groups) for part in tensors], 1))

    def inverse(self, part: int = 0) -> Operation:
        return Split(self.rows, self.groups, part)

    def __str__(self) -> str:
        return f"join {len(self.rows)} parts{_alternating(self.groups)}"


@dataclass(frozen=True)
class Split(Operation):
    """Takes one part of what `Join` made. Its inverse needs the other parts too."""

    rows: Shape
    groups: int
    part: int
    word = "split"

    def apply(self, *tensors: Tensor) -> Tensor:
        start, size = sum(self.rows[: self.part]), self.rows[self.part]
        grouped = _grouped(tensors[0], self.groups)
        return _ungrouped(views.narrow(grouped, 1, start // self.groups, size // self.groups))

    def inverse(self, part: int = 0) -> Operation:
        return Join(self.rows, self.groups)

    def __str__(self) -> str:
        return f"take part {self.part + 1} of {len(self.rows)}{_alternating(self.groups)}"


def _alternating(groups: int) -> str:
    return f" that alternate {groups} times" if groups > 1 else ""


def _grouped(tensor: Tensor, groups: int) -> Tensor:
    """(rows, ...) -> (groups, rows of each, ...)."""
    if not tensor.shape or tensor.shape[0] % groups:
        raise ValueError(f"the rows of {tensor!r} do not divide into {groups} groups")
    return views.reshape(tensor, (groups, tensor.shape[0] // groups, *tensor.shape[1:]))


def _ungrouped(tensor: Tensor) -> Tensor:
    return views.reshape(tensor, (tensor.shape[0] * tensor.shape[1], *tensor.shape[2:]))


# Another number of rows


@dataclass(frozen=True)
class Resize(Operation):
    """Gives one axis the template's size."""

    axis: int
    size: int
    only_moves = False


class CutRows(Resize):
    """Keeps the first rows."""

    word = "cut rows"

    def apply(self, *tensors: Tensor) -> Tensor:
        return views.narrow(tensors[0], self.axis, 0, self.size)

    def __str__(self) -> str:
        return f"keep the first {self.size} rows of axis {self.axis}"


class PadRows(Resize):
    """Follows the `size` rows of the first input with the remaining ones of the second."""

    word = "pad rows"

    def apply(self, *tensors: Tensor) -> Tensor:
        kept, fresh = tensors
        rest = views.narrow(fresh, self.axis, self.size, fresh.shape[self.axis] - self.size)
        return views.concatenate([kept, cast(rest, kept.dtype, "", True)], self.axis)

    def inverse(self, part: int = 0) -> Operation | None:
        return CutRows(self.axis, self.size) if part == 0 else None

    def __str__(self) -> str:
        return f"follow the {self.size} rows of axis {self.axis} with the template's"


# Another type


@dataclass(frozen=True)
class Retype(Operation):
    """From one dtype to another. `name` is the output tensor's, for messages."""

    before: DType
    after: DType
    name: str = ""


class Reinterpret(Retype):
    """The same bits, for a dtype that a file could store only as another."""

    def apply(self, *tensors: Tensor) -> Tensor:
        tensor = tensors[0]
        if isinstance(tensor, Stored) and tensor.dtype == self.before:
            return tensor.retyped(self.after)
        return tensor

    def inverse(self, part: int = 0) -> Operation:
        return Reinterpret(self.after, self.before, self.name)

    def __str__(self) -> str:
        return f"read its {self.before} bits as {self.after}"


@dataclass(frozen=True)
class CastFloats(Retype):
    """Rounds as torch does. A value that overflows stops the writing, unless that is allowed."""

    allow_overflow: bool = False
    word = "cast"

    def apply(self, *tensors: Tensor) -> Tensor:
        if not (tensors[0].dtype.is_float and self.after.is_float):
            raise ValueError(f"cannot round {tensors[0]!r} to {self.after}")
        return Cast(tensors[0], self.after, self.name, self.allow_overflow)

    def inverse(self, part: int = 0) -> Operation | None:
        is_exact = self.after.size >= 4 and self.after.size > self.before.size
        return CastFloats(self.after, self.before, self.name) if is_exact else None

    def __str__(self) -> str:
        return f"cast {self.before} to {self.after}"


class CastExactly(Retype):
    """To or from integers, where no value changes. It alone reads its input at once."""

    word = "cast"

    def apply(self, *tensors: Tensor) -> Tensor:
        values = tensors[0].numpy()
        converted = values.astype(self.after.numpy)
        if not (values == converted).all():
            raise ValueError(f"{self.after} cannot hold its {self.before} values")
        return InMemory(converted)

    def inverse(self, part: int = 0) -> Operation:
        return CastExactly(self.after, self.before, self.name)

    def __str__(self) -> str:
        return f"cast {self.before} to {self.after}, changing no value"


CASTS = (CastFloats, CastExactly)


# Arithmetic


class Add(Operation):
    """Sums biases that one framework keeps apart and another as one."""

    word = "add"
    only_moves = False
    rounds = True

    def apply(self, *tensors: Tensor) -> Tensor:
        _require_alike(tensors)
        added = [tensor for tensor in tensors[1:] if not isinstance(tensor, Filled)]
        return Combined(_sum, tensors[0], *added) if added else tensors[0]

    def inverse(self, part: int = 0) -> Operation:
        """Not the very inputs, but ones that have the same sum, which is all that a layer uses."""
        return Summand(part)

    def __str__(self) -> str:
        return "add them"


@dataclass(frozen=True)
class AddRow(Operation):
    """Adds a table's only row to each row of another, in float32."""

    word = "add"
    only_moves = False
    rounds = True

    def apply(self, *tensors: Tensor) -> Tensor:
        table, row = (cast(tensor, FLOAT32, "", True) for tensor in tensors)
        if len(table.shape) != 2 or row.shape != (1, table.shape[1]):
            raise ValueError(f"{row!r} is no row of {table!r}")
        return Combined(_sum, table, views.concatenate([row] * table.shape[0]))

    def __str__(self) -> str:
        return "add the second's row to each row of the first"


@dataclass(frozen=True)
class ResizeGrid(Operation):
    """Interpolates a vision transformer's table of positions for `side` x `side` patches."""

    side: int
    word = "interpolate"
    only_moves = False
    rounds = True

    def apply(self, *tensors: Tensor) -> Tensor:
        return ResizedPositions(tensors[0], self.side)

    def __str__(self) -> str:
        return f"interpolate the positions for {self.side} x {self.side} patches"


def _require_alike(tensors: Sequence[Tensor]) -> None:
    if len(tensors) < 2 or len({tensor.shape for tensor in tensors}) > 1:
        raise ValueError(f"cannot combine {' and '.join(map(repr, tensors))}")


def _sum(first: Array, *others: Array) -> Array:
    return sum(others, first)


@dataclass(frozen=True)
class Multiply(Operation):
    """Multiplies by a number, in float32."""

    factor: float
    word = "scale"
    only_moves = False

    def apply(self, *tensors: Tensor) -> Tensor:
        return Combined(lambda values: values * self.factor, cast(tensors[0], FLOAT32, "", True))

    def inverse(self, part: int = 0) -> Operation:
        return Multiply(1 / self.factor)

    def __str__(self) -> str:
        return f"multiply by {self.factor:g}"


@dataclass(frozen=True)
class Shift(Operation):
    """Adds a number. The result is float32, since a narrower type would lose a small weight."""

    amount: float
    word = "shift"
    only_moves = False

    def apply(self, *tensors: Tensor) -> Tensor:
        return Combined(lambda values: values + self.amount, cast(tensors[0], FLOAT32, "", True))

    def inverse(self, part: int = 0) -> Operation:
        return Shift(-self.amount)

    def __str__(self) -> str:
        return f"add {self.amount:g}"


@dataclass(frozen=True)
class Summand(Operation):
    """Takes a sum apart: the first part is all of it, and the others are zeros."""

    part: int
    word = "split"

    def apply(self, *tensors: Tensor) -> Tensor:
        return Filled(tensors[0].dtype, tensors[0].shape) if self.part else tensors[0]

    def inverse(self, part: int = 0) -> Operation:
        return Add()

    def __str__(self) -> str:
        return "take zeros as a further summand" if self.part else "take it as the first summand"


class FoldBias(Operation):
    """Subtracts a bias that the target lacks from the mean of the batch norm after it."""

    word = "fold bias"
    only_moves = False
    rounds = True

    def apply(self, *tensors: Tensor) -> Tensor:
        _require_alike(tensors)
        return Combined(operator.sub, *tensors)

    def __str__(self) -> str:
        return "subtract the bias from the batch norm's mean"


@dataclass(frozen=True)
class FoldNormWeight(Operation):
    """Of a weight, and the gamma and variance of the batch norm after it, along its `axis`."""

    axis: int
    epsilon: float
    word = "fold norm"
    only_moves = False
    rounds = True

    def apply(self, *tensors: Tensor) -> Tensor:
        weight, gamma, variance = tensors
        if gamma.shape != (weight.shape[self.axis],) or variance.shape != gamma.shape:
            raise ValueError(f"{gamma!r} is no scale of {weight!r}")
        wide = cast(gamma, FLOAT32, "", True)
        scale = Combined(lambda g, v: g / (v + self.epsilon) ** 0.5, wide, variance)
        shape = [size if axis == self.axis else 1 for axis, size in enumerate(weight.shape)]
        return Scaled(weight, views.reshape(scale, shape))

    def __str__(self) -> str:
        return "multiply by the batch norm's gamma / sqrt(variance + epsilon)"


@dataclass(frozen=True)
class FoldNormBias(Operation):
    """Of a batch norm's gamma, variance, mean and beta, and the bias of the layer before it."""

    epsilon: float
    word = "fold norm"
    only_moves = False
    rounds = True

    def apply(self, *tensors: Tensor) -> Tensor:
        gamma, variance, mean, beta, bias = tensors
        _require_alike(tensors)
        return Combined(self._shifted, gamma, variance, mean, beta, bias)

    def _shifted(
        self, gamma: Array, variance: Array, mean: Array, beta: Array, bias: Array
    ) -> Array:
        shifted: Array = (bias - mean) * gamma / (variance + self.epsilon) ** 0.5 + beta
        return shifted

    def __str__(self) -> str:
        return "compute what the batch norm makes of the bias"


class Fold(Operation):
    """Makes the plain weight that a layer computes with, from the parts that are stored."""

    only_moves = False


class FoldMask(Fold):
    """Of a pruned weight and its mask."""

    word = "fold mask"

    def apply(self, *tensors: Tensor) -> Tensor:
        _require_alike(tensors)
        return Combined(operator.mul, *tensors)

    def __str__(self) -> str:
        return "multiply by the pruning mask"


@dataclass(frozen=True)
class FoldWeightNorm(Fold):
    """Of v and g. `scale_shape` is g's, with size 1 on each axis that the norm runs over."""

    scale_shape: Shape
    word = "fold weight norm"
    rounds = True

    def apply(self, *tensors: Tensor) -> Tensor:
        v, g = tensors
        sizes = zip(self.scale_shape, v.shape, strict=True)
        if any(axis_size not in (1, size) for axis_size, size in sizes):
            raise ValueError(f"{g!r} is no scale of {v!r}")
        return WeightNorm(v, views.reshape(g, self.scale_shape))

    def __str__(self) -> str:
        return "compute g * v / |v|"


@dataclass(frozen=True)
class FoldSpectralNorm(Fold):
    """Of W, u and v, where u runs along `axis`. With no axis, W is stored normalised already."""

    axis: int | None
    word = "fold spectral norm"
    rounds = True

    def apply(self, *tensors: Tensor) -> Tensor:
        weight, u, v = tensors
        if self.axis is None:
            return weight
        if u.shape != (weight.shape[self.axis],) or u.count * v.count != weight.count:
            raise ValueError(f"{u!r} and {v!r} do not fit {weight!r}")
        return SpectralNorm(weight, u, v, self.axis)

    def __str__(self) -> str:
        return "take the normalised weight" if self.axis is None else "compute W / (u . W v)"


@dataclass(frozen=True)
class NormPart(Operation):
    """Of a plain weight: the g, u or v that a layer with a norm needs beside it."""

    part: str  # length, flat_length, left or right
    axis: int | None  # None for one length of the whole
    word = "norm"
    only_moves = False
    rounds = True

    def apply(self, *tensors: Tensor) -> Tensor:
        [weight] = tensors
        is_known = self.part in ("length", "flat_length", "left", "right")
        if not is_known or not weight.count or (self.axis or 0) >= len(weight.shape):
            raise ValueError(f"{weight!r} has no {self.part} along axis {self.axis}")
        return PartOfANorm(weight, self.part, -1 if self.axis is None else self.axis)

    def __str__(self) -> str:
        return (
            "compute |W|" if "length" in self.part else f"compute its {self.part} singular vector"
        )
