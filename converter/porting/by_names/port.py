"""The entry to porting by names: from a source and a template to the links between them."""

from collections import Counter

from ...common.errors import MappingError
from ...common.records import frozen
from ...common.remarks import Code, Remark
from ...common.text import plural
from ...planning.doubts import about_directions
from ...planning.links.link import Port
from ...planning.links.pairs import add_pairs
from ...planning.plan import Pairing
from ...planning.source_view import SourceView
from .inference import Inference
from .pair_entries import BY_ORDER
from .pairing import infer
from .questions import by_pattern, open_questions


def infer_pairs(view: SourceView) -> Inference:
    """Return the pairs of layers that names, shapes and order suggest, with the open questions."""
    template = view.template
    assert template is not None
    return infer(view.layered_model, template.model, view.flags, template.reinit, template.resize)


def find_port(view: SourceView) -> Port:
    """Return the links from the source to the template. Raises if a question is open."""
    inference, source, template = infer_pairs(view), view.layered_model, view.template
    assert template is not None
    if questions := [*inference.unpaired, *inference.questions]:
        for remark in view.restored.remarks if view.restored and inference.unpaired else ():
            if remark.code is Code.MISSING_TENSORS:  # no flag brings those back
                raise MappingError(remark.text, remark.remedy)
        raise open_questions(questions, template.checkpoint.label, inference.names)
    between = f"{source.convention.name} to {template.convention.name}"
    description = f"inferred from {template.checkpoint.label}, {between}"
    port = Port("template", description, None, source.values, dropped=inference.dropped)
    add_pairs(port, inference.pairs, source, template.convention)
    unproved = dict.fromkeys(inference.by_order, BY_ORDER)
    by_order = {pair.source: pair.target for pair in inference.pairs if pair.target in unproved}
    evidence = Counter(inference.bases.values())
    port.pairing = Pairing(frozen(evidence), frozen(by_order), frozen(unproved))
    port.remarks = [*inference.remarks, *([_about_order(inference)] if by_order else [])]
    if directions := inference.direction_questions:
        names = [question.targets[0] for question in directions]
        port.remarks.append(about_directions(names, *by_pattern(directions, inference.names)))
    if known := view.known_layouts:
        text = (
            f"The models extend {known[0].variant} and {known[1].variant}, but were paired by "
            "inference, which sees less than the registry. Verify them at the forward level."
        )
        port.remarks.append(Remark(Code.UNPROVED, text))
    return port


def _about_order(inference: Inference) -> Remark:
    """Return the remark on the layers that only their order of declaration pairs."""
    count = plural(len(inference.by_order), "layer")
    listing, asked = by_pattern(inference.order_questions, inference.names)
    return Remark(
        Code.PAIRED_BY_ORDER,
        f"Order alone pairs {count}, which would load in any order:\n{listing}",
        inference.by_order,
        "Say which is which with --pair, or pass --source-model and --target-model to run both.",
        asked,
    )
