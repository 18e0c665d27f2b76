"""Applies the flags to a planner's draft, adds the remarks of any plan, and freezes it."""

from ..common.errors import MappingError, UsageError
from ..common.names import unwrapped
from ..common.remarks import Code
from ..registry import conventions
from ..tensors.operations import Fold
from ..tensors.values import renamed
from .by_layouts import about_renaming
from .discarding import discarded
from .draft import Draft
from .plan import Plan
from .refusals import about_lora_wrappers
from .source_view import SourceView


def finished(view: SourceView, draft: Draft) -> Plan:
    """Return the plan that a draft becomes."""
    _describe_source(view, draft)
    if view.restored:
        draft.remarks += view.restored.remarks
        draft.asked_settings.update(view.restored.asked_settings)
    planned_names = set(draft.outputs) if draft.known else set()
    view.flags.after(draft)
    if draft.known and not view.template:
        draft.remarks += about_renaming(draft.known, planned_names, draft.outputs)
    _account_for_flags(view, draft)
    if view.quantised:
        view.quantised.check(draft.outputs, view.checkpoint.label)
    _add_notes(view, draft)
    return _frozen(view, draft)


def _describe_source(view: SourceView, draft: Draft) -> None:
    """Say how the source's own model would be loaded, where the planner has not."""
    checkpoint, values = view.checkpoint, draft.parity.source_values
    if not values or checkpoint.part_names:
        state = checkpoint.training_state
        weights = view.all_values
        if state:
            weights = {n: v for n, v in weights.items() if v.sources[0] not in state}
        values = renamed(weights, unwrapped(list(weights)))
    if conventions.numbers_layers(checkpoint.convention):  # it loads by the stored paths
        values = {value.sources[0]: value for value in values.values()}
    convention = draft.parity.source_convention or view.convention
    draft.parity = draft.parity._replace(source_values=values, source_convention=convention)


def _account_for_flags(view: SourceView, draft: Draft) -> None:
    """Report each flag that had no effect. Raises if one should have moved values."""
    for flag, value in view.flags.unheeded():
        problem = f"--{flag} {value} has no effect on this mapping ({draft.description})."
        reorders = "flatten" in flag and not value.endswith("=1") and _moves_channels(draft)
        if (flag == "axes" or reorders) and not view.runs_models:
            raise UsageError(problem, "Leave it out, or say the same in a mapping file.")
        draft.remark(Code.IDLE_FLAG, problem, f"--{flag}")
    if draft.known or draft.models:
        return
    for name in sorted(view.flags.settings.keys() - draft.asked_settings):
        draft.remark(Code.IDLE_FLAG, f"--set {name} has no effect: nothing asks for it.", "--set")
    if view.named.architecture:
        text = (
            f"--mapping {view.choice.mapping} has no effect: the template is not that, "
            "or has the source's layout."
        )
        draft.remark(Code.IDLE_FLAG, text, "--mapping")


def _add_notes(view: SourceView, draft: Draft) -> None:
    if view.quantised:
        draft.remark(Code.MAPPING, f"It is quantised ({view.quantised.scheme}), and stays so.")
    done = {type(step) for value in draft.outputs.values() for step in value.history}
    if any(issubclass(kind, Fold) for kind in done):
        draft.remark(
            Code.MAPPING,
            "Masks, weight norm and spectral norm are folded into dense weights; --no-fold "
            "keeps their parts.",
        )
    draft.remarks += about_lora_wrappers(draft.outputs)


def _frozen(view: SourceView, draft: Draft) -> Plan:
    tensors = view.weights.selection.tensors
    if not draft.outputs and (tensors or not view.weights.is_everything):
        raise MappingError(
            f"{view.checkpoint.label}: every tensor is dropped, so there is nothing to write."
        )
    plan = draft.frozen()
    constants = view.restored.left_out if view.restored else {}
    trained = discarded(draft, tensors, {**view.checkpoint.training_state, **constants})
    return plan._replace(
        losses=plan.losses._replace(trained=tuple(trained)),
        dtype=view.dtype,
        quantised=view.quantised.scheme if view.quantised else "",
    )


def _moves_channels(draft: Draft) -> bool:
    source, target = (
        conventions.convention(name or conventions.reference())
        for name in (draft.parity.source_convention, draft.convention)
    )
    return source.channels_last != target.channels_last
