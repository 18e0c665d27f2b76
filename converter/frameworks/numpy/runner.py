"""Runs under the interpreter that has numpy; `child/base.py` says what each method does."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..child.base import Framework
from ..child.messages import Reply


class NumPy(Framework):
    """The reference loader of .npz files."""

    def hello(self) -> Reply:
        return {"version": np.__version__, "cuda": False}

    def read(self, path: str, format: str) -> Any:
        with np.load(path) as arrays:
            return dict(arrays)


RUNNER = NumPy
