"""Decompositions of our own, where torch has none or one that ends in its private operators.

Each takes its operator's arguments, and is used only where no entry of the table applies.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional as F

REWRITES: dict[str, Callable[..., Any]] = {}


def _rewrites(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        REWRITES.update(dict.fromkeys(names, function))
        return function

    return register


def _or_else(given: tuple[Any, ...], *defaults: Any) -> list[Any]:
    """Return an operator's last arguments. A graph leaves out those that have their defaults."""
    return [*given, *defaults[len(given) :]]


def _axes(x: Any, dim: Any) -> list[int]:
    return list(dim) if dim else list(range(x.dim()))


@_rewrites("var")
def _var(x: Any, dim: Any = None, unbiased: Any = True, keepdim: bool = False, **more: Any) -> Any:
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    axes, keepdim = _axes(x, dim), more.get("keepdim", keepdim)
    correction = int(unbiased) if more.get("correction") is None else more["correction"]
    variance = (x - x.mean(axes, keepdim=True)).square().mean(axes, keepdim=keepdim)
    count = math.prod(x.shape[axis] for axis in axes)
    return variance * (count / (count - correction)) if correction else variance


@_rewrites("std")
def _std(*arguments: Any, **keywords: Any) -> Any:
    return _var(*arguments, **keywords).sqrt()


@_rewrites("var_mean")
def _var_mean(x: Any, dim: Any = None, *arguments: Any, **keywords: Any) -> Any:
    keepdim = keywords.get("keepdim", arguments[1:] == (True,))
    return _var(x, dim, *arguments, **keywords), x.mean(_axes(x, dim), keepdim=keepdim)


@_rewrites("std_mean")
def _std_mean(*arguments: Any, **keywords: Any) -> Any:
    variance, mean = _var_mean(*arguments, **keywords)
    return variance.sqrt(), mean


@_rewrites("linalg_vector_norm", "norm", "linalg_norm")
def _norm(x: Any, order: Any = 2, dim: Any = None, keepdim: bool = False, **_: Any) -> Any:
    axes = _axes(x, dim)
    if order in (2, None, "fro"):
        return x.square().sum(axes, keepdim=keepdim).sqrt()
    if order == math.inf:
        return x.abs().amax(axes, keepdim=keepdim)
    if not order or order == -math.inf:
        raise NotImplementedError
    return x.abs().pow(order).sum(axes, keepdim=keepdim).pow(1 / order)


@_rewrites("_weight_norm")
def _weight_norm(v: Any, g: Any, dim: int = 0) -> Any:
    return v * (g / _norm(v, 2, [axis for axis in range(v.dim()) if axis != dim], True))


@_rewrites("rms_norm")
def _rms_norm(x: Any, shape: list[int], weight: Any = None, eps: float | None = None) -> Any:
    eps = torch.finfo(x.dtype).eps if eps is None else eps
    x = x * (x.square().mean(list(range(-len(shape), 0)), keepdim=True) + eps).rsqrt()
    return x if weight is None else x * weight


def _normalised(x: Any, axes: list[int], eps: float) -> Any:
    centred = x - x.mean(axes, keepdim=True)
    return centred * (centred.square().mean(axes, keepdim=True) + eps).rsqrt()


def _by_channel(x: Any, weight: Any, bias: Any) -> Any:
    shape = [-1, *[1] * (x.dim() - 2)]
    x = x if weight is None else x * weight.reshape(shape)
    return x if bias is None else x + bias.reshape(shape)


@_rewrites("layer_norm")
def _layer_norm(
    x: Any, shape: list[int], weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: Any
) -> Any:
    x = _normalised(x, list(range(-len(shape), 0)), eps)
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


@_rewrites("group_norm")
def _group_norm(
    x: Any, groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: Any
) -> Any:
    grouped = x.reshape(x.shape[0], groups, -1)
    return _by_channel(_normalised(grouped, [2], eps).reshape(x.shape), weight, bias)


@_rewrites("batch_norm")
def _batch_norm(
    x: Any, weight: Any, bias: Any, mean: Any, variance: Any, training: bool, *more: Any
) -> Any:
    if training:
        return _by_channel(_normalised(x, [0, *range(2, x.dim())], more[1]), weight, bias)
    x = _by_channel(_by_channel(x, None, -mean), (variance + more[1]).rsqrt(), None)
    return _by_channel(x, weight, bias)


@_rewrites("instance_norm")
def _instance_norm(
    x: Any, weight: Any, bias: Any, mean: Any, variance: Any, of_input: bool, *more: Any
) -> Any:
    if not of_input:
        return _batch_norm(x, weight, bias, mean, variance, False, *more)
    return _by_channel(_normalised(x, list(range(2, x.dim())), more[1]), weight, bias)


