"""The steps of `convert` that run models: proving a plan first, and checking the output."""

import os
import tempfile
from contextlib import ExitStack, suppress

from ..checkpoint.weights import Weights
from ..common.errors import ConverterError, MappingError, ParityError
from ..common.lazy import optional
from ..common.remarks import Code, Remark, limited_check
from ..common.report import Report
from ..frameworks.processes import Refused
from ..options import Options
from ..planning.plan import Plan
from ..planning.request import Inputs, Target
from ..porting.by_running.session import RowIsZeroed
from ..reports.conversion import summarise
from ..writing.destination import Destination
from ..writing.jobs import WeightsJob
from . import references
from .check_requests import check_request
from .port_by_running import Planned, learnt_plan, proved, save_tensors
from .prepare import Settled, learns, plan_for
from .requests import optimizer_request, output_request
from .verify import verify_conversion


def check_options(options: Options, destination: Destination) -> None:
    """Raise now for whatever would stop the check, so that it need not wait for the conversion."""
    check_request(options)
    references.opened(options)
    format = destination.format
    if options.asks_for_a_check and format.read_with:
        module, extra = format.read_with
        optional(module, f"Checking an output in the format {format.name}", extra)


def proved_plan(
    src: str, inputs: Inputs, destination: Destination, given: Settled, stack: ExitStack
) -> tuple[Plan, Inputs]:
    """Return a plan by which the user's two models agree, and the files that it reads."""
    options, target = given.options, destination.target
    if not learns(options) and options.asks_for_a_check:
        return plan_for(inputs, target, given), inputs
    try:
        return proved_for(inputs, target, given, stack)
    except MappingError as failure:
        if options.asks_for_a_check and not (options.like or options.dry_run):
            _raise_as_failed_check(failure, src, inputs, destination, options)
        raise


def proved_for(
    inputs: Inputs, target: Target, given: Settled, stack: ExitStack
) -> tuple[Plan, Inputs]:
    """Prove the plan that the flags state; or the one that is learnt, or else the files' own."""
    options = given.options
    if not learns(options):
        return proved(Planned(plan_for(inputs, target, given), inputs), options), inputs
    try:
        planned = learnt_plan(inputs, target, options, stack)
        return proved(planned, options), planned.inputs
    except (MappingError, Refused) as failure:
        if not isinstance(failure, RowIsZeroed):
            with suppress(ConverterError):  # the files' own mapping may pass the proof
                return proved(Planned(plan_for(inputs, target, given), inputs), options), inputs
        save_tensors(failure, options)
        raise


def add_check(
    report: Report, plan: Plan, src: str, source: Weights, dst: str, options: Options
) -> None:
    """Verify the output, and add the verdict to the conversion's report. Raises if it fails."""
    verification = report["verification"] = verify_conversion(plan, src, source, dst, options)
    report["ok"] = verification["ok"]
    for level in verification["levels"].values():
        report.add_remarks(limited_check(level.get("remarks", ())))
    if not report:
        raise ParityError(str(report), report=report)


def _raise_as_failed_check(
    difference: MappingError, src: str, inputs: Inputs, destination: Destination, options: Options
) -> None:
    """Check the files' own mapping in a scratch folder, and raise ParityError if that fails."""
    with suppress(MappingError), tempfile.TemporaryDirectory(prefix="weightferry-") as folder:
        plan = plan_for(inputs, destination.target, Settled(options))
        path = os.path.join(folder, destination.entry + "/" * destination.is_folder)
        scratch = Destination(path, output_request(options))
        trial = WeightsJob(plan, inputs, scratch, optimizer_request(options))
        trial.lay_out()
        trial.write(None)
        verification = verify_conversion(plan, src, inputs.source, path, options)
        if verification:
            return
        unwritten = WeightsJob(plan, inputs, destination, optimizer_request(options))
        unwritten.lay_out()
        remarks = unwritten.remarks(options.expect_commit)
        if difference.differences:
            verification["levels"]["forward"]["differences"] = difference.differences
        else:
            remarks = [*remarks, Remark(Code.PROOF, str(difference))]
        report = summarise(unwritten, inputs.source, remarks, True, 0.0)
        report["verification"], report["ok"] = verification, False
        raise ParityError(str(report), report=report)
