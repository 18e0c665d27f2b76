"""Whose tensors a container holds, where it does not say so itself."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...common.errors import MappingError
from ...common.questions import question
from ...common.remarks import Code, Remark
from ...formats.checkpoint import Checkpoint
from ...registry import conventions
from ...tensors.values import Value
from .layer_finder import find_layers

_UNSURE = "The source does not say which framework stored it"


def likely_conventions(values: Mapping[str, Value]) -> list[str]:
    """Return the conventions that account for the most tensors, if any finds a layer."""
    scores = {}
    for name in conventions.guessable():
        layers, loose = find_layers(values, conventions.convention(name))
        scores[name] = (-len(loose), -len(layers)) if layers else None
    best = max((score for score in scores.values() if score), default=None)
    return [name for name, score in scores.items() if score and score == best]


def lookalikes(names: Iterable[str]) -> list[str]:
    """Return the conventions whose files could be mistaken for the reference's."""
    return [name for name in names if conventions.convention(name).passes_for_reference]


class Guess(NamedTuple):
    """A convention, or None if the tensors are to pass through; and what to tell the user."""

    convention: str | None
    remark: Remark | None = None


def _by_names_and_shapes(convention: str) -> Guess:
    text = f"{_UNSURE}; its names and shapes are {convention}'s."
    return Guess(convention, Remark(Code.SOURCE, text, [convention]))


def guess_convention(
    checkpoint: Checkpoint, values: Mapping[str, Value], to_reference: bool
) -> Guess:
    """Guess which framework stored the tensors. Raises where a wrong guess would load."""
    reference, assumed = conventions.reference(), checkpoint.assumed_convention
    likely, usual = likely_conventions(values), checkpoint.usual_convention
    if not likely:
        if assumed:
            return Guess(assumed)
        return Guess(None, Remark(Code.SOURCE, f"{_UNSURE}; --source-convention tells."))
    best = likely[0]
    if usual in likely:
        if reference not in likely:
            return _by_names_and_shapes(usual)
    elif to_reference:
        if reference in likely:
            return Guess(reference)
        advice = f"--source-convention {best} converts it"
        text = f"{_UNSURE}, and it looks like {best}: {advice}."
        return Guess(None, Remark(Code.LIKELY_CONVENTION, text, [best]))
    elif len(likely) == 1 or assumed in likely or not lookalikes(likely):
        return _by_names_and_shapes(best)
    stated = (f"--source-convention {name}" for name in likely)
    raise MappingError(
        f"{checkpoint.label}: it does not say which framework stored it, and its shapes "
        f"fit {' and '.join(likely)}.",
        f"Pass --source-convention {usual or best} (or another), or --mapping none.",
    ).asking(question("The source", "which framework stored it", [*stated, "--mapping none"]))
