"""Runs under the interpreter that has `gguf`; `child/base.py` says what each method does."""

from __future__ import annotations

from importlib import metadata
from typing import Any

import gguf

from ..child.base import Array, Framework
from ..child.messages import Reply


class Gguf(Framework):
    """The reference loader of GGUF files."""

    def hello(self) -> Reply:
        return {"version": metadata.version("gguf"), "cuda": False}

    def read(self, path: str, format: str) -> Any:
        tensors = gguf.GGUFReader(path).tensors
        return {
            tensor.name: _Bits(tensor) if tensor.tensor_type.name == "BF16" else tensor.data
            for tensor in tensors
        }

    def bits(self, value: Any) -> tuple[str, Array] | None:
        return ("bfloat16", value.array) if isinstance(value, _Bits) else None


class _Bits:
    """The package gives a bfloat16 tensor as rows of bytes."""

    def __init__(self, tensor: Any) -> None:
        self.array = tensor.data.view("u2")


RUNNER = Gguf
