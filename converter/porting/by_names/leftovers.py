"""Drops the units that found no partner, or asks what to do with them."""

import re
from collections.abc import Collection
from dataclasses import replace

from ...common.text import flag
from ...planning.discarding import MERGE_FIRST, WRITE_A_MAPPING, changes_a_weight
from ...planning.layers.model import FileModel
from ...planning.links.pairs import PARAMETER, RECURRENT
from ...registry import words
from ...tensors.boxes import differing_axes, squeezed
from ..leftovers import likely_holders
from .inference import Inference, PairingQuestion
from .questions import described, glob_of
from .units import NamedUnit, loose_unit


def is_buffer(unit: NamedUnit, model: FileModel) -> bool:
    """Return whether a unit is a loose tensor that nothing trains."""
    return PARAMETER in unit.kinds and words.is_buffer(
        unit.module, model.values[unit.module].tensor
    )


def exploded(units: list[NamedUnit], model: FileModel) -> list[NamedUnit]:
    """Break layers into loose tensors, to pair with a layer that was written by hand."""
    return [
        loose_unit(model, name, unit.position + at / 8)
        for unit in units
        if not unit.part and PARAMETER not in unit.kinds
        for at, name in enumerate(unit.names)
    ]


def without_bias(unit: NamedUnit) -> NamedUnit:
    """Return the unit as it would be with no bias."""
    kinds = {
        kind: tuple(s for s in shapes if s[0] != "bias") for kind, shapes in unit.kinds.items()
    }
    return replace(unit, kinds=kinds)


def _differences(source: NamedUnit, target: NamedUnit) -> list[tuple[int, int, int]] | None:
    """Return the axis and both sizes, if two layers' weights differ on one axis at most."""
    for kind in source.kinds.keys() & target.kinds.keys():
        first, second = (dict(unit.kinds[kind]).get("weight") for unit in (source, target))
        if first and second and len(axes := differing_axes(first, second)) < 2:
            return [(axis, first[axis], second[axis]) for axis in axes]
    return None


def resized(target: NamedUnit, sources: list[NamedUnit]) -> NamedUnit | None:
    """Return `target` with the shapes of the nearest source that differs on one axis."""
    near = [(abs(d[0][1] - d[0][2]), s) for s in sources if (d := _differences(s, target))]
    if not near:
        return None
    source = min(near, key=lambda found: found[0])[1]
    return replace(
        target, kinds={k: shapes for k, shapes in source.kinds.items() if k in target.kinds}
    )


def tables_for(target: NamedUnit, sources: list[NamedUnit]) -> list[NamedUnit]:
    """Return the embeddings that `target` could be a second use of."""
    if target.part or len(target.names) > 1 or len(target.shape) != 2:
        return []
    is_output = words.is_output_layer(target.label)
    return [
        unit
        for unit in sources
        if "embedding" in unit.kinds and (is_output or words.kind_hint(unit.label) == "embedding")
        if unit.signature & target.signature
        or (PARAMETER in target.kinds and tuple(sorted(unit.shape)) == target.shape)
    ]


def settle(
    sources: list[NamedUnit],
    targets: list[NamedUnit],
    everything: list[NamedUnit],
    reinit: Collection[str],
    tied: list[NamedUnit],
    inference: Inference,
) -> None:
    """Drop each source that a reinitialised layer replaces, and ask about all the rest.

    `everything` is all of the source, and `tied` what the template lists under a second name.
    """
    sources = list(sources)
    wanted = [unit for unit in targets if not all(name in reinit for name in unit.names)]
    alike = likely_holders(sources, wanted) | likely_holders(wanted, sources)
    if cells := _unmatched_cells(sources, wanted):
        inference.unpaired.append(_about_cells(*cells))
        inference.left_over += [name for unit in cells[0] for name in unit.names]
        sources = [unit for unit in sources if unit not in cells[0]]
        targets = [unit for unit in targets if unit not in cells[1]]
    for target in reversed(targets):  # an output layer comes last in both
        near = [(s, d) for s in reversed(sources) if (d := _differences(s, target)) is not None]
        near = [(s, d) for s, d in near if not d or not (s in alike or target in alike)]
        source, differences = min(near, key=lambda found: len(found[1]), default=(None, []))
        if source:
            sources.remove(source)
        if all(name in reinit for name in target.names):
            inference.dropped.update(
                dict.fromkeys(source.names if source else (), "replaced, by --reinit")
            )
        elif source is None and target in alike:
            inference.unpaired.insert(0, _about_alike(target, alike[target]))
        else:
            inference.unpaired.insert(0, _about_target(target, source, differences, everything))
    for source in {unit.module: unit for unit in sources}.values():
        text, answers = "the template has no place for it", [flag("drop", glob_of(source))]
        if source in alike:
            text, answers = f"{text}, but {alike[source][0]} may hold its values", []
        elif changes_a_weight(source.names[0]):
            text, answers = f"{text}. {MERGE_FIRST}", []
        elif words.is_output_layer(source.label) and any(unit.size == source.size for unit in tied):
            text += (
                ": it ties its output layer to its embedding, and the source's differ. Save the "
                "template with the two apart"
            )
            answers = []
        inference.unpaired.append(PairingQuestion(described(source), text, tuple(answers)))
        inference.left_over += source.names


