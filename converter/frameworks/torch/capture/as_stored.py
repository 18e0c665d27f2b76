"""Rebuilds a library's model around the tensors as its file holds them.

transformers stacks experts, and joins or cuts fused layers, as it loads. A written model keeps
the file's tensors, so those modules are first replaced by ones that compute with the file's.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from ...child.base import Model
from ..marks import Marks
from .experts import as_a_list, as_stacked, holds_experts, stored_linear

_MOST_PARTS = 4  # of a fused layer


class JoinedLinear(nn.Module):  # type: ignore[misc]
    """Linear layers side by side."""

    def forward(self, x: Any) -> Any:
        return torch.cat([layer(x) for layer in self.children()], -1)


class LinearPart(nn.Module):  # type: ignore[misc]
    """Some of a fused linear layer's outputs."""

    def __init__(self, fused: Any, start: int, end: int) -> None:
        super().__init__()
        self.fused, self.start, self.end = fused, start, end

    def forward(self, x: Any) -> Any:
        weight, bias = self.fused.weight, self.fused.bias
        rows = slice(self.start, self.end)
        return F.linear(x, weight[rows], None if bias is None else bias[rows])


def as_stored(model: Model) -> dict[str, Any]:
    """Change the model, and return its tensors by the file's names."""
    root, stored = model.module, {} if model.outlines else dict(model.variables)
    shapes = {name: outline.shape for name, outline in model.outlines.items()}
    marks = Marks(root, shapes) if shapes else None
    if marks:
        for path, tensor in root.state_dict(keep_vars=True).items():
            names = marks.names_in(marks.state[path])
            if len(names) == 1 and tuple(tensor.shape) == shapes[names[0]]:
                stored.setdefault(names[0], tensor)
        _refit_linear_layers(root, marks, model.outlines, stored)
    held = set(map(id, stored.values()))
    for path, module in list(root.named_modules()):
        if holds_experts(module) and id(module.down_proj) in held:
            root.set_submodule(path, as_stacked(module).eval())
        elif holds_experts(module) and marks and not module.has_bias:

            def names_in(tensor: str, number: int, path: str = path) -> list[str]:
                return marks.names_in(marks.state[f"{path}.{tensor}"][number])

            if names_in("down_proj", 0) != names_in("down_proj", -1):
                root.set_submodule(path, as_a_list(module, names_in, stored).eval())
    return stored


def _refit_linear_layers(root: Any, marks: Marks, outlines: Any, stored: dict[str, Any]) -> None:
    """Replace each linear layer that the library has joined from several, or cut from one."""
    cut: dict[str, list[tuple[str, Any]]] = {}
    for path, layer in list(root.named_modules()):
        names = marks.names_in(marks.state[f"{path}.weight"]) if type(layer) is nn.Linear else []
        if len(names) > 1:
            joined, start = JoinedLinear(), 0
            for name in names:
                rows = slice(start, start := start + outlines[name].shape[0])
                bias = None if layer.bias is None else layer.bias[rows]
                joined.add_module(
                    name.split(".")[-2], stored_linear(name, layer.weight[rows], bias, stored)
                )
            root.set_submodule(path, joined)
        elif names and names[0] not in stored:
            cut.setdefault(names[0], []).append((path, layer))
    for name, parts in cut.items():
        orders = permutations(parts) if len(parts) <= _MOST_PARTS else ()
        fitting = (own for own in orders if _starts_as(own, outlines[name].column))
        if not (parts := list(next(fitting, ()))):
            continue
        weight = torch.cat([layer.weight for _, layer in parts])
        biases = [layer.bias for _, layer in parts if layer.bias is not None]
        fused, start = stored_linear(name, weight, torch.cat(biases) if biases else None, stored), 0
        for path, layer in parts:
            root.set_submodule(path, LinearPart(fused, start, start := start + layer.out_features))


def _starts_as(parts: Sequence[tuple[str, Any]], column: Any) -> bool:
    return bool(torch.equal(torch.cat([layer.weight[:, :1] for _, layer in parts]), column))
