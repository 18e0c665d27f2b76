"""Turns links into a plan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...checkpoint.views import bfloat16, folding
from ...checkpoint.weights import Weights
from ...common.errors import MappingError, listed
from ...common.names import unwrapped
from ...common.records import frozen
from ...common.remarks import Code, Remark
from ...common.text import first_few, plural
from ...registry import conventions
from ...tensors.dtypes import FLOAT32
from ...tensors.operations import Fill, KeepBuffer
from ...tensors.values import Value, renamed, stored_values
from ..by_template.conforming import conform
from ..by_template.template import Template
from ..discarding import drop_advice
from ..draft import Draft
from ..plan import Equality, Pairing, Parity
from .links import Learnt, Link, value_of


def model_weights(source: Weights, masks: Weights | None) -> dict[str, Value]:
    """The tensors that the source's own model holds, under the names that links give them."""
    checkpoint = source.checkpoint
    tensors = {n: t for n, t in source.readable().items() if n not in checkpoint.training_state}
    stored_by = checkpoint.convention or checkpoint.usual_convention
    values = bfloat16.restored(stored_values(tensors), stored_by)
    if masks:
        values = folding.apply_masks(values, masks.readable(), masks.checkpoint.label)
    if conventions.numbers_layers(checkpoint.convention):
        return values
    return renamed(values, unwrapped([checkpoint.readable_names.get(n, n) for n in values]))


def add_links(draft: Draft, links: Sequence[Link], values: Mapping[str, Value]) -> None:
    """Plan each link's tensor."""
    draft.remarks += _about_parts_left(links)
    for link in links:
        try:
            draft.add(link.to, value_of(link, values))
        except KeyError as error:
            raise MappingError(
                f"{draft.description}: '{link.to}' needs {error}, which the source lacks."
            ) from None
        except (ValueError, TypeError, IndexError) as error:
            raise MappingError(
                f"{draft.description}: '{link.to}' cannot be made of "
                f"{', '.join(link.sources)}: {error}."
            ) from None


def _about_parts_left(links: Sequence[Link]) -> list[Remark]:
    left: dict[str, set[int]] = {}
    for link in (own for own in links if own.shares and not own.order):
        left.setdefault(link.sources[0], set(range(len(link.shares)))).discard(link.part)
    lost = [f"part {part + 1} of '{name}'" for name, parts in left.items() for part in parts]
    return (
        [Remark(Code.LEFT_OUT, f"Nothing is made of {first_few(lost, 3)}.", lost)] if lost else []
    )


def require_all_placed(draft: Draft, values: Mapping[str, Value]) -> None:
    """A source tensor that is neither used nor dropped stops the conversion."""
    placed = {name for value in draft.outputs.values() for name in value.sources}
    placed |= draft.dropped.keys()
    if left := [name for name, value in values.items() if value.sources[0] not in placed]:
        raise MappingError(
            f"{draft.description}: nothing is made of:\n{listed(left)}",
            "Learn the mapping on this model. " + drop_advice(left, "--drop leaves one out."),
        )


def plan_learnt(learnt: Learnt, values: Mapping[str, Value], template: Template) -> Draft:
    """The plan for what running both models showed. `values` are the source model's weights."""
    between = f"{learnt.source_convention} to {template.convention.name}"
    draft = Draft("flow", f"learnt from the models' data flow, {between}")
    readable = template.readable_names
    made = []
    for link in learnt.links:
        if link.fill is not None and link.to in learnt.unproved:  # any values would do there
            draft.add(readable[link.to], Value.made(Fill(FLOAT32, link.shape, link.fill)))
        elif link.sources or link.fill is not None:
            made.append(link._replace(to=readable[link.to]))
        else:
            kept = Value.read(KeepBuffer(link.to), template.tensors[link.to])
            draft.add(readable[link.to], kept)
    add_links(draft, made, values)
    for name, reason in learnt.unused.items():
        draft.drop(values[name], reason)
    draft.equalities += [Equality(values[first], values[n]) for n, first in learnt.copies.items()]
    draft.layers = [
        pair._replace(tensors=tuple(readable[name] for name in pair.tensors))
        for pair in learnt.layers
    ]
    draft.parity = Parity(learnt.source_convention, values, outputs=learnt.outputs)
    conform(draft, template)
    proved = len(learnt.links) - len(learnt.unproved)
    draft.pairing = Pairing(frozen({"running": proved}), unproved=frozen(learnt.unproved))
    draft.remarks += [*learnt.remarks, *_about_unproved(learnt.unproved)]
    return draft


def _about_unproved(unproved: Mapping[str, str]) -> list[Remark]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in unproved.items():
        by_reason.setdefault(reason, []).append(name)
    return [
        Remark(
            Code.UNPROVED,
            f"Not proved: {plural(len(names), 'tensor')} ({first_few(names, 4)}): {reason}.",
            names,
        )
        for reason, names in by_reason.items()
    ]
