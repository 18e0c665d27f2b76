"""Runs under the interpreter that has OneFlow; `child/base.py` says what each method does."""

from __future__ import annotations

import importlib
import os
import pickle
from typing import Any

from ..child.base import Array
from ..child.messages import IS_ALONE
from ..child.modules import ModuleFramework

# OneFlow 0.9 has this switch for TF32, and none for determinism outside a Graph.
if IS_ALONE:
    os.environ["ONEFLOW_EP_CUDA_ENABLE_TF32_EXECUTION"] = "0"
oneflow = importlib.import_module("oneflow")

if not hasattr(oneflow, "load"):  # what pip installs on Python 3.11 and later
    raise ModuleNotFoundError(name="oneflow")


class OneFlow(ModuleFramework):
    """Its modules are torch's in all but how they are saved."""

    library, functional = oneflow, oneflow.nn.functional
    packages = ("oneflow",)

    def read(self, path: str, format: str) -> Any:
        if os.path.isfile(path) and oneflow.__version__.startswith("0."):
            # 0.9's load() takes folders only, but its tensors unpickle from 1.0's file.
            with open(path, "rb") as file:
                return pickle.load(file)["data"]
        return oneflow.load(path)

    def bits(self, value: Any) -> tuple[str, Array] | None:
        if not isinstance(value, oneflow.Tensor):
            return None
        if value.dtype == oneflow.bfloat16:
            wide = value.to(oneflow.float32).cpu().numpy()
            return "bfloat16", (wide.view("u4") >> 16).astype("u2")
        array = value.detach().cpu().numpy()
        return array.dtype.name, array


RUNNER = OneFlow
