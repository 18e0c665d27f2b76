from __future__ import annotations

from typing import Any

import numpy as np

from .base import Framework


class NumPy(Framework):
    """The judge of .npz files."""

    def hello(self, request: dict[str, Any]) -> dict[str, Any]:
        return {"version": np.__version__, "cuda": False}

    def read(self, path: str, format: str) -> Any:
        with np.load(path) as arrays:
            return dict(arrays)


RUNNER = NumPy
