"""Saves a loaded Keras model whole, and checks that what was saved computes the same."""

from __future__ import annotations

import contextlib
import importlib
import io
from typing import Any

import numpy as np

from ..child.building import executed
from ..child.messages import Reply

_FEW_TOKENS = 5  # which any vocabulary has, and any model's positions
_FREE_SIDE = 64  # of an image of any size


def package(lines: list[str], path: str, as_graph: bool, reopening: list[str]) -> Reply:
    """`lines` define `model`, and `reopening` define it again from `path`."""
    keras, model = importlib.import_module("keras"), executed(lines)["model"]
    if as_graph:
        with contextlib.redirect_stdout(io.StringIO()):
            model.export(path)
    else:
        model.save(path)
    reopened = executed(reopening)  # a graph's variables live only as long as this
    saved = reopened["model"]
    for rows in (1, 3):
        inputs = keras.tree.map_structure(lambda one, rows=rows: _sample(one, rows), model.input)
        wanted, got = (keras.tree.flatten(each(inputs)) for each in (model, saved))
        for want, have in zip(wanted, got, strict=True):
            if not np.allclose(have, want, rtol=0, atol=1e-3 * np.abs(want).max()):
                raise ValueError("the saved model gives other outputs")
    named = model.input if isinstance(model.input, dict) else {"images": model.input}
    inputs = [f"{name} {list(entry.shape)}".replace("None", "any") for name, entry in named.items()]
    return {"class": type(model).__name__, "inputs": inputs}


def _sample(entry: Any, rows: int) -> Any:
    random = np.random.default_rng(rows)
    free = _FREE_SIDE if len(entry.shape) == 4 else _FEW_TOKENS + rows
    shape = (rows, *(size or free for size in entry.shape[1:]))
    if "float" in entry.dtype:
        return random.standard_normal(shape).astype(entry.dtype)
    if "token" in entry.name:
        return random.integers(1, _FEW_TOKENS, shape).astype(entry.dtype)
    return np.full(shape, "padding" in entry.name, entry.dtype)
