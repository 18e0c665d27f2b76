"""numpy, imported on first use: `inspect` and plain copies finish before it would have loaded."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any, TypeAlias

__all__ = ["ONE_THREAD", "RARE_COLLECTIONS", "Array", "np"]

ONE_THREAD = "01"  # for OPENBLAS_NUM_THREADS, spelled so that it can be told from a user's own
RARE_COLLECTIONS = (200_000, 20, 20)  # an index is many small objects, and hardly any is garbage


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(importlib.import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value


if TYPE_CHECKING:
    import numpy as np

    Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
else:
    np = _LazyModule("numpy")
    Array = Any
