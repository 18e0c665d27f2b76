"""How the output's file holds each of the source model's tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..frameworks.child.traces import HeldTensor
from ..tensors.operations import Fold, Join, Operation, Retype, Tie
from ..tensors.values import Value

Path = tuple[str, ...]
Spelling = Callable[[str], str]  # gives the attribute for a name, which a target may have taken


class Piece(NamedTuple):
    """One tensor of the output."""

    name: str
    path: Path  # its name's levels, as attributes of the written model
    shape: tuple[int, ...]
    steps: tuple[Operation, ...]  # what was done to the source's tensor, apart from casts

    def has(self, kind: type[Operation]) -> bool:
        """Return whether a step of this kind made it."""
        return any(isinstance(step, kind) for step in self.steps)


class Stored(NamedTuple):
    """A tensor of the source's model, with the pieces that hold it."""

    held: HeldTensor
    owner: str  # the path of the module that keeps it; others are passed it
    pieces: Sequence[Piece]


def stored_tensors(
    held: Sequence[HeldTensor],
    loaded: Mapping[str, Value],
    outputs: Mapping[str, Value],
    spelled: Spelling,
) -> list[Stored]:
    """Pair the tensors by the source's file. `loaded` are those that the traced model was given."""
    by_source: dict[str, list[Piece]] = {}
    for name, value in outputs.items():
        if not value.has(Tie):
            levels = tuple(map(spelled, name.split(".")))
            piece = Piece(name, levels, tuple(value.tensor.shape), _steps(value))
            for source in value.sources:
                by_source.setdefault(source, []).append(piece)
    found = []
    for tensor in held:
        choices = []
        for path in tensor.paths:
            for name in tensor.stored:
                pieces = by_source.get(next(iter(loaded[name].sources), ""), [])
                if loaded[name].has(Fold):  # the model got the result too
                    pieces = [piece._replace(steps=piece.steps[1:]) for piece in pieces]
                choices.append((bool(pieces), _likeness(path, name), path, pieces))
        *_, path, pieces = max(choices, key=lambda choice: choice[:2])
        found.append(Stored(tensor, path.rpartition(".")[0], pieces))
    return found


def _likeness(first: str, second: str) -> float:
    """Return the share of levels that two names have in common."""
    levels = set(first.split(".")), set(second.split("."))
    return len(levels[0] & levels[1]) / len(levels[0] | levels[1])


def _steps(value: Value) -> tuple[Operation, ...]:
    if not value.inputs:
        return ()
    if isinstance(value.operation, Fold):
        return (value.operation,)
    if isinstance(value.operation, Join) and len(value.sources) == 1:
        return ()  # a packed weight was only taken apart on the way
    before = _steps(value.inputs[0])
    return before if isinstance(value.operation, Retype) else (*before, value.operation)
