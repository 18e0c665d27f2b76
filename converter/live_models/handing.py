"""Hands a model's weights to a runner. `frameworks/child/arrays.py` is the other end."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ..formats import known_formats
from ..frameworks.child.messages import PLACES, ArrayPlace
from ..storage.output import Output
from ..storage.streaming import Streamer
from ..tensors import dtypes
from ..tensors.computed import cast
from ..tensors.tensor import Tensor

_READ_IN_PLACE = ("float32", "float16", "bfloat16")


@contextmanager
def written(tensors: Mapping[str, Tensor], path: str, **metadata: str) -> Iterator[str]:
    """Meanwhile the file at `path` holds these tensors, with all floats as float32."""
    output = Output(*os.path.split(path), Streamer(0, None).flush)
    output.metadata = metadata
    widened = {name: cast(tensor, dtypes.FLOAT32, name, True) for name, tensor in tensors.items()}
    known_formats.by_suffix(output.name).implementation.write(widened, output)
    output.flush()
    try:
        yield path
    finally:
        os.unlink(path)


@contextmanager
def listed(tensors: Mapping[str, Tensor], path: str) -> Iterator[str]:
    """As `written`, but of a tensor that lies in a local file, only its place is written."""
    places = {name: _place_of(tensor) for name, tensor in tensors.items()}
    copied = {name: tensors[name] for name, place in places.items() if place is None}
    with written(copied, path, **{PLACES: json.dumps(places)}):
        yield path
    for name, tensor in tensors.items():
        if places[name] and (raw := tensor.raw):
            raw[0].gather(raw[1], 0, 1, memoryview(bytearray(1)))  # raises if its file has changed
            tensor.check()


def _place_of(tensor: Tensor) -> ArrayPlace | None:
    raw = tensor.raw if tensor.dtype.name in _READ_IN_PLACE and tensor.count else None
    if not raw or not (place := raw[0].on_disk):
        return None
    return ArrayPlace(place[0], place[1] + raw[1], tensor.dtype.name, tensor.shape)
