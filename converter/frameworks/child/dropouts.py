"""Turns a model's dropouts off, and finds out by trying them what each would have done."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from math import prod
from typing import Any
from unittest.mock import patch

import numpy as np

from .arrays import Array
from .base import Framework, Model
from .code_places import ModelCode, place_of
from .fingerprints import fingerprint
from .messages import Reply

_ROWS = 4096  # of the ones that a dropout is tried on; its rate then shows to within 0.02
_CHANCE = 0.03
_RECURRENT = re.compile("LSTM|GRU|RNN")


class Dropouts:
    """With `measures`, it lists in `found` each dropout that would have changed a value."""

    def __init__(self, framework: Framework, model: Model, measures: bool) -> None:
        self._framework, self._model, self._measures = framework, model, measures
        self._code = ModelCode(framework.packages, sys._getframe(1))
        self._is_trying = False
        self.found: list[Reply] = []

    @contextmanager
    def turned_off(self) -> Iterator[None]:
        """Meanwhile, nothing is dropped out."""
        with ExitStack() as stack:
            for module in self._framework.modules(self._model.module):
                if _RECURRENT.search(type(module).__name__):
                    self._turn_off_inside(module, stack)
            stack.enter_context(self._framework.replacing_dropouts(self._model, self))
            yield

    def _turn_off_inside(self, layer: Any, stack: ExitStack) -> None:
        cell = getattr(layer, "cell", layer)
        for name in ("dropout", "recurrent_dropout"):
            if isinstance(rate := vars(cell).get(name), float):
                stack.enter_context(patch.dict(vars(cell), {name: 0.0}))
                if getattr(layer, "num_layers", 2) > 1:  # that dropout lies between its levels
                    self.note_rate(type(layer).__name__, rate, layer)

    def note_rate(self, name: str, rate: float, module: Any = None) -> None:
        """Take note of a dropout whose input cannot be seen."""
        if rate and self._measures:
            effect = {"rate": float(rate), "scale": 1 / max(1 - rate, 1e-9), "together": 1}
            self.found.append({"name": name, "place": self._place(module), "input": None, **effect})

    def instead_of(self, module: Any, call: partial[Any]) -> Any:
        """Return a dropout's input as it is."""
        tensors = self._framework.top_tensors([*call.args, *call.keywords.values()])
        if self._is_trying or len(tensors) != 1:
            return call()
        if self._measures:
            values: Array = self._framework.values(tensors[0])
            if effect := _effect(self._on_ones(call, tensors[0], values.shape), values.shape):
                name = "dropout" if module is None else type(module).__name__
                seen = {"name": name, "place": self._place(module), "input": fingerprint(values)}
                self.found.append({**seen, **effect})
        return tensors[0]

    def _place(self, module: Any) -> str:
        return self._model.origins.get(id(module)) or place_of(next(self._code.callers(), None))

    def _on_ones(self, call: partial[Any], tensor: Any, shape: tuple[int, ...]) -> Array:
        def on(shape: tuple[int, ...]) -> Array:
            ones = self._framework.tensor(np.ones(shape, "f4"), self._model)
            arguments = [ones if value is tensor else value for value in call.args]
            keywords = {key: ones if v is tensor else v for key, v in call.keywords.items()}
            return self._framework.values(call.func(*arguments, **keywords))

        self._is_trying = True
        try:
            return on((_ROWS, *(min(size, 2) for size in shape[1:])))
        except Exception:  # it knows the shape of its input
            return np.concatenate([on(shape) for _ in range(1 + _ROWS // max(prod(shape), 16))])
        finally:
            self._is_trying = False


def _effect(made: Array, shape: tuple[int, ...]) -> Reply | None:
    """Describe what a dropout has made of ones: its rate, its scale, and what it drops together."""
    if (made == 1).all():
        return None
    kept = made[made != 0]
    if kept.size and np.ptp(kept) > 1e-4:  # it adds noise
        return {"rate": round(float(made.std()), 2), "scale": 1.0, "together": 0}
    scale, rate = float(kept.flat[0]) if kept.size else 1.0, 1 - kept.size / made.size
    is_exact = scale > 1 and abs(1 - 1 / scale - rate) < _CHANCE
    shared = [axis for axis in range(1, made.ndim) if not np.ptp(made, axis).any()]
    return {
        "rate": round(1 - 1 / scale, 5) if is_exact else round(rate, 2),
        "scale": scale,
        "together": prod(shape[axis] for axis in shared),
    }
