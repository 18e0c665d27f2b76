"""Plans by running both models, and proves that plan before anything is written."""

import io
import tempfile
from contextlib import ExitStack, closing
from typing import NamedTuple

from ..checkpoint.weights import open_weights
from ..common.errors import UsageError, listed
from ..common.lazy import np
from ..common.records import Json
from ..common.remarks import SETTLED_BY_RUNNING, Code, Remark, limited_check
from ..common.stamps import present
from ..formats.checkpoint import Checkpoint
from ..frameworks.processes import LacksModule
from ..live_models.live_model import source_side, target_side
from ..live_models.recognising import convention_of_model
from ..options import Options
from ..planning.flags import Flags
from ..planning.plan import Plan
from ..planning.planner import plan_port
from ..planning.refusals import checked_view
from ..planning.request import Inputs, Target
from ..planning.source_view import model_weights
from ..planning.template import Template
from ..porting.by_running.explaining import COMPARE_THEM, ModelsDiffer
from ..porting.by_running.learnt import port_of, without_fresh_save
from ..porting.by_running.namesakes import stated_pairs
from ..porting.by_running.session import Exempt, Lesson, SearchSession
from ..registry import conventions
from ..tensors.operations import Reinit, Resize
from ..verification.forward_level import check_forward
from ..writing.report_files import check_reports, write_report
from .check_requests import model_request, source_convention
from .requests import planning_request


class Planned(NamedTuple):
    """A plan, and its files. Where the user gave no template, they include a fresh save."""

    plan: Plan
    inputs: Inputs
    lesson: Lesson | None = None


def learnt_plan(inputs: Inputs, target: Target, options: Options, stack: ExitStack) -> Planned:
    """Return the unproved plan that the models' data flow shows. `stack` keeps its files."""
    request, source = planning_request(options), inputs.source
    check_reports(
        options.each("save_tensors"), present(source.checkpoint.reads), options.force, "An array"
    )
    stored_by = source_convention(source.checkpoint, options)

    def template_of(given: Inputs) -> Template | None:
        opened = given.template
        return opened and Template(opened, request.fit, request.casting, target.convention)

    template = template_of(inputs)
    wanted = template.convention.name if template else target.convention
    wanted = wanted or convention_of_model(options.target_model) or stored_by
    weights = model_weights(source, inputs.masks)
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="weightferry-"))
    models = model_request(options, source.checkpoint, _opened(inputs))
    with closing(SearchSession(weights, (stored_by, wanted), models, folder)) as session:
        try:
            session.start()
        except LacksModule as lack:
            _refuse_another_framework("source", options.source_model, stored_by, lack.module)
            _refuse_another_framework("target", options.target_model, wanted, lack.module)
            raise
        if template is None:
            inputs = inputs._replace(template=open_weights(session.fresh_save()))
            template = template_of(inputs)
            assert template is not None
        flags, values = Flags(request), template.values
        exempt = Exempt(
            {name for name, value in weights.items() if flags.matches("drop", name, value)},
            {values[name].sources[0] for name in template.reinit},
            {values[name].sources[0] for name in template.resize},
            stated_pairs(
                request.answers.pair, weights, {n: v.sources[0] for n, v in values.items()}
            ),
        )
        lesson = session.learn({v.sources[0]: v.tensor for v in values.values()}, exempt)
    view = checked_view(inputs, target, request, runs_models=True)
    plan = plan_port(view, port_of(lesson.learnt, weights, view))
    return Planned(plan if options.like else without_fresh_save(plan), inputs, lesson)


def _opened(inputs: Inputs) -> Checkpoint | None:
    return inputs.template.checkpoint if inputs.template else None


def _refuse_another_framework(
    side: str, reference: str | None, convention: str, lacking: str
) -> None:
    """Raise if a model is written in another framework than the one of its weights."""
    written_in = conventions.convention(convention_of_model(reference) or convention).framework
    needed = conventions.convention(convention_of_model(f"{lacking}:") or convention).framework
    if needed == written_in != (stored := conventions.convention(convention).framework):
        raise UsageError(
            f"--{side}-model {reference} is written in {written_in}, "
            f"but the {side}'s file is {stored}'s.",
            "Name the model that loads that file, or a file of that model's framework.",
        )


def proved(planned: Planned, options: Options) -> Plan:
    """Run both models on new inputs, and return the plan if they agree. Raises otherwise."""
    plan, template = planned.plan, planned.inputs.template
    models = model_request(options, planned.inputs.source.checkpoint, _opened(planned.inputs))
    models = models._replace(seed=models.seed + 1)
    state = template.checkpoint.training_state if template else {}
    held = {name: tensor for name, tensor in plan.tensors.items() if name not in state}
    sides = source_side(plan, models), target_side(plan, models, plan.convention, held)
    new_outputs = planned.lesson.new_outputs if planned.lesson else ()
    outcome = check_forward(plan, sides, models, {}, counts_influence=False, exempt=new_outputs)
    first = outcome.details.get("first_divergence")
    is_changed = any(value.has((Reinit, Resize)) for value in plan.outputs.values())
    # A new head must give other outputs. Only a search tells which those are.
    ends_early = is_changed and not planned.lesson and first and not first["tensors"]
    if ends_early or (new_outputs and not outcome.findings):
        note = "Both models were run, and agree up to the layers that are new or resized."
    elif outcome.findings:
        near_miss = planned.lesson and planned.lesson.near_miss
        raise near_miss or ModelsDiffer(
            f"The two models do not agree:\n{listed(map(str, outcome.findings))}",
            outcome.remedy or COMPARE_THEM,
        )
    else:
        note = f"Proved: {outcome.summary}."
    pairing = plan.pairing if plan.traits.is_learnt else plan.pairing._replace(unproved={})
    remarks = [remark for remark in plan.remarks if remark.code not in SETTLED_BY_RUNNING]
    remarks += limited_check(outcome.details["remarks"])
    if planned.lesson and planned.lesson.near_miss:
        slight = planned.lesson.near_miss.problem.splitlines()[0]
        text = f"{slight} On the inputs that were tried, that stays within the tolerance."
        remarks.append(Remark(Code.TARGET_MODEL, text))
    return plan._replace(remarks=(*remarks, Remark(Code.PROOF, note)), pairing=pairing)


def save_tensors(failure: Exception, options: Options) -> None:
    """Write the tensors of the places at which two models differ, if the user has asked."""
    if options.save_tensors and isinstance(failure, ModelsDiffer):
        arrays: Json = {
            f"{number} {side}": values
            for number, place in enumerate(failure.places)
            for side, values in place.tensors.items()
        }
        np.savez(file := io.BytesIO(), **arrays)
        write_report(options.save_tensors, file.getvalue())