@_rewrites("prelu")
def _prelu(x: Any, weight: Any) -> Any:
    return torch.where(x > 0, x, _by_channel(x, weight, None))


@_rewrites("unflatten")
def _unflatten(x: Any, dim: int, sizes: list[int]) -> Any:
    dim %= x.dim()
    return x.reshape(*x.shape[:dim], *sizes, *x.shape[dim + 1 :])


@_rewrites("unfold")
def _unfold(x: Any, dim: int, size: int, step: int) -> Any:
    dim %= x.dim()
    starts = torch.arange(0, x.shape[dim] - size + 1, step)
    places = (starts[:, None] + torch.arange(size)).flatten()
    windows = _unflatten(x.index_select(dim, places), dim, [-1, size])
    return windows.permute(*range(dim + 1), *range(dim + 2, x.dim() + 1), dim + 1)


@_rewrites("pad")
def _pad(x: Any, pad: list[int], mode: str, *_: Any) -> Any:
    """Padding with a constant is in the common table, so only the other modes come here."""
    for at, (before, after) in enumerate(zip(pad[::2], pad[1::2])):
        dim, size = -1 - at, x.shape[-1 - at]
        if isinstance(before, int) and isinstance(after, int) and not (before or after):
            continue
        places = torch.arange(-before, size + after)
        inside = places.clamp(0, size - 1)
        chosen = {"replicate": inside, "reflect": 2 * inside - places}.get(mode)
        x = x.index_select(dim, (places + size) % size if chosen is None else chosen)
    return x


@_rewrites("constant_pad_nd")
def _constant_pad(x: Any, pad: list[int], value: float = 0) -> Any:
    return F.pad(x, pad, value=value)


