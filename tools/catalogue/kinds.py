"""Which kind of layer a module is."""

from __future__ import annotations

import copy
from contextlib import suppress
from typing import Any

import torch
from torch import nn

_BY_CLASS: dict[type, str] = {
    nn.Linear: "linear",
    nn.Embedding: "embedding",
    nn.EmbeddingBag: "embedding",
    nn.Conv1d: "conv1d",
    nn.Conv2d: "conv2d",
    nn.Conv3d: "conv3d",
    nn.ConvTranspose1d: "conv_transpose1d",
    nn.ConvTranspose2d: "conv_transpose2d",
    nn.ConvTranspose3d: "conv_transpose3d",
    nn.modules.batchnorm._BatchNorm: "batch_norm",
    nn.modules.instancenorm._InstanceNorm: "instance_norm",
    nn.LayerNorm: "layer_norm",
    nn.GroupNorm: "group_norm",
    nn.RMSNorm: "rms_norm",
    nn.PReLU: "prelu",
    nn.MultiheadAttention: "attention",
    nn.LSTM: "lstm",
    nn.GRU: "gru",
    nn.RNN: "rnn",
}
_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")
_norms: dict[type, str | None] = {}


def kind_of_class(module_class: type) -> str | None:
    """What the class alone tells."""
    if module_class.__name__ == "Conv1D":  # transformers' linear layer that computes x @ W
        return "transposed_linear"
    return next((kind for base, kind in _BY_CLASS.items() if issubclass(module_class, base)), None)


def kind_of(module: Any) -> str | None:
    """None for a module whose own tensors only its code gives a meaning."""
    kind = kind_of_class(type(module))
    variables = {**module._parameters, **module._buffers}
    if variables.get("running_mean") is not None and variables.get("running_var") is not None:
        return "batch_norm"
    if kind in ("conv1d", "conv2d"):
        is_depthwise = 1 < module.groups == module.in_channels == module.out_channels
        return f"depthwise_{kind}" if is_depthwise else kind
    is_vector = variables.get("weight") is not None and variables["weight"].dim() == 1
    if kind in ("layer_norm", "rms_norm"):
        return kind if is_vector else None
    if kind is None and is_vector and "norm" in type(module).__name__.lower():
        if type(module) not in _norms:
            _norms[type(module)] = _norm_by_trial(module)
        kind = _norms[type(module)]
        return None if kind == "rms_norm" and variables.get("bias") is not None else kind
    return kind


def _norm_by_trial(module: Any) -> str | None:
    """Names mislead: T5LayerNorm subtracts no mean. So a copy is run on scaled and shifted rows."""
    with suppress(Exception), torch.device("cpu"), torch.no_grad():
        norm = copy.deepcopy(module).to_empty(device="cpu").float()
        for parameter in norm.parameters():
            parameter.fill_(1)
        rows = torch.randn(1, 2, len(norm.weight), generator=torch.Generator().manual_seed(0))
        plain, scaled, shifted = (norm(size) for size in (rows, 3 * rows, rows + 3))
        if torch.allclose(plain, scaled, atol=0.01):
            return "layer_norm" if torch.allclose(plain, shifted, atol=0.01) else "rms_norm"
    return None


def belongs_to(kind: str, leaf: str) -> bool:
    """Whether a tensor is one that every layer of this kind may have."""
    if kind in ("lstm", "gru", "rnn", "attention"):
        return "weight" in leaf or leaf.startswith(("bias_ih", "bias_hh", "in_proj"))
    return leaf in ("weight", "bias", *_STATISTICS)
