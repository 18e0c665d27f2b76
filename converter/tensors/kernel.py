"""The hot loops: the C kernel where it was built, numpy where it was not."""

import importlib
import os
from typing import Any, NamedTuple

from ..common.lazy import Array, np
from ..common.system import read_at, write_at
from .dtypes import BFLOAT16, FLOAT32, DType
from .geometry import Geometry
from .grids import Grid, Target

_native: Any = None
name = "numpy"


def select(wanted: str) -> None:
    """Use the fastest kernel, or the slower "portable" or "numpy" one."""
    global _native, name
    _native, name = None, "numpy"
    if wanted != "numpy":
        try:
            _native = importlib.import_module("converter.tensors._kernel")
        except ImportError:
            return
        name = f"C, {_native.select(wanted != 'portable')}"


select(os.environ.get("WEIGHTFERRY_KERNEL", ""))


def _layout(array: Target) -> Any:
    if not isinstance(array, Grid):
        return array
    return array.data, array.offset, array.shape, array.strides, array.itemsize


def _in_numpy(array: Target) -> Array:
    code = f"u{array.itemsize}" if array.itemsize <= 8 else f"V{array.itemsize}"
    if not isinstance(array, Grid):
        return array.view(code)
    return np.ndarray(array.shape, code, array.data, array.offset, array.strides)


def copy(target: Target, source: Target) -> None:
    """`target[...] = source`, bit for bit, and fast where the two lie in different orders."""
    if _native:
        _native.copy(_layout(target), _layout(source))
        return
    target, source = _in_numpy(target), _in_numpy(source)
    if target.ndim == 2 and target.size > 1 << 16:
        for start in range(0, target.shape[1], 128):  # narrow bands stay in the cache
            target[:, start : start + 128] = source[:, start : start + 128]
    else:
        target[...] = source


def pack(out: memoryview, stored: bytes | memoryview, geometry: Geometry) -> None:
    """As `copy`, for a whole small tensor: from its bytes as they lie to row-major order."""
    shape, size = geometry.shape, geometry.itemsize
    if _native:
        _native.copy(
            (out, 0, shape, geometry.packed_steps, size), (stored, 0, shape, geometry.steps, size)
        )
    else:
        copy(Grid.packed(out, shape, size), Grid(memoryview(stored), shape, geometry.steps, size))


def gather(descriptor: int, offset: int, stride: int, run: int, out: memoryview) -> bool:
    """Read pieces of `run` bytes, `stride` apart. False if the file ended first."""
    if _native:
        return bool(_native.gather(descriptor, offset, stride, run, out))
    for index in range(len(out) // run):
        rest, end = out[index * run : (index + 1) * run], offset + index * stride + run
        while len(rest):
            if not (count := read_at(descriptor, end - len(rest), rest)):
                return False
            rest = rest[count:]
    return True


def write(descriptor: int, offset: int, data: memoryview, step: int) -> None:
    """All of `data`, in pieces that end on multiples of `step` in the file."""
    if _native:
        _native.write(descriptor, offset, data, step)
        return
    while len(data):
        count = write_at(descriptor, offset, data[: step - offset % step])
        offset, data = offset + count, data[count:]


def crc32c(data: bytes | memoryview) -> int | None:
    """None where the kernel has no loop for it."""
    return _native.crc32c(data) if _native else None


def unpickle(data: bytes, state: tuple[Any, ...]) -> tuple[int, int]:
    """Take the usual opcodes at the start of `data`. Gives how many bytes and opcodes those were.

    Only where `is_native`. The parser takes every other opcode itself, or else all of them.
    """
    taken: tuple[int, int] = _native.unpickle(data, *state)
    return taken


def is_native() -> bool:
    """Whether the C kernel is in use."""
    return _native is not None


def cast_into(out: memoryview, target: DType, values: memoryview, source: DType) -> bool:
    """As `cast`, between runs of bytes."""
    if _native and (overflowed := _native.cast(out, target.name, values, source.name)) is not None:
        return bool(overflowed)
    result, overflowed = cast(np.frombuffer(values, source.carrier), source, target)
    out[:] = result.view("u1").data
    return overflowed


def cast(values: Array, source: DType, target: DType) -> tuple[Array, bool]:
    """Round contiguous floats as torch does: to nearest even, by way of float32.

    Takes and returns carrier arrays. The flag says that a finite value did not fit.
    """
    if source == target:
        return values, False
    result = np.empty(values.shape, target.carrier)
    if _native and (outcome := _native.cast(result, target.name, values, source.name)) is not None:
        return result, outcome
    if FLOAT32 not in (source, target):
        middle, overflowed = cast(values, source, FLOAT32)
        result, overflowed_later = cast(middle, FLOAT32, target)
        return result, overflowed or overflowed_later
    with np.errstate(all="ignore"):
        typed = values.view(source.numpy)
        rounded = typed.astype(target.numpy)
        overflowed = target.size < source.size and bool(
            (np.isfinite(typed) & ~np.isfinite(rounded)).any()
        )
        if target.name == "float8_e4m3fn":  # it has no infinity, and torch saturates
            rounded = np.clip(typed, -448, 448).astype(target.numpy)
        result = np.asarray(rounded).view(target.carrier)
        if target == BFLOAT16:
            result[np.isnan(typed)] = 0x7FC0
    return result, overflowed


class Coded(NamedTuple):
    """Rows of quantised codes, and what they stand for. All arrays are contiguous."""

    codes: Array  # bytes
    bits: int  # 4 or 8
    high_first: bool
    table: Array  # float32, as the scales and zeros are; with 16 values, only four bits count
    scales: Array  # a row for each row of codes
    zeros: Array | None
    groups: Array | None  # int32: each column's place among a row's scales
    width: int  # without `groups`, so many columns in a row share a scale


def decode(out: Array, target: DType, coded: Coded) -> bool:
    """Fill a matrix with (table[code] - zero) * scale. True if a finite value did not fit."""
    if _native and (overflowed := _native.decode(out, target.name, len(out), *coded)) is not None:
        return bool(overflowed)
    codes, columns = coded.codes, out.shape[1]
    if coded.bits == 4:
        halves = (codes >> 4, codes & 15) if coded.high_first else (codes & 15, codes >> 4)
        codes = np.stack(halves, axis=-1).reshape(len(out), -1)[:, :columns]
    groups = np.arange(columns) // coded.width if coded.groups is None else coded.groups
    values = coded.table[codes & 15 if len(coded.table) == 16 else codes]
    with np.errstate(all="ignore"):
        if coded.zeros is not None:
            values -= coded.zeros[:, groups]
        values *= coded.scales[:, groups]
    out[...], overflowed = cast(np.ascontiguousarray(values), FLOAT32, target)
    return overflowed


def decode_blocks(out: Array, target: DType, blocks: Array, kind: str) -> bool | None:
    """As `decode`, from whole blocks of a named type. None where the kernel has no loop for it."""
    return _native.decode_blocks(out, target.name, blocks, kind) if _native else None
