from __future__ import annotations

import os
import pickle
from typing import Any

from .base import Array
from .modules import ModuleFramework


class OneFlow(ModuleFramework):
    def __init__(self) -> None:
        import oneflow

        super().__init__()
        if not hasattr(oneflow, "load"):  # what pip installs on Python 3.11 and later
            raise ModuleNotFoundError(name="oneflow")
        self.library = oneflow

    def read(self, path: str, format: str) -> Any:
        if os.path.isfile(path) and self.library.__version__.startswith("0."):
            # 0.9's load() takes folders only, but its tensors unpickle from 1.0's file.
            with open(path, "rb") as file:
                return pickle.load(file)["data"]
        return self.library.load(path)

    def bits(self, value: Any) -> tuple[str, Array] | None:
        if not isinstance(value, self.library.Tensor):
            return None
        if value.dtype == self.library.bfloat16:
            wide = value.to(self.library.float32).numpy()
            return "bfloat16", (wide.view("u4") >> 16).astype("u2")
        array = value.detach().cpu().numpy()
        return array.dtype.name, array


RUNNER = OneFlow
