"""Finds the variable of a Keras model that a stored tensor belongs to, where no name says it."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..child.base import FIRST_MARK, Named
from ..child.messages import Reply

TASK, HEAD_FILE = "task", "task.weights.h5"  # what stands before a head's names, and its file
_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"


def at_object_path(model: Any, key: str) -> Any:
    """What the key of an object-based checkpoint leads to, or None.

    The checkpoint's root may be the model, or hold it under any name, as `Checkpoint(net=model)`.
    """
    if not key.endswith(_VALUE):
        return None
    view = importlib.import_module("tensorflow").train.TrackableView
    levels = [
        level.replace(".S", "/").replace("..", ".") for level in key[: -len(_VALUE)].split("/")
    ]
    for start in range(min(3, len(levels))):
        node = model
        for level in levels[start:]:
            node = None if node is None else view.children(node).get(level)
        if node is not None:
            return node
    return None


def without_escapes(name: str) -> str:
    """A written model adds an underscore to an attribute that Keras has for itself."""
    return ".".join(level.rstrip("_") for level in name.split("."))


def _attributes_of(layer: Any) -> Named:
    """A layer's variables and the layers below it. `Dense` keeps its `kernel` as `_kernel`."""
    keras = importlib.import_module("keras")
    found = {name: own for name, own in vars(layer).items() if isinstance(own, keras.Layer)}
    return found | {
        own.name: own for own in vars(layer).values() if isinstance(own, keras.Variable)
    }


def variables_by_attributes(layer: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each variable of a subclassed model, with its dotted path."""
    for name, own in _attributes_of(layer).items():
        if hasattr(own, "call"):
            yield from variables_by_attributes(own, f"{prefix}{name}.")
        else:
            yield without_escapes(prefix + name), own


def at_attributes(layer: Any, path: str) -> Any:
    """The layer that a dotted path leads to, or None."""
    for level in filter(None, path.split(".")):
        below = {} if layer is None else _attributes_of(layer)
        layer = below.get(level, below.get(f"{level}_"))
    return layer


def _mark(number: int, dtype: str) -> float:
    """Both narrow dtypes hold 8 bits exactly, and 2,048 such numbers lie beyond 255."""
    if dtype == "float32":
        return FIRST_MARK + number
    if number >= 2048:
        raise ValueError(f"a model of more than 2,048 tensors cannot be loaded in {dtype}")
    return float((-1) ** (number // 1024) * (128 + number % 128) * 2 ** (1 + number // 128 % 8))


def load_by_position(model: Any, holder: Any, path: str, variables: Named, dtype: str) -> Reply:
    """Have Keras load a .weights.h5 file, which this changes, and fill `variables` by its names.

    Only Keras knows which position is which variable. So each tensor's first value is replaced by
    its number while Keras loads it, and is put back once it has been found. `holder` is the part of
    the model that loads the file, but for a preset's head.
    """
    h5py = importlib.import_module("h5py")
    marked: dict[float, tuple[str, Any]] = {}

    def mark(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.size and item.dtype.kind == "f":
            first, number = (0,) * item.ndim, _mark(len(marked), dtype)
            marked[number] = name, item[first]
            item[first] = number

    with h5py.File(path, "r+") as file:
        file.visititems(mark)
    try:
        _load(model, holder, path)
    except ValueError as error:
        return {"missing": [], "unexpected": [], "mismatched": [str(error)[:600]]}
    unseen = dict(marked)
    for variable in model.weights:
        values = np.array(variable)
        if values.size and (found := marked.get(float(values.flat[0]))):
            unseen.pop(float(values.flat[0]), None)
            name, values.flat[0] = found
            variables[name] = variable
            variable.assign(values)
    if unseen:  # a layer may have computed such a variable from another, and so from its mark
        with h5py.File(path, "r+") as file:
            for name, first in marked.values():
                file[name][(0,) * file[name].ndim] = first
        _load(model, holder, path)
    return {"missing": [], "unexpected": [name for name, _ in unseen.values()], "mismatched": []}


def _load(model: Any, holder: Any, path: str) -> None:
    """A preset's head is loaded from a file of its own."""
    h5py, of_the_head = importlib.import_module("h5py"), f"{path}.{HEAD_FILE}"
    holder.load_weights(path)
    if holder is not model and hasattr(model, "has_task_weights") and model.has_task_weights():
        with h5py.File(path, "r") as file, h5py.File(of_the_head, "w") as head:
            for name, group in file.get(TASK, {}).items():
                file.copy(group, head, name)
        model.load_task_weights(of_the_head)