@_rewrites("pixel_shuffle")
def _pixel_shuffle(x: Any, factor: int) -> Any:
    *outer, channels, height, width = x.shape
    x = x.reshape(-1, factor, factor, height, width).permute(0, 3, 1, 4, 2)
    return x.reshape(*outer, channels // factor**2, height * factor, width * factor)


@_rewrites("pixel_unshuffle")
def _pixel_unshuffle(x: Any, factor: int) -> Any:
    *outer, channels, height, width = x.shape
    x = x.reshape(-1, height // factor, factor, width // factor, factor).permute(0, 2, 4, 1, 3)
    return x.reshape(*outer, channels * factor**2, height // factor, width // factor)


@_rewrites("repeat_interleave")
def _repeat_interleave(x: Any, repeats: int, dim: int | None = None, **_: Any) -> Any:
    if isinstance(repeats, torch.Tensor):
        raise NotImplementedError
    x, dim = (x.flatten(), 0) if dim is None else (x, dim % x.dim())
    spread = x.unsqueeze(dim + 1).expand(*x.shape[: dim + 1], repeats, *x.shape[dim + 1 :])
    return spread.flatten(dim, dim + 1)


@_rewrites("one_hot")
def _one_hot(x: Any, count: int = -1) -> Any:
    if count < 0:
        raise NotImplementedError
    return (x.unsqueeze(-1) == torch.arange(count)).long()


@_rewrites("addmm")
def _addmm(x: Any, left: Any, right: Any, beta: float = 1, alpha: float = 1) -> Any:
    return left @ right * alpha + x * beta if beta else left @ right * alpha


REWRITES["baddbmm"] = _addmm


@_rewrites("prims.broadcast_in_dim")
def _broadcast_in_dim(x: Any, shape: list[int], axes: list[int]) -> Any:
    sizes = dict(zip(axes, x.shape))
    return x.reshape([sizes.get(axis, 1) for axis in range(len(shape))]).expand(shape)


@_rewrites("max_pool1d")
def _max_pool1d(x: Any, kernel: Any, stride: Any = (), *more: Any) -> Any:
    padding, dilation, ceil_mode = _or_else(more, [0], [1], False)
    sizes = [1, *kernel], [1, *(stride or kernel)], [0, *padding], [1, *dilation]
    return F.max_pool2d(x.unsqueeze(-2), *sizes, ceil_mode).squeeze(-2)


@_rewrites("avg_pool1d")
def _avg_pool1d(x: Any, kernel: Any, stride: Any = (), padding: Any = (0,), *more: Any) -> Any:
    sizes = [1, *kernel], [1, *(stride or kernel)], [0, *padding]
    return F.avg_pool2d(x.unsqueeze(-2), *sizes, *more).squeeze(-2)


@_rewrites("adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d")
def _adaptive_avg_pool(x: Any, sizes: list[int]) -> Any:
    for dim, size in enumerate(sizes, -len(sizes)):
        count, cells = x.shape[dim], torch.arange(size)
        places = torch.arange(count).unsqueeze(1)
        starts, ends = cells * count // size, ((cells + 1) * count + size - 1) // size
        inside = ((places >= starts) & (places < ends)).to(x.dtype)
        x = (x.transpose(dim, -1) @ (inside / inside.sum(0))).transpose(dim, -1)
    return x


@_rewrites("glu")
def _glu(x: Any, dim: int = -1) -> Any:
    value, gate = x.chunk(2, dim)
    return value * gate.sigmoid()


@_rewrites("nan_to_num")
def _nan_to_num(x: Any, nan: Any = None, highest: Any = None, lowest: Any = None) -> Any:
    limits = torch.finfo(x.dtype)
    x = x.masked_fill(x != x, nan or 0.0)
    x = x.masked_fill(x == math.inf, limits.max if highest is None else highest)
    return x.masked_fill(x == -math.inf, limits.min if lowest is None else lowest)


@_rewrites("max")
def _extreme(x: Any, dim: int, keepdim: bool = False, *, is_max: bool = True) -> Any:
    if is_max:
        return x.amax(dim, keepdim), x.argmax(dim, keepdim)
    return x.amin(dim, keepdim), x.argmin(dim, keepdim)


REWRITES["min"] = partial(_extreme, is_max=False)


@_rewrites("sort")
def _sort(x: Any, dim: int = -1, descending: bool = False, **_: Any) -> Any:
    order = x.argsort(dim, descending)
    return x.gather(dim, order), order


@_rewrites("argsort")
def _argsort(x: Any, dim: int = -1, descending: bool = False, **_: Any) -> Any:
    return x.argsort(dim, descending)


@_rewrites("squeeze")
def _squeeze(x: Any, dims: Any = None) -> Any:
    for dim in sorted((axis % x.dim() for axis in _axes(x, dims)), reverse=True):
        x = x.squeeze(dim) if isinstance(x.shape[dim], int) and x.shape[dim] == 1 else x
    return x


@_rewrites("split")
def _split(x: Any, size: Any, dim: int = 0) -> Any:
    count = int((x.shape[dim] + size - 1) // size)
    return x.split([*[size] * (count - 1), x.shape[dim] - size * (count - 1)], dim)


@_rewrites("chunk")
def _chunk(x: Any, chunks: int, dim: int = 0) -> Any:
    return _split(x, (x.shape[dim] + chunks - 1) // chunks, dim)


@_rewrites("roll")
def _roll(x: Any, shifts: list[int], dims: Any = ()) -> Any:
    if not dims:
        return _roll(x.flatten(), shifts, [0]).reshape(x.shape)
    for shift, dim in zip(shifts, dims):
        size = x.shape[dim]
        x = x.index_select(dim, (torch.arange(size) + (-shift) % size) % size)
    return x


@_rewrites("clamp")
def _clamp(x: Any, lowest: Any = None, highest: Any = None) -> Any:
    x = x if lowest is None else torch.maximum(x, lowest)
    return x if highest is None else torch.minimum(x, highest)


@_rewrites("masked_fill")
def _masked_fill(x: Any, mask: Any, value: Any) -> Any:
    return torch.where(mask, value.to(x.dtype), x)


@_rewrites("floor_divide")
def _floor_divide(x: Any, other: Any) -> Any:
    if torch.result_type(x, other).is_floating_point:
        return (x / other).floor()
    return (x.double() / other).floor().to(torch.result_type(x, other))


@_rewrites("trunc")
def _trunc(x: Any) -> Any:
    return x.abs().floor() * x.sign()


@_rewrites("div")
def _div(x: Any, other: Any, rounding_mode: str | None = None) -> Any:
    if rounding_mode == "trunc":
        return _trunc(x.double() / other).to(torch.result_type(x, other))
    return torch.floor_divide(x, other) if rounding_mode else x / other


@_rewrites("remainder")
def _remainder(x: Any, other: Any) -> Any:
    return x - torch.floor_divide(x, other) * other


@_rewrites("fmod")
def _fmod(x: Any, other: Any) -> Any:
    return x - _div(x, other, "trunc") * other


@_rewrites("add")
def _add(x: Any, other: Any, alpha: float = 1) -> Any:
    return x + other * alpha


@_rewrites("sub")
def _sub(x: Any, other: Any, alpha: float = 1) -> Any:
    return x - other * alpha


@_rewrites("linear")
def _linear(x: Any, weight: Any, bias: Any = None) -> Any:
    product = x.unsqueeze(-2) @ weight.reshape(-1, x.shape[-1]).transpose(0, 1)
    product = product.reshape(*x.shape[:-1], *weight.shape[:-1])
    return product if bias is None else product + bias


@_rewrites("softplus")
def _softplus(x: Any, beta: float = 1, threshold: float = 20) -> Any:
    return torch.where(
        x * beta > threshold, x, (x * beta).clamp(max=threshold).exp().log1p() / beta
    )


@_rewrites("log_sigmoid")
def _log_sigmoid(x: Any) -> Any:
    return -F.softplus(-x)


@_rewrites("scatter")
def _scatter(x: Any, dim: int, index: Any, value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        raise NotImplementedError
    return x.scatter(dim, index, torch.full_like(index, value, dtype=x.dtype))


@_rewrites("index_put")
def _index_put(x: Any, indices: list[Any], values: Any, accumulate: bool = False) -> Any:
    [first, *others] = indices
    is_mask = first is not None and first.dtype == torch.bool and not others
    if is_mask and values.dim() <= x.dim() - first.dim() and not accumulate:
        return torch.where(first.reshape(*first.shape, *[1] * (x.dim() - first.dim())), values, x)
    places = torch.ops.aten.index(torch.arange(x.numel()).reshape(x.shape), indices)
    put = torch.scatter_add if accumulate else torch.scatter
    return put(x.flatten(), 0, places.flatten(), values.expand(places.shape).flatten()).reshape(
        x.shape
    )


@_rewrites("scaled_dot_product_attention")
def _grouped_attention(query: Any, key: Any, value: Any, *more: Any, **named: Any) -> Any:
    key, value = (_repeat_interleave(x, query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    return F.scaled_dot_product_attention(query, key, value, *more, scale=named.get("scale"))


@_rewrites("conv1d", "conv2d", "conv3d")
def _convolution(x: Any, weight: Any, bias: Any = None, *more: Any) -> Any:
    stride, padding, dilation, groups = _or_else(more, [1], [0], [1], 1)
    count = weight.dim() - 2
    convolve = (F.conv1d, F.conv2d, F.conv3d)[count - 1]
    if x.dim() < weight.dim():
        return convolve(x.unsqueeze(0), weight, bias, *more).squeeze(0)
    if isinstance(padding, str):
        spans = [(size - 1) * step for size, step in zip(weight.shape[2:], [*dilation] * count)]
        sides = [side for span in reversed(spans) for side in (span // 2, span - span // 2)]
        x = F.pad(x, sides) if padding == "same" else x
        return convolve(x, weight, bias, stride, 0, dilation, groups)
    if count == 1:
        sizes = [1, *stride], [0, *padding], [1, *dilation]
        return F.conv2d(x.unsqueeze(2), weight.unsqueeze(2), bias, *sizes, groups).squeeze(2)
    pairs = zip(x.chunk(groups, 1), weight.chunk(groups))
    parts = [convolve(part, kernel, None, stride, padding, dilation) for part, kernel in pairs]
    return _by_channel(torch.cat(parts, 1), None, bias)


@_rewrites("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
def _transposed_convolution(x: Any, weight: Any, bias: Any = None, *more: Any) -> Any:
    """It is a plain convolution, with the kernel reversed, of the input with zeros in between."""
    stride, padding, extra, groups, dilation = _or_else(more, [1], [0], [0], 1, [1])
    count = weight.dim() - 2
    stride, padding, extra, dilation = (
        [*own] * count for own in (stride, padding, extra, dilation)
    )
    for at in range(count):
        dim, edge = 2 + at, dilation[at] * (weight.shape[2 + at] - 1) - padding[at]
        last = (x.shape[dim] - 1) * stride[at]
        places = torch.arange(-edge, last + 1 + edge + extra[at])
        taken = places.clamp(0, last) // stride[at]
        is_zero = (taken * stride[at] != places).reshape(-1, *[1] * (count - 1 - at))
        x = x.index_select(dim, taken).masked_fill(is_zero, 0)
    kernel = weight.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)
    kernel = kernel.flip(list(range(2, 2 + count)))
    return (F.conv1d, F.conv2d, F.conv3d)[count - 1](
        x, kernel, bias, 1, 0, dilation[:count], groups
    )


@_rewrites("adaptive_max_pool1d", "adaptive_max_pool2d")
def _adaptive_max_pool(x: Any, sizes: list[int]) -> Any:
    if set(sizes) != {1}:
        raise NotImplementedError
    places = x.flatten(-len(sizes)).argmax(-1).reshape(*x.shape[: -len(sizes)], *sizes)
    return x.amax(list(range(-len(sizes), 0)), keepdim=True), places


@_rewrites("bucketize")
def _bucketize(x: Any, boundaries: Any, right: bool = False, **_: Any) -> Any:
    x = x.unsqueeze(-1)
    return (x >= boundaries if right else x > boundaries).sum(-1)
