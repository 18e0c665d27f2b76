"""`copy_weights`: port one live model into another, in the caller's own process."""

import tempfile
from contextlib import ExitStack, closing

from ..common.errors import MappingError, listed
from ..common.remarks import decide, for_output
from ..frameworks.own_process import RunnerHere
from ..live_models.inputs import accepted_batches
from ..live_models.live_model import build_both, source_side, target_side
from ..options import Options
from ..planning.request import Target
from ..reports.copying import Copy
from .check_requests import check_request, model_request
from .checked_conversion import proved_for
from .prepare import Settled, open_inputs


def copy_weights(src: str, convention: str, options: Options) -> Copy:
    """Give the target's model, which is of this convention, the weights in `src`, once proved."""
    check_request(options)
    with ExitStack() as stack:
        plan, inputs = proved_for(
            open_inputs(src, options), Target(convention), Settled(options), stack
        )
        remarks = [*plan.remarks, *plan.check_equalities(inputs.source.checkpoint.label)]
        remarks = decide(for_output(remarks, has_config=False), options.accept)
        request = model_request(options, inputs.source.checkpoint)
        state = inputs.template.checkpoint.training_state if inputs.template else {}
        held = {name: tensor for name, tensor in plan.tensors.items() if name not in state}
        source = stack.enter_context(closing(source_side(plan, request)))
        target = stack.enter_context(closing(target_side(plan, request, plan.convention, held)))
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="weightferry-"))
        build_both(source, target)
        batches, _ = accepted_batches(plan, source, request, folder, target)
        if findings := target.load(folder, batches[0]):
            raise MappingError(
                f"The target does not take the weights:\n{listed(map(str, findings))}"
            )
        assert isinstance(target.runner, RunnerHere)
        variables = target.runner.keep_weights(target.key)
        report = Copy.of(source.model, target.model, plan, variables)
    report.add_remarks(remarks)
    return report
