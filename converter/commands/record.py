"""`record`: run the source's model once, and store what a later check needs of it."""

import tempfile
from collections.abc import Iterator
from itertools import chain

from ..common.errors import MappingError, SourceError, UsageError, listed
from ..common.lazy import np
from ..common.names import is_url, split_leaf
from ..common.remarks import limited_check
from ..common.stamps import present, stamp_of
from ..formats.checkpoint import JOIN_THEM
from ..live_models.findings import CannotRun
from ..live_models.live_model import source_alone, source_side
from ..live_models.placement import require_a_gpu
from ..live_models.request import ModelRequest
from ..live_models.sketches import unpadded
from ..live_models.training_runs import observe_training
from ..live_models.trials import Observed, observe
from ..options import Options, Trait, as_flag
from ..planning.plan import Plan
from ..planning.request import Inputs, Target
from ..planning.source_view import model_weights
from ..registry import conventions
from ..reports.recording import Recording
from ..verification.forward_level import announced_memory
from ..verification.references.writing import reference_bytes
from ..writing.report_files import check_reports, write_report
from .check_requests import check_request, model_request, source_convention
from .prepare import Settled, open_inputs, plan_for
from .references import kept_flags


def record(src: str, out: str, options: Options) -> Recording:
    """Run the source's model, and write a reference with every layer that a plan may pair."""
    if others := sorted(options.changes().keys() - options.changes(Trait.RECORD).keys()):
        raise UsageError(f"`record` does not take {as_flag(others[0])}.", "Pass that to `verify`.")
    if not out or "\0" in out or is_url(out):
        raise UsageError(f"-o '{out}': it is not a local path to write to.")
    inputs = open_inputs(src, options)
    source = inputs.source
    source.readable()
    if source.checkpoint.part:
        raise SourceError(f"{src}: {source.checkpoint.part}.", JOIN_THEM)
    request = model_request(options, source.checkpoint)
    check_reports([out], present(source.checkpoint.reads), options.force, "A reference")
    with tempfile.TemporaryDirectory(prefix="weightferry-") as folder:
        plan, observed = _observed(_plans(inputs, options), request, folder)
        _require_finite(observed)
        trained = None
        if check_request(options).asked_level == "backward":
            layers = list(dict.fromkeys(observed.trials[0].run.calls))
            trained = observe_training(
                source_side(plan, request), layers, request, folder, None, None
            )
        data = reference_bytes(source, kept_flags(options), plan, observed, trained)
    check_reports([out], present(source.checkpoint.reads), options.force, "A reference")
    write_report(out, data)
    report = Recording.of(src, out, len(data), len(source.selection.tensors), observed)
    report.add_remarks([*source.remarks(options.expect_commit), *limited_check(observed.remarks)])
    report.reads, report.writes = source.checkpoint.reads, {out: stamp_of(out)}
    return report


def _plans(inputs: Inputs, options: Options) -> list[Plan]:
    """Return plans that describe the source's model, the best first, for any target."""
    stored_by = source_convention(inputs.source.checkpoint, options)
    plans, refusal = [], None
    for convention in dict.fromkeys([stored_by, *conventions.guessable()]):
        try:
            plan = plan_for(inputs, Target(convention), Settled(options))
        except MappingError as error:
            refusal = refusal or error
            continue
        if plan.known:
            return [plan, *_of_its_own_model(inputs, options, stored_by)]
        plans.append(plan)
    if refusal and not plans and not options.source_model:
        raise refusal
    if not options.source_model:
        raise CannotRun(
            "The source's model is not in the registry.",
            "Pass --source-model FILE.py:FUNCTION, or LIBRARY:NAME.",
        )
    return [*_of_its_own_model(inputs, options, stored_by), *plans[::-1][:2]]


def _of_its_own_model(inputs: Inputs, options: Options, convention: str) -> Iterator[Plan]:
    """Yield a plan of the tensors as stored, since a user's model may want no norm folded."""
    if options.source_model:
        yield source_alone(model_weights(inputs.source, inputs.masks), convention)


def _observed(plans: list[Plan], request: ModelRequest, folder: str) -> tuple[Plan, Observed]:
    """Run the model by the first plan whose tensors load strictly, and return both."""
    paired = (pair.source.module for plan in plans for pair in plan.parity.layers)
    parents = (split_leaf(name)[0] for plan in plans for name in plan.parity.source_values)
    layers, failures = list(dict.fromkeys(chain(paired, parents))), []
    framework = source_side(plans[0], request).usual_runner().framework
    if request.needs_gpu:
        require_a_gpu(request.device, [framework])
    announced_memory(plans[0], request)
    for plan in plans[:2]:
        observed = observe(source_side(plan, request), layers, request, folder, None)
        if not observed.findings:
            return plan, observed
        failures.append(observed.findings)
    raise MappingError(
        f"The source's model does not fit its file:\n{listed(map(str, failures[0]))}",
        "--source-model must build the model that SRC is a save of.",
    )


def _require_finite(observed: Observed) -> None:
    """Raise if the run's outputs are empty or not finite, since no check could then pass."""
    for trial in observed.trials:
        outputs = [trial.run.array(f"output {at}") for at in range(len(trial.run.outputs))]
        values = [unpadded(output, trial.mask) for output in outputs]
        if not any(value.size for value in values) or not all(np.isfinite(v).all() for v in values):
            raise MappingError(
                "The source's model gives an empty output, or one that holds NaN or infinity.",
                "`weightferry inspect --stats` shows whether its weights do.",
            )
