"""The hot loops: the C kernel where it was built, numpy where it was not."""

from __future__ import annotations

import importlib
import os
from typing import IO, Any

from .dtypes import BFLOAT16, FLOAT32, DType
from .lazy import Array, np

_native: Any = None
name = "numpy"


def select(wanted: str) -> None:
    """Use the fastest kernel, or the slower "portable" or "numpy" one."""
    global _native, name
    _native, name = None, "numpy"
    if wanted != "numpy":
        try:
            _native = importlib.import_module("converter.core._kernel")
        except ImportError:
            return
        name = f"C, {_native.select(wanted != 'portable')}"


select(os.environ.get("WEIGHTFERRY_KERNEL", ""))


def copy(target: Array, source: Array) -> None:
    """`target[...] = source`, bit for bit, and fast where the two lie in different orders."""
    if _native:
        _native.copy(target, source)
    elif target.ndim == 2 and target.size > 1 << 16:
        for start in range(0, target.shape[1], 128):  # narrow bands stay in the cache
            target[:, start : start + 128] = source[:, start : start + 128]
    else:
        target[...] = source


def gather(file: IO[bytes], offset: int, stride: int, run: int, out: memoryview) -> bool:
    """Read pieces of `run` bytes, `stride` apart. False if the file ended first."""
    if _native:
        return bool(_native.gather(file.fileno(), offset, stride, run, out))
    for index in range(len(out) // run):
        file.seek(offset + index * stride)
        rest = out[index * run : (index + 1) * run]
        while len(rest):
            count = file.readinto(rest)  # type: ignore[attr-defined]
            if not count:
                return False
            rest = rest[count:]
    return True


def cast(values: Array, source: DType, target: DType) -> tuple[Array, bool]:
    """Round contiguous floats as torch does: to nearest even, by way of float32.

    Takes and returns carrier arrays. The flag says that a finite value did not fit.
    """
    if source == target:
        return values, False
    if FLOAT32 not in (source, target):
        middle, overflowed = cast(values, source, FLOAT32)
        result, overflowed_later = cast(middle, FLOAT32, target)
        return result, overflowed or overflowed_later
    narrowing = source == FLOAT32
    if _native:
        result = np.empty(values.shape, target.carrier)
        outcome = _native.cast(result, values, (target if narrowing else source).name, narrowing)
        if outcome is not None:
            return result, outcome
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
