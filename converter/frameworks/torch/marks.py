"""Finds out where a library puts a file's tensors, by loading a number in place of each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ..child.base import FIRST_MARK


class Outline(NamedTuple):
    """What is kept of a file's tensor. A matrix's first column shows where a part of it lies."""

    shape: tuple[int, ...]
    column: Any


def outline_of(tensor: Any) -> Outline:
    """Return the little that is needed of a tensor, once a library has loaded it."""
    return Outline(tuple(tensor.shape), tensor[:, :1].clone() if tensor.dim() == 2 else None)


class Marks:
    """`shapes` are those of the file's tensors. A library may rename, join and cut them."""

    def __init__(self, module: Any, shapes: Mapping[str, Sequence[int]]) -> None:
        self._names = list(shapes)
        numbered = {
            name: torch.tensor(FIRST_MARK + at).expand(tuple(shape))
            for at, (name, shape) in enumerate(shapes.items())
        }
        loaded = type(module).from_pretrained(
            None, config=module.config, state_dict=numbered, dtype=torch.float32
        )
        self.state: dict[str, Any] = loaded.state_dict()

    def names_in(self, values: Any) -> list[str]:
        """Return the file's tensors that fill a part of the state, in the order of its values."""
        is_uniform = not any(values.stride())  # it was taken as it is
        marks = values[(0,) * values.dim()] if is_uniform and values.numel() else values
        found = dict.fromkeys(torch.unique_consecutive(marks.flatten()).tolist())
        places = [mark - FIRST_MARK for mark in found]
        return [self._names[int(at)] for at in places if at % 1 == 0 and 0 <= at < len(self._names)]
