"""Puts a loop over experts in place of transformers' modules that hold all of them in one tensor.

Which tokens an expert gets depends on their values, so the loop itself is an operator of ours.
The trace holds one call of an expert for each way in which the written model will call one.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

_SCHEMAS = {
    "variable": "(Tensor like, str name) -> Tensor",
    "mix_experts": "(Tensor x, Tensor chosen, Tensor weights, Tensor[] samples, int count,"
    " bool is_stacked) -> Tensor",
}
for _name, _schema in _SCHEMAS.items():
    torch.library.define(f"weightferry::{_name}", _schema)
    torch.library.impl(f"weightferry::{_name}", "cpu", lambda first, *_: first.clone())
    torch.library.register_fake(f"weightferry::{_name}", lambda first, *_: torch.empty_like(first))
_OURS = torch.ops.weightferry


def holds_experts(module: Any) -> bool:
    """Return whether a module has transformers' usual form of stacked experts."""
    return hasattr(module, "has_gate") and not getattr(module, "has_post_expert_norm", False)


def _class_like(module: Any, base: type, forward: Callable[..., Any], name: str = "") -> Any:
    return type(name or type(module).__name__, (base,), {"forward": forward})()


def _gated(stacked: Any, expert: Any, projected: Any) -> Any:
    """The library's own method does the gating, with the expert's copy of the activation."""
    if not stacked.has_gate:
        return expert.act_fn(projected)
    return type(stacked)._apply_gate(expert, projected)


def _expert_like(stacked: Any, forward: Callable[..., Any]) -> Any:
    expert = _class_like(stacked, nn.Module, forward, type(stacked).__name__.removesuffix("s"))
    own = {name: value for name, value in vars(stacked).items() if not name.startswith("_")}
    vars(expert).update({name: value for name, value in own.items() if name != "forward"})
    for name, child in stacked.named_children():
        expert.add_module(name, copy.deepcopy(child))
    return expert


def as_stacked(stacked: Any) -> Any:
    """Return experts that share tensors with one row for each, as the file holds them."""
    first = "gate_up_proj" if stacked.has_gate else "up_proj"
    names = [first, "down_proj", *([f"{first}_bias", "down_proj_bias"] if stacked.has_bias else ())]

    def project(x: Any, weight: Any, bias: Any) -> Any:
        if not stacked.is_transposed:
            return F.linear(x, weight, bias)
        return x @ weight if bias is None else x @ weight + bias

    def one(
        self: Any, x: Any, up: Any, down: Any, up_bias: Any = None, down_bias: Any = None
    ) -> Any:
        projected = project(x, up, up_bias)
        return project(_gated(stacked, self, projected), down, down_bias)

    def forward(self: Any, hidden_states: Any, top_k_index: Any, top_k_weights: Any) -> Any:
        number = _OURS.variable(top_k_index[0, 0], "number")
        rows = [torch.ops.aten.index(getattr(self, name), [number]) for name in names]
        sample = self.expert(_OURS.variable(hidden_states, "tokens"), *rows)
        count = len(stacked.down_proj)
        return _OURS.mix_experts(hidden_states, top_k_index, top_k_weights, [sample], count, True)

    experts = _class_like(stacked, nn.Module, forward)
    experts.expert = _expert_like(stacked, one)
    for name in names:
        setattr(experts, name, getattr(stacked, name))
    return experts


def stored_linear(name: str, weight: Any, bias: Any, stored: dict[str, Any]) -> Any:
    """Return a linear layer with these tensors. `stored` gets them under the file's names."""
    layer = nn.Linear(*reversed(weight.shape), bias=bias is not None, device="meta")
    layer.weight = stored[name] = nn.Parameter(weight.detach())
    if bias is not None:
        layer.bias = stored[name.removesuffix("weight") + "bias"] = nn.Parameter(bias.detach())
    return layer


def as_a_list(stacked: Any, names_in: Callable[[str, int], list[str]], stored: Any) -> Any:
    """Return a list of experts with linear layers of their own, as the file holds them.

    `names_in` gives the file's names for one expert's part of a tensor. `stored` gets the layers'
    weights under those names.
    """

    def one(self: Any, x: Any) -> Any:
        *ups, down = (getattr(self, name) for name in self.projections)
        if len(ups) == 2 and type(stacked)._apply_gate.__name__ == "_default_apply_gate":
            return down(self.act_fn(ups[0](x)) * ups[1](x))
        projected = torch.cat([up(x) for up in ups], -1) if ups[1:] else ups[0](x)
        return down(_gated(stacked, self, projected))

    def forward(self: Any, hidden_states: Any, top_k_index: Any, top_k_weights: Any) -> Any:
        tokens = _OURS.variable(hidden_states, "tokens")
        samples = [expert(tokens) for expert in self]
        return _OURS.mix_experts(
            hidden_states, top_k_index, top_k_weights, samples, len(self), False
        )

    experts = _class_like(stacked, nn.ModuleList, forward)
    for number in range(len(stacked.down_proj)):
        expert = _expert_like(stacked, one)
        expert.projections = []
        for whole in ("gate_up_proj" if stacked.has_gate else "up_proj", "down_proj"):
            names, weights = names_in(whole, number), getattr(stacked, whole)[number].detach()
            weights = weights.T if stacked.is_transposed else weights
            for name, weight in zip(names, weights.chunk(len(names))):
                layer = stored_linear(name, weight, None, stored)
                expert.projections.append(name.split(".")[-2])
                expert.add_module(expert.projections[-1], layer)
        experts.append(expert)
    return experts
