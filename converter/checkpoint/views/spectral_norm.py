"""Spectral norm: in evaluation, a layer computes with W / (u . W v), from its stored u and v."""

from collections.abc import Callable

from ...common.errors import MappingError
from ...common.questions import question
from ...common.text import flag
from ...tensors.computed import SpectralNorm
from ...tensors.operations import FoldSpectralNorm
from ...tensors.values import Value

# How nearly u and v must be W's own singular vectors along one axis, and how little along another.
_ALIGNED, _MARGIN = 0.9, 0.5


def normalised(
    name: str, parts: list[Value], kind: Callable[[], str | None], turns_linear: bool
) -> Value:
    """`parts` are W, u and v. `kind` gives the layer's, where the user has said it."""
    weight, u, v = (part.tensor for part in parts)
    options = {
        axis: SpectralNorm(weight, u, v, axis)
        for axis, size in enumerate(weight.shape)
        if u.shape == (size,) and v.shape == (weight.count // max(size, 1),)
    }
    if not options:
        raise MappingError(
            f"'{name}' uses spectral norm, but its vectors u and v do not fit its shape.",
            "Remove the spectral norm in its framework, or pass --no-fold.",
        )
    axis = next(iter(options)) if len(options) == 1 else _axis(name, options, kind(), turns_linear)
    return Value.made(FoldSpectralNorm(axis), *parts)


def _axis(name: str, options: dict[int, SpectralNorm], kind: str | None, turns_linear: bool) -> int:
    """The file does not say which axis u runs along. Training leaves it aligned with that one."""
    if kind:  # both frameworks take the axis of the layer's outputs
        axis = int("transpose" in kind or (turns_linear and kind == "linear"))
        if axis in options:
            return axis
    scores = {axis: option.alignment() for axis, option in options.items()}
    best, second = sorted(scores, key=scores.__getitem__, reverse=True)[:2]
    if scores[best] > _ALIGNED and 1 - scores[best] < _MARGIN * (1 - scores[second]):
        return best
    rank = len(options[best].shape)
    if rank == 2 and not turns_linear:
        return 0
    kinds = (
        ("linear", "embedding") if rank == 2 else (f"conv{rank - 2}d", f"conv_transpose{rank - 2}d")
    )
    layer = name.rpartition(".")[0] or name
    answers = [flag("kind", f"{layer}={kind}") for kind in kinds]
    raise MappingError(
        f"'{name}' uses spectral norm, and neither its shape nor its values tell over which axis.",
        f"Say what the layer is: {'  or  '.join(answers)}",
    ).asking(question(layer, "what kind of layer it is", answers))
