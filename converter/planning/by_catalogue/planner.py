"""Plans by the conventions, with all that the catalogue knows of the model."""

from __future__ import annotations

import shlex
from collections.abc import Mapping

from ...checkpoint.weights import Weights
from ...common.records import Config
from ...common.remarks import Code
from ...common.text import first_few
from ...registry.conventions import Convention
from ...tensors.boxes import has_orientation
from ...tensors.values import Value
from ..by_convention import ByConvention
from ..draft import Draft
from ..flags import Flags
from ..known_layers import KnownLayer
from . import knowledge
from .knowledge import Catalogued


def plan(
    values: dict[str, Value],
    source_weights: Weights,
    config: Config,
    sides: tuple[Convention, Convention],
    flags: Flags,
    from_registry: Mapping[str, str],
) -> Draft:
    """`from_registry` holds the kinds of the tensors that an architecture describes."""
    source, target = sides
    found = knowledge.without_answered(knowledge.consult(values, config, source), values, flags)
    restored = knowledge.output_layers(found, values, config) if target.turns("linear") else {}
    in_own_order = [] if found.is_by_names else _spelled_out_by_code(found)
    kinds = {**dict.fromkeys([*in_own_order, *restored], "linear"), **from_registry}
    of_kind = {kind: KnownLayer(frozenset({kind} - {"parameter"})) for kind in set(kinds.values())}
    known = {**found.layers, **{name: of_kind[kind] for name, kind in kinds.items()}}
    # A layout may hold a router as a linear layer, but a port of the source's code would not.
    known.update({name: own for name, own in found.layers.items() if not own.kinds})
    draft = ByConvention(
        {**values, **restored}, source, target, flags, known, source_weights
    ).plan()
    if found.labels:
        draft.catalogued = found.labels
        draft.description += f", with the layer kinds of {_label(found)}"
        _add_notes(draft, found, values, restored)
    weights = [name for name in in_own_order if len(values[name].tensor.shape) == 2]
    if weights and source.channels_last != target.channels_last and not flags.answers.flatten:
        text = (
            f"{first_few(weights, 3)} may read a convolution's flattened output. Its inputs keep "
            "the order that the source's code gives them. If your model flattens with its "
            f"channels last, pass --flatten {shlex.quote(weights[0] + '=CHANNELS')}"
        )
        draft.remark(Code.TARGET_MODEL, text, *weights)
    return draft


def _spelled_out_by_code(found: Catalogued) -> list[str]:
    """Layers after a reshape whose order the model's code states, and that a port would copy."""
    if not found.labels or not found.labels[0].startswith(("transformers/", "diffusers/")):
        return []
    return [n for n, own in found.layers.items() if own.may_flatten and "linear" in own.kinds]


def _label(found: Catalogued) -> str:
    if not found.is_by_names:
        return " and ".join(found.labels)
    others = f" and {len(found.labels) - 1} more like it" if found.labels[1:] else ""
    return f"{found.labels[0]}{others}, found by names and shapes"


def _add_notes(
    draft: Draft, found: Catalogued, values: dict[str, Value], restored: dict[str, Value]
) -> None:
    draft.remark(
        Code.MAPPING,
        "Only its layer kinds are known, so the names are the source's. The output loads into a "
        "port that has the same names, and perhaps not into a library's own model.",
    )
    bare = [
        name
        for name, known in found.layers.items()
        if not known.kinds and has_orientation(values[name].tensor.shape)
    ]
    if bare:
        draft.remark(
            Code.MAPPING, f"In no layer, and so left as they lie: {first_few(bare, 3)}.", *bare
        )
    if shared := [name for name in found.ties if name not in restored]:
        text = f"Tied to another tensor, and not stored again: {first_few(shared, 3)}."
        draft.remark(Code.MAPPING, text, *shared)
