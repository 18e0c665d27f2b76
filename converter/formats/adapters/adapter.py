"""What an adapter says, whichever library saved it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from math import isfinite, sqrt
from typing import Any, NamedTuple

from ...common.errors import SourceError
from ...common.records import Config, frozen
from ...tensors import boxes
from ...tensors.tensor import Tensor


class Update(NamedTuple):
    """A layer's weight gains scale * up @ down."""

    layer: str
    down: Tensor  # (rank, in), and a convolution's kernel
    up: Tensor  # (out, rank)
    scale: float
    is_turned: bool | None  # the weight is (in, out); None where only a flag of the config says so
    magnitude: Tensor | None = None  # DoRA's, for each output
    bias: Tensor | None = None  # the layer's bias gains scale times this


class Adapter(NamedTuple):
    """Its names are those of the plain model."""

    updates: list[Update]
    shared: Mapping[str, Tensor]  # loaded into the base's own tensors, and so into any tied to them
    copies: Mapping[str, Tensor] = frozen({})  # of modules that were trained as a copy
    unused: Mapping[str, str] = frozen({})  # why stored tensors count for nothing
    turns_squares: bool = False
    targets: tuple[str, ...] = ()  # last levels of layers that it adapts in every block


def refuse_options(config: Config, known: Collection[str], label: str) -> None:
    """Any option that is switched on must be one that merging follows, or that changes nothing."""
    for key, value in config.items():
        if value and key not in known:
            raise unimplemented(label, key, value)


def unimplemented(label: str, key: str, value: Any) -> SourceError:
    """The error for an option that merging would have to heed."""
    return SourceError(
        f"{label}: the adapter has {key} = {value!s:.60}, which --merge-lora does not implement.",
        "Merge it with the library that trained it, and convert the result.",
    )


def scale_of(layer: str, down: Tensor, stated: tuple[Any, Any], is_rs: bool, label: str) -> float:
    """alpha / rank, or for rsLoRA over its root. `stated` are the config's rank and alpha."""
    rank, alpha = stated
    if rank is not None and type(rank) not in (int, float):
        raise SourceError(f"{label}: its config gives no number as r for '{layer}'.")
    if len(down.shape) < 2 or not down.count or rank not in (None, down.shape[0]):
        raise SourceError(
            f"{label}: the matrices of '{layer}' ({boxes.show(down.shape)}) do not have the rank "
            f"{rank} that the config gives.",
            "The config belongs to another adapter. Use the one that was saved with these weights.",
        )
    if type(alpha) not in (int, float) or not isfinite(alpha):
        raise SourceError(f"{label}: its config gives no number as lora_alpha for '{layer}'.")
    return float(alpha / (sqrt(down.shape[0]) if is_rs else down.shape[0]))


def half_missing(label: str, layer: str, part: str) -> SourceError:
    """The error for a layer that has only some of its matrices."""
    return SourceError(
        f"{label}: '{layer}' lacks its {part}.", "The adapter is incomplete. Save it again."
    )
