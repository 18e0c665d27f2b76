"""The operations that often lie between two layers, in numpy. Images have their channels first."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product

from ...common.lazy import Array, np


def _sigmoid(x: Array) -> Array:
    result: Array = (1 + np.tanh(x / 2)) / 2
    return result


def _normal_share(x: Array) -> Array:
    """The normal distribution function, from a table, since numpy has no `erf`."""
    shares: Array = np.interp(x, *_normal_table())
    return shares


@cache
def _normal_table() -> tuple[Array, Array]:
    places = np.linspace(-6, 6, 12_001)
    return places, np.array([(1 + math.erf(place / 2**0.5)) / 2 for place in places])


def _softmax(x: Array) -> Array:
    raised = np.exp(x - x.max(-1, keepdims=True))
    result: Array = raised / raised.sum(-1, keepdims=True)
    return result


def _leaky(slope: float) -> Callable[[Array], Array]:
    return lambda x: np.where(x > 0, x, slope * x)


NO_ACTIVATION = "no activation"
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    NO_ACTIVATION: lambda x: x,
    "`relu`": lambda x: np.maximum(x, 0),
    "`relu6`": lambda x: np.clip(x, 0, 6),
    "the exact GELU": lambda x: x * _normal_share(x),
    "GELU's tanh approximation": lambda x: x * _sigmoid(1.5957691 * (x + 0.044715 * x**3)),
    "the quick GELU": lambda x: x * _sigmoid(1.702 * x),
    "`silu`": lambda x: x * _sigmoid(x),
    "`sigmoid`": _sigmoid,
    "`tanh`": lambda x: np.tanh(x),
    "`hardswish`": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "`hardsigmoid` of slope 1/6": lambda x: np.clip(x / 6 + 0.5, 0, 1),
    "`hardsigmoid` of slope 0.2": lambda x: np.clip(x / 5 + 0.5, 0, 1),
    "`elu`": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "`softplus`": lambda x: np.logaddexp(x, 0),
    "`mish`": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "the square of `relu`": lambda x: np.maximum(x, 0) ** 2,
    **{f"`leaky_relu` of slope {s}": _leaky(s) for s in (0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.3)},
}
OF_ROWS: dict[str, Callable[[Array], Array]] = {
    "`softmax`": _softmax,
    "`log_softmax`": lambda x: np.log(_softmax(x) + 1e-38),
    "an L2 normalisation": lambda x: x / (np.linalg.norm(x, axis=-1, keepdims=True) + 1e-12),
}


def reductions(x: Array, shape: tuple[int, ...]) -> Iterator[tuple[str, Array]]:
    """Yield each way to make a tensor of this shape by pooling a whole image or sequence."""
    axes = (2, 3) if x.ndim == 4 else (1,)
    if x.ndim in (3, 4) and math.prod(shape) * math.prod(x.shape[at] for at in axes) == x.size:
        yield "a global average pooling", x.mean(axes).reshape(shape)
        yield "a global max pooling", x.max(axes).reshape(shape)
        yield "a global sum", x.sum(axes).reshape(shape)
        if x.ndim == 3:
            yield "the first token", x[:, 0].reshape(shape)
            yield "the last token", x[:, -1].reshape(shape)
            yield "the mean of all but the first token", x[:, 1:].mean(1).reshape(shape)


def poolings(x: Array, size: tuple[int, ...]) -> Iterator[tuple[str, Array]]:
    """Yield each usual pooling of images that gives this height and width."""
    for window, stride, before in product((2, 3, 5), (1, 2, 3), (0, 1, 2)):
        after = [(new - 1) * stride + window - before - old for old, new in zip(x.shape[2:], size)]
        if before > window // 2 or not all(-stride < rest < window for rest in after):
            continue
        pads = [(0, 0), (0, 0), *((before, max(rest, 0)) for rest in after)]
        padded = np.pad(x, pads, constant_values=np.nan)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (window, window), (2, 3))
        windows = windows[:, :, ::stride, ::stride][:, :, : size[0], : size[1]]
        windows = np.moveaxis(windows.reshape(*windows.shape[:4], -1), -1, 0).copy()
        is_inside, zeroed = ~np.isnan(windows), np.nan_to_num(windows)
        how = f"pooling (window {window}, stride {stride}, padding {before} and {max(after[0], 0)})"
        yield f"a max {how}", np.fmax.reduce(windows)
        yield f"a max {how} over zeros", zeroed.max(0)
        yield f"an average {how}", zeroed.sum(0) / is_inside.sum(0)
        yield f"an average {how} that counts the padding", zeroed.mean(0)


def resizings(x: Array, size: tuple[int, ...]) -> Iterator[tuple[str, Array]]:
    """Yield each usual resizing of images to this height and width."""
    places: dict[str, Callable[[Array, int, int], Array]] = {
        "a nearest resize": lambda at, old, new: at * old // new,
        "a bilinear resize with align_corners off": lambda at, old, new: (
            (at + 0.5) * old / new - 0.5
        ),
        "a bilinear resize with align_corners on": lambda at, old, new: (
            at * (old - 1) / max(new - 1, 1)
        ),
        "a bilinear resize with no half pixels": lambda at, old, new: at * old / new,
    }
    for name, place in places.items() if x.shape[2:] != size else ():
        rows, columns = (
            np.maximum(
                1 - abs(place(np.arange(new), old, new).clip(0, old - 1)[:, None] - np.arange(old)),
                0,
            )
            for old, new in zip(x.shape[2:], size)
        )
        yield name, rows @ x @ columns.T


def attentions(q: Array, k: Array, v: Array, heads: int) -> Iterator[tuple[str, Array]]:
    """Yield plain attention for the first queries of one sequence, at each usual scale and mask."""
    width = q.shape[-1]
    q, k, v = (x.reshape(len(x), heads, -1).swapaxes(0, 1) for x in (q, k, v))
    scores, size = q @ k.swapaxes(1, 2), width // heads
    causal = np.triu(np.full(scores.shape[1:], -np.inf), 1)
    for scale, mask in product((size**-0.5, 1, 1 / size, width**-0.5, size**-0.25), (0, causal)):
        made = (_softmax(scores * scale + mask) @ v).swapaxes(0, 1).reshape(-1, width)
        masked = "no mask" if mask is not causal else "a causal mask"
        yield f"attention with {heads} heads, scores scaled by {scale:.4g} and {masked}", made
