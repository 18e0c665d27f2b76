"""The ordered lists of planners. The first planner that applies to a source makes its plan."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeAlias

from ..checkpoint.selection import models_in
from ..common.errors import MappingError
from ..common.records import frozen
from ..common.remarks import Code, Remark
from ..registry import conventions
from ..tensors import boxes, tree
from ..tensors.values import Value
from .by_layers import by_layers, unchanged
from .by_layouts import by_layouts, by_template_layout
from .by_links import by_links_file, by_pairs_file, by_rules_file, fitted
from .draft import Draft
from .finishing import finished
from .links.assembly import assemble
from .links.link import Port
from .plan import Plan
from .refusals import checked_view
from .request import Inputs, Request, Target
from .source_view import SourceView

Planner: TypeAlias = Callable[[SourceView], Draft | None]  # it returns None if it does not apply


def make_plan(inputs: Inputs, target: Target, request: Request) -> Plan:
    """Return the plan for a conversion with no template. Raises MappingError to ask a question."""
    if target.takes_reference:
        with suppress(MappingError):  # the target's own convention may ask less
            as_reference = target._replace(convention=conventions.reference(), takes_reference=None)
            plan = make_plan(inputs, as_reference, request)
            if target.takes_reference(plan.tensors):
                return plan
    view = checked_view(inputs, target, request)
    draft = _first_draft(_WITHOUT_A_TEMPLATE, view)
    assert draft is not None  # the last planner always applies
    return finished(view, draft)


def plan_for_template(view: SourceView) -> Plan | None:
    """Return the plan for --like, or None if `porting` must find the links first."""
    draft = _first_draft(_WITH_A_TEMPLATE, view)
    return finished(view, draft) if draft else None


def plan_port(view: SourceView, port: Port) -> Plan:
    """Return the plan for the links that `porting` has found."""
    return finished(view, fitted(assemble(port), view))


def _first_draft(planners: Sequence[Planner], view: SourceView) -> Draft | None:
    return next((draft for planner in planners if (draft := planner(view))), None)


def _container_only(view: SourceView) -> Draft | None:
    """Plan `--mapping none`, which keeps every name and value."""
    if view.choice.mapping != "none":
        return None
    description = "none: the container changes, nothing else"
    return unchanged(view.values, Draft("none", description, view.convention))


def _each_model_in_place(view: SourceView) -> Draft | None:
    """Plan `--select .`: map each model in the checkpoint, and keep the other tensors."""
    if not view.weights.is_everything or view.choice.mapping == "none" or view.shares_convention:
        return None
    checkpoint, convention = view.checkpoint, view.target.convention
    whole = Draft("none", "none: no model was found in it", convention)
    rest = dict(view.values)
    for model in models_in(checkpoint.tree):
        prefix = "".join(f"{level}." for level in model.path)
        stored = {prefix + name for name in tree.tensors(model.node, checkpoint.label)}
        stored -= checkpoint.training_state.keys()
        names = [name for name, value in rest.items() if value.sources[0] in stored]
        values = {name.removeprefix(prefix): rest.pop(name) for name in names}
        draft = _first_draft(_FOR_ONE_MODEL, view.narrowed(values))
        assert draft is not None
        whole.models[model.path] = frozen({name: prefix + name for name in draft.outputs})
        draft.outputs = {prefix + name: value for name, value in draft.outputs.items()}
        whole.method, whole.description = draft.method, draft.description
        whole.include(draft)
    for name, value in rest.items():
        whole.add(name, value)
    if rest:
        whole.remarks.append(_about_the_rest(rest, convention))
    return whole


def _about_the_rest(rest: dict[str, Value], convention: str | None) -> Remark:
    """Return the remark on a whole checkpoint's tensors that belong to none of its models."""
    matrices = [name for name, value in rest.items() if boxes.has_orientation(value.tensor.shape)]
    return Remark(
        Code.LOST_TRAINING_STATE,
        f"Tensors outside the model, such as an optimizer's ({next(iter(matrices or rest))}), are "
        f"carried as they are. {convention} may want them under other names, or transposed.",
        list(rest),
        "Select the model in place of everything. --with-optimizer then translates its optimizer.",
        lowered_to=None if matrices else "warning",
    )


_FOR_ONE_MODEL: Sequence[Planner] = (
    by_pairs_file,
    by_rules_file,
    _container_only,
    by_layouts,
    by_layers,
)
_WITHOUT_A_TEMPLATE = (by_links_file, _each_model_in_place, *_FOR_ONE_MODEL)
_WITH_A_TEMPLATE = (by_links_file, by_pairs_file, by_rules_file, by_template_layout)
