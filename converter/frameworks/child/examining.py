"""Questions about a framework or a loaded model that no ordinary run answers."""

from __future__ import annotations

from typing import Any

import numpy as np

from .arrays import StoredArrays
from .base import Framework, Model, listed
from .messages import Reply

_MOVED = 1e-6  # of an output's largest value; a kernel that is not deterministic stays below it


class Examiner:
    """The requests."""

    def __init__(self, framework: Framework) -> None:
        self._framework = framework

    def probe(self, device: str, dtype: str) -> Reply:
        """Multiply two matrices for real. A build with no code for the GPU may abort here."""
        framework, model = self._framework, Model(None, {}, device, dtype)
        if dtype not in framework.dtypes:
            raise TypeError(f"its runner has no {dtype}")
        framework.use_device(device)
        matrix = np.random.default_rng(0).standard_normal((256, 256)).astype("f4")
        tensor = framework.tensor(matrix, model)
        product, exact = tensor @ tensor, matrix.astype("f8") @ matrix
        error = np.abs(framework.values(product) - exact).max() / np.abs(exact).max()
        return {"device": framework.device_of(model, product), "off_by": float(error)}

    def declared(self, side: str, globs: list[str]) -> Reply:
        """The whole numbers that a model's modules and their configs hold under such names."""
        found: set[tuple[str, int]] = set()
        for module in self._framework.modules(self._framework.models[side].module):
            for holder in (module, vars(module).get("config")):
                for name, value in getattr(holder, "__dict__", {}).items():
                    if type(value) is int and listed(name, globs):
                        found.add((name, value))
        return {"numbers": sorted(found)}

    def influential(self, side: str, inputs: str, weights: str, groups: list[list[str]]) -> Reply:
        """For each group of that file's tensors, whether other values in it move the outputs."""
        framework, model = self._framework, self._framework.models[side]
        framework.use_device(model.device)
        fed, random = dict(np.load(inputs)), np.random.default_rng(0)
        usual, arrays, moves = framework.computed(model, fed), StoredArrays(weights), {}
        for group in groups:
            if not model.variables.keys() >= set(group):
                continue
            right = {}
            for name in group:
                values = arrays[name].T if listed(name, model.spec["transposed"]) else arrays[name]
                right[name] = np.array(values).reshape(tuple(model.variables[name].shape))
                other = right[name] + 1 + random.random(right[name].shape, "f4")
                framework.assign(model.variables[name], np.array(other))
            has_moved = any(map(_differ, usual, framework.computed(model, fed)))
            for name, values in right.items():
                moves[name] = has_moved
                framework.assign(model.variables[name], values)
        return {"moves": moves}


def _differ(first: Any, second: Any) -> bool:
    allowed = _MOVED * float(np.abs(first.astype("f8")).max(initial=0))
    return first.shape != second.shape or not np.allclose(first, second, 0, allowed)
