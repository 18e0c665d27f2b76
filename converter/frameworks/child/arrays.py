"""The numpy arrays that pass between the parent and a runner."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .messages import PLACES, ArrayPlace

Array = Any


class StoredArrays(Mapping[str, Array]):
    """A safetensors file of plain dtypes, which may also list arrays that lie in other files.

    Each array takes memory only while it is held. Floats come as float32.
    """

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            size = int.from_bytes(file.read(8), "little")
            entries: dict[str, Any] = json.loads(file.read(size))
        listing = json.loads(entries.pop("__metadata__", {}).get(PLACES, "{}"))
        self._places = {name: place and ArrayPlace(*place) for name, place in listing.items()}
        for name, entry in entries.items():
            code, start = entry["dtype"], 8 + size + entry["data_offsets"][0]
            dtype = "?" if code == "BOOL" else f"{code[0].lower()}{int(code[1:]) // 8}"
            self._places[name] = ArrayPlace(path, start, dtype, entry["shape"])

    def shape_of(self, name: str) -> tuple[int, ...]:
        """Without reading it."""
        return tuple(self._places[name].shape)

    def __getitem__(self, name: str) -> Array:
        file, offset, dtype, shape = self._places[name]
        stored = "u2" if dtype == "bfloat16" else dtype
        values = widened(dtype, np.fromfile(file, stored, math.prod(shape), offset=offset))
        return (values.astype("f4") if dtype == "float16" else values).reshape(shape)

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def are_equal(first: Array, second: Array) -> bool:
    """NaN equals NaN. Looking for those takes ten times as long, so it comes second."""
    return np.array_equal(first, second) or np.array_equal(first, second, equal_nan=True)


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
