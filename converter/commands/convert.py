"""`convert`: open, plan, write, and perhaps verify."""

from __future__ import annotations

import time
from functools import partial
from typing import TYPE_CHECKING

from ..common.errors import ParityError, UsageError
from ..common.lazy import on_first_use
from ..common.names import is_url
from ..common.report import Report
from ..common.stamps import present
from ..options import Options
from ..planning.plan import Plan
from ..planning.request import Inputs
from ..reports.conversion import summarise
from ..storage.streaming import Progress
from ..tensors.blobs import files_held_open
from ..writing.destination import Destination
from ..writing.jobs import Job, WeightsJob
from ..writing.ownership import Rights
from ..writing.side_files import is_adapter
from .idle_options import idle_options
from .prepare import (
    Settled,
    naming_an_invalid_config,
    open_inputs,
    plan_for,
    runs_both_models,
    settled,
)
from .requests import optimizer_request, output_request

if TYPE_CHECKING:
    from ..writing import graph_export, uploading
    from . import check_requests, saved_plans, verify
else:  # most conversions need none of these, and they are slow to load
    graph_export = on_first_use("converter.writing.graph_export")
    uploading = on_first_use("converter.writing.uploading")
    check_requests = on_first_use("converter.commands.check_requests")
    saved_plans = on_first_use("converter.commands.saved_plans")
    verify = on_first_use("converter.commands.verify")


def convert(
    src: str,
    dst: str,
    options: Options,
    progress: Progress | None = None,
    rights: Rights | None = None,
) -> Report:
    """`rights` are a batch's, which knows what it wrote there before."""
    given, rights = settled(options, dst), rights or Rights(options.force)
    locally = partial(_convert, src, given, progress)
    if is_url(dst):
        return uploading.convert_to_url(dst, output_request(given.options), rights, locally)
    return locally(dst, rights)


@files_held_open()
def _convert(
    src: str, given: Settled, progress: Progress | None, dst: str, rights: Rights
) -> Report:
    """One conversion to a local path."""
    started, options = time.perf_counter(), given.options
    wants_check = bool(options.verify or options.level)
    if wants_check or (options.like and options.source_model):
        check_requests.check_request(options)  # a typing mistake need not wait for the end
    destination = Destination(dst, output_request(options), rights)
    is_export = destination.format.exported_by is not None
    if is_export:
        _refuse_for_a_graph(options)
    inputs = open_inputs(src, options)
    checkpoint = inputs.source.checkpoint
    if is_adapter(checkpoint):
        destination.name_as_adapter()
    destination.check(present(checkpoint.reads))

    plan = plan_for(inputs, destination.target, given)
    saver = None
    if options.save_plan is not None:
        saver = saved_plans.PlanSaver(options.save_plan, plan, inputs, destination, options)
    job = _job(plan, inputs, destination, options)
    with naming_an_invalid_config(checkpoint):
        job.run(options.dry_run, progress)

    report = summarise(job, inputs.source, options.dry_run, time.perf_counter() - started)
    runs_forward = wants_check and options.level in (None, "forward")
    report["warnings"] += inputs.source.warnings(options.expect_commit)
    report["warnings"] += idle_options(
        options, runs_forward, runs_both_models(options) or is_export
    )
    if saver:
        report["plan"] = options.save_plan
        report.writes = report.writes | saver.write()
    if wants_check and not options.dry_run:
        report["verification"] = verify.verify_conversion(plan, src, inputs.source, dst, options)
        report["ok"] = report["verification"]["ok"]
        if not report:
            raise ParityError(str(report), report=report)
    return report


def _refuse_for_a_graph(options: Options) -> None:
    if options.dtype:
        raise UsageError("--to onnx exports float32.", "Leave out --dtype.")
    if options.like or options.with_optimizer:
        raise UsageError("--to onnx takes neither --like nor --with-optimizer.")


def _job(plan: Plan, inputs: Inputs, destination: Destination, options: Options) -> Job:
    if destination.format.exported_by:
        models = check_requests.model_request(options)
        return graph_export.GraphJob(plan, inputs, destination, models)
    return WeightsJob(plan, inputs, destination, optimizer_request(options))
