"""Element types, under numpy's and ml_dtypes' names."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..common.errors import UsageError
from ..common.lazy import ml_dtypes, np


class DType(NamedTuple):
    """An element type. Naming one does not import numpy."""

    name: str
    size: int
    code: str  # numpy's type code, or "" where numpy lacks the type

    def __str__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        """Whether it is a real floating-point type, of any width."""
        return "float" in self.name

    @property
    def carrier(self) -> np.dtype[Any]:
        """A plain numpy type of the same width. Moving bytes needs no more."""
        return np.dtype(self.code or f"u{self.size}")

    @property
    def numpy(self) -> np.dtype[Any]:
        """The type itself, from ml_dtypes where numpy lacks it."""
        if self.code:
            return np.dtype(self.code)

        extended: np.dtype[Any] = np.dtype(getattr(ml_dtypes, self.name))
        return extended


class Rounding(NamedTuple):
    """What a computed weight is rounded to. `name` is for messages."""

    dtype: DType
    name: str
    allow_overflow: bool = False


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("bool", 1, "b1"),
        *(DType(f"int{8 * size}", size, f"i{size}") for size in (1, 2, 4, 8)),
        *(DType(f"uint{8 * size}", size, f"u{size}") for size in (1, 2, 4, 8)),
        *(DType(f"float{8 * size}", size, f"f{size}") for size in (2, 4, 8)),
        *(DType(f"complex{8 * size}", size, f"c{size}") for size in (8, 16)),
        DType("bfloat16", 2, ""),
        *(
            DType(f"float8_{kind}", 1, "")
            for kind in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu")
        ),
    )
}
BY_CODE = {dtype.code: dtype for dtype in DTYPES.values() if dtype.code}
BFLOAT16, FLOAT32, FLOAT64 = DTYPES["bfloat16"], DTYPES["float32"], DTYPES["float64"]
COMPUTED = (FLOAT32, BFLOAT16, DTYPES["float16"])  # what models compute in

_CAST_TARGETS = {
    "float64": ("fp64", "f64", "double"),
    "float32": ("fp32", "f32", "float"),
    "float16": ("fp16", "f16", "half"),
    "bfloat16": ("bf16",),
    "float8_e4m3fn": (),
    "float8_e5m2": (),
}


def parse_cast_target(text: str) -> DType:
    """The dtype that --dtype names, in any usual spelling."""
    word = text.strip().lower().rpartition(".")[2]
    for name, spellings in _CAST_TARGETS.items():
        if word == name or word in spellings:
            return DTYPES[name]
    raise UsageError(f"--dtype cannot cast to '{text}'.", f"Use one of {', '.join(_CAST_TARGETS)}.")


def table(**codes: Any) -> dict[Any, DType]:
    """A format's own type codes, given as `float32=CODE`, mapped to dtypes."""
    return {code: DTYPES[name] for name, code in codes.items()}
