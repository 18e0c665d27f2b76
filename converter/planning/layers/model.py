"""One side of a port, as far as its file shows it: layers, ties, and what order is known."""

import re
from collections.abc import Hashable, Mapping
from functools import cached_property

from ...common.names import split_leaf, unwrapped
from ...common.records import frozen
from ...formats.checkpoint import Checkpoint
from ...registry import words
from ...registry.conventions import Convention
from ...tensors.differences import looks_equal
from ...tensors.operations import Transpose
from ...tensors.values import Value
from .file_evidence import class_of, is_in_declared_order
from .layer_finder import Layer, find_layers

_STATED = re.compile(r"linear|embedding|conv.*")


class FileModel:
    """Groups one file's tensors into layers, by its convention."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        values: dict[str, Value],
        convention: Convention,
        is_template: bool = False,
        kinds: Mapping[str, str] = frozen({}),
    ) -> None:
        self.checkpoint, self.convention = checkpoint, convention
        self.values = dict(zip(unwrapped(list(values)), values.values()))
        self.stored_values = dict(self.values)
        self.own_names = {
            name: checkpoint.own_names[value.tensor]
            for name, value in self.values.items()
            if value.tensor in checkpoint.own_names
        }
        # `kinds` are those that the file states. They count where shapes leave the axes open.
        declared = {
            name: frozenset({kind}) for name, kind in kinds.items() if _STATED.fullmatch(kind)
        }
        self.layers, self.loose = find_layers(self.values, convention, declared)
        self.ties = self._ties() if is_template else self._equal_heads() | self._ties()
        self.turned: set[str] = set()  # matrices that lie against their convention
        left_out = self.ties.keys() if is_template else ()
        if self._turn_matrices() or left_out:
            rest = {name: value for name, value in self.values.items() if name not in left_out}
            self.layers, self.loose = find_layers(rest, convention, declared)

    def _ties(self) -> dict[str, str]:
        """Return each tensor's later names with its first, except within one layer."""
        owners = {name: layer.module for layer in self.layers for name in layer.names.values()}
        first: dict[Hashable, str] = {}
        ties = {}
        for name, value in self.values.items():
            own_name = self.own_names.get(name) if self.checkpoint.names_parameters else None
            original = first.setdefault(
                (own_name, value.tensor.shape) if own_name else value.tensor.identity, name
            )
            if value.tensor.count and owners.get(original, original) != owners.get(name, name):
                ties[name] = original
        return ties

    def _equal_heads(self) -> dict[str, str]:
        """Return the output layers that look like copies of an embedding, with that table."""
        matrices = [n for n, value in self.values.items() if len(value.tensor.shape) == 2]
        tables = [name for name in matrices if words.kind_hint(split_leaf(name)[0]) == "embedding"]
        ties = {}
        for name in filter(words.is_output_layer, matrices):
            if name not in tables:
                for table in tables[:8]:
                    value = self.values[name]
                    turned = value.then(Transpose())
                    if looks_equal(value.tensor, self.values[table].tensor):
                        ties[name] = table
                    elif name in self.loose and looks_equal(
                        turned.tensor, self.values[table].tensor
                    ):
                        ties[name], self.values[name] = table, turned
        return ties

    def _turn_matrices(self) -> bool:
        """Transpose the matrices whose bias fits only the other axis, as in GPT-2's Conv1D."""
        loose = set(self.loose)
        for name in self.loose:
            module, leaf = split_leaf(name)
            bias, shape = f"{module}.bias", self.values[name].tensor.shape
            is_weight = leaf == "weight" and len(shape) == 2 and bias in loose
            if is_weight and self.values[bias].tensor.shape in (shape[:1], shape[1:]):
                self.turned.add(name)
        namesakes = {split_leaf(split_leaf(name)[0])[1] for name in self.turned}
        if namesakes:
            for layer in self.layers:
                name = layer.names.get("weight", "")
                shape = self.values[name].tensor.shape if name else ()
                if split_leaf(layer.module)[1] in namesakes and shape and shape == shape[:1] * 2:
                    self.turned.add(name)
        for name in self.turned:
            self.values[name] = self.values[name].then(Transpose())
        return bool(self.turned)

    @cached_property
    def by_module(self) -> dict[str, Layer]:
        """The layers, by name."""
        return {layer.module: layer for layer in self.layers}

    @cached_property
    def is_ordered(self) -> bool:
        """Whether the file lists tensors as the model declares them, and not by the alphabet."""
        return is_in_declared_order(self.checkpoint, self.values, self.convention, self.layers)

    def layer_class(self, layer: Layer) -> str:
        """Return the class that the file tells for a layer, if any."""
        own_name = self.own_names.get(layer.first_name, "")
        return class_of(self.checkpoint, self.convention, layer.module, own_name)
