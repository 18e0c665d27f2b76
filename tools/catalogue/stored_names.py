"""The names that transformers gives a model's tensors on disk, where it renames as it saves."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple
from unittest.mock import patch

from transformers import core_model_loading


class Held(NamedTuple):
    """One of a model's tensors."""

    name: str
    kind: str  # of its layer; or parameter, experts or buffer
    tensor: Any


def on_disk(model: Any, tensors: list[Held]) -> list[Held]:
    """The library converts a whole state at once, so it is given one kind at a time."""
    found = []
    transposed: list[Any] = []
    transpose = core_model_loading.Transpose.convert

    def noting(*arguments: Any, **keywords: Any) -> Any:
        result = transpose(*arguments, **keywords)
        transposed.extend(result.values())
        return result

    for kind in sorted({held.kind for held in tensors}):
        state = {held.name: held.tensor for held in tensors if held.kind == kind}
        # A layer that only the source code shows has no real shape, and may not convert.
        with suppress(Exception), patch.object(core_model_loading.Transpose, "convert", noting):
            for name, tensor in core_model_loading.revert_weight_conversion(model, state).items():
                is_turned = any(tensor is name_part for name_part in transposed)
                found.append(Held(name, _stored_kind(kind, name, tensor, is_turned), tensor))
    return found


def _stored_kind(kind: str, name: str, tensor: Any, is_turned: bool) -> str:
    is_layers = name.endswith((".weight", ".bias"))
    if kind == "experts" and tensor.dim() < 3:  # on disk, each expert has layers of its own
        return "linear" if is_layers else "parameter"
    if kind == "linear" and tensor.dim() == 5:  # a patch embedding that is loaded as a matrix
        return "conv3d"
    if kind in ("linear", "embedding") and (is_turned or not is_layers):
        return "parameter"
    return kind
