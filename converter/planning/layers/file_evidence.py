"""What a file shows of its model besides names and shapes: its layers' order, and their classes."""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

from ...checkpoint.weights import Weights
from ...common.names import NUMBER, split_leaf
from ...formats.checkpoint import Checkpoint
from ...registry import words
from ...registry.conventions import Convention
from ...tensors.values import Value
from .layer_finder import Layer


class FileEvidence:
    """A model that no registry knows, as far as its file shows it."""

    def __init__(
        self,
        values: Mapping[str, Value],
        convention: Convention,
        layers: list[Layer],
        declared: Collection[str],
        weights: Weights | None,
    ) -> None:
        """Gather the evidence. `declared` are the tensors whose kinds are already known."""
        self.values, self.convention, self.layers = values, convention, layers
        self.declared, self.checkpoint = declared, weights.checkpoint if weights else None
        self._attributes: Any = (
            getattr(weights.selection.node, "attributes", None) if weights else None
        )

    def version_of(self, layer: Layer) -> str:
        """Return the version that a state dict notes for a layer's module, or else ""."""
        stored = next(iter(self.values[layer.first_name].sources), "")
        try:
            return str(self._attributes["_metadata"][split_leaf(stored)[0]]["version"])
        except (LookupError, TypeError):
            return ""

    @cached_property
    def is_ordered(self) -> bool:
        """Whether the file or the layers' numbers show the order in which the model has them."""
        if are_numbered(layer.module for layer in self.layers):
            return True
        return bool(
            self.checkpoint
            and is_in_declared_order(self.checkpoint, self.values, self.convention, self.layers)
        )


def are_numbered(names: Iterable[str]) -> bool:
    """Return whether names differ in nothing but their numbers, which then give their order."""
    return len({NUMBER.sub("#", name) for name in names}) <= 1


def is_in_declared_order(
    checkpoint: Checkpoint, values: Mapping[str, Value], convention: Convention, layers: list[Layer]
) -> bool:
    """Return whether a file lists tensors as the model declares them, and not by the alphabet."""
    if convention.classes or checkpoint.name_order == "none":
        return False
    by_dtype: dict[object, list[str]] = {}
    for value in values.values():
        by_dtype.setdefault(value.tensor.dtype, []).append(value.sources[0])
    if any(names != sorted(names) for names in by_dtype.values()):
        # No framework declares a bias before its weight.
        return not any(
            first.endswith(".bias") and first[:-4] + "weight" == second
            for first, second in itertools.pairwise(values)
        )
    has_biases = any(len(layer.names) > 1 for layer in layers)
    return not has_biases and checkpoint.name_order == "declared"


def class_of(checkpoint: Checkpoint, convention: Convention, module: str, own_name: str) -> str:
    """Return the class that a file tells for a layer, or else "".

    A parameter's own name tells it, as in `linear_3.w_0`, or a layer's default one, as in `Conv_0`.
    """
    if checkpoint.names_parameters:
        match = re.fullmatch(r"(\w+?)_\d+\.\w+", own_name)
        return match[1] if match else ""
    name = re.sub(r"_\d+$", "", words.levels(module)[-1])
    return name if convention.channels_last and name in words.vocabulary()["classes"] else ""