def _unmatched_cells(
    sources: list[NamedUnit], wanted: list[NamedUnit]
) -> tuple[list[NamedUnit], list[NamedUnit]] | None:
    """Return the recurrent layers left on both sides, where one side's is in no known form."""
    pattern = re.compile(words.vocabulary()["recurrent"])
    source_cells, target_cells = (
        [unit for unit in side if unit.kind in RECURRENT or pattern.search(unit.label)]
        for side in (sources, wanted)
    )
    has_other_form = any(unit.kind not in RECURRENT for unit in (*source_cells, *target_cells))
    return (
        (source_cells, target_cells) if source_cells and target_cells and has_other_form else None
    )


def _about_cells(sources: list[NamedUnit], targets: list[NamedUnit]) -> PairingQuestion:
    """Return the question on unlike recurrent cells. It never advises --reinit."""
    text = (
        f"the source's {described(sources[0])} is of another kind of cell. One with peepholes or a "
        "projection, and a GRU that resets its state before multiplying it, compute what the usual "
        f"layer cannot. Give the target the same cell; {WRITE_A_MAPPING}"
    )
    return PairingQuestion(f"the template's {described(targets[0])}", text, ())


def _about_alike(target: NamedUnit, sources: list[NamedUnit]) -> PairingQuestion:
    """Return the question on a layer whose values the source holds in another form."""
    subject, source = f"the template's {described(target)}", sources[0]
    verb = "have" if sources[1:] else "has"
    text = f"the source's {', '.join(map(described, sources[:4]))} {verb} its values, it seems"
    is_loose = PARAMETER in source.kinds or PARAMETER in target.kinds
    is_one_tensor = is_loose and not sources[1:] and not (source.part or target.part)
    if is_one_tensor and sorted(squeezed(source.shape)) == sorted(squeezed(target.shape)):
        return PairingQuestion(
            subject, text, (flag("pair", f"{source.names[0]}={target.names[0]}"),)
        )
    return PairingQuestion(subject, f"{text}, in another form; {WRITE_A_MAPPING}", ())


def _about_target(
    target: NamedUnit,
    source: NamedUnit | None,
    differences: list[tuple[int, int, int]],
    everything: list[NamedUnit],
) -> PairingQuestion:
    """Return the question on a template's layer with no partner. `source` is the nearest."""
    subject, answers = f"the template's {described(target)}", [flag("reinit", glob_of(target))]
    if source is None:
        if tables := tables_for(target, everything):
            answers = [flag("pair", f"{tables[0]}={target}")]
        text = "the source has nothing left for it" + (", unless it is tied" if tables else "")
    elif differences:
        axis, old, new = differences[0]
        what = (
            "outputs (classes)"
            if axis == 0 and "linear" in target.kinds
            else f"values on axis {axis}"
        )
        text = f"it has {new} {what}, but the source's {source} has {old}"
        # A class more or less is likely the same task. Far more or fewer is another.
        answers.insert(int(10 * abs(new - old) > max(old, 10)), flag("resize", glob_of(target)))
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
        text, answers = f"its tensors are not those of the source's {source}; {WRITE_A_MAPPING}", []
    return PairingQuestion(subject, text, tuple(answers))
