"""Whose tensors a container holds, where it does not say so itself."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..common.errors import MappingError
from ..common.questions import question
from ..formats.checkpoint import Checkpoint
from ..registry import conventions
from ..tensors.values import Value
from .layer_finder import find_layers


def likely_conventions(values: Mapping[str, Value]) -> list[str]:
    """The conventions that account for the most tensors; none if no layer is recognisable."""
    scores = {}
    for name in conventions.guessable():
        layers, loose = find_layers(values, conventions.convention(name))
        scores[name] = (-len(loose), -len(layers)) if layers else None
    best = max((score for score in scores.values() if score), default=None)
    return [name for name, score in scores.items() if score and score == best]


def lookalikes(names: Iterable[str]) -> list[str]:
    """Those of the conventions whose files could be taken for the reference's, and be wrong."""
    return [name for name in names if conventions.convention(name).passes_for_reference]


class Guess(NamedTuple):
    """A convention, or None if the tensors are to pass through; and what to tell the user."""

    convention: str | None
    note: str = ""


def guess_convention(
    checkpoint: Checkpoint, values: Mapping[str, Value], to_reference: bool
) -> Guess:
    """Raises where a mistake would go unseen. `to_reference`: the target stores as that does."""
    reference, assumed = conventions.reference(), checkpoint.assumed_convention
    likely, usual = likely_conventions(values), checkpoint.usual_convention
    unsure = "The source does not say which framework stored it"
    if not likely:
        return Guess(assumed) if assumed else Guess(None, f"{unsure}; --source-convention tells.")
    best = likely[0]
    if usual in likely:
        if reference not in likely:
            return Guess(usual, f"{unsure}; its names and shapes are {usual}'s.")
    elif to_reference:
        if reference in likely:
            return Guess(reference)
        advice = f"--source-convention {best} converts it"
        return Guess(None, f"{unsure}, and it looks like {best}: {advice}.")
    elif len(likely) == 1 or assumed in likely or not lookalikes(likely):
        return Guess(best, f"{unsure}; its names and shapes are {best}'s.")
    stated = (f"--source-convention {name}" for name in likely)
    raise MappingError(
        f"{checkpoint.label}: it does not say which framework stored it, and its shapes "
        f"fit {' and '.join(likely)}.",
        f"Pass --source-convention {usual or best} (or another), or --mapping none.",
    ).asking(question("The source", "which framework stored it", [*stated, "--mapping none"]))
