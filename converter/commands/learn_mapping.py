"""`mappings learn`: what running both models shows, as a mapping file."""

from contextlib import ExitStack

from ..common.errors import MappingError, UsageError
from ..common.remarks import Code, Remark, decide
from ..common.text import first_few
from ..formats import known_formats
from ..live_models.recognising import convention_of_model
from ..options import Options
from ..planning.request import Casting, Target, TemplateFit
from ..planning.source_view import model_weights
from ..planning.template import Template
from ..porting.by_running.link_entries import links_text
from ..reports.mappings import Inferred
from . import port_by_running
from .check_requests import check_request
from .prepare import has_both_models, open_inputs


def learn(src: str, options: Options) -> Inferred:
    """Learn a mapping by running both models, prove it, and return it as a file's text."""
    if not has_both_models(options):
        raise UsageError("Learning a mapping needs --source-model and --target-model.")
    check_request(options)
    inputs, target = open_inputs(src, options), _target(options)
    with ExitStack() as stack:
        try:
            planned = port_by_running.learnt_plan(inputs, target, options, stack)
            plan, opened = port_by_running.proved(planned, options), planned.inputs.template
        except MappingError as failure:
            port_by_running.save_tensors(failure, options)
            raise
        assert planned.lesson and opened and plan.parity.source_convention
        text, left_out = links_text(
            planned.lesson.learnt,
            model_weights(inputs.source, inputs.masks),
            Template(opened, TemplateFit(), Casting(), target.convention),
            plan.parity.source_convention,
            inputs.source.checkpoint.config,
        )
    # A guess would stand in the file as if it were proved. Fresh values have no line there.
    remarks = [remark for remark in plan.remarks if remark.severity != "note"]
    remarks = decide(
        [remark for remark in remarks if remark.code is not Code.FRESH_WEIGHTS], options.accept
    )
    if left_out:
        lack = (
            f"The file cannot make {first_few(left_out, 3)}. Convert with --like, or let the "
            "target's model keep its own values for them."
        )
        remarks.append(Remark(Code.LEFT_OUT, lack, left_out))
    report = Inferred(
        mapping=text,
        pairs=[
            {
                "from": layer.source.module,
                "to": layer.target.module,
                "kind": layer.kind,
                "basis": "running",
            }
            for layer in plan.parity.layers
        ],
        doubts=[],
        unproved=dict(plan.pairing.unproved),
    )
    report.add_remarks(remarks)
    report.reads = inputs.source.checkpoint.reads
    return report


def _target(options: Options) -> Target:
    """Return the target's convention, from --to or from the imports of the target's model."""
    if options.like:
        return Target(None)
    model_convention = convention_of_model(options.target_model)
    format = known_formats.by_name(options.to) if options.to else None
    if (
        format
        and format.convention
        and model_convention not in format.conventions_by_suffix.values()
    ):
        return Target(format.convention)
    if model_convention is None:
        raise UsageError(
            f"--target-model {options.target_model}: its imports do not tell its framework.",
            "Name that framework's format with --to.",
        )
    return Target(model_convention)
