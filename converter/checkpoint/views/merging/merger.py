"""Applies a whole adapter to a base's tensors, as `merge_and_unload` would."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ....common.errors import SourceError
from ....common.records import Config
from ....common.remarks import Code, Remark
from ....formats.adapters.adapter import Adapter, Update
from ....formats.adapters.finding import Settings
from ....registry import words
from ....tensors import boxes
from ....tensors.computed import cast
from ....tensors.dtypes import DType
from ....tensors.tensor import Tensor
from .layers import merged_bias, merged_weight, other_base
from .names import skipped_layer, weight_of

_HEAD = "lm_head.weight"
_UNMERGED = "Run the adapter unmerged, or train it on a base whose layers are not tied."


class Merger:
    """Holds the model's tensors and config as the adapter changes them."""

    def __init__(self, base: Mapping[str, Tensor], config: Config, settings: Settings) -> None:
        self.tensors, self.config = dict(base), dict(config)
        self.remarks: list[Remark] = []
        self.new: list[str] = []  # tensors that the base lacks, such as a classifier's
        self._base, self._settings = base, settings
        self._wide: dict[
            str, DType
        ] = {}  # tensors that are in float32 for now, with their own dtype
        pattern = re.compile(words.vocabulary()["input_embeddings"])
        self._embedding = next(filter(pattern.search, base), None)
        self._ties: dict[object, list[str]] = {}
        for name, tensor in base.items():
            self._ties.setdefault(tensor.identity, []).append(name)
        # A file may leave out the output layer that shares its embedding.
        self._lacks_head = bool(
            self._embedding and _HEAD not in base and config.get("tie_word_embeddings", True)
        )

    def apply(self, adapter: Adapter, dtype: DType | None, allow_overflow: bool) -> None:
        """Merged weights are rounded once: to `dtype`, or else to their own."""
        for name, tensor in adapter.shared.items():
            for tied in self._tied_to(name):
                self._replace(tied, tensor, may_be_new=False)
        for update in adapter.updates:
            self._merge(update, adapter.turns_squares)
        if skipped := skipped_layer(adapter, self._base):
            raise self._misfit(f"it has no update for '{skipped}', which its config targets")
        for name, own in self._wide.items():
            self.tensors[name] = cast(self.tensors[name], dtype or own, name, allow_overflow)
        for name, tensor in adapter.copies.items():
            self._untie(name)
            self._replace(name, tensor, may_be_new=True)
        if self._embedding and "vocab_size" in self.config:
            rows = self.tensors[self._embedding].shape[0]
            if rows != self._base[self._embedding].shape[0]:
                self.config["vocab_size"] = rows

    def _misfit(self, problem: str) -> SourceError:
        return other_base(self._settings.label, problem, self._settings.base)

    def _tied_to(self, name: str) -> list[str]:
        """All the names under which the base stores this tensor."""
        if name == _HEAD and self._lacks_head and self._embedding:
            name = self._embedding
        return self._ties[self._base[name].identity] if name in self._base else [name]

    def _is_tied(self, name: str) -> bool:
        has_head = self._lacks_head and any(
            re.search(words.vocabulary()["language_models"], str(own))
            for own in self.config.get("architectures") or ()
        )
        is_implied = (name == _HEAD and self._lacks_head) or (name == self._embedding and has_head)
        return is_implied or len(self._tied_to(name)) > 1

    def _replace(self, name: str, tensor: Tensor, may_be_new: bool) -> None:
        """A vocabulary or a classifier may have another number of rows."""
        if (own := self.tensors.get(name)) is None:
            if not may_be_new:
                raise self._misfit(f"the base has no '{name}'")
            self.new.append(name)
            own = self.tensors[self._embedding] if self._embedding else tensor
        elif own.shape[1:] != tensor.shape[1:] or len(own.shape) != len(tensor.shape):
            raise self._misfit(
                f"'{name}' is {boxes.show(own.shape)}, not {boxes.show(tensor.shape)}"
            )
        self.tensors[name] = cast(tensor, own.dtype if own.dtype.is_float else None, name, False)

    def _merge(self, update: Update, turns_squares: bool) -> None:
        weight, bias = weight_of(update.layer, self.tensors), f"{update.layer}.bias"
        names = self._tied_to(weight)
        if names[0] not in self.tensors:
            raise self._misfit(f"the base has no '{weight}'")
        is_turned = words.is_transposed_linear(weight, self.config)
        try:
            own = self.tensors[names[0]]
            merged = merged_weight(own, update, turns_squares if is_turned is None else is_turned)
            changes = dict.fromkeys(names, merged)
            if update.bias:
                changes[bias] = merged_bias(self.tensors.get(bias), update)
        except ValueError as reason:
            raise self._misfit(f"'{weight}' {reason}") from None
        for name, tensor in changes.items():
            self._wide.setdefault(name, self.tensors[name].dtype)
            self.tensors[name] = tensor
        if self._is_tied(weight):
            text = (
                f"'{weight}' is tied to another layer, which its update changes too, as it does in "
                "merge_and_unload. The merged model computes otherwise than the adapted one."
            )
            self.remarks.append(Remark(Code.TIED_UPDATE, text, [weight], _UNMERGED))

    def _untie(self, name: str) -> None:
        """A module that was trained as a copy no longer shares its weight."""
        if not self._is_tied(name):
            return
        if self._lacks_head and self._embedding and name in (_HEAD, self._embedding):
            self.tensors.setdefault(_HEAD, self.tensors[self._embedding])
        if self.config and self.config.get("tie_word_embeddings", True):
            self.config["tie_word_embeddings"] = False
            if self.config.get("model_type") in words.vocabulary()["scaled_when_tied"]:
                text = (
                    f"'{name}' is no longer tied, and the config now says so. T5 and its like "
                    "then stop scaling the input of their output layer."
                )
                self.remarks.append(Remark(Code.TIED_UPDATE, text, [name], _UNMERGED))
