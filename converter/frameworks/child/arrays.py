"""The numpy arrays that pass between the parent and a runner."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

Array = Any


class StoredArrays(Mapping[str, Array]):
    """A safetensors file of plain dtypes. Each array takes memory only while it is held."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            size = int.from_bytes(file.read(8), "little")
            self._entries: dict[str, Any] = json.loads(file.read(size))
        self._entries.pop("__metadata__", None)
        self._path, self._start = path, 8 + size

    def shape_of(self, name: str) -> tuple[int, ...]:
        """Without reading it."""
        return tuple(self._entries[name]["shape"])

    def __getitem__(self, name: str) -> Array:
        code, (start, end) = (self._entries[name][key] for key in ("dtype", "data_offsets"))
        dtype = "?" if code == "BOOL" else f"{code[0].lower()}{int(code[1:]) // 8}"
        data = np.fromfile(self._path, "u1", end - start, offset=self._start + start)
        return data.view(dtype).reshape(self.shape_of(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def widened(dtype: str, array: Array) -> Array:
    """bfloat16's bits as float32. Any other array stays as it is."""
    if dtype == "bfloat16":
        return (array.view("u2").astype("u4") << 16).view("f4")
    return array


def thinned(tensor: Any, length: int, every: int) -> Any:
    """One position in `every`, and the last one, of each axis that is as long as the sequence."""
    if every == 1 or length not in tuple(getattr(tensor, "shape", ())):
        return tensor
    kept = slice((length - 1) % every, None, every)
    return tensor[tuple(kept if size == length else slice(None) for size in tensor.shape)]
