"""Other code to trace in place of a module's own, where that would fix a size or read values.

An opaque module gives only tensors of the right shapes: the written model has a real layer, or a
marked gap, in its place.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch.nn import functional as F
from torch.utils import _pytree as pytree

_DROPS_PATHS = re.compile(r"(DropPath|StochasticDepth)$")


def drop_path_rate(module: Any) -> float:
    """Return how often a module of stochastic depth drops a sample; 0 for any other module."""
    is_by_rows = getattr(module, "mode", "row") == "row" and getattr(module, "scale_by_keep", True)
    if not (_DROPS_PATHS.search(type(module).__name__) and is_by_rows):
        return 0.0
    return float(getattr(module, "drop_prob", None) or getattr(module, "p", 0))


def opaque_forward(module: Any) -> Callable[..., Any] | None:
    """Return the stand-in for a layer that the tables have as a whole, or None."""
    if type(module) in (torch.nn.LSTM, torch.nn.GRU, torch.nn.RNN) and not module.proj_size:
        return partial(_recurrent, module)
    return _dropping if drop_path_rate(module) else None


def plain_forward(module: Any) -> Callable[..., Any] | None:
    """Return shorter code that computes what the module does, or None."""
    is_attention = type(module).forward is torch.nn.MultiheadAttention.forward
    if is_attention and module.bias_k is None and not module.add_zero_attn:
        return partial(_attention, module)
    return None


def without_vmap() -> AbstractContextManager[object]:
    """Meanwhile transformers builds its masks by broadcasting, where it would use `vmap`."""
    masking = sys.modules.get("transformers.masking_utils")
    if masking is None or not hasattr(masking, "_non_vmap_expansion_sdpa"):
        return nullcontext()

    def expansion(is_kept: Callable[..., Any]) -> Callable[..., Any]:
        def mask(*indexes: Any) -> Any:
            shape = [own.shape[0] for own in indexes]
            return is_kept(*masking._non_vmap_expansion_sdpa(*indexes)).expand(shape)

        return mask

    return patch.multiple(
        masking, _vmap_expansion_sdpa=expansion, TransformGetItemToIndex=nullcontext
    )


def _dropping(input: Any) -> Any:
    return input.clone()


def _recurrent(module: Any, input: Any, hx: Any = None) -> Any:
    if not isinstance(input, torch.Tensor) or input.dim() != 3:
        raise TypeError("a recurrent layer is written only for a batch of whole sequences")
    ways, batch = 1 + module.bidirectional, input.shape[0 if module.batch_first else 1]
    output = input.new_empty(*input.shape[:2], ways * module.hidden_size)
    states = [input.new_empty(ways * module.num_layers, batch, module.hidden_size) for _ in "hc"]
    return output, tuple(states) if isinstance(module, torch.nn.LSTM) else states[0]


def _attention(
    module: Any,
    query: Any,
    key: Any,
    value: Any,
    key_padding_mask: Any = None,
    need_weights: bool = True,
    attn_mask: Any = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,  # only a hint that `attn_mask` is so
) -> Any:
    if module.in_proj_weight is None:
        weights = module.q_proj_weight, module.k_proj_weight, module.v_proj_weight
    else:
        weights = module.in_proj_weight.chunk(3)
    biases = [None] * 3 if module.in_proj_bias is None else module.in_proj_bias.chunk(3)
    heads, order = (module.num_heads, -1), (0, 2, 1, 3) if module.batch_first else (1, 2, 0, 3)
    query, key, value = (
        F.linear(x, weight, bias).unflatten(2, heads).permute(order)
        for x, weight, bias in zip((query, key, value), weights, biases)
    )
    scores = query @ key.transpose(2, 3) * module.head_dim**-0.5
    if attn_mask is not None and attn_mask.dim() == 3:
        attn_mask = attn_mask.unflatten(0, (-1, module.num_heads))
    for mask in (attn_mask, None if key_padding_mask is None else key_padding_mask[:, None, None]):
        if mask is not None:
            scores = (
                scores + mask if mask.is_floating_point() else scores.masked_fill(mask, -torch.inf)
            )
    shares = F.dropout(scores.softmax(-1), module.dropout, module.training)
    mixed = (shares @ value).permute((0, 2, 1, 3) if module.batch_first else (2, 0, 1, 3))
    shares = shares.mean(1) if average_attn_weights else shares
    return module.out_proj(mixed.flatten(2)), shares if need_weights else None


def gap_forward(forward: Callable[..., Any], result: Any) -> Callable[..., Any]:
    """Return a stand-in that gives tensors like those of `result`, which a real run gave.

    A size that one of its inputs has too is taken to follow that input.
    """

    def shaped(*arguments: Any, **keywords: Any) -> Any:
        tensors = [x for x in pytree.tree_leaves((arguments, keywords)) if torch.is_tensor(x)]
        free = {n.node.hint: n for x in tensors for n in x.shape if isinstance(n, torch.SymInt)}

        def empty(like: Any) -> Any:
            return torch.empty([free.get(size, size) for size in like.shape], dtype=like.dtype)

        return pytree.tree_map_only(torch.Tensor, empty, result)

    shaped.__wrapped__ = forward  # type: ignore[attr-defined]
    return shaped
