"""Plans by links: those that running both models has shown, or those of a mapping file."""

from __future__ import annotations

from ..checkpoint.weights import Weights
from ..common.errors import MappingError
from ..registry import conventions
from ..tensors.values import Value
from .by_links.assembly import add_links, model_weights, plan_learnt, require_all_placed
from .by_links.link_file import LinkFile
from .by_links.links import Learnt
from .by_template.conforming import conform
from .draft import Draft
from .plan import Parity
from .source_view import SourceView


def plan_links(view: SourceView, masks: Weights | None, learnt: Learnt | None) -> Draft:
    """By `learnt`, or else by the file that --mapping names."""
    values = model_weights(view.weights, masks)
    if learnt and view.template:
        return plan_learnt(learnt, values, view.template)
    assert view.named.links is not None
    return _by_file(view, view.named.links, values)


def _by_file(view: SourceView, file: LinkFile, values: dict[str, Value]) -> Draft:
    for side, stated, own in (
        ("from", file.source, view.convention),
        ("to", file.target, view.target.convention),
    ):
        if own and not conventions.alike(stated, own):
            raise MappingError(
                f"{file.label}: it maps {side} {stated}, but this conversion is {side} {own}.",
                "Learn a mapping for these two frameworks.",
            )
    draft = Draft("flow", file.label, file.target)
    kept = {n: v for n, v in values.items() if not view.flags.matches("drop", n, v)}
    expanded = file.expanded(kept, view.flags.settings, view.checkpoint.config)
    draft.asked_settings.update(file.settings)
    add_links(draft, expanded.links, kept)
    for name, constant in expanded.constants.items():
        draft.add(name, constant)
    for name, reason in expanded.dropped.items():
        draft.drop(values[name], reason)
    draft.equalities += expanded.equalities
    draft.remarks += expanded.remarks
    draft.parity = Parity(file.source, values, outputs=file.outputs)
    require_all_placed(draft, kept)
    if view.template:
        conform(draft, view.template)
    return draft
