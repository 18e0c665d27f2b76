"""The planners that read links from the file that --mapping names."""

from ..common.errors import MappingError
from ..registry import conventions
from .by_layers import convert_layers, layers_by_name
from .conforming import conform
from .draft import Draft
from .links.assembly import assemble
from .plan import Parity
from .source_view import SourceView, model_weights


def by_links_file(view: SourceView) -> Draft | None:
    """Plan by a file of links, as `mappings learn` writes them."""
    if not (file := view.named.links):
        return None
    sides = ("from", file.source, view.convention), ("to", file.target, view.target.convention)
    for side, stated, actual in sides:
        if actual and not conventions.alike(stated, actual):
            raise MappingError(
                f"{file.label}: it maps {side} {stated}, but this conversion is {side} {actual}.",
                "Learn a mapping for these two frameworks.",
            )
    values = model_weights(view.weights, view.masks)
    port = file.port(view.without_dropped(values), view.flags.settings, view.checkpoint.config)
    port.parity = Parity(file.source, values, outputs=file.outputs)
    return fitted(assemble(port), view)


def by_pairs_file(view: SourceView) -> Draft | None:
    """Plan by a file of pairs, as `mappings infer` writes them."""
    if not (file := view.named.pairs):
        return None
    draft = assemble(file.port(view.layered_model, view.flags))
    view.refuse_template_answers(draft)
    return fitted(draft, view)


def by_rules_file(view: SourceView) -> Draft | None:
    """Plan by a file of rules, and leave the tensors that no rule settles to the conventions."""
    if not (file := view.named.rules):
        return None
    port, rest = file.port(view.values, view.flags.settings)
    draft = convert_layers(view, rest, {}, view.convention)
    draft.include(assemble(port))
    draft.asked_settings |= port.asked_settings
    draft.method = "file"
    draft.description = f"{file.label}, then {draft.description}" if rest else file.label
    draft.convention = view.target.convention or view.convention
    draft.layers = layers_by_name(draft)
    view.refuse_template_answers(draft)
    return fitted(draft, view)


def fitted(draft: Draft, view: SourceView) -> Draft:
    """Return the draft with the template's names, shapes and dtypes, if there is a template."""
    if view.template:
        conform(draft, view.template)
    return draft
