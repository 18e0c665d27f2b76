"""What a reference knows of a tensor: its hash in several dtypes, and a few of its values."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from ...common.lazy import Array, hashlib, np
from ...tensors import boxes
from ...tensors.boxes import Box, Shape
from ...tensors.computed import cast
from ...tensors.dtypes import DTYPES, DType
from ...tensors.tensor import Tensor

_CASTS = ("float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2")
_LINE = 64  # the last values along each axis: all that planning reads to see a tie


class Digest(NamedTuple):
    """Of a tensor's row-major bytes."""

    sha256: str
    total: int  # the sum of its elements' bits, which no reordering changes


def digest_of(tensor: Tensor) -> Digest:
    """Read the whole tensor, and return its digest."""
    hashed, total = hashlib.sha256(), 0
    for block in tensor.blocks():
        hashed.update(block)
        total += int(np.frombuffer(block, f"<u{min(tensor.dtype.size, 8)}").sum(dtype="u8"))
    return Digest(hashed.hexdigest(), total % (1 << 64))


def digests_of(tensor: Tensor) -> dict[str, Digest]:
    """Return a tensor's digests in its own dtype and in each one that would round it."""
    others = [DTYPES[name] for name in _CASTS] if tensor.dtype.is_float else []
    dtypes = {tensor.dtype, *(other for other in others if other.size <= tensor.dtype.size)}
    return {dtype.name: digest_of(cast(tensor, dtype, "", True)) for dtype in sorted(dtypes)}


def is_vector(shape: Shape) -> bool:
    """Return whether a shape is a bias's or a norm's, which a reference holds whole."""
    return sum(size > 1 for size in shape) < 2


def kept_boxes(shape: Shape, is_whole: bool) -> list[Box]:
    """Return the parts of a tensor whose values a reference holds."""
    if is_whole or 0 in shape:
        return [boxes.whole(shape)]
    last = [(size - 1, size) for size in shape]
    return [
        (*last[:axis], (max(0, size - _LINE), size), *last[axis + 1 :])
        for axis, size in enumerate(shape)
    ]


class Recorded(Tensor):
    """A tensor of a source that is not at hand. Each value that was not kept reads as NaN."""

    def __init__(
        self,
        dtype: DType,
        shape: Shape,
        digests: Mapping[str, Digest],
        kept: Array,
        is_whole: bool,
        first_name: str,
        largest_update: float,
    ) -> None:
        """Restore a tensor from the bytes of its `kept_boxes`. Tied ones share `first_name`."""
        self.dtype, self.shape, self.digests = dtype, shape, digests
        self.is_whole, self._first_name = is_whole, first_name
        self._largest_update = largest_update
        self._kept: list[tuple[Box, Array]] = []
        values, start = kept.view(dtype.carrier), 0
        for box in kept_boxes(shape, is_whole):
            self._kept.append((box, values[start:][: boxes.count(box)].reshape(boxes.extent(box))))
            start += boxes.count(box)

    @property
    def identity(self) -> Hashable:
        return Recorded, self._first_name

    @property
    def largest_update(self) -> float:
        return self._largest_update

    def read(self, box: Box, out: Array) -> None:
        out[...] = np.frombuffer(b"\xff" * self.dtype.size, self.dtype.carrier)[0]  # a float's NaN
        for kept_box, values in self._kept:
            shared = tuple((max(a, c), min(b, d)) for (a, b), (c, d) in zip(box, kept_box))
            if all(start < end for start, end in shared):
                out[boxes.within(shared, box)] = values[boxes.within(shared, kept_box)]
