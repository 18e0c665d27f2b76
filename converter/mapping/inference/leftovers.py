"""What becomes of units that found no partner."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from . import words
from .model import Model
from .pairs import Port, Question
from .questions import described, flag, glob_of
from .units import PARAMETER, Unit, loose_unit


def is_buffer(unit: Unit, model: Model) -> bool:
    return PARAMETER in unit.kinds and words.is_buffer(
        unit.module, model.values[unit.module].tensor
    )


def exploded(units: list[Unit], model: Model) -> list[Unit]:
    """Plain layers as loose tensors, to meet a layer that the other model wrote by hand."""
    return [
        loose_unit(model, name, unit.position + at / 8)
        for unit in units
        if not unit.part and PARAMETER not in unit.kinds
        for at, name in enumerate(unit.names)
    ]


def without_bias(unit: Unit) -> Unit:
    kinds = {
        kind: tuple(s for s in shapes if s[0] != "bias") for kind, shapes in unit.kinds.items()
    }
    return replace(unit, kinds=kinds)


def _differences(source: Unit, target: Unit) -> list[tuple[int, int, int]] | None:
    """The axis and both sizes, wherever the weights of two layers of one kind differ."""
    for kind in source.kinds.keys() & target.kinds.keys():
        first, second = (dict(unit.kinds[kind]).get("weight") for unit in (source, target))
        if first and second and len(first) == len(second):
            found = [(axis, a, b) for axis, (a, b) in enumerate(zip(first, second)) if a != b]
            if len(found) < 2:
                return found
    return None


def settle(
    sources: list[Unit],
    targets: list[Unit],
    everything: list[Unit],
    reinit: Collection[str],
    port: Port,
) -> None:
    """Drop each source that a reinitialised layer replaces, and ask about all the rest."""
    sources = list(sources)
    for target in reversed(targets):  # an output layer comes last in both
        near = [(s, d) for s in reversed(sources) if (d := _differences(s, target)) is not None]
        source, differences = min(near, key=lambda found: len(found[1]), default=(None, []))
        if source:
            sources.remove(source)
        if all(name in reinit for name in target.names):
            port.dropped.update(
                dict.fromkeys(source.names if source else (), "replaced, by --reinit")
            )
        else:
            port.unpaired.insert(0, _about_target(target, source, differences, everything))
    for source in {unit.module: unit for unit in sources}.values():
        answer = flag("drop", glob_of(source))
        port.unpaired.append(
            Question(described(source), "the template has no place for it", (answer,))
        )
        port.left_over += source.names


def _about_target(
    target: Unit,
    source: Unit | None,
    differences: list[tuple[int, int, int]],
    everything: list[Unit],
) -> Question:
    subject, answers = f"the template's {described(target)}", [flag("reinit", glob_of(target))]
    if source is None:
        fitting = [unit for unit in everything if unit.signature & target.signature]
        if tables := [u for u in fitting if words.kind_hint(u.label) == "embedding"][:1]:
            answers.append(flag("pair", f"{tables[0]}={target}"))
        text = "the source has nothing left for it" + (", unless it is tied" if tables else "")
    elif differences:
        axis, old, new = differences[0]
        what = (
            "outputs (classes)"
            if axis == 0 and "linear" in target.kinds
            else f"values on axis {axis}"
        )
        text = f"it has {new} {what}, but the source's {source} has {old}"
    elif len(target.names) == len(source.names) + 1 == 2:
        text, answers = (
            f"it has a bias, which the source's {source} lacks",
            [flag("reinit", target.names[1])],
        )
    elif len(source.names) == len(target.names) + 1 == 2:
        text, answers = (
            f"it lacks the bias that the source's {source} has",
            [flag("drop", source.names[1])],
        )
    else:
        text = f"its tensors are not those of the source's {source}"
    return Question(subject, text, tuple(answers))
